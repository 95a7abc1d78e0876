"""From what a user names or hands over to a `AuditedModel`."""

import copy
import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from locascope.auditing.models import libraries
from locascope.auditing.models.functions import on_its_device
from locascope.auditing.models.model import AuditedModel, with_decisions
from locascope.auditing.models.onnx import from_onnx
from locascope.auditing.models.weights import Weights, load_into, read_weights
from locascope.model.model import Model, load_model
from locascope.support.errors import InputError, describe
from locascope.support.factories import import_named
from locascope.views.view import Size

_CPU = torch.device("cpu")


def open_model(
    model: Any,
    size: Size | None = None,
    weights: str | os.PathLike[str] | None = None,
    class_names: Sequence[str] | None = None,
    device: torch.device = _CPU,
    axes: int = 2,
    bands: int = 3,
) -> AuditedModel:
    """Arguments that are given override what a model says of itself. The last are the data's."""
    model = os.fspath(model) if isinstance(model, os.PathLike) else model
    stored = None if weights is None else read_weights(Path(weights).expanduser())
    if isinstance(model, str) and model.lower().endswith(".onnx") and weights is None:
        found = from_onnx(Path(model).expanduser(), axes, bands)
    else:
        found = (_named if isinstance(model, str) else _given)(model, size, stored, device)
    if size and found.size not in (None, size):
        raise InputError(f"{found.name} takes only its own size, {found.size}. Leave --size out.")
    known = found.known_classes if class_names is None else [[str(name)] for name in class_names]
    is_tuned = found.is_tuned or stored is not None
    return replace(
        found, size=found.size or size or found.own_size, known_classes=known, is_tuned=is_tuned
    )


def _named(
    name: str, size: Size | None, weights: Weights | None, device: torch.device
) -> AuditedModel:
    if name.startswith(("timm:", "timm/")):
        return libraries.from_timm(name, size, weights, device)
    if name.startswith("torchvision:"):
        return libraries.from_torchvision(name, size, weights, device)
    if name.startswith("hf:") or Path(name, "config.json").expanduser().is_file():
        return libraries.from_transformers(name, weights, device)
    if name.lower().endswith(".safetensors") and weights is None:
        return _own(load_model(name).to(device), Path(name).name)
    if ":" not in name:
        raise InputError(
            f"{name!r} names no trained model. Give timm:NAME, torchvision:NAME, hf:OWNER/NAME, a "
            "folder that save_pretrained wrote, an .onnx file, or file.py:factory. A file of "
            "weights goes with one of those, as --weights."
        )
    return _given(import_named(name), size, weights, device, name)


def _given(
    model: Any, size: Size | None, weights: Weights | None, device: torch.device, name: str = ""
) -> AuditedModel:
    if isinstance(model, Model) and weights is None:
        return _own(model, name or "the fitted model")
    name = name or getattr(model, "__name__", type(model).__name__)
    if callable(model) and not isinstance(model, nn.Module) and _needs_no_arguments(model):
        try:
            model = model()
        except Exception as error:
            raise InputError(f"{name} could not be loaded ({describe(error)}).") from error
    if isinstance(model, nn.Module):
        network = copy.deepcopy(model)  # The user's own stays as it is.
        if weights is not None:
            load_into(network, weights, name)
        return replace(libraries.from_module(network, name, size, device), is_tuned=True)
    if not callable(model) or weights is not None:
        others = ", or a function from a batch to outputs" * (weights is None)
        raise InputError(f"{name} is a {type(model).__name__}. Give an nn.Module{others}.")
    return AuditedModel(
        name=name, run=on_its_device(model), known_classes=libraries.names_on(model)
    )


def _own(model: Model, name: str) -> AuditedModel:
    schema, head = model.schema, model.head

    def run(batch: Tensor) -> Tensor:
        outputs = model.unchecked(batch)
        answers = head.answers(outputs).cpu().numpy(), head.labels(outputs).cpu().numpy()
        return torch.from_numpy(with_decisions(head.kind, *answers))

    return AuditedModel(
        name=name,
        run=run,
        channels=schema.channels,
        known_classes=[[own] for own in model.classes] or None,
        takes_own_units=True,
        own_size=schema.size,
        rate=schema.rate,
    )


def _needs_no_arguments(function: Callable[..., Any]) -> bool:
    """Tell a factory from a function of a batch."""
    try:
        signature = inspect.signature(function)
        signature.bind()
    except (TypeError, ValueError):
        return False
    return not any(p.kind is p.VAR_POSITIONAL for p in signature.parameters.values())
