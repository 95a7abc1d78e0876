"""The part of a page on which a user labels a sample of new files, and sees a model's answers."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np
import pandas as pd

from locascope.data.readers.tables import GIVEN
from locascope.data.target import SEPARATOR, Target
from locascope.reporting.content import packed, quoted
from locascope.reporting.page import FileLabelling
from locascope.reporting.previews import SHARP_SIDE, Previews
from locascope.support.files import inert

_MOST_UNFAMILIAR, _EXAMPLES, _MOST_CLASSES_SHOWN, _RANGES = 48, 12, 40, 5
_SMALL_SIDE = 224


class Sample(TypedDict):
    """A few `rows` that stand for the `count` files which a `title` describes."""

    title: str
    count: int
    rows: list[int]


def rows_to_show(
    table: pd.DataFrame, target: Target, unfamiliar: Sequence[int] | np.ndarray
) -> dict[int, int]:
    """Return the rows that need a preview, by position, each with its picture's longest side.

    `table` is a model's table of answers. `unfamiliar` has all such rows, the first to show first.
    """
    samples = [*_unfamiliar(unfamiliar), *_by_answer(table, target)]
    sides = dict.fromkeys(_to_label(table), SHARP_SIDE)
    return sides | {r: _SMALL_SIDE for sample in samples for r in sample["rows"] if r not in sides}


def labelling_block(
    table: pd.DataFrame,
    target: Target,
    unfamiliar: Sequence[int] | np.ndarray,
    previews: Previews,
    *,
    file: str,
    command: str,
    drawn_first: Sequence[int] | np.ndarray,
) -> FileLabelling:
    """The page saves the whole table as `file`, with the user's labels, and then shows `command`.

    They go into a column `label`, or into one for each of several numeric targets. It is empty in
    the rows that were not labelled, so a file that has no tag gets a lone `|`.
    The batch is known by the rows that were `drawn_first`, so a larger draw keeps their labels.
    """
    to_label, shown = _to_label(table), list(rows_to_show(table, target, unfamiliar))
    columns = target.targets if len(target.targets) > 1 else ["label"]
    records = dict(zip(shown, table.iloc[shown].to_dict("records"), strict=True))
    names = {row: _name(record) for row, record in records.items()}
    # Samples in memory have no names but their numbers, so the pictures tell two batches apart.
    samples = [[row, names[row], previews.pictures.get(row)] for row in map(int, drawn_first)]
    content = packed(
        table,
        target,
        previews,
        identity=[target.kind, target.names, samples, list(map(str, table.file))],
        file=file,
        command=command,
        label_columns=[inert(name + GIVEN if name in table else name) for name in columns],
        to_label=to_label,
        unfamiliar=_unfamiliar(unfamiliar),
        by_answer=_by_answer(table, target),
        names=names,
        answers={row: _answer(record, target) for row, record in records.items()},
    )
    return FileLabelling(content)


def _to_label(table: pd.DataFrame) -> list[int]:
    return np.flatnonzero(table.to_label == "yes").tolist()


def _unfamiliar(rows: Sequence[int] | np.ndarray) -> list[Sample]:
    shown = list(map(int, rows[:_MOST_UNFAMILIAR]))
    return [Sample(title="Unfamiliar", count=len(rows), rows=shown)] if shown else []


def _by_answer(table: pd.DataFrame, target: Target) -> list[Sample]:
    """Examples span each answer. Files to label only fill up, since they are hidden at first."""
    is_to_label, samples = (table.to_label == "yes").to_numpy(), list[Sample]()
    for title, rows in _answers(table, target):
        others = rows[~is_to_label[rows]]
        spread = others[np.linspace(0, len(others) - 1, min(_EXAMPLES, len(others))).astype(int)]
        shown = np.r_[spread, rows[is_to_label[rows]]][:_EXAMPLES]
        is_shown = len(samples) < _MOST_CLASSES_SHOWN
        samples.append(
            Sample(title=title, count=len(rows), rows=shown.tolist() if is_shown else [])
        )
    return samples


def _answers(table: pd.DataFrame, target: Target) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each answer with its rows: the commonest and the surest first, or numbers in order."""
    rows = np.flatnonzero(table.problem == "")
    if not len(rows):
        return
    if target.targets:
        values = table[_predicted_columns(target)[0]].to_numpy(float)
        parts = np.array_split(rows[values[rows].argsort(kind="stable")], min(_RANGES, len(rows)))
        for part in parts:
            yield f"{target.names[0]} from {values[part[0]]:.4g} to {values[part[-1]]:.4g}", part
        return
    members = dict[str, list[int]]()
    for row, said in zip(rows.tolist(), table.predicted.to_numpy()[rows], strict=True):
        for name in said.split(SEPARATOR) if target.kind == "tags" else [said]:
            members.setdefault(name, []).append(row)
    for name in sorted(members, key=lambda name: -len(members[name])):
        rows = np.array(members[name])
        if (column := f"p_{name}") in table:
            rows = rows[np.argsort(-table[column].to_numpy(float)[rows], kind="stable")]
        yield name or "No tag", rows


def _predicted_columns(target: Target) -> list[str]:
    several = [f"predicted {name}" for name in target.names]
    return several if len(several) > 1 else ["predicted"]


def _name(record: dict) -> str:
    is_window = pd.notna(record.get("start"))
    return (
        f"{record['file']}@{record['start']}-{record['end']}" if is_window else str(record["file"])
    )


def _answer(record: dict, target: Target) -> str:
    if target.targets:
        values = zip(target.names, _predicted_columns(target), strict=True)
        said = ", ".join(f"{record[column]:.4g} for {name}" for name, column in values)
        return f"The model says {said}."
    sureness = f", and is {record['probability']:.0%} sure" if "probability" in record else ""
    return f"The model says {quoted(record['predicted'], target)}{sureness}."
