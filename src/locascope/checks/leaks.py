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
from locascope.evaluation.folds import FOLDS, ranks_within
from locascope.evaluation.statistics import proportion
from locascope.evaluation.subset import Subset
from locascope.variables import groups
from locascope.variables.simple import simple_features
from locascope.variables.variable import ROW_ORDER

_LEAST_SHARE, _LEAST_COUNT = 0.02, 3  # Of the test samples, unless some copy is exact.
_COMPARED, _PARTNERS, _BESIDE = 100, 2, 800
_LEAST_IN_BLOCK, _MOST_ORDERED = 6, 2000


def leaked(dataset: Dataset, sets: np.ndarray, splits: np.ndarray | None = None) -> np.ndarray:
    """Return (N,) bool: the test samples that share their number in `sets` with one in training."""
    splits = dataset.splits if splits is None else splits
    return (splits == "test") & np.isin(sets, sets[splits == "train"])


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
    dataset = context.dataset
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
    dataset, effect = context.dataset, _in_blocks(context)
    found = check_groups(context)
    if effect and effect.is_real(groups.LEAST_DROP, 1):
        change = Change.of(
            effect.mixed, effect.apart, context.best.pipeline if context.best else None
        )
        size, cost = effect.apart.estimate, change.lost.value
        found.append(RowOrder(check="groups", is_found=True, size=size, cost=cost, change=change))
    if found:
        return found
    if dataset.options.group == "none":
        return [NotTestable(check="groups", lacks="grouping")]
    tried = [] if dataset.grouped_by else groups.candidate_names(dataset)
    if not (dataset.grouped_by or tried or effect):
        return [NotTestable(check="groups", lacks="ids")]
    claimed = _at_random(context)
    # A given split that keeps the groups apart has no leak to be worth anything.
    worth = claimed.lost.value if claimed and claimed.is_clear and dataset.is_split_made else None
    has_rows = effect is not None
    return [
        Groups(check="groups", cost=worth, tried=tried, has_rows_tested=has_rows, change=claimed)
    ]


def _at_random(context: Context) -> Change | None:
    """Return what a split at random would have claimed, beside the score with the groups."""
    if not (context.dataset.grouped_by and context.best):
        return None
    subset, features = context.best.first(_MOST_ORDERED)
    problem = subset.problem(features)[1]
    # Whoever overlooks the groups tunes without regard to them too.
    fits = problem.fit(0.01, groups=subset.rows), problem.fit(context.best.result.penalty)
    mixed, apart = (subset.predictions(fit.held_out.numpy()).score() for fit in fits)
    return Change.of(mixed, apart, context.best.pipeline)


def _in_blocks(context: Context) -> groups.GroupEffect | None:
    """Windows of one recording, or pictures of one day, lie side by side even without a name."""
    dataset, penalty = context.dataset, groups.PENALTY
    if ROW_ORDER in dataset.grouped_by or context.is_preliminary:
        return None
    if context.best:
        subset, features = context.best.first(_MOST_ORDERED)
        penalty = context.best.result.penalty
    else:
        rows = np.random.default_rng(0).permutation(len(dataset))[: groups.MOST_SAMPLES]
        subset, features = Subset.plain(dataset, rows), simple_features(dataset, rows)
    firsts = np.unique(subset.clusters, return_index=True)[1]
    sizes = np.bincount(dataset.strata[subset.rows[firsts]])
    if np.count_nonzero(sizes) < 2 or np.median(sizes[sizes > 0]) < FOLDS * _LEAST_IN_BLOCK:
        return None
    blocks = groups.row_blocks(dataset, dataset.clusters)[subset.rows]
    return groups.GroupEffect.of(subset, subset.problem(features)[1], blocks, penalty)


def _leak(context: Context, leaks: np.ndarray, sets: np.ndarray, splits: np.ndarray) -> Leak:
    labels, is_test = context.dataset.strata, splits == "test"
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
    known, features = context.quick.first(_BESIDE)
    is_other = ~np.isin(known.rows, added)
    subset = Subset.plain(context.dataset, np.r_[added, known.rows[is_other]])
    if not np.ptp(subset.clusters):
        return None
    more = context.extraction.features([pipeline], added)[pipeline]
    problem = subset.problem(torch.cat([more, features[torch.from_numpy(is_other)]]))[1]
    # Whoever overlooks the leak tunes without regard to it too.
    fits = problem.fit(0.01, groups=subset.rows), problem.fit(context.quick.result.penalty)
    both = (subset.predictions(fit.held_out.numpy(), slice(len(tested))) for fit in fits)
    # Among so few, a class of one or two would swing a balanced score.
    before, after = (predictions.score(balance=False) for predictions in both)
    return Change.of(before, after, pipeline)
