"""Handing a plan's unfinished runs to an engine, and telling the user how they go."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from locascope.engines.local import Local
from locascope.engines.ray import Ray
from locascope.engines.slurm import Slurm
from locascope.engines.work import Engine, Work
from locascope.errors import check_choice
from locascope.files import replacing
from locascope.progress import duration, progress_bar, say
from locascope.reporting.tables import metric_text
from locascope.runs.folder import SETTLED, RunFolder
from locascope.runs.job import Settings
from locascope.runs.manifest import Entry
from locascope.runs.results import read_run
from locascope.study.plan import Plan, entry_of

ENGINES: dict[str, Callable[..., Engine]] = {"local": Local, "slurm": Slurm, "ray": Ray}

_SAMPLES = 8
_MOST_BARS = 8


def engine_of(engine: str | Engine) -> Engine:
    if hasattr(engine, "place") and not isinstance(engine, str):
        return engine
    check_choice("engine", engine, ENGINES)
    return ENGINES[str(engine)]()


def launch(
    plan: Plan, output: Path, engine: Engine, settings: Settings, *, announce: bool = True
) -> None:
    """Without `announce`, runs that succeed show in the progress bar only."""
    plan.manifest.write(output)
    _write_samples(plan, output)
    pending, retried, without_weights = [], set(), 0
    for job in plan.jobs:
        folder = RunFolder.of(output, job.spec.name)
        if (state := folder.state()) in SETTLED:
            folder.tidy()
            without_weights += (
                state == "done" and not (folder.path / "weights.safetensors").exists()
            )
        else:
            if state == "failed":
                retried.add(job.spec.name)
            folder.remove("failure")
            pending.append(job)
    pending.sort(key=lambda job: RunFolder.of(output, job.spec.name).was_killed())
    if announce:
        say(f"{len(pending)} of {len(plan.jobs)} runs to do.")
    if settings.keep_weights and without_weights:
        say(f"{without_weights} finished runs kept no weights. Delete their folders to redo them.")
    if pending:
        with ExitStack() as bars:
            watcher = _Watcher(output, [entry_of(job) for job in pending], bars, announce)
            engine.place(
                Work(
                    pending,
                    plan.datasets,
                    output,
                    settings,
                    len(plan.jobs),
                    retried,
                    watcher.refresh,
                )
            )
            watcher.refresh(everything=True)


class _Watcher:
    """Reads progress from the output folder, so that it is the same for every engine."""

    def __init__(self, output: Path, entries: list[Entry], bars: ExitStack, announce: bool) -> None:
        self.output, self.total, self.announce = output, len(entries), announce
        self.open = dict.fromkeys(entries, 0.0)  # The share of each that the bar shows.
        self.advance = bars.enter_context(progress_bar("All runs", len(entries)))
        self.run_bars: dict[Entry, tuple[ExitStack, Callable[[float], None]]] = {}
        self.bars = bars
        self.next_look = 0.0

    def refresh(self, *, everything: bool = False) -> None:
        if (began := time.monotonic()) < self.next_look and not everything:
            return
        for entry in list(self.open):
            if RunFolder.of(self.output, entry.name).path.exists():
                self._look_at(entry)
        # Looking takes at most a fiftieth of the time, however many runs there are.
        self.next_look = began + max(0.5, 50 * (time.monotonic() - began))

    def _look_at(self, entry: Entry) -> None:
        run = read_run(self.output, entry)
        ended = run.result is not None or run.cause is not None
        share = 1.0 if ended else (run.folder.read("progress") or {}).get("share", self.open[entry])
        self.advance(share - self.open[entry])
        if entry in self.run_bars:
            self.run_bars[entry][1](share - self.open[entry])
        elif run.state == "running" and len(self.run_bars) < _MOST_BARS:
            bar = self.bars.enter_context(ExitStack())
            self.run_bars[entry] = bar, bar.enter_context(progress_bar(entry.title, 1))
            self.run_bars[entry][1](share)
        self.open[entry] = share
        if not ended:
            return
        del self.open[entry]
        if entry in self.run_bars:
            self.run_bars.pop(entry)[0].close()
        outcome = f"{run.state}: {run.cause}"
        if (result := run.result) is not None:
            value = metric_text(result["metric"], result["value"])
            outcome = f"{result['metric']} {value} in {duration(result['seconds'])}"
        if self.announce or run.cause:
            say(f"[{self.total - len(self.open)}/{self.total}] {entry.title}: {outcome}")


def _write_samples(plan: Plan, output: Path) -> None:
    """Keep a few images of each task, so that the report can be redrawn without the data."""
    samples = {
        task: data.train.sample(_SAMPLES).images.numpy() for task, data in plan.datasets.items()
    }
    with replacing(output / "samples.npz") as temporary:
        np.savez_compressed(temporary, allow_pickle=False, **samples)
