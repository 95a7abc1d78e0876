// The table of files: what its cells say, and what they say once the decisions are in them.
/* global Decisions, Target, plain */
/* exported FileTable */

const DROPPED = "dropped";

/**
 * Return one entry for each row, in the order of their first notes.
 * @param {Note[]} notes
 */
function entriesOf(notes) {
  /** @type {Map<number, Entry>} */
  const entries = new Map();
  for (const note of notes) {
    if (!entries.get(note.row)?.notes.push(note)) {
      entries.set(note.row, { row: note.row, notes: [note] });
    }
  }
  return entries;
}

class FileTable {
  /** @param {ReviewContent} content */
  constructor(content) {
    const { header, rows, to_fix, to_keep } = content;
    this.content = content;
    this.decisions = new Decisions(`locascope-review-${content.dataset}`);
    this.splitColumn = header.indexOf("split", 1);
    /** Both are -1 in a table from before these columns were written. */
    this.firstLabelColumn = header.indexOf("first_label");
    this.firstSplitColumn = header.indexOf("first_split");
    this.target = new Target(content, header.slice(1, this.splitColumn));
    this.examples = new Map(content.examples.map(([name, rows]) => [plain(name), rows]));
    this.givenLabels = rows.map((cells) => cells.slice(1, this.splitColumn).map(plain));
    const noted = entriesOf([...to_fix, ...to_keep]);
    this.lists = {
      to_fix: [...entriesOf(to_fix).values()],
      to_keep: [...entriesOf(to_keep).values()],
      all: rows.map((_, row) => noted.get(row) ?? { row, notes: [] }),
    };
    this.counterExamples = new Set(to_keep.map(({ row }) => row));
  }

  /** @param {number} row */
  name(row) {
    const cells = this.content.rows[row];
    const [start, end] = cells.slice(this.splitColumn + 2, this.splitColumn + 4);
    return plain(cells[0]) + (this.content.is_windowed ? `@${start}-${end}` : "");
  }

  /** @param {number} row */
  group(row) {
    return plain(this.content.rows[row][this.splitColumn + 1]);
  }

  /**
   * Say whether an earlier review dropped the file.
   * @param {number} row
   */
  wasDropped(row) {
    return this.content.rows[row][this.splitColumn] === DROPPED;
  }

  /**
   * Return the split that the file is in, unless it is dropped.
   * @param {number} row
   */
  split(row) {
    const column = this.wasDropped(row) ? this.firstSplitColumn : this.splitColumn;
    return this.content.rows[row][column] || "train";
  }

  /**
   * Return the label that the file has now.
   * @param {number} row
   * @returns {Label}
   */
  label(row) {
    const [given, cells] = [this.givenLabels[row], this.decisions.byRow.get(row)?.cells];
    if (!cells || this.target.kind !== "numbers") return cells ?? given;
    return cells.map((cell, column) => cell || given[column]);
  }

  /**
   * Return the label from before an earlier review, if that changed it.
   * @param {number} row
   */
  firstLabel(row) {
    const cell = this.content.rows[row][this.firstLabelColumn];
    if (cell === undefined || this.target.kind === "numbers") return undefined;
    return this.target.isSame([plain(cell)], this.givenLabels[row]) ? undefined : [plain(cell)];
  }

  /**
   * @param {number} row
   * @returns {Decision["action"] | "none"}
   */
  state(row) {
    return this.decisions.byRow.get(row)?.action ?? (this.wasDropped(row) ? "drop" : "none");
  }

  /**
   * Return the label to offer: that of a copy which disagrees, or else a learner's.
   * @param {number} row
   * @param {Set<number>} [together] Files that are relabelled at once, and must not swap labels.
   * @returns {Label | undefined}
   */
  suggestion(row, together) {
    const { target } = this;
    const { notes } = this.lists.all[row];
    const copy = notes.find((note) => note.cause === "conflict")?.others[0];
    if (copy !== undefined && !together?.has(copy)) return this.label(copy);
    const cell = notes.find((note) => note.suggested !== null)?.suggested;
    if (typeof cell !== "string" || target.kind === "numbers") return undefined;
    const label = [plain(cell)];
    return target.namesIn(label).every((name) => target.names.includes(name)) ? label : undefined;
  }

  /**
   * @param {number} row
   * @returns {Change}
   */
  dropping(row) {
    return [row, { action: "drop", cells: this.decisions.byRow.get(row)?.cells }];
  }

  /**
   * A file that is kept holds on to its new label. Giving it its old one only keeps it.
   * @param {number} row
   * @returns {Change}
   */
  keeping(row, label = this.label(row)) {
    const isSame = this.target.isSame(label, this.givenLabels[row]);
    return [row, isSame ? { action: "keep" } : { action: "relabel", cells: label }];
  }

  /**
   * Say whether a change would leave the file as it is.
   * @param {Change} change
   */
  isIdle([row, decision]) {
    if (decision?.action !== this.state(row)) return false;
    return !decision.cells || this.target.isSame(decision.cells, this.label(row));
  }

  /** Return every row and column. A dropped file stays, with `dropped` as its split. */
  edited() {
    const rows = this.content.rows.map((cells, row) => {
      const decision = this.decisions.byRow.get(row);
      if (!decision) return cells;
      const edited = [...cells];
      edited[this.splitColumn] = decision.action === "drop" ? DROPPED : this.split(row);
      if (decision.action === "relabel") {
        edited.splice(1, this.splitColumn - 1, ...this.target.cells(this.label(row)));
      }
      return edited;
    });
    return [this.content.header, ...rows];
  }
}
