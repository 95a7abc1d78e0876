"""Replaying a training step as a CUDA graph, which spares Python its hundred launches."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_WARM_UP_STEPS = 3


class GraphedStep:
    """Records `step` for full batches after a few real steps. Other batches run as they are."""

    def __init__(self, step: Callable[[Tensor, Tensor], Tensor], batch_size: int) -> None:
        self._step, self._batch_size = step, batch_size
        self._steps_taken = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, inputs: Tensor, targets: Tensor) -> Tensor:
        if len(inputs) != self._batch_size:
            return self._step(inputs, targets)
        with torch.cuda.device(inputs.device):
            self._steps_taken += 1
            if self._steps_taken <= _WARM_UP_STEPS:
                return self._warm_up(inputs, targets)
            if self._graph is None:
                self._inputs, self._targets = inputs.clone(), targets.clone()
                self._graph = torch.cuda.CUDAGraph()
                with _no_collection(), torch.cuda.graph(self._graph, stream=torch.cuda.Stream()):
                    self._loss = self._step(self._inputs, self._targets)  # Recorded, not run.
            self._inputs.copy_(inputs)
            self._targets.copy_(targets)
            self._graph.replay()
            return self._loss.clone()

    def _warm_up(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """Libraries and the optimiser allocate on first use, which a recording cannot hold."""
        main, side = torch.cuda.current_stream(), torch.cuda.Stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            loss = self._step(inputs, targets)
        main.wait_stream(side)
        return loss


@contextmanager
def _no_collection() -> Iterator[None]:
    """Freeing an earlier stepper's graph in the middle of a recording is a CUDA error."""
    gc.collect()
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
