"""Classes that the histogram of pixel values singles out by itself."""

import numpy as np
import torch
from torch import Tensor

from locascope.data.faults import tones_of
from locascope.learners.ridge import held_out
from locascope.shortcuts.finding import Labelled, Shortcut
from locascope.support.text import color_word

_LEAST_SHARE = 0.25


def color_shortcuts(data: Labelled, histograms: Tensor) -> list[Shortcut]:
    """`histograms` are (N, F) features that are blind to where a pixel is."""
    targets, groups = torch.from_numpy(data.members).float(), torch.from_numpy(data.groups)
    flagged = data.above_the_rest(held_out(histograms, targets, groups).numpy())
    if not len(classes := np.flatnonzero(data.singled_out(flagged, 1) >= _LEAST_SHARE)):
        return []
    word = color_word(tones_of(data.images.images))
    text = f"{word.capitalize()} alone singles out {{share}}."
    advice = (
        "That may be the task itself, or a shortcut such as lighting, staining, season or camera. "
        "Check that it will hold where the model is used."
    )
    return [data.finding(flagged, classes, text, kind="color", advice=advice)]
