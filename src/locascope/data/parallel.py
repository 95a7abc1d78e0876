"""Mapping over many items with threads, in order and in bounded memory."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_TRIED = 6
_WORTH_A_THREAD = 0.0007  # Seconds an item. Quicker work is mostly Python's, which threads slow.


def in_parallel(function: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """Threads take over if the first few items prove slow."""
    seconds, workers = [], _workers()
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


def ahead(
    function: Callable[[Item], Outcome], items: Iterable[Item], most: int
) -> Iterator[Outcome]:
    """Threads go on with at `most` so many items while the caller works on the earlier ones."""
    pending: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(_workers())
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > most:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _workers() -> int:
    return min(torch.get_num_threads(), 16)
