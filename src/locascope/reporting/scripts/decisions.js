// What was decided for each file and how to undo it, kept in the browser across reloads.
/* exported Decisions */

// The oldest steps are forgotten beyond these, since every decision stores all that are left.
const MOST_STEPS = 500;
const MOST_ROWS_IN_STEPS = 300_000;

/** @typedef {[Decision | null, number[]][]} Packed Rows by decision, which takes little room. */
/** @typedef {{ name: string, size: number, before: Packed, version: number }} Step */

/** @param {Iterable<Change>} changes */
function packed(changes) {
  /** @type {Map<string, Packed[number]>} */
  const groups = new Map();
  for (const [row, decision] of changes) {
    const key = decision?.cells ? JSON.stringify(decision) : (decision?.action ?? "");
    if (!groups.get(key)?.[1].push(row)) groups.set(key, [decision ?? null, [row]]);
  }
  return [...groups.values()];
}

class Decisions {
  /** @param {string} key */
  constructor(key) {
    this.key = key;
    /** @type {Map<number, Decision>} */
    this.byRow = new Map();
    /** Each state has a `version`, which undoing brings back. `saved` is the downloaded one. */
    this.history = { steps: /** @type {Step[]} */ ([]), version: 0, newest: 0, saved: 0, saves: 0 };
    this.isStored = true;
    this.load();
  }

  get isUnsaved() {
    const { version, saved, saves } = this.history;
    return saves ? version !== saved : this.byRow.size > 0;
  }

  load() {
    try {
      const stored = JSON.parse(localStorage.getItem(this.key) ?? "[]");
      this.byRow.clear();
      this.#unpack(stored);
      Object.assign(this.history, JSON.parse(localStorage.getItem(`${this.key}-history`) ?? "{}"));
    } catch {
      this.isStored = false;
    }
  }

  /**
   * @param {string} name
   * @param {Change[]} changes
   */
  make(name, changes) {
    const { history } = this;
    const before = packed(changes.map(([row]) => [row, this.byRow.get(row)]));
    const steps = [
      ...history.steps,
      { name, size: changes.length, before, version: history.version },
    ];
    let rows = steps.reduce((sum, step) => sum + step.size, 0);
    while (steps.length > MOST_STEPS || (rows > MOST_ROWS_IN_STEPS && steps.length > 1)) {
      rows -= steps.shift()?.size ?? 0;
    }
    history.steps = steps;
    history.version = history.newest += 1;
    this.#unpack(packed(changes));
    this.#store();
  }

  /** Return the step that was undone, if there was one. */
  undo() {
    const step = this.history.steps.pop();
    if (!step) return undefined;
    this.history.version = step.version;
    this.#unpack(step.before);
    this.#store();
    return step;
  }

  markSaved() {
    this.history.saved = this.history.version;
    this.history.saves += 1;
    this.#store();
  }

  /** @param {Packed} groups */
  #unpack(groups) {
    for (const [decision, rows] of groups) {
      for (const row of rows) {
        if (decision) this.byRow.set(row, decision);
        else this.byRow.delete(row);
      }
    }
  }

  /** Where the browser has too little room for both, the decisions matter more than the steps. */
  #store() {
    const { key, history } = this;
    const storeWith = (/** @type {Step[]} */ steps) => {
      try {
        localStorage.setItem(`${key}-history`, JSON.stringify({ ...history, steps }));
        localStorage.setItem(key, JSON.stringify(packed(this.byRow)));
        return true;
      } catch {
        return false;
      }
    };
    this.isStored = [history.steps, history.steps.slice(-1), []].some(storeWith);
  }
}
