"""Images: two axes."""

import math

import numpy as np

from locascope.data.dataset import Dataset
from locascope.learners import siglip
from locascope.learners.pipelines import (
    ENCODER,
    FILTER_BANK,
    FILTER_MAP,
    FILTER_PAIRS,
    PRETRAINED,
    Pipeline,
)
from locascope.modalities.modality import (
    Backbones,
    LearnerSet,
    Modality,
    is_uniform,
    usual_size,
)
from locascope.support.pictures import to_rgb
from locascope.views.view import Size

_SIDE, _STRONG_SIDE, _FINE_SIDE, _SCRAMBLED_SIDE = 128, 112, 224, 32


def _shape_for(dataset: Dataset) -> Size:
    """Small images of one size keep it. Others become square, unless all have one shape."""
    size = usual_size(dataset)
    own = math.sqrt(math.prod(size))
    if is_uniform(dataset) and own <= _SIDE and min(size) >= 8:
        return size
    sides = size if is_uniform(dataset) else (own, own)
    return tuple(max(int(side * min(_SIDE / own, 1) + 0.5) // 16 * 16, 16) for side in sides)


def _at(shape: Size, side: float) -> Size:
    return tuple(max(round(length * side / math.sqrt(math.prod(shape))), 8) for length in shape)


def _learners(dataset: Dataset, shape: Size, backbones: Backbones) -> LearnerSet:
    own, side = (round(math.sqrt(math.prod(size))) for size in (usual_size(dataset), shape))
    is_reduced = own > 1.2 * side and shape == _shape_for(dataset)
    fine = _at(shape, min(own, _FINE_SIDE)) if is_reduced else shape

    def pretrained(name: str, backbone: str, shape: Size, side: int) -> list[Pipeline]:
        return [Pipeline(name, PRETRAINED, shape, backbone=backbone, side=side)] * bool(backbone)

    # Small images are enlarged, since a backbone is poor on tiny patches.
    local = pretrained(PRETRAINED, backbones.usual, shape, max(side, _SIDE))
    strongest = (backbones.strong or backbones.usual) * (side < _FINE_SIDE)
    small = _at(shape, min(side, _SCRAMBLED_SIDE))
    return LearnerSet(
        local=[Pipeline(FILTER_BANK, FILTER_BANK, shape), *local],
        arranging=[Pipeline(FILTER_PAIRS, FILTER_PAIRS, shape)],
        quick=pretrained("quick", backbones.quick * is_reduced, fine, _FINE_SIDE),
        strong=pretrained(
            "strong", backbones.strong, shape, side if side > _SIDE else _STRONG_SIDE
        ),
        finer=pretrained("larger", strongest, fine, _FINE_SIDE),
        convolutional=Pipeline(FILTER_MAP, FILTER_MAP, small),
    )


def encoder_for(dataset: Dataset) -> Pipeline:
    return at_its_size(ENCODER, siglip.NAME, siglip.SIDE, dataset)


def at_its_size(name: str, backbone: str, side: int, dataset: Dataset) -> Pipeline:
    """Small square images are read as they are, and enlarged on the way in."""
    size = usual_size(dataset)
    is_small = is_uniform(dataset) and 8 <= size[0] == size[1] < side
    shape = size if is_small else (side, side)
    return Pipeline(name, PRETRAINED, shape, backbone=backbone, side=side)


def _pictures(dataset: Dataset, rows: np.ndarray, side: int) -> list[np.ndarray]:
    height, width = usual_size(dataset)
    if (zoom := side // max(height, width)) >= 2 and is_uniform(dataset):
        return list(
            to_rgb(dataset.read(rows, (height, width)).numpy()).repeat(zoom, 1).repeat(zoom, 2)
        )
    return list(to_rgb(dataset.read(rows, (side, side)).numpy()))


IMAGES = Modality(
    axes=2,
    sample="image",
    piece="patch",
    pieces="patches",
    element="pixel",
    side="side",
    unit="px",
    color="colour",
    grey="intensity",
    texture="texture",
    layout="layout",
    first_count=200,
    shape_for=_shape_for,
    learners=_learners,
    pictures=_pictures,
)
