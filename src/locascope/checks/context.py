"""What every check is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.subset import CrossValidated, Subset
from locascope.learners.extraction import Extraction
from locascope.learners.pipelines import Pipeline
from locascope.modalities import MODALITIES
from locascope.modalities.modality import PICTURE_SIDE, Modality
from locascope.support.pictures import Strip, strip_of

SHOWN = 8


@dataclass(frozen=True)
class Fitted:
    """A learner with its (N, F) features of a subset, and its held-out outputs."""

    pipeline: Pipeline
    subset: Subset
    features: Tensor
    result: CrossValidated

    def first(self, count: int) -> tuple[Subset, Tensor]:
        return self.subset.take(slice(count)), self.features[:count]

    def predictions(self, places: Any = slice(None)) -> Predictions:
        return self.subset.predictions(self.result.outputs, places)

    def unadjusted(self) -> "Fitted":
        """Return the same learner, fitted as usual."""
        if not self.subset.weighting.is_adjusted:
            return self
        subset = self.subset.unadjusted()
        return Fitted(self.pipeline, subset, self.features, subset.fit(self.features))


@dataclass(frozen=True)
class Context:
    """`quick` is a learner that is cheap to run on more samples, and `best` the best that there is.

    Without them, only the checks that need no learning can run. If it `is_preliminary`, learners
    will follow, so no check spends time on a simple one in their place.
    """

    dataset: Dataset
    extraction: Extraction | None = None
    quick: Fitted | None = None
    best: Fitted | None = None
    is_preliminary: bool = False

    @cached_property
    def ordinary(self) -> Fitted | None:
        return self.best and self.best.unadjusted()

    @property
    def modality(self) -> Modality:
        return MODALITIES[self.dataset.axes]

    def names(self, classes: Any) -> list[str]:
        return [self.dataset.stratum_names[label] for label in classes]

    def strip(self, label: str, rows: Any) -> list[Strip]:
        """Return a row of pictures, or nothing without any."""
        if not len(rows := np.asarray(rows, int)[:SHOWN]):
            return []
        return [Strip(label, strip_of(self.modality.pictures(self.dataset, rows, PICTURE_SIDE)))]
