"""What a learner is called, so that every number can say whose it is."""

from locascope.data.dataset import Dataset
from locascope.learners import dino, mobilenet, resnet, siglip, whisper
from locascope.learners.pipelines import LEARNERS, Pipeline
from locascope.modalities import MODALITIES
from locascope.modalities.modality import Modality, distinct_channels

_BACKBONES = {
    resnet.NAME: "ResNet-18",
    dino.NAME: "DINOv2-small",
    mobilenet.NAME: "MobileNetV3",
    siglip.NAME: "SigLIP 2",
    whisper.NAME: "Whisper-base",
}


def learner_title(pipeline: Pipeline, modality: Modality, channels: int) -> str:
    backbone = _BACKBONES.get(pipeline.backbone, pipeline.backbone.removeprefix("timm/"))
    return LEARNERS[pipeline.learner].title.format(
        value=modality.value(channels), element=modality.element, backbone=backbone
    )


def title_for(pipeline: Pipeline, dataset: Dataset) -> str:
    title = learner_title(pipeline, MODALITIES[dataset.kind], distinct_channels(dataset.thumbnails))
    return title.replace("frozen", pipeline.name) if pipeline.name == "fine-tuned" else title


def a_learner(pipeline: Pipeline | None, dataset: Dataset) -> str:
    """Name it within a sentence. None is the one that needs no features to be extracted."""
    return "a simple learner" if pipeline is None else f"a learner ({title_for(pipeline, dataset)})"
