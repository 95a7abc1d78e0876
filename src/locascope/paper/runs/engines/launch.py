"""Handing a plan's unfinished runs to an engine."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from locascope.paper.runs.engines.local import Local
from locascope.paper.runs.engines.ray import Ray
from locascope.paper.runs.engines.slurm import Slurm
from locascope.paper.runs.engines.watcher import Watcher
from locascope.paper.runs.engines.work import Engine, Work
from locascope.paper.runs.folder import SETTLED, RunFolder
from locascope.paper.runs.job import Settings
from locascope.paper.runs.plan import Plan
from locascope.support.errors import check_choice
from locascope.support.files import write_arrays
from locascope.support.progress import say

ENGINES: dict[str, Callable[..., Engine]] = {"local": Local, "slurm": Slurm, "ray": Ray}

_SAMPLES = 8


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
    folders = {job.spec.name: RunFolder.of(output, job.spec.name) for job in plan.jobs}
    states = {name: folder.state() for name, folder in folders.items()}
    for name, folder in folders.items():
        if states[name] in SETTLED:
            folder.tidy()
        else:
            folder.remove("failure")
    pending = [job for job in plan.jobs if states[job.spec.name] not in SETTLED]
    pending.sort(key=lambda job: folders[job.spec.name].was_killed())
    if announce:
        say(f"{len(pending)} of {len(plan.jobs)} runs to do.")
    done = (folders[name] for name, state in states.items() if state == "done")
    if settings.keep_weights and (bare := sum(not folder.weights.exists() for folder in done)):
        say(f"{bare} finished runs kept no weights. Delete their folders to redo them.")
    if not pending:
        return
    with ExitStack() as bars:
        watcher = Watcher(output, [job.entry for job in pending], bars, announce)
        work = Work(
            jobs=pending,
            datasets=plan.datasets,
            output=output,
            settings=settings,
            study_size=len(plan.jobs),
            retried={name for name, state in states.items() if state == "failed"},
            refresh=watcher.refresh,
        )
        engine.place(work)
        watcher.refresh(everything=True)


def _write_samples(plan: Plan, output: Path) -> None:
    """Keep a few images of each task, so that the report can be redrawn without the data."""
    samples = {
        task: data.train.sample(_SAMPLES).images.numpy() for task, data in plan.datasets.items()
    }
    write_arrays(output / "samples.npz", samples)
