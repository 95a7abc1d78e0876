// The dialog that asks for the new label of one file or of many.
/* global button, dialog, files, part, pickerFor, relabellingAsSuggested */
/* exported RelabelDialog */

class RelabelDialog {
  /**
   * @param {FileTable} table
   * @param {(proposal: Proposal, isSelection: boolean) => void} done
   */
  constructor(table, done) {
    this.table = table;
    /** @type {number[]} */
    this.rows = [];
    this.isSelection = false;
    const closeWith = (/** @type {Proposal} */ proposal) => {
      dialog("relabel").close();
      done(proposal, this.isSelection);
    };
    const chosen = (/** @type {Edit} */ edit) => {
      const changes = this.rows.map((row) => table.keeping(row, edit(table.label(row))));
      // Of many files, those that have this label already need no decision.
      const needed = changes.filter(
        ([row]) =>
          !this.isSelection || !table.target.isSame(edit(table.label(row)), table.label(row)),
      );
      const left = changes.length - needed.length;
      const remarks = left ? [`This leaves out ${files(left)} with that label already.`] : [];
      closeWith({ name: "Relabel", changes: needed, remarks });
    };
    this.picker = pickerFor(table.target, chosen, { isFirstLabel: false });
    button("#relabel .main").addEventListener("click", () => this.picker.finish());
    button("#relabel .cancel").addEventListener("click", () => dialog("relabel").close());
    button("#as-suggested").addEventListener("click", () =>
      closeWith(relabellingAsSuggested(table, this.rows)),
    );
  }

  /**
   * One file's suggestion is chosen already. Many files have none in common.
   * @param {number[]} rows
   * @param {boolean} isSelection
   */
  open(rows, isSelection) {
    const { table, picker } = this;
    const { target } = table;
    Object.assign(this, { rows, isSelection });
    const labels = rows.map((row) => table.label(row));
    const isOne = rows.length === 1;
    const suggestion = isOne ? table.suggestion(rows[0]) : undefined;
    part("#relabel h3").textContent = `Relabel ${isOne ? table.name(rows[0]) : files(rows.length)}`;
    const about = [
      isOne && `Its label is “${target.text(labels[0])}”.`,
      suggestion && `The suggestion is “${target.text(suggestion)}”.`,
      !isOne && target.kind === "tags" && "A tag with a dash stays on the files that have it.",
    ];
    part("#relabel-about").textContent = about.filter(Boolean).join(" ");
    const together = new Set(rows);
    button("#as-suggested").hidden = isOne || !rows.some((row) => table.suggestion(row, together));
    dialog("relabel").showModal();
    const unsuggested = target.kind === "classes" ? [] : labels;
    picker.open(target.namesAfter(table.decisions), suggestion ? [suggestion] : unsuggested);
    picker.focus();
  }
}
