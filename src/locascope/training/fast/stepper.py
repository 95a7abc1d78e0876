"""The fast twin of `Stepper`, for plain chains of layers such as the paper's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from locascope.networks.convolutional import Shape
from locascope.training.fast import rewrite
from locascope.training.fast.graphs import GraphedStep
from locascope.training.fast.tiled import TiledLinear
from locascope.training.recipe import Recipe
from locascope.training.stepper import Loss, Stepper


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
        convolutional = any(isinstance(layer, nn.Conv2d) for layer in network.modules())
        self._layout = torch.channels_last if convolutional else torch.contiguous_format
        layers = rewrite.pool_before_relu(rewrite.chain_of(network))
        for layer in layers.values():
            layer.to(memory_format=torch.channels_last)
        if sgd:
            layers = rewrite.fold_pool(layers, shape)
        if device.type == "cpu":
            layers = rewrite.use_winograd(layers, shape, products)
        self._settings: dict[str, Any] = {}  # The tiles' copy of the optimiser's settings.
        if device.type == "cpu" and sgd:
            layers = rewrite.use_tiles(layers, self._settings, products)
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
