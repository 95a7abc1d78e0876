"""Mapping over many items with threads, in order and in bounded memory."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_TRIED = 6
_WORTH_A_THREAD = 0.0007  # Seconds an item. Quicker work is mostly Python's, which threads slow.


def in_parallel(function: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """Threads take over if the first few items prove slow."""
    seconds, workers = [], min(torch.get_num_threads(), 16)
    for item in items[:_TRIED]:
        began, outcome = time.perf_counter(), function(item)
        seconds.append(time.perf_counter() - began)
        yield outcome
    if workers == 1 or min(seconds, default=0) < _WORTH_A_THREAD:
        yield from map(function, items[_TRIED:])
        return
    with ThreadPoolExecutor(workers) as pool:
        for start in range(_TRIED, len(items), 32 * workers):
            yield from pool.map(function, items[start : start + 32 * workers])
