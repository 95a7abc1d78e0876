"""What the page's script needs for the review of files. `scripts/types.d.ts` describes it."""

import gzip
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from locascope.checks.files import cells_of
from locascope.checks.findings import DoubtfulLabels, Finding, RimUse
from locascope.checks.problems import CounterExample, Problem, counter_examples, problems_of
from locascope.evaluation.folds import ranks_within
from locascope.reporting.commands import DataArguments
from locascope.reporting.previews import previews_of
from locascope.reporting.score import value_text
from locascope.support.files import inert, json_digest, replacing
from locascope.support.text import sentences
from locascope.variables.detectors.marks import MARK_SHARE
from locascope.variables.roles import Roles
from locascope.views.cell import GRID

REVIEW = "review.json.gz"

_TITLES = {
    "conflict": "Copies with two labels",
    "label": "Doubtful label",
    "copy": "Copy",
    "original": "Original of a copy",
    "group": "Group in training and test",
    "mark": "Added mark",
    "frame": "Frame",
    "covered": "Answer rests on the edge",
}
_SPLITS = {"train": "training", "val": "validation", "test": "test"}
_FIRST_SHOWN = 72  # The first pages of all files.
_EXAMPLES = 3  # Of each class.
_MOST_COUNTER_EXAMPLES_SHOWN = 200  # Before the pictures of other files.


class Note(TypedDict):
    """What is said of one row, the `others` to show beside it, and a `box` to outline in it."""

    row: int
    title: str
    reason: str
    others: list[int]
    box: list[float] | None  # Top, left, height and width, as shares of the sides.
    suggested: str


@dataclass(frozen=True)
class Review:
    """`mistakes` has what an audited model said, by the rows that it got wrong."""

    roles: Roles
    findings: Sequence[Finding]
    table: pd.DataFrame
    arguments: DataArguments
    mistakes: Mapping[int, str] = field(default_factory=dict)

    def write(self, folder: Path, *, shows_all: bool = True) -> None:
        """Without `shows_all`, few others get a picture."""
        dataset = self.roles.dataset
        to_keep = counter_examples(self.roles)
        problems = problems_of(dataset, self.findings)
        is_kept = {own.row for own in to_keep}
        to_fix = [self._note(own, own.row in is_kept) for own in problems] + list(self._mistakes())
        examples = self._examples({note["row"] for note in to_fix})
        wanted = [
            *(row for rows in examples.values() for row in rows[:1]),
            *(row for note in to_fix for row in (note["row"], *note["others"])),
            *(row for rows in examples.values() for row in rows),
            *(own.row for own in to_keep[:_MOST_COUNTER_EXAMPLES_SHOWN]),
        ]
        in_turns = ranks_within(dataset.strata).argsort(kind="stable")[: None if shows_all else 0]
        first = range(min(len(dataset), _FIRST_SHOWN))
        others = np.array(list(dict.fromkeys([*first, *(own.row for own in to_keep), *in_turns])))
        previews = previews_of(dataset, list(dict.fromkeys(wanted)), others)
        content: dict[str, Any] = {
            "dataset": json_digest([dataset.fingerprint, dataset.ids.tolist()])[:32],
            "header": list(map(inert, self.table.columns)),
            "rows": [[str(inert(cell)) for cell in row] for row in cells_of(self.table)],
            "classes": list(map(inert, dataset.classes)),
            "is_windowed": dataset.is_windowed,
            "to_fix": to_fix,
            "to_keep": list(map(self._to_keep, to_keep)),
            "examples": list(examples.items()),
            "pictures": previews.pictures,
            "sounds": previews.sounds,
            "file": self.arguments.reviewed,
            "command": self.arguments.command("probe", table=self.arguments.reviewed),
        }
        with replacing(folder / REVIEW) as temporary:
            temporary.write_bytes(gzip.compress(json.dumps(content).encode(), 1, mtime=0))

    def _note(self, problem: Problem, is_counter_example: bool) -> Note:
        row, found = problem.row, problem.finding
        suggested = found.suggestions.get(row, "") if isinstance(found, DoubtfulLabels) else ""
        caution = ""
        if problem.cause == "label" and is_counter_example:
            caution = "It also goes against the shortcut, so it may be the learner that is wrong."
        return Note(
            row=row,
            title=_TITLES[problem.cause],
            reason=sentences(self._reason(problem, suggested), caution),
            others=problem.others,
            box=self._box(problem),
            suggested=inert(suggested) if self.roles.dataset.classes else suggested,
        )

    def _reason(self, problem: Problem, suggested: str) -> str:
        dataset, row = self.roles.dataset, problem.row
        other = problem.others[0] if problem.others else row
        match problem.cause:
            case "conflict":
                return f"Its copy is labelled “{dataset.classes[dataset.labels[other]]}”."
            case "label":
                return f"A learner that had not seen it says “{suggested}”."
            case "copy":
                is_exact = dataset.exact_copies.sets[row] == dataset.exact_copies.sets[other]
                where = ""
                if dataset.splits[row] != dataset.splits[other]:
                    where = f", which is in the {_SPLITS[dataset.splits[other]]} split"
                return (
                    f"{'An exact' if is_exact else 'A near'} copy of {dataset.ids[other]}{where}."
                )
            case "original":
                return "If its copies are dropped, this is the one to keep."
            case "group":
                return f"It is a test file, and its group is in training too: {dataset.ids[other]}."
            case "mark":
                return "It has something that looks added, and that goes with its class."
            case "frame":
                return "It has a frame or filled corners, which most of its class lack."
            case "covered":
                return "The model is right only while the outlined part can be seen."

    def _box(self, problem: Problem) -> list[float] | None:
        if isinstance(found := problem.finding, RimUse) and found.cell is not None:
            return [*(place / GRID for place in divmod(int(found.cell), GRID)), *[1 / GRID] * 2]
        if problem.cause != "mark":
            return None
        for variable in self.roles.of("marks"):
            if variable.values[problem.row] == "yes":
                centre = self.roles.detected.centres[variable.name][problem.row]
                corner = np.clip(centre - MARK_SHARE / 2, 0, 1 - MARK_SHARE).round(3)
                return [*corner.tolist(), MARK_SHARE, MARK_SHARE]
        return None

    def _mistakes(self) -> Iterator[Note]:
        for row, said in self.mistakes.items():
            yield _plain_note(row, "The model's mistake", f"The model says “{said}”.", inert(said))

    def _to_keep(self, example: CounterExample) -> Note:
        variable, row = example.variable, example.row
        own, usual = (value_text(variable.name, v) for v in (variable.values[row], example.usual))
        return _plain_note(row, "Counter-example", f"It has {own}. Usual in its class: {usual}.")

    def _examples(self, flagged: Iterable[int]) -> dict[str, list[int]]:
        """Choose for each class the files whose label is least in doubt."""
        dataset = self.roles.dataset
        if not dataset.classes:
            return {}
        doubts = np.nan_to_num(self.table.doubt.to_numpy(float))
        order = np.lexsort((doubts, np.isin(np.arange(len(dataset)), list(flagged))))
        examples = dict[str, list[int]]()
        for row in order[ranks_within(dataset.labels[order]) < _EXAMPLES].tolist():
            examples.setdefault(inert(dataset.classes[dataset.labels[row]]), []).append(row)
        return examples


def _plain_note(row: int, title: str, reason: str, suggested: str = "") -> Note:
    return Note(row=row, title=title, reason=reason, others=[], box=None, suggested=suggested)
