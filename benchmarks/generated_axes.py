"""Generated signals and volumes whose structure is known.

Each generator turns int (N,) labels into float (N, *size) around 0. Whatever the label does not
decide is drawn at random.
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter

from locascope.demo.generators import Design

Random = np.random.Generator
Generator = Callable[[np.ndarray, Design, int, Random], np.ndarray]


def level(labels: np.ndarray, design: Design, axes: int, random: Random) -> np.ndarray:
    """Clouds around the class's level."""
    return _clouds(labels, design, axes, random) + 1.5 * design.strength * _each(labels, axes)


def spread(labels: np.ndarray, design: Design, axes: int, random: Random) -> np.ndarray:
    """Noise with the class's deviation."""
    noise = random.normal(size=(len(labels), *(design.size,) * axes))
    return noise * (1 + design.strength / 2) ** _each(labels, axes)


def grain(labels: np.ndarray, design: Design, axes: int, random: Random) -> np.ndarray:
    """Noise blurred by the class's amount, then given the same histogram."""
    noise = random.normal(size=(len(labels), *(design.size,) * axes))
    sigmas = 0.4 * (1 + design.strength) ** labels
    blurred = np.stack(
        [gaussian_filter(x, s, mode="wrap") for x, s in zip(noise, sigmas, strict=True)]
    )
    ranks = blurred.reshape(len(labels), -1).argsort(1).argsort(1)
    return 3 * (ranks / ranks.shape[1] - 0.5).reshape(noise.shape)


def pitch(labels: np.ndarray, design: Design, axes: int, random: Random) -> np.ndarray:
    """A wave of the class's period in any phase, or in a volume along the class's axis."""
    if axes == 1:
        places = np.arange(design.size) / (design.scale + 0.37) / 1.35 ** labels[:, None]
    else:
        places = (
            np.indices((design.size,) * 3)[labels % 3]
            / (design.scale + 0.37)
            / _each(1 + labels // 3, 3)
        )
    return (
        1.5
        * design.strength
        * np.sin(2 * np.pi * (places + _each(random.random(len(labels)), axes)))
    )


def place(labels: np.ndarray, design: Design, axes: int, random: Random) -> np.ndarray:
    """One bump, in the class's quarter of the first axis, and at least a quarter from the ends."""
    samples, quarter = 0.2 * _clouds(labels, design, axes, random), design.size // 4
    for sample, label in zip(samples, labels, strict=True):
        starts = [quarter + label * quarter // 2, *random.integers(quarter, quarter + 2, axes - 1)]
        shift = random.integers(max(quarter // 8, 1))
        sample[tuple(slice(at + shift, at + shift + quarter // 2) for at in starts)] += (
            3 * design.strength
        )
    return samples


def order(labels: np.ndarray, design: Design, axes: int, random: Random) -> np.ndarray:
    """Two kinds of burst, over a quarter apart, anywhere. The class is which comes first."""
    size, length = design.size, design.size // 8 if axes == 1 else design.size // 4
    gap, line = length + size // 4, np.arange(size)
    samples = np.empty((len(labels), *(size,) * axes))

    def wave(period: float, axis: int) -> np.ndarray:
        values = np.sin(2 * np.pi * (line / period + random.random()))
        return np.moveaxis(np.broadcast_to(values, samples.shape[1:]), -1, axis % axes)

    for sample, label in zip(samples, labels, strict=True):
        sample[...] = wave(7.3 if axes == 1 else 3.1, 0)
        corner = random.integers(size - length + 1, size=axes)
        corner[0] = random.integers(size - gap - length + 1)
        for turn, kind in enumerate((label, 1 - label)):
            box = tuple(
                slice(at, at + length) for at in corner + turn * gap * (np.arange(axes) == 0)
            )
            sample[box] = wave((3.1, 4.7)[kind] if axes == 1 else 3.1, 1 + kind)[box]
        # Shifting with wrap-around hides the bursts' own places, which would hint at the class.
        sample[...] = np.roll(sample, random.integers(size), 0)
    return 1.5 * design.strength * samples


def unrelated(labels: np.ndarray, design: Design, axes: int, random: Random) -> np.ndarray:
    """Waves that have nothing to do with the label."""
    return pitch(random.permutation(labels), design, axes, random)


GENERATORS: dict[str, tuple[str, Generator]] = {
    generator.__name__: (structure, generator)
    for structure, generators in {
        "global": (level, spread),
        "texture": (grain, pitch),
        "positional": (place,),
        "hierarchical": (order,),
        "inconclusive": (unrelated,),
    }.items()
    for generator in generators
}


def arrays_of(design: Design, axes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    labels = random.integers(
        2 if design.generator == "order" else design.classes, size=design.images
    )
    samples = GENERATORS[design.generator][1](labels, design, axes, random)
    return (samples + 0.2 * random.normal(size=samples.shape)).astype(np.float32), labels


def _each(values: np.ndarray, axes: int) -> np.ndarray:
    return values.reshape(-1, *(1,) * axes)


def _clouds(labels: np.ndarray, design: Design, axes: int, random: Random) -> np.ndarray:
    noise = random.normal(size=(len(labels), *(design.size,) * axes))
    field = gaussian_filter(noise, (0, *(design.scale / 3,) * axes), mode="wrap")
    return field / field.std()
