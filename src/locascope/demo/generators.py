"""Generated tasks whose structure is known by construction.

Each generator turns int (N,) labels into float (N, 3, S, S) images around 0, with 1 as white.
Whatever the label does not decide is drawn at random, so that it cannot give the label away.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from locascope.data.loaded import Data, Split
from locascope.support.seeds import generator_for

_COMPASS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1))


@dataclass(frozen=True, kw_only=True)
class Design:
    """`strength` scales the signal against the noise. `scale` is its grain in pixels."""

    generator: str
    size: int = 32
    classes: int = 4
    strength: float = 1.0
    scale: int = 4
    images: int = 6000


def as_data(name: str, signal: Tensor, labels: Tensor, classes: int) -> Data:
    """Add pixel noise to what a generator drew, and set a fifth aside for testing."""
    noise = torch.randn(signal.shape, generator=generator_for("pixel noise"))
    images, cut = (128 + 127 * (signal + 0.08 * noise)).clamp(0, 255).byte(), len(labels) * 4 // 5
    train, test = Split(images[:cut], labels[:cut]), Split(images[cut:], labels[cut:])
    return Data(name=name, train=train, test=test, classes=[str(n) for n in range(classes)])


def tint(labels: Tensor, design: Design) -> Tensor:
    """Clouds with a learners of the class's hue."""
    return 0.25 * cloud_field(len(labels), design) + 0.12 * design.strength * hue(labels, design)


def arrangement(labels: Tensor, design: Design, slants: Tensor | None = None) -> Tensor:
    """Two striped parts, anywhere. The class is the direction from the one to the other."""
    return parts(torch.tensor(_COMPASS)[labels][:, None] * reach(design), design, slants)


def each(values: Tensor) -> Tensor:
    return values[:, None, None, None]


def hue(labels: Tensor, design: Design) -> Tensor:
    angles = 2 * math.pi * (labels[:, None] / design.classes + torch.arange(3) / 3)
    return angles.cos()[..., None, None]


def blurred(images: Tensor, pixels: Tensor | float) -> Tensor:
    frequencies = torch.fft.fftfreq(images.shape[-1]) ** 2
    damping = (-2 * (math.pi * pixels) ** 2 * (frequencies[:, None] + frequencies)).exp()
    return torch.fft.ifft2(torch.fft.fft2(images) * damping).real


def cloud_field(count: int, design: Design) -> Tensor:
    field = blurred(torch.randn(count, 3, design.size, design.size), design.scale / 3)
    return field / field.std()


def waves(angles: Tensor, period: float, design: Design) -> Tensor:
    pixels = torch.arange(design.size)
    along = each(angles.cos()) * pixels[:, None] + each(angles.sin()) * pixels
    return (2 * math.pi * (along / period + torch.rand(len(angles), 1, 1, 1))).sin()


def square(corners: Tensor, side: int, design: Design) -> Tensor:
    """Return (N, 1, S, S) masks from (N, 2) top left corners. They wrap around the edges."""
    inside = (torch.arange(design.size) - corners[..., None]) % design.size < side
    return (inside[:, 0, :, None] & inside[:, 1, None, :])[:, None].float()


def reach(design: Design) -> int:
    """The distance between parts at which no texture-sized patch shows much of two."""
    return design.scale + design.size // 4 - 2


def parts(offsets: Tensor, design: Design, slants: Tensor | None = None) -> Tensor:
    """Draw a part anywhere, and others at (N, M, 2) offsets from it, striped the other way.

    The ground is striped too, on one of two `slants`, and all stripes have any phase. So neither
    a pixel's value nor its variance tells where a part is.
    """
    count = len(offsets)
    low, high = offsets.amin(1).clamp(max=0), offsets.amax(1).clamp(min=0)
    first = (torch.rand(count, 2) * (design.size - design.scale - (high - low) + 1)).long() - low
    slants = torch.randint(2, (count,)) if slants is None else slants
    image = waves(math.pi * (slants / 2 + 1 / 4), 3, design)
    for number, corners in enumerate([first, *(first + offset for offset in offsets.unbind(1))]):
        striped = waves(torch.full((count,), math.pi / 2 * (number > 0)), 3, design)
        image = image.lerp(striped, square(corners, design.scale, design))
    image = 0.5 * design.strength * image + 0.08 * cloud_field(count, design)
    # Shifting with wrap-around hides the parts' own places, which would hint at the class.
    shifts = torch.randint(-design.size // 8, design.size // 8 + 1, (count, 2)).tolist()
    return torch.stack([x.roll(shift, (1, 2)) for x, shift in zip(image, shifts, strict=True)])
