"""What a learner is called, so that every number can say whose it is."""

from locascope.data.dataset import Dataset
from locascope.learners import dino, mobilenet, resnet
from locascope.learners.pipelines import LEARNERS, Pipeline
from locascope.modalities import MODALITIES
from locascope.modalities.modality import Modality, distinct_channels

_BACKBONES = {resnet.NAME: "ResNet-18", dino.NAME: "DINOv2-small", mobilenet.NAME: "MobileNetV3"}


def learner_title(pipeline: Pipeline, modality: Modality, channels: int) -> str:
    backbone = _BACKBONES.get(pipeline.backbone, pipeline.backbone.removeprefix("timm/"))
    return LEARNERS[pipeline.learner].title.format(
        value=modality.value(channels), element=modality.element, backbone=backbone
    )


def a_learner(pipeline: Pipeline | None, dataset: Dataset) -> str:
    """Name it within a sentence. None is the one that needs no features to be extracted."""
    if pipeline is None:
        return "a simple learner"
    channels = distinct_channels(dataset.thumbnails)
    return f"a learner ({learner_title(pipeline, MODALITIES[dataset.axes], channels)})"
