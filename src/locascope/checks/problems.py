"""What is wrong with single files. What is true of a whole class is left to its finding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from locascope.checks.findings import (
    KINDS,
    Confounder,
    Copies,
    DoubtfulLabels,
    Finding,
    MarkUse,
    RimUse,
)
from locascope.checks.leaks import leaked
from locascope.data.dataset import Dataset
from locascope.evaluation.adjusted import NOT_CHECKED
from locascope.variables.roles import Roles
from locascope.variables.variable import Variable

Cause = Literal[
    "conflict", "label", "leak", "copy", "original", "group", "mark", "frame", "covered"
]


@dataclass(frozen=True)
class Problem:
    """What `finding` has against a `row`, and the `others` to set beside it.

    Of a set of copies one is the `original`, which is the one to keep. A test file with a copy in
    training is a `leak`, and every other file of the set is a spare `copy`.
    """

    row: int
    cause: Cause
    finding: Finding
    others: list[int] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return KINDS[self.finding.check]


@dataclass(frozen=True)
class CounterExample:
    """A `row` that lacks the `usual` value of a confounder, as a `share` of its class does."""

    row: int
    variable: Variable
    usual: str
    share: float


def problems_of(dataset: Dataset, findings: Sequence[Finding]) -> list[Problem]:
    """The worst come first: those of the costliest finding, and within it the clearest cases."""
    doubtful = [
        row for found in findings if isinstance(found, DoubtfulLabels) for row in found.doubtful
    ]
    problems = [problem for found in findings for problem in _problems(found, dataset, doubtful)]
    return sorted(problems, key=lambda p: (p.cause != "conflict", p.cause == "original"))


def _problems(found: Finding, dataset: Dataset, doubtful: list[int]) -> Iterator[Problem]:
    rows = np.asarray(found.rows, int)
    match found:
        case Copies(check="copies"):
            yield from _copies(found, dataset, doubtful)
        case Copies():
            yield from (Problem(r, "group", found, [other]) for r, other in found.partners.items())
        case DoubtfulLabels():
            for row, other in found.conflicting.items():
                yield Problem(row, "conflict", found, [other])
            yield from (Problem(row, "label", found) for row in found.doubtful)
        case Confounder(check="marks") | MarkUse():
            yield from (Problem(row, "mark", found) for row in dict.fromkeys(rows.tolist()))
        case Confounder(check="background", option="frames"):
            rare = rows[_is_rare_in_class(dataset, rows)]
            yield from (Problem(row, "frame", found) for row in rare.tolist())
        case RimUse():
            yield from (Problem(row, "covered", found) for row in rows.tolist())


def _copies(found: Copies, dataset: Dataset, doubtful: list[int]) -> Iterator[Problem]:
    """The original is no leak, has a label that is not in doubt, lies in training, and is large."""
    copies, rows = dataset.copies, np.array(list(found.partners), int)
    is_leak = leaked(dataset, copies.sets) & (not dataset.is_split_made)
    is_tested, areas = dataset.splits[rows] != "train", dataset.sizes[rows].prod(1)
    flaws = is_tested, np.isin(rows, doubtful), dataset.is_dropped[rows], is_leak[rows]
    rows = rows[np.lexsort((rows, -areas, *flaws))]
    originals = dict[int, int]()
    closeness = np.zeros(len(dataset))
    np.maximum.at(closeness, copies.pairs, copies.agreement[:, None])
    for row in rows.tolist():
        if originals.setdefault(copies.sets[row], row) == row:
            yield Problem(row, "original", found, [found.partners[row]])
    in_training = _copies_in_training(dataset, rows[is_leak[rows]])
    order = np.lexsort((-closeness[rows], dataset.splits[rows] == "train", ~is_leak[rows]))
    for row in rows[order].tolist():
        if row in in_training:
            others = [in_training[row], found.partners[row]]
            yield Problem(row, "leak", found, list(dict.fromkeys(others)))
        elif (original := originals[copies.sets[row]]) != row:
            yield Problem(row, "copy", found, list(dict.fromkeys([found.partners[row], original])))


def _copies_in_training(dataset: Dataset, leaks: np.ndarray) -> dict[int, int]:
    """Return for each of the rows its closest copy in training, or else any of its set there."""
    copies, is_trained = dataset.copies, (dataset.splits == "train") & ~dataset.is_dropped
    trained = np.flatnonzero(is_trained)
    of_set = dict(zip(copies.sets[trained].tolist(), trained.tolist(), strict=True))
    pairs = copies.pairs[np.argsort(copies.agreement, kind="stable")]
    pairs = np.stack([pairs, pairs[:, ::-1]], 1).reshape(-1, 2)
    closest = dict(pairs[is_trained[pairs[:, 1]]].tolist())
    return {row: closest.get(row, of_set[copies.sets[row]]) for row in leaks.tolist()}


def _is_rare_in_class(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """Return (rows,): whether they make up less than half of their class."""
    sizes, labels = np.bincount(dataset.strata), dataset.strata[rows]
    return (2 * np.bincount(labels, minlength=len(sizes)) < sizes)[labels]


def counter_examples(roles: Roles) -> list[CounterExample]:
    """Return the exceptions to what a confounder says of their class, the weightiest first."""
    dataset, found = roles.dataset, dict[int, CounterExample]()
    for told in roles.confounders:
        variable = told.variable
        if not any(variable is adjusted for adjusted in roles.adjusted_for):
            continue
        for label in told.classes:
            members = (dataset.factors[told.factor].codes == label) & (
                variable.values != NOT_CHECKED
            )
            values, counts = np.unique(
                variable.values[members & told.is_pointed], return_counts=True
            )
            if (share := 1 - counts.sum() / members.sum()) < 0.5:
                usual = values[counts.argmax()]
                for row in np.flatnonzero(members & ~told.is_pointed).tolist():
                    found.setdefault(row, CounterExample(row, variable, usual, share))
    return sorted(found.values(), key=lambda example: (-roles.weights[example.row], example.share))
