"""The fast twin of `Stepper`, for plain chains of layers such as the paper's."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from locascope.paper.networks.convolutional import Shape
from locascope.paper.training.fast import rewrite
from locascope.paper.training.fast.graphs import GraphedStep
from locascope.paper.training.fast.kernels import has_kernels
from locascope.paper.training.fast.tiled import SgdSettings, TiledLinear
from locascope.paper.training.recipe import Recipe
from locascope.paper.training.stepper import Loss, Stepper

_IS_MAC = sys.platform == "darwin"


class FastStepper(Stepper):
    """Takes over `network`, an `nn.Sequential` on the CPU, and computes the same updates."""

    def __init__(
        self,
        network: nn.Module,
        loss: Loss,
        recipe: Recipe,
        device: torch.device,
        precision: str,
        *,
        shape: Shape,
    ) -> None:
        sgd = recipe.optimizer == "sgd"
        products = torch.bfloat16 if precision == "bfloat16" else next(network.parameters()).dtype
        layers = rewrite.pool_before_relu(rewrite.chain_of(network))
        for layer in layers.values():
            layer.to(memory_format=torch.channels_last)
        if sgd:
            layers = rewrite.fold_pool(layers, shape)
        self._settings: dict[str, Any] = {}  # The tiles' copy of the optimiser's settings.
        if device.type == "cpu":
            layers = _for_cpu(layers, shape, recipe, products, self._settings)
        is_compiled = any(".kernels." in type(layer).__module__ for layer in layers.values())
        self.path = "kernels" if is_compiled else "fast"
        is_stock = isinstance(next(iter(layers.values())), nn.Conv2d)
        self._layout = torch.channels_last if is_stock else torch.contiguous_format
        self._layers = layers
        super().__init__(nn.Sequential(*layers.values()), loss, recipe, device, precision)
        self._settings |= self.optimizer.defaults
        for layer in layers.values():
            if isinstance(layer, TiledLinear):  # So that it is saved like any other momentum.
                self.optimizer.state[layer.weight] = {"momentum_buffer": layer.velocity}

        self._graphed = None
        # Other layers may wait for the device, which a graph cannot record.
        stock = all(type(layer).__module__.startswith("torch.") for layer in network.modules())
        if device.type == "cuda" and sgd and stock:
            self._rate = torch.zeros((), device=device)  # A graph would freeze a Python number.
            self._graphed = GraphedStep(self._descend, recipe.batch_size)

    def step(self, inputs: Tensor, targets: Tensor, rate: float) -> Tensor:
        if self._graphed is not None:
            self.optimizer.param_groups[0]["lr"] = self._rate.fill_(rate)
            return self._graphed(inputs, targets)
        self._settings["lr"] = rate
        return super().step(inputs, targets, rate)

    def tensors(self) -> dict[str, Tensor]:
        parts = (
            part.state_dict(prefix=f"{n}.", keep_vars=True) for n, part in self._layers.items()
        )
        return {name: value for part in parts for name, value in part.items()}

    def weights(self, initial: Callable[[], nn.Module]) -> dict[str, Tensor]:
        return rewrite.plain_weights(self._layers, initial)

    def _new_optimizer(self, **options: Any) -> torch.optim.Optimizer:
        return super()._new_optimizer(fused=True, **options)

    def _forward(self, inputs: Tensor, *, training: bool) -> Tensor:
        return super()._forward(inputs.contiguous(memory_format=self._layout), training=training)


def _for_cpu(
    layers: rewrite.Layers,
    shape: Shape,
    recipe: Recipe,
    products: torch.dtype,
    settings: SgdSettings,
) -> rewrite.Layers:
    sizes = rewrite.map_sizes(layers, shape)
    if recipe.batch_size >= rewrite.LANE_IMAGES and has_kernels():
        layers = rewrite.use_lanes(layers)
    layers = rewrite.use_winograd(layers, sizes, products)
    if recipe.optimizer != "sgd":
        return layers
    # The library's products can use hardware that the kernel cannot: bfloat16, Apple's matrix unit.
    compiled = products != torch.bfloat16 and not _IS_MAC and has_kernels()
    return rewrite.use_tiles(layers, settings, products, compiled=compiled)
