"""A user's function of a batch, which may wrap a network that lies on a GPU."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_MAY_MIX = ("to", "type_as", "copy_", "__getitem__", "__setitem__")


class _MixedDevicesError(Exception):
    def __init__(self, device: torch.device) -> None:
        self.device = device


class _WatchingDevices(TorchFunctionMode):
    """It stops the first operation in which values on the CPU meet values elsewhere."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        given = (*args, *(kwargs or {}).values())
        devices = {own.device for own in given if isinstance(own, Tensor) and own.ndim}
        if len(devices) > 1 and getattr(func, "__name__", "") not in _MAY_MIX:
            raise _MixedDevicesError(next(own for own in devices if own.type != "cpu"))
        return func(*args, **(kwargs or {}))


def on_its_device(function: Callable[[Tensor], Any]) -> Callable[[Tensor], Any]:
    """It gets batches on the CPU, unless its first call shows that it needs them elsewhere."""
    device: torch.device | None = None

    def run(batch: Tensor) -> Any:
        nonlocal device
        if device is None:
            try:
                with _WatchingDevices():
                    returned = function(batch)
            except _MixedDevicesError as mixed:
                device = mixed.device
            else:
                device = batch.device
                return returned
        return function(batch.to(device))

    return run
