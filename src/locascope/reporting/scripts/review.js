// The review of files: its lists, selection and keys.
/* global FileTable, Filters, RelabelDialog, SaveBar, button, card, dialog, drawRemedies, files,
   number, part, proposalTo, propose, start */

const PAGE = 24;
const TABS = { to_fix: "To look at", to_keep: "Counter-examples", all: "All files" };
const ABOUT = {
  to_fix: "These files have something wrong with them. The worst come first.",
  to_keep:
    "These files go against a shortcut, so they teach a model to do without it. They need no " +
    "decision. Collect more of their kind.",
  all: "These are all files, in the order of the data.",
};

/** @typedef {keyof typeof TABS} ListName */

class Review {
  /** @param {ReviewContent} content */
  constructor(content) {
    const table = (this.table = new FileTable(content));
    this.filters = new Filters(table);
    this.saveBar = new SaveBar(
      content,
      table.decisions,
      () => table.edited(),
      () => this.decided(),
    );
    this.relabelDialog = new RelabelDialog(table, (...chosen) => this.carryOut(...chosen));
    /** @type {ListName} The tab that was chosen. A search looks in all files nonetheless. */
    this.tab = "all";
    /** @type {Entry[]} Those that passed the filters. One stays in sight once it is decided. */
    this.shown = [];
    /** The place in `shown` of the file that the keys act on. It decides the page. */
    this.place = 0;
    /** @type {Set<number>} */
    this.selected = new Set();
    /** How many of `shown` still pass the filters. */
    this.passing = 0;
    part("#first-label").hidden = table.firstLabelColumn < 0;
    this.listen();
    this.open(table.lists.to_fix.length ? "to_fix" : "all");
    this.decided();
  }

  get listName() {
    return this.filters.text ? "all" : this.tab;
  }

  /** @param {ListName} tab */
  open(tab, problem = "") {
    this.tab = tab;
    this.filters.search.value = "";
    this.filters.clear(problem);
    this.applyFilters();
  }

  applyFilters() {
    const { table, filters, listName } = this;
    const list = table.lists[listName];
    for (const name of /** @type {ListName[]} */ (Object.keys(TABS))) {
      const tab = button(`[data-list=${name}]`);
      tab.textContent = `${TABS[name]} (${number(table.lists[name].length)})`;
      tab.ariaPressed = `${name === listName}`;
      tab.disabled = !table.lists[name].length;
    }
    part("#about").textContent = filters.text ? "A search looks in all files." : ABOUT[listName];
    const lacking = list.filter(({ row }) => !table.content.pictures[row]).length;
    part("#limit").hidden = !lacking;
    part("#limit").textContent =
      `This page cannot hold every picture. Of these ${files(list.length)}, ${number(lacking)} ` +
      "are listed without one, and can be decided on all the same.";
    filters.count(list, { onlyDecided: false });
    this.shown = filters.passing(list);
    this.passing = this.shown.length;
    // A file that is out of sight must not be dropped with those in sight.
    this.selected.clear();
    this.moveTo(0);
  }

  /** Bring all that depends on the decisions up to date. */
  decided() {
    const { table, filters } = this;
    const counts = { keep: 0, drop: 0, relabel: 0 };
    for (const { action } of table.decisions.byRow.values()) counts[action] += 1;
    part("#status").textContent =
      `${number(counts.keep)} kept, ${number(counts.drop)} dropped, ` +
      `${number(counts.relabel)} relabelled.`;
    const show = (/** @type {string} */ problem) => {
      this.open("to_fix", problem);
      this.current()?.focus();
    };
    drawRemedies(table, show, (proposal) => propose(table, proposal, () => this.decided()));
    filters.count(table.lists[this.listName], { onlyDecided: true });
    this.passing = filters.passing(this.shown).length;
    this.saveBar.draw();
    this.draw();
  }

  draw() {
    const { table, filters, shown, place, selected } = this;
    const cards = part("#cards");
    const hadFocus = cards.contains(document.activeElement);
    const cardOf = (/** @type {Entry} */ entry, isLarge = false) =>
      card(table, filters.focused(entry), { isSelected: selected.has(entry.row), isLarge });
    const first = place - (place % PAGE);
    cards.replaceChildren(...shown.slice(first, first + PAGE).map((entry) => cardOf(entry)));
    this.current()?.setAttribute("tabindex", "0");
    if (dialog("enlarged").open) {
      part("#large").replaceChildren(cardOf(shown[place], true));
      part("#large .card").focus();
      part("#place").textContent = `${number(place + 1)} of ${number(shown.length)}`;
    } else if (hadFocus) this.current()?.focus();

    const last = Math.min(first + PAGE, shown.length);
    part("#page").textContent = shown.length
      ? `${number(first + 1)} to ${number(last)} of ${number(shown.length)}`
      : "No file passes these filters.";
    button("#clear").hidden = Boolean(shown.length) || !filters.chosen.length;
    button("#previous").disabled = !first;
    button("#next").disabled = last === shown.length;
    button("#select-all").textContent = selected.size
      ? `Unselect ${number(selected.size)}`
      : `Select all ${number(this.passing)}`;
    for (const action of ["keep", "drop", "relabel"]) {
      button(`.toolbar [data-action=${action}]`).disabled = !selected.size;
    }
  }

  current() {
    const found = part("#cards").children[this.place % PAGE];
    return found instanceof HTMLElement ? found : undefined;
  }

  /** @param {Element} card */
  pointAt(card) {
    const row = Number(card.getAttribute("data-row"));
    this.place = this.shown.findIndex((entry) => entry.row === row);
    return row;
  }

  /** @param {number} place */
  moveTo(place) {
    this.place = Math.max(0, Math.min(place, this.shown.length - 1));
    this.draw();
  }

  /**
   * @param {string} action
   * @param {number} [row] Without one, the action is for the selected files.
   */
  decide(action, row) {
    const { table } = this;
    const rows = row === undefined ? [...this.selected] : [row];
    if (action !== "keep" && action !== "drop") {
      return this.relabelDialog.open(rows, row === undefined);
    }
    if (row === undefined || table.decisions.byRow.get(row)?.action !== action) {
      return this.carryOut(proposalTo(action, table, rows), row === undefined);
    }
    // Deciding the same again takes it back, but for a new label.
    const [, kept] = table.keeping(row);
    table.decisions.make(`Take back ${table.name(row)}`, [[row, kept?.cells ? kept : undefined]]);
    this.decided();
  }

  /**
   * The file in sight is changed at once. For a selection, the user is shown the outcome first.
   * @param {Proposal} proposal
   * @param {boolean} isSelection
   */
  carryOut(proposal, isSelection) {
    const { table } = this;
    const [change] = proposal.changes;
    if (isSelection) {
      propose(table, proposal, () => {
        this.selected.clear();
        this.decided();
        this.current()?.focus({ preventScroll: true });
      });
    } else if (!table.isIdle(change)) {
      table.decisions.make(`${proposal.name} ${table.name(change[0])}`, [change]);
      this.selected.delete(change[0]);
      this.decided();
    }
  }

  enlarge() {
    dialog("enlarged").showModal();
    this.draw();
  }

  toggleOne() {
    const { row } = this.shown[this.place];
    if (!this.selected.delete(row)) this.selected.add(row);
    this.draw();
  }

  toggleAll() {
    const entries = this.selected.size ? [] : this.filters.passing(this.shown);
    this.selected = new Set(entries.map(({ row }) => row));
    this.draw();
  }

  /** @param {MouseEvent} event */
  clicked({ target }) {
    if (!(target instanceof Element)) return;
    const { action, list, step } = target.closest("button")?.dataset ?? {};
    const clicked = target.closest(".card");
    if (list) return this.open(/** @type {ListName} */ (list));
    if (step) return this.moveTo(this.place + Number(step));
    if (!clicked) return action && this.decide(action);
    const row = this.pointAt(clicked);
    if (action) this.decide(action, row);
    else if (target.matches("input")) this.toggleOne();
    else if (target.closest("#cards svg")) this.enlarge();
  }

  /** @param {KeyboardEvent} event */
  pressed(event) {
    const { target } = event;
    const key = event.key.toLowerCase();
    if (!(target instanceof Element) || event.defaultPrevented) return;
    if (target.closest("select, audio, #search") || document.querySelector(".asking[open]")) return;
    const isCommand = event.ctrlKey || event.metaKey;
    const isUndo = key === (isCommand ? "z" : "u") && !event.shiftKey;
    if (isUndo && !event.repeat) return this.saveBar.undo();
    const isLarge = dialog("enlarged").open;
    const focused = isLarge ? part("#large .card") : target.closest(".card");
    if (isCommand || event.altKey || !focused) return;
    if (target.matches("button, input") && (key === "enter" || key === " ")) return;
    const row = this.pointAt(focused);
    // The keys reach the selection only through a file that is part of it.
    const only = !isLarge && this.selected.size > 1 && this.selected.has(row) ? undefined : row;
    const across = getComputedStyle(part("#cards")).gridTemplateColumns.split(" ").length;
    /** @type {Record<string, (() => void) | undefined>} */
    const commands = {
      arrowleft: () => this.moveTo(this.place - 1),
      arrowright: () => this.moveTo(this.place + 1),
      arrowup: () => this.moveTo(this.place - (isLarge ? 1 : across)),
      arrowdown: () => this.moveTo(this.place + (isLarge ? 1 : across)),
      enter: () => (isLarge ? dialog("enlarged").close() : this.enlarge()),
      " ": () => this.toggleOne(),
      a: () => this.toggleAll(),
      k: () => this.decide("keep", only),
      d: () => this.decide("drop", only),
      r: () => this.decide("relabel", only),
    };
    if (commands[key]) event.preventDefault();
    if (!event.repeat || key.startsWith("arrow")) commands[key]?.();
  }

  listen() {
    part("#review").addEventListener("click", (event) => this.clicked(event));
    // A button that has done its work may be gone or disabled, which leaves the focus on the page.
    addEventListener("keydown", (event) => this.pressed(event));
    part("#filters").addEventListener("input", () => this.applyFilters());
    const turn = (/** @type {number} */ pages) => {
      this.moveTo(this.place - (this.place % PAGE) + pages * PAGE);
      this.current()?.focus();
    };
    button("#previous").addEventListener("click", () => turn(-1));
    button("#next").addEventListener("click", () => turn(1));
    button("#select-all").addEventListener("click", () => this.toggleAll());
    button("#clear").addEventListener("click", () => {
      this.filters.clear();
      this.applyFilters();
    });
    dialog("enlarged").addEventListener("close", () => {
      part("#large").replaceChildren(); // That ends its sounds.
      this.current()?.focus();
    });
  }
}

/**
 * Fill in what a review that version 0.4 stored does not have.
 * @param {ReviewContent} content
 * @returns {ReviewContent}
 */
function upgraded(content) {
  if (content.remedies) return content;
  for (const note of [...content.to_fix, ...content.to_keep]) note.suggested ||= null;
  return { ...content, kind: content.classes.length ? "classes" : "numbers", remedies: [] };
}

start((/** @type {ReviewContent} */ content) => new Review(upgraded(content)));
