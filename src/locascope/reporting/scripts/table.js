// The table of files: reading its cells, and writing it with the decisions in it.
/* exported FileTable, plain */

/**
 * Take off the apostrophe that keeps a spreadsheet from running a cell.
 * @param {string} cell
 */
function plain(cell) {
  return cell.replace(/^'(?='*[=+@\t\r-])/, "");
}

class FileTable {
  /** @param {Content} content */
  constructor(content) {
    this.content = content;
    this.splitColumn = content.header.indexOf("split", 1);
    this.examples = new Map(content.examples);
  }

  /** @param {number} row */
  name(row) {
    const cells = this.content.rows[row];
    const [start, end] = cells.slice(this.splitColumn + 2, this.splitColumn + 4);
    return plain(cells[0]) + (this.content.is_windowed ? `@${start}-${end}` : "");
  }

  /** @param {number} row */
  labels(row) {
    return this.content.rows[row].slice(1, this.splitColumn);
  }

  /** @param {number} row */
  label(row) {
    return this.labels(row).map(plain).join(", ");
  }

  /** @param {number} row */
  split(row) {
    return this.content.rows[row][this.splitColumn];
  }

  /** @param {number} row */
  group(row) {
    return plain(this.content.rows[row][this.splitColumn + 1]);
  }

  /**
   * Return every row and column as CSV. A dropped file stays, with `dropped` as its split.
   * @param {Map<number, Decision>} decisions
   */
  edited(decisions) {
    const rows = this.content.rows.map((cells, row) => {
      const decision = decisions.get(row);
      const edited = [...cells];
      if (decision?.action === "drop") edited[this.splitColumn] = "dropped";
      if (decision?.action === "relabel") {
        decision.cells.forEach((cell, column) => (edited[column + 1] = cell || cells[column + 1]));
      }
      return edited;
    });
    const quoted = (/** @type {string} */ cell) =>
      /[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
    const lines = [this.content.header, ...rows].map((cells) => cells.map(quoted).join(","));
    // The byte order mark tells a spreadsheet, and locascope, that this is UTF-8.
    return `\uFEFF${lines.join("\n")}\n`;
  }
}
