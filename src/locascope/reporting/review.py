"""What the page's script needs for the review of files. `scripts/types.d.ts` describes it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from locascope.checks.findings import DoubtfulLabels, Finding, RimUse
from locascope.checks.problems import (
    Cause,
    CounterExample,
    Problem,
    counter_examples,
    problems_of,
)
from locascope.evaluation.folds import ranks_within
from locascope.reporting.commands import DataArguments
from locascope.reporting.content import packed, quoted
from locascope.reporting.previews import previews_of
from locascope.reporting.score import value_text
from locascope.support.files import inert, replacing
from locascope.support.text import sentences
from locascope.variables.detectors.marks import MARK_SHARE
from locascope.variables.roles import Roles
from locascope.views.cell import GRID

REVIEW = "review.json.gz"

_TITLES: dict[Cause, str] = {
    "conflict": "Copies with two labels",
    "label": "Doubtful label",
    "leak": "Test file with a copy in training",
    "copy": "Copy",
    "original": "Original of a copy",
    "group": "Group in training and test",
    "mark": "Added mark",
    "frame": "Frame",
    "covered": "Answer rests on the edge",
}
_JUDGED_BY_EYE = ("conflict", "label", "mark", "covered", "mistake")
_SPLITS = {"train": "training", "val": "validation", "test": "test"}
_FIRST_SHOWN = 72  # The first pages of all files.
_EXAMPLES = 3  # Of each class.
_MOST_COUNTER_EXAMPLES_SHOWN = 200  # Before the pictures of other files.


class Note(TypedDict):
    """What is said of one row, the `others` to show beside it, and a `box` to outline in it."""

    row: int
    cause: str
    title: str
    reason: str
    others: list[int]
    box: list[float] | None  # Top, left, height and width, as shares of the sides.
    suggested: str | None  # An empty text suggests that the file has no tag.


class Remedy(TypedDict):
    """The rows that a remedy chooses from: in sets of copies or groups, or else all in one set.

    The page makes the choice, since that depends on what the user has decided so far.
    """

    cause: Cause
    title: str
    sets: list[list[int]]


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
        against = {example.row for example in to_keep}
        to_fix = [self._note(problem, problem.row in against) for problem in problems]
        to_fix += self._mistakes()
        examples = self._examples({note["row"] for note in to_fix})
        judged = [note for note in to_fix if note["cause"] in _JUDGED_BY_EYE]
        wanted = [  # The first get the sharpest pictures.
            *(row for rows in examples.values() for row in rows[:1]),
            *(row for note in (*judged, *to_fix) for row in (note["row"], *note["others"])),
            *(row for rows in examples.values() for row in rows),
            *(example.row for example in to_keep[:_MOST_COUNTER_EXAMPLES_SHOWN]),
        ]
        spread = ranks_within(dataset.strata).argsort(kind="stable")[: None if shows_all else 0]
        first = range(min(len(dataset), _FIRST_SHOWN))
        others = list(dict.fromkeys([*first, *(example.row for example in to_keep), *spread]))
        content = packed(
            self.table,
            dataset.target,
            previews_of(dataset, list(dict.fromkeys(wanted)), np.array(others)),
            identity=[dataset.fingerprint, dataset.ids.tolist(), self.table.split.tolist()],
            file=self.arguments.reviewed,
            command=self.arguments.command("probe", table=self.arguments.reviewed),
            is_windowed=dataset.is_windowed,
            to_fix=to_fix,
            to_keep=list(map(self._to_keep, to_keep)),
            remedies=list(self._remedies(problems)),
            examples=list(examples.items()),
        )
        with replacing(folder / REVIEW) as temporary:
            temporary.write_bytes(content)

    def _remedies(self, problems: Sequence[Problem]) -> Iterator[Remedy]:
        """They come in the order of the findings, which is that of their cost."""
        dataset = self.roles.dataset
        places = {id(found): place for place, found in enumerate(self.findings)}
        by_cause = dict[Cause, list[Problem]]()
        for problem in sorted(problems, key=lambda problem: places[id(problem.finding)]):
            by_cause.setdefault(problem.cause, []).append(problem)
        originals = [problem.row for problem in by_cause.get("original", [])]
        for cause, members in by_cause.items():
            rows = list(dict.fromkeys(problem.row for problem in members))
            match cause:
                case "leak":
                    sets = _sets_with(rows, dataset.copies.sets, [])
                case "copy":  # Any set can have spare copies once its leak is gone.
                    sets = _sets_with(originals, dataset.copies.sets, originals)
                case "group":
                    sets = _sets_with(rows, dataset.as_stated.groups, [])
                case "conflict":
                    sets = [[problem.row, *problem.others] for problem in members]
                case "label" | "mark" | "frame":
                    sets = [rows]
                case _:
                    continue
            yield Remedy(cause=cause, title=_TITLES[cause], sets=sets)

    def _note(self, problem: Problem, is_counter_example: bool) -> Note:
        row, found = problem.row, problem.finding
        suggested = found.suggestions.get(row) if isinstance(found, DoubtfulLabels) else None
        remark = ""
        if problem.cause == "label" and is_counter_example:
            remark = "It also goes against the shortcut, so it may be the learner that is wrong."
        elif problem.cause in ("leak", "group") and self.table.split.iat[row] == "train":
            remark = "This table has moved it to training."
        return Note(
            row=row,
            cause=problem.cause,
            title=_TITLES[problem.cause],
            reason=sentences(self._reason(problem, suggested or ""), remark),
            others=problem.others,
            box=self._box(problem),
            suggested=inert(suggested),
        )

    def _reason(self, problem: Problem, suggested: str) -> str:
        dataset, row = self.roles.dataset, problem.row
        other = problem.others[0] if problem.others else row
        match problem.cause:
            case "conflict":
                (label,) = dataset.target.texts(dataset.labels[[other]])
                return f"Its copy is labelled {quoted(label, dataset.target)}."
            case "label":
                return f"A learner that had not seen it says {quoted(suggested, dataset.target)}."
            case "leak" | "copy":
                is_exact = dataset.exact_copies.sets[row] == dataset.exact_copies.sets[other]
                where = ""
                if dataset.splits[row] != dataset.splits[other]:
                    where = f", which is in the {_SPLITS[dataset.splits[other]]} split"
                closeness = "an exact" if is_exact else "a near"
                return f"It is {closeness} copy of {dataset.ids[other]}{where}."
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
            reason = f"The model says {quoted(said, self.roles.dataset.target)}."
            yield _plain_note(row, "mistake", "The model's mistake", reason, inert(said))

    def _to_keep(self, example: CounterExample) -> Note:
        variable, row = example.variable, example.row
        has, usual = (value_text(variable.name, v) for v in (variable.values[row], example.usual))
        reason = f"It has {has}. Usual in its class: {usual}."
        return _plain_note(row, "counter-example", "Counter-example", reason)

    def _examples(self, flagged: Iterable[int]) -> dict[str, list[int]]:
        """Choose for each class or tag the files whose label is least in doubt."""
        dataset = self.roles.dataset
        if not dataset.classes:
            return {}
        doubts = np.nan_to_num(self.table.doubt.to_numpy(float))
        is_flagged = np.isin(np.arange(len(dataset)), list(flagged)) | dataset.is_dropped
        order = np.lexsort((doubts, is_flagged))
        labels = dataset.labels[order]
        places, names = labels.nonzero() if labels.ndim > 1 else (np.arange(len(order)), labels)
        examples = dict[str, list[int]]()
        for chosen in np.flatnonzero(ranks_within(names) < _EXAMPLES):
            name = inert(dataset.classes[names[chosen]])
            examples.setdefault(name, []).append(int(order[places[chosen]]))
        return examples


def _sets_with(rows: list[int], numbers: np.ndarray, first: list[int]) -> list[list[int]]:
    """Return the sets that hold these rows, by their (N,) `numbers`. Those in `first` lead."""
    members = np.flatnonzero(np.isin(numbers, numbers[rows]))
    members = members[np.argsort(~np.isin(members, first), kind="stable")]
    sets = dict[int, list[int]]()
    for row, number in zip(members.tolist(), numbers[members].tolist(), strict=True):
        sets.setdefault(number, []).append(row)
    return list(sets.values())


def _plain_note(
    row: int, cause: str, title: str, reason: str, suggested: str | None = None
) -> Note:
    return Note(
        row=row, cause=cause, title=title, reason=reason, others=[], box=None, suggested=suggested
    )
