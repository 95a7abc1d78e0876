"""Showing images that have any number of channels."""

import numpy as np


def to_rgb(images: np.ndarray) -> np.ndarray:
    """Turn (..., C, H, W) into (..., H, W, 3): the first three channels, or the first as grey."""
    channels = [0, 1, 2] if images.shape[-3] >= 3 else [0, 0, 0]
    return np.moveaxis(images[..., channels, :, :], -3, -1)
