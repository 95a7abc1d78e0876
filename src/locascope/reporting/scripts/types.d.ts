// What reporting/review.py and reporting/labelling.py store. A number stands for a row.

interface Content {
  /** A digest of the samples, under which the browser keeps the decisions. */
  dataset: string;
  /** The cells of the table, as its file has them. */
  header: string[];
  rows: string[][];
  kind: "classes" | "tags" | "numbers";
  /** The names of the classes or tags, as cells. Empty if the labels are numbers. */
  classes: string[];
  pictures: Record<number, string | undefined>;
  sounds: Record<number, string | undefined>;
  /** The name under which to save the table, and the command that takes it. */
  file: string;
  command: string;
}

interface ReviewContent extends Content {
  is_windowed: boolean;
  to_fix: Note[];
  to_keep: Note[];
  remedies: Remedy[];
  examples: [string, number[]][];
}

interface LabellingContent extends Content {
  /** The columns to add to the table. */
  label_columns: string[];
  to_label: number[];
  unfamiliar: Sample[];
  by_answer: Sample[];
  /** Of each row that is shown: its name, and a sentence with the model's answer. */
  names: Record<number, string>;
  answers: Record<number, string>;
}

/** A few `rows` that stand for the `count` files which a `title` describes. */
interface Sample {
  title: string;
  count: number;
  rows: number[];
}

interface Note {
  row: number;
  cause: string;
  title: string;
  reason: string;
  others: number[];
  /** Top, left, height and width, as shares of the sides. */
  box: [number, number, number, number] | null;
  /** A cell. An empty one suggests that the file has no tag. */
  suggested: string | null;
}

/** A kind of problem, with its files: in sets of copies or groups, or else all in one set. */
interface Remedy {
  cause: "leak" | "group" | "copy" | "conflict" | "label" | "mark" | "frame";
  title: string;
  sets: number[][];
}

/** A file as a list shows it. */
interface Entry {
  row: number;
  notes: Note[];
}

/** The text of one class, of tags joined by `|`, or of a number for each target. */
type Label = string[];

/** A dropped file holds on to its new label, in case it is brought back. */
interface Decision {
  action: "keep" | "drop" | "relabel";
  cells?: Label;
}

/** A row's next decision. None takes the earlier one back. */
type Change = [row: number, decision: Decision | undefined];

/** Changes that are made and undone together. The `name` is such as "Drop 3 files". */
interface Proposal {
  name: string;
  changes: Change[];
  remarks: string[];
}
