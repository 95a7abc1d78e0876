// An action on many files: what it would do, and which earlier decisions stand in its way.
/* global SPLITS, askFirst, counted, files, listed, number */
/* exported propose, proposalTo, relabellingAsSuggested */

const MOST_NAMED = 3;
const VERBS = { keep: "Keep", drop: "Drop", relabel: "Relabel" };
const PAST = { none: "", keep: "kept", drop: "dropped", relabel: "relabelled" };

/**
 * @param {"keep" | "drop"} action
 * @param {FileTable} table
 * @param {number[]} rows
 * @returns {Proposal}
 */
function proposalTo(action, table, rows, remarks = /** @type {string[]} */ ([])) {
  const changes = rows.map((row) => (action === "drop" ? table.dropping(row) : table.keeping(row)));
  return { name: VERBS[action], changes, remarks };
}

/**
 * Give each file the label that is suggested for it.
 * @param {FileTable} table
 * @param {number[]} rows
 * @returns {Proposal}
 */
function relabellingAsSuggested(table, rows, remarks = /** @type {string[]} */ ([])) {
  const together = new Set(rows);
  const changes = rows.flatMap((row) => {
    const label = table.suggestion(row, together);
    return label ? [table.keeping(row, label)] : [];
  });
  const lacking = rows.length - changes.length;
  const left = lacking ? [`This leaves out ${files(lacking)} without a clear suggestion.`] : [];
  return { name: VERBS.relabel, changes, remarks: [...remarks, ...left] };
}

/**
 * Return how often each value occurs, the commonest first.
 * @param {string[]} values
 */
function tally(values) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((first, second) => second[1] - first[1]);
}

/**
 * Return which files a change is made to, in whole sentences.
 * @param {FileTable} table
 * @param {Change[]} changes
 * @param {string} verb
 */
function described(table, changes, verb) {
  const { target } = table;
  const rows = changes.map(([row]) => row);
  const inSplits = tally(rows.map((row) => table.split(row))).map(([split, count]) =>
    counted(count, `${SPLITS[split]} file`),
  );
  const names = rows.length > MOST_NAMED ? "" : `: ${listed(rows.map((row) => table.name(row)))}`;
  const lines = [`This will ${verb.toLowerCase()} ${listed(inSplits)}${names}.`];
  if (target.kind === "numbers") return lines;
  if (verb === VERBS.relabel) {
    const moves = changes.map(([row, decision]) => {
      const next = decision?.cells ?? table.givenLabels[row];
      return `from “${target.text(table.label(row))}” to “${target.text(next)}”`;
    });
    const counts = tally(moves).map(([move, count]) => `${number(count)} ${move}`);
    return [...lines, `It changes ${listed(counts, "other kinds of change")}.`];
  }
  const counts = tally(rows.flatMap((row) => target.namesIn(table.label(row)))).map(
    ([name, count]) => `${number(count)} of ${name}`,
  );
  return counts.length
    ? [...lines, `By ${target.noun}, that is ${listed(counts, `other ${target.kind}`)}.`]
    : lines;
}

/**
 * Say which classes or tags would lose their last file in the training or the test split.
 * @param {FileTable} table
 * @param {Change[]} changes
 */
function warningsOf(table, changes) {
  const { target } = table;
  const next = new Map(changes);
  const harms = { test: "no score can be given", train: "a model can learn nothing" };
  return Object.entries(harms).flatMap(([split, harm]) => {
    const [before, after] = [new Set(), new Set()];
    let [had, has] = [0, 0];
    for (const { row } of table.lists.all) {
      if (table.split(row) !== split) continue;
      const decision = next.get(row);
      if (table.state(row) !== "drop") {
        had += 1;
        for (const name of target.namesIn(table.label(row))) before.add(name);
      }
      if ((decision?.action ?? table.state(row)) !== "drop") {
        has += 1;
        const label = decision ? (decision.cells ?? table.givenLabels[row]) : table.label(row);
        for (const name of target.namesIn(label)) after.add(name);
      }
    }
    if (had && !has) return [`No ${SPLITS[split]} file will be left at all.`];
    const lost = [...before].filter((name) => !after.has(name));
    const whom = lost.length > 1 ? "them" : "it";
    const loss = `${listed(lost)} will be left without ${SPLITS[split]} files`;
    return lost.length ? [`${loss}, so ${harm} for ${whom}.`] : [];
  });
}

/**
 * Show what a proposal will do, and do it if the user agrees. Files that were decided on before
 * stay as they are, unless the user ticks a box.
 * @param {FileTable} table
 * @param {Proposal} proposal
 * @param {() => void} done
 */
function propose(table, { name, changes, remarks }, done) {
  const needed = changes.filter((change) => !table.isIdle(change));
  const fresh = needed.filter(([row]) => table.state(row) === "none");
  const earlier = needed.map(([row]) => PAST[table.state(row)]).filter(Boolean);
  const decided = listed(tally(earlier).map(([state, count]) => `${number(count)} ${state}`));
  const idle = changes.length - needed.length;

  askFirst(`${name} ${changes.length === 1 ? "this file" : "these files"}?`, (overrides) => {
    const made = overrides ? needed : fresh;
    const dropped = name === VERBS.drop ? made : [];
    const lost = dropped.filter(([row]) => table.counterExamples.has(row)).length;
    const fate = overrides ? "Those decisions will be replaced." : "Those decisions will stand.";
    const lines = [
      ...(made.length ? described(table, made, name) : ["This will change nothing."]),
      ...remarks,
      lost ? `That includes ${counted(lost, "counter-example")} to a shortcut.` : "",
      idle ? `There is nothing to change for ${files(idle)}.` : "",
      earlier.length
        ? `You decided otherwise on ${files(earlier.length)} (${decided}). ${fate}`
        : "",
    ];
    const verb = `${name} ${files(made.length)}`;
    const act = () => {
      table.decisions.make(verb, made);
      done();
    };
    return {
      lines: lines.filter(Boolean),
      warnings: warningsOf(table, made),
      option: earlier.length ? `${name} the ${files(earlier.length)} that I decided on too` : "",
      verb,
      act: made.length ? act : undefined,
    };
  });
}
