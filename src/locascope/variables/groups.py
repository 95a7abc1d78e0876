"""Which columns are groups: things such as patients, whose samples must stay on one side."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.data.headings import GROUP_WORDS, ID_WORDS, SUBCLASS_WORDS, THING_WORDS
from locascope.data.labels import CLASS_WORDS
from locascope.data.paths import FOLDERS, column_text, is_from_name, is_from_path
from locascope.data.source import RECORDING, ROW_ORDER, words_of
from locascope.data.splitting import clusters_of
from locascope.evaluation.statistics import intraclass_correlation
from locascope.evaluation.uncertainty import MIN_GROUPS
from locascope.learners.basis import Basis
from locascope.support.errors import InputError, check_choice
from locascope.support.text import listed, score_text
from locascope.variables.likeness import MIN_DROP, GroupEffect, SimpleLearner
from locascope.variables.row_order import stretch_names, with_stretches
from locascope.variables.variable import (
    days_in,
    is_prose,
    numbers_in,
    repeats_within_class,
)

_LEAST_GROUPS, _MANY_FOLDERS = 5, 20
_NESTED = 0.7  # The purity of values that lie within the classes.
_MOST_FINER = 20  # Values in a class. More are hardly kinds of it.
_MOST_IN_ONE = 0.75  # Of a class, in one group.


def with_groups(
    dataset: Dataset, loaded_from: Dataset | None = None, *, may_download: bool = False
) -> Dataset:
    """Settle the groups. Data that was loaded before keeps those that it had."""
    dataset = replace(dataset, columns=_with_counters_apart(dataset))
    asked, columns, caveats = dataset.options.group, dict(dataset.columns), []
    if loaded_from is not None:
        caveats = loaded_from.caveats
    if asked == "none":
        return dataset
    if asked is not None:
        if asked == ROW_ORDER and asked not in columns:
            columns[asked] = stretch_names(dataset)
        if not columns:
            raise InputError(f"The data has no groups called {asked!r}. Give them in a table.")
        asked = {name.casefold(): name for name in columns}.get(asked.casefold(), asked)
        check_choice("column", asked, columns)
        is_apart = dataset.is_windowed and asked not in (RECORDING, ROW_ORDER)
        names = [asked, RECORDING] if is_apart else [asked]
        notes = [_kept_note(dataset, names, [columns[name] for name in names])]
    elif loaded_from is not None:
        names = [name for name in loaded_from.grouped_by if name in columns]
        notes = loaded_from.group_notes
    else:
        kept = dataset.kept("groups", lambda: {"json": np.array(json.dumps(_found(dataset)))})
        names, notes = json.loads(str(kept["json"]))
        grouped = replace(dataset, grouped_by=names, group_notes=notes)
        return with_stretches(grouped, may_download=may_download)
    return replace(dataset, columns=columns, grouped_by=names, group_notes=notes, caveats=caveats)


def _with_counters_apart(dataset: Dataset) -> dict[str, np.ndarray]:
    """A number in the names that starts again in each class names something else in each.

    People who are numbered across the classes give every class about the same numbers. A counter
    stops early in the smaller classes.
    """
    columns, strata = dict(dataset.columns), dataset.strata
    for name, texts in dataset.columns.items():
        if (
            name == dataset.options.group
            or not is_from_name(name)
            or not all(map(str.isdecimal, set(texts)))
        ):
            continue
        ranks = np.unique(texts.astype(float), return_inverse=True)[1]
        cells = np.unique(np.c_[strata, ranks], axis=0)
        counts, ends = np.bincount(cells[:, 0]), np.zeros(strata.max() + 1)
        np.maximum.at(ends, cells[:, 0], cells[:, 1] + 1)
        if (
            counts.sum() >= 0.8 * ends.sum()
            and 2 * np.quantile(ends[counts > 0], 0.25) <= ends.max()
        ):
            columns[name] = np.array(dataset.stratum_names, object)[strata] + "/" + texts
    return columns


def candidate_names(dataset: Dataset) -> list[str]:
    """Return the columns with values that repeat, and that could therefore be groups."""
    return [candidate.name for candidate in _candidates(dataset, SimpleLearner(dataset))]


def heading_words(name: str, texts: np.ndarray) -> set[str]:
    """A folder or a part of a name has no heading, but its values may share a word: video3."""
    if not is_from_path(name):
        return set(words_of(name)) - ID_WORDS
    some = [text for text in dict.fromkeys(texts[:: len(texts) // 200 + 1]) if text] or [""]
    return set.intersection(*(set(words_of(re.sub(r"\d", " ", text))) for text in some))


@dataclass
class _Candidate:
    name: str
    dataset: Dataset
    learner: SimpleLearner

    @property
    def texts(self) -> np.ndarray:
        return self.dataset.columns[self.name]

    @cached_property
    def values(self) -> np.ndarray:
        """(N,) numbers. A sample without a value is alone."""
        return clusters_of(len(self.dataset), self.texts)

    @cached_property
    def count(self) -> int:
        return len(np.unique(self.values))

    @cached_property
    def words(self) -> set[str]:
        return heading_words(self.name, self.texts)

    @property
    def is_named(self) -> bool:
        """A name such as `patient` is a reason to group even where the data shows nothing."""
        if self.name == RECORDING and self.dataset.is_windowed:
            return True
        if self.name in FOLDERS and self.count >= _MANY_FOLDERS:
            return True
        if self.words and self.words <= THING_WORDS and self.count >= MIN_GROUPS:
            return True
        return bool(self.words) and self.words <= GROUP_WORDS and not is_from_path(self.name)

    @cached_property
    def is_nested(self) -> bool:
        return intraclass_correlation(self.dataset.strata, self.values) >= _NESTED

    @cached_property
    def _ranks(self) -> np.ndarray | None:
        """(N,) the place of each number among all, if it could be a measurement or a date."""
        if is_from_path(self.name):
            return None
        numbers = days_in(self.texts) if (own := numbers_in(self.texts)) is None else own
        return None if numbers is None else np.unique(numbers, return_inverse=True)[1]

    def is_id(self, comparisons: int) -> bool:
        """Say whether it names things that lie within the classes, as patients do.

        A measurement that separates the classes looks the same, but there the next number goes
        with the same class too, and the samples with one number are no more alike than with two.
        """
        strata, classes = self.dataset.strata, len(np.unique(self.dataset.strata))
        if not self.is_nested or self.count < 2 * classes:
            return False
        is_ordered = self._ranks is not None and _neighbours_agree(self._ranks, strata)
        is_many = self.count >= max(_LEAST_GROUPS, 2.5 * classes)
        return (is_many and not is_ordered) or self.are_alike(np.arange(len(strata)), comparisons)

    def holds(self, groups: np.ndarray) -> bool:
        """Say whether it names something that each of the (N,) groups belongs to, as a person."""
        is_id = is_from_path(self.name) or bool(set(words_of(self.name)) & ID_WORDS)
        is_coarser = (clusters_of(len(groups), groups, self.values) == self.values).all()
        return is_id and self.count >= MIN_GROUPS and bool(is_coarser)

    def are_alike(self, groups: np.ndarray, comparisons: int) -> bool:
        """Test whether the nearest of the other (N,) groups in a class tends to share its value."""
        from scipy.special import pdtrc

        features = self.learner.features(rows := self.learner.sample_for(self.values))
        _, firsts, cells = np.unique(np.c_[groups, self.dataset.strata][rows], True, True, axis=0)
        members = torch.from_numpy(cells == np.arange(len(firsts))[:, None]).float()
        rows, means = rows[firsts], _distances(members @ features / members.sum(1, keepdim=True))
        values, strata, groups = self.values[rows], self.dataset.strata[rows], groups[rows]
        rivals = (strata[:, None] == strata) & (groups[:, None] != groups)
        nearest = means.where(torch.from_numpy(rivals), torch.inf).argmin(1).numpy()
        expected = ((rivals & (values[:, None] == values)).sum(1) / rivals.sum(1).clip(min=1)).sum()
        if (ranks := self._ranks) is not None and self.count >= 4 * _LEAST_GROUPS:
            expected = max(expected, (np.abs(ranks[rows] - ranks[rows][nearest]) == 1).sum() / 2)
        same = ((values == values[nearest]) & rivals.any(1)).sum()
        return bool(same and pdtrc(same - 1, 1.25 * expected + 1) * comparisons < 1e-3)

    def effect(self, groups: np.ndarray) -> GroupEffect | None:
        """Measure what keeping its values whole costs, beyond the (N,) `groups` so far."""
        joined = clusters_of(len(groups), groups, self.values)
        return self.learner.effect(self.learner.sample_for(joined), groups, joined)


def _distances(features: Tensor) -> Tensor:
    scaled = features / Basis.of(features).spread
    return torch.cdist(scaled, scaled)


def _candidates(dataset: Dataset, learner: SimpleLearner) -> Iterator[_Candidate]:
    for name, texts in dataset.columns.items():
        candidate = _Candidate(name, dataset, learner)
        if candidate.count == len(dataset) or not _can_be_split(
            candidate.values, dataset, is_named=candidate.is_named
        ):
            continue
        if candidate.is_named or (
            candidate.count >= _LEAST_GROUPS - candidate.is_nested
            and len(dataset) - candidate.count >= _LEAST_GROUPS
            and repeats_within_class(texts, dataset)
            and not is_prose(texts)
            # Nothing in the data tells breeds within dogs from patients within the sick.
            and not (candidate.is_nested and candidate.words & (CLASS_WORDS | SUBCLASS_WORDS))
        ):
            yield candidate


def _found(dataset: Dataset) -> tuple[list[str], list[str]]:
    """Return the columns that are groups, and a sentence or two on them."""
    candidates = sorted(_candidates(dataset, SimpleLearner(dataset)), key=lambda own: own.count)
    chosen, groups, notes = list[_Candidate](), np.arange(len(dataset)), []

    def can_join(candidate: _Candidate) -> bool:
        joined = clusters_of(len(dataset), groups, candidate.values)
        return bool((joined != groups).any()) and _can_be_split(
            joined, dataset, is_named=candidate.is_named
        )

    def is_coarser(candidate: _Candidate) -> bool:
        return (
            bool(chosen)
            and candidate.holds(groups)
            and candidate.are_alike(groups, len(candidates))
        )

    for is_group in (lambda own: own.is_named, lambda own: own.is_id(len(candidates)), is_coarser):
        for candidate in candidates:
            if can_join(candidate) and is_group(candidate):
                chosen.append(candidate)
                groups = clusters_of(len(dataset), groups, candidate.values)
    metric = dataset.metric
    while True:  # The column whose values cost most comes first, since two may exclude each other.
        effects = [
            (effect, own)
            for own in candidates
            if own.count >= _LEAST_GROUPS and can_join(own) and (effect := own.effect(groups))
            if effect.is_real(MIN_DROP, len(candidates))
        ]
        if not effects:
            break
        effect, candidate = max(effects, key=lambda pair: pair[0].drop.value)
        chosen.append(candidate)
        groups = clusters_of(len(dataset), groups, candidate.values)
        notes.append(
            f"A simple learner scores {score_text(metric, effect.mixed.value)} on values of "
            f"{candidate.name!r} that it has seen, and {score_text(metric, effect.apart.value)} "
            "on new ones."
        )
    if not chosen:
        return [], []
    if whole := [own for own in chosen if (own.values == groups).all()]:
        chosen = [own for own in chosen if own is whole[0] or own.is_named]
    notes += [
        f"Each value of {own.name!r} lies mostly within one class, as a patient or a finer class "
        "does. If it is a finer class, whose kinds will all be met again, say --group none."
        for own in chosen
        if own.is_nested
        and not own.is_named
        and own.count <= _MOST_FINER * len(dataset.stratum_names)
    ]
    names = [own.name for own in chosen]
    return names, [" ".join([_kept_note(dataset, names, [own.texts for own in chosen]), *notes])]


def _kept_note(dataset: Dataset, names: list[str], columns: list[np.ndarray]) -> str:
    count = len(np.unique(clusters_of(len(dataset), *columns)))
    return (
        f"Samples that share a value of {listed(map(column_text, names))} are kept on one side of "
        f"the split, in {count:,} groups (--group none turns that off)."
    )


def _can_be_split(groups: np.ndarray, dataset: Dataset, *, is_named: bool) -> bool:
    """A class that lies in a single group cannot be both trained on and tested.

    That is borne for a few rare classes, or for up to half of them if the column `is_named`.
    """
    sizes, largest = np.bincount(dataset.strata), np.zeros(dataset.strata.max() + 1, int)
    cells, counts = np.unique(groups * len(sizes) + dataset.strata, return_counts=True)
    np.maximum.at(largest, cells % len(sizes), counts)
    is_confined = (largest > (sizes - 1 if is_named else _MOST_IN_ONE * sizes)) & (sizes > 1)
    if len(np.unique(groups)) < _LEAST_GROUPS:
        return bool(np.ptp(groups)) and not is_confined.any()
    if is_named:
        return 2 * is_confined.sum() <= np.count_nonzero(sizes)
    return sizes[is_confined].sum() <= sizes.sum() / 20


def _neighbours_agree(ranks: np.ndarray, strata: np.ndarray) -> bool:
    """Say whether the samples of one number tend to have the class of the next number's."""
    classes = strata[np.unique(ranks, return_index=True)[1]]
    by_chance = np.square(np.bincount(classes) / len(classes)).sum()
    return (classes[1:] == classes[:-1]).mean() - by_chance >= (1 - by_chance) * _NESTED / 2
