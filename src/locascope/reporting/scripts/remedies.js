// The remedy for each finding. It follows the decisions, and so takes only what is still wrong.
/* global counted, element, files, part, proposalTo, relabellingAsSuggested */
/* exported drawRemedies */

/**
 * What is still wrong, and for each button's text the proposal that it makes.
 * @typedef {{ count: number, text: string, actions: Record<string, () => Proposal> }} Advice
 */

const has = (/** @type {number} */ count) => (count === 1 ? "has" : "have");

/**
 * Return the sets without their dropped files.
 * @param {FileTable} table
 * @param {number[][]} sets
 */
function remaining(table, sets) {
  return sets.map((rows) => rows.filter((row) => table.state(row) !== "drop"));
}

/**
 * @param {FileTable} table
 * @param {number[]} rows
 */
function crossesSplit(table, rows) {
  return ["test", "train"].every((split) => rows.some((row) => table.split(row) === split));
}

/**
 * @param {FileTable} table
 * @param {number[]} rows
 */
function disagree(table, rows) {
  const { target } = table;
  const isOther = (/** @type {number} */ row) =>
    !target.isSame(table.label(row), table.label(rows[0]));
  return target.kind !== "numbers" && rows.some(isOther);
}

/**
 * Either side of a leak can go.
 * @param {FileTable} table
 * @param {Remedy} remedy
 * @returns {Advice}
 */
function forLeak(table, { cause, sets }) {
  const rows = remaining(table, sets)
    .filter((rows) => crossesSplit(table, rows))
    .flat();
  const within = (/** @type {string} */ split) => rows.filter((row) => table.split(row) === split);
  const count = within("test").length;
  const [shared, others] =
    cause === "leak" ? ["a copy", "their copies"] : ["files of the same group", "their groups"];
  return {
    count,
    text: `${counted(count, "test file")} ${has(count)} ${shared} in training.`,
    actions: {
      "Drop the test files…": () =>
        proposalTo("drop", table, within("test"), ["The training split stays as it is."]),
      [`Drop ${others} from training…`]: () =>
        proposalTo("drop", table, within("train"), ["The test split stays as it is."]),
    },
  };
}

/**
 * Of each set one file stays: one that the user chose to keep, or else the best.
 * @param {FileTable} table
 * @param {Remedy} remedy
 * @returns {Advice}
 */
function forCopies(table, { sets }) {
  const spare = remaining(table, sets).flatMap((all) => {
    if (all.length < 2) return [];
    const isLeak = crossesSplit(table, all);
    const rows = isLeak ? all.filter((row) => table.split(row) !== "test") : all;
    const kept = rows.find((row) => table.state(row) !== "none") ?? rows[0];
    return disagree(table, rows) ? [] : rows.filter((row) => row !== kept);
  });
  const remark =
    "One file of each set of copies stays. This leaves alone copies whose labels differ, and test " +
    "files with a copy in training.";
  return {
    count: spare.length,
    text: `${files(spare.length)} only ${spare.length === 1 ? "repeats" : "repeat"} another file.`,
    actions: { "Drop the spare copies…": () => proposalTo("drop", table, spare, [remark]) },
  };
}

/**
 * @param {FileTable} table
 * @param {Remedy} remedy
 * @returns {Advice}
 */
function forConflicts(table, { sets }) {
  const pairs = remaining(table, sets).filter((rows) => disagree(table, rows));
  const rows = [...new Set(pairs.flat())];
  const remark =
    "Both copies go, since either label may be the wrong one. If you can tell, relabel that one.";
  return {
    count: rows.length,
    text: `${files(rows.length)} have a copy with another label.`,
    actions: { "Drop both copies…": () => proposalTo("drop", table, rows, [remark]) },
  };
}

/**
 * A learner's guess at a number is no measurement, so such files can only be dropped.
 * @param {FileTable} table
 * @param {Remedy} remedy
 * @returns {Advice}
 */
function forLabels(table, { sets }) {
  const doubted = sets[0].filter((row) => table.state(row) === "none");
  const rows = doubted.filter((row) => !table.counterExamples.has(row));
  const remarks = ["A learner can be wrong too, so look at some of these files first."];
  if (rows.length < doubted.length) {
    const spared = counted(doubted.length - rows.length, "counter-example");
    remarks.push(`This leaves out ${spared}, where a shortcut may have misled the learner.`);
  }
  return {
    count: doubted.length,
    text: `A learner doubts the label of ${files(doubted.length)}.`,
    actions:
      table.target.kind === "numbers"
        ? { "Drop them…": () => proposalTo("drop", table, rows, remarks) }
        : { "Relabel them as suggested…": () => relabellingAsSuggested(table, rows, remarks) },
  };
}

/**
 * @param {FileTable} table
 * @param {Remedy} remedy
 * @returns {Advice}
 */
function forAdded(table, { cause, sets }) {
  const rows = sets[0].filter((row) => table.state(row) === "none");
  const added = cause === "mark" ? "an added mark" : "a frame";
  const remark = `If you can get these files without ${added}, replacing them is better.`;
  return {
    count: rows.length,
    text: `${files(rows.length)} ${has(rows.length)} ${added} that may tell the label.`,
    actions: { "Drop them…": () => proposalTo("drop", table, rows, [remark]) },
  };
}

const ADVICE = {
  leak: forLeak,
  group: forLeak,
  copy: forCopies,
  conflict: forConflicts,
  label: forLabels,
  mark: forAdded,
  frame: forAdded,
};

/**
 * @param {FileTable} table
 * @param {(problem: string) => void} show
 * @param {(proposal: Proposal) => void} propose
 */
function drawRemedies(table, show, propose) {
  const buttonFor = (/** @type {string} */ text, /** @type {() => void} */ onclick) =>
    element("button", { type: "button", onclick }, text);
  const lines = table.content.remedies.map((remedy) => {
    const { count, text, actions } = ADVICE[remedy.cause](table, remedy);
    const buttons = Object.entries(count ? actions : {}).map(([name, proposal]) =>
      buttonFor(name, () => propose(proposal())),
    );
    const line = element(
      "li",
      { className: count ? "" : "done" },
      element("p", {}, count ? text : `Nothing is left to do about “${remedy.title}”.`),
      element(
        "div",
        {},
        ...buttons,
        buttonFor("Show", () => show(remedy.title)),
      ),
    );
    line.dataset.cause = remedy.cause;
    return line;
  });
  const list = part("#remedies");
  const focused = [...list.children].findIndex((line) => line.contains(document.activeElement));
  list.replaceChildren(...lines);
  lines[focused]?.querySelector("button")?.focus();
}
