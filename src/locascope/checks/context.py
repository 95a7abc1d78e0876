"""What every check is given."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.evaluation.cross_validation import CrossValidated
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.protocol import Protocol
from locascope.learners.extraction import Extraction
from locascope.learners.pipelines import Pipeline
from locascope.learners.ridge import Design
from locascope.modalities import MODALITIES
from locascope.modalities.modality import PICTURE_SIDE, Modality
from locascope.support.pictures import Strip, strip_of

SHOWN = 8


@dataclass(frozen=True)
class Fitted:
    """A learner with its (N, F) features of a protocol's rows, and its held-out outputs."""

    pipeline: Pipeline
    features: Tensor
    result: CrossValidated

    @property
    def protocol(self) -> Protocol:
        return self.result.protocol

    def first(self, count: int) -> tuple[Protocol, Design]:
        """Return the first rows as one fold without confounders, to be left out in turn."""
        protocol = self.protocol.take(slice(count)).unadjusted()
        design = Design.of(self.features[:count], self.pipeline.bandwidth)
        return replace(protocol, folds=0 * protocol.folds), design

    def predictions(self, places: Any = slice(None)) -> Predictions:
        """Return those for these places on the data as it is, with every class."""
        return replace(self.protocol.unadjusted(), left_out={}).predictions(
            self.result.outputs, places
        )


@dataclass(frozen=True)
class Context:
    """`quick` is a learner that is cheap to run on more samples, and `best` the best that there is.

    Without them, only the checks that need no learning can run.
    """

    dataset: Dataset
    extraction: Extraction | None = None
    quick: Fitted | None = None
    best: Fitted | None = None

    @property
    def modality(self) -> Modality:
        return MODALITIES[self.dataset.kind]

    def names(self, classes: Any) -> list[str]:
        return [self.dataset.stratum_names[label] for label in classes]

    def strip(self, label: str, rows: Any) -> list[Strip]:
        """Return a row of pictures, or nothing without any."""
        if not len(rows := np.asarray(rows, int)[:SHOWN]):
            return []
        return [Strip(label, strip_of(self.modality.pictures(self.dataset, rows, PICTURE_SIDE)))]
