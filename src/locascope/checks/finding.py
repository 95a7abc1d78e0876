"""What every check is given, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.evaluation.statistics import ALARM_RATE, fisher, share_of
from locascope.evaluation.subset import CrossValidated, Subset
from locascope.learners.backbone import Backbone
from locascope.learners.extraction import Extraction
from locascope.learners.pipelines import Pipeline
from locascope.modalities import MODALITIES
from locascope.modalities.modality import Modality
from locascope.support.pictures import Strip, strip_of
from locascope.support.text import listed

FOUND, CLEAR, NOT_TESTABLE = "found", "clear", "not testable"
SHOWN = 8

MANY_GROUPS = 30


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One check's outcome: `found`, `clear` or `not testable`.

    Attributes:
        text, advice: what was seen, and the remedy.
        size, interval: a share of the samples or a score, as `text` says.
        cost: by how much it moves the score, where that can be measured.
        rows: the samples concerned. `scores`, `partners` and `suggestions` are by row.
        pictures, gallery: what shows the finding, and what is worth seeing even without one.
        arrays: what an audit needs to look for the same thing.
    """

    kind: str
    outcome: str
    text: str
    title: str = ""
    advice: str = ""
    size: float | None = None
    interval: list[float] | None = None
    cost: float | None = None
    classes: list[str] = field(default_factory=list)
    rows: Sequence[int] | np.ndarray = ()
    scores: Mapping[int, float] = field(default_factory=dict)
    partners: Mapping[int, int] = field(default_factory=dict)
    suggestions: Mapping[int, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    pictures: list[Strip] = field(default_factory=list)
    gallery: list[Strip] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Fitted:
    """A learner with its (N, F) features of a task's samples, and its held-out outputs."""

    pipeline: Pipeline
    subset: Subset
    features: Tensor
    result: CrossValidated

    def first(self, count: int) -> tuple[Subset, Tensor]:
        return self.subset.take(slice(count)), self.features[:count]


@dataclass(frozen=True)
class Context:
    """`quick` is a learner that is cheap to run on more samples, and `best` the best that there is.

    Without them, only the checks that need no learning can run.
    """

    dataset: Dataset
    extraction: Extraction | None = None
    quick: Fitted | None = None
    best: Fitted | None = None
    backbone: Backbone | None = None

    @property
    def modality(self) -> Modality:
        return MODALITIES[self.dataset.axes]

    @property
    def samples(self) -> str:
        return f"{self.modality.sample}s"

    @property
    def metric(self) -> str:
        return "balanced_accuracy" if self.dataset.classes else "r2"

    @cached_property
    def classes(self) -> list[str]:
        """Numeric targets are cut into fifths."""
        fifths = range(self.dataset.strata.max() + 1)
        return self.dataset.classes or [f"fifth {n + 1} of the target" for n in fifths]

    @cached_property
    def units(self) -> np.ndarray:
        """(N,) numbers. Samples that share one count as one, which a few large groups cannot."""
        clusters = self.dataset.clusters
        return clusters if len(np.unique(clusters)) >= MANY_GROUPS else self.dataset.copies.sets

    def strip(self, label: str, rows: Any) -> list[Strip]:
        """Return a row of pictures, or nothing without any."""
        rows = np.asarray(rows, int)[:SHOWN]
        return (
            [Strip(label, strip_of(self.modality.pictures(self.dataset, rows)))]
            if len(rows)
            else []
        )

    def singled_out(self, rows: np.ndarray, flagged: np.ndarray, tries: int) -> np.ndarray:
        """Return for each class the share of it flagged, less that of the others, or 0 if by luck.

        `flagged` is (rows, classes). It is Fisher's exact test, allowing for `tries` and classes.
        """
        labels = self.dataset.strata[rows]
        members = labels[:, None] == np.arange(flagged.shape[1])
        own, hits, everyone = members.sum(0), (flagged & members).sum(0), flagged.sum(0)
        gaps = hits / own.clip(min=1) - (everyone - hits) / (len(rows) - own).clip(min=1)
        worth = len(np.unique(self.units[rows] * flagged.shape[1] + labels)) / len(rows)
        for label in np.flatnonzero(gaps > 0):
            counts = hits[label], own[label], everyone[label] - hits[label], len(rows) - own[label]
            if fisher(*(round(worth * count) for count in counts)) * tries * len(own) >= ALARM_RATE:
                gaps[label] = 0
        return gaps

    def flagging(
        self, rows: np.ndarray, is_hit: np.ndarray, classes: Any, text: str, **fields: Any
    ) -> Finding:
        """Report the `rows` that are hit in these classes. `text` has a place for `{share}`."""
        labels = self.dataset.strata[rows]
        is_hit = is_hit & np.isin(labels, classes)
        size, span = share_of(is_hit.sum(), np.isin(labels, classes).sum())
        names = [self.classes[label] for label in classes]
        share = f"{share_text(size, span)} of the {self.samples} of {listed(names)}"
        if "pictures" not in fields:
            shown = [
                (self.classes[label], rows[is_hit & (labels == label)]) for label in classes[:3]
            ]
            fields["pictures"] = [
                s for row in (*shown, ("not flagged", rows[~is_hit])) for s in self.strip(*row)
            ]
        text = text.replace("{share}", share)
        return Finding(
            outcome=FOUND,
            text=text,
            size=size,
            interval=span,
            classes=names,
            rows=rows[is_hit],
            **fields,
        )


def share_text(share: float, span: Sequence[float]) -> str:
    return f"{share:.0%} ({span[0]:.0%} to {span[1]:.0%})"
