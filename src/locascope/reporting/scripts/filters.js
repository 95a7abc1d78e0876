// The filters and the search. Each choice is counted among the files that pass all other filters.
/* global SPLITS, element, number, part, query */
/* exported Filters */

const MOST_CHOICES = 2000; // In a filter. The search finds the other groups.
const STATES = { none: "not decided", keep: "kept", drop: "dropped", relabel: "relabelled" };

/**
 * @typedef {object} Filter
 * @property {HTMLSelectElement} select
 * @property {(entry: Entry) => string[]} valuesOf
 * @property {Record<string, string>} texts For the values that are not shown as they are.
 */

class Filters {
  /** @param {FileTable} table */
  constructor(table) {
    const { target, givenLabels } = table;
    this.table = table;
    this.search = query("#search", HTMLInputElement);
    const names = givenLabels.map((label) => target.namesIn(label));
    const untagged = target.kind === "tags" ? ["|"] : []; // No tag can have this name.
    /** @type {[string, Filter["valuesOf"], Filter["texts"]?][]} */
    const filters = [
      ["problem", ({ notes }) => notes.map((note) => note.title).filter(isFirst)],
      ["class", ({ row }) => (names[row].length ? names[row] : untagged), { "|": "no tag" }],
      ["split", ({ row }) => [table.split(row)], SPLITS],
      ["group", ({ row }) => [table.group(row)]],
      ["decision", ({ row }) => [table.state(row)], STATES],
    ];
    /** @type {Filter[]} */
    this.filters = filters.map(([id, valuesOf, texts = {}]) => {
      return { select: query(`#${id}`, HTMLSelectElement), valuesOf, texts };
    });
    part("#class-title").textContent = target.kind === "tags" ? "Tag" : "Class";
  }

  get text() {
    return this.search.value.trim().toLowerCase();
  }

  /** The filters that have a value chosen. */
  get chosen() {
    return this.filters.filter(({ select }) => select.value);
  }

  /**
   * Put the note on the chosen problem first, since a card has room for one note's pictures.
   * @param {Entry} entry
   * @returns {Entry}
   */
  focused({ row, notes }) {
    const rank = (/** @type {Note} */ note) => Number(note.title !== this.filters[0].select.value);
    return { row, notes: [...notes].sort((first, second) => rank(first) - rank(second)) };
  }

  /** Choose "any" everywhere, but for a `problem` if one is given. */
  clear(problem = "") {
    for (const { select } of this.filters) select.value = "";
    if (problem) offer(this.filters[0], new Map(), problem);
  }

  /**
   * Return the entries that pass the search and some filters.
   * @param {Entry[]} entries
   */
  passing(entries, filters = this.chosen) {
    const { table, text } = this;
    const isFound = (/** @type {Entry} */ { row }) =>
      `${table.name(row)}\n${table.group(row)}`.toLowerCase().includes(text);
    return filters.reduce(
      (left, { select: { value }, valuesOf }) => left.filter((e) => valuesOf(e).includes(value)),
      text ? entries.filter(isFound) : entries,
    );
  }

  /**
   * @param {Entry[]} entries
   * @param {{ onlyDecided: boolean }} options Whether only decisions changed since the last count.
   */
  count(entries, { onlyDecided }) {
    const { chosen, filters } = this;
    const byDecision = filters[filters.length - 1];
    for (const filter of onlyDecided && !chosen.includes(byDecision) ? [byDecision] : filters) {
      const others = chosen.filter((other) => other !== filter);
      /** @type {Map<string, number>} */
      const counts = new Map();
      for (const entry of this.passing(entries, others)) {
        for (const value of filter.valuesOf(entry)) counts.set(value, (counts.get(value) ?? 0) + 1);
      }
      counts.delete("");
      if (filter === byDecision) {
        for (const state of Object.keys(STATES)) counts.set(state, counts.get(state) ?? 0);
      }
      offer(filter, counts, filter.select.value);
      // One that other filters have emptied stays, so that nothing moves under the pointer.
      const isUseless = !counts.size && !chosen.length && !this.text;
      if (counts.size || isUseless)
        filter.select.parentElement?.toggleAttribute("hidden", isUseless);
    }
  }
}

/**
 * @param {string} value
 * @param {number} place
 * @param {string[]} values
 */
function isFirst(value, place, values) {
  return values.indexOf(value) === place;
}

/**
 * Fill a filter with the values that occur, each with its count, the commonest first.
 * @param {Filter} filter
 * @param {Map<string, number>} counts
 * @param {string} chosen It stays, even if no file has it.
 */
function offer({ select, texts }, counts, chosen) {
  const values = [...counts]
    .sort((first, second) => second[1] - first[1])
    .slice(0, MOST_CHOICES)
    .map(([value]) => value);
  if (chosen && !values.includes(chosen)) values.push(chosen);
  const options = values.map((value) => {
    const text = Object.hasOwn(texts, value) ? texts[value] : value;
    return element("option", { value }, `${text} (${number(counts.get(value) ?? 0)})`);
  });
  select.replaceChildren(element("option", { value: "" }, "any"), ...options);
  select.value = chosen;
}
