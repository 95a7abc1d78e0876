"""Concepts: places, styles and the like, which no column records and which go with a class."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.data.download import DownloadError
from locascope.data.paths import TEXT
from locascope.data.source import words_of
from locascope.evaluation.folds import assign_folds
from locascope.evaluation.statistics import ALARM_RATE, fisher
from locascope.learners import siglip
from locascope.learners.extraction import Extraction
from locascope.learners.precision import choose_model_precision
from locascope.modalities.images import encoder_for
from locascope.support.errors import InputError
from locascope.support.progress import progress_bar, say
from locascope.variables.association import effective_counts, independent_units
from locascope.variables.phrases import Phrases, Seen, phrases_with
from locascope.variables.variable import Variable

_MIN_GAP = 0.25  # Between the share of a class that has a concept, and that of the rest.
_MIN_OTHERS = 10
_MAX_TRIED, _MAX_REPORTED = 6, 3  # For each class.
_THE_CLASS = 0.93  # The cosine from a class's name to a phrase that says the same.


@dataclass(frozen=True)
class Concept:
    """One that goes with a `level`. All rows are positions among those that were looked at.

    Attributes:
        having, lacking: the rows of the level that have it, the clearest first, and that do not.
        elsewhere, others: the other rows that have it, and the number of those that could.
    """

    name: str
    level: str
    having: np.ndarray
    lacking: np.ndarray
    elsewhere: np.ndarray
    others: int

    @property
    def share(self) -> float:
        return len(self.having) / (len(self.having) + len(self.lacking))

    @property
    def share_elsewhere(self) -> float:
        return len(self.elsewhere) / self.others


def encoded(dataset: Dataset, rows: np.ndarray, device: torch.device) -> Tensor:
    """Return the encoder's (rows, F) features. `fit` finds them in the cache."""
    pipeline = encoder_for(dataset)
    extraction = Extraction(dataset, rows, rows, device, choose_model_precision(device))
    with progress_bar("Describing the images", extraction.work_left([pipeline], len(rows))) as step:
        return extraction.features([pipeline], rows, step)[pipeline]


def phrase_variables(
    dataset: Dataset, asked: Sequence[str], device: torch.device
) -> list[Variable]:
    """Return one for each of the names that is a phrase, such as `text:dark fur`."""
    if not (names := [n for n in asked if n.startswith(TEXT) and n not in dataset.columns]):
        return []
    texts = [name.removeprefix(TEXT).strip() for name in names]
    try:
        phrases, places = phrases_with(texts)
        seen = phrases.seen_in(encoded(dataset, np.arange(len(dataset)), device))
    except DownloadError as error:
        raise InputError(f"{error} Without it, no phrase can be adjusted for.") from error
    for text, place in zip(texts, places, strict=True):
        taken = "" if (own := phrases.names[place]) == text else f", taken as “{own}”,"
        say(f"“{text}”{taken} describes {seen.has[:, place].sum():,} of {len(dataset):,} images.")
    values = np.where(seen.has[:, places].T, "yes", "no")
    return [Variable(name, "text", own) for name, own in zip(names, values, strict=True)]


def concepts_of(dataset: Dataset, rows: np.ndarray, phrases: Phrases, seen: Seen) -> list[Concept]:
    """Return those of each class or tag, or of a number's highest and lowest fifth."""
    levels = [
        (factor.levels[level], factor.codes[rows] == level)
        for factor in dataset.factors
        for level in {"tags": [1], "numbers": [0, 4]}.get(
            dataset.target.kind, range(len(factor.levels))
        )
    ]
    is_open = np.ones((len(levels), len(phrases.names)), bool)
    if dataset.classes:
        is_open = ~_says_the_class(phrases, dataset.classes)
    return going_with(levels, phrases, seen, independent_units(dataset)[rows], is_open)


def going_with(
    levels: Sequence[tuple[str, np.ndarray]],
    phrases: Phrases,
    seen: Seen,
    units: np.ndarray,
    is_open: np.ndarray | None = None,
) -> list[Concept]:
    """Half of the (N,) `units` choose concepts for each level's (N,) members. The rest test them.

    Only the (levels, C) pairs that are open may be chosen.
    """
    strata = np.argmax([members for _, members in levels], 0)
    chooses = assign_folds(strata, units, 2, np.random.default_rng(0)) == 0
    tried = []
    for number, (_, members) in enumerate(levels):
        gaps = _gaps(seen, members & chooses, ~members & chooses)
        gaps *= phrases.is_named & seen.is_clear(members) & (is_open is None or is_open[number])
        best = np.argsort(-gaps, kind="stable")[:_MAX_TRIED]
        tried += [(number, concept) for concept in best if gaps[concept] >= _MIN_GAP / 2]
    found = dict[int, list[Concept]]()
    for number, place in tried:
        (level, members), has, could = levels[number], seen.has[:, place], seen.could[:, place]
        tests = could & ~chooses
        if _p_value(has[tests], members[tests], units[tests]) * len(tried) >= ALARM_RATE:
            continue
        order = np.argsort(-seen.lead[:, place], kind="stable")
        sides = (members & has, members & could & ~has, ~members & has)
        having, lacking, elsewhere = (order[side[order]] for side in sides)
        others = int((~members & could).sum())
        concept = Concept(phrases.names[place], level, having, lacking[::-1], elsewhere, others)
        if concept.share - concept.share_elsewhere >= _MIN_GAP:
            found.setdefault(number, []).append(concept)
    return [
        concept
        for own in found.values()
        for concept in sorted(own, key=lambda c: c.share_elsewhere - c.share)[:_MAX_REPORTED]
    ]


def _gaps(seen: Seen, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return (C,): by how much each concept is more common in the first (N,) flags' images."""
    counts = [seen.could[side].sum(0) for side in (first, second)]
    shares = [
        seen.has[side].sum(0) / n.clip(min=1)
        for side, n in zip((first, second), counts, strict=True)
    ]
    is_comparable = (2 * counts[0] > first.sum()) & (counts[1] >= _MIN_OTHERS)
    return (shares[0] - shares[1]) * is_comparable


def _p_value(has: np.ndarray, members: np.ndarray, units: np.ndarray) -> float:
    if not len(has):
        return 1
    part = effective_counts(1 * has, 1 * members, units).mean()
    flags = has & members, members, has & ~members, ~members
    return float(fisher(*(round(part * own.sum()) for own in flags)))


def _says_the_class(phrases: Phrases, classes: Sequence[str]) -> np.ndarray:
    """Return (classes, C) bool: the concepts that have a class's name in them, or mean the same."""

    def stems(text: str) -> set[str]:
        return {word.removesuffix("s") for word in words_of(text)}

    own = list(map(stems, phrases.names))
    says = np.array([[set() < stems(name) <= words for words in own] for name in classes])
    with suppress(DownloadError):
        says |= phrases.likeness(siglip.embed_names(classes)) >= _THE_CLASS
    return says
