"""A trained model, with the preprocessing that it expects and the classes that it knows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from locascope.support.errors import InputError, describe

_BATCH = 32


@dataclass(frozen=True, kw_only=True)
class Model:
    """`network` is a copy, in evaluation mode. `fit` resizes and crops as its own library does."""

    name: str
    network: nn.Module
    size: tuple[int, int]
    channels: int | None
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    knows_normalization: bool = True
    fit: Callable[[Image.Image], Any] | None = None
    known_classes: list[list[str]] | None  # The names that each output goes by.

    def fitted(self, pixels: np.ndarray) -> np.ndarray:
        """Turn (H, W, C) into (C, *size)."""
        fit = self.fit or partial(
            Image.Image.resize, size=self.size[::-1], resample=Image.Resampling.BILINEAR
        )
        if pixels.dtype == np.uint8 and pixels.shape[2] in (1, 3):
            picture = Image.fromarray(pixels.squeeze(2) if pixels.shape[2] == 1 else pixels)
            planes = np.asarray(fit(picture.convert("RGB"))).transpose(2, 0, 1)
            return planes[: pixels.shape[2]]
        try:
            bands = (Image.fromarray(band.astype(np.float32)) for band in pixels.transpose(2, 0, 1))
            return np.stack([np.asarray(fit(band)).reshape(self.size) for band in bands])
        except Exception as error:
            raise ValueError(f"{self.name} takes only 8-bit grey or RGB images") from error

    @torch.no_grad()
    def logits(self, images: Tensor, device: torch.device) -> Tensor:
        """Return (N, classes) on the CPU for (N, C, H, W) values from 0 to 255.

        A single output is taken to be for the second of two classes.
        """
        mean, std = (torch.tensor(v, device=device)[:, None, None] for v in (self.mean, self.std))
        network, parts = self.network.to(device), []
        for batch in images.split(_BATCH):
            try:
                outputs = network((batch.to(device) / 255 - mean) / std)
                parts.append(
                    getattr(outputs, "logits", outputs).reshape(len(batch), -1).float().cpu()
                )
            except Exception as error:
                raise InputError(
                    f"{self.name} failed on a float32 batch of shape {tuple(batch.shape)} "
                    f"({describe(error)}). It must return (images, classes) logits. Check --size, "
                    "and that --mean and --std have one value for each channel."
                ) from error
        if not (logits := torch.cat(parts)).isfinite().all():
            raise InputError(f"{self.name} returns NaN or infinity. Check its weights and --std.")
        return logits if logits.shape[1] > 1 else torch.cat([-logits, logits], 1)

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


def _folded(name: str) -> str:
    return name.casefold().replace("_", " ")
