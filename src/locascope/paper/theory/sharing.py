"""Section 1's conjecture: given locality, does a network learn to share its weights?"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from locascope.data.loaded import refuse_tags
from locascope.loading import load_data
from locascope.paper.networks.catalogue import Architecture
from locascope.paper.networks.convolutional import Shape
from locascope.paper.networks.local import local_net
from locascope.paper.runs.job import job_for
from locascope.paper.runs.plan import Plan, normalization_of
from locascope.paper.theory.likeness import layer_likeness
from locascope.paper.theory.sharing_report import report as report
from locascope.paper.training.recipe import Recipe
from locascope.support.errors import InputError
from locascope.views.fixed import gather

# The longest shift as a share of the side, and the weight decay. Without a strong one, filters keep
# most of their random beginning, which hides what they learn.
ARMS = {
    "no-shifts": (0.0, 1.0),
    "small-shifts": (0.125, 1.0),
    "any-shift": (0.5, 1.0),
    "small-shifts-no-decay": (0.125, 0.0),
}
_SMALLEST_SIDE = 8


class Shifted(nn.Module):
    """In training, moves (N, C, H, W) images at random. What leaves one side enters the other."""

    def __init__(self, reach: float) -> None:
        super().__init__()
        self.reach = reach

    def forward(self, images: Tensor) -> Tensor:
        if not (self.training and self.reach):
            return images
        count, _, height, width = images.shape

        def moved(side: int) -> Tensor:
            most = round(self.reach * side)
            shifts = torch.randint(-most, min(most + 1, side - most), (count, 1))
            return ((torch.arange(side) + shifts) % side).to(images.device)

        sources = moved(height)[:, :, None] * width + moved(width)[:, None]
        return gather(images, sources.view(count, 1, -1))


def _build(reach: float, shape: Shape, outputs: int, width: float) -> nn.Module:
    return nn.Sequential(Shifted(reach), *local_net(shape, outputs, width))


def _first_layer_likeness(shape: Shape, tensors: Mapping[str, Tensor]) -> dict[str, float]:
    banks = tensors["1.weight"].detach().cpu().unflatten(0, ((shape[1] + 1) // 2, -1))
    return layer_likeness(banks[1:-1, 1:-1].numpy())  # The rim sees padding.


def plan(data: Any, epochs: int, seeds: int) -> Plan:
    """The arms of a seed begin with the same weights."""
    data = load_data(data)
    refuse_tags(data.target, "This experiment")
    if min(data.shape[1:]) < _SMALLEST_SIDE:
        raise InputError(
            f"Comparing positions needs images of at least {_SMALLEST_SIDE} pixels a side, but "
            f"{data.name} has {min(data.shape[1:])}. Load it larger."
        )
    mean, std = normalization_of(data)
    recipe = Recipe(
        epochs=epochs,
        optimizer="adamw",  # An untied weight gets only one position's share of the gradient.
        learning_rate=0.003,
        schedule="cosine",
        augment=False,
        mean=tuple(mean),
        std=tuple(std),
        precision="float32",
    )
    watch = partial(_first_layer_likeness, data.shape)
    jobs = [
        job_for(
            Architecture(name, partial(_build, reach), has_fast_path=True, watch=watch),
            task="regression" if data.outline.numeric else "object",
            seed=seed,
            recipe=replace(recipe, weight_decay=decay),
            data=data.fingerprint,
        )
        for seed in range(seeds)
        for name, (reach, decay) in ARMS.items()
    ]
    return Plan(jobs, {jobs[0].data_key: data})
