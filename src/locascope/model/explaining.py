"""Which parts of a sample an answer rests on: each is covered in turn, as the audit does."""

import itertools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

# By the number of axes: the parts along each that one cover hides. It moves by half its size.
FINE, COARSE = {1: 12, 2: 4, 3: 3}, {1: 8, 2: 3, 3: 2}

_BATCH = 16


def importance(
    levels: np.ndarray, outputs_of: Callable[[list[np.ndarray]], Tensor], kind: str, parts: int
) -> Tensor:
    """Return (*axes) for (*axes, C) levels: by how much covering each place weakens the answer.

    `outputs_of` gives the head's (N, K) outputs for some such samples. A part is covered with the
    sample's own mean.
    """
    size, fill = levels.shape[:-1], levels.reshape(-1, levels.shape[-1]).mean(0)
    edges = [np.linspace(0, side, 2 * parts + 1).round().astype(int) for side in size]
    covers = list(
        itertools.product(*([slice(a, b) for a, b in zip(e, e[2:], strict=False)] for e in edges))
    )

    def covered(cover: tuple[slice, ...]) -> np.ndarray:
        changed = levels.copy()
        changed[cover] = fill
        return changed

    whole = outputs_of([levels])[0]
    batches = (covers[start : start + _BATCH] for start in range(0, len(covers), _BATCH))
    changes = whole - torch.cat([outputs_of(list(map(covered, few))) for few in batches])
    if kind == "classes":  # The answer's lead over the other classes.
        losses = changes[:, whole.argmax()] - changes.mean(1)
    elif kind == "tags":
        losses = changes[:, whole.argmax()]
    else:
        losses = changes.abs().mean(1)
    totals, counts = torch.zeros(size), torch.zeros(size)
    for cover, loss in zip(covers, losses, strict=True):
        totals[cover] += loss
        counts[cover] += 1
    return totals / counts.clamp(min=1)


def highlighted(picture: np.ndarray, weights: Tensor) -> np.ndarray:
    """Fade an RGB (H, W, 3) picture wherever the answer does not rest on it.

    `weights` are (*axes). Those of a signal run across, and of a volume are shown through its depth.
    """
    flat = weights[None] if weights.ndim == 1 else weights if weights.ndim == 2 else weights.amax(0)
    shares = (flat / flat.max().clamp(min=1e-9)).clamp(0, 1)[None, None]
    shown = torch.nn.functional.interpolate(shares, picture.shape[:2], mode="bilinear")[
        0, 0, ..., None
    ]
    clear = (0.2 + 0.8 * shown).numpy()
    return (picture * clear + 40 * (1 - clear)).astype(np.uint8)
