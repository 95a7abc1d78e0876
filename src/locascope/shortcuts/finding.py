"""A shortcut as it is reported, and the one test of whether something singles a class out."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from locascope.data.dataset import Split
from locascope.data.splitting import strata_of
from locascope.support.pictures import labelled_sheet, small_copies
from locascope.support.text import listed

ALARM_RATE = 0.005  # The chance that clean data sets off one kind of test, over all its tries.

_FALSE_SHARE = 0.01
_SHOWN, _SHOWN_CLASSES = 8, 3


@dataclass(frozen=True, kw_only=True)
class Shortcut:
    """`size` is a share of images, or a score, as `text` says. `picture` is RGB (H, W, 3)."""

    kind: str
    text: str
    advice: str
    size: float
    interval: list[float]
    classes: list[str]
    ids: list[str]
    details: dict[str, Any] = field(default_factory=dict)
    picture: np.ndarray = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "picture"}


@dataclass(frozen=True)
class Labelled:
    """Images by class. Numeric targets are cut into fifths. `groups` is (N,) numbers."""

    images: Split
    named: list[str]
    groups: np.ndarray

    @cached_property
    def labels(self) -> np.ndarray:
        return strata_of(self.images.labels.numpy())

    @cached_property
    def classes(self) -> list[str]:
        if self.named:
            return self.named
        return [f"fifth {number + 1} of the target" for number in range(self.labels.max() + 1)]

    @cached_property
    def members(self) -> np.ndarray:
        """(N, classes) bool."""
        return self.labels[:, None] == np.arange(len(self.classes))

    def take(self, rows: np.ndarray) -> "Labelled":
        return Labelled(self.images.take(rows), self.named, self.groups[rows])

    def above_the_rest(self, outputs: np.ndarray) -> np.ndarray:
        """Flag the (N, classes) outputs that hardly any image of another class reaches."""
        others = np.sort(np.where(self.members, -np.inf, outputs), 0)[::-1]
        allowed = (_FALSE_SHARE * (~self.members).sum(0)).astype(int)
        return outputs > others[allowed, np.arange(len(allowed))] + 1e-6

    def singled_out(self, flagged: np.ndarray, tries: int) -> np.ndarray:
        """Return for each class the share of it flagged, less that of the others, or 0 if by luck.

        Fisher's exact test, with Bonferroni's allowance for `tries` times the classes. Images of
        one group count as one.
        """
        own, hits, everyone = self.members.sum(0), (flagged & self.members).sum(0), flagged.sum(0)
        gap = hits / own.clip(min=1) - (everyone - hits) / (len(flagged) - own).clip(min=1)
        worth = len(np.unique(self.groups)) / len(flagged)
        counts = (np.round(worth * n) for n in (hits, len(flagged), own, everyone))
        chance = stats.hypergeom.sf(next(counts) - 1, *counts)
        return np.where(chance * tries * len(own) < ALARM_RATE, gap, 0)

    def finding(
        self, flagged: np.ndarray, classes: np.ndarray, text: str, **fields: Any
    ) -> Shortcut:
        """Report the flagged images of these classes. `text` has a place for `{share}`."""
        concerned = np.isin(self.labels, classes)
        hits = concerned & flagged[np.arange(len(flagged)), self.labels]
        size, span = share_of(hits.sum(), concerned.sum())
        names = [self.classes[label] for label in classes]
        share = f"{size:.0%} ({span[0]:.0%} to {span[1]:.0%}) of the images of {listed(names)}"
        rows = [(self.classes[c], np.flatnonzero(hits & (self.labels == c))) for c in classes]
        rows = [*rows[:_SHOWN_CLASSES], ("not flagged", np.flatnonzero(~hits))]
        return Shortcut(
            text=text.replace("{share}", share),
            size=size,
            interval=span,
            classes=names,
            ids=self.images.take(np.flatnonzero(hits)).ids,
            picture=gallery(self.images, rows),
            **fields,
        )


def share_of(count: int, total: int) -> tuple[float, list[float]]:
    """Return a share with Wilson's 95% interval."""
    span = stats.binomtest(int(count), int(total)).proportion_ci(method="wilson")
    return round(float(count / total), 4), [round(float(end), 4) for end in span]


def gallery(images: Split, rows: list[tuple[str, np.ndarray]]) -> np.ndarray:
    """Return an RGB sheet with the first few of each row's images."""
    shown = [
        (name, small_copies(images.images[row[:_SHOWN]].numpy())) for name, row in rows if len(row)
    ]
    return np.asarray(labelled_sheet(shown))
