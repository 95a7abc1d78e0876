// Finding and making elements. Users' text only ever becomes text nodes, and never markup.
/* exported button, counted, dialog, element, files, listed, number, part, query, start */

const MOST_LISTED = 6;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/**
 * @template {Element} Kind
 * @param {string} selector
 * @param {new () => Kind} kind
 */
function query(selector, kind) {
  const found = document.querySelector(selector);
  if (!(found instanceof kind)) throw new Error(`The page lacks ${selector}.`);
  return found;
}

const part = (/** @type {string} */ selector) => query(selector, HTMLElement);
const button = (/** @type {string} */ selector) => query(selector, HTMLButtonElement);
const dialog = (/** @type {string} */ name) => query(`#${name}`, HTMLDialogElement);
const number = new Intl.NumberFormat("en").format;
const files = (/** @type {number} */ count) => counted(count, "file");

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {string[]} items
 * @param {string} others What to call those that a long list leaves out.
 */
function listed(items, others = "more") {
  const rest = items.length - MOST_LISTED;
  const shown = rest > 1 ? [...items.slice(0, MOST_LISTED), `${number(rest)} ${others}`] : items;
  return new Intl.ListFormat("en-GB").format(shown);
}

/** @returns {Promise<Content>} */
async function readContent() {
  const text = atob(part("#content").textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place += 1) bytes[place] = text.charCodeAt(place);
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(unpacked).json();
}

/**
 * Read the page's content, and show what `build` makes of it.
 * @template {Content} Kind
 * @param {(content: Kind) => unknown} build
 */
function start(build) {
  part("#no-review").textContent = "Loading the files…";
  readContent().then(
    (content) => {
      build(/** @type {Kind} */ (content));
      part("#no-review").hidden = true;
      part("#review").hidden = false;
    },
    () => (part("#no-review").textContent = "The list of files is damaged. Run the command again."),
  );
}
