"""Reading a user's weights, without running anything that the file names."""

import pickle
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from locascope.support.errors import InputError, describe
from locascope.support.text import listed

_WRAPPERS = ("state_dict", "model_state_dict", "model")  # Where checkpoints keep the weights.
_PREFIXES = ("module.", "_orig_mod.", "model.")  # From DataParallel, compile and Lightning.


def read_weights(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise InputError(f"There is no file of weights {path}. Check the path.")
    try:
        stored = (
            load_file(path)
            if path.suffix == ".safetensors"
            else torch.load(path, "cpu", weights_only=True)
        )
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} holds Python objects, and loading those could run code. Save the weights "
            "alone: torch.save(model.state_dict(), path)."
        ) from error
    except Exception as error:  # Each format has errors of its own.
        raise InputError(f"Cannot read {path} ({describe(error)}). Save it again.") from error
    for key in _WRAPPERS:
        stored = (
            stored[key]
            if isinstance(stored, dict) and isinstance(stored.get(key), dict)
            else stored
        )
    if not isinstance(stored, dict) or not all(isinstance(v, Tensor) for v in stored.values()):
        raise InputError(
            f"{path} is no state dict. Save one: torch.save(model.state_dict(), path)."
        )
    return stored


def without_prefixes(weights: dict[str, Tensor], network: nn.Module) -> dict[str, Tensor]:
    for prefix in _PREFIXES * 2:
        if not weights.keys() & network.state_dict().keys():
            weights = {key.removeprefix(prefix): value for key, value in weights.items()}
    return weights


def load_into(network: nn.Module, weights: dict[str, Tensor], name: str) -> None:
    weights, own = without_prefixes(weights, network), network.state_dict()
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
