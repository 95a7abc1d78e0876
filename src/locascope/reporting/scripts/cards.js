// Drawing one file of the review.
/* global element, figure */
/* exported SPLITS, card */

/** @type {Record<string, string>} */
const SPLITS = { train: "training", val: "validation", test: "test" };

/**
 * Return typical files of the classes or tags on which a file and its suggestion disagree.
 * @param {FileTable} table
 * @param {Entry} entry
 * @param {boolean} isLarge
 */
function examplesFor(table, { row, notes }, isLarge) {
  const suggestion = notes.some((note) => note.suggested !== null) && table.suggestion(row);
  if (!suggestion) return [];
  const [given, suggested] = [table.givenLabels[row], suggestion].map((label) =>
    table.target.namesIn(label),
  );
  const disputed = [...given, ...suggested].filter(
    (name) => given.includes(name) !== suggested.includes(name),
  );
  return disputed.slice(0, 2).map((name) =>
    (table.examples.get(name) ?? [])
      .filter((other) => other !== row)
      .slice(0, isLarge ? 3 : 1)
      .map((other) => {
        const texts = { name: table.name(other), caption: `typical ${name}` };
        return figure(table.content, other, { ...texts, plays: isLarge });
      }),
  );
}

/**
 * Return the file beside its copies, and beside examples of its class and the suggested one.
 * @param {FileTable} table
 * @param {Entry} entry
 * @param {boolean} isLarge
 */
function media(table, entry, isLarge) {
  const { row, notes } = entry;
  const others = [...new Set(notes.flatMap((note) => note.others))].slice(0, isLarge ? 2 : 1);
  const copies = others.map((other) => {
    const name = table.name(other);
    const place = table.state(other) === "drop" ? "dropped" : SPLITS[table.split(other)];
    const facts = `${table.target.text(table.label(other))}, ${place}`;
    const caption = isLarge ? `${name} (${facts})` : `the other one: ${facts}`;
    return figure(table.content, other, { name, caption, plays: isLarge });
  });
  const isDoubt = notes[0]?.cause === "label";
  const examples = isLarge || isDoubt || !copies.length ? examplesFor(table, entry, isLarge) : [];
  const lines = [isDoubt && !isLarge ? [] : copies, ...examples].filter((line) => line.length);
  const shown = figure(table.content, row, {
    name: table.name(row),
    caption: lines.length ? "this one" : "",
    box: notes.find((note) => note.box)?.box,
    plays: true,
  });
  const stacked = () => lines.map((figures) => element("div", { className: "media" }, ...figures));
  const beside =
    isLarge && lines.length
      ? [element("div", { className: "beside" }, ...stacked())]
      : lines.flat();
  return element("div", { className: "media" }, shown, ...beside);
}

/**
 * @param {FileTable} table
 * @param {number} row
 */
function factsOf(table, row) {
  const { target } = table;
  const first = table.firstLabel(row);
  const facts = [
    `Label: ${target.text(table.givenLabels[row])}`,
    first && `first labelled ${target.text(first)}`,
    SPLITS[table.split(row)],
    table.group(row) && `group ${table.group(row)}`,
  ];
  return facts.filter(Boolean).join(" · ");
}

/**
 * @param {FileTable} table
 * @param {number} row
 */
function outcomeOf(table, row) {
  return {
    none: "",
    keep: table.wasDropped(row) ? "Brought back" : "Kept",
    drop: table.wasDropped(row) ? "Dropped in an earlier review" : "Dropped",
    relabel: `Relabelled as ${table.target.text(table.label(row))}`,
  }[table.state(row)];
}

/**
 * @param {FileTable} table
 * @param {Entry} entry
 * @param {{ isSelected: boolean, isLarge: boolean }} options
 */
function card(table, entry, { isSelected, isLarge }) {
  const { row, notes } = entry;
  const state = table.state(row);
  const box = element("input", { type: "checkbox", checked: isSelected, tabIndex: -1 });
  const buttons = Object.entries({ keep: "Keep", drop: "Drop", relabel: "Relabel" }).map(
    ([action, text]) => {
      // In the list the keys do their work, so that Tab leaves it in one step.
      const button = element("button", { type: "button", tabIndex: isLarge ? 0 : -1 }, text);
      button.dataset.action = action;
      button.ariaPressed = `${state === action}`;
      return button;
    },
  );
  const made = element(
    isLarge ? "div" : "li",
    { className: `card ${state} ${isSelected ? "selected" : ""}`, tabIndex: -1 },
    media(table, entry, isLarge),
    element("label", { className: "name" }, isLarge ? "" : box, table.name(row)),
    element("p", { className: "facts" }, factsOf(table, row)),
    ...notes.map((note) => element("p", {}, element("strong", {}, `${note.title}. `), note.reason)),
    element("p", { className: "outcome" }, outcomeOf(table, row)),
    element("div", { className: "actions" }, ...buttons),
  );
  made.dataset.row = `${row}`;
  return made;
}
