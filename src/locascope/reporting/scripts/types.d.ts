// What reporting/review.py stores. A number stands for a row of the table of files.

interface Content {
  /** A digest of the samples and their labels. */
  dataset: string;
  /** The cells of files.csv, as that file has them. */
  header: string[];
  rows: string[][];
  /** Empty if the labels are numbers. */
  classes: string[];
  is_windowed: boolean;
  to_fix: Note[];
  to_keep: Note[];
  examples: [string, number[]][];
  pictures: Record<number, string | undefined>;
  sounds: Record<number, string | undefined>;
  file: string;
  command: string;
}

interface Note {
  row: number;
  title: string;
  reason: string;
  others: number[];
  /** Top, left, height and width, as shares of the sides. */
  box: [number, number, number, number] | null;
  suggested: string;
}

/** A file as a list shows it. */
interface Entry {
  row: number;
  notes: Note[];
}

/** A relabelling holds the new cells: one class, or for each target a number or nothing. */
type Decision = { action: "keep" } | { action: "drop" } | { action: "relabel"; cells: string[] };
