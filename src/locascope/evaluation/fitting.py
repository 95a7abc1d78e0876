"""Fitting a head to one training fold. Its penalty and its adjustment are chosen there too."""

from dataclasses import dataclass

import torch
from torch import Tensor

from locascope.evaluation.training import Training
from locascope.learners.ridge import Design, Ridge, solve_positive

PENALTIES = (10.0, 1.0, 0.1, 0.01, 0.001)

_USUAL_PENALTY = 2  # Its place, from which the search starts.
_TUNING_SAMPLES = 700  # The penalty is sought on the first so many.
_TRUSTED_TUNING = 1500  # With more, a larger penalty is tried on all of them.
_MIN_GAIN = 0.005  # By which, and by a standard error, the adjusted fit must be the better one.
_MIN_HELP = 0.02  # Of the skill, that confounders must give the ordinary fit.


@dataclass(frozen=True)
class Fit:
    """(P, K) `coefficients`, and the (n, K) outputs `held_out` for its training samples.

    `adjusted` has the places of the factors for which it was fitted against confounders.
    """

    coefficients: Tensor
    held_out: Tensor
    penalty: float
    adjusted: tuple[int, ...] = ()


def fit_head(design: Design, training: Training, prior: Tensor | None = None) -> tuple[Fit, Fit]:
    """Return the fit to use, and the ordinary one.

    It is fitted against a confounder only where that is the better fit once the confounder no
    longer goes with the label. With the (rows, K) outputs of a `prior`, it fits what those miss.
    """
    known = torch.zeros_like(training.targets) if prior is None else prior[training.places]
    chosen = ordinary = _tuned(design, training, known, slice(None), training.weights)
    for number, (weights, confounded) in training.confounded.items():
        columns = training.protocol.dataset.factors[number].outputs
        if training.help_from_confounders(ordinary.held_out, columns) < _MIN_HELP:
            continue  # The learner makes no use of them, so there is nothing to take out.
        adjusted = _tuned(design, training, known, columns, weights, confounded)
        coefficients, held_out = chosen.coefficients.clone(), chosen.held_out.clone()
        coefficients[:, columns], held_out[:, columns] = adjusted.coefficients, adjusted.held_out
        gain, error = training.lead(held_out, chosen.held_out, number)
        if gain > max(_MIN_GAIN, error):
            chosen = Fit(coefficients, held_out, chosen.penalty, (*chosen.adjusted, number))
    return chosen, ordinary


def _tuned(
    design: Design,
    training: Training,
    known: Tensor,
    columns: slice,
    weights: Tensor,
    confounded: Tensor | None = None,
) -> Fit:
    """Go from the usual penalty in the direction in which the held-out loss falls."""
    targets = (training.targets - known)[:, columns]
    both = targets if confounded is None else torch.cat([targets, confounded], 1)
    tried: dict[tuple[int, int], tuple[float, Ridge, Tensor, Tensor]] = {}

    def loss(place: int, count: int) -> float:
        if (place, count) not in tried:
            ridge = design.ridge(PENALTIES[place], weights[:count], training.places[:count])
            held_out, mixing = ridge.held_out(both[:count], training.groups[:count]), _unmixed(both)
            if confounded is not None:
                mixing = _against_confounders(held_out, targets[:count], weights[:count])
            held_out = held_out @ mixing[1:] + mixing[0]
            error = weights[:count] @ (held_out - targets[:count]).square().sum(1)
            tried[place, count] = float(error), ridge, mixing, held_out
        return tried[place, count][0]

    def descended(place: int, step: int, count: int, last: int) -> int:
        while place != last and loss(place + step, count) < loss(place, count):
            place += step
        return place

    everything, few = len(targets), min(len(targets), _TUNING_SAMPLES)
    if (best := descended(_USUAL_PENALTY, 1, few, len(PENALTIES) - 1)) == _USUAL_PENALTY:
        best = descended(best, -1, few, 0)
    if everything > _TRUSTED_TUNING and best > _USUAL_PENALTY:
        best = descended(best, -1, everything, _USUAL_PENALTY)
    loss(best, everything)
    _, ridge, mixing, held_out = tried[best, everything]
    coefficients = ridge.coefficients(both @ mixing[1:])
    coefficients[0] += mixing[0]  # The first term is the constant.
    return Fit(coefficients, held_out + known[:, columns], PENALTIES[best])


def _unmixed(targets: Tensor) -> Tensor:
    return torch.eye(targets.shape[1] + 1)[:, 1:]


def _against_confounders(held_out: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the (1 + 2K, K) offsets and matrix that join two sets of (N, K) outputs.

    `held_out` has those for the targets, and then those for what the confounders predict. Weights
    alone leave some of a shortcut in the first. The second say how much of it a sample shows, and
    so can take it out. There are only two slopes, since few counter-examples are there to fit them.
    """
    count, shares = targets.shape[1], weights / weights.sum()
    mean, wanted = shares @ held_out, shares @ targets
    both = torch.stack((held_out - mean).split(count, 1), 2)
    gram = torch.einsum("n,nka,nkb->ab", shares, both, both)
    moments = torch.einsum("n,nka,nk->a", shares, both, targets - wanted)
    # Shrink towards the first outputs as they are, so that noise is never turned upside down.
    prior, first = 0.02 * gram.trace() + 1e-9, torch.eye(2)[:, :1]
    slopes = solve_positive(gram + prior * torch.eye(2), moments[:, None] + prior * first)
    matrix = torch.cat([slope * torch.eye(count) for slope in (slopes if slopes[0] > 0 else first)])
    return torch.cat([(wanted - mean @ matrix)[None], matrix])
