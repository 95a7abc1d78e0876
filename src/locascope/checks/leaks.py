"""Copies and groups that lie on both sides of the split, and what that does to a score."""

from collections import Counter
from typing import Any

import numpy as np
import torch

from locascope.checks.comparing import Change, scores_of
from locascope.checks.finding import (
    CLEAR,
    FOUND,
    NOT_TESTABLE,
    SHOWN,
    Context,
    Finding,
    share_text,
)
from locascope.data.dataset import Dataset
from locascope.evaluation.folds import ranks_within
from locascope.evaluation.statistics import share_of
from locascope.evaluation.subset import Subset
from locascope.matching.images import MOST_SEARCHED
from locascope.support.text import listed

_LEAST_SHARE, _LEAST_COUNT = 0.02, 3  # Of the test samples, unless some copy is exact.
_COMPARED, _PARTNERS, _BESIDE = 100, 2, 800
_REMEDY = "`locascope inspect DATA --leak-free --table FILE.csv` writes a split without this leak."


def leaked(dataset: Dataset, sets: np.ndarray, splits: np.ndarray | None = None) -> np.ndarray:
    """Return (N,) bool: the test samples that share their number in `sets` with one in training."""
    splits = dataset.splits if splits is None else splits
    return (splits == "test") & np.isin(sets, sets[splits == "train"])


def copy_sets(context: Context) -> list[dict[str, Any]]:
    """Describe each set of copies, the largest first."""
    dataset, members = context.dataset, dict[int, list[int]]()
    for row in np.unique(dataset.copies.pairs).tolist():
        members.setdefault(dataset.copies.sets[row], []).append(row)
    return [
        {
            "ids": dataset.ids[rows].tolist(),
            "classes": dict(Counter(context.classes[label] for label in dataset.strata[rows])),
            "splits": dict(Counter(dataset.splits[rows].tolist())),
        }
        for rows in sorted(members.values(), key=len, reverse=True)
    ]


def check_copies(context: Context) -> list[Finding]:
    """A split that was made has no leak, so there it says what a random one would have."""
    dataset, samples, splits = context.dataset, context.samples, context.dataset.splits
    copies = dataset.copies
    if dataset.is_split_made:
        splits = np.random.default_rng(0).permutation(splits)
    leaks, tested = leaked(dataset, copies.sets, splits), int((splits == "test").sum())
    closest = copies.pairs[np.argsort(copies.agreement, kind="stable")].tolist()
    partners = {row: other for pair in closest for row, other in (pair, pair[::-1])}
    sets = copy_sets(context)
    common = {"kind": "duplicates", "partners": partners, "details": {"groups": sets}}
    exact = not dataset.is_split_made and leaked(dataset, dataset.exact_copies.sets).any()
    if not exact and leaks.sum() < max(_LEAST_COUNT, _LEAST_SHARE * tested):
        text = f"None of the {len(dataset):,} {samples} is a copy of another."
        if sets:
            text = (
                f"{len(partners):,} of {len(dataset):,} {samples} are copies or near copies, which "
                "is too few to move the score."
            )
        if dataset.axes == 2 and len(dataset) > MOST_SEARCHED:
            text += " Among so many, cropped and rotated ones are not sought."
        return [Finding(outcome=CLEAR, text=text, **common)]  # type: ignore[arg-type]
    size, span = share_of(leaks.sum(), tested)
    opening = (
        "The split that was made keeps copies together. In a random one, " * dataset.is_split_made
    )
    text = (
        f"{opening}{leaks.sum():,} of {tested:,} test {samples}, or {share_text(size, span)}, "
        "have a copy or near copy in training."
    )
    if dataset.classes and (torn := sum(len(group["classes"]) > 1 for group in sets)):
        text += f" In {torn:,} sets of copies the labels differ."
    shown = np.array([pair for pair in closest[::-1] if leaks[pair].any()])
    shown = shown[:: max(len(shown) // SHOWN, 1)]  # From the closest to the loosest.
    shown = np.where(leaks[shown[:, :1]], shown, shown[:, ::-1])
    pictures = context.strip(f"test {context.modality.sample}", shown[:, 0]) + context.strip(
        "its copy", shown[:, 1]
    )
    return [
        _leak(
            context,
            leaks,
            copies.sets,
            splits,
            text,
            size=size,
            interval=span,
            pictures=pictures,
            **common,
        )
    ]


def check_groups(context: Context) -> list[Finding]:
    dataset, samples = context.dataset, context.samples
    if not dataset.grouped_by:
        why = (
            "Groups were turned off."
            if dataset.options.group == "none"
            else "No column or folder names a patient, a video or the like."
        )
        return [Finding(kind="groups", outcome=NOT_TESTABLE, text=why)]
    names, leaks = listed(map(repr, dataset.grouped_by)), leaked(dataset, dataset.groups)
    if not leaks.any():
        return [
            Finding(
                kind="groups",
                outcome=CLEAR,
                text=f"Each group of {names} lies on one side of the split.",
            )
        ]
    size, span = share_of(leaks.sum(), tested := (dataset.splits == "test").sum())
    values = sorted(set(dataset.columns[dataset.grouped_by[0]][leaks]))
    text = (
        f"{leaks.sum():,} of {tested:,} test {samples}, or {share_text(size, span)}, share their "
        f"{names} with training {samples}, such as {listed(values[:3])}."
    )
    trained = np.flatnonzero(dataset.splits == "train")
    first = dict(zip(dataset.groups[trained[::-1]].tolist(), trained[::-1].tolist(), strict=True))
    partners = {row: first[dataset.groups[row]] for row in np.flatnonzero(leaks).tolist()}
    shown = list({dataset.groups[row]: row for row in partners}.values())
    pictures = context.strip(f"test {context.modality.sample}", shown)
    pictures += context.strip("its group in training", [partners[row] for row in shown])
    fields = {"size": size, "interval": span, "partners": partners, "pictures": pictures}
    return [_leak(context, leaks, dataset.groups, dataset.splits, text, kind="groups", **fields)]


def _leak(
    context: Context,
    leaks: np.ndarray,
    sets: np.ndarray,
    splits: np.ndarray,
    text: str,
    **fields: Any,
) -> Finding:
    dataset, labels = context.dataset, context.dataset.strata
    own, tested = (
        np.bincount(labels[flags], minlength=len(context.classes))
        for flags in (leaks, splits == "test")
    )
    order = [label for label in np.argsort(-own, kind="stable") if own[label]]
    if whole := [context.classes[label] for label in order if own[label] == tested[label]]:
        text += f" That is every test {context.modality.sample} of {listed(whole)}."
    if change := _worth(context, leaks, sets, splits):
        text += (
            f" On such {context.samples}, one learner scores "
            f"{change.text('with the leak', 'without')}."
        )
        scores = {"score_with_leak": change.before, "score_without_leak": change.after}
        fields["details"] = fields.get("details", {}) | scores | {"difference": change.interval}
        fields["cost"] = round(change.lost * fields["size"], 4)
    rows = np.flatnonzero(np.bincount(sets)[sets] > 1 if dataset.is_split_made else leaks)
    classes = [context.classes[label] for label in order]
    return Finding(outcome=FOUND, text=text, advice=_REMEDY, classes=classes, rows=rows, **fields)


def _worth(
    context: Context, leaks: np.ndarray, sets: np.ndarray, splits: np.ndarray
) -> Change | None:
    """Score the same leaked samples twice: with their partners in training, and without."""
    if not (context.quick and context.extraction) or leaks.sum() < 10:
        return None
    random, dataset = np.random.default_rng(0), context.dataset
    tested = random.permutation(np.flatnonzero(leaks))[:_COMPARED]
    partners = np.flatnonzero((splits == "train") & np.isin(sets, sets[tested]))
    each = max(_PARTNERS, _PARTNERS * _COMPARED // len(np.unique(sets[tested])))
    added = np.r_[tested, partners[ranks_within(sets[partners]) < each]]
    known, features = context.quick.first(_BESIDE)
    is_other = ~np.isin(known.rows, added)
    more = context.extraction.of_rows([context.quick.pipeline], added)[context.quick.pipeline]
    rows = np.r_[added, known.rows[is_other]]
    subset = Subset(dataset, rows, np.zeros(len(rows), int))
    if not np.ptp(subset.clusters):
        return None
    problem = subset.problem(torch.cat([more, features[torch.from_numpy(is_other)]]))[1]
    # Whoever overlooks the leak tunes without regard to it too.
    ways = (0.01, np.arange(len(rows))), (context.quick.result.penalty, subset.clusters)
    outputs = (
        problem.ridge(penalty).held_out(subset.targets, groups).numpy() for penalty, groups in ways
    )
    return Change.of(subset, *(scores_of(subset, found, slice(len(tested))) for found in outputs))
