"""Volumes: three axes."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.learners.pipelines import (
    EXTREMES,
    FILTER_BANK,
    FILTER_MAP,
    FILTER_PAIRS,
    PROJECTIONS,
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
from locascope.views.low import resized
from locascope.views.view import Size

_SIDE, _SCRAMBLED_SIDE, _PROJECTED_SIDE = 32, 16, 96


def _shape_for(dataset: Dataset) -> Size:
    size = usual_size(dataset)
    if is_uniform(dataset) and math.prod(size) <= _SIDE**3 and min(size) >= 8:
        return size
    return tuple(min(max(side // 8 * 8, 8), _SIDE) for side in size)


def _learners(dataset: Dataset, shape: Size, backbones: Backbones) -> LearnerSet:
    projections = Pipeline(
        PROJECTIONS, PROJECTIONS, shape, backbone=backbones.usual, side=_PROJECTED_SIDE
    )
    return LearnerSet(
        local=[Pipeline(FILTER_BANK, FILTER_BANK, shape)],
        of_values=[Pipeline(EXTREMES, EXTREMES, shape, "fresh1")],
        arranging=[Pipeline(FILTER_PAIRS, FILTER_PAIRS, shape)],
        strong=[projections] * bool(backbones.usual),
        convolutional=Pipeline(
            FILTER_MAP, FILTER_MAP, tuple(min(side, _SCRAMBLED_SIDE) for side in shape)
        ),
    )


def volume_picture(volume: Tensor, side: int, centre: Sequence[float] = (0.5,) * 3) -> np.ndarray:
    """Draw (C, *axes) levels as a slice along each axis, one above the other.

    They pass through the `centre`, which is given as a share of each side.
    """
    places = (int(share * length) for share, length in zip(centre, volume.shape[1:], strict=True))
    slices = [volume.float().select(axis, place)[None] for axis, place in enumerate(places, 1)]
    planes = [resized(plane, (side, side)).clamp(0, 255).byte().numpy() for plane in slices]
    return to_rgb(np.concatenate(planes, 2))[0]


def _pictures(dataset: Dataset, rows: np.ndarray, side: int) -> list[np.ndarray]:
    side = 2 * side // 3
    volumes = dataset.read(rows, tuple(min(own, side) for own in usual_size(dataset)))
    return [volume_picture(volume, side) for volume in volumes]


VOLUMES = Modality(
    axes=3,
    sample="volume",
    piece="block",
    pieces="blocks",
    element="voxel",
    side="side",
    unit="voxels",
    color="values",
    grey="intensity",
    texture="texture",
    layout="layout",
    first_count=400,
    shape_for=_shape_for,
    learners=_learners,
    pictures=_pictures,
)
