// The review of files: its lists, filters, selection and keys.
/* global Decisions, FileTable, card, element, plain */

const PAGE = 24;
const MOST_CHOICES = 2000; // In a filter. The search finds the other groups.
const ABOUT = {
  to_fix: "Files that have something wrong with them, the worst first.",
  to_keep:
    "Keep these, and collect more of their kind. They go against the shortcut, so they are what " +
    "teaches a model to do without it.",
  all: "Every file, in the order of the data.",
};
const TABS = { to_fix: "To look at", to_keep: "Counter-examples", all: "All files" };

/** @typedef {keyof typeof TABS} ListName */

/**
 * @template {Element} Kind
 * @param {string} selector
 * @param {new () => Kind} kind
 */
function query(selector, kind) {
  const found = document.querySelector(selector);
  if (!(found instanceof kind)) throw new Error(`The page lacks ${selector}.`);
  return found;
}

const part = (/** @type {string} */ selector) => query(selector, HTMLElement);
const button = (/** @type {string} */ selector) => query(selector, HTMLButtonElement);
const filter = (/** @type {string} */ name) => query(`#${name}`, HTMLSelectElement);
const dialog = (/** @type {string} */ name) => query(`#${name}`, HTMLDialogElement);
const number = (/** @type {number} */ count) => count.toLocaleString("en");
const files = (/** @type {number} */ count) => `${number(count)} file${count === 1 ? "" : "s"}`;

/**
 * Return one entry for each row, in the order of their first notes.
 * @param {Note[]} notes
 */
function entriesOf(notes) {
  /** @type {Map<number, Entry>} */
  const entries = new Map();
  for (const note of notes) {
    const earlier = entries.get(note.row)?.notes ?? [];
    entries.set(note.row, { row: note.row, notes: [...earlier, note] });
  }
  return entries;
}

class Review {
  /** @param {Content} content */
  constructor(content) {
    this.table = new FileTable(content);
    this.decisions = new Decisions(content.dataset);
    const noted = entriesOf([...content.to_fix, ...content.to_keep]);
    /** @type {Record<ListName, Entry[]>} */
    this.lists = {
      to_fix: [...entriesOf(content.to_fix).values()],
      to_keep: [...entriesOf(content.to_keep).values()],
      all: content.rows.map((_, row) => noted.get(row) ?? { row, notes: [] }),
    };
    /** @type {Entry[]} */
    this.list = [];
    /** @type {Entry[]} Those of the list that pass the filters. */
    this.shown = [];
    /** The place in `shown` of the file that the keys act on. It decides the page. */
    this.place = 0;
    /** @type {Set<number>} */
    this.selected = new Set();
    /** @type {number[]} The rows that the dialog is open for. */
    this.relabelling = [];
    this.listen();
    this.open(this.lists.to_fix.length ? "to_fix" : "all");
  }

  /** @param {ListName} name */
  open(name) {
    const { table } = this;
    const list = (this.list = this.lists[name]);
    for (const own of /** @type {ListName[]} */ (Object.keys(TABS))) {
      const tab = button(`[data-list=${own}]`);
      tab.textContent = `${TABS[own]} (${number(this.lists[own].length)})`;
      tab.ariaPressed = `${own === name}`;
      tab.disabled = !this.lists[own].length;
    }
    part("#about").textContent = ABOUT[name];
    const lacking = list.filter(({ row }) => !table.content.pictures[row]).length;
    part("#limit").hidden = !lacking;
    part("#limit").textContent =
      `This page cannot hold every picture. Of these ${files(list.length)}, ${number(lacking)} ` +
      "are listed without one, and can be decided on all the same.";
    const choices = {
      problem: list.flatMap(({ notes }) => notes.map((note) => note.title)),
      class: table.content.classes.length ? list.map(({ row }) => table.label(row)) : [],
      split: list.map(({ row }) => table.split(row)),
      group: list.map(({ row }) => table.group(row)),
    };
    for (const [id, values] of Object.entries(choices)) offer(filter(id), values);
    this.applyFilters();
  }

  applyFilters() {
    const { table } = this;
    const names = ["problem", "class", "split", "group"];
    const [problem, label, split, group] = names.map((name) => filter(name).value);
    const text = query("#search", HTMLInputElement).value.trim().toLowerCase();
    this.shown = this.withWantedDecision(this.list).filter(
      ({ row, notes }) =>
        (!problem || notes.some((note) => note.title === problem)) &&
        (!label || table.label(row) === label) &&
        (!split || table.split(row) === split) &&
        (!group || table.group(row) === group) &&
        (!text || `${table.name(row)}\n${table.group(row)}`.toLowerCase().includes(text)),
    );
    // A file that is out of sight must not be dropped with those in sight.
    this.selected.clear();
    this.place = 0;
    this.draw();
  }

  /**
   * A file stays in sight once it is decided, though it may then fail the filter of decisions.
   * @param {Entry[]} entries
   */
  withWantedDecision(entries) {
    const wanted = filter("decision").value;
    const actionOf = (/** @type {number} */ row) => this.decisions.byRow.get(row)?.action ?? "none";
    return wanted ? entries.filter(({ row }) => actionOf(row) === wanted) : entries;
  }

  /** @param {Element} card */
  pointAt(card) {
    const row = Number(card.getAttribute("data-row"));
    this.place = this.shown.findIndex((entry) => entry.row === row);
    return row;
  }

  draw() {
    const { shown, place, selected, decisions } = this;
    const cards = part("#cards");
    const hadFocus = cards.contains(document.activeElement);
    const cardOf = (/** @type {Entry} */ entry, isLarge = false) => {
      const decision = decisions.byRow.get(entry.row);
      return card(this.table, entry, { decision, isSelected: selected.has(entry.row), isLarge });
    };
    const first = place - (place % PAGE);
    cards.replaceChildren(...shown.slice(first, first + PAGE).map((entry) => cardOf(entry)));
    this.current()?.setAttribute("tabindex", "0");
    if (dialog("enlarged").open) {
      part("#large").replaceChildren(cardOf(shown[place], true));
      part("#large .card").focus();
    } else if (hadFocus) this.current()?.focus();

    const last = Math.min(first + PAGE, shown.length);
    part("#page").textContent = shown.length
      ? `${number(first + 1)} to ${number(last)} of ${number(shown.length)}`
      : "No file passes these filters.";
    button("#previous").disabled = !first;
    button("#next").disabled = last === shown.length;
    button("#undo").disabled = !decisions.history.length;
    button("#select-all").textContent = selected.size
      ? `Unselect ${number(selected.size)}`
      : `Select all ${number(this.withWantedDecision(shown).length)}`;
    for (const action of ["keep", "drop", "relabel"]) {
      button(`.toolbar [data-action=${action}]`).disabled = !selected.size;
    }
    const counts = { keep: 0, drop: 0, relabel: 0 };
    for (const { action } of decisions.byRow.values()) counts[action] += 1;
    part("#status").textContent =
      `${number(counts.keep)} kept, ${number(counts.drop)} dropped, ` +
      `${number(counts.relabel)} relabelled.` +
      (decisions.isStored ? "" : " This browser cannot keep them, so save before you leave.");
  }

  current() {
    const found = part("#cards").children[this.place % PAGE];
    return found instanceof HTMLElement ? found : undefined;
  }

  /** @param {number} place */
  moveTo(place) {
    this.place = Math.max(0, Math.min(place, this.shown.length - 1));
    this.draw();
  }

  /**
   * @param {string} action
   * @param {number[]} rows
   */
  decide(action, rows) {
    if (action !== "keep" && action !== "drop") return this.askForLabel(rows);
    const isRepeated = rows.length === 1 && this.decisions.byRow.get(rows[0])?.action === action;
    this.decisions.make(rows, isRepeated ? undefined : { action });
    this.selected.clear();
    this.draw();
  }

  /** @param {number[]} rows */
  askForLabel(rows) {
    const { table } = this;
    const { classes, header } = table.content;
    const suggested = this.lists.all[rows[0]].notes.find((note) => note.suggested)?.suggested;
    const fields = table.labels(rows[0]).map((cell, column) => {
      const options = classes.map((name) => element("option", { value: name }, plain(name)));
      const field = classes.length
        ? element("select", {}, ...options)
        : element("input", { type: "number", step: "any", placeholder: "unchanged" });
      const isShared = classes.length || rows.length === 1;
      if (isShared) field.value = suggested && classes.includes(suggested) ? suggested : cell;
      return element("label", {}, plain(header[column + 1]), field);
    });
    this.relabelling = rows;
    part("#relabel-what").textContent = rows.length > 1 ? files(rows.length) : table.name(rows[0]);
    part("#relabel-fields").replaceChildren(...fields);
    dialog("relabel").showModal();
  }

  relabel() {
    const fields = part("#relabel-fields").querySelectorAll("select, input");
    const cells = [...fields].map((field) => /** @type {HTMLInputElement} */ (field).value);
    dialog("relabel").close();
    this.decisions.make(this.relabelling, { action: "relabel", cells });
    this.selected.clear();
    this.draw();
  }

  enlarge() {
    dialog("enlarged").showModal();
    this.draw();
  }

  toggleOne() {
    const { row } = this.shown[this.place];
    if (!this.selected.delete(row)) this.selected.add(row);
    this.draw();
  }

  toggleAll() {
    const entries = this.selected.size ? [] : this.withWantedDecision(this.shown);
    this.selected = new Set(entries.map(({ row }) => row));
    this.draw();
  }

  undo() {
    this.decisions.undo();
    this.draw();
  }

  save() {
    const { content } = this.table;
    const csv = new Blob([this.table.edited(this.decisions.byRow)], { type: "text/csv" });
    element("a", { href: URL.createObjectURL(csv), download: content.file }).click();
    part("#saved code").textContent = content.command;
    part("#saved").hidden = false;
  }

  /** @param {MouseEvent} event */
  clicked({ target }) {
    if (!(target instanceof Element)) return;
    const { action, list } = target.closest("button")?.dataset ?? {};
    const clicked = target.closest(".card");
    if (list) return this.open(/** @type {ListName} */ (list));
    if (!clicked) return action && this.decide(action, [...this.selected]);
    const row = this.pointAt(clicked);
    if (action) this.decide(action, [row]);
    else if (target.matches("input")) this.toggleOne();
    else if (target.closest("#cards svg")) this.enlarge();
  }

  /** @param {KeyboardEvent} event */
  pressed(event) {
    const { target } = event;
    const key = event.key.toLowerCase();
    if (!(target instanceof Element) || target.closest("select, audio, #search, #relabel")) return;
    if (key === "u" || (key === "z" && (event.ctrlKey || event.metaKey))) return this.undo();
    const focused = target.closest(".card");
    if (event.ctrlKey || event.metaKey || event.altKey || !focused) return;
    if (target.matches("button, input") && (key === "enter" || key === " ")) return;
    const isLarge = dialog("enlarged").open;
    const row = this.pointAt(focused);
    const rows = this.selected.size && !isLarge ? [...this.selected] : [row];
    const across = getComputedStyle(part("#cards")).gridTemplateColumns.split(" ").length;
    /** @type {Record<string, (() => void) | undefined>} */
    const commands = {
      arrowleft: () => this.moveTo(this.place - 1),
      arrowright: () => this.moveTo(this.place + 1),
      arrowup: () => this.moveTo(this.place - across),
      arrowdown: () => this.moveTo(this.place + across),
      enter: () => (isLarge ? dialog("enlarged").close() : this.enlarge()),
      " ": () => this.toggleOne(),
      a: () => this.toggleAll(),
      k: () => this.decide("keep", rows),
      d: () => this.decide("drop", rows),
      r: () => this.decide("relabel", rows),
    };
    if (commands[key]) event.preventDefault();
    commands[key]?.();
  }

  listen() {
    const review = part("#review");
    review.addEventListener("click", (event) => this.clicked(event));
    review.addEventListener("keydown", (event) => this.pressed(event));
    part("#review > .filters").addEventListener("input", () => this.applyFilters());
    const turn = (/** @type {number} */ pages) => {
      this.moveTo(this.place - (this.place % PAGE) + pages * PAGE);
      this.current()?.focus();
    };
    button("#previous").addEventListener("click", () => turn(-1));
    button("#next").addEventListener("click", () => turn(1));
    button("#select-all").addEventListener("click", () => this.toggleAll());
    button("#undo").addEventListener("click", () => this.undo());
    button("#save").addEventListener("click", () => this.save());
    button("#cancel").addEventListener("click", () => dialog("relabel").close());
    part("#relabel-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.relabel();
    });
    dialog("enlarged").addEventListener("close", () => {
      part("#large").replaceChildren(); // That ends its sounds.
      this.current()?.focus();
    });
    // Otherwise two tabs on one dataset would each erase what the other decided.
    addEventListener("storage", () => {
      this.decisions.load();
      this.draw();
    });
  }
}

/**
 * Fill a filter with the values that occur, each with its count. It is hidden without any.
 * @param {HTMLSelectElement} select
 * @param {string[]} values
 */
function offer(select, values) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const value of values) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  const options = [...counts]
    .sort((first, second) => second[1] - first[1])
    .slice(0, MOST_CHOICES)
    .map(([value, count]) => element("option", { value }, `${value} (${number(count)})`));
  select.replaceChildren(element("option", { value: "" }, "any"), ...options);
  select.parentElement?.toggleAttribute("hidden", !options.length);
}

/** @returns {Promise<Content>} */
function readContent() {
  const text = atob(part("#content").textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place += 1) bytes[place] = text.charCodeAt(place);
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(unpacked).json();
}

part("#no-review").textContent = "Loading the files…";
readContent().then(
  (content) => {
    new Review(content);
    part("#no-review").hidden = true;
    part("#review").hidden = false;
  },
  () => (part("#no-review").textContent = "The list of files is damaged. Run the command again."),
);
