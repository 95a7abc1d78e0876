"""The ladder of steps. It follows from the data alone, and the clock decides only where to stop."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from locascope.learners.extraction import BLOCK
from locascope.modalities.modality import LearnerSet

MOST_COMPARED, MOST_IN_ALL = 4000, 10_000

_FOR_THE_SCORE = 10  # Times the first step's samples, which the strong learner soon gets.
_LEAST_SECONDS = 3  # Of a step, before its pace is trusted.


@dataclass(frozen=True, kw_only=True)
class Step:
    """A fixed amount of work, which holds that of all earlier steps.

    Attributes:
        compared: the samples that are seen under every view.
        quick, strong, finer: those that each of the headline's learners sees whole.
        second_opinion: those that the strong one also sees in patches, to check the shares.
        has_scales, has_scramble: it seeks the patch and size that suffice; it tries the scramble.
        has_all: it runs the backbones even where a cheap learner leaves them nothing to add.
    """

    compared: int
    quick: int = 0
    has_scales: bool = False
    has_scramble: bool = False
    strong: int = 0
    second_opinion: int = 0
    finer: int = 0
    has_all: bool = False


def ladder_for(
    samples: int, first: int, learners: LearnerSet, *, begins_strong: bool, is_cheap: bool
) -> list[Step]:
    """Steps that would add nothing are left out. If all `is_cheap`, so are the early ones."""
    first = BLOCK * math.ceil(first / BLOCK)

    def some(times: int, most: int = MOST_IN_ALL) -> int:
        return min(times * first, max(most, first), samples)

    def strong(times: int) -> int:
        return some(times) * bool(learners.strong)

    def early(times: int) -> dict[str, int]:
        return {"quick": some(times)} if learners.quick else {"strong": strong(times)}

    sees_patches = len(learners.local[0].shape) == 2

    def on_small_images(times: int) -> dict[str, int]:
        """They have no quick learner, and the strong one gains most from its first thousands."""
        return {"strong": strong(times)} if sees_patches and not learners.quick else {}

    steps = [Step(compared=some(1), strong=strong(1) * begins_strong, has_all=begins_strong)]
    for change in (
        early(3),
        {"compared": some(3, MOST_COMPARED), **on_small_images(8)},
        {"has_scales": True, **on_small_images(13)},
        {"has_scramble": True},
        {"strong": strong(_FOR_THE_SCORE), **on_small_images(25)},
        {"compared": some(8, MOST_COMPARED), **early(8)},
        {"has_all": begins_strong or bool(learners.strong)},
        {"second_opinion": strong(3) * sees_patches},
        {"strong": strong(20)},
        {"strong": strong(50)},
        {"compared": some(20, MOST_COMPARED)},
        {"finer": some(20) * bool(learners.finer)},
    ):
        more: dict[str, Any] = {
            name: max(own, getattr(steps[-1], name)) for name, own in change.items()
        }
        if (step := replace(steps[-1], **more)) != steps[-1]:
            steps.append(step)
    return steps[-1:] if is_cheap and samples <= first else steps


class OutOfTimeError(Exception):
    """The step under way cannot be finished in the time that is left."""


@dataclass
class Clock:
    """It gives up a step once the time is over, or as soon as its pace shows that it will be."""

    end: float = math.inf  # A reading of the monotonic clock.
    _began: float = 0
    _expected: float = 0
    _done: float = 0

    def begin(self, operations: float) -> None:
        self._began, self._expected, self._done = time.monotonic(), operations, 0

    def advance(self, operations: float) -> None:
        self._done += operations
        now = time.monotonic()
        spent, left = now - self._began, max(self._expected - self._done, 0)
        # Cheap learners take longest for each operation, so the pace of a few says little.
        is_known = spent > _LEAST_SECONDS and self._done > min(0.1 * self._expected, 5e11)
        if now + is_known * 0.7 * spent * left / self._done > self.end:
            raise OutOfTimeError
