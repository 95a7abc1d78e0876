"""Rows of features, such as embeddings. They are held as signals are, but are in no order."""

from dataclasses import replace

from locascope.data.dataset import Dataset
from locascope.learners.pipelines import PIXELS, Pipeline
from locascope.modalities.modality import Backbones, LearnerSet
from locascope.modalities.signals import SIGNALS
from locascope.views.view import Size


def _learners(dataset: Dataset, shape: Size, backbones: Backbones) -> LearnerSet:
    plain = Pipeline(PIXELS, PIXELS, shape, side=shape[0])
    return LearnerSet(local=[plain], convolutional=plain)


FEATURES = replace(
    SIGNALS,
    axes=0,
    sample="sample",
    element="feature",
    unit="features",
    shape_for=lambda dataset: (dataset.timing.length,),
    learners=_learners,
)
