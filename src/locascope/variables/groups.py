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
from locascope.data.paths import FOLDERS, column_text, is_from_path
from locascope.data.source import RECORDING, words_of
from locascope.data.splitting import clusters_of
from locascope.evaluation.folds import FOLDS, ranks_within
from locascope.evaluation.predictions import Predictions, Score
from locascope.evaluation.statistics import critical_z
from locascope.evaluation.subset import Subset
from locascope.learners.ridge import Problem
from locascope.support.errors import InputError, check_choice
from locascope.support.text import listed, score_text
from locascope.variables.simple import simple_features
from locascope.variables.variable import ROW_ORDER, is_prose, numbers_in, repeats_within_class

LEAST_DROP = 0.05  # Of the score, from keeping each value on one side.
MOST_SAMPLES = 900

_LEAST_GROUPS, _MANY_FOLDERS = 5, 20
_NESTED = 0.7  # The purity of values that lie within the classes.
_MOST_FINER = 20  # Values in a class. More are hardly kinds of it.
PENALTY = 0.03
_MOST_IN_ONE = 0.75  # Of a class, in one group.


@dataclass(frozen=True)
class GroupEffect:
    """The score when each value's samples may be on both sides, and when they may not."""

    mixed: Score
    apart: Score
    predictions: Predictions  # Those behind `apart`.
    guessing: float

    @classmethod
    def of(
        cls, subset: Subset, problem: Problem, values: np.ndarray, penalty: float
    ) -> "GroupEffect":
        """Leaving out many samples costs by itself, so random sets of like classes are the rival.

        `values` are (N,) numbers, and constant within each of the problem's groups.
        """
        _, firsts, numbers = np.unique(problem.groups, return_index=True, return_inverse=True)
        strata, shuffled = subset.dataset.strata[subset.rows][firsts], values[firsts]
        order = np.lexsort((np.random.default_rng(0).random(len(firsts)), strata))
        shuffled[strata.argsort(kind="stable")] = shuffled[order]
        outputs = (problem.fit(penalty, groups=own).held_out for own in (shuffled[numbers], values))
        mixed, apart = (subset.predictions(o.numpy(), clusters=problem.groups) for o in outputs)
        guessing = 1 / len(np.unique(subset.labels)) if subset.dataset.classes else 0
        return cls(mixed.score(), apart.score(), apart, guessing)

    @property
    def drop(self) -> Score:
        return self.mixed - self.apart

    def is_real(self, least: float, comparisons: int) -> bool:
        """Leaving samples out biases a fit against their class, so chance is the floor."""
        is_above = self.mixed.value - self.guessing >= least + 2 * self.mixed.draws.std()
        return is_above and self.drop.exceeds(least, critical_z(comparisons) + 1)


def row_blocks(dataset: Dataset, clusters: np.ndarray) -> np.ndarray:
    """Return (N,) numbers for blocks. Each has a stretch of neighbouring rows from every class."""
    splits = np.unique(dataset.given_splits, return_inverse=True)[1]
    splits = 0 * splits if dataset.is_split_made else splits
    keys = splits + 3 * dataset.strata
    return (splits * FOLDS + ranks_within(keys) * FOLDS // np.bincount(keys)[keys])[clusters]


def with_groups(dataset: Dataset, loaded_from: Dataset | None = None) -> Dataset:
    """Settle the groups. Data that was loaded before keeps those that it had."""
    asked, columns = dataset.options.group, dict(dataset.columns)
    if asked == "none":
        return dataset
    if asked is not None:
        if asked == ROW_ORDER:
            columns.setdefault(asked, _block_names(dataset))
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
        if dataset.is_windowed and not names:
            columns[ROW_ORDER], names = _block_names(dataset), [ROW_ORDER]
            notes = [
                "There are too few recordings to test on new ones, so the score is on other fifths "
                "of the same ones. It says nothing of a new person or machine."
            ]
    return replace(dataset, columns=columns, grouped_by=names, group_notes=notes)


def _block_names(dataset: Dataset) -> np.ndarray:
    return np.char.mod("block %d", row_blocks(dataset, np.arange(len(dataset)))).astype(object)


def candidate_names(dataset: Dataset) -> list[str]:
    """Return the columns with values that repeat, and that could therefore be groups."""
    return [candidate.name for candidate in _candidates(dataset, _Learner(dataset))]


def heading_words(name: str, texts: np.ndarray) -> set[str]:
    """A folder or a part of a name has no heading, but its values may share a word: video3."""
    if not is_from_path(name):
        return set(words_of(name)) - ID_WORDS
    some = [text for text in dict.fromkeys(texts[:: len(texts) // 200 + 1]) if text] or [""]
    return set.intersection(*(set(words_of(re.sub(r"\d", " ", text))) for text in some))


class _Learner:
    """A simple learner that needs no download. It is fitted only if a column is in doubt."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self._features = dataset, dict[bytes, Tensor]()
        # By content, so that the order of the rows changes nothing.
        self._order = np.lexsort(dataset.digests.T)

    def sample_for(self, values: np.ndarray) -> tuple[Subset, Tensor]:
        """Among very many (N,) values it takes whole ones, since a value alone shows nothing."""
        order = self._order
        if len(order) > MOST_SAMPLES and 4 * len(np.unique(values)) > MOST_SAMPLES:
            order = order[ranks_within(values[order]) < 6]
            _, firsts, numbers = np.unique(values[order], return_index=True, return_inverse=True)
            order = order[firsts[numbers].argsort(kind="stable")]
        rows = order[:MOST_SAMPLES]
        if rows.tobytes() not in self._features:
            self._features[rows.tobytes()] = simple_features(self.dataset, rows)
        return Subset.plain(self.dataset, rows), self._features[rows.tobytes()]


@dataclass
class _Candidate:
    name: str
    dataset: Dataset
    learner: _Learner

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
        if self.words and self.words <= THING_WORDS and self.count >= _LEAST_GROUPS:
            return True
        return bool(self.words) and self.words <= GROUP_WORDS and not is_from_path(self.name)

    @cached_property
    def is_nested(self) -> bool:
        return _purity(self.values, self.dataset.strata) >= _NESTED

    @cached_property
    def _ranks(self) -> np.ndarray | None:
        """(N,) the place of each number among all, if the column could be a measurement."""
        numbers = None if is_from_path(self.name) else numbers_in(self.texts)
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
        return (is_many and not is_ordered) or self._are_alike(comparisons)

    def _are_alike(self, comparisons: int) -> bool:
        """Test whether a sample's nearest neighbour in its class tends to have its value."""
        from scipy.special import pdtrc

        subset, features = self.learner.sample_for(self.values)
        values, strata = self.values[subset.rows], self.dataset.strata[subset.rows]
        rivals = (strata[:, None] == strata) & ~np.eye(len(values), dtype=bool)
        kernel = subset.problem(features, clusters=subset.rows)[1].kernel
        nearest = kernel.where(torch.from_numpy(rivals), -1).argmax(1).numpy()
        expected = ((rivals & (values[:, None] == values)).sum(1) / rivals.sum(1).clip(min=1)).sum()
        if (ranks := self._ranks) is not None and self.count >= 4 * _LEAST_GROUPS:
            own = ranks[subset.rows]
            expected = max(expected, (np.abs(own - own[nearest]) == 1).sum() / 2)
        same = (values == values[nearest]).sum()
        return bool(same and pdtrc(same - 1, 1.25 * expected + 1) * comparisons < 1e-3)

    def effect(self, groups: np.ndarray) -> GroupEffect | None:
        """Measure what keeping its values whole costs, beyond the (N,) `groups` so far."""
        joined = clusters_of(len(groups), groups, self.values)
        subset, features = self.learner.sample_for(joined)
        if not np.ptp(joined[subset.rows]) or not np.ptp(subset.labels, axis=0).any():
            return None
        problem = subset.problem(features, clusters=groups[subset.rows])[1]
        return GroupEffect.of(subset, problem, joined[subset.rows], PENALTY)


def _candidates(dataset: Dataset, learner: _Learner) -> Iterator[_Candidate]:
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
    candidates = sorted(_candidates(dataset, _Learner(dataset)), key=lambda own: own.count)
    chosen, groups, notes = list[_Candidate](), np.arange(len(dataset)), []

    def can_join(candidate: _Candidate) -> bool:
        joined = clusters_of(len(dataset), groups, candidate.values)
        return bool((joined != groups).any()) and _can_be_split(
            joined, dataset, is_named=candidate.is_named
        )

    for is_group in (lambda own: own.is_named, lambda own: own.is_id(len(candidates))):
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
            if effect.is_real(LEAST_DROP, len(candidates))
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


def _purity(values: np.ndarray, strata: np.ndarray) -> float:
    """Return how often two samples of one value share a class: 0 as by chance, and 1 always."""

    def pairs(keys: np.ndarray) -> float:
        counts = np.unique(keys, return_counts=True)[1]
        return float(counts @ (counts - 1))

    by_chance = pairs(strata) / (len(strata) * (len(strata) - 1))
    agreeing = pairs(values * (strata.max() + 1) + strata) / max(pairs(values), 1)
    return (agreeing - by_chance) / (1 - by_chance) if by_chance < 1 else 1.0


def _neighbours_agree(ranks: np.ndarray, strata: np.ndarray) -> bool:
    """Say whether the samples of one number tend to have the class of the next number's."""
    classes = strata[np.unique(ranks, return_index=True)[1]]
    by_chance = np.square(np.bincount(classes) / len(classes)).sum()
    return (classes[1:] == classes[:-1]).mean() - by_chance >= (1 - by_chance) * _NESTED / 2
