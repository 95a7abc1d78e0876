"""More generated tasks whose structure is known, beside those that the demo uses."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from locascope.data.loaded import Data
from locascope.demo.generators import (
    Design,
    arrangement,
    as_data,
    blurred,
    cloud_field,
    each,
    hue,
    parts,
    reach,
    square,
    tint,
    waves,
)
from locascope.support.seeds import seeded


def structure_of(design: Design) -> str:
    return GENERATORS[design.generator][0]


def data_of(design: Design, seed: int = 0) -> Data:
    with seeded("generator", design, seed):
        labels = torch.randint(design.classes, (design.images,))
        signal = GENERATORS[design.generator][1](labels, design)
    return as_data(design.generator, signal, labels, design.classes)


def contrast(labels: Tensor, design: Design) -> Tensor:
    """Noise with the class's spread, around a random colour."""
    spread = 0.12 * (1 + design.strength / 2) ** (3 * labels / design.classes)
    noise = torch.randn(len(labels), 3, design.size, design.size)
    return each(spread) * noise + 0.05 * torch.randn(len(labels), 3, 1, 1)


def coverage(labels: Tensor, design: Design) -> Tensor:
    """Blots of one colour on another. The class sets how much they cover."""
    field = _ranks(cloud_field(len(labels), design)[:, :1])
    covered = field < each((labels + 1) / (design.classes + 1))
    return 0.4 * design.strength * (2 * covered - 1) * torch.tensor([1.0, 0.2, -1.0])[:, None, None]


def spot_color(labels: Tensor, design: Design) -> Tensor:
    """One spot of the class's hue, anywhere on grey clouds."""
    spot = square(torch.randint(design.size, (len(labels), 2)), 2 * design.scale, design)
    return 0.2 * cloud_field(len(labels), design)[:, :1] + 0.5 * design.strength * spot * hue(
        labels, design
    )


def stripes(labels: Tensor, design: Design) -> Tensor:
    """Stripes at the class's angle, in any phase and colour."""
    angles = math.pi * (labels + 0.5 + 0.2 * torch.randn(len(labels)).clamp(-2, 2)) / design.classes
    return (
        0.3 * design.strength * waves(angles, design.scale + 0.37, design) * _any_color(len(labels))
    )


def grain(labels: Tensor, design: Design) -> Tensor:
    """Noise blurred by the class's amount, then given the same histogram."""
    blur = design.scale / 8 * (0.6 + 2.4 * labels / design.classes)
    noise = blurred(torch.randn(len(labels), 1, design.size, design.size), each(blur))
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
    lit = square(corners + 1, min(design.scale, half // 2 - 1), design)
    return 0.7 * design.strength * lit + 0.08 * cloud_field(len(labels), design)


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
    return 0.6 * design.strength * lit[:, None, :, None] + 0.1 * cloud_field(len(labels), design)


def spacing(labels: Tensor, design: Design) -> Tensor:
    """Two striped parts, anywhere. The class is how the second is offset from above the first."""
    across = (2 * labels / (design.classes - 1) - 1) * reach(design)
    down = torch.full_like(across, reach(design)) * (2 * torch.randint(2, (len(labels),)) - 1)
    return parts(torch.stack([down, across.round()], 1).long()[:, None], design)


def corner(labels: Tensor, design: Design) -> Tensor:
    """Three parts in an L, anywhere. The class is which way the L is turned."""
    signs = 2 * torch.stack([labels // 2, labels % 2], 1) - 1
    return parts(torch.diag_embed(signs) * reach(design), design)


def shuffled_stripes(labels: Tensor, design: Design) -> Tensor:
    """Stripes that have nothing to do with the label."""
    return stripes(torch.randint_like(labels, design.classes), design)


def shuffled_mosaic(labels: Tensor, design: Design) -> Tensor:
    """Mosaics that have nothing to do with the label."""
    return mosaic(torch.randint_like(labels, design.classes), design)


def clouds(labels: Tensor, design: Design) -> Tensor:
    """Clouds that have nothing to do with the label."""
    return 0.3 * cloud_field(len(labels), design)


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


def _any_color(count: int) -> Tensor:
    return 0.6 + 0.4 * torch.rand(count, 3, 1, 1)


def _ranks(images: Tensor) -> Tensor:
    """Replace each value by its rank from 0 to 1, so that all images have one histogram."""
    ranks = images.flatten(1).argsort(1).argsort(1)
    return ranks.view(images.shape) / ranks.shape[1]
