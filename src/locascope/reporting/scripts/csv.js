// Cells of a CSV file, in the form in which locascope writes them.
/* exported csvOf, inert, plain */

/**
 * Add the apostrophe that keeps a spreadsheet from running a text.
 * @param {string} text
 */
function inert(text) {
  const isNumber = /^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$/.test(text);
  return isNumber ? text : text.replace(/^(?='*[=+@\t\r-])/, "'");
}

/**
 * Undo `inert`.
 * @param {string} cell
 */
function plain(cell) {
  return cell.replace(/^'(?='*[=+@\t\r-])/, "");
}

/** @param {string[][]} rows */
function csvOf(rows) {
  const quoted = (/** @type {string} */ cell) =>
    /[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
  const lines = rows.map((cells) => cells.map(quoted).join(","));
  // The byte order mark tells a spreadsheet, and locascope, that this is UTF-8.
  return `\uFEFF${lines.join("\n")}\n`;
}
