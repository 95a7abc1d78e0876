"""Giving each core a batch of its own, where operations are too small to share among cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Batch = TypeVar("Batch")
Outcome = TypeVar("Outcome")


def on_each_core(
    function: Callable[[Batch], Outcome], batches: Sequence[Batch], most: int = 8
) -> Iterator[Outcome]:
    """Yield in order, with at `most` so many threads."""
    if (workers := min(cores := torch.get_num_threads(), len(batches), most)) < 2:
        yield from map(function, batches)
        return
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            for start in range(0, len(batches), 8 * workers):  # So that outcomes do not pile up.
                yield from pool.map(function, batches[start : start + 8 * workers])
    finally:
        torch.set_num_threads(cores)  # The workers' setting is also the default of later threads.
