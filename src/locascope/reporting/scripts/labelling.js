// Labelling a sample of new files, and looking at a model's answers for the others.
/* global Decisions, SEPARATOR, SaveBar, Target, button, element, figure, files, number, part,
   pickerFor, query, start */

const VIEWS = /** @type {const} */ (["to_label", "unfamiliar", "by_answer"]);

class Labelling {
  /** @param {LabellingContent} content */
  constructor(content) {
    this.content = content;
    this.decisions = new Decisions(`locascope-labels-${content.dataset}`);
    this.target = new Target(content, content.label_columns);
    this.saveBar = new SaveBar(
      content,
      this.decisions,
      () => this.table(),
      (row) => this.changed(row),
    );
    this.picker = pickerFor(this.target, (edit) => this.label(edit), { isFirstLabel: true });
    /** @type {typeof VIEWS[number]} */
    this.view = "to_label";
    /** The place in `to_label` of the file that is shown. */
    this.place = Math.max(0, this.nextUnlabelled(0));
    const total = (/** @type {Sample[]} */ samples) => samples[0]?.count ?? 0;
    const byAnswer = {
      classes: "Answers by class",
      tags: "Answers by tag",
      numbers: "Answers by size",
    };
    button("[data-view=to_label]").textContent = `To label (${number(content.to_label.length)})`;
    button("[data-view=unfamiliar]").textContent =
      `Unfamiliar (${number(total(content.unfamiliar))})`;
    button("[data-view=by_answer]").textContent = byAnswer[content.kind];
    button("#confirm-label").hidden = content.kind === "classes";
    for (const view of VIEWS) button(`[data-view=${view}]`).disabled = !content[view].length;
    this.listen();
    this.draw();
  }

  /** @param {number} row */
  labelOf(row) {
    return this.decisions.byRow.get(row)?.cells;
  }

  /**
   * Say whether the model's answer must stay unseen, so that it cannot sway the user's label.
   * @param {number} row
   */
  isSecret(row) {
    return this.content.to_label.includes(row) && !this.labelOf(row);
  }

  /**
   * Return the first place without a label from `start` on, going round, or else -1.
   * @param {number} start
   */
  nextUnlabelled(start) {
    const rows = this.content.to_label;
    const places = rows.map((_, step) => (start + step) % rows.length);
    return places.find((place) => !this.labelOf(rows[place])) ?? -1;
  }

  /** @param {Edit} edit */
  label(edit) {
    const { content, target } = this;
    const row = content.to_label[this.place];
    const cells = edit(target.columns.map(() => ""));
    this.decisions.make(`Label ${content.names[row]}`, [[row, { action: "relabel", cells }]]);
    const next = this.nextUnlabelled(this.place);
    if (next >= 0) return this.moveTo(next);
    this.draw();
    button("#save").focus();
  }

  /** @param {number} [row] */
  changed(row) {
    if (row === undefined) this.draw();
    else this.moveTo(this.content.to_label.indexOf(row));
  }

  /** @param {number} place */
  moveTo(place) {
    this.view = "to_label";
    this.place = Math.max(0, Math.min(place, this.content.to_label.length - 1));
    this.draw();
    this.picker.focus();
    part("#stage").scrollIntoView({ block: "nearest" });
    this.play();
  }

  play() {
    const sound = part("#shown").querySelector("audio");
    if (!sound) return;
    sound.currentTime = 0;
    sound.play().catch(() => {}); // Moving on before it has begun is no error.
  }

  /**
   * Return the user's label and the model's answer, as far as they can be told.
   * @param {number} row
   */
  told(row) {
    const label = this.labelOf(row);
    if (this.isSecret(row)) return [element("p", { className: "facts" }, "It has no label yet.")];
    const given = label ? `You said “${this.target.text(label)}”.` : "";
    return [
      element("p", { className: "outcome" }, given),
      element("p", { className: "facts" }, this.content.answers[row]),
    ];
  }

  /** @param {number} row */
  card(row) {
    const name = this.content.names[row];
    const shown = figure(this.content, row, { name, plays: this.view !== "to_label" });
    const made = element(
      "li",
      { className: "card" },
      element("div", { className: "media" }, shown),
      element("p", { className: "name" }, name),
      ...this.told(row),
    );
    made.dataset.row = `${row}`;
    return made;
  }

  draw() {
    const { content, view } = this;
    const all = content.to_label.length;
    const done = content.to_label.filter((row) => this.labelOf(row)).length;
    for (const name of VIEWS) {
      button(`[data-view=${name}]`).ariaPressed = `${name === view}`;
      part(`#${name}`).hidden = name !== view || !content[name].length;
      part(`#${name} .samples`).replaceChildren();
    }
    part("#shown").replaceChildren();
    part("#status").textContent = `${number(done)} of ${number(all)} labelled.`;
    Object.assign(query("#progress", HTMLProgressElement), { max: all || 1, value: done });
    this.saveBar.draw();
    part("#incomplete").hidden = part("#saved").hidden || done === all;
    if (view !== "to_label") this.drawSamples(view);
    else if (all) this.drawStage();
  }

  drawStage() {
    const { content, place, target } = this;
    const row = content.to_label[place];
    const [name, label] = [content.names[row], this.labelOf(row)];
    part("#shown").append(figure(content, row, { name, plays: true }));
    part("#sound-key").hidden = !content.sounds[row];
    part("#about").replaceChildren(
      element("p", { className: "name" }, `File ${number(place + 1)}: ${name}`),
      ...this.told(row),
    );
    this.picker.open(target.namesAfter(this.decisions), label ? [label] : []);
    button("#previous").disabled = !place;
    button("#next").disabled = place === content.to_label.length - 1;
    const cards = content.to_label.map((other) => this.card(other));
    cards.forEach((card, other) => card.addEventListener("click", () => this.moveTo(other)));
    cards[place].classList.add("selected");
    part("#to_label .samples").append(element("ul", {}, ...cards));
  }

  /** @param {"unfamiliar" | "by_answer"} view */
  drawSamples(view) {
    for (const { title, count, rows } of this.content[view]) {
      // Standing under a class would give the answer away as much as a caption would.
      const shown = rows.filter((row) => view === "unfamiliar" || !this.isSecret(row));
      const some =
        shown.length && shown.length < count ? `, of which this shows ${shown.length}` : "";
      part(`#${view} .samples`).append(
        element("h3", {}, `${title}: ${files(count)}${some}`),
        element("ul", {}, ...shown.map((row) => this.card(row))),
      );
    }
  }

  /** Return the whole table, with a label in the rows that were given one. */
  table() {
    const { content, target } = this;
    const none = content.label_columns.map(() => "");
    const rows = content.rows.map((cells, row) => {
      const label = this.labelOf(row);
      // An empty cell is a file without a label, so having no tag is written as a lone separator.
      return [...cells, ...(label ? target.cells(label).map((cell) => cell || SEPARATOR) : none)];
    });
    return [[...content.header, ...content.label_columns], ...rows];
  }

  /** @param {KeyboardEvent} event */
  pressed(event) {
    const { key, target } = event;
    const { picker } = this;
    if (!(target instanceof Element) || event.defaultPrevented || event.altKey) return;
    if (picker.isTyping || target.matches("audio") || document.querySelector(".asking[open]"))
      return;
    const isCommand = event.ctrlKey || event.metaKey;
    const isInPicker = target.matches("#picker input");
    const { top, bottom, height } = part("#stage").getBoundingClientRect();
    const isInSight =
      height > 0 && bottom > 0 && top < innerHeight - Math.min(height, innerHeight) / 2;
    if (isCommand && key === "z" && !event.repeat) this.saveBar.undo();
    else if (isCommand || !(isInPicker || isInSight)) return;
    else if (key === "ArrowLeft") this.moveTo(this.place - 1);
    else if (key === "ArrowRight") this.moveTo(this.place + 1);
    else if (key === " " && isInPicker) this.play();
    else {
      // Typing needs no click on the field. Once all are labelled, a stray key does nothing.
      if (isInPicker || !/^\S$/u.test(key) || this.nextUnlabelled(0) < 0) return;
      picker.focus();
      return picker.pressed(event);
    }
    event.preventDefault();
  }

  listen() {
    addEventListener("keydown", (event) => this.pressed(event));
    button("#previous").addEventListener("click", () => this.moveTo(this.place - 1));
    button("#next").addEventListener("click", () => this.moveTo(this.place + 1));
    button("#confirm-label").addEventListener("click", () => this.picker.finish());
    button("#save").addEventListener("click", () => this.draw());
    for (const view of VIEWS) {
      button(`[data-view=${view}]`).addEventListener("click", () => {
        this.view = view;
        this.draw();
      });
    }
  }
}

start((/** @type {LabellingContent} */ content) => new Labelling(content));
