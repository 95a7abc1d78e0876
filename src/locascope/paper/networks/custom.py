"""Users' own networks: naming them, checking them, and telling when they have changed."""

import hashlib
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from locascope.paper.networks.catalogue import Architecture, build_network, find_architecture
from locascope.paper.networks.convolutional import Shape
from locascope.paper.networks.digest import is_library, network_digest
from locascope.support.errors import InputError, describe, names_in
from locascope.support.factories import call_factory, create_timm, import_named
from locascope.support.seeds import seeded
from locascope.support.text import sides_text

Network = str | Architecture | Callable[..., nn.Module]

_SIGNATURE = "Write it as factory(image_shape, outputs), returning a new nn.Module."


@dataclass(frozen=True)
class _Builder:
    """Holds a name where it can, so that another process can import the factory afresh."""

    factory: str | Callable[..., nn.Module]
    checked_file: str | None = None  # The digest that its file had when the study began.

    def __call__(self, shape: Shape, outputs: int, width: float) -> nn.Module:
        if self.checked_file not in (None, self.file_digest()):
            raise InputError(f"{self.factory} was edited after the study began. Run it again.")
        if isinstance(self.factory, str) and self.factory.startswith("timm:"):
            sizes = {"in_chans": shape[0], "num_classes": outputs, "img_size": shape[1:]}
            return create_timm(self.factory.removeprefix("timm:"), **sizes)
        return call_factory(self.function(), shape, outputs)

    def file_digest(self) -> str:
        """Cover the whole file of a named factory. A script's would change with the study."""
        if not isinstance(self.factory, str) or is_library(self.function()):
            return ""
        where = self.factory.rpartition(":")[0]
        path = where if where.endswith(".py") else inspect.getfile(sys.modules[where])
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()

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
        architecture.check_takes(shape)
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
    builder = replace(architecture.build, checked_file=(file := architecture.build.file_digest()))
    digest = network_digest(builder.function(), first, second, file)
    _check_batch(name, first, shape, outputs)
    return replace(architecture, build=builder, code_digest=digest)


def _check_batch(name: str, network: nn.Module, shape: Shape, outputs: int) -> None:
    try:
        with seeded("check"):
            result = network.cpu().train()(torch.randn(2, *shape))
    except Exception as error:
        raise InputError(
            f"{name} failed on a float32 batch of shape {(2, *shape)} ({describe(error)}). Make "
            f"it take {shape[0]} channels of {sides_text(shape[1:])}, or load the data at its size."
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


def architectures_in(networks: Any) -> list[Architecture]:
    """A mapping gives each network a name of the user's choice."""
    if isinstance(networks, Mapping) and networks:
        return [architecture_of(net).renamed(str(name)) for name, net in networks.items()]
    architectures = [architecture_of(network) for network in names_in("network", networks)]
    seen: Counter[str] = Counter()
    for index, architecture in enumerate(architectures):
        seen[architecture.name] += 1
        if (count := seen[architecture.name]) > 1:  # Such as two lambdas.
            architectures[index] = architecture.renamed(f"{architecture.name}-{count}")
    return architectures
