"""Generated tasks whose structure is known by construction.

Each generator turns int (N,) labels into float (N, 3, S, S) images around 0, with 1 as white.
Whatever the label does not decide is drawn at random, so that it cannot give the label away.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from locascope.data.dataset import Data, Split
from locascope.seeds import generator_for, seeded


@dataclass(frozen=True, kw_only=True)
class Design:
    """`strength` scales the signal against the noise. `scale` is its grain in pixels."""

    generator: str
    size: int = 32
    classes: int = 4
    strength: float = 1.0
    scale: int = 4
    images: int = 6000

    @property
    def structure(self) -> str:
        return GENERATORS[self.generator][0]

    def data(self, seed: int = 0) -> Data:
        with seeded("generator", self, seed):
            labels = torch.randint(self.classes, (self.images,))
            signal = GENERATORS[self.generator][1](labels, self)
        return as_data(self.generator, signal, labels, self.classes)


def as_data(name: str, signal: Tensor, labels: Tensor, classes: int) -> Data:
    """Add pixel noise to what a generator drew, and set a fifth aside for testing."""
    noise = torch.randn(signal.shape, generator=generator_for("pixel noise"))
    images, cut = (128 + 127 * (signal + 0.08 * noise)).clamp(0, 255).byte(), len(labels) * 4 // 5
    train, test = Split(images[:cut], labels[:cut]), Split(images[cut:], labels[cut:])
    return Data(name=name, train=train, test=test, classes=[str(n) for n in range(classes)])


def tint(labels: Tensor, design: Design) -> Tensor:
    """Clouds with a cast of the class's hue."""
    return 0.25 * _clouds(len(labels), design) + 0.12 * design.strength * _hue(labels, design)


def contrast(labels: Tensor, design: Design) -> Tensor:
    """Noise with the class's spread, around a random colour."""
    spread = 0.12 * (1 + design.strength / 2) ** (3 * labels / design.classes)
    noise = torch.randn(len(labels), 3, design.size, design.size)
    return _each(spread) * noise + 0.05 * torch.randn(len(labels), 3, 1, 1)


def coverage(labels: Tensor, design: Design) -> Tensor:
    """Blots of one colour on another. The class sets how much they cover."""
    field = _ranks(_clouds(len(labels), design)[:, :1])
    covered = field < _each((labels + 1) / (design.classes + 1))
    return 0.4 * design.strength * (2 * covered - 1) * torch.tensor([1.0, 0.2, -1.0])[:, None, None]


def spot_color(labels: Tensor, design: Design) -> Tensor:
    """One spot of the class's hue, anywhere on grey clouds."""
    spot = _square(torch.randint(design.size, (len(labels), 2)), 2 * design.scale, design)
    return 0.2 * _clouds(len(labels), design)[:, :1] + 0.5 * design.strength * spot * _hue(
        labels, design
    )


def stripes(labels: Tensor, design: Design) -> Tensor:
    """Stripes at the class's angle, in any phase and colour."""
    angles = math.pi * (labels + 0.5 + 0.2 * torch.randn(len(labels)).clamp(-2, 2)) / design.classes
    return (
        0.3
        * design.strength
        * _waves(angles, design.scale + 0.37, design)
        * _any_color(len(labels))
    )


def grain(labels: Tensor, design: Design) -> Tensor:
    """Noise blurred by the class's amount, then given the same histogram."""
    blur = design.scale / 8 * (0.6 + 2.4 * labels / design.classes)
    noise = _blurred(torch.randn(len(labels), 1, design.size, design.size), _each(blur))
    return design.strength * (_ranks(noise) - 0.5).expand(-1, 3, -1, -1)


def streaks(labels: Tensor, design: Design) -> Tensor:
    """Noise smeared in the class's direction, then given the same histogram."""
    noise = torch.randn(len(labels), 1, design.size, design.size)
    for label, (down, across) in enumerate(_DIRECTIONS[: design.classes]):
        own = noise[labels == label]
        shifts = (own.roll((k * down, k * across), (2, 3)) for k in range(design.scale))
        noise[labels == label] = torch.stack(list(shifts)).sum(0)
    return design.strength * (_ranks(noise) - 0.5) * _any_color(len(labels))


def weave(labels: Tensor, design: Design) -> Tensor:
    """A small tile repeated with any offset. Each class orders the same pixels differently."""
    side = design.scale
    tiles = _ranks(torch.randn(design.classes, 1, side, side)) - 0.5
    repeated = tiles.repeat(1, 3, design.size // side + 2, design.size // side + 2)[labels]
    offsets = torch.randint(side, (len(labels), 2)).tolist()
    crops = (
        x[:, y0:, x0:][:, : design.size, : design.size]
        for x, (y0, x0) in zip(repeated, offsets, strict=True)
    )
    return design.strength * torch.stack(list(crops))


def place(labels: Tensor, design: Design) -> Tensor:
    """One bright square, somewhere in the class's quarter of the image."""
    half = design.size // 2
    corners = half * torch.stack([labels // 2, labels % 2], 1) + torch.randint(
        half // 2, (len(labels), 2)
    )
    square = _square(corners + 1, min(design.scale, half // 2 - 1), design)
    return 0.7 * design.strength * square + 0.08 * _clouds(len(labels), design)


def mosaic(labels: Tensor, design: Design) -> Tensor:
    """The same sixteen coloured blocks, in the class's order."""
    orders = torch.stack([torch.randperm(16) for _ in range(design.classes)])
    blocks = torch.randn(16, 3)[orders[labels]] + 0.7 * torch.randn(len(labels), 16, 3)
    side = design.size // 4
    enlarged = blocks.mT.reshape(-1, 3, 4, 4).repeat_interleave(side, 2).repeat_interleave(side, 3)
    return 0.2 * design.strength * enlarged


def band(labels: Tensor, design: Design) -> Tensor:
    """One bright band across the image, in the class's quarter of the rows."""
    quarter = design.size // 4
    rows = quarter * labels + torch.randint(quarter - 1, (len(labels),))
    lit = (torch.arange(design.size) - rows[:, None]).float().sub(0.5).abs() < 1
    return 0.6 * design.strength * lit[:, None, :, None] + 0.1 * _clouds(len(labels), design)


def arrangement(labels: Tensor, design: Design, slants: Tensor | None = None) -> Tensor:
    """Two striped parts, anywhere. The class is the direction from the one to the other."""
    return _parts(torch.tensor(_COMPASS)[labels][:, None] * _reach(design), design, slants)


def spacing(labels: Tensor, design: Design) -> Tensor:
    """Two striped parts, anywhere. The class is how the second is offset from above the first."""
    across = (2 * labels / (design.classes - 1) - 1) * _reach(design)
    down = torch.full_like(across, _reach(design)) * (2 * torch.randint(2, (len(labels),)) - 1)
    return _parts(torch.stack([down, across.round()], 1).long()[:, None], design)


def corner(labels: Tensor, design: Design) -> Tensor:
    """Three parts in an L, anywhere. The class is which way the L is turned."""
    signs = 2 * torch.stack([labels // 2, labels % 2], 1) - 1
    return _parts(torch.diag_embed(signs) * _reach(design), design)


def shuffled_stripes(labels: Tensor, design: Design) -> Tensor:
    """Stripes that have nothing to do with the label."""
    return stripes(torch.randint_like(labels, design.classes), design)


def shuffled_mosaic(labels: Tensor, design: Design) -> Tensor:
    """Mosaics that have nothing to do with the label."""
    return mosaic(torch.randint_like(labels, design.classes), design)


def clouds(labels: Tensor, design: Design) -> Tensor:
    """Clouds that have nothing to do with the label."""
    return 0.3 * _clouds(len(labels), design)


GENERATORS: dict[str, tuple[str, Callable[[Tensor, Design], Tensor]]] = {
    generator.__name__: (structure, generator)
    for structure, generators in {
        "global": (tint, contrast, coverage, spot_color),
        "texture": (stripes, grain, streaks, weave),
        "positional": (place, mosaic, band),
        "hierarchical": (arrangement, spacing, corner),
        "inconclusive": (shuffled_stripes, shuffled_mosaic, clouds),
    }.items()
    for generator in generators
}

_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
_COMPASS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1))


def _each(values: Tensor) -> Tensor:
    return values[:, None, None, None]


def _hue(labels: Tensor, design: Design) -> Tensor:
    angles = 2 * math.pi * (labels[:, None] / design.classes + torch.arange(3) / 3)
    return angles.cos()[..., None, None]


def _any_color(count: int) -> Tensor:
    return 0.6 + 0.4 * torch.rand(count, 3, 1, 1)


def _blurred(images: Tensor, pixels: Tensor | float) -> Tensor:
    frequencies = torch.fft.fftfreq(images.shape[-1]) ** 2
    damping = (-2 * (math.pi * pixels) ** 2 * (frequencies[:, None] + frequencies)).exp()
    return torch.fft.ifft2(torch.fft.fft2(images) * damping).real


def _clouds(count: int, design: Design) -> Tensor:
    field = _blurred(torch.randn(count, 3, design.size, design.size), design.scale / 3)
    return field / field.std()


def _ranks(images: Tensor) -> Tensor:
    """Replace each value by its rank from 0 to 1, so that all images have one histogram."""
    ranks = images.flatten(1).argsort(1).argsort(1)
    return ranks.view(images.shape) / ranks.shape[1]


def _waves(angles: Tensor, period: float, design: Design) -> Tensor:
    pixels = torch.arange(design.size)
    along = _each(angles.cos()) * pixels[:, None] + _each(angles.sin()) * pixels
    return (2 * math.pi * (along / period + torch.rand(len(angles), 1, 1, 1))).sin()


def _square(corners: Tensor, side: int, design: Design) -> Tensor:
    """Return (N, 1, S, S) masks from (N, 2) top left corners. They wrap around the edges."""
    inside = (torch.arange(design.size) - corners[..., None]) % design.size < side
    return (inside[:, 0, :, None] & inside[:, 1, None, :])[:, None].float()


def _reach(design: Design) -> int:
    """The distance between parts at which no texture-sized patch shows much of two."""
    return design.scale + design.size // 4 - 2


def _parts(offsets: Tensor, design: Design, slants: Tensor | None = None) -> Tensor:
    """Draw a part anywhere, and others at (N, M, 2) offsets from it, striped the other way.

    The ground is striped too, on one of two `slants`, and all stripes have any phase. So neither
    a pixel's value nor its variance tells where a part is.
    """
    count = len(offsets)
    low, high = offsets.amin(1).clamp(max=0), offsets.amax(1).clamp(min=0)
    first = (torch.rand(count, 2) * (design.size - design.scale - (high - low) + 1)).long() - low
    slants = torch.randint(2, (count,)) if slants is None else slants
    image = _waves(math.pi * (slants / 2 + 1 / 4), 3, design)
    for number, corners in enumerate([first, *(first + offset for offset in offsets.unbind(1))]):
        waves = _waves(torch.full((count,), math.pi / 2 * (number > 0)), 3, design)
        image = image.lerp(waves, _square(corners, design.scale, design))
    image = 0.5 * design.strength * image + 0.08 * _clouds(count, design)
    # Shifting with wrap-around hides the parts' own places, which would hint at the class.
    shifts = torch.randint(-design.size // 8, design.size // 8 + 1, (count, 2)).tolist()
    return torch.stack([x.roll(shift, (1, 2)) for x, shift in zip(image, shifts, strict=True)])
