"""Geirhos et al.'s (2019) shape bias of an ImageNet model, from their cue-conflict images."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from locascope.auditing.evaluation import Evaluation
from locascope.auditing.inputs import BLOCK, Scaling
from locascope.auditing.models.model import AuditedModel
from locascope.data.readers.listing import is_image, list_files
from locascope.evaluation.statistics import proportion
from locascope.support.errors import InputError, describe
from locascope.support.progress import progress_bar
from locascope.views.view import Size

_OTHER_BIRDS = {9, 17, 21, 84, 85, 86, 97, 134}
_OTHER_DOGS = {192, 204, 227, 242, 251, 258, 260, 264}
# The ImageNet outputs that the authors count for each of their 16 classes.
OUTPUTS = {
    "airplane": [404],
    "bear": [294, 295, 296, 297],
    "bicycle": [444, 671],
    "bird": sorted({*range(8, 25), *range(80, 101), *range(127, 146)} - _OTHER_BIRDS),
    "boat": [472, 554, 625, 814, 914],
    "bottle": [440, 720, 737, 898, 899, 901, 907],
    "car": [436, 511, 817],
    "cat": [281, 282, 283, 284, 285, 286],
    "chair": [423, 559, 765, 857],
    "clock": [409, 530, 892],
    "dog": sorted(set(range(152, 269)) - _OTHER_DOGS),
    "elephant": [385, 386],
    "keyboard": [508, 878],
    "knife": [499],
    "oven": [766],
    "truck": [555, 569, 656, 675, 717, 734, 864, 867],
}


class Conflict(NamedTuple):
    path: Path
    shape: str
    texture: str


def conflicts_in(folder: Path) -> list[Conflict]:
    """List the images whose shape and texture differ."""
    samples = []
    for file in filter(is_image, list_files(folder) if folder.is_dir() else ()):
        match = re.fullmatch(r"([a-z]+)\d+-([a-z]+)\d+", Path(file).stem)
        if match and match[1] != match[2] and set(match.groups()) <= OUTPUTS.keys():
            samples.append(Conflict(folder / file, match[1], match[2]))
    if not samples:
        raise InputError(
            f"{folder} has no cue-conflict images, which are named like cat1-elephant2.png. They "
            "are in stimuli/style-transfer-preprocessed-512 of "
            "github.com/rgeirhos/texture-vs-shape."
        )
    return samples


def shape_bias(evaluation: Evaluation, conflicts: list[Conflict]) -> tuple[float | None, str]:
    """Return the share of shapes among answers that name a shape or a texture, and a sentence."""
    cues = np.array([conflict[1:] for conflict in conflicts])
    model, inputs = evaluation.model, evaluation.inputs
    if not (
        scaling := evaluation.interpretation.scaling
        if inputs.has_levels
        else Scaling.stated_by(model)
    ):
        raise InputError(
            "For the shape bias, audit the model on 8-bit images, with --mean and --std."
        )
    answers = cue_answers(model, scaling, inputs.size, conflicts)
    shape, texture = (answers[:, None] == cues).sum(0).tolist()
    if not shape + texture:
        return None, ""
    share = proportion(shape, shape + texture)
    bias, (low, high) = share.value, share.interval
    return bias, (
        f"Its shape bias is {bias:.1%} ({low:.1%} to {high:.1%}): of {len(conflicts):,} images in "
        f"conflict, it named the shape of {shape} and the texture of {texture}."
    )


def cue_answers(
    model: AuditedModel, scaling: Scaling, size: Size, conflicts: list[Conflict]
) -> np.ndarray:
    """Return (N,): the class of the 16 that the model names for each image."""
    answers = []
    with progress_bar("Shape or texture", len(conflicts)) as advance:
        for start in range(0, len(conflicts), BLOCK):
            few = [_as_published(own.path, size) for own in conflicts[start : start + BLOCK]]
            logits = model.outputs(scaling(torch.stack(few)))
            if logits.shape[1] != 1000:
                raise InputError(
                    f"Shape bias is for ImageNet's 1,000 classes, but {model.name} has "
                    f"{logits.shape[1]}."
                )
            answers.append(among_16(torch.from_numpy(logits)))
            advance(len(few))
    return np.concatenate(answers)


def _as_published(path: Path, size: Size) -> Tensor:
    """Enlarge by 256/224 and keep the middle. Another crop moves the bias by several points."""
    height, width = (round(side * 256 / 224) for side in size)
    top, left = (height - size[0]) // 2, (width - size[1]) // 2
    try:
        with Image.open(path) as picture:
            enlarged = picture.convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). Fetch it again.") from error
    kept = enlarged.crop((left, top, left + size[1], top + size[0]))
    return torch.tensor(np.array(kept), dtype=torch.float32).permute(2, 0, 1)


def among_16(logits: Tensor) -> np.ndarray:
    """Turn (N, 1000) into (N,) names: the class whose outputs have the highest mean probability."""
    is_probability = logits.min() >= 0 and (logits.sum(1) - 1).abs().max() < 1e-3
    probabilities = logits if is_probability else logits.softmax(1)
    means = [probabilities[:, outputs].mean(1) for outputs in OUTPUTS.values()]
    return np.array(list(OUTPUTS))[torch.stack(means).argmax(0).numpy()]
