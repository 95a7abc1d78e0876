"""Random functions of the three kinds in the paper's Figure 1, as datasets."""

import math

import torch
from torch import Tensor

from locascope.data.loaded import Data, Split
from locascope.support.seeds import generator_for

KINDS = ("global", "order-1", "binary-tree")
TRAIN, TEST = 16_384, 4_096
MEAN, STD = 0.5, 0.29  # Of a variable that is uniform from 0 to 1.

_WAVES = 6


def function_values(kind: str, variables: Tensor, seed: int) -> Tensor:
    """Return (N,) for (N, D) variables with unit variance, where D is a power of two.

    Every kind is built of random smooth functions of two arguments. `order-1` sums one for each
    neighbouring pair. `global` does so after a random rotation, so it is as complex but has no
    locality. `binary-tree` combines pairs level by level. Each is standardised over the N points.
    """
    count = variables.shape[1]
    generator = generator_for("function", kind, count, seed)
    if kind == "global":
        directions = torch.randn(count, count, generator=generator, dtype=variables.dtype)
        left, _, right = torch.linalg.svd(directions)
        variables = variables @ left @ right  # The nearest rotation, whatever signs the SVD chose.
    levels, values = count.bit_length() - 1 if kind == "binary-tree" else 1, variables
    for _ in range(levels):
        # Slopes multiply along a tree. Gentler waves keep a deep one from turning into noise.
        values = _combine_pairs(values, levels**-0.5, generator)
    return _standardised(values.sum(1))


def function_data(kind: str, variables: int, samples: int, seed: int) -> Data:
    """Return the points as uint8 (N, 1, 1, variables) images, with the function as their target.

    The training samples are repeated to fill an epoch, so that every run takes as many steps.
    """
    generator = generator_for("variables", variables, seed)
    points = torch.randint(256, (TRAIN + TEST, variables), generator=generator, dtype=torch.uint8)
    values = function_values(kind, (points.double() / 255 - MEAN) / STD, seed)
    # Rounded, since the targets enter a run's identity and must agree between machines.
    images, targets = points[:, None, None], values.round(decimals=4).float()[:, None]
    chosen = torch.arange(TRAIN) % samples
    return Data(
        name=f"{kind} function of {variables} variables",
        train=Split(images[chosen], targets[chosen]),
        test=Split(images[TRAIN:], targets[TRAIN:]),
        targets=["value"],
    )


def _combine_pairs(values: Tensor, frequency: float, generator: torch.Generator) -> Tensor:
    """Turn (N, 2 K) into (N, K). Each pair has its own sum of random plane waves."""
    pairs = values.unflatten(1, (-1, 2))
    shape, dtype = (pairs.shape[1], _WAVES), values.dtype
    frequencies = frequency * torch.randn(*shape, 2, generator=generator, dtype=dtype)
    phases = 2 * math.pi * torch.rand(shape, generator=generator, dtype=dtype)
    angles = torch.einsum("nka,kwa->nkw", pairs, frequencies) + phases
    return _standardised(angles.sin().sum(2))


def _standardised(values: Tensor) -> Tensor:
    return (values - values.mean(0)) / values.std(0)
