"""One table to act on: each file with its problems. It reads back as `--labels`."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.checks.finding import FOUND, Finding
from locascope.data.dataset import Dataset
from locascope.data.groups import FOLDERS, is_from_name
from locascope.data.source import natural_key
from locascope.data.splitting import choose_test
from locascope.support.files import file_digest, write_csv, write_text
from locascope.support.text import listed

COLUMNS = ("file", "label", "split", "group", "problems", "partner", "doubt", "suggested")


def files_table(
    dataset: Dataset, findings: Iterable[Finding] = (), splits: np.ndarray | None = None
) -> pd.DataFrame:
    """The user's other columns come last. Copies that belong to no group are given one."""
    count = len(dataset)
    problems, partner, suggested = (np.full(count, "", object) for _ in range(3))
    doubt = np.full(count, np.nan)
    for found in findings:
        rows = np.asarray(
            found.rows if found.outcome == FOUND or found.kind == "labels" else (), int
        )
        for row in {*rows.tolist(), *(found.partners if found.kind == "duplicates" else ())}:
            problems[row] += f"{'; ' * bool(problems[row])}{found.kind}" * (
                found.kind not in problems[row]
            )
        for row, other in found.partners.items():
            partner[row] = (
                dataset.ids[other]
                if found.kind == "duplicates"
                else partner[row] or dataset.ids[other]
            )
        if found.kind == "labels":
            doubt[list(found.scores)] = np.round(list(found.scores.values()), 4)
            suggested[list(found.suggestions)] = list(found.suggestions.values())
    labels: dict[str, Any] = dict(zip(dataset.targets, dataset.labels.T, strict=False))
    if dataset.classes:
        labels = {"label": np.array(dataset.classes, object)[dataset.labels]}
    values = (
        dataset.splits if splits is None else splits,
        _group_names(dataset),
        problems,
        partner,
        doubt,
        suggested,
    )
    table = {"file": dataset.ids, **labels, **dict(zip(COLUMNS[2:], values, strict=True))}
    for name, column in dataset.columns.items():
        if not (
            name in FOLDERS
            or is_from_name(name)
            or (name == "group" and name in dataset.grouped_by)
        ):
            table[f"{name} (given)" if name in table else name] = column
    return pd.DataFrame(table)


def write_files(path: Path, table: pd.DataFrame) -> None:
    cells = table.astype({name: str for name, kind in table.dtypes.items() if kind == np.float32})
    cells = cells.astype(object).where(table.notna(), "").to_numpy().tolist()
    numeric = [place for place, kind in enumerate(table.dtypes) if kind == np.float32]
    for row in cells if numeric else ():
        row[numeric[0] : numeric[-1] + 1] = map(float, row[numeric[0] : numeric[-1] + 1])
    write_csv(path, list(table.columns), sorted(cells, key=lambda row: natural_key(row[0])))


def write_own_files(folder: Path, table: pd.DataFrame, reads: Sequence[Path] = ()) -> Path:
    """Write `files.csv`. If that was edited, or the command `reads` it, number a new one."""
    for number in itertools.count(1):
        path = folder / f"files{f'-{number}' * (number > 1)}.csv"
        seal = path.with_name(f".{path.name}.sha256")
        if not path.exists() or (
            seal.exists()
            and seal.read_text() == file_digest(path)
            and not any(other.exists() and path.samefile(other) for other in reads)
        ):
            break
    write_files(path, table)
    write_text(seal, file_digest(path))
    return path


def read_files(path: Path) -> pd.DataFrame:
    """A folder from before there was this table gets one without rows."""
    if not path.exists():
        return pd.DataFrame(columns=COLUMNS)
    table = pd.read_csv(path, dtype=str, keep_default_na=False).replace(
        r"^'(?=[=+@-])", "", regex=True
    )
    targets = [
        name for name in table.columns[1 : table.columns.get_loc("split")] if name != "label"
    ]
    return table.assign(**{name: pd.to_numeric(table[name]) for name in ("doubt", *targets)})


def leak_free_splits(dataset: Dataset) -> tuple[np.ndarray, list[str]]:
    """Return a split that no copy or group crosses, and what is to be said of it.

    A given one stays, but what lies in two of its parts goes to training. If that leaves a class
    with under half of its test samples, the split is made anew.
    """
    splits, clusters, labels = dataset.splits.copy(), dataset.clusters, dataset.strata
    sides = sum(np.isin(clusters, clusters[splits == name]) for name in np.unique(splits))
    splits[np.greater(sides, 1)] = "train"

    def tested(splits: np.ndarray) -> np.ndarray:
        return np.bincount(labels[splits == "test"], minlength=labels.max() + 1)

    notes = (
        [f"{moved:,} samples were moved to training."]
        if (moved := (splits != dataset.splits).sum())
        else []
    )
    if (2 * tested(splits) < tested(dataset.splits)).any():
        share = float(np.clip(np.mean(dataset.splits == "test"), 0.1, 0.5))
        rows = np.flatnonzero(splits != "val")
        hashes = list(map(bytes, dataset.digests[rows]))
        is_test = choose_test(
            dataset.labels[rows], hashes, clusters[rows], share, dataset.options.seed
        )
        splits[rows] = np.where(is_test, "test", "train")
        notes = [
            "Moving the leaks to training would leave too little to test on, so the split is new."
        ]
    if dataset.classes and len(
        lost := np.flatnonzero((tested(splits) == 0) & (np.bincount(labels) > 0))
    ):
        notes.append(_why_untested(dataset, lost))
    return splits, notes


def _why_untested(dataset: Dataset, classes: Sequence[int] | np.ndarray) -> str:
    counts = (
        f"{dataset.classes[label]} ({len(np.unique(dataset.clusters[dataset.labels == label])):,})"
        for label in classes
    )
    return (
        "These classes have no test sample, since the given split has none or they have too few "
        f"separate groups and sets of copies: {listed(counts)}."
    )


def _group_names(dataset: Dataset) -> np.ndarray:
    """Name each tie after its first sample's group, or after its copies."""
    clusters, names = dataset.clusters, np.full(len(dataset), "", object)
    for column in dataset.grouped_by[::-1]:
        values = dataset.columns[column]
        names[clusters[values != ""][::-1]] = values[values != ""][::-1]
    for number, tie in enumerate(
        np.flatnonzero((np.bincount(clusters, minlength=len(clusters)) > 1) & (names == "")), 1
    ):
        names[tie] = f"copies-{number}"
    return names[clusters]
