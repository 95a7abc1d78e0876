// What was decided for each file, kept in the browser under the digest of the dataset.
/* exported Decisions */

class Decisions {
  /** @param {string} dataset */
  constructor(dataset) {
    this.key = `locascope-review-${dataset}`;
    /** @type {Map<number, Decision>} */
    this.byRow = new Map();
    /** @type {[number, Decision | undefined][][]} What each step replaced. */
    this.history = [];
    this.isStored = true;
    this.load();
  }

  load() {
    try {
      /** @type {[Decision, number[]][]} */
      const stored = JSON.parse(localStorage.getItem(this.key) ?? "[]");
      this.byRow = new Map(stored.flatMap(([own, rows]) => rows.map((row) => [row, own])));
    } catch {
      this.isStored = false;
    }
  }

  /**
   * @param {number[]} rows
   * @param {Decision | undefined} decision None takes an earlier one back.
   */
  make(rows, decision) {
    this.history.push(rows.map((row) => [row, this.byRow.get(row)]));
    this.#apply(rows.map((row) => [row, decision]));
  }

  undo() {
    this.#apply(this.history.pop() ?? []);
  }

  /** @param {[number, Decision | undefined][]} changes */
  #apply(changes) {
    for (const [row, decision] of changes) {
      if (decision) this.byRow.set(row, decision);
      else this.byRow.delete(row);
    }
    // Rows are stored by decision, which fits half a million into a browser's quota.
    /** @type {Map<Decision, number[]>} */
    const rowsOf = new Map();
    for (const [row, decision] of this.byRow) {
      if (!rowsOf.get(decision)?.push(row)) rowsOf.set(decision, [row]);
    }
    try {
      localStorage.setItem(this.key, JSON.stringify([...rowsOf]));
      this.isStored = true;
    } catch {
      this.isStored = false;
    }
  }
}
