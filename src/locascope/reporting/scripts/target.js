// The kind of label: one of some classes, any of some tags, or numbers.
/* global inert, plain */
/* exported SEPARATOR, Target */

const SEPARATOR = "|";

class Target {
  /**
   * @param {Content} content
   * @param {string[]} columns The headings of the label's cells.
   */
  constructor({ kind, classes }, columns) {
    this.kind = kind;
    this.names = classes.map(plain);
    this.columns = columns.map(plain);
    this.noun = { classes: "class", tags: "tag", numbers: "number" }[kind];
  }

  /**
   * Return the class or the tags of a label.
   * @param {Label} label
   */
  namesIn(label) {
    if (this.kind === "numbers") return [];
    return this.kind === "tags" ? label[0].split(SEPARATOR).filter(Boolean) : label;
  }

  /**
   * Return all classes or tags, with those that the user added at the end.
   * @param {Decisions} decisions
   */
  namesAfter(decisions) {
    const names = new Set(this.names);
    for (const { cells } of decisions.byRow.values()) {
      for (const name of cells ? this.namesIn(cells) : []) names.add(name);
    }
    return [...names];
  }

  /** @param {Label} label */
  text(label) {
    return this.kind === "tags" ? this.namesIn(label).join(", ") || "no tag" : label.join(", ");
  }

  /**
   * @param {Label} first
   * @param {Label} second
   */
  isSame(first, second) {
    if (this.kind === "classes") return first[0] === second[0];
    if (this.kind === "numbers") return first.every((cell, place) => +cell === +second[place]);
    const sorted = (/** @type {Label} */ label) => this.namesIn(label).sort().join(SEPARATOR);
    return sorted(first) === sorted(second);
  }

  /**
   * Return a label as a table holds it. A number keeps its minus sign.
   * @param {Label} label
   */
  cells(label) {
    return this.kind === "numbers" ? label : label.map(inert);
  }
}
