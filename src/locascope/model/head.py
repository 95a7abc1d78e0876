"""From a learner's features to a model's answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from locascope.learners.basis import BANDWIDTH, Basis


def names_prior(features: Tensor, names: Tensor) -> Tensor:
    """Return (N, K) probabilities from the class names alone, as scaled (F, K) embeddings."""
    return (features.float() @ names).softmax(1)


@dataclass(frozen=True)
class Head:
    """The `kind` is that of the target. None of its `arrays` has a row for a training sample.

    Arrays:
        coefficients: (P, K), on the terms of the basis that has this `mean` and `spread`. Without
            those, the terms are a constant and the features.
        names: (F, K) embeddings of the class names, whose answer the coefficients correct.
        scale, bias: (K,), which turn outputs into logits. For classes, those are as if all were
            equally common, and `shares` says how common they were.
        thresholds: (K,) probabilities. A tag is given from its own on. A class that has one of
            0 or more is the answer exactly then.
    """

    kind: str
    arrays: Mapping[str, Tensor]
    bandwidth: float = BANDWIDTH

    def outputs(self, features: Tensor) -> Tensor:
        """Turn (N, F) features into (N, K)."""
        arrays = self.arrays
        if "centres" in arrays:
            return self._kernel_outputs(features)
        terms = functional.pad(features.float(), (1, 0), value=1)
        if "mean" in arrays:
            terms = self._basis(features)
        found = terms @ arrays["coefficients"]
        return found + names_prior(features, arrays["names"]) if "names" in arrays else found

    @cached_property
    def _basis(self) -> Basis:
        return Basis(self.arrays["mean"], self.arrays["spread"], self.bandwidth)

    def answers(self, outputs: Tensor, shares: Tensor | None = None) -> Tensor:
        """Return (N, K) numbers, or probabilities where the classes have these (K,) shares."""
        if self.kind == "numbers":
            return outputs
        logits, usual = outputs * self.arrays["scale"] + self.arrays["bias"], self.arrays["shares"]
        shares = usual if shares is None else shares.to(usual)
        if self.kind == "classes":
            return (logits + shares.clamp(min=1e-30).log()).softmax(1)
        return (logits + _logit(shares) - _logit(usual)).sigmoid()

    def labels(self, outputs: Tensor) -> Tensor:
        """Return the decisions, in the form of the target's labels.

        Every class counts alike here, as it does in the score, so no prevalence moves one.
        """
        if self.kind == "numbers":
            return outputs
        thresholds = self.arrays.get("thresholds")
        if thresholds is None:
            return outputs.argmax(1)
        is_reached = self.answers(outputs) >= thresholds
        if self.kind == "tags":
            return is_reached
        return torch.where(thresholds >= 0, 1e30 * (2.0 * is_reached - 1), outputs).argmax(1)

    def _kernel_outputs(self, features: Tensor) -> Tensor:
        """A model of format 4 weighs an RBF kernel with its training samples, the `centres`."""
        arrays = self.arrays
        rows, centres = (features.float() - arrays["mean"]) / arrays["spread"], arrays["centres"]
        lengths = centres.square().sum(1)
        distances = (lengths - 2 * rows @ centres.T + rows.square().sum(1, keepdim=True)).clamp(
            min=0
        )
        similar = (distances / (-self.bandwidth * lengths.mean() - 1e-12)).exp()
        return (similar * self.bandwidth / BANDWIDTH + 1) @ arrays["duals"] + arrays["offset"]


def _logit(shares: Tensor) -> Tensor:
    shares = shares.clamp(1e-6, 1 - 1e-6)
    return (shares / (1 - shares)).log()
