"""Users' own networks: naming them, checking them, and telling when they have changed."""

import hashlib
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from locascope.errors import InputError, describe
from locascope.networks.catalogue import Architecture, build_network, find_architecture
from locascope.networks.convolutional import Shape
from locascope.networks.factories import call_factory, create_timm, import_named
from locascope.seeds import seeded

Network = str | Architecture | Callable[..., nn.Module]

_SIGNATURE = "Write it as factory(image_shape, outputs), returning a new nn.Module."


@dataclass(frozen=True)
class _Builder:
    """Holds a name where it can, so that another process can import the factory afresh."""

    factory: str | Callable[..., nn.Module]

    def __call__(self, shape: Shape, outputs: int, width: float) -> nn.Module:
        if isinstance(self.factory, str) and self.factory.startswith("timm:"):
            sizes = {"in_chans": shape[0], "num_classes": outputs, "img_size": shape[1:]}
            return create_timm(self.factory.removeprefix("timm:"), **sizes)
        return call_factory(self.function(), shape, outputs)

    def function(self) -> Any:
        if not isinstance(self.factory, str):
            return self.factory
        return None if self.factory.startswith("timm:") else import_named(self.factory)


def architecture_of(network: Network) -> Architecture:
    """Take a catalogue name, `timm:NAME`, `module:factory`, `file.py:factory` or a callable."""
    if isinstance(network, Architecture) or (isinstance(network, str) and ":" not in network):
        return find_architecture(network)
    if isinstance(network, str):
        where, _, attribute = network.rpartition(":")
        if where.endswith(".py"):  # Named without its folder: a path is no part of a run.
            builder = _Builder(f"{Path(where).expanduser().absolute()}:{attribute}")
            return Architecture(f"{Path(where).name}:{attribute}", builder, code_digest="")
        return Architecture(network, _Builder(network), code_digest="")
    if isinstance(network, nn.Module):
        raise InputError(
            f"A study trains each run from new weights, so it needs a function that builds the "
            f"{type(network).__name__}, not the network itself. {_SIGNATURE}"
        )
    if not callable(network):
        raise InputError(f"A network is a name or a function that builds one, not {network!r}.")
    function = getattr(network, "func", network)  # Inside a functools.partial.
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    return Architecture(name, _Builder(network), code_digest="")


def checked(architecture: Architecture, shape: Shape, outputs: int) -> Architecture:
    """Try a user's network on a batch, and return it with the digest of its code and weights."""
    if not isinstance(architecture.build, _Builder):
        return architecture
    name = f"The network {architecture.name!r}"
    try:
        first, second = (build_network(architecture, shape, outputs, seed=seed) for seed in (0, 1))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} could not be built ({describe(error)}). {_SIGNATURE}") from error
    if not isinstance(first, nn.Module):
        raise InputError(f"{name} returned a {type(first).__name__}. {_SIGNATURE}")
    trained = [value for value in first.parameters() if value.requires_grad]
    if {id(value) for value in trained} & {id(value) for value in second.parameters()}:
        raise InputError(
            f"{name} returns the same weights on every call, so runs would train each other. "
            "Create the layers inside the factory, or return a copy.deepcopy."
        )
    digest = _digest(architecture.build.function(), first, second)
    _check_batch(name, first, shape, outputs)
    return replace(architecture, code_digest=digest)


def _check_batch(name: str, network: nn.Module, shape: Shape, outputs: int) -> None:
    try:
        with seeded("check"):
            result = network.cpu().train()(torch.randn(2, *shape))
    except Exception as error:
        raise InputError(
            f"{name} failed on a float32 batch of shape {(2, *shape)} ({describe(error)}). Make "
            f"it take {shape[0]} channels of {shape[1]}x{shape[2]}, or load the data at its size."
        ) from error
    if not isinstance(result, torch.Tensor):
        raise InputError(f"{name} returns a {type(result).__name__}. Return only the logits.")
    if result.shape != (2, outputs):
        raise InputError(
            f"{name} returns the shape {tuple(result.shape)} for 2 images, but the task needs "
            f"{(2, outputs)}. Size its last layer by the `outputs` that the factory is given."
        )
    if not result.requires_grad:
        raise InputError(f"{name} has no trainable path to its output. Unfreeze some layer.")
    if not result.isfinite().all():
        raise InputError(
            f"{name} returns NaN or infinity before training. Check its first weights."
        )
    if (result >= 0).all() and outputs > 1 and (result.sum(1) - 1).abs().max() < 1e-5:
        raise InputError(
            f"{name} returns probabilities. Remove its softmax: the loss takes logits."
        )


def _digest(factory: Any, first: nn.Module, second: nn.Module) -> str:
    """Cover the layers, the user's source code, and weights that are loaded and not drawn."""
    digest = hashlib.sha256(re.sub(r" at 0x\w+", "", repr(first)).encode())
    kinds = {type(module) for module in first.modules()}
    own = [kind for kind in kinds if not kind.__module__.startswith(("torch", "timm."))]
    for code in sorted(_source_of(part) for part in (getattr(factory, "func", factory), *own)):
        digest.update(code.encode())
    # Plain settings, such as a scale passed to the constructor, show in neither of those.
    for module in first.modules():
        if type(module) in own:
            settings = [(k, v) for k, v in vars(module).items() if isinstance(v, float | int | str)]
            digest.update(repr(settings).encode())
    others = second.state_dict()
    for key, value in first.state_dict().items():
        if isinstance(value, torch.Tensor) and not nn.parameter.is_lazy(value):
            digest.update(f"{key} {tuple(value.shape)}".encode())
            if key in others and torch.equal(value, others[key]):
                digest.update(value.cpu().half().numpy().tobytes())
    digest.update(repr([value.requires_grad for value in first.parameters()]).encode())
    return digest.hexdigest()


def _source_of(part: Any) -> str:
    if part is None or getattr(part, "__module__", "").startswith(("torch", "timm.")):
        return ""
    try:
        return inspect.getsource(part)
    except (OSError, TypeError):  # Typed at a prompt, where only the bytecode is left.
        code = getattr(getattr(part, "forward", part), "__code__", None)
        return "" if code is None else code.co_code.hex() + repr(code.co_names)
