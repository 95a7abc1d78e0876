// The buttons that undo, reset and save, and the sign of unsaved changes.
/* global askFirst, button, csvOf, element, files, part */
/* exported SaveBar */

class SaveBar {
  /**
   * @param {Content} content
   * @param {Decisions} decisions
   * @param {() => string[][]} table Returns the header and the rows, with the decisions in them.
   * @param {(row?: number) => void} changed Is told of the file, if a step on one was undone.
   */
  constructor(content, decisions, table, changed) {
    this.content = content;
    this.decisions = decisions;
    this.table = table;
    this.changed = changed;
    button("#undo").addEventListener("click", () => this.undo());
    button("#reset").addEventListener("click", () => this.reset());
    button("#save").addEventListener("click", () => this.save());
    // Otherwise two tabs on one dataset would each erase what the other decided.
    addEventListener("storage", ({ key }) => {
      if (!key?.startsWith(decisions.key)) return;
      decisions.load();
      changed();
    });
    addEventListener("beforeunload", (event) => {
      if (decisions.isUnsaved && !decisions.isStored) event.preventDefault();
    });
  }

  draw() {
    const { byRow, history, isStored, isUnsaved } = this.decisions;
    const last = history.steps.at(-1);
    Object.assign(button("#undo"), { disabled: !last, title: last ? `Undo: ${last.name}` : "" });
    button("#reset").disabled = !byRow.size;
    part("#undone").textContent = "";
    part("#unsaved").hidden = !isUnsaved;
    part("#not-stored").hidden = isStored;
    part("#saved").hidden = isUnsaved || !history.saves;
    part("#saved-before").hidden = history.saves < 2;
    part("#saved code").textContent = this.content.command;
  }

  undo() {
    const step = this.decisions.undo();
    if (!step) return;
    this.changed(step.size === 1 ? step.before[0][1][0] : undefined);
    part("#undone").textContent = `“${step.name}” was undone.`;
    part("#undone").scrollIntoView({ block: "nearest" });
  }

  reset() {
    const { decisions } = this;
    askFirst("Start again?", () => ({
      lines: [`This takes back what you did to ${files(decisions.byRow.size)}. You can undo it.`],
      verb: "Reset",
      act: () => {
        decisions.make(
          "Reset",
          [...decisions.byRow.keys()].map((row) => [row, undefined]),
        );
        this.changed();
      },
    }));
  }

  save() {
    const csv = new Blob([csvOf(this.table())], { type: "text/csv" });
    element("a", { href: URL.createObjectURL(csv), download: this.content.file }).click();
    this.decisions.markSaved();
    this.draw();
  }
}
