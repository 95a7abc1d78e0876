// Drawing one file. Users' text only ever becomes text nodes, and never markup.
/* global plain */
/* exported card, element */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, `${value}`);
  return made;
}

/**
 * An outline must scale with its picture, so both lie in one SVG of the picture's own size.
 * @param {string} jpeg
 * @param {string} name
 * @param {Note["box"]} box
 */
function picture(jpeg, name, box) {
  const source = `data:image/jpeg;base64,${jpeg}`;
  const svg = shape("svg", { role: "img", "aria-label": name });
  const image = element("img", { src: source });
  image.addEventListener("load", () => {
    const { naturalWidth: width, naturalHeight: height } = image;
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    svg.append(shape("image", { href: source, width, height }));
    if (!box) return;
    const [y, x] = [box[0] * height, box[1] * width];
    svg.append(shape("rect", { y, x, height: box[2] * height, width: box[3] * width }));
  });
  return svg;
}

/**
 * @param {FileTable} table
 * @param {number} row
 * @param {string} caption
 * @param {{ box?: Note["box"], plays: boolean }} options
 */
function figure(table, row, caption, { box = null, plays }) {
  const [jpeg, mp3] = [table.content.pictures[row], table.content.sounds[row]];
  const missing = element("div", { className: "missing" }, "no picture");
  const made = element("figure", {}, jpeg ? picture(jpeg, table.name(row), box) : missing);
  if (mp3 && plays) {
    const src = `data:audio/mpeg;base64,${mp3}`;
    made.append(element("audio", { controls: true, preload: "none", src }));
  }
  if (caption) made.append(element("figcaption", {}, caption));
  return made;
}

/**
 * Return the file beside its copies, and beside examples of its class and the suggested one.
 * @param {FileTable} table
 * @param {Entry} entry
 * @param {boolean} isLarge
 */
function media(table, { row, notes }, isLarge) {
  const others = [...new Set(notes.flatMap((note) => note.others))].slice(0, isLarge ? 2 : 1);
  const copies = others.map((other) => {
    const facts = `${table.label(other)}, ${table.split(other)}`;
    const caption = isLarge ? `${table.name(other)} (${facts})` : `the other one: ${facts}`;
    return figure(table, other, caption, { plays: isLarge });
  });
  const suggested = notes.find((note) => note.suggested)?.suggested;
  const classes = suggested ? [table.labels(row)[0], suggested] : [];
  const examples = classes.map((name) =>
    (table.examples.get(name) ?? [])
      .filter((other) => other !== row)
      .slice(0, isLarge ? 3 : 1)
      .map((other) => figure(table, other, `typical ${plain(name)}`, { plays: isLarge })),
  );
  const beside = isLarge || copies.length ? copies : examples.flat();
  const box = notes.find((note) => note.box)?.box;
  const own = figure(table, row, beside.length ? "this one" : "", { box, plays: true });
  const lines = [[own, ...beside], ...(isLarge && suggested ? [examples.flat()] : [])];
  return lines.map((figures) => element("div", { className: "media" }, ...figures));
}

/**
 * @param {FileTable} table
 * @param {Entry} entry
 * @param {{ decision?: Decision, isSelected: boolean, isLarge: boolean }} state
 */
function card(table, entry, { decision, isSelected, isLarge }) {
  const { row, notes } = entry;
  const group = table.group(row) && ` · group ${table.group(row)}`;
  const box = element("input", { type: "checkbox", checked: isSelected, tabIndex: -1 });
  const buttons = Object.entries({ keep: "Keep", drop: "Drop", relabel: "Relabel" }).map(
    ([action, text]) => {
      // In the list the keys do their work, so that Tab leaves it in one step.
      const button = element("button", { type: "button", tabIndex: isLarge ? 0 : -1 }, text);
      button.dataset.action = action;
      button.ariaPressed = `${decision?.action === action}`;
      return button;
    },
  );
  const outcome =
    decision?.action === "relabel"
      ? `Relabelled as ${decision.cells.map((cell) => plain(cell) || "unchanged").join(", ")}`
      : decision && { keep: "Kept", drop: "Dropped" }[decision.action];
  const made = element(
    isLarge ? "div" : "li",
    { className: `card ${decision?.action ?? ""} ${isSelected ? "selected" : ""}`, tabIndex: -1 },
    ...media(table, entry, isLarge),
    element("label", { className: "name" }, isLarge ? "" : box, table.name(row)),
    element("p", { className: "facts" }, `Label: ${table.label(row)} · ${table.split(row)}${group}`),
    ...notes.map((note) => element("p", {}, element("strong", {}, `${note.title}. `), note.reason)),
    element("p", { className: "outcome" }, outcome ?? ""),
    element("div", { className: "actions" }, ...buttons),
  );
  made.dataset.row = `${row}`;
  return made;
}
