"""Copies, groups and neighbouring rows on both sides of a split, and what that does to a score."""

from collections import Counter
from dataclasses import replace

import numpy as np
import torch

from locascope.checks.context import SHOWN, Context
from locascope.checks.findings import (
    Change,
    Copies,
    CopySet,
    Finding,
    Groups,
    Leak,
    NotTestable,
    RowOrder,
)
from locascope.data.dataset import Dataset
from locascope.data.splitting import clusters_of
from locascope.evaluation.cross_validation import left_out_in_turn
from locascope.evaluation.folds import ranks_within
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.statistics import proportion
from locascope.learners.ridge import Design
from locascope.variables import groups

_LEAST_SHARE, _LEAST_COUNT = 0.02, 3  # Of the test samples, unless some copy is exact.
_COMPARED, _PARTNERS, _BESIDE = 100, 2, 800
_MAX_MIXED = 2000
_CARELESS_PENALTY = 0.01  # Whoever overlooks a leak tunes without regard to it too.


def leaked(dataset: Dataset, sets: np.ndarray, splits: np.ndarray | None = None) -> np.ndarray:
    """Return (N,) bool: the test samples that share their number in `sets` with one in training."""
    splits = dataset.splits if splits is None else splits
    is_kept = ~dataset.is_dropped
    return (splits == "test") & is_kept & np.isin(sets, sets[(splits == "train") & is_kept])


def copy_sets(dataset: Dataset) -> list[CopySet]:
    """Describe each set of copies, the largest first."""
    members = dict[int, list[int]]()
    for row in np.unique(dataset.copies.pairs).tolist():
        members.setdefault(dataset.copies.sets[row], []).append(row)
    return [
        CopySet(
            ids=dataset.ids[rows].tolist(),
            classes=dict(Counter(dataset.stratum_names[label] for label in dataset.strata[rows])),
            splits=dict(Counter(dataset.splits[rows].tolist())),
        )
        for rows in sorted(members.values(), key=len, reverse=True)
    ]


def check_copies(context: Context) -> list[Finding]:
    """A split that was made has no leak, so there it says what a random one would have."""
    dataset, splits, copies = context.dataset, context.dataset.splits, context.dataset.copies
    if dataset.is_split_made:
        splits = np.random.default_rng(0).permutation(splits)
    leaks, sets = leaked(dataset, copies.sets, splits), copy_sets(dataset)
    closest = copies.pairs[np.argsort(copies.agreement, kind="stable")].tolist()
    partners = {row: other for pair in closest for row, other in (pair, pair[::-1])}
    exact = not dataset.is_split_made and leaked(dataset, dataset.exact_copies.sets).any()
    if not exact and leaks.sum() < max(_LEAST_COUNT, _LEAST_SHARE * (splits == "test").sum()):
        return [Copies(check="copies", sets=sets, partners=partners)]
    shown = np.array([pair for pair in closest[::-1] if leaks[pair].any()])
    shown = shown[:: max(len(shown) // SHOWN, 1)]  # From the closest to the loosest.
    shown = np.where(leaks[shown[:, :1]], shown, shown[:, ::-1])
    pictures = context.strip(f"test {context.modality.sample}", shown[:, 0])
    pictures += context.strip("its copy", shown[:, 1])
    found = _leak(context, leaks, copies.sets, splits)
    if dataset.is_split_made:
        found = replace(found, is_hypothetical=True, rows=sorted(partners))
    return [replace(found, sets=sets, partners=partners, pictures=pictures)]


def check_groups(context: Context) -> list[Finding]:
    dataset = context.dataset.as_stated
    if not (leaks := leaked(dataset, dataset.groups)).any():
        return []
    trained = np.flatnonzero(dataset.splits == "train")
    first = dict(zip(dataset.groups[trained[::-1]].tolist(), trained[::-1].tolist(), strict=True))
    partners = {row: first[dataset.groups[row]] for row in np.flatnonzero(leaks).tolist()}
    shown = list({dataset.groups[row]: row for row in partners}.values())
    pictures = context.strip(f"test {context.modality.sample}", shown)
    pictures += context.strip("its group in training", [partners[row] for row in shown])
    values = sorted(set(dataset.columns[dataset.grouped_by[0]][leaks]))[:3]
    found = _leak(context, leaks, dataset.groups, dataset.splits)
    return [replace(found, check="groups", values=values, partners=partners, pictures=pictures)]


def check_groups_and_order(context: Context) -> list[Finding]:
    dataset = context.dataset
    if found := check_groups(context):
        return found
    if dataset.options.group == "none":
        return [NotTestable(check="groups", lacks="grouping")]
    tried = [] if dataset.grouped_by else groups.candidate_names(dataset)
    if not (dataset.grouped_by or tried):
        return [NotTestable(check="groups", lacks="ids")]
    claimed = _at_random(context)
    # A given split that keeps the groups apart has no leak to be worth anything.
    worth = claimed.lost.value if claimed and claimed.is_clear and dataset.is_split_made else None
    if dataset.has_guessed_stretches:
        return [RowOrder(check="groups", is_found=True, cost=worth, change=claimed)]
    return [Groups(check="groups", cost=worth, tried=tried, change=claimed)]


def _at_random(context: Context) -> Change | None:
    """Return what a split at random would have claimed, beside the score with the groups."""
    if not (context.dataset.grouped_by and context.best):
        return None
    protocol, design = context.best.first(_MAX_MIXED)
    both = _with_and_without_leak(protocol, design, context.best.result.penalty)
    mixed, apart = (protocol.predictions(outputs).score() for outputs in both)
    return Change.of(mixed, apart, context.best.pipeline)


def _with_and_without_leak(protocol: Protocol, design: Design, penalty: float) -> list[np.ndarray]:
    return [
        *left_out_in_turn(protocol, design, [protocol.rows], _CARELESS_PENALTY),
        *left_out_in_turn(protocol, design, [protocol.clusters], penalty),
    ]


def _leak(context: Context, leaks: np.ndarray, sets: np.ndarray, splits: np.ndarray) -> Leak:
    labels, is_test = context.dataset.strata, (splits == "test") & ~context.dataset.is_dropped
    own, tested = (np.bincount(labels[flags], None, labels.max() + 1) for flags in (leaks, is_test))
    order = [label for label in np.argsort(-own, kind="stable") if own[label]]
    size, change = proportion(own.sum(), tested.sum()), _worth(context, leaks, sets, splits)
    return Leak(
        check="copies",
        is_found=True,
        size=size,
        cost=round(change.lost.value * size.value, 4) if change and change.is_clear else None,
        classes=context.names(order),
        rows=np.flatnonzero(leaks),
        leaked=int(own.sum()),
        tested=int(tested.sum()),
        whole_classes=context.names(label for label in order if own[label] == tested[label]),
        change=change,
    )


def _worth(
    context: Context, leaks: np.ndarray, sets: np.ndarray, splits: np.ndarray
) -> Change | None:
    """Score the same leaked samples twice: with their partners in training, and without."""
    if not (context.quick and context.extraction) or leaks.sum() < 10:
        return None
    random, pipeline = np.random.default_rng(0), context.quick.pipeline
    tested = random.permutation(np.flatnonzero(leaks))[:_COMPARED]
    partners = np.flatnonzero((splits == "train") & np.isin(sets, sets[tested]))
    each = max(_PARTNERS, _PARTNERS * _COMPARED // len(np.unique(sets[tested])))
    added = np.r_[tested, partners[ranks_within(sets[partners]) < each]]
    known, features = context.quick.protocol.rows[:_BESIDE], context.quick.features[:_BESIDE]
    is_other = ~np.isin(known, added)
    rows = np.r_[added, known[is_other]]
    clusters = clusters_of(len(rows), context.dataset.clusters[rows], sets[rows])
    if not np.ptp(clusters):
        return None
    more = context.extraction.features([pipeline], added)[pipeline]
    design = Design.of(torch.cat([more, features[torch.from_numpy(is_other)]]), pipeline.bandwidth)
    protocol = Protocol.plain(context.dataset, rows, clusters)
    both = _with_and_without_leak(protocol, design, context.quick.result.penalty)
    # Among so few, a class of one or two would swing a balanced score.
    evenly = np.ones((len(tested), len(context.dataset.factors)))
    before, after = (
        protocol.predictions(outputs, slice(len(tested)), weights=evenly).score(balance=False)
        for outputs in both
    )
    return Change.of(before, after, pipeline)
