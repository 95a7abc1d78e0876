"""A learner on every fold of a protocol, and the choice between learners within each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from locascope.evaluation.fitting import fit_head
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.training import Judged, Training
from locascope.learners.basis import BANDWIDTH, Basis
from locascope.learners.pipelines import HEADLINE, Pipeline
from locascope.learners.ridge import Design

_HEAD_START = 2  # As a share of the loss, times the root of the number of training samples.


@dataclass(frozen=True)
class CrossValidated:
    """One learner's (rows, K) `outputs` on a protocol, each from a fit without that sample's group.

    Attributes:
        ordinary: the same of the fit that ignores confounders.
        judged, adjusted: by fold, how it did on the training samples, and `Fit.adjusted`.
        ordinary_losses: by fold, the ordinary fit's loss on the training samples as they are.
    """

    protocol: Protocol
    outputs: np.ndarray
    ordinary: np.ndarray
    judged: dict[int, Judged]
    adjusted: dict[int, tuple[int, ...]]
    penalty: float
    ordinary_losses: dict[int, float]

    @property
    def skill(self) -> float:
        return float(np.mean([judged.skill for judged in self.judged.values()]))

    @property
    def error(self) -> float:
        return float(np.mean([judged.error for judged in self.judged.values()]))

    @property
    def adjusted_factors(self) -> list[int]:
        """Those for which most folds chose the adjusted fit."""
        numbers = np.bincount(np.array([n for fold in self.adjusted.values() for n in fold], int))
        return np.flatnonzero(2 * numbers > len(self.adjusted)).tolist()


def trainings_of(protocol: Protocol) -> dict[int, Training]:
    """Every learner on a protocol can share these, with their weights."""
    return {fold: Training(protocol, protocol.training(fold)) for fold in protocol.fold_numbers}


def design_for(protocol: Protocol, features: Tensor, bandwidth: float = BANDWIDTH) -> Design:
    """The scale of the features needs no label, so the folds share it."""
    return Design(features, Basis.of(features[protocol.fitted], bandwidth))


def cross_validate(
    design: Design, trainings: dict[int, Training], prior: Tensor | None = None
) -> CrossValidated:
    """The (rows, K) outputs of a `prior` are added to what is fitted."""
    protocol = next(iter(trainings.values())).protocol
    outputs = np.zeros((2, len(protocol), len(protocol.deviations)), np.float32)
    judged, adjusted, losses = {}, {}, {}
    for fold, training in trainings.items():
        fits, is_untested = fit_head(design, training, prior), ~protocol.tested[training.places]
        others = np.flatnonzero((protocol.folds == fold) | ~protocol.tested)
        others = np.setdiff1d(others, training.places)
        for side, fit in zip(outputs, fits, strict=True):
            found = design.outputs(others, fit.coefficients)
            side[others] = training.in_units(found if prior is None else found + prior[others])
            side[training.places[is_untested]] = training.in_units(fit.held_out)[is_untested]
        judged[fold], adjusted[fold] = training.judged(fits[0].held_out), fits[0].adjusted
        losses[fold] = training.loss(fits[1].held_out, training.weights[:, None])
    penalty = fits[0].penalty
    return CrossValidated(protocol, outputs[0], outputs[1], judged, adjusted, penalty, losses)


def best_in(
    fold: int, rivals: Sequence[tuple[Pipeline, CrossValidated]], *, is_ordinary: bool = False
) -> int:
    """Return the place of the one with the least loss on a fold's training. The first wins a tie.

    Among many rivals one is often ahead by luck, so the headline's own learners have a head start.
    """

    def loss(place: int) -> float:
        pipeline, result = rivals[place]
        start = _HEAD_START / result.protocol.trained_on**0.5 if pipeline.name in HEADLINE else 0
        if fold not in result.judged:
            return np.inf
        own = result.ordinary_losses[fold] if is_ordinary else result.judged[fold].loss
        return round(own / (1 + start), 3)

    return min(range(len(rivals)), key=loss)


def joined(choices: Sequence[tuple[int, CrossValidated]]) -> CrossValidated:
    """Return the outputs of each fold's own choice, so that the score includes the choosing.

    Each protocol is a beginning of the longest, so a place means the same sample in all.
    """
    longest = max((result for _, result in choices), key=lambda result: len(result.protocol))
    outputs, ordinary = longest.outputs.copy(), longest.ordinary.copy()
    has_output = ~longest.protocol.tested
    for fold, result in choices:
        places = np.flatnonzero(result.protocol.folds == fold)
        outputs[places], ordinary[places] = result.outputs[places], result.ordinary[places]
        has_output[places] = True
    return replace(
        longest,
        protocol=longest.protocol if has_output.all() else longest.protocol.take(has_output),
        outputs=outputs[has_output],
        ordinary=ordinary[has_output],
        judged={fold: result.judged[fold] for fold, result in choices},
        adjusted={fold: result.adjusted[fold] for fold, result in choices},
    )


def left_out_in_turn(
    protocol: Protocol, design: Design, groupings: Sequence[np.ndarray], penalty: float
) -> list[np.ndarray]:
    """Return for each (rows,) grouping the ordinary (rows, K) outputs without each group."""
    training = Training(protocol.unadjusted(), np.arange(len(protocol)))
    ridge = design.ridge(penalty, training.weights)
    return [
        training.in_units(
            ridge.held_out(training.targets, groups if np.ptp(groups) else training.places)
        ).numpy()
        for groups in groupings
    ]
