"""A trained model, with the preprocessing that it expects and the classes that it knows."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from locascope.data.loaded import Normalization
from locascope.support.devices import exact_cudnn
from locascope.support.errors import InputError, describe
from locascope.views.view import Size

_MOST_ROUNDING = 0.05  # Of the spread of an output over the samples.

# The ways in which models take a (N, C, *axes) batch.
LAYOUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "channels first": lambda batch: batch,
    "no axis for channels": lambda batch: batch.squeeze(1),
    "channels last": lambda batch: batch.movedim(1, -1).contiguous(),
    "flat": lambda batch: batch.flatten(1),
}


@dataclass(frozen=True, kw_only=True)
class AuditedModel:
    """What it leaves as None, it does not say of itself.

    Attributes:
        run: from a float32 batch on the CPU to whatever the model returns.
        run_quickly: the same in bfloat16, where the device is fast in that.
        normalization: on a scale of 0 to 1. It `is_tuned` if its weights may not be its library's.
        fit: resizes and crops a picture as its own library does, to (H, W, C) from 0 to 255.
        fits_floats: whether that also takes a single band of any values.
        known_classes: the names that each output goes by.
        takes_own_units: it gets values as the files have them, and scales them itself.
        own_size: that of its training files, if it takes any size.
        rate: in hertz, that signals are brought to for it.
        head: which of several things that it returns are its answers.
    """

    name: str
    run: Callable[[Tensor], Any]
    run_quickly: Callable[[Tensor], Any] | None = None
    size: Size | None = None
    channels: int | None = None
    normalization: Normalization | None = None
    is_tuned: bool = False
    fit: Callable[[Image.Image], Any] | None = None
    fits_floats: bool = True
    known_classes: list[list[str]] | None = None
    layout: str = "channels first"
    takes_own_units: bool = False
    own_size: Size | None = None
    rate: float = 0
    head: int = 0

    def outputs(self, batch: Tensor) -> np.ndarray:
        """Turn (N, C, *axes) inputs into (N, K) floats, or (N, 1) whole numbers for classes."""
        if not np.isfinite(outputs := self._heads(batch)[self.head]).all():
            raise InputError(f"{self.name} returns NaN or infinity. Check its weights and --std.")
        return outputs

    def tried_on(self, batch: Tensor, widths: list[int]) -> "AuditedModel":
        """Find a layout that it takes, and the head that has the likeliest of these `widths`."""
        failures = []
        for layout in dict.fromkeys([self.layout, *LAYOUTS]):
            try:
                found = [head.shape[1] for head in replace(self, layout=layout)._heads(batch)]
            except InputError as error:
                failures.append(error)
            else:
                fitting = (found.index(width) for width in widths if width in found)
                return replace(self, layout=layout, head=next(fitting, 0))
        raise failures[0]

    def quickened(self, batch: Tensor) -> "AuditedModel | None":
        """Return it in bfloat16, if that hardly moves its outputs on this batch."""
        if self.run_quickly is None:
            return None
        quick, exact = replace(self, run=self.run_quickly), self.outputs(batch)
        with suppress(InputError):
            if np.std(quick.outputs(batch) - exact) <= _MOST_ROUNDING * exact.std(0).mean():
                return quick
        return None

    def outputs_for(self, classes: list[str]) -> list[int] | None:
        """Return the output that stands for each class, or None unless every class has just one."""
        by_name: dict[str, list[int]] = {}
        for output, names in enumerate(self.known_classes or ()):
            for name in {_folded(name) for name in names}:
                by_name.setdefault(name, []).append(output)
        matches = [by_name.get(_folded(name), []) for name in classes]
        return [match[0] for match in matches] if all(len(m) == 1 for m in matches) else None

    def _heads(self, batch: Tensor) -> list[np.ndarray]:
        try:
            with torch.no_grad(), exact_cudnn():
                returned = self.run(LAYOUTS[self.layout](batch))
        except Exception as error:
            raise InputError(
                f"{self.name} failed on a float32 batch of shape {tuple(batch.shape)} "
                f"({describe(error)}). Check --size, and the number of channels."
            ) from error
        if not (heads := list(_arrays_in(returned, len(batch)))):
            raise InputError(
                f"{self.name} returned a {type(returned).__name__} with no numbers for each of "
                f"{len(batch)} samples. Return logits, probabilities, class numbers or targets."
            )
        return heads


def with_decisions(kind: str, values: np.ndarray, decided: np.ndarray) -> np.ndarray:
    """Return (N, K) outputs that rank as the `values` of one of our models, and decide as it does.

    Its likeliest class is not always its answer, and each of its tags has a threshold of its own.
    """
    if kind == "numbers":
        return values
    return (values + (decided if kind == "tags" else np.eye(values.shape[1])[decided])) / 2


def _arrays_in(returned: Any, count: int) -> Iterator[np.ndarray]:
    """Yield each (count, K) array. What is called `logits` comes first."""
    if hasattr(returned, "logits"):
        returned = returned.logits
    if isinstance(returned, Mapping):
        returned = tuple(returned[key] for key in sorted(returned, key=lambda k: k != "logits"))
    if isinstance(returned, Tensor):
        returned = (returned.float() if returned.is_floating_point() else returned).numpy(
            force=True
        )
    # A list of as many things as samples holds one for each, unless each of them has that many.
    is_parts = isinstance(returned, tuple) or (
        isinstance(returned, list)
        and (len(returned) != count or getattr(returned[0], "shape", ())[:1] == (count,))
    )
    if is_parts:
        yield from (array for part in returned for array in _arrays_in(part, count))
    elif (array := np.asarray(returned)).shape[:1] == (count,) and array.dtype.kind in "biuf":
        yield array.reshape(count, -1)


def _folded(name: str) -> str:
    return name.casefold().replace("_", " ")
