"""A study made ready to run: its jobs, the images of each task, and its manifest."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from locascope.data.dataset import Data
from locascope.rendering.render import RenderSettings, prepare_rendering
from locascope.runs.job import Job
from locascope.runs.manifest import Entry, Manifest
from locascope.study.grid import Grid, Normalization
from locascope.tasks.catalogue import TASKS
from locascope.training.recipe import PAPER_MEAN, PAPER_STD


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    datasets: Mapping[str, Data]  # By task.
    manifest: Manifest


def plan_study(grid: Grid, data: Data, render: RenderSettings, device: str | None) -> Plan:
    """Check everything, and only then render what is not in the cache."""
    grid = grid.fitted_to(data.outline)
    rendered = [task for task in grid.tasks if TASKS[task].rendered]
    renderings = {task: prepare_rendering(task, data, render) for task in rendered}
    keys = {task: rendering.key for task, rendering in renderings.items()}
    jobs = grid.jobs(data.outline, data.fingerprint, normalization_of(data), keys)
    datasets = dict.fromkeys(grid.tasks, data)
    datasets |= {task: rendering.render(device) for task, rendering in renderings.items()}
    manifest = Manifest(
        data=describe_data(data),
        tasks=grid.tasks,
        networks=[network.name for network in grid.architectures],
        families=grid.families,
        scrambles=grid.scrambles or [],
        runs=[entry_of(job) for job in jobs],
        by_symmetry=[net.name for net in grid.architectures if grid.symmetry and net.dense],
        renderings={task: rendering.description for task, rendering in renderings.items()},
    )
    return Plan(jobs, datasets, manifest)


def normalization_of(data: Data) -> Normalization:
    return (PAPER_MEAN, PAPER_STD) if data.is_cifar else data.channel_statistics


def entry_of(job: Job) -> Entry:
    spec = job.spec
    return Entry(spec.name, spec.task, spec.network, spec.family, spec.scramble, spec.seed)


def describe_data(data: Data) -> dict[str, Any]:
    return {
        "name": data.name,
        "shape": list(data.shape),
        "train": len(data.train),
        "test": len(data.test),
        "classes": data.classes,
        "targets": data.targets,
        "notes": [*data.notes, *(f"Skipped {skipped}." for skipped in data.skipped)],
        "fingerprint": data.fingerprint,
    }
