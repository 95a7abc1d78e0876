"""What the checks return. `reporting.findings` alone puts these into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict

import numpy as np

from locascope.evaluation.statistics import Estimate
from locascope.evaluation.uncertainty import Resampled
from locascope.learners.pipelines import Pipeline
from locascope.support.pictures import Strip

_LEAST_COMPARED = 20

Check = Literal[
    "copies",
    "groups",
    "marks",
    "background",
    "column",
    "shift",
    "metadata",
    "color",
    "labels",
    "rim",
    "tags",
    "text",
]
# What `--fail-on` and a finding's `kind` call each.
KINDS: dict[Check, str] = {
    "copies": "duplicates",
    "groups": "groups",
    "marks": "region",
    "background": "region",
    "rim": "region",
    "column": "attribute",
    "shift": "shift",
    "metadata": "metadata",
    "color": "color",
    "labels": "labels",
    "tags": "tags",
    "text": "attribute",
}
Lack = Literal[
    "learner",
    "skill",
    "columns",
    "ids",
    "groups",
    "grouping",
    "test split",
    "samples",
    "images",
    "model's labels",
    "training split",
    "marked images",
]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One check's outcome.

    Attributes:
        size: a share of the samples, or a score.
        cost: by how much it moves the score, where that can be measured.
        classes, rows: those concerned.
    """

    check: Check
    is_found: bool = False
    size: Estimate | None = None
    cost: float | None = None
    classes: list[str] = field(default_factory=list)
    rows: Sequence[int] | np.ndarray = ()
    pictures: list[Strip] = field(default_factory=list)


@dataclass(frozen=True)
class Change:
    """Two scores of one `learner` on the same samples. None stands for one on simple features."""

    before: float
    after: float
    lost: Estimate
    count: float
    learner: Pipeline | None

    @classmethod
    def of(cls, before: Resampled, after: Resampled, learner: Pipeline | None) -> "Change":
        values = round(before.value, 4), round(after.value, 4)
        return cls(*values, (before - after).estimate, before.size, learner)

    @property
    def is_clear(self) -> bool:
        """Say whether the score falls beyond doubt, and on more than a handful of samples."""
        return self.count >= _LEAST_COMPARED and self.lost.interval[0] > 0


class CopySet(TypedDict):
    ids: list[str]
    classes: dict[str, int]
    splits: dict[str, int]


class ValueScore(TypedDict):
    """The score on the samples with one value of a column."""

    column: str
    value: str
    count: int
    score: float
    interval: list[float]
    left_out: NotRequired[float]


@dataclass(frozen=True, kw_only=True)
class NotTestable(Finding):
    lacks: Lack


@dataclass(frozen=True, kw_only=True)
class Copies(Finding):
    """Too few to matter, or none. `partners` has each one's closest copy, by row."""

    sets: list[CopySet] = field(default_factory=list)
    partners: Mapping[int, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Leak(Copies):
    """So many of the `tested` samples have a copy, or their group, in training.

    Attributes:
        is_hypothetical: they would in a random split. The one that was made has no leak.
        whole_classes: those in which every test sample leaks.
        values: some of the groups concerned.
        change: a learner's score on them, with the leak and without.
        by_model: an audited model's count and score, on the `leaked` and on the `clean` samples.
    """

    leaked: int
    tested: int
    is_hypothetical: bool = False
    whole_classes: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    change: Change | None = None
    by_model: Mapping[str, tuple[int, Estimate]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Groups(Finding):
    """No group crosses the split. If there is none, the columns `tried` turned out to be none."""

    tried: list[str]
    change: Change | None = None  # From a split at random to one that keeps the groups.


@dataclass(frozen=True, kw_only=True)
class RowOrder(Finding):
    """Neighbouring rows are alike, so they are kept together. `change` is from a random split."""

    change: Change | None


@dataclass(frozen=True, kw_only=True)
class NoConfounder(Finding):
    """None of `names` tells the label. One on the `detectable` share of a class would have."""

    names: list[str]
    detectable: float
    searched: int | None = None


@dataclass(frozen=True, kw_only=True)
class Confounder(Finding):
    """Variables that tell the `classes`, for the share `size` of them and `elsewhere` of others.

    Attributes:
        accuracy, guessing: the balanced accuracy of the first of the `names` alone, and of chance.
        treatment: what the scores do about it.
    """

    names: list[str]
    option: str
    accuracy: Estimate
    guessing: float
    elsewhere: float
    treatment: Literal["adjusted", "inseparable", "ignored", "restatement"]


@dataclass(frozen=True, kw_only=True)
class WeakValue(Finding):
    """A `column` on which the score depends: its `worst` value, or its values when they are new."""

    column: str
    worst: ValueScore | None = None
    left_out: Change | None = None


@dataclass(frozen=True, kw_only=True)
class ThroughTag(Finding):
    """A tag whose average precision falls from `usual` to `alone` where the `other` is absent.

    That goes with a `share` of its samples. If none is found, so many `pairs` were tried.
    """

    other: str = ""
    share: float = 0
    usual: float = 0
    alone: float = 0
    pairs: int = 0


@dataclass(frozen=True, kw_only=True)
class EvenScores(Finding):
    """No value of these `columns` scores clearly below the others."""

    columns: list[str]


@dataclass(frozen=True, kw_only=True)
class NoShift(Finding):
    """The splits would have been seen to differ at this `area` under the ROC curve, if tried."""

    area: float | None


@dataclass(frozen=True, kw_only=True)
class ClassShift(Finding):
    shares: list[tuple[float, float]]  # Of training and of testing, for each of the `classes`.


@dataclass(frozen=True, kw_only=True)
class ValueShift(Finding):
    """`measures` are plain ones in which test samples differ, each with whether they are higher."""

    measures: list[tuple[str, bool]]
    scores: tuple[Estimate, Estimate] | None  # Within training, and on the test split.


@dataclass(frozen=True, kw_only=True)
class DoubtfulLabels(Finding):
    """`doubts` and `suggestions` are by row. The `doubtful` rows come with the worst first.

    `conflicting` has a copy with another label for each row that has one. In `failing` so many
    samples, the learner is wrong too often to doubt a label.
    """

    learner: Pipeline | None = None
    conflicting: Mapping[int, int] = field(default_factory=dict)
    doubtful: list[int] = field(default_factory=list)
    is_many: bool = False
    failing: int = 0
    doubts: Mapping[int, float] = field(default_factory=dict)
    suggestions: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Intervention:
    """The share of `count` answers that it changes, and the share that its `control` does."""

    count: int
    changed: Estimate
    control: float


@dataclass(frozen=True, kw_only=True)
class MarkUse(Finding):
    """What a model does when a mark is `masked`, and when it is `pasted` on other classes."""

    interventions: Mapping[str, Intervention]


@dataclass(frozen=True, kw_only=True)
class RimUse(Finding):
    """A model needs this `cell` of the rim, among so many right answers `tried`."""

    cell: int | None
    tried: int
