"""Pixels that nothing can be learned from, named for what they are."""

import torch
from torch import Tensor

_MOST_EXAMINED = 2000
_LEAST_GAP = 128  # Empty levels between a no-data value and the true ones.


def tones_of(images: Tensor) -> int:
    """Return the channels of (N, C, H, W) images, or 1 if all hold the same grey."""
    few = images[:: -(-len(images) // 200)]
    return 1 if (few == few[:, :1]).all() else images.shape[1]


def pixel_faults(
    images: Tensor, ids: list[str], value_range: tuple[float, float] | None
) -> list[str]:
    """`images` are uint8 (N, C, H, W), and `value_range` what became 0 and 255, if deep."""
    step = -(-len(images) // _MOST_EXAMINED)
    few, faults = images[::step], []
    blank = (few.amax((2, 3)) == few.amin((2, 3))).all(1)
    counts = sum((image.flatten().bincount(minlength=256) for image in few[:200]), torch.zeros(256))
    levels = counts.nonzero()[:, 0].tolist()
    if value_range and len(levels) > 1:
        for value, end, gap in (
            (value_range[0], levels[0] == 0, levels[1] - levels[0]),
            (value_range[1], levels[-1] == 255, levels[-1] - levels[-2]),
        ):
            if end and gap >= _LEAST_GAP and abs(value) > 255:
                return [
                    f"The value {value:g} lies far from all others, so it probably means 'no "
                    f"data'. Scaled along with it, the true values keep only {len(levels) - 1} of "
                    "256 levels. Replace it with a typical value, and read the data again."
                ]
    if blank.float().mean() >= 0.01:
        first = ids[step * int(blank.nonzero()[0])]
        faults.append(
            f"{blank.float().mean():.0%} of the images are constant, with one value in every "
            f"pixel, such as {first}. Check how they were saved."
        )
    return faults
