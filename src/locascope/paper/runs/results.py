"""Reading a study's results from its folder, finished or not."""

import os
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from locascope.paper.runs.folder import RunFolder
from locascope.paper.runs.manifest import Entry, Manifest
from locascope.reporting.rows import Point, Row
from locascope.views.view import View

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Run:
    entry: Entry
    folder: RunFolder
    state: str
    result: dict[str, Any] | None
    cause: str | None  # Why it failed or diverged.


@dataclass(frozen=True, repr=False)
class Results:
    """What a study has found so far. Failed and diverged runs are in no table."""

    folder: Path
    manifest: Manifest
    runs: list[Run]

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Results":
        path = Path(folder).expanduser()
        return cls.of(path, Manifest.read(path))

    @classmethod
    def of(cls, folder: Path, manifest: Manifest) -> "Results":
        return cls(folder, manifest, [read_run(folder, entry) for entry in manifest.runs])

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def failed(self) -> list[Run]:
        return [run for run in self.runs if run.cause is not None]

    @cached_property
    def rows(self) -> list[Row]:
        return [row for run in self.runs for row in _rows(run, self.manifest)]

    @property
    def table(self) -> "pd.DataFrame":
        """The rows of `results.csv`."""
        import pandas as pd

        return pd.DataFrame(
            row._asdict() | run.entry.settings
            for run in self.runs
            for row in _rows(run, self.manifest)
        ).reindex(columns=[*Row._fields, *self.manifest.runs[0].settings])

    def summary(self) -> "pd.DataFrame":
        """The mean and deviation over seeds, for each task, network, family and scramble."""
        keys = [*Row._fields[:5], *self.manifest.runs[0].settings]
        return self.table.groupby(keys, sort=False, as_index=False).agg(
            mean=("value", "mean"),
            deviation=("value", "std"),
            seeds=("value", "size"),
            source=("source", "first"),
        )

    @cached_property
    def points(self) -> dict[tuple[str, ...], Point]:
        """By task, network, family, train scramble and test scramble."""
        return _points(self.rows)

    def comparable_points(self, task: str) -> dict[tuple[str, ...], Point]:
        """Only the seeds with the most results count, so no seed's luck can pass for an effect."""
        rows = [row for row in self.rows if row.task == task]
        counts = Counter(row.seed for row in rows)
        return _points(row for row in rows if counts[row.seed] == max(counts.values()))

    @cached_property
    def metrics(self) -> dict[str, str]:
        """The metric of each task that has a result."""
        return {row.task: row.metric for row in self.rows}

    def __repr__(self) -> str:
        done = sum(run.state == "done" for run in self.runs)
        return f"Results({str(self.folder)!r}, {done} of {len(self.runs)} runs done)"

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self))}</p>{self.summary().to_html(index=False, max_rows=60)}"


def read_run(output: Path, entry: Entry) -> Run:
    folder = RunFolder.of(output, entry.name)
    if (result := folder.read("result")) is not None:
        return Run(entry, folder, "done", result, None)
    if (state := folder.state()) == "done":  # It finished just now.
        return read_run(output, entry)
    failure = folder.read("failure") if state in ("failed", "diverged") else None
    return Run(entry, folder, state, None, failure["cause"] if failure else None)


def _rows(run: Run, manifest: Manifest) -> Iterator[Row]:
    entry, result = run.entry, run.result
    if result is None:
        return
    score = statistics.fmean(result["test_metric"][-manifest.last_epochs :])
    for family in [entry.family] if entry.family else manifest.families:
        found = [(entry.scramble, entry.scramble, score, "trained")]
        for other in manifest.scrambles if entry.scramble == "none" else ():
            if (view := View.named(other, family)).key in result["also_tested"]:
                found.append(("none", other, result["also_tested"][view.key], "trained"))
            if manifest.infers(entry.network, other):
                found.append((other, other, score, "symmetry"))
        for trained, tested, value, source in found:
            where = (entry.task, entry.network, family, trained, tested, entry.seed)
            yield Row(*where, result["metric"], value, source)


def _points(rows: Iterable[Row]) -> dict[tuple[str, ...], Point]:
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(row[:5], []).append(row)
    return {key: _point(own) for key, own in groups.items()}


def _point(rows: list[Row]) -> Point:
    values = [row.value for row in rows]
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return Point(statistics.fmean(values), deviation, len(values), rows[0].source)
