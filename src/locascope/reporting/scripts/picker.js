// Choosing a label, by keyboard or by mouse: a class, some tags, or numbers.
/* global SEPARATOR, element, number, part */
/* exported pickerFor */

const DIGITS = "1234567890";
const MOST_OPTIONS = 100; // At a time. Typing finds the others.

/** @typedef {(label: Label) => Label} Edit Turns a file's label into the chosen one. */

/**
 * Return the digit that chooses each name. Where names are numbers, 3 must not choose "2".
 * @param {string[]} names
 */
function keysOf(names) {
  const numeric = names.filter((name) => /^\d/.test(name));
  if (!numeric.length) return new Map(names.slice(0, 10).map((name, n) => [name, DIGITS[n]]));
  const areDigits = numeric.every((name) => name.length === 1);
  return new Map(areDigits ? numeric.map((name) => [name, name]) : []);
}

/**
 * Return the names that hold a text: the very name, then those that begin so, then the others.
 * @param {string[]} names
 * @param {string} text
 */
function matching(names, text) {
  const lower = text.toLowerCase();
  const holding = names.filter((name) => name.toLowerCase().includes(lower));
  const beginning = holding.filter((name) => name.toLowerCase().startsWith(lower));
  const exact = beginning.filter((name) => name.length === text.length);
  return [
    ...new Set([...exact.filter((name) => name === text), ...exact, ...beginning, ...holding]),
  ];
}

class NamePicker {
  /**
   * @param {Target} target
   * @param {(edit: Edit) => void} done
   */
  constructor(target, done) {
    this.target = target;
    this.done = done;
    this.isTags = target.kind === "tags";
    /** @type {string[]} */
    this.names = [];
    /** @type {string[]} Those that hold the typed letters. */
    this.shown = [];
    /** @type {string | undefined} The one that Enter chooses. */
    this.marked = undefined;
    /** @type {Map<string, boolean | undefined>} A tag that only some files have is undefined. */
    this.ticks = new Map();
    this.field = element("input", { id: "letters", autocomplete: "off", spellcheck: false });
    this.added = element("input", { id: "new-name", autocomplete: "off" });
    this.options = element("div", { className: "options" });
    this.hint = element("p", { className: "hint", role: "status" });
    const add = element("button", { type: "button", onclick: () => this.add() }, "Add");
    part("#picker").append(
      element("label", {}, `Find a ${target.noun}`, this.field),
      this.options,
      this.hint,
      element(
        "div",
        { className: "new" },
        element("label", {}, `New ${target.noun}`, this.added),
        add,
      ),
    );
    this.field.addEventListener("keydown", (event) => this.pressed(event));
    this.field.addEventListener("input", () => this.search());
    this.added.addEventListener("input", () => this.added.setCustomValidity(""));
    this.added.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      this.add();
    });
  }

  get isTyping() {
    return Boolean(this.field.value) || document.activeElement === this.added;
  }

  /**
   * @param {string[]} names
   * @param {Label[]} labels What to begin from: nothing, one label, or those of several files.
   */
  open(names, labels) {
    this.names = names;
    this.field.value = this.added.value = "";
    this.added.setCustomValidity("");
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const name of labels.flatMap((label) => this.target.namesIn(label))) {
      counts.set(name, (counts.get(name) ?? 0) + 1);
    }
    const tickOf = (count = 0) => (count && count < labels.length ? undefined : count > 0);
    this.ticks = new Map(names.map((name) => [name, tickOf(counts.get(name))]));
    this.search(!this.isTags && labels.length === 1 ? labels[0][0] : undefined);
  }

  focus() {
    this.field.focus();
  }

  /** @param {string} [marked] */
  search(marked) {
    const text = this.field.value.trim();
    const found = text ? matching(this.names, text) : this.names;
    this.marked = text ? found[0] : marked;
    const isChosen = (/** @type {string} */ name) => name === marked || this.ticks.get(name);
    this.shown = found.filter((name, place) => place < MOST_OPTIONS || isChosen(name));
    const { noun } = this.target;
    const how = this.isTags
      ? "Press a tag's number to tick it, or type some letters and Enter. Enter alone confirms."
      : "Press a class's number, or type some letters and Enter.";
    const hidden = found.length - this.shown.length;
    this.hint.textContent = found.length
      ? `${how} Press + for a new ${noun}.${hidden ? ` Typing finds ${number(hidden)} more.` : ""}`
      : `No ${noun} has these letters. Press + to make it a new one.`;
    this.draw();
  }

  draw() {
    const keys = keysOf(this.names);
    const optionFor = (/** @type {string} */ name) => {
      const text = [element("kbd", {}, keys.get(name) ?? ""), element("span", {}, name)];
      const className = name === this.marked ? "marked" : "";
      const onclick = () => this.choose(name);
      if (!this.isTags) {
        return element("button", { type: "button", tabIndex: -1, className, onclick }, ...text);
      }
      const tick = this.ticks.get(name);
      const state = { checked: Boolean(tick), indeterminate: tick === undefined };
      const box = element("input", { type: "checkbox", tabIndex: -1, onclick, ...state });
      return element("label", { className }, box, ...text);
    };
    this.options.replaceChildren(...this.shown.map(optionFor));
    this.options.querySelector(".marked")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {string} name */
  choose(name) {
    if (!this.isTags) return this.done(() => [name]);
    this.ticks.set(name, !this.ticks.get(name));
    this.field.value = this.added.value = "";
    this.search();
    this.focus();
  }

  add() {
    const name = this.added.value.trim();
    if (!name) return this.focus();
    if (this.isTags && name.includes(SEPARATOR)) {
      this.added.setCustomValidity(`A tag's name cannot hold ${SEPARATOR}, which separates tags.`);
      return void this.added.reportValidity();
    }
    if (!this.names.includes(name)) this.names = [...this.names, name];
    this.ticks.set(name, false);
    this.choose(name);
  }

  /** Hand over what is chosen. A name that was typed for a new class or tag counts too. */
  finish() {
    if (this.added.value.trim()) {
      this.add();
      if (!this.isTags || !this.added.validity.valid) return;
    }
    if (!this.isTags) return this.marked === undefined ? this.focus() : this.choose(this.marked);
    const { names, ticks, target } = this;
    this.done((label) => {
      const had = target.namesIn(label);
      return [names.filter((name) => ticks.get(name) ?? had.includes(name)).join(SEPARATOR)];
    });
  }

  /** @param {KeyboardEvent} event */
  pressed(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const { key } = event;
    const { shown, marked } = this;
    const text = this.field.value.trim();
    const numbered = text ? undefined : [...keysOf(this.names)].find(([, digit]) => digit === key);
    if (key === "ArrowDown" || key === "ArrowUp") {
      const place = shown.indexOf(marked ?? "") + (key === "ArrowDown" ? 1 : -1);
      this.marked = shown[Math.max(0, Math.min(place, shown.length - 1))];
      this.draw();
    } else if (key === "+" && (!text || !matching(this.names, `${text}+`).length)) {
      this.added.value = text;
      this.added.focus();
    } else if (numbered || key === "Enter") {
      // A key that is held down must not label one file after another.
      const name = event.repeat ? undefined : (numbered?.[0] ?? marked);
      if (name !== undefined) this.choose(name);
      else if (!text && !event.repeat) this.finish();
    } else return;
    event.preventDefault();
  }
}

class NumberPicker {
  /**
   * @param {Target} target
   * @param {(edit: Edit) => void} done
   * @param {boolean} required Otherwise an empty field leaves that number as it is.
   */
  constructor(target, done, required) {
    this.done = done;
    const placeholder = required ? "" : "unchanged";
    this.fields = target.columns.map((name) => {
      const field = element("input", { type: "number", step: "any", required, placeholder });
      field.addEventListener("keydown", (event) => this.pressed(event));
      part("#picker").append(element("label", {}, name, field));
      return field;
    });
    part("#picker").append(element("p", { className: "hint" }, "Type a number and press Enter."));
  }

  get isTyping() {
    return this.fields.some((field) => field.value !== field.defaultValue);
  }

  /**
   * @param {string[]} _names
   * @param {Label[]} labels
   */
  open(_names, labels) {
    this.fields.forEach((field, column) => {
      field.value = field.defaultValue = labels.length === 1 ? labels[0][column] : "";
    });
  }

  focus(field = this.fields[0]) {
    field.focus();
    field.select();
  }

  finish() {
    if (!this.fields.every((field) => field.reportValidity())) return;
    const typed = this.fields.map((field) => field.value);
    this.done((label) => typed.map((cell, column) => cell || label[column]));
  }

  /** @param {KeyboardEvent} event */
  pressed(event) {
    if (event.key !== "Enter" || event.repeat) return;
    event.preventDefault();
    const next = this.fields[this.fields.findIndex((field) => field === event.target) + 1];
    if (next) this.focus(next);
    else this.finish();
  }
}

/**
 * Fill the page's `#picker`.
 * @param {Target} target
 * @param {(edit: Edit) => void} done
 * @param {{ isFirstLabel: boolean }} options
 */
function pickerFor(target, done, { isFirstLabel }) {
  return target.kind === "numbers"
    ? new NumberPicker(target, done, isFirstLabel)
    : new NamePicker(target, done);
}
