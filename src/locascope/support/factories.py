"""Finding a user's factory by name, and calling it the way its signature asks."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from locascope.support.errors import InputError, describe, suggestion
from locascope.support.files import json_digest

_SHAPE_NAMES = ("image_shape", "input_shape", "shape")
_CHANNEL_NAMES = ("channels", "in_channels", "in_chans", "num_channels", "input_channels")
_OUTPUT_NAMES = ("outputs", "num_classes", "n_classes", "classes", "num_outputs", "out_features")


def import_named(name: str) -> Any:
    """Return the object called `module:name` or `file.py:name`."""
    where, _, attribute = name.rpartition(":")
    if where.endswith(".py") and not Path(where).is_file():
        raise InputError(f"There is no file {where!r} for the network {name!r}. Check the path.")
    try:
        found: Any = _import_file(Path(where)) if where.endswith(".py") else _import_module(where)
    except Exception as error:
        raise InputError(f"Importing {where} failed ({describe(error)}). Mend that.") from error
    for part in attribute.split("."):
        if not hasattr(found, part):
            raise InputError(f"{where} has no {attribute!r}.{suggestion(part, dir(found))}")
        found = getattr(found, part)
    return found


def call_factory(factory: Callable[..., Any], shape: tuple[int, ...], outputs: int) -> Any:
    """Pass the shape, channels and outputs by name, or else as (image_shape, outputs)."""
    known: dict[str, Any] = dict.fromkeys(_SHAPE_NAMES, shape)
    known |= dict.fromkeys(_CHANNEL_NAMES, shape[0]) | dict.fromkeys(_OUTPUT_NAMES, outputs)
    parameters = inspect.signature(factory).parameters.values()
    plain = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    required = [p for p in plain if p.default is p.empty]
    if any(p.name not in known or p.kind is p.POSITIONAL_ONLY for p in required):
        return factory(outputs) if len(required) == 1 else factory(shape, outputs)
    arguments = {p.name: known[p.name] for p in plain if p.name in known}
    if not arguments and any(p.kind is p.VAR_KEYWORD for p in parameters):
        arguments = {"num_classes": outputs}  # As torchvision's factories take it.
    return factory(**arguments)


def create_timm(name: str, **options: Any) -> Any:
    import timm

    if ":" not in name and not timm.is_model(name):
        raise InputError(f"timm has no model {name!r}.{suggestion(name, timm.list_models())}")
    try:
        return timm.create_model(name, **options)
    except TypeError:  # Only the models that depend on the image size take these.
        general = {key: value for key, value in options.items() if not key.endswith("img_size")}
        if general == options:
            raise
        return timm.create_model(name, **general)


def _import_module(name: str) -> ModuleType:
    if "" not in sys.path:
        sys.path.append("")  # An installed command does not look in the current folder by itself.
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    path, source = path.resolve(), path.read_bytes()
    name = f"{path.stem}_{json_digest([str(path), source.hex()])[:8]}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # The file may import its neighbours.
        specification = importlib.util.spec_from_file_location(name, path)
        assert specification is not None
        module = sys.modules[name] = importlib.util.module_from_spec(specification)
        try:  # Not through the loader, whose bytecode cache can miss a quick edit.
            exec(compile(source, path, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
