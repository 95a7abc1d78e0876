"""A step's table of predictions, its models and its learning curve."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from locascope.checks.context import Fitted
from locascope.evaluation.evidence import PipelineName
from locascope.evaluation.folds import ranks_within
from locascope.evaluation.predictions import Predictions
from locascope.learners.extraction import Extraction
from locascope.learners.pipelines import PRETRAINED
from locascope.probing import rules
from locascope.probing.measure import Measured
from locascope.probing.record import Candidate, CurvePoint

_LEAST_MARGIN = 0.02  # Of the skill.
_MOST_OUTPUTS = 4_000_000  # Beyond so many numbers, only those of the headline are kept.


def predictions_of(measured: Measured) -> dict[PipelineName, Predictions]:
    """Return those of every pipeline, and for each `best` those of the one that each fold chose."""
    found = {
        name: subset.predictions(result.outputs, subset.tested)
        for name, (_, subset, result) in measured.tried.items()
    }
    for best in measured.chosen:
        subset, outputs, places = measured.joined(best)
        found[best] = subset.predictions(outputs, places)
    return found


def table_of(parts: Mapping[PipelineName, Predictions], step: int) -> pd.DataFrame:
    is_large = (
        sum(np.size(own.outputs) for own in parts.values() if own.outputs is not None)
        > _MOST_OUTPUTS
    )
    kept = (
        (replace(own, outputs=None) if is_large and name != rules.TOP else own).table(*name)
        for name, own in parts.items()
    )
    return pd.concat(kept, ignore_index=True).assign(step=step)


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
    if best.subset.weighting.is_adjusted:  # Few counter-examples cannot show that two are as good.
        chosen = best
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
            train=subset.trained_on,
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
    drawn = {subset.trained_on: fitted.predictions(subset.tested).score()}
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
            tested = subset.folds == fold
            outputs[tested] = problem.fit(fitted.result.penalty)(kernel(fitted.features[tested]))
        if min(sizes) < 4 or np.mean(sizes) > 0.8 * min(drawn):
            break
        drawn[round(np.mean(sizes))] = subset.predictions(outputs, subset.tested).score()
    curve = [CurvePoint(n, round(s.value, 4), s.interval) for n, s in sorted(drawn.items())]
    if len(curve) < 2:
        return curve, []
    gain = drawn[curve[-1].train] - drawn[curve[-2].train]
    return curve, [round(gain.value, 4), *gain.interval]
