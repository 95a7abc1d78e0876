"""The findings on each kind of variable, and the score for each value of the user's columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from locascope.checks.context import Context
from locascope.checks.findings import (
    Change,
    Check,
    Confounder,
    Finding,
    NoConfounder,
    NotTestable,
    ValueScore,
    WeakValue,
)
from locascope.data.dataset import Dataset
from locascope.evaluation.adjusted import MIN_MEMBERS, NOT_CHECKED
from locascope.evaluation.cross_validation import left_out_in_turn
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.statistics import ALARM_RATE, critical_z, fisher, proportion
from locascope.evaluation.weights import Covariate, separable_classes
from locascope.support.pictures import Strip
from locascope.variables.association import Association, detectable_share, training_rows
from locascope.variables.detectors import ink
from locascope.variables.likeness import GroupEffect
from locascope.variables.roles import MOST_SEARCHED, Roles
from locascope.variables.variable import Source

_MOST_SAMPLES, _LEAST_LOSS = 3000, 0.1
_LEAST_WHOLE = 0.9  # Of the samples, that must have their cluster's value to leave a value out.
_SOURCES: dict[Check, tuple[Source, ...]] = {
    "marks": ("marks",),
    "background": ("frames", "background"),
    "column": ("column",),
    "metadata": ("metadata",),
    "color": ("color",),
    "text": ("text",),
}


def check_variables(context: Context, roles: Roles, check: Check) -> list[Finding]:
    """Report the confounders of one kind. The file properties that tell make one finding."""
    dataset, sources = context.dataset, _SOURCES[check]
    telling = [a for a in (*roles.confounders, *roles.restatements) if a.variable.source in sources]
    telling.sort(key=lambda found: -found.accuracy.value)
    sets = dict[tuple[str, int], list[Association]]()
    for found in telling:
        name = check if check == "metadata" else found.variable.name
        sets.setdefault((name, found.factor), []).append(found)
    if sets:
        return [_confounder(context, roles, check, together) for together in sets.values()]
    names = [
        v.name
        for v in roles.of(*sources)
        if v.name not in dataset.grouped_by and not roles.is_idle(v)
    ]
    if check == "column" and not names:
        return [NotTestable(check=check, lacks="columns")]
    if check not in ("column", "metadata", "text") and sources[0] not in roles.detected.sources:
        return [NotTestable(check=check, lacks="images" if roles.detected.sources else "learner")]
    search = roles.detected.search if check == "marks" else None
    # A mark is sought among many templates, and each is a comparison.
    tries, most = (1000, MOST_SEARCHED) if search else (len(names), None)
    if (detectable := detectable_share(dataset, tries, most)) is None or (
        search and search.searched < ink.LEAST_MEMBERS * len(np.unique(dataset.strata))
    ):
        return [NotTestable(check=check, lacks="samples")]
    searched = search.searched if search else None
    return [NoConfounder(check=check, names=names, detectable=detectable, searched=searched)]


def _confounder(context: Context, roles: Roles, check: Check, found: list[Association]) -> Finding:
    first, variable, factor = found[0], found[0].variable, context.dataset.factors[found[0].factor]
    if variable.source in ("marks", "frames", "text"):
        first = where_present(first, factor.codes)
    if context.dataset.target.kind == "tags" and 1 in first.classes:  # Then say that of the tag.
        first = replace(
            first, classes=np.ones(1, int), is_pointed=first.is_pointed & (factor.codes > 0)
        )
    is_concerned = np.isin(factor.codes, first.classes) & (variable.values != NOT_CHECKED)
    rows = np.flatnonzero(first.is_pointed)
    finding = Confounder(
        check=check,
        is_found=True,
        size=first.accuracy if check == "column" else proportion(len(rows), is_concerned.sum()),
        classes=[factor.levels[level] for level in first.classes],
        rows=() if check == "column" else rows,
        names=[own.variable.name for own in found],
        option=variable.option,
        accuracy=first.accuracy,
        guessing=1 / len(np.unique(factor.codes)),
        elsewhere=first.elsewhere,
        treatment="ignored",
    )
    if any(first is own for own in roles.restatements):
        return replace(finding, treatment="restatement")
    covariates = tuple(roles.covariate(told.variable, first.factor) for told in found)
    known = training_rows(context.dataset)
    strata = np.stack([covariate.strata[known] for covariate in covariates], 1)
    separable = separable_classes(strata, factor.codes[known]).tolist()
    if any(variable is adjusted for adjusted in roles.adjusted_for):
        finding = replace(finding, treatment="adjusted" if separable else "inseparable")
    shown = [(factor.levels[c], rows[factor.codes[rows] == c]) for c in first.classes[:3]]
    if check == "marks":
        mark = roles.mark_of(variable)
        pictures = [
            Strip(name, mark.strip(context.dataset, own)) for name, own in shown if len(own)
        ]
    else:
        shown.append(
            ("exceptions in these classes", np.flatnonzero(is_concerned & ~first.is_pointed))
        )
        pictures = [strip for name, own in shown for strip in context.strip(name, own)]
    return replace(finding, pictures=pictures, cost=_cost(context, covariates, separable))


def where_present(found: Association, labels: np.ndarray) -> Association:
    """That a class lacks a mark tells it too, but the finding is about the samples that have it."""
    is_checked, has = found.variable.values != NOT_CHECKED, found.variable.values == "yes"
    shares = np.bincount(labels, has) / np.bincount(labels, is_checked).clip(min=1)
    classes = np.flatnonzero(shares > shares.mean())
    if len(telling := np.intersect1d(classes, found.classes)):
        classes = telling
    is_own = np.isin(labels, classes)
    elsewhere = float(has[is_checked & ~is_own].mean())
    return replace(found, classes=classes, is_pointed=has & is_own, elsewhere=elsewhere)


def _cost(
    context: Context, covariates: tuple[Covariate, ...], separable: list[int]
) -> float | None:
    """Return what a learner that is fitted as usual loses once these no longer tell the label.

    Both scores are of the same classes, on the samples that have the shortcut as training does.
    """
    if context.best is None or not separable:
        return None
    factor, plain = covariates[0].factor, replace(context.best.protocol.unadjusted(), left_out={})
    places = ~plain.tested if plain.is_split_given else plain.tested
    adjusted = replace(plain, covariates=covariates, separable={factor: separable})
    if not (weights := adjusted.scoring_weights(places)).any():
        return None
    is_compared = np.isin(context.dataset.factors[factor].codes[plain.rows[places]], separable)
    usual = plain.scoring_weights(places)
    usual[~is_compared, factor] = 0
    before, after = (
        plain.predictions(context.best.result.ordinary, places, weights=chosen).measure()
        for chosen in (usual, weights)
    )
    return round(before.value - max(after.value, after.guessing), 4)


def value_scores(predictions: Predictions, column: str, values: np.ndarray) -> list[ValueScore]:
    """Score each of the (N,) `values` that has enough samples."""
    found = []
    for value, count in zip(*np.unique(values, return_counts=True), strict=True):
        own = predictions.take(values == value)
        if count < MIN_MEMBERS or (own.weights is not None and not own.weights.any()):
            continue
        # A class of one or two samples would swing a balanced score.
        has_each = np.unique(own.labels, return_counts=True)[1].min() >= 3
        score = own.score(balance=has_each).estimate
        found.append(
            ValueScore(
                column=column,
                value=str(value),
                count=int(count),
                score=score.value,
                interval=score.interval,
            )
        )
    return found


def weak_value(
    dataset: Dataset,
    rows: np.ndarray,
    predictions: Predictions,
    scores: list[ValueScore],
    values: np.ndarray,
    columns: int,
) -> ValueScore | None:
    """Return the worst of the `scores`, if it falls clearly below the rest of its classes.

    It must do so beyond luck, where so many `columns` are tried.
    """
    if len(scores) < 2:
        return None
    worst, labels = min(scores, key=lambda row: row["score"]), dataset.strata[rows]
    is_member, count = values == worst["value"], labels.max() + 1
    gains = predictions.scores * (1.0 if predictions.spreads is None else -1.0)
    others = np.bincount(labels[~is_member], None, count)
    usual = np.bincount(labels[~is_member], gains[~is_member], count) / others.clip(min=1)
    if (is_compared := is_member & (others[labels] > 0)).sum() < MIN_MEMBERS:
        return None
    if predictions.metric == "balanced_accuracy":  # Mistakes are rare, and then far from normal.
        wrong = [gains[side] < 0.5 for side in (is_compared, ~is_member)]
        p_value = fisher(wrong[0].sum(), len(wrong[0]), wrong[1].sum(), len(wrong[1]))
        if p_value * len(scores) * columns >= ALARM_RATE:
            return None
    sizes = (len(np.unique(dataset.clusters[rows[side]])) for side in (is_compared, ~is_member))
    error = gains.std() * np.hypot(*(size**-0.5 for size in sizes))
    shortfall = (usual[labels] - gains)[is_compared].mean()
    return worst if shortfall >= max(_LEAST_LOSS, (critical_z(len(scores)) + 1) * error) else None


def by_column(
    context: Context, roles: Roles
) -> Iterator[tuple[list[ValueScore], WeakValue | None]]:
    """Yield each column's scores, also with each value left out of training, and any finding."""
    dataset, columns = context.dataset, roles.of("column")
    restating = {found.variable.name for found in roles.restatements}
    telling = {found.variable.name for found in roles.confounders}
    if context.best is None or not columns:
        return
    (protocol, design), penalty = context.best.first(_MOST_SAMPLES), context.best.result.penalty
    usual = protocol.predictions(
        left_out_in_turn(protocol, design, [protocol.clusters], penalty)[0]
    )
    _, firsts, numbers = np.unique(protocol.clusters, return_index=True, return_inverse=True)
    for variable in columns:
        name, values = variable.name, variable.values[protocol.rows]
        codes = variable.codes[protocol.rows][firsts][numbers]  # A cluster is left out whole.
        if (
            name in restating
            or not np.ptp(variable.codes[protocol.rows])
            or roles.is_idle(variable)
        ):
            continue
        scores, left_out = value_scores(usual, name, values), None
        is_whole = np.mean(codes == variable.codes[protocol.rows]) >= _LEAST_WHOLE
        if np.ptp(codes) and is_whole and name not in dataset.grouped_by:
            effect = GroupEffect.of(protocol, design, codes, penalty)
            apart = value_scores(effect.predictions, name, values)
            for row, other in zip(scores, apart, strict=True):
                row["left_out"] = other["score"]
            loss = usual.score() - effect.apart
            if loss.value >= _LEAST_LOSS and effect.is_real(_LEAST_LOSS, len(columns)):
                left_out = Change.of(usual.score(), effect.apart, context.best.pipeline)
        worst = weak_value(dataset, protocol.rows, usual, scores, values, len(columns))
        if name in telling or name in dataset.grouped_by or not (worst or left_out):
            yield scores, None
            continue
        pictures = [
            s for v in np.unique(values)[:4] for s in context.strip(v, protocol.rows[values == v])
        ]
        yield (
            scores,
            WeakValue(
                check="column",
                is_found=True,
                size=effect.apart.estimate if left_out else None,
                cost=left_out.lost.value if left_out else None,
                pictures=pictures,
                column=name,
                worst=worst,
                left_out=left_out,
            ),
        )
