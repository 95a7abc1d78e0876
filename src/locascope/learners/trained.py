"""A trained model, with the preprocessing that it expects and the classes that it knows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from torch import nn

from locascope.data.options import working_size
from locascope.networks.factories import create_timm, import_named
from locascope.support.errors import InputError, describe
from locascope.training.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    network: nn.Module
    size: tuple[int, int]
    channels: int | None
    mean: tuple[float, ...]
    std: tuple[float, ...]
    crop_share: float | None  # Of the resized image's side. None resizes the whole image.
    resampling: Image.Resampling
    known_classes: list[list[str]] | None  # The names that each output goes by.

    def fitted(self, pixels: np.ndarray) -> np.ndarray:
        """Turn (H, W, C) into (C, *size), as the model's own evaluation does."""
        (height, width), (rows, columns) = self.size, pixels.shape[:2]
        scaled = [math.floor(side / (self.crop_share or 1)) for side in self.size]
        if self.crop_share is not None:
            factor = max(scaled[0] / rows, scaled[1] / columns)
            scaled = [max(int(rows * factor), scaled[0]), max(int(columns * factor), scaled[1])]
        top, left = round((scaled[0] - height) / 2), round((scaled[1] - width) / 2)
        planes = pixels.transpose(2, 0, 1)
        planes = planes if planes.dtype == np.uint8 else planes.astype(np.float32)
        pictures = (
            Image.fromarray(p).resize((scaled[1], scaled[0]), self.resampling) for p in planes
        )
        return np.stack(list(map(np.asarray, pictures)))[:, top : top + height, left : left + width]

    def output_names(self, outputs: int) -> np.ndarray:
        """Return (outputs,) texts: what the model calls each, or its number."""
        known = self.known_classes if len(self.known_classes or ()) == outputs else None
        return np.array([n[0] for n in known] if known else list(map(str, range(outputs))), object)

    def outputs_for(self, classes: list[str]) -> list[int] | None:
        """Return the output that stands for each class, or None unless every class has just one."""
        by_name: dict[str, list[int]] = {}
        for output, names in enumerate(self.known_classes or ()):
            for name in {_folded(name) for name in names}:
                by_name.setdefault(name, []).append(output)
        matches = [by_name.get(_folded(name), []) for name in classes]
        return [match[0] for match in matches] if all(len(m) == 1 for m in matches) else None


def load_model(
    model: Any, size: Any, mean: Sequence[float] | None, std: Sequence[float] | None
) -> Model:
    """Arguments that are given override what a timm model says of itself."""
    name = model if isinstance(model, str) else getattr(model, "__name__", type(model).__name__)
    network = _network_of(model, name)
    own = getattr(network, "pretrained_cfg", None) or {}
    sides = working_size(size) or tuple(own.get("input_size", ()))[1:]
    if not sides:
        raise InputError(
            f"{name} does not say what images it takes. Give its --size, and its --mean and --std "
            "if it expects normalised input."
        )
    given: Any = {key: value for key, value in (("mean", mean), ("std", std)) if value is not None}
    checked = Recipe(**{"mean": own.get("mean", 0), "std": own.get("std", 1)} | given)
    return Model(
        name=name,
        network=network,
        size=(sides[0], sides[1]),
        channels=own["input_size"][0] if "input_size" in own else _first_channels(network),
        mean=checked.mean or (),
        std=checked.std or (),
        crop_share=None if own.get("crop_mode") == "squash" else own.get("crop_pct"),
        resampling=Image.Resampling[own.get("interpolation", "bilinear").upper()],
        known_classes=_known_classes(network, own),
    )


def _network_of(model: Any, name: str) -> nn.Module:
    is_timm = isinstance(model, str) and model.startswith(("timm:", "timm/"))
    if isinstance(model, str) and not is_timm and ":" not in model:
        raise InputError(
            f"{model!r} names no trained model. Give timm:NAME, or module:factory or "
            "file.py:factory for a function that returns one with its weights loaded."
        )
    try:
        if is_timm:
            return create_timm(model[5:].removeprefix("timm/"), pretrained=True)
        found = import_named(model) if isinstance(model, str) else model
        network = found if isinstance(found, nn.Module) else found()
    except InputError:
        raise
    except Exception as error:
        hint = "Check its name and the connection." if is_timm else "It must take no arguments."
        raise InputError(f"{name} could not be loaded ({describe(error)}). {hint}") from error
    if not isinstance(network, nn.Module):
        raise InputError(f"{name} returned a {type(network).__name__}. Return an nn.Module.")
    return network


def _first_channels(network: nn.Module) -> int | None:
    return next((m.in_channels for m in network.modules() if isinstance(m, nn.Conv2d)), None)


def _known_classes(network: nn.Module, own: dict[str, Any]) -> list[list[str]] | None:
    if names := getattr(network, "classes", None) or own.get("label_names"):
        return [[str(name)] for name in names]
    if not own:
        return None
    from timm.data import ImageNetInfo, infer_imagenet_subset

    if (subset := infer_imagenet_subset(network)) is None:
        return None
    info = ImageNetInfo(subset)
    return [
        [lemmas, synset, *lemmas.split(", ")]
        for synset, lemmas in zip(info.label_names(), info.label_descriptions(), strict=True)
    ]


def _folded(name: str) -> str:
    return name.casefold().replace("_", " ")
