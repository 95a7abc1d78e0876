"""From held-out outputs to probabilities that come true, and to thresholds."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.evaluation.statistics import Estimate, proportion
from locascope.evaluation.weights import balanced
from locascope.model.head import Head

_UNEVEN = 2  # The ratio of class sizes from which each class gets a bias of its own.


@dataclass(frozen=True)
class OperatingPoint:
    """A class is the answer from this `threshold` on. The rest was measured on held-out samples."""

    name: str
    threshold: float
    sensitivity: Estimate
    specificity: Estimate


def calibrated(head: Head, outputs: Tensor, truth: Tensor, weights: Tensor, shares: Tensor) -> Head:
    """Fit it to (n, K) held-out outputs and 0/1 `truth`, whose (n,) weights stand for the data.

    The targets are smoothed as by Platt (1999), so that data without a mistake gives no certainty.
    """
    if head.kind == "numbers":
        return head
    count, is_tags = truth.shape[1], head.kind == "tags"
    if is_tags:
        positives = truth.sum(0)
        smoothed = torch.where(
            truth > 0, (positives + 1) / (positives + 2), 1 / (len(truth) - positives + 2)
        )
    else:
        weights = torch.tensor(balanced(truth.argmax(1).numpy())).float()
        smoothed = (truth * len(truth) + 1) / (len(truth) + count)
    is_biased = is_tags or shares.max() > _UNEVEN * shares[shares > 0].min()
    unit, centre = outputs.std().clamp(min=1e-6), outputs.mean() * is_tags
    common, apart, bias = parts = [torch.zeros(n, requires_grad=True) for n in (1, count, count)]

    def scale() -> Tensor:
        return (common + apart * is_tags).clamp(-6, 5).exp() / unit

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = (outputs - centre) * scale() + bias * is_biased
        if is_tags:
            losses = functional.binary_cross_entropy_with_logits(logits, smoothed, reduction="none")
        else:
            losses = -smoothed * logits.log_softmax(1)
        # A class or a tag with few samples stays close to the others.
        priors = 2 * apart.square().sum() + (0.01 if is_tags else 1) * bias.square().sum()
        (total := (weights @ losses.sum(1) + priors) / len(truth)).backward()
        return total

    optimiser = torch.optim.LBFGS(parts, max_iter=100, line_search_fn="strong_wolfe")
    with torch.enable_grad():
        optimiser.step(loss)
    slopes = scale().detach()
    arrays = {"scale": slopes, "bias": bias.detach() - centre * slopes, "shares": shares}
    head = replace(head, arrays={**head.arrays, **arrays})
    if not is_tags:
        return head
    thresholds = _best_thresholds(head.answers(outputs), truth, weights)
    return replace(head, arrays={**head.arrays, "thresholds": thresholds})


def _best_thresholds(probabilities: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """Return (K,) thresholds. For true probabilities, half the best F1 is the one that gives it
    (Lipton et al. 2014), and is far steadier than the place where the best F1 was found."""
    order = probabilities.argsort(0, descending=True)
    hits, given = (truth * weights[:, None]).gather(0, order).cumsum(0), weights[order].cumsum(0)
    return (hits / (given + hits[-1])).amax(0).clamp(min=0.05)


def at_sensitivity(
    head: Head, outputs: Tensor, truth: Tensor, place: int, name: str, wanted: float
) -> tuple[Head, OperatingPoint]:
    """Set the threshold of one class or tag so that its new samples reach that share on average."""
    probabilities, has = head.answers(outputs)[:, place].numpy(), truth[:, place].numpy() > 0
    ordered = np.r_[0, np.sort(probabilities[has])]
    missed = max(int((has.sum() + 1) * (1 - wanted) + 1e-9), 1)
    threshold = float(np.float32(ordered[min(missed, len(ordered) - 1)] * (1 - 1e-5)))
    thresholds = head.arrays.get("thresholds", -torch.ones(truth.shape[1])).clone()
    thresholds[place], is_given = threshold, probabilities >= threshold
    point = OperatingPoint(
        name,
        threshold,
        proportion(int(is_given[has].sum()), int(has.sum())),
        proportion(int((~is_given[~has]).sum()), int((~has).sum())),
    )
    return replace(head, arrays={**head.arrays, "thresholds": thresholds}), point
