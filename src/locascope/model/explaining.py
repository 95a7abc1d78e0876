"""Which parts of a sample an answer rests on: each is covered in turn, as the audit does."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from locascope.data.decoding.scans import turned_back
from locascope.data.fitting import fitted
from locascope.model.conforming import Stated
from locascope.model.samples import by_recording, opened_inputs, pieces
from locascope.support.errors import InputError

if TYPE_CHECKING:
    from locascope.model.model import Model

# By the number of axes: the parts along each that one cover hides. It moves by half its size.
FINE, COARSE = {1: 12, 2: 4, 3: 3}, {1: 8, 2: 3, 3: 2}

_BATCH = 20


def explanation(model: "Model", data: Any, stated: Stated) -> Tensor:
    """Return the importance of each place of one sample, as its file or array has them."""
    schema = model.schema
    with opened_inputs(data, schema) as inputs:
        each = (pieces(together, schema, stated) for together in by_recording(inputs))
        found = list(itertools.islice(itertools.chain.from_iterable(each), 2))
    if len(found) != 1:
        raise InputError(
            "explain takes one sample. Give a file, an image or an array of one, and of a long "
            "recording one window."
        )
    ((row, sample),) = found
    if sample is None:
        raise InputError(row.problem)
    about = sample.metadata
    weights = importance(model, schema.levels(sample), FINE[schema.axes]).numpy()
    size = about.get("size", sample.values.shape[:-1])
    if schema.rate:  # It was cut to its middle, or padded at its end.
        length = round(len(sample.values) * about["spacing"][0] * schema.rate)
        excess = max(length - len(weights), 0)
        weights = np.pad(weights[:length], (excess // 2, excess - excess // 2))
    weights = np.moveaxis(fitted(weights[..., None], size), 0, -1)
    return torch.tensor(turned_back(weights, about.get("turn", ()))[..., 0])


def importance(model: "Model", levels: np.ndarray, parts: int) -> Tensor:
    """Return (*axes) for (*axes, C) levels: by how much covering each place weakens the answer.

    A part is covered with the sample's own mean, and a feature with its mean in training.
    """
    shape, fit = model.schema.sizings[0]
    if fit == "resize" and levels.size > 4 * levels.shape[-1] * np.prod(shape):
        levels = np.moveaxis(fitted(levels, shape), 0, -1)  # Once, and not for every cover.
    size, fill = levels.shape[:-1], levels.reshape(-1, levels.shape[-1]).mean(0)
    edges = [np.linspace(0, side, 2 * parts + 1).round().astype(int) for side in size]
    covers = list(itertools.product(*(map(slice, each, each[2:]) for each in edges)))
    if model.schema.are_features:
        covers, fill = [(slice(place, place + 1),) for place in range(len(levels))], 127.5

    def covered(cover: tuple[slice, ...]) -> np.ndarray:
        changed = levels.copy()
        changed[cover] = fill
        return changed

    whole = model.outputs_for([levels]).cpu()
    batches = (covers[start : start + _BATCH] for start in range(0, len(covers), _BATCH))
    changes = whole - torch.cat([model.outputs_for([*map(covered, few)]).cpu() for few in batches])
    if (kind := model.description.target.kind) == "classes":  # Its lead over the other classes.
        losses = changes[:, int(model.head.labels(whole.to(model.device)))] - changes.mean(1)
    elif kind == "tags":
        losses = changes[:, int(model.head.answers(whole.to(model.device)).argmax())]
    else:
        losses = changes.abs().mean(1)
    totals, counts = torch.zeros(size), torch.zeros(size)
    for cover, loss in zip(covers, losses, strict=True):
        totals[cover] += loss
        counts[cover] += 1
    return totals / counts.clamp(min=1)
