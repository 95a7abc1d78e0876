"""The page on a model's answers to labelled samples, which `fit` and `evaluate` both write."""

import time
from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from locascope.data.dataset import Dataset
from locascope.data.decoding.decode import quiet_decoders
from locascope.data.source import Sample
from locascope.data.target import Target
from locascope.evaluation.assessment import Assessment
from locascope.model import explaining
from locascope.model.calibration import OperatingPoint
from locascope.model.conforming import Stated
from locascope.model.model import Model
from locascope.model.pictures import highlighted
from locascope.model.samples import pieces
from locascope.reporting.assessment import assessment_blocks
from locascope.reporting.content import quoted
from locascope.reporting.opening import Opening
from locascope.reporting.page import Block, Gallery, Picture, Section, write_page
from locascope.reporting.score import with_interval
from locascope.support.pictures import png_of

_EXPLAINED = 3  # Of the right answers, and as many of the wrong ones.
_SECONDS, _PICTURE_SIDE = 2, 192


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
        f"The answer is {point.name} from a probability of {point.threshold:.3g} on. Held out, "
        f"that gave a sensitivity of {found}, at a specificity of {spared}."
    )


def _explained(
    model: Model, assessment: Assessment, dataset: Dataset, rows: np.ndarray
) -> list[Block]:
    """Wrong and right answers take turns, for as long as that is quick."""
    target, schema, shown = assessment.target, model.schema, list[Picture]()
    modality, end = schema.modality, time.monotonic() + _SECONDS
    sides = (np.flatnonzero(assessment.is_right == is_right) for is_right in (False, True))
    spread = (places[:: max(len(places) // _EXPLAINED, 1)][:_EXPLAINED] for places in sides)
    for place in () if schema.are_features else chain(*zip_longest(*spread)):
        if place is None or (shown and time.monotonic() > end):
            continue
        sample = Sample(dataset.ids[rows[place]], dataset.contents()[rows[place]], None)
        with quiet_decoders():
            found = list(islice(pieces([(0, sample)], schema, Stated()), 2))
        if found[1:] or (decoded := found[0][1]) is None:
            continue
        levels = schema.levels(decoded)
        weights = explaining.importance(model, levels, explaining.COARSE[schema.axes])
        label, said = (_text(target, v[[place]]) for v in (assessment.labels, assessment.decided))
        pair = highlighted(levels, weights, schema, _PICTURE_SIDE)
        shown.append(Picture(png_of(pair), f"{sample.name}: labelled {label}, answered {said}"))
    caption = (
        f"Each {modality.sample} is shown as it is, and then faded wherever covering a part did "
        "not change the answer much. Ask yourself whether the clear parts are what should tell it."
    )
    return [Gallery(shown, caption)] if shown else []


def _text(target: Target, label: np.ndarray) -> str:
    """`label` is (1, ...), in the target's form."""
    if target.targets:
        return ", ".join(f"{number:.4g}" for number in label[0])
    return quoted(target.texts(label)[0], target)
