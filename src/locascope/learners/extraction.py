"""Each pipeline's features for the first so many samples, computed once and kept."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.learners.features import Extractor
from locascope.learners.pipelines import (
    LEARNERS,
    LearnerContext,
    Pipeline,
    context_for,
    extractor_for,
)
from locascope.support.files import json_digest, naming, read_arrays
from locascope.views.view import Size

BLOCK = 200  # Every step takes a multiple of so many samples, or all of them.

_EXAMPLES, _EXAMPLE_VALUES = 64, 1 << 23
_BATCH_VALUES, _HELD_BYTES = 3 << 20, 300 << 20


class Extraction:
    """A sample's batch depends on its place in `rows` alone, so its features never vary.

    Learners take their filters from the first `examples`. Features are kept in `folder`, if given.
    """

    def __init__(
        self,
        dataset: Dataset,
        rows: np.ndarray,
        examples: np.ndarray,
        device: torch.device,
        folder: Path | None = None,
    ) -> None:
        self.dataset, self.rows, self.device, self.folder = dataset, rows, device, folder
        self._examples = examples[:_EXAMPLES]
        self._blocks: dict[tuple[str, int], np.ndarray] = {}
        self._held: dict[tuple[bytes, Size, str], Tensor] = {}
        self._read_examples = lru_cache(4)(self._examples_at)
        self.context, self.extractor = cache(self._context), cache(self._extractor)
        for path in sorted(folder.glob("*.npz")) if folder else ():
            start = int(path.name.partition("-")[0])
            self._blocks |= {(key, start): values for key, values in read_arrays(path).items()}

    def operations(self, pipeline: Pipeline) -> float:
        return LEARNERS[pipeline.learner].operations(self.context(pipeline))

    def work_left(self, pipelines: Sequence[Pipeline], count: int) -> float:
        """Return the operations that it would take to have these features."""
        starts = range(0, min(count, len(self.rows)), BLOCK)
        return sum(
            self.operations(pipeline) * len(self.rows[start : start + BLOCK])
            for pipeline in pipelines
            for start in starts
            if (_key(pipeline), start) not in self._blocks
        )

    def features(
        self,
        pipelines: Sequence[Pipeline],
        count: int,
        advance: Callable[[float], None] = lambda work: None,
    ) -> dict[Pipeline, Tensor]:
        """Return each pipeline's float16 (count, F). `advance` is told of the operations done."""
        starts = range(0, min(count, len(self.rows)), BLOCK)
        for start in starts:
            if missing := {
                _key(pipeline): pipeline
                for pipeline in pipelines
                if (_key(pipeline), start) not in self._blocks
            }:
                found = self.of_rows(
                    list(missing.values()), self.rows[start : start + BLOCK], advance
                )
                self._keep(
                    start, {key: found[pipeline].numpy() for key, pipeline in missing.items()}
                )
        return {
            pipeline: torch.from_numpy(
                np.concatenate([self._blocks[_key(pipeline), start] for start in starts])
            )
            for pipeline in pipelines
        }

    def of_rows(
        self,
        pipelines: Sequence[Pipeline],
        rows: np.ndarray,
        advance: Callable[[float], None] = lambda work: None,
    ) -> dict[Pipeline, Tensor]:
        """Return features for any rows of the dataset, and keep none."""
        parts, by_reading = defaultdict(list), defaultdict(list)
        for pipeline in pipelines:
            by_reading[pipeline.shape, pipeline.fit].append(pipeline)
        for (shape, fit), readers in by_reading.items():
            for few in self._batches(rows, shape):
                samples = self._read(few, shape, fit).float()
                for pipeline in readers:
                    parts[pipeline].append(self.extractor(pipeline)(samples).half())
                    advance(self.operations(pipeline) * len(few))
        return {pipeline: torch.cat(parts[pipeline]) for pipeline in pipelines}

    def read(self, rows: np.ndarray, shape: Size) -> Tensor:
        """Return (rows, C, *shape), as `Dataset.read` does. The first rows are at hand."""
        return torch.cat([self._read(few, shape, "resize") for few in self._batches(rows, shape)])

    def _batches(self, rows: np.ndarray, shape: Size) -> list[np.ndarray]:
        step = max(_BATCH_VALUES // (self.dataset.channels * math.prod(shape)), 2)
        blocks = np.split(rows, range(BLOCK, len(rows), BLOCK))
        return [few for block in blocks for few in np.array_split(block, -(-len(block) // step))]

    def _read(self, rows: np.ndarray, shape: Size, fit: str) -> Tensor:
        """Later steps come back to the first samples, so those are held while there is room."""
        if (samples := self._held.get(key := (rows.tobytes(), shape, fit))) is None:
            samples = self.dataset.read(rows, shape, fit)
            if sum(held.nbytes for held in self._held.values()) < _HELD_BYTES:
                self._held[key] = samples
        return samples

    def _examples_at(self, shape: Size, fit: str) -> Tensor:
        most = max(_EXAMPLE_VALUES // (self.dataset.channels * math.prod(shape)), 2)
        return self.dataset.read(self._examples[:most], shape, fit)

    def _context(self, pipeline: Pipeline) -> LearnerContext:
        return context_for(pipeline, self._read_examples(pipeline.shape, pipeline.fit), self.device)

    def _extractor(self, pipeline: Pipeline) -> Extractor:
        return extractor_for(self.context(pipeline))

    def _keep(self, start: int, arrays: dict[str, np.ndarray]) -> None:
        """A file that was cut short fails its checksum, so it need not be synced."""
        self._blocks |= {(key, start): values for key, values in arrays.items()}
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
            with naming(path := self.folder / f"{start}-{json_digest(sorted(arrays))[:12]}.npz"):
                np.savez(path, **arrays)  # type: ignore[arg-type]


@cache
def _key(pipeline: Pipeline) -> str:
    return json_digest(astuple(replace(pipeline, name="")))[:12]
