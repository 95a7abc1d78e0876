"""One table to act on: each file with its problems. It reads back as `--labels`."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.checks.findings import DoubtfulLabels, Finding
from locascope.checks.problems import problems_of
from locascope.data.dataset import Dataset
from locascope.data.paths import is_from_path
from locascope.data.readers.written import GIVEN, LABEL_KIND, MADE_SPLIT, OWN_COLUMNS, RESERVED
from locascope.data.reviewed import FIRST_LABEL, FIRST_SPLIT
from locascope.data.source import DROPPED, RECORDING, ROW_ORDER, window_ends
from locascope.data.splitting import choose_test
from locascope.evaluation.adjusted import NOT_CHECKED
from locascope.evaluation.planning import has_enough_clean, leaks_in
from locascope.support.files import file_digest, read_csv, write_csv, write_text
from locascope.support.text import listed
from locascope.variables.roles import Roles
from locascope.variables.variable import Source

COLUMNS = ("file", "label", "split", "group", "problems", "partner", "doubt", "suggested")

_DETECTORS: dict[str, Source] = {
    "has_mark": "marks",
    "has_frame": "frames",
    "background_like": "background",
    "color_like": "color",
}


def files_table(
    roles: Roles, findings: Sequence[Finding], splits: np.ndarray | None = None
) -> pd.DataFrame:
    """The rows keep their order, which may matter. The user's other columns come last."""
    dataset, count = roles.dataset, len(roles.dataset)
    kinds: list[dict[str, None]] = [{} for _ in range(count)]
    partner = np.full(count, "", object)
    labels = next(
        (f for f in findings if isinstance(f, DoubtfulLabels)), DoubtfulLabels(check="labels")
    )
    for problem in problems_of(dataset, findings):
        kinds[problem.row][problem.kind] = None
        if problem.others and (problem.kind == "duplicates" or not partner[problem.row]):
            partner[problem.row] = dataset.ids[problem.others[0]]
    table: dict[str, Any] = {
        "file": dataset.columns[RECORDING] if dataset.is_windowed else dataset.ids
    }
    if dataset.classes:
        table["label"] = dataset.target.texts(dataset.labels)
    else:
        names = (name + GIVEN if name in RESERVED else name for name in dataset.targets)
        table |= dict(zip(names, dataset.labels.T, strict=True))
    splits = dataset.splits if splits is None else splits
    for row in np.flatnonzero(dataset.is_dropped):
        kinds[row]["labels"] = None  # So that the next probe of this table tests it too.
    table |= {
        "split": np.where(dataset.is_dropped, DROPPED, splits),
        "group": _group_names(dataset),
    }
    if dataset.is_windowed:
        table["start"], table["end"] = np.array(list(map(window_ends, dataset.ids))).T
    table |= {"problems": ["; ".join(own) for own in kinds], "partner": partner}
    table |= label_columns(labels, count)
    table["weight"] = roles.weights.round(4)
    table |= {
        name: _detected(roles, source)
        for name, source in _DETECTORS.items()
        if dataset.axes == 2 or source == "color"
    }
    table[MADE_SPLIT] = splits if dataset.is_split_made else ""
    table |= {FIRST_LABEL: dataset.target.texts(dataset.first_labels), FIRST_SPLIT: splits}
    table[LABEL_KIND] = dataset.target.kind
    for name, column in dataset.columns.items():
        is_ours = name in ("group", ROW_ORDER) and name in dataset.grouped_by
        is_ours |= name == RECORDING and dataset.is_windowed
        if not (is_from_path(name) or is_ours):
            table[name + GIVEN if name in table or name in OWN_COLUMNS else name] = column
    return pd.DataFrame(table)


def label_columns(labels: DoubtfulLabels, count: int) -> dict[str, np.ndarray]:
    """Return `doubt`, `suggested` and `unchecked`, which names the check that skipped a file."""
    doubt, suggested = np.full(count, np.nan), np.full(count, "", object)
    doubt[list(labels.doubts)] = np.round(list(labels.doubts.values()), 4)
    suggested[list(labels.suggestions)] = list(labels.suggestions.values())
    unchecked = np.where(np.isnan(doubt), "labels", "")
    return {"doubt": doubt, "suggested": suggested, "unchecked": unchecked}


def _detected(roles: Roles, source: Source) -> Any:
    if source not in roles.detected.sources:
        return NOT_CHECKED
    if not (variables := roles.of(source)):
        return "none found"
    values = np.where(variables[-1].values == "yes", "yes", variables[0].values)
    return [value.removeprefix("like ") for value in values.tolist()]


def cells_of(table: pd.DataFrame) -> list[list[Any]]:
    """Numbers stay numbers, with no more digits than their type has."""
    cells = table.astype({name: str for name, kind in table.dtypes.items() if kind == np.float32})
    cells = cells.astype(object).where(table.notna(), "").to_numpy().tolist()
    numeric = [place for place, kind in enumerate(table.dtypes) if kind == np.float32]
    for row in cells if numeric else ():
        row[numeric[0] : numeric[-1] + 1] = map(float, row[numeric[0] : numeric[-1] + 1])
    return cells


def write_files(path: Path, table: pd.DataFrame) -> None:
    write_csv(path, list(table.columns), cells_of(table))


def write_own_files(folder: Path, table: pd.DataFrame, reads: Sequence[Path] = ()) -> Path:
    """Write `files.csv`. If that was edited, or the command `reads` it, number a new one."""
    for number in itertools.count(1):
        path = folder / (f"files-{number}.csv" if number > 1 else "files.csv")
        if not path.exists() or (
            _seal_of(path).exists()
            and not is_edited(path)
            and not any(other.exists() and path.samefile(other) for other in reads)
        ):
            break
    write_files(path, table)
    write_text(_seal_of(path), file_digest(path))
    return path


def is_edited(path: Path) -> bool:
    """Say whether a table that `write_own_files` wrote has changed since."""
    seal = _seal_of(path)
    return path.exists() and seal.exists() and seal.read_text() != file_digest(path)


def _seal_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def read_files(path: Path) -> pd.DataFrame:
    """A folder from before there was this table gets one without rows."""
    if not path.exists():
        return pd.DataFrame(columns=COLUMNS)
    header, rows = read_csv(path)
    table = pd.DataFrame(rows, columns=header, dtype=str)
    targets = [
        name for name in table.columns[1 : table.columns.get_loc("split")] if name != "label"
    ]
    numbers = ["doubt", *targets, *(["weight"] if MADE_SPLIT in table else [])]
    if list(table.columns).index("problems") == list(table.columns).index("group") + 3:
        numbers += ["start", "end"]
    return table.assign(**{name: pd.to_numeric(table[name]) for name in numbers})


def leak_free_splits(dataset: Dataset) -> tuple[np.ndarray, list[str]]:
    """Return a split that no copy or group crosses, and what is to be said of it.

    A given one stays, but what lies in two of its parts goes to training. Only if that leaves too
    little to test on is the split made anew: new test samples would be more like training than the
    given ones, and would raise the score.
    """
    splits, clusters, labels = dataset.splits.copy(), dataset.clusters, dataset.strata
    known = dataset.as_stated.clusters
    sides = sum(np.isin(known, known[splits == name]) for name in np.unique(splits))
    splits[np.greater(sides, 1) | leaks_in(dataset)] = "train"

    def tested(splits: np.ndarray) -> np.ndarray:
        return np.bincount(labels[splits == "test"], minlength=labels.max() + 1)

    notes = (
        [f"{moved:,} samples were moved to training."]
        if (moved := (splits != dataset.splits).sum())
        else []
    )
    if not has_enough_clean(dataset, splits == "test"):
        share = float(np.clip(np.mean(dataset.splits == "test"), 0.1, 0.5))
        rows = np.flatnonzero(splits != "val")
        hashes = list(map(bytes, dataset.digests[rows]))
        is_test = choose_test(
            dataset.strata[rows], hashes, clusters[rows], share, dataset.options.seed
        )
        splits[rows] = np.where(is_test, "test", "train")
        splits[(splits == "test") & dataset.has_copy_among(splits == "train")] = "val"
        notes = [
            "Moving the leaks to training would leave too little to test on, so the split is new."
        ]
    if dataset.target.kind == "classes" and len(
        lost := np.flatnonzero((tested(splits) == 0) & (np.bincount(labels) > 0))
    ):
        notes.append(_why_untested(dataset, lost))
    return splits, notes


def _why_untested(dataset: Dataset, classes: Sequence[int] | np.ndarray) -> str:
    sizes = (len(np.unique(dataset.clusters[dataset.strata == label])) for label in classes)
    counts = (f"{dataset.stratum_names[k]} ({n:,})" for k, n in zip(classes, sizes, strict=True))
    return (
        "These classes have no test sample, since the given split has none or they have too few "
        f"separate groups and sets of copies: {listed(counts)}."
    )


def _group_names(dataset: Dataset) -> np.ndarray:
    """Name each cluster after its first sample's group, or after its copies.

    Stretches that were only guessed are left out, since they would read back as the user's word.
    """
    dataset = dataset.as_stated
    clusters, names = dataset.clusters, np.full(len(dataset), "", object)
    for column in dataset.grouped_by[::-1]:
        values = dataset.columns[column]
        names[clusters[values != ""][::-1]] = values[values != ""][::-1]
    for number, cluster in enumerate(
        np.flatnonzero((np.bincount(clusters, minlength=len(clusters)) > 1) & (names == "")), 1
    ):
        names[cluster] = f"copies-{number}"
    return names[clusters]
