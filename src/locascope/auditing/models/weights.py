"""Interpretation a user's weights, without running anything that the file names."""

import pickle
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from locascope.support.errors import InputError, describe
from locascope.support.text import listed

Weights = dict[str, Tensor]

# Pickles make these values by a call. They are not called here either, but are no cause to refuse.
_VALUES = re.compile(
    r"numpy\.(dtype|.*multiarray\.(scalar|_reconstruct))|pathlib\..*Path|datetime\..*"
    r"|collections\.(defaultdict|deque)|builtins\.(frozenset|range|slice)"
)


def read_weights(path: Path) -> Weights:
    """Return every tensor in the file, under the keys that lead to it, joined by dots."""
    if not path.is_file():
        raise InputError(f"There is no file of weights {path}. Check the path.")
    try:
        stored = load_file(path) if path.suffix == ".safetensors" else _unpickled(path)
        if weights := dict(_tensors_in(stored)):
            return weights
        raise pickle.UnpicklingError
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is no state dict, and loading its Python objects could run code. Save the "
            "weights alone: torch.save(model.state_dict(), path)."
        ) from error
    except Exception as error:  # Each format has errors of its own.
        raise InputError(f"Cannot read {path} ({describe(error)}). Save it again.") from error


def belonging_to(network: nn.Module, weights: Weights) -> Weights:
    """Take off whichever prefix leaves most of the network's own keys. The first wins a tie."""
    own = network.state_dict().keys()
    prefixes = dict.fromkeys(
        key[:end]
        for key in weights
        for end in (0, *(dot.end() for dot in re.finditer(r"\.", key)))
        if key[end:] in own
    )
    prefix = max(prefixes, key=lambda p: sum(p + key in weights for key in own), default="")
    return {key.removeprefix(prefix): v for key, v in weights.items() if key.startswith(prefix)}


def load_into(network: nn.Module, weights: Weights, name: str) -> None:
    """Tensors beside the network's parts, such as a loss's or an optimiser's, are ignored."""
    own = network.state_dict()
    parts = {key.partition(".")[0] for key in own}
    weights = {
        key: value
        for key, value in belonging_to(network, weights).items()
        if key.partition(".")[0] in parts or key.partition(".")[0].isdecimal()
    }
    odd = [
        key
        for key in own.keys() | weights.keys()
        if getattr(own.get(key), "shape", 0) != getattr(weights.get(key), "shape", 1)
    ]
    if odd := sorted(key for key in odd if not key.endswith("num_batches_tracked")):
        raise InputError(
            f"The weights do not fit {name}: they differ in {listed(odd, 3)}. Name the model that "
            "they are of."
        )
    network.load_state_dict(weights, strict=False)


def _unpickled(path: Path) -> Any:
    """Settings and scores are often stored beside weights. Each becomes an empty stand-in."""
    find = torch.serialization.get_unsafe_globals_in_checkpoint
    names = find(path) if zipfile.is_zipfile(path) else []
    with torch.serialization.safe_globals([(_stand_in(name), name) for name in names]):
        return torch.load(path, "cpu", weights_only=True)


def _stand_in(name: str) -> type:
    class StandIn:
        def __new__(cls, *arguments: Any) -> "StandIn":
            return super().__new__(cls)

        def __init__(self, *arguments: Any) -> None:
            if not _VALUES.fullmatch(name):
                raise pickle.UnpicklingError(f"It would call {name}.")

        def __setstate__(self, state: Any) -> None:
            pass

    return StandIn


def _tensors_in(stored: Any, path: str = "") -> Iterator[tuple[str, Tensor]]:
    if isinstance(stored, Tensor) and path:
        yield path[:-1], stored
    elif isinstance(stored, Mapping):
        for key, value in stored.items():
            yield from _tensors_in(value, f"{path}{key}.")
