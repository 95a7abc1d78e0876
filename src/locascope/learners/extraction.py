"""Each arm's features for the first so many samples, computed once and kept."""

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
from locascope.learners.arms import LEARNERS, Arm, Given, extractor_for, given_to
from locascope.learners.features import Extractor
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
        self.given, self.extractor = cache(self._given), cache(self._extractor)
        for path in sorted(folder.glob("*.npz")) if folder else ():
            start = int(path.name.partition("-")[0])
            self._blocks |= {(key, start): values for key, values in read_arrays(path).items()}

    def operations(self, arm: Arm) -> float:
        return LEARNERS[arm.learner].operations(self.given(arm))

    def work_left(self, arms: Sequence[Arm], count: int) -> float:
        """Return the operations that it would take to have these features."""
        starts = range(0, min(count, len(self.rows)), BLOCK)
        return sum(
            self.operations(arm) * len(self.rows[start : start + BLOCK])
            for arm in arms
            for start in starts
            if (_key(arm), start) not in self._blocks
        )

    def features(
        self, arms: Sequence[Arm], count: int, advance: Callable[[float], None] = lambda work: None
    ) -> dict[Arm, Tensor]:
        """Return each arm's float16 (count, F). `advance` is told of the operations done."""
        starts = range(0, min(count, len(self.rows)), BLOCK)
        for start in starts:
            if missing := {
                _key(arm): arm for arm in arms if (_key(arm), start) not in self._blocks
            }:
                found = self.of_rows(
                    list(missing.values()), self.rows[start : start + BLOCK], advance
                )
                self._keep(start, {key: found[arm].numpy() for key, arm in missing.items()})
        return {
            arm: torch.from_numpy(
                np.concatenate([self._blocks[_key(arm), start] for start in starts])
            )
            for arm in arms
        }

    def of_rows(
        self,
        arms: Sequence[Arm],
        rows: np.ndarray,
        advance: Callable[[float], None] = lambda work: None,
    ) -> dict[Arm, Tensor]:
        """Return features for any rows of the dataset, and keep none."""
        parts, by_reading = defaultdict(list), defaultdict(list)
        for arm in arms:
            by_reading[arm.shape, arm.fit].append(arm)
        for (shape, fit), readers in by_reading.items():
            for few in self._batches(rows, shape):
                samples = self._read(few, shape, fit).float()
                for arm in readers:
                    parts[arm].append(self.extractor(arm)(samples).half())
                    advance(self.operations(arm) * len(few))
        return {arm: torch.cat(parts[arm]) for arm in arms}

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

    def _given(self, arm: Arm) -> Given:
        return given_to(arm, self._read_examples(arm.shape, arm.fit), self.device)

    def _extractor(self, arm: Arm) -> Extractor:
        return extractor_for(self.given(arm))

    def _keep(self, start: int, arrays: dict[str, np.ndarray]) -> None:
        """A file that was cut short fails its checksum, so it need not be synced."""
        self._blocks |= {(key, start): values for key, values in arrays.items()}
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
            with naming(path := self.folder / f"{start}-{json_digest(sorted(arrays))[:12]}.npz"):
                np.savez(path, **arrays)  # type: ignore[arg-type]


@cache
def _key(arm: Arm) -> str:
    return json_digest(astuple(replace(arm, name="")))[:12]
