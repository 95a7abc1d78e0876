"""A step's table of predictions, its models and its learning curve."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from locascope.checks.context import Fitted
from locascope.evaluation.cross_validation import cross_validate, design_for
from locascope.evaluation.evaluate import Evaluation
from locascope.evaluation.evidence import PipelineName
from locascope.evaluation.folds import ranks_within
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.training import Training
from locascope.learners.extraction import Extraction
from locascope.learners.pipelines import PRETRAINED, Pipeline
from locascope.probing import rules
from locascope.probing.measure import Measured, Result
from locascope.probing.record import Candidate, CurvePoint

_LEAST_MARGIN, _MOST_MARGIN = 0.02, 0.05  # Of the skill, within which a learner is about as good.
_MOST_OUTPUTS = 4_000_000  # Beyond so many numbers, only those of the headline are kept.


def predictions_of(measured: Measured, evaluation: Evaluation) -> dict[PipelineName, Predictions]:
    """Return those of every pipeline, and for each `best` those of the one that each fold chose."""
    results = {name: tried.result for name, tried in measured.tried.items()}
    results |= {best: measured.joined(best) for best in measured.chosen}
    found = {name: result.protocol.predictions(result.outputs) for name, result in results.items()}
    if evaluation.adjusted:
        found |= {rules.ORDINARY: evaluation.ordinary, rules.AS_IT_IS: evaluation.as_it_is}
    return found


def table_of(parts: Mapping[PipelineName, Predictions], step: int) -> pd.DataFrame:
    is_large = (
        sum(np.size(own.outputs) for own in parts.values() if own.outputs is not None)
        > _MOST_OUTPUTS
    )
    kept = (
        part.table(*name, with_outputs=not is_large or name == rules.TOP)
        for name, part in parts.items()
    )
    return pd.concat(kept, ignore_index=True).assign(step=step)


def _models(measured: Measured, extraction: Extraction) -> list[Result]:
    """Return the learners that could be shipped, from the cheapest up."""
    chosen = set(measured.chosen[rules.TOP].values())
    rivals = [
        tried
        for name in rules.candidates(measured.tried)[rules.TOP]
        if (tried := measured.tried[name]).pipeline.learner != PRETRAINED
        or not tried.pipeline.view.startswith("fresh")
        or name in chosen
    ]
    return sorted(rivals, key=lambda tried: extraction.operations(tried.pipeline))


def shortlist_of(measured: Measured) -> list[Pipeline]:
    """Return the learners that some fold chose, on its training samples alone."""
    chosen = set(measured.chosen[rules.TOP].values())
    return [
        measured.tried[n].pipeline
        for n in rules.candidates(measured.tried)[rules.TOP]
        if n in chosen
    ]


def cheapest_of(measured: Measured, extraction: Extraction) -> Pipeline:
    """Return the cheapest learner that is about as good as the best, within training."""
    best = measured.usual(rules.TOP).result
    least = best.skill - np.clip(best.error, _LEAST_MARGIN, _MOST_MARGIN)
    return next(p for p, result in _models(measured, extraction) if result.skill >= least)


def models_of(
    measured: Measured, extraction: Extraction, titles: dict[str, str]
) -> list[Candidate]:
    best = measured.usual(rules.TOP).pipeline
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
            train=result.protocol.trained_on,
            recommended=pipeline == best,
            pipeline=pipeline,
        )
        for pipeline, result in _models(measured, extraction)
    ]


def learning_curve(fitted: Fitted) -> tuple[list[CurvePoint], list[float]]:
    """Score the same test samples after training on an eighth, a quarter, a half and all.

    Also return what the last doubling gained, with its interval.
    """
    protocol, strata = fitted.protocol, fitted.protocol.dataset.strata[fitted.protocol.rows]
    drawn = {protocol.trained_on: protocol.predictions(fitted.result.outputs).score()}
    design = design_for(protocol, fitted.features, fitted.pipeline.bandwidth)
    # More data means new groups, so whole ones are left out.
    _, firsts, clusters = np.unique(protocol.clusters, return_index=True, return_inverse=True)
    ranks = ranks_within(strata[firsts][order := firsts.argsort()])[order.argsort()]
    shares = ((ranks + 0.5) / np.bincount(strata[firsts])[strata[firsts]])[clusters]
    for share in (1 / 2, 1 / 4, 1 / 8):
        is_kept = (shares < share) | (ranks[clusters] == 0)
        trainings = {
            fold: Training(protocol, (places := protocol.training(fold))[is_kept[places]])
            for fold in protocol.fold_numbers
        }
        sizes = [len(training.places) for training in trainings.values()]
        if min(sizes) < 4 or np.mean(sizes) > 0.8 * min(drawn):
            break
        outputs = cross_validate(design, trainings).outputs
        drawn[round(np.mean(sizes))] = protocol.predictions(outputs).score()
    curve = [CurvePoint(n, round(s.value, 4), s.interval) for n, s in sorted(drawn.items())]
    if len(curve) < 2:
        return curve, []
    gain = drawn[curve[-1].train] - drawn[curve[-2].train]
    return curve, [round(gain.value, 4), *gain.interval]
