"""Carrying one run from wherever its folder says it stands to its result."""

import errno
import gc
import itertools
import os
import platform
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from locascope.data.loaded import Data
from locascope.paper.runs.checkpoint import Checkpoint, DamagedCheckpointError, save_tensors
from locascope.paper.runs.folder import SETTLED, RunFolder
from locascope.paper.runs.job import Job, Settings, feed_for, initial_network, new_stepper
from locascope.paper.runs.signals import deferring_signals
from locascope.paper.training.feed import Feed
from locascope.paper.training.loop import DivergedError, TrainState, evaluate, mean_score, train
from locascope.paper.training.stepper import Stepper, frozen_layers, set_mode
from locascope.support.devices import choose_device, device_name, exact_cudnn
from locascope.support.errors import describe
from locascope.support.files import write_arrays, write_csv
from locascope.support.memory import keeping_freed_memory
from locascope.support.progress import say
from locascope.support.seeds import seeded
from locascope.version import __version__
from locascope.views.view import View

_HEARTBEAT_SECONDS = 2


def execute(
    job: Job,
    data: Data,
    output: Path,
    settings: Settings,
    on_progress: Callable[[], None] = lambda: None,
) -> None:
    """Leave a result or a recorded failure, or else a checkpoint and raise `Stopped`."""
    folder = RunFolder.of(output, job.spec.name)
    if folder.state() in SETTLED:
        return
    try:
        with deferring_signals() as signals, keeping_freed_memory(), exact_cudnn():
            folder.write("spec", job.spec.as_json())
            folder.report_progress(0)
            folder.remove("failure")
            _Attempt(job, data, folder, settings).run(signals, on_progress)
    except Exception as error:
        record_failure(folder, error)
    finally:
        if torch.cuda.is_initialized():
            gc.collect()  # A stepper and its graph refer to each other, and hold gigabytes.
        folder.remove("progress")
        if folder.state() in SETTLED:
            folder.tidy()


def record_failure(folder: RunFolder, error: BaseException) -> None:
    text = f"{type(error).__name__} {error}".lower()
    if isinstance(error, DivergedError):
        kind, cause = "diverged", f"{error}. Lower the learning rate."
    elif any(sign in text for sign in ("memoryerror", "out of memory", "t allocate memory")):
        kind, cause = "memory", "out of memory. Lower the width, the batch size or the workers."
    elif any(os.strerror(code).lower() in text for code in (errno.ENOSPC, errno.EDQUOT)):
        kind, cause = "disk", "the disk is full. Make room and run again; finished runs are kept."
    else:
        kind, cause = "error", describe(error).removeprefix("ChildProcessError: ")
    record = {"kind": kind, "cause": cause, "traceback": "".join(traceback.format_exception(error))}
    try:
        folder.write("failure", record)
    except OSError:
        say(f"{folder.path.name} failed, and that could not be recorded: {cause}")


class _Attempt:
    """One process's stretch of work on a run."""

    def __init__(self, job: Job, data: Data, folder: RunFolder, settings: Settings) -> None:
        self.job, self.folder, self.settings = job, folder, settings
        self.began = time.monotonic()
        self.feed = feed_for(job, data, choose_device(settings.device))
        network = initial_network(job, self.feed)
        if any(map(nn.parameter.is_lazy, network.parameters())):
            with seeded("lazy weights", job.spec.seed), torch.no_grad():
                frozen = frozen_layers(network)
                network.eval()(torch.zeros(2, *data.shape))
                set_mode(network, frozen, training=True)
        self.parameters = sum(value.numel() for value in network.parameters())
        self.first_filters = _first_filters(network)
        self.stepper = new_stepper(job, self.feed, network)
        self.environments = [_environment(self.stepper)]

    def run(self, signals: list[int], on_progress: Callable[[], None]) -> None:
        at = start = self._resumed()
        saved = reported = time.monotonic()
        for at in train(self.stepper, self.feed, start, self.job.architecture.watch):
            if signals or time.monotonic() - saved >= self.settings.checkpoint_seconds:
                state = self.stepper.state()
                Checkpoint(state, at, self._seconds(), self.environments).save(
                    self.folder.checkpoint
                )
                self._write_history(at)
                saved = time.monotonic()
                if signals:
                    return
            if time.monotonic() - reported >= _HEARTBEAT_SECONDS:
                self.folder.report_progress(_share_done(at, self.feed))
                reported = time.monotonic()
            on_progress()
        self._finish(at)

    def _resumed(self) -> TrainState:
        try:
            checkpoint = Checkpoint.load(self.folder.checkpoint)
        except DamagedCheckpointError as error:
            say(f"{self.folder.checkpoint} is damaged ({error}), so this run starts again.")
            return TrainState()
        if checkpoint is None:
            return TrainState()
        self.stepper.restore(checkpoint.state)
        self.began -= checkpoint.seconds
        earlier = [known for known in checkpoint.environments if known not in self.environments]
        self.environments[:0] = earlier
        return checkpoint.position

    def _finish(self, at: TrainState) -> None:
        spec, stepper, feed, path = self.job.spec, self.stepper, self.feed, self.folder.path
        others = {
            k: mean_score(evaluate(stepper, feed, View.named(k))[0]) for k in spec.also_tested
        }
        scores, predictions = (values.numpy() for values in evaluate(stepper, feed, feed.view))
        write_arrays(path / "scores.npz", {"scores": scores, "predictions": predictions})
        for name, initial in self.first_filters.items():
            save_tensors(
                self.folder.filters, {"initial": initial, "final": stepper.tensors()[name]}
            )
        if self.settings.keep_weights:
            weights = stepper.weights(partial(initial_network, self.job, feed))
            save_tensors(self.folder.weights, weights)
        self._write_history(at)
        result = {
            "metric": feed.objective.metric,
            "value": at.test_metrics[-1],
            "also_tested": others,
            "train_loss": at.train_losses,
            "test_metric": at.test_metrics,
            "parameters": self.parameters,
            "seconds": round(self._seconds(), 2),
            "environments": self.environments,
        }
        self.folder.write("result", result | ({"watched": at.watched} if at.watched else {}))

    def _write_history(self, at: TrainState) -> None:
        epochs = enumerate(zip(at.train_losses, at.test_metrics, strict=True), 1)
        header = ("epoch", "train_loss", f"test_{self.feed.objective.metric}")
        write_csv(self.folder.path / "history.csv", header, ((n, *row) for n, row in epochs))

    def _seconds(self) -> float:
        return time.monotonic() - self.began


def _share_done(at: TrainState, feed: Feed) -> float:
    return (at.epoch + at.images_seen / feed.images_per_epoch) / (feed.recipe.epochs or 1)


def _first_filters(network: nn.Module) -> dict[str, Tensor]:
    """Return the first convolution's weight by its name, or nothing for a dense network."""
    found = (item for item in network.named_parameters() if item[1].ndim == 4)
    return {name: value.detach().clone() for name, value in itertools.islice(found, 1)}


def _environment(stepper: Stepper) -> dict[str, Any]:
    return {
        "device": device_name(stepper.device),
        "precision": stepper.precision,
        "path": stepper.path,
        "locascope": __version__,
        "torch": str(torch.__version__),
        "python": platform.python_version(),
    }
