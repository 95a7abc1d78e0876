"""A step's table of predictions, its models and its learning curve."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from locascope.checks.comparing import scores_of
from locascope.checks.finding import Fitted
from locascope.evaluation.bootstrap import PipelineName, interval
from locascope.evaluation.folds import ranks_within
from locascope.evaluation.subset import Subset
from locascope.learners.extraction import Extraction
from locascope.learners.pipelines import PRETRAINED
from locascope.learners.ridge import Ridge
from locascope.probing import rules
from locascope.probing.measure import Measured
from locascope.probing.record import Candidate, CurvePoint

_LEAST_MARGIN = 0.02  # Of the skill.
_MOST_OUTPUTS = 4_000_000  # Beyond so many numbers, only those of the headline are kept.

Part = tuple[
    PipelineName, Subset, np.ndarray, np.ndarray
]  # With the places that it has, and their outputs.


def parts_of(measured: Measured) -> list[Part]:
    parts: list[Part] = [
        (name, subset, np.flatnonzero(subset.tested), result.outputs[subset.tested])
        for name, (_, subset, result) in measured.tried.items()
    ]
    for best, by_fold in measured.chosen.items():
        winners = {fold: measured.tried[name] for fold, name in by_fold.items()}
        places = {fold: np.flatnonzero(own.subset.folds == fold) for fold, own in winners.items()}
        outputs = np.concatenate(
            [winners[fold].result.outputs[own] for fold, own in places.items()]
        )
        order = (joined := np.concatenate(list(places.values()))).argsort()
        subset = max((own.subset for own in winners.values()), key=len)
        parts.append((best, subset, joined[order], outputs[order]))
    return parts


def predictions_of(parts: Iterable[Part], step: int) -> pd.DataFrame:
    """Every subset is a beginning of the longest, so a place means the same sample in all."""
    names, subsets, each, outputs = zip(*parts, strict=True)
    subset, places, values = max(subsets, key=len), np.concatenate(each), np.concatenate(outputs)
    dataset, counts = subset.dataset, list(map(len, each))

    def named(labels: np.ndarray) -> object:
        if dataset.classes:
            return np.array(dataset.classes, object)[labels]
        return labels[:, 0].astype(float) if labels.shape[1] == 1 else list(labels.astype(float))

    learners, views = (
        np.repeat(np.array(column, object), counts) for column in zip(*names, strict=True)
    )
    columns = {
        "id": dataset.ids[subset.rows[places]],
        "label": named(subset.labels[places]),
        "prediction": named(subset.predictions(values)),
        "learner": learners,
        "view": views,
        "seed": 0,
        "score": subset.scores(values, places).astype(np.float32),
        "group": subset.clusters[places],
        "step": step,
        "fold": subset.folds[places],
    }
    if not dataset.classes:
        targets = subset.targets.numpy()
        columns["spread"] = np.square(targets[places] - targets[subset.tested].mean(0)).mean(1)
    is_kept = (learners == rules.TOP[0]) | (values.size <= _MOST_OUTPUTS)
    columns["outputs"] = [row if kept else None for row, kept in zip(values, is_kept, strict=True)]
    return pd.DataFrame(columns)


def trained_on(subset: Subset) -> int:
    return round(np.mean([(subset.folds != fold).sum() for fold in subset.fold_numbers]))


def models_of(
    measured: Measured, extraction: Extraction, titles: dict[str, str]
) -> list[Candidate]:
    """List them from the cheapest up. The recommendation rests on training samples alone."""
    rivals = {name: measured.tried[name] for name in rules.candidates(measured.tried)[rules.TOP]}
    best = measured.usual(rules.TOP)
    tried = [
        own
        for own in rivals.values()
        if own is best
        or own.pipeline.learner != PRETRAINED
        or not own.pipeline.view.startswith("fresh")
    ]
    tried.sort(key=lambda own: extraction.operations(own.pipeline))
    least = best.result.skill.mean() - max(best.result.error.mean(), _LEAST_MARGIN)
    chosen = next(own for own in tried if own.result.skill.mean() >= least)
    return [
        Candidate(
            title=titles[pipeline.name],
            network=pipeline.name,
            scramble=pipeline.view,
            input_px=min(pipeline.seen),
            enlarged_px=round(min(pipeline.seen) * pipeline.zoom)
            if pipeline.learner == PRETRAINED
            else 0,
            operations=float(f"{extraction.operations(pipeline):.2g}"),
            train=trained_on(subset),
            recommended=pipeline == chosen.pipeline,
            pipeline=pipeline,
        )
        for pipeline, subset, _ in tried
    ]


def learning_curve(fitted: Fitted) -> tuple[list[CurvePoint], list[float]]:
    """Score the same test samples after training on an eighth, a quarter, a half and all.

    Also return what the last doubling gained, with its interval.
    """
    subset, strata = fitted.subset, fitted.subset.dataset.strata[fitted.subset.rows]
    drawn = {trained_on(subset): scores_of(subset, fitted.result.outputs, subset.tested)}
    # More data means new groups, so whole ones are left out.
    _, firsts, clusters = np.unique(subset.clusters, return_index=True, return_inverse=True)
    ranks = ranks_within(strata[firsts][order := firsts.argsort()])[order.argsort()]
    shares = ((ranks + 0.5) / np.bincount(strata[firsts])[strata[firsts]])[clusters]
    for share in (1 / 2, 1 / 4, 1 / 8):
        outputs, sizes = np.zeros_like(fitted.result.outputs), []
        for fold in subset.fold_numbers:
            train = np.flatnonzero(
                (subset.folds != fold) & ((shares < share) | (ranks[clusters] == 0))
            )
            sizes.append(len(train))
            if len(train) < 4:
                break
            kernel, problem = subset.problem(fitted.features, train)
            duals = (
                Ridge.of(problem.kernel, problem.weights, fitted.result.penalty).inverse
                @ problem.targets
            )
            outputs[subset.folds == fold] = kernel(fitted.features[subset.folds == fold]) @ duals
        if min(sizes) < 4 or np.mean(sizes) > 0.8 * min(drawn):
            break
        drawn[round(np.mean(sizes))] = scores_of(subset, outputs, subset.tested)
    curve = [
        CurvePoint(n, round(float(s[0]), 4), interval(s[1:], s[0]))
        for n, s in sorted(drawn.items())
    ]
    if len(curve) < 2:
        return curve, []
    gain = drawn[curve[-1].train] - drawn[curve[-2].train]
    return curve, [round(float(gain[0]), 4), *interval(gain[1:], gain[0])]
