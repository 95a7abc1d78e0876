"""Each pipeline's features, computed once for each sample and kept by its content."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor

from locascope.data.computed import make_room
from locascope.data.dataset import Dataset
from locascope.data.memo import Memo, keys_of
from locascope.learners.features import Extractor
from locascope.learners.pipelines import (
    LEARNERS,
    LearnerContext,
    Pipeline,
    context_for,
    extractor_for,
)
from locascope.learners.precision import FLOAT32
from locascope.views.view import Size

BLOCK = 200  # Every step takes a multiple of so many samples, or all of them.

_EXAMPLES, _EXAMPLE_VALUES = 64, 1 << 23
_BATCH_VALUES, _HELD_BYTES = 3 << 20, 300 << 20
_ON_A_GPU = 8  # Times as many samples at once.


class Extraction:
    """Learners take their filters from the first `examples`. Steps take the first of the `rows`."""

    def __init__(
        self,
        dataset: Dataset,
        rows: np.ndarray,
        examples: np.ndarray,
        device: torch.device,
        precision: str = FLOAT32,
    ) -> None:
        self.dataset, self.rows, self.device, self.precision = dataset, rows, device, precision
        self.examples = examples[:_EXAMPLES]
        self._at_once = 1 if device.type == "cpu" else _ON_A_GPU
        self._held: dict[tuple[int, Size, str], Tensor] = {}
        self._held_bytes = 0
        self._read_examples = lru_cache(4)(self._examples_at)
        self.context, self.extractor = cache(self._context), cache(self._extractor)
        self._memos: dict[Pipeline, Memo] = {}
        make_room()

    def operations(self, pipeline: Pipeline) -> float:
        return LEARNERS[pipeline.learner].operations(self.context(pipeline))

    def work_left(self, pipelines: Sequence[Pipeline], count: int) -> float:
        """Return the operations that it would take to have these features."""
        rows = self.rows[:count]
        return sum(self.operations(own) * len(self._memo(own).missing(rows)) for own in pipelines)

    def missing(self, pipeline: Pipeline, rows: np.ndarray) -> int:
        """Return for how many of these rows the features are yet to be computed."""
        return len(self._memo(pipeline).missing(rows))

    def features(
        self,
        pipelines: Sequence[Pipeline],
        rows: int | np.ndarray,
        advance: Callable[[float], None] = lambda work: None,
    ) -> dict[Pipeline, Tensor]:
        """Return each pipeline's float16 (rows, F). A number stands for so many of the first.

        `advance` is told of the operations done.
        """
        rows = rows if isinstance(rows, np.ndarray) else self.rows[:rows]
        step = BLOCK * self._at_once
        for block in np.split(rows, range(step, len(rows), step)):
            by_missing = defaultdict(list)
            for memo, pipeline in {self._memo(own): own for own in pipelines}.items():
                if len(missing := memo.missing(block)):
                    by_missing[tuple(missing)].append(pipeline)
            for some, lacking in by_missing.items():
                for pipeline, found in self.of_rows(lacking, np.array(some), advance).items():
                    self._memo(pipeline).keep(np.array(some), found.numpy())
        return {pipeline: torch.from_numpy(self._memo(pipeline)[rows]) for pipeline in pipelines}

    def of_rows(
        self,
        pipelines: Sequence[Pipeline],
        rows: np.ndarray,
        advance: Callable[[float], None] = lambda work: None,
    ) -> dict[Pipeline, Tensor]:
        """Compute the features of these rows, whatever is kept."""
        parts, by_reading = defaultdict(list), defaultdict(list)
        for pipeline in pipelines:
            by_reading[pipeline.shape, pipeline.fit].append(pipeline)
        for (shape, fit), readers in by_reading.items():
            values = self.dataset.channels * math.prod(shape)
            step = max(_BATCH_VALUES * self._at_once // values, 2)
            for few in np.array_split(rows, -(-len(rows) // step)):
                samples = self.read(few, shape, fit).float()
                for pipeline in readers:
                    parts[pipeline].append(self.extractor(pipeline)(samples).half())
                    advance(self.operations(pipeline) * len(few))
        return {pipeline: torch.cat(parts[pipeline]) for pipeline in pipelines}

    def read(self, rows: np.ndarray, shape: Size, fit: str = "resize") -> Tensor:
        """As `Dataset.read`. Later steps come back to the first samples, so those are held."""
        found = {row: self._held.get((row, shape, fit)) for row in rows.tolist()}
        if missing := [row for row, sample in found.items() if sample is None]:
            samples = self.dataset.read(missing, shape, fit)
            found.update(zip(missing, samples, strict=True))
            if self._held_bytes < _HELD_BYTES:
                self._held_bytes += samples.nbytes
                self._held.update(zip(((r, shape, fit) for r in missing), samples, strict=True))
        return torch.stack([found[row] for row in rows.tolist()])  # type: ignore[misc]

    def _examples_at(self, shape: Size, fit: str) -> Tensor:
        most = max(_EXAMPLE_VALUES // (self.dataset.channels * math.prod(shape)), 2)
        return self.read(self.examples[:most], shape, fit)

    def _context(self, pipeline: Pipeline) -> LearnerContext:
        examples = self._read_examples(pipeline.shape, pipeline.fit)
        return context_for(pipeline, examples, self.device, self.precision)

    def _extractor(self, pipeline: Pipeline) -> Extractor:
        return extractor_for(self.context(pipeline))

    def _memo(self, pipeline: Pipeline) -> Memo:
        """Pipelines that differ only in name share one."""
        if (nameless := replace(pipeline, name="")) not in self._memos:
            self._memos[nameless] = Memo(
                self.dataset, "features", astuple(nameless), self._also_depends_on(pipeline)
            )
        return self._memos[nameless]

    def _also_depends_on(self, pipeline: Pipeline) -> list[object]:
        """A backbone needs the examples only to turn other bands into colours."""
        recipe: list[object] = []
        if pipeline.backbone:
            recipe += [self.precision, self.device.type, self.context(pipeline).backbone.checksum]
        if not pipeline.backbone or self.dataset.channels not in (1, 3):
            recipe += [key.hex() for key in keys_of(self.dataset, self.examples)]
        return recipe
