"""Choosing between the plain and the fast stepper, and the precision."""

import torch
from torch import nn

from locascope.paper.networks.catalogue import Architecture
from locascope.paper.networks.convolutional import Shape
from locascope.paper.training.fast.stepper import FastStepper
from locascope.paper.training.objectives import Objective
from locascope.paper.training.recipe import Recipe
from locascope.paper.training.stepper import Stepper
from locascope.support.devices import has_bfloat16


def stepper_for(
    network: nn.Module,
    architecture: Architecture,
    objective: Objective,
    recipe: Recipe,
    *,
    shape: Shape,
    device: torch.device,
) -> Stepper:
    fast = recipe.fast and architecture.has_fast_path and len(shape) == 3
    precision = recipe.precision
    if precision == "auto":
        # Squared errors get smaller than bfloat16 resolves.
        suits = fast and objective.metric == "accuracy" and has_bfloat16(device)
        precision = "bfloat16" if suits else "float32"
    if fast:
        return FastStepper(network, objective.loss, recipe, device, precision, shape=shape)
    return Stepper(network, objective.loss, recipe, device, precision)
