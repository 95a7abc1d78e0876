"""What it costs a simple learner to keep the samples that share a value on one side."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.evaluation.cross_validation import left_out_in_turn
from locascope.evaluation.folds import ranks_within
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.statistics import critical_z
from locascope.evaluation.uncertainty import Resampled
from locascope.learners.ridge import Design
from locascope.variables.simple import simple_features

MIN_DROP = 0.05  # Of the score, from keeping each value on one side.
MAX_SAMPLES = 900

_PENALTY = 0.03
_OF_ONE_VALUE = 6


@dataclass(frozen=True)
class GroupEffect:
    """The score when each value's samples may be on both sides, and when they may not."""

    mixed: Resampled
    apart: Resampled
    predictions: Predictions  # Those behind `apart`.

    @classmethod
    def of(
        cls, protocol: Protocol, design: Design, values: np.ndarray, penalty: float
    ) -> "GroupEffect":
        """Leaving out many samples costs by itself, so random sets of like classes are the rival.

        `values` are (rows,) numbers, and constant within each of the protocol's clusters.
        """
        _, firsts, numbers = np.unique(protocol.clusters, return_index=True, return_inverse=True)
        dataset, shuffled = protocol.dataset, values[firsts]
        strata = dataset.strata[rows := protocol.rows[firsts]]
        if dataset.target.kind == "tags":  # Each set of tags counts as a class here.
            strata = np.unique(dataset.labels[rows], axis=0, return_inverse=True)[1]
        order = np.lexsort((np.random.default_rng(0).random(len(firsts)), strata))
        shuffled[strata.argsort(kind="stable")] = shuffled[order]
        whole = replace(protocol.unadjusted(), folds=0 * protocol.folds)
        outputs = left_out_in_turn(whole, design, (shuffled[numbers], values), penalty)
        mixed, apart = map(whole.predictions, outputs)
        return cls(mixed.score(), apart.score(), apart)

    @property
    def drop(self) -> Resampled:
        return self.mixed - self.apart

    def is_real(self, least: float, comparisons: int) -> bool:
        """Leaving samples out biases a fit against their class, so chance is the floor."""
        is_above = self.mixed.value - self.mixed.guessing >= least + 2 * self.mixed.draws.std()
        return is_above and self.drop.exceeds(least, critical_z(comparisons) + 1)


class SimpleLearner:
    """It needs no download, and is fitted only if something is in doubt."""

    def __init__(
        self, dataset: Dataset, extract: Callable[[Dataset, np.ndarray], Tensor] = simple_features
    ) -> None:
        self._extract = extract
        self.dataset, self._features = dataset, dict[bytes, Tensor]()
        # By content, so that the order of the rows changes nothing.
        self._order = np.lexsort(dataset.digests.T)

    def sample_for(self, values: np.ndarray) -> np.ndarray:
        """Among very many (N,) values it takes whole ones, since a value alone shows nothing."""
        order = self._order
        if len(order) > MAX_SAMPLES and 4 * len(np.unique(values)) > MAX_SAMPLES:
            order = order[ranks_within(values[order]) < _OF_ONE_VALUE]
            _, firsts, numbers = np.unique(values[order], return_index=True, return_inverse=True)
            order = order[firsts[numbers].argsort(kind="stable")]
        return order[:MAX_SAMPLES]

    def features(self, rows: np.ndarray) -> Tensor:
        if rows.tobytes() not in self._features:
            self._features[rows.tobytes()] = self._extract(self.dataset, rows)
        return self._features[rows.tobytes()]

    def effect(
        self, rows: np.ndarray, groups: np.ndarray, coarser: np.ndarray
    ) -> GroupEffect | None:
        """Measure on these rows what the (N,) `coarser` groups cost, beyond the (N,) `groups`."""
        if not np.ptp(coarser[rows]) or not np.ptp(self.dataset.strata[rows]):
            return None
        protocol = Protocol.plain(self.dataset, rows, groups[rows])
        return GroupEffect.of(protocol, Design.of(self.features(rows)), coarser[rows], _PENALTY)
