"""Doing a step: fitting its pipelines, and choosing the best for each view on training samples."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from locascope.checks.context import Fitted
from locascope.evaluation.cross_validation import (
    CrossValidated,
    best_in,
    cross_validate,
    design_for,
    joined,
    trainings_of,
)
from locascope.evaluation.evidence import PipelineName
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.training import Training
from locascope.learners.extraction import Extraction
from locascope.learners.pipelines import EXTREMES, HISTOGRAM, PIXELS, PRETRAINED, Pipeline
from locascope.modalities.modality import LearnerSet, usual_size
from locascope.probing import rules
from locascope.probing.ladder import Step
from locascope.views.view import Size, View, names_of

# Of the best skill, on training samples.
_WORTH_A_LOOK, _NEARLY_ENOUGH, _SURELY_ENOUGH = 0.8, 0.87, 0.95
_SOLVED = 0.995  # Of a perfect skill, likewise.
_LEAST_EXCESS = 1.4  # Of the files' side over the one worked at, for crops to show anything new.


class Result(NamedTuple):
    pipeline: Pipeline
    result: CrossValidated

    @property
    def protocol(self) -> Protocol:
        return self.result.protocol


@dataclass(frozen=True)
class Measured:
    """Every pipeline of a step, and the one that each fold chose for each `best` view."""

    tried: dict[PipelineName, Result]
    chosen: dict[PipelineName, dict[int, PipelineName]]

    def usual(self, best: PipelineName) -> Result:
        """Return the pipeline that most folds chose."""
        return self.tried[Counter(self.chosen[best].values()).most_common(1)[0][0]]

    def joined(self, best: PipelineName) -> CrossValidated:
        """Return the outputs of each fold's own choice."""
        return joined([(fold, self._choice(best, fold)) for fold in self.chosen[best]])

    def _choice(self, best: PipelineName, fold: int) -> CrossValidated:
        """The ordinary outputs are of the learner that would be chosen as usual.

        The one that is best without a shortcut may be blind to it, and would hide what it is worth.
        """
        chosen = self.tried[self.chosen[best][fold]].result
        if not chosen.protocol.covariates:
            return chosen
        rivals = [self.tried[name] for name in rules.candidates(self.tried)[best]]
        rivals = [rival for rival in rivals if len(rival.protocol) == len(chosen.protocol)]
        usual = rivals[best_in(fold, rivals, is_ordinary=True)].result
        return replace(chosen, ordinary=usual.ordinary)


def patch_sides(size: Size) -> list[int]:
    """Return the patches to try: one value, a fine grain, and from a sixteenth to half the side."""
    sides = {min(size) // part for part in (2, 4, 8, 16)} - {0}
    return sorted({1, *sides, *([4] if min(sides) > 4 else [])})


class Measurement:
    """`protocol` has all samples, in the order in which steps take them."""

    def __init__(
        self, protocol: Protocol, extraction: Extraction, learners: LearnerSet, fit: str
    ) -> None:
        self.protocol, self.extraction = protocol, extraction
        self.learners, self.fit = learners, fit
        self.shape = learners.local[0].shape
        self._quarter = f"fresh{min(self.shape) // 4}"
        self._fits: dict[tuple[Pipeline, int], Result] = {}
        self._trainings: dict[int, dict[int, Training]] = {}
        self._advance: Callable[[float], None] = lambda operations: None

    def planned(self, step: Step) -> dict[int, list[Pipeline]]:
        """Return the pipelines that do not depend on any result, by their numbers of samples."""
        learners, histogram = self.learners, Pipeline(HISTOGRAM, HISTOGRAM, self.shape, "fresh1")
        if self.protocol.dataset.are_features:  # They have no patches, and no smaller size.
            return {step.compared: [histogram, *learners.local]}
        patches = [pipeline.under(self._quarter) for pipeline in learners.local]
        compared = [
            histogram,
            Pipeline(PIXELS, PIXELS, self.shape),
            *patches,
            *learners.local,
            *learners.arranging,
            *learners.of_values,
            *learners.spectral,
        ]
        if self._has_crops:
            compared += map(_on_crops, (histogram, patches[0]))
        if step.has_scramble:
            pair = (
                replace(learners.convolutional, name=rules.CONV[0]),
                Pipeline(
                    rules.PLAIN[0], PIXELS, shape := learners.convolutional.shape, side=max(shape)
                ),
            )
            compared += [pipeline.under(view) for pipeline in pair for view in ("none", "full")]
        second = [
            replace(a, name=rules.SECOND, view=v)
            for a in learners.strong
            for v in ("none", self._quarter)
        ]
        planned: dict[int, list[Pipeline]] = {}
        for count, pipelines in (
            (step.compared, compared),
            (step.quick, learners.quick),
            (step.strong, learners.strong),
            (step.second_opinion, second),
            (step.finer, learners.finer),
        ):
            planned.setdefault(count, []).extend(pipelines)
        return {
            count: [self._as_asked(pipeline) for pipeline in pipelines]
            for count, pipelines in planned.items()
            if count
        }

    def work_left(self, step: Step) -> float:
        """Return the operations that the planned features and fits will take."""
        return sum(
            self.extraction.work_left(pipelines, count)
            + _fitting_operations(self.protocol.take(slice(count)))
            * sum((pipeline, count) not in self._fits for pipeline in pipelines)
            for count, pipelines in self.planned(step).items()
        )

    def measure(self, step: Step, advance: Callable[[float], None]) -> Measured:
        self._advance, tried = advance, dict[PipelineName, Result]()
        for count, pipelines in self.planned(step).items():
            costly = [pipeline for pipeline in pipelines if pipeline.learner == PRETRAINED]
            tried |= self._tried(
                [pipeline for pipeline in pipelines if pipeline not in costly], count
            )
            needed = [a for a in costly if step.has_all or not _is_solved(tried, a.view)]
            tried |= self._tried(needed, count)
        is_learned = _skill(tried, rules.WHOLE) >= rules.LEAST_SKILL
        if step.has_scales and self.protocol.dataset.kind and is_learned:
            self._search_patches(tried, step.compared)
            self._search_sizes(tried, step.compared)
        return _chosen(tried)

    def fitted(self, tried: Result) -> Fitted:
        features = self.extraction.features([tried.pipeline], len(tried.protocol))[tried.pipeline]
        return Fitted(tried.pipeline, features, tried.result)

    def size_needed(self, measured: Measured) -> int:
        """Return the side that the label needs if the working size loses it, and otherwise 0."""
        skills = {name: own.result.skill for name, own in measured.tried.items()}
        resized = max(0.1, *(skill for name, skill in skills.items() if name[0] in rules.FAIR))
        crops = (skill for name, skill in skills.items() if name[0].endswith(rules.ON_CROPS))
        if resized < rules.NEARLY_ALL * max(crops, default=0):
            return min(self._own_size)
        strong, larger = (skills.get((name, "none"), 0) for name in ("strong", "larger"))
        side = min(self.learners.finer[0].shape) if larger else 0
        return (
            side
            if side > min(self.shape) and max(strong, resized) < rules.NEARLY_ALL * larger
            else 0
        )

    @property
    def _own_size(self) -> Size:
        dataset = self.protocol.dataset
        return (dataset.timing.length,) if dataset.axes == 1 else usual_size(dataset)

    @property
    def _has_crops(self) -> bool:
        return self.fit == "resize" and max(np.divide(self._own_size, self.shape)) >= _LEAST_EXCESS

    def _as_asked(self, pipeline: Pipeline) -> Pipeline:
        """With --fit crop, every learner gets that crop."""
        return (
            pipeline if self.fit == "resize" else replace(pipeline, fit=self.fit, shape=self.shape)
        )

    def _tried(self, pipelines: Sequence[Pipeline], count: int) -> dict[PipelineName, Result]:
        protocol = self.protocol.take(slice(count))
        if count not in self._trainings:
            self._trainings[count] = trainings_of(protocol)
        missing = [a for a in pipelines if (a, count) not in self._fits]
        for pipeline, features in self.extraction.features(missing, count, self._advance).items():
            design = design_for(protocol, features, pipeline.bandwidth)
            self._fits[pipeline, count] = Result(
                pipeline, cross_validate(design, self._trainings[count])
            )
            self._advance(_fitting_operations(protocol))
        return {pipeline.key: self._fits[pipeline, count] for pipeline in pipelines}

    def _search_patches(self, tried: dict[PipelineName, Result], count: int) -> None:
        """From a quarter of the side, go down while that suffices, and up if it does not."""
        best, sides = _skill(tried, rules.WHOLE), patch_sides(self.shape)
        if _skill(tried, (rules.BEST, "fresh1")) >= _SURELY_ENOUGH * best:
            return
        place = sides.index(min(self.shape) // 4)
        winner = _chosen(tried).usual((rules.BEST, self._quarter)).pipeline
        cheapest = self._as_asked(self.learners.local[0])
        winner = cheapest if winner.learner in (HISTOGRAM, EXTREMES) else winner
        if (
            winner.fit != self.fit and len(self.learners.local) > 1
        ):  # Fine detail counts, so look harder.
            tried |= self._tried([_on_crops(self.learners.local[-1].under(self._quarter))], count)
        if _skill(tried, (rules.BEST, self._quarter)) < _SURELY_ENOUGH * best:
            tried |= self._tried(
                [self._as_asked(self.learners.local[-1]).under(f"fresh{sides[-1]}")], count
            )
        while (
            place > 1
            and _skill(tried, (rules.BEST, f"fresh{sides[place]}")) >= _WORTH_A_LOOK * best
        ):
            place -= 1
            is_too_small = winner.learner == PRETRAINED and sides[place] < min(self.shape) // 8
            pipelines = {
                cheapest if is_too_small else winner,
                *[cheapest] * (winner.learner == PRETRAINED),
            }
            tried |= self._tried(
                sorted((pipeline.under(f"fresh{sides[place]}") for pipeline in pipelines), key=str),
                count,
            )

    def _search_sizes(self, tried: dict[PipelineName, Result], count: int) -> None:
        best, winner = _skill(tried, rules.WHOLE), _chosen(tried).usual(rules.WHOLE).pipeline
        # Reducing blends values, and filters may still find what a histogram then loses.
        rivals = [winner] if winner.fit == self.fit else []
        if winner.learner == HISTOGRAM or not rivals:
            rivals.append(self._as_asked(self.learners.local[0]))
        for view in (v for v in names_of(["low"], self.shape) if View.named(v).level >= 8):
            tried |= self._tried([pipeline.under(view) for pipeline in rivals], count)
            if _skill(tried, (rules.BEST, view)) < _NEARLY_ENOUGH * max(
                best, _skill(tried, rules.TOP)
            ):
                break


def _fitting_operations(protocol: Protocol) -> float:
    return len(protocol.fold_numbers) * len(protocol) * min(len(protocol), 5000) ** 2


def _on_crops(pipeline: Pipeline) -> Pipeline:
    return replace(pipeline, name=f"{pipeline.name}{rules.ON_CROPS}", fit="crops")


def _chosen(tried: dict[PipelineName, Result]) -> Measured:
    """The simplest pipelines come first, and so win a tie."""

    def winners(names: list[PipelineName]) -> dict[int, PipelineName]:
        folds = sorted({fold for name in names for fold in tried[name].result.judged})
        return {fold: names[best_in(fold, [tried[name] for name in names])] for fold in folds}

    return Measured(
        tried, {best: winners(rivals) for best, rivals in rules.candidates(tried).items()}
    )


def _is_solved(tried: dict[PipelineName, Result], view: str) -> bool:
    return _skill(tried, (rules.BEST, view)) >= _SOLVED


def _skill(tried: dict[PipelineName, Result], best: PipelineName) -> float:
    return max(tried[name].result.skill for name in rules.candidates(tried)[best])
