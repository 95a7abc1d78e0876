"""The samples that one fit learns from: their targets and weights, and how outputs do on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from locascope.evaluation import metrics
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.weights import matching_weights, overlapping_classes, propensities


@dataclass(frozen=True)
class Judged:
    """How held-out outputs do within a training fold: `loss`, `skill` and its standard `error`."""

    loss: float
    skill: float
    error: float


@dataclass(frozen=True)
class Training:
    """The `places` of a protocol that one fit learns from."""

    protocol: Protocol
    places: np.ndarray

    @cached_property
    def targets(self) -> Tensor:
        """(n, K) encoded labels. Numbers are centred, and all have the same deviation."""
        return self.standardised(self._encoded)

    @cached_property
    def centre(self) -> Tensor:
        return self._encoded.mean(0) * bool(self.protocol.dataset.targets)

    @cached_property
    def _encoded(self) -> Tensor:
        dataset = self.protocol.dataset
        return torch.from_numpy(dataset.target.encoded(dataset.labels[self._rows]))

    @property
    def _rows(self) -> np.ndarray:
        return self.protocol.rows[self.places]

    @cached_property
    def groups(self) -> np.ndarray:
        """What is left out at a time. If that would be a whole class, it is single samples."""
        clusters, strata = self.protocol.clusters[self.places], self.protocol.dataset.strata
        counts = np.bincount(np.unique(np.c_[strata[self._rows], clusters], axis=0)[:, 0])
        return clusters if np.median(counts[counts > 0]) > 1 else self._rows

    @cached_property
    def weights(self) -> Tensor:
        """(n,) for a fit as usual."""
        weights = self.protocol.sampling_weights(self.places)
        return torch.tensor(self.protocol.training_weights(self.places, weights)).float()

    @cached_property
    def confounded(self) -> dict[int, tuple[Tensor, Tensor]]:
        """By a factor's place: (n,) weights against its confounders, and the (n, k) targets that
        those alone would predict."""
        protocol, dataset, found = self.protocol, self.protocol.dataset, {}
        for number in sorted({covariate.factor for covariate in protocol.covariates}):
            factor = dataset.target.factors(dataset.labels)[number]
            strata, codes = protocol.strata(number, self.places), factor.codes[self._rows]
            weights = matching_weights(strata, codes)
            weights *= (np.bincount(codes) / np.bincount(codes, weights).clip(min=1e-9))[codes]
            members = torch.from_numpy(codes[:, None] == np.arange(codes.max() + 1)).float()
            means = (members / members.sum(0).clamp(min=1)).T @ self.targets[:, factor.outputs]
            found[number] = (
                torch.tensor(protocol.training_weights(self.places, weights)).float(),
                torch.tensor(propensities(strata, codes)).float() @ means,
            )
        return found

    @cached_property
    def judging_weights(self) -> Tensor:
        """(n, K): those against the confounders, where an output has any."""
        weights = self.weights[:, None].repeat(1, self.targets.shape[1])
        for number, (against, _) in self.confounded.items():
            weights[:, self.protocol.dataset.factors[number].outputs] = against[:, None]
        return weights

    def help_from_confounders(self, outputs: Tensor, columns: slice) -> float:
        """Return the most by which (n, K) held-out outputs may do better on the data as it is."""
        usual = self._measure(outputs, columns, self.weights[:, None].expand(self.targets.shape))
        without = self.measure(outputs, columns)
        return usual.value - without.value + self.error(usual.influence - without.influence) / 2

    def measure(self, outputs: Tensor, columns: slice = slice(None)) -> metrics.Measure:
        """Return the skill of (n, K) held-out outputs in some columns, with its influences."""
        return self._measure(outputs, columns, self.judging_weights)

    def _measure(self, outputs: Tensor, columns: slice, all_weights: Tensor) -> metrics.Measure:
        kind, weights = self.protocol.dataset.target.kind, all_weights[:, columns].numpy()
        targets, said = self.targets[:, columns].numpy(), outputs[:, columns].numpy()
        if kind == "classes":
            labels = targets.argmax(1)
            found = metrics.mean_recall(0 * labels, said.argmax(1) == labels, weights[:, 0])
            found = found._replace(guessing=1 / max(len(np.unique(labels)), 2))
        elif kind == "tags":
            found = metrics.mean_average_precision(targets, said, weights.astype(float))
        else:
            errors, spreads = ((weights * np.square(a - targets)).sum(1) for a in (said, 0))
            found = metrics.r_squared(errors, spreads, np.ones(len(errors)))
        value, guessing, influence = found
        return metrics.Measure((value - guessing) / (1 - guessing), 0, influence / (1 - guessing))

    def error(self, influence: np.ndarray) -> float:
        """Return the standard error over the groups, with a floor of one mistake."""
        sums = np.bincount(np.unique(self.groups, return_inverse=True)[1], influence)
        return float(np.hypot(np.linalg.norm(sums), 1 / len(influence)))

    def lead(self, first: Tensor, second: Tensor, factor: int | None = None) -> tuple[float, float]:
        """Return by how much the first outputs' skill is the higher, and its standard error.

        With the place of a confounded `factor`, that is the skill on its separable levels alone.
        """
        columns, weights = slice(None), self.judging_weights
        if factor is not None:
            columns = self.protocol.dataset.factors[factor].outputs
            weights = weights * self._is_separable[factor][:, None]
        ahead, behind = (self._measure(outputs, columns, weights) for outputs in (first, second))
        return ahead.value - behind.value, self.error(ahead.influence - behind.influence)

    @cached_property
    def _is_separable(self) -> dict[int, Tensor]:
        """By a factor's place, (n,) bool. A class that has the shortcut nearly always gains from
        leaning on it further, so it cannot show which fit does without."""
        dataset, found = self.protocol.dataset, {}
        for number in self.confounded:
            codes = dataset.target.factors(dataset.labels)[number].codes[self._rows]
            levels = overlapping_classes(self.protocol.strata(number, self.places), codes)
            found[number] = torch.from_numpy(np.isin(codes, levels) | (not len(levels)))
        return found

    def judged(self, outputs: Tensor) -> Judged:
        skill, _, influence = self.measure(outputs)
        return Judged(self.loss(outputs, self.judging_weights), skill, self.error(influence))

    def loss(self, outputs: Tensor, weights: Tensor) -> float:
        """Return the squared error of (n, K) outputs, under (n, K) or (n, 1) weights."""
        outputs = outputs if self.protocol.dataset.targets else outputs.clamp(0, 1)
        return float((weights * (outputs - self.targets).square()).sum(1).mean())

    def standardised(self, outputs: Tensor) -> Tensor:
        return (outputs - self.centre) / torch.tensor(self.protocol.deviations).float()

    def in_units(self, outputs: Tensor) -> Tensor:
        """Undo the standardising of `targets`."""
        return outputs * torch.tensor(self.protocol.deviations).float() + self.centre
