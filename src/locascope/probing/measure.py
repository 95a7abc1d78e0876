"""Doing a step: fitting its arms, and choosing the best for each view on training samples."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from locascope.checks.finding import Fitted
from locascope.evaluation.bootstrap import ArmName
from locascope.evaluation.task import Answer, Task
from locascope.learners.arms import HISTOGRAM, PIXELS, PRETRAINED, Arm
from locascope.learners.extraction import Extraction
from locascope.media.medium import Cast, usual_size
from locascope.probing import rules
from locascope.probing.ladder import Step
from locascope.views.view import Size, View, names_of

# Of the best skill, on training samples.
_WORTH_A_LOOK, _NEARLY_ENOUGH, _SURELY_ENOUGH = 0.8, 0.87, 0.95
_SOLVED = 0.995  # Of a perfect skill, likewise.
_HEAD_START = 2  # As a share of the loss, times the root of the number of training samples.
_LEAST_EXCESS = 1.4  # Of the files' side over the one worked at, for crops to show anything new.


class Tried(NamedTuple):
    arm: Arm
    task: Task
    answer: Answer


@dataclass(frozen=True)
class Measured:
    """Every arm of a step, and for each `best` learner and view the one chosen in each fold."""

    tried: dict[ArmName, Tried]
    chosen: dict[ArmName, dict[int, ArmName]]

    def usual(self, best: ArmName) -> Tried:
        """Return the arm that most folds chose."""
        return self.tried[Counter(self.chosen[best].values()).most_common(1)[0][0]]


def patch_sides(size: Size) -> list[int]:
    """Return the patches to try: one value, a fine grain, and from a sixteenth to half the side."""
    sides = {min(size) // part for part in (2, 4, 8, 16)} - {0}
    return sorted({1, *sides, *([4] if min(sides) > 4 else [])})


class Measurement:
    """`task` has all samples, in the order in which steps take them."""

    def __init__(self, task: Task, extraction: Extraction, cast: Cast, fit: str) -> None:
        self.task, self.extraction, self.cast, self.fit = task, extraction, cast, fit
        self.shape = cast.local[0].shape
        self._quarter = f"fresh{min(self.shape) // 4}"
        self._fits: dict[tuple[Arm, int], Tried] = {}
        self._advance: Callable[[float], None] = lambda operations: None

    def planned(self, step: Step) -> dict[int, list[Arm]]:
        """Return the arms that do not depend on any result, by their numbers of samples."""
        cast, histogram = self.cast, Arm(HISTOGRAM, HISTOGRAM, self.shape, "fresh1")
        patches = [arm.under(self._quarter) for arm in cast.local]
        compared = [
            histogram,
            Arm(PIXELS, PIXELS, self.shape),
            *patches,
            *cast.local,
            *cast.arranging,
        ]
        if self._has_crops:
            compared += map(_on_crops, (histogram, patches[0]))
        if step.has_scramble:
            pair = (
                replace(cast.convolutional, name=rules.CONV[0]),
                Arm(rules.PLAIN[0], PIXELS, shape := cast.convolutional.shape, side=max(shape)),
            )
            compared += [arm.under(view) for arm in pair for view in ("none", "full")]
        second = [
            replace(a, name=rules.SECOND, view=v)
            for a in cast.strong
            for v in ("none", self._quarter)
        ]
        planned: dict[int, list[Arm]] = {}
        for count, arms in (
            (step.compared, compared),
            (step.quick, cast.quick),
            (step.strong, cast.strong),
            (step.second_opinion, second),
            (step.finer, cast.finer),
        ):
            planned.setdefault(count, []).extend(arms)
        return {
            count: [self._as_asked(arm) for arm in arms] for count, arms in planned.items() if count
        }

    def work_left(self, step: Step) -> float:
        """Return the operations that the planned arms will take, for their features and fits."""
        return sum(
            self.extraction.work_left(arms, count)
            + sum(count**3 for arm in arms if (arm, count) not in self._fits)
            for count, arms in self.planned(step).items()
        )

    def measure(self, step: Step, advance: Callable[[float], None]) -> Measured:
        self._advance, tried = advance, dict[ArmName, Tried]()
        for count, arms in self.planned(step).items():
            costly = [arm for arm in arms if arm.learner == PRETRAINED]
            tried |= self._tried([arm for arm in arms if arm not in costly], count)
            needed = [a for a in costly if step.has_all or not _is_solved(tried, a.view)]
            tried |= self._tried(needed, count)
        if step.has_scales and _skill(tried, rules.WHOLE) >= rules.LEAST_SKILL:
            self._search_patches(tried, step.compared)
            self._search_sizes(tried, step.compared)
        return _chosen(tried)

    def fitted(self, tried: Tried) -> Fitted:
        features = self.extraction.features([tried.arm], len(tried.task))[tried.arm]
        return Fitted(tried.arm, tried.task, features, tried.answer)

    def size_needed(self, measured: Measured) -> int:
        """Return the side that the label needs if the working size loses it, and otherwise 0."""
        skills = {name: own.answer.skill.mean() for name, own in measured.tried.items()}
        resized = max(0.1, *(skill for name, skill in skills.items() if name[0] in rules.FAIR))
        crops = (skill for name, skill in skills.items() if name[0].endswith(rules.ON_CROPS))
        if resized < rules.NEARLY_ALL * max(crops, default=0):
            return min(self._own_size)
        strong, larger = (skills.get((name, "none"), 0) for name in ("strong", "larger"))
        side = min(self.cast.finer[0].shape) if larger else 0
        return (
            side
            if side > min(self.shape) and max(strong, resized) < rules.NEARLY_ALL * larger
            else 0
        )

    @property
    def _own_size(self) -> Size:
        dataset = self.task.dataset
        return (dataset.timing.length,) if dataset.axes == 1 else usual_size(dataset)

    @property
    def _has_crops(self) -> bool:
        return self.fit == "resize" and max(np.divide(self._own_size, self.shape)) >= _LEAST_EXCESS

    def _as_asked(self, arm: Arm) -> Arm:
        """With --fit crop, every learner gets that crop."""
        return arm if self.fit == "resize" else replace(arm, fit=self.fit, shape=self.shape)

    def _tried(self, arms: Sequence[Arm], count: int) -> dict[ArmName, Tried]:
        task, missing = (
            self.task.take(slice(count)),
            [a for a in arms if (a, count) not in self._fits],
        )
        for arm, features in self.extraction.features(missing, count, self._advance).items():
            own = replace(task, breadth=arm.breadth)
            self._fits[arm, count] = Tried(arm, own, own.fit(features))
            self._advance(len(task) ** 3)
        return {arm.key: self._fits[arm, count] for arm in arms}

    def _search_patches(self, tried: dict[ArmName, Tried], count: int) -> None:
        """From a quarter of the side, go down while that suffices, and up if it does not."""
        best, sides = _skill(tried, rules.WHOLE), patch_sides(self.shape)
        if _skill(tried, (rules.BEST, "fresh1")) >= _SURELY_ENOUGH * best:
            return
        place, winner = (
            sides.index(min(self.shape) // 4),
            _chosen(tried).usual((rules.BEST, self._quarter)).arm,
        )
        cheapest = self._as_asked(self.cast.local[0])
        winner = cheapest if winner.learner == HISTOGRAM else winner
        if (
            winner.fit != self.fit and len(self.cast.local) > 1
        ):  # Fine detail counts, so look harder.
            tried |= self._tried([_on_crops(self.cast.local[-1].under(self._quarter))], count)
        if _skill(tried, (rules.BEST, self._quarter)) < _SURELY_ENOUGH * best:
            tried |= self._tried(
                [self._as_asked(self.cast.local[-1]).under(f"fresh{sides[-1]}")], count
            )
        while (
            place > 1
            and _skill(tried, (rules.BEST, f"fresh{sides[place]}")) >= _WORTH_A_LOOK * best
        ):
            place -= 1
            is_too_small = winner.learner == PRETRAINED and sides[place] < min(self.shape) // 8
            arms = {
                cheapest if is_too_small else winner,
                *[cheapest] * (winner.learner == PRETRAINED),
            }
            tried |= self._tried(
                sorted((arm.under(f"fresh{sides[place]}") for arm in arms), key=str), count
            )

    def _search_sizes(self, tried: dict[ArmName, Tried], count: int) -> None:
        best, winner = _skill(tried, rules.WHOLE), _chosen(tried).usual(rules.WHOLE).arm
        # Reducing blends values, and filters may still find what a histogram then loses.
        rivals = [winner] * (winner.fit == self.fit)
        if winner.learner == HISTOGRAM or not rivals:
            rivals.append(self._as_asked(self.cast.local[0]))
        for view in (v for v in names_of(["low"], self.shape) if View.named(v).level >= 8):
            tried |= self._tried([arm.under(view) for arm in rivals], count)
            if _skill(tried, (rules.BEST, view)) < _NEARLY_ENOUGH * best:
                break


def _on_crops(arm: Arm) -> Arm:
    return replace(arm, name=f"{arm.name}{rules.ON_CROPS}", fit="crops")


def _chosen(tried: dict[ArmName, Tried]) -> Measured:
    """In each fold the arm with the least loss wins. The simplest come first, and win a tie.

    Among many rivals one is often ahead by luck, so the headline's own learners have a head start.
    """
    losses = {}
    for name, (_, task, answer) in tried.items():
        start = _HEAD_START / np.sum(task.folds != 0) ** 0.5 * (name[0] in rules.HEADLINE)
        losses[name] = dict(
            zip(task.fold_numbers, (answer.loss / (1 + start)).round(3), strict=True)
        )

    def winners(rivals: Iterable[ArmName]) -> dict[int, ArmName]:
        by_fold: dict[int, list[ArmName]] = {}
        for name in rivals:
            for fold in losses[name]:
                by_fold.setdefault(fold, []).append(name)
        return {
            fold: names[np.argmin([losses[n][fold] for n in names])]
            for fold, names in by_fold.items()
        }

    return Measured(
        tried, {best: winners(rivals) for best, rivals in rules.candidates(tried).items()}
    )


def _is_solved(tried: dict[ArmName, Tried], view: str) -> bool:
    return _skill(tried, (rules.BEST, view)) >= _SOLVED


def _skill(tried: dict[ArmName, Tried], best: ArmName) -> float:
    return max(float(tried[name].answer.skill.mean()) for name in rules.candidates(tried)[best])
