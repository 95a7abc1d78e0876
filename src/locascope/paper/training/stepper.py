"""One step of training in plain PyTorch: the seam that the fast paths sit behind."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from locascope.paper.training.recipe import Recipe
from locascope.support.apple import avoid_mps_faults

Loss = Callable[[Tensor, Tensor], Tensor]


def frozen_layers(network: nn.Module) -> list[nn.Module]:
    """Return the layers that were put in evaluation mode alone, as a frozen batch norm is."""
    return [layer for layer in network.modules() if network.training and not layer.training]


def set_mode(network: nn.Module, frozen: list[nn.Module], *, training: bool) -> None:
    network.train(training)
    for layer in frozen:
        layer.training = False


class Stepper:
    """Trains any module with a stock optimiser. It is the plain twin of every fast path."""

    path = "plain"  # As a run records it.

    def __init__(
        self, network: nn.Module, loss: Loss, recipe: Recipe, device: torch.device, precision: str
    ) -> None:
        self.network, self.loss, self.recipe = network.to(device), loss, recipe
        self.device, self.precision = device, precision
        if device.type == "mps":
            avoid_mps_faults(self.network)
        self._frozen = frozen_layers(network)
        self.optimizer = self._new_optimizer()

    def step(self, inputs: Tensor, targets: Tensor, rate: float) -> Tensor:
        """Update the weights on one batch, and return its loss without waiting for the device."""
        self.optimizer.param_groups[0]["lr"] = rate
        return self._descend(inputs, targets)

    @torch.no_grad()
    def predict(self, inputs: Tensor) -> Tensor:
        """Return (N, outputs) for (N, C, H, W) inputs."""
        return self._forward(inputs, training=False)

    def tensors(self) -> dict[str, Tensor]:
        """Return the live weights and buffers, by their names in the plain network."""
        return self.network.state_dict(keep_vars=True)

    def weights(self, initial: Callable[[], nn.Module]) -> dict[str, Tensor]:
        """Return the state dict of the plain network. `initial` builds it as it began."""
        return self.network.state_dict()

    def state(self) -> dict[str, Tensor]:
        """Return all that training changes, in a form that any device's stepper can restore."""
        state: dict[str, Tensor] = {}
        for name, value in self.tensors().items():
            slots = {"value": value, **self.optimizer.state.get(value, {})}
            state |= {f"{slot}/{name}": held for slot, held in slots.items() if held is not None}
        return state

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor]) -> None:
        live = self.tensors()
        for key, saved in state.items():
            slot, name = key.split("/", 1)
            if slot == "value":
                live[name].copy_(saved)
            elif slot == "step":
                home = self.device if self.optimizer.defaults.get("fused") else "cpu"
                self.optimizer.state[live[name]][slot] = saved.to(home, copy=True)
            else:  # Fused optimisers walk memory, so a slot must be laid out like its weight.
                slots = self.optimizer.state[live[name]]
                slots.setdefault(slot, torch.empty_like(live[name])).copy_(saved)

    def _new_optimizer(self, **options: Any) -> torch.optim.Optimizer:
        recipe = self.recipe
        parameters = [value for value in self.network.parameters() if value.requires_grad]
        options = {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay} | options
        if recipe.optimizer == "adamw":
            return torch.optim.AdamW(parameters, **options)
        nesterov = recipe.nesterov and recipe.momentum > 0
        return torch.optim.SGD(parameters, momentum=recipe.momentum, nesterov=nesterov, **options)

    def _descend(self, inputs: Tensor, targets: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.loss(self._forward(inputs, training=True), targets)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def _forward(self, inputs: Tensor, *, training: bool) -> Tensor:
        if self.network.training != training:
            set_mode(self.network, self._frozen, training=training)
        if self.precision != "bfloat16":
            return self.network(inputs)
        with torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False):
            return self.network(inputs).float()
