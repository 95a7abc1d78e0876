"""Telling a user's network from an edited one, so that no stale run is reused."""

import hashlib
import inspect
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

_LIBRARIES = ("torch", "torchvision", "timm", "builtins")


def network_digest(factory: Any, first: nn.Module, second: nn.Module, file_digest: str) -> str:
    """`first` and `second` come from two seeds. Weights that they share were loaded, not drawn."""
    texts = "\n".join([file_digest, repr(first), *_factory_texts(factory), *_layer_texts(first)])
    digest = hashlib.sha256(re.sub(r" at 0x\w+", "", texts).encode())
    others = second.state_dict()
    for key, value in first.state_dict().items():
        if isinstance(value, torch.Tensor) and not nn.parameter.is_lazy(value):
            digest.update(f"{key} {tuple(value.shape)}".encode())
            if key in others and torch.equal(value, others[key]):
                digest.update(value.cpu().half().numpy().tobytes())
    digest.update(repr([value.requires_grad for value in first.parameters()]).encode())
    return digest.hexdigest()


def is_library(part: Any) -> bool:
    module = getattr(part, "__module__", None) or ""
    return part is None or module.partition(".")[0] in _LIBRARIES


def _factory_texts(factory: Any) -> Iterator[str]:
    function = getattr(factory, "func", factory)  # Inside a functools.partial.
    yield _source_of(function)
    yield _plain([getattr(factory, "args", ()), list(getattr(factory, "keywords", {}).items())])
    if inspect.isfunction(function) and not is_library(function):
        scopes = inspect.getclosurevars(function)
        around = sorted({**scopes.nonlocals, **scopes.globals}.items())
        constants = [pair for pair in around if not isinstance(pair[1], list)]  # Such as a log.
        yield _plain([function.__defaults__, constants])


def _layer_texts(network: nn.Module) -> Iterator[str]:
    own = [module for module in network.modules() if not is_library(type(module))]
    yield from sorted({_source_of(kind) for module in own for kind in type(module).__mro__})
    for module in own:  # Settings, such as a scale or an activation, that no repr shows.
        yield _plain([item for item in vars(module).items() if not item[0].startswith("_")])


def _plain(value: Any) -> str:
    """Spell out numbers, texts and the names of functions. Other objects count as nothing."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_plain, value))}]"
    return (
        repr(value) if isinstance(value, float | int | str) else getattr(value, "__qualname__", "")
    )


def _source_of(part: Any) -> str:
    if is_library(part):
        return ""
    try:
        return inspect.getsource(part)
    except (OSError, TypeError):  # Typed at a prompt, where only the bytecode is left.
        members = vars(part).values() if inspect.isclass(part) else [part]
        codes = (member.__code__ for member in members if inspect.isfunction(member))
        return "".join(
            code.co_code.hex() + _plain([code.co_names, code.co_consts]) for code in codes
        )
