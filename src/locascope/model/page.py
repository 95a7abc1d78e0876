"""The page on a model's answers to labelled samples, which `fit` and `evaluate` both write."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from locascope.data.dataset import Dataset
from locascope.data.decoding.decode import decode, quiet_decoders
from locascope.evaluation.assessment import Assessment
from locascope.modalities import MODALITIES
from locascope.model import explaining
from locascope.model.calibration import OperatingPoint
from locascope.model.model import Model
from locascope.reporting.assessment import assessment_blocks
from locascope.reporting.opening import Opening
from locascope.reporting.page import Block, Gallery, Picture, Section, write_page
from locascope.reporting.score import with_interval
from locascope.support.pictures import png_of, strip_of

_EXPLAINED, _PICTURE_SIDE = 2, 144  # Of the right answers, and as many of the wrong ones.


def write_model_page(
    path: Path,
    title: str,
    model: Model,
    opening: Opening,
    assessment: Assessment,
    samples: tuple[Dataset, np.ndarray],
    more: Sequence[Section] = (),
) -> Path:
    """`samples` are a dataset, and its rows that were assessed."""
    thresholds = list(map(threshold_text, model.description.operating_points))
    sections: list[Section] = [
        ("", [opening]),
        *more,
        ("The answers in detail", [*thresholds, *assessment_blocks(assessment)]),
        ("What the answers rest on", _explained(model, assessment, *samples)),
        ("The model", [model.method]),
    ]
    write_page(path, title, [section for section in sections if section[1]])
    return path


def threshold_text(point: OperatingPoint) -> str:
    found, spared = (
        with_interval("accuracy", share.value, share.interval)
        for share in (point.sensitivity, point.specificity)
    )
    return (
        f"The answer is {point.name} from a probability of {point.threshold:.3g} on. Held out, that "
        f"gave a sensitivity of {found}, at a specificity of {spared}."
    )


def _explained(
    model: Model, assessment: Assessment, dataset: Dataset, rows: np.ndarray
) -> list[Block]:
    target, modality, shown = assessment.target, MODALITIES[dataset.axes], []
    if dataset.axes == 3:
        return []
    is_right, how = assessment.is_right | bool(target.targets), model.description.preprocessing
    for side in (is_right, ~is_right):
        places = np.flatnonzero(side)
        for place in places[:: max(len(places) // _EXPLAINED, 1)][:_EXPLAINED]:
            row = rows[place]
            with quiet_decoders():
                sample = decode(
                    dataset.contents()[row], 2 * max(how.sizings[0][0]), dataset.options.axes
                )
            weights = model.importance(
                how.checked(sample, dataset.ids[row]), explaining.COARSE[dataset.axes]
            )
            picture = modality.pictures(dataset, rows[[place]], _PICTURE_SIDE)[0]
            label, said = (
                target.texts(v[[place]])[0] or "no tag"
                for v in (assessment.labels, assessment.decided)
            )
            pair = strip_of([picture, explaining.highlighted(picture, weights)])
            shown.append(
                Picture(png_of(pair), f"{dataset.ids[row]}: labelled {label}, answered {said}")
            )
    caption = (
        f"Each {modality.sample} is shown as it is, and then faded wherever covering a part did not "
        "weaken the answer. Ask yourself whether the clear parts are what should tell it."
    )
    return [Gallery(shown, caption)]
