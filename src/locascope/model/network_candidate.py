"""The trained network as a candidate: whether it is worth a try, and whether it won."""

import time
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from locascope.data.download import DownloadError
from locascope.evaluation.folds import FOLDS, assign_folds
from locascope.evaluation.protocol import TRAINING, Protocol
from locascope.evaluation.training import Training
from locascope.learners.pipelines import Pipeline
from locascope.modalities.signals import is_sound
from locascope.model import tuning
from locascope.model.candidates import Search
from locascope.model.tuning import Lesson, Tuner
from locascope.reporting.learners import title_for
from locascope.support.progress import say

GOOD_ENOUGH = 0.97  # The skill beyond which no network could show that it is better.
_MIN_SAMPLES = {"pretrained": 300, 1: 500, 2: 1000, 3: 300}  # From scratch, by the axes.
_MIN_SECONDS, _MIN_EPOCHS = 15, 8
_MAX_VALIDATED = 1500
_HOPELESS, _MIN_LEAD = 0.15, 0.01  # Of the skill: behind at halfway, and ahead at the end.
_BEFORE_ADDING = 0.65  # Of the time.


@dataclass(frozen=True)
class Trained:
    """A network that learned from `training`, and never saw the places that it was `validated` on.

    `before_adding` has its (rows, K) outputs from before it was shown the samples of a new source.
    """

    tuner: Tuner
    training: Training
    validated: np.ndarray
    is_adjusted: bool
    before_adding: np.ndarray | None


def try_network(search: Search, *, may_download: bool) -> Trained | None:
    """Return one only if it is clearly better than the best frozen candidate."""
    dataset, frozen = search.dataset, search.result
    is_pictured = (
        dataset.channels in (1, 3) if dataset.axes == 2 else dataset.axes == 1 and is_sound(dataset)
    )
    is_pretrained = may_download and is_pictured
    least = _MIN_SAMPLES["pretrained" if is_pretrained else dataset.axes]
    if (
        frozen.skill >= GOOD_ENOUGH
        or len(search.protocol.fitted) < least
        or search.left < _MIN_SECONDS
        or search.protocol.reason
    ):
        return None
    try:
        pipeline = _affordable(search, is_pretrained)
    except DownloadError as failure:
        say(f"{failure} No network is fine-tuned.")
        return None
    protocol, validated = _with_validation(search.protocol, tuning.most_samples(dataset, pipeline))
    places = np.setdiff1d(protocol.training(0), validated)
    places = places[~dataset.has_copy_among(_flags(protocol, validated))[protocol.rows[places]]]
    is_adjusted = bool(frozen.adjusted_factors)
    training = Training(protocol if is_adjusted else protocol.unadjusted(), places)
    tuner = _tuner(search, pipeline, protocol.rows)
    shared = np.flatnonzero(np.isin(frozen.protocol.rows, protocol.rows[validated]))
    judge, order = Training(frozen.protocol, shared), protocol.rows.argsort()
    same = order[np.searchsorted(protocol.rows, frozen.protocol.rows[shared], sorter=order)]

    def lead() -> tuple[float, float]:
        ours = judge.standardised(training.in_units(tuner.outputs(same)))
        return judge.lead(ours, judge.standardised(torch.from_numpy(frozen.outputs[shared])))

    def goes_on() -> bool:
        gain, error = lead()
        return gain + error > -_HOPELESS

    lesson = Lesson(places, training.judging_weights.mean(1), training.targets)
    seconds, before = search.left - _seconds_to_finish(search), None
    try:
        if protocol.is_added is not None:
            is_old = torch.from_numpy(~protocol.is_added[protocol.rows[places]])
            old = replace(lesson, weights=lesson.weights * is_old)
            if not tuner.train(old, _BEFORE_ADDING * seconds, goes_on):
                return None
            before = training.in_units(tuner.outputs(np.arange(len(protocol)))).numpy()
            seconds *= 1 - _BEFORE_ADDING
        tuner.train(lesson, seconds, goes_on)
    except KeyboardInterrupt:
        say("Stopped. The network is judged as it is now, and the best model so far is kept.")
        search.end = time.monotonic()
    gain, error = lead()
    is_better = gain > max(_MIN_LEAD, 2 * error)
    outcome = "clearly better" if is_better else "not clearly better" if gain > 0 else "no better"
    say(f"Tried {title_for(pipeline, dataset)}, which is {outcome} than the best so far.")
    return Trained(tuner, training, validated, is_adjusted, before) if is_better else None


def _tuner(search: Search, pipeline: Pipeline, rows: np.ndarray) -> Tuner:
    dataset = search.dataset
    batches = np.split(rows, range(1000, len(rows), 1000))
    samples: Tensor = torch.cat([dataset.read(few, pipeline.shape) for few in batches])
    target = dataset.target
    return Tuner(pipeline, samples, target.kind, len(target.names), search.extraction.device)


def _affordable(search: Search, is_pretrained: bool) -> Pipeline:
    """Return the network at the largest side at which it gets enough epochs."""
    dataset, smallest = search.dataset, tuning.SIDES[-1]
    pipeline = tuning.pipeline_for(dataset, smallest, is_pretrained=is_pretrained)
    if not is_pretrained:
        return pipeline
    pace = _tuner(search, pipeline, search.protocol.rows[:32]).seconds_a_sample()
    epoch = pace * len(search.protocol.fitted) * (FOLDS - 1) / FOLDS
    largest = min(
        tuning.largest_side(dataset), smallest * (search.left / epoch / _MIN_EPOCHS) ** 0.5
    )
    side = next((side for side in tuning.SIDES if side <= largest), smallest)
    return tuning.pipeline_for(dataset, side, is_pretrained=True)


def _with_validation(protocol: Protocol, most: int) -> tuple[Protocol, np.ndarray]:
    """Return a protocol with one fold, and the places on which the network meets its rivals.

    Those are the tested ones, unless that is the user's test split.
    """
    protocol = protocol.take(slice(most))
    protocol = replace(
        protocol, folds=np.where(protocol.folds == protocol.fold_numbers[0], 0, TRAINING)
    )
    if not protocol.is_split_given:
        return protocol, np.flatnonzero(protocol.tested)
    places, random = protocol.training(0), np.random.default_rng(0)
    strata, parts = (
        protocol.dataset.strata[protocol.rows[places]],
        max(FOLDS, len(places) // _MAX_VALIDATED),
    )
    return protocol, places[assign_folds(strata, protocol.clusters[places], parts, random) == 0]


def _flags(protocol: Protocol, places: np.ndarray) -> np.ndarray:
    flags = np.zeros(len(protocol.dataset), bool)
    flags[protocol.rows[places]] = True
    return flags


def _seconds_to_finish(search: Search) -> float:
    return min(0.07 * search.seconds, search.left / 3)
