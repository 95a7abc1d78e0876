"""A cast or a level that sets a class apart.

That forests are green is the task. A cast shifts every value alike, and leaves their spread as in
the other classes.
"""

import numpy as np
import torch
from torch import Tensor

from locascope.checks.finding import CLEAR, NOT_TESTABLE, Context, Finding
from locascope.evaluation.subset import Subset
from locascope.learners.features import ChannelPCA, histogram
from locascope.learners.ridge import Kernel, Ridge

MOST_SAMPLES = 900

_LEAST_SHARE, _FALSE_SHARE = 0.25, 0.01


def check_color(context: Context) -> list[Finding]:
    if context.quick is None:
        return [Finding(kind="color", outcome=NOT_TESTABLE, text="It needs a learner.")]
    dataset, modality, (subset, _) = (
        context.dataset,
        context.modality,
        context.quick.first(MOST_SAMPLES),
    )
    if modality.axes == 1:  # A thumbnail would average a sound away.
        parts = np.array_split(subset.rows, -(-len(subset) * dataset.timing.length // 2**22))
        signals = (dataset.read(few, (dataset.timing.length,)) for few in parts if len(few))
        spread, mean = map(
            torch.cat, zip(*(torch.std_mean(few, 2) for few in signals), strict=True)
        )
        # What varies by under a thousandth of the spread is rounding.
        levels = torch.cat([mean / (spread.mean() + 1e-6), (spread + 1e-6).log()], 1)
        levels = (levels - levels.median(0).values).mul(50).round()
        word, content = "level", None
    else:
        small = dataset.thumbnails[subset.rows].flatten(2)[..., ::3]
        small = ChannelPCA.of(small).components(small)
        levels = small.mean(2)
        content = histogram((centred := small - levels[..., None])[:64])(centred)
        word = "colour cast" if distinct_channels(dataset.thumbnails) > 1 else "brightness"
    flagged = singling(subset, levels)
    shares = context.singled_out(subset.rows, flagged, 1)
    telling = shares >= _LEAST_SHARE
    if telling.any() and content is not None:
        telling &= context.singled_out(subset.rows, singling(subset, content), 0) < shares / 2
    if not telling.any():
        return [
            Finding(kind="color", outcome=CLEAR, text=f"No class stands out by its {word} alone.")
        ]
    advice = (
        "That may be the task itself, or come from how the class was recorded. Check that it will "
        "hold where the model is used."
    )
    is_hit = flagged[np.arange(len(subset)), dataset.strata[subset.rows]]
    text = f"The {word} alone singles out {{share}}."
    return [
        context.flagging(
            subset.rows, is_hit, np.flatnonzero(telling), text, kind="color", advice=advice
        )
    ]


def distinct_channels(samples: Tensor) -> int:
    """Return the channels of (N, C, *axes) samples, or 1 if all hold the same grey."""
    few = samples[:: -(-len(samples) // 200)]
    return 1 if (few == few[:, :1]).all() else samples.shape[1]


def class_outputs(subset: Subset, features: Tensor) -> np.ndarray:
    """Return (N, classes) held-out outputs, with nothing tuned. Numeric targets go by fifths."""
    labels, clusters = subset.dataset.strata[subset.rows], subset.clusters
    targets = torch.from_numpy(
        labels[:, None] == np.arange(subset.dataset.strata.max() + 1)
    ).float()
    weights = torch.tensor(
        len(labels) / len(np.unique(labels)) / np.bincount(labels)[labels], dtype=torch.float32
    )
    if (
        np.bincount(np.unique(np.c_[clusters, labels], axis=0)[:, 1]).max() < 3
    ):  # Too few to leave one out.
        clusters = subset.dataset.copies.sets[subset.rows]
    return Ridge.of(Kernel.of(features)(), weights, 0.05).held_out(targets, clusters).numpy()


def singling(subset: Subset, features: Tensor) -> np.ndarray:
    """Flag the (N, classes) outputs that hardly any sample of another class reaches."""
    outputs = class_outputs(subset, features)
    members = subset.dataset.strata[subset.rows][:, None] == np.arange(outputs.shape[1])
    others = np.sort(np.where(members, -np.inf, outputs), 0)[::-1]
    allowed = (_FALSE_SHARE * (~members).sum(0)).astype(int)
    return outputs > others[allowed, np.arange(len(allowed))] + 1e-3
