"""A dry run: which runs a study has, and what they will cost here. Nothing is downloaded."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from locascope.data.loaded import Normalization, Outline
from locascope.data.named import OUTLINES
from locascope.data.options import working_size
from locascope.paper.rendering.render import RenderSettings
from locascope.paper.rendering.styles import find_paintings
from locascope.paper.runs.estimate import Pace, measure_pace, noise_like, peak_memory
from locascope.paper.runs.folder import SETTLED, RunFolder
from locascope.paper.runs.manifest import Entry, Manifest
from locascope.paper.runs.plan import normalization_of
from locascope.paper.study.study import Study
from locascope.paper.training.recipe import PAPER_MEAN, PAPER_STD
from locascope.paper.training.tasks import TASKS
from locascope.support.devices import (
    choose_device,
    device_name,
    has_bfloat16,
    usable_cores,
    using_threads,
)
from locascope.support.errors import InputError, check_whole
from locascope.support.output import check_kind
from locascope.support.progress import progress_bar

_REPORT_BYTES = 270_000  # The page and the figures, for each task and family.
_LINE_BYTES = 25_000  # What a network under a scramble adds to those.


@dataclass(frozen=True)
class PlannedRun:
    entry: Entry
    state: str
    epochs: int
    seconds: float  # Still to spend.


@dataclass(frozen=True)
class Forecast:
    """Costs are for one run at a time. Downloading and rendering are not counted."""

    outline: Outline
    runs: list[PlannedRun]
    device: str
    memory_bytes: int
    disk_bytes: int
    checkpoint_bytes: int  # The largest; one exists while its run does.

    @property
    def seconds(self) -> float:
        return sum(run.seconds for run in self.runs)


def forecast(
    study: Study,
    output: Path,
    *,
    device: str | None = None,
    threads: int | None = None,
    keep_weights: bool = False,
) -> Forecast:
    check_kind(output, "study")
    if threads is not None:
        check_whole("threads", threads, least=1)
    stored = None
    with suppress(InputError):
        stored = Manifest.read(output)
    normalization: Normalization
    if isinstance(study.data, str) and study.data in OUTLINES and not study.leak_free:
        outline, normalization = _named_outline(study), (PAPER_MEAN, PAPER_STD)
        # Without the images, only the folder itself can say what their fingerprint was.
        sizes: dict[str, object] = {"name": outline.name, "shape": list(outline.shape)}
        sizes |= {"train": outline.train, "test": outline.test}
        fingerprint = (
            stored.data["fingerprint"] if stored and sizes.items() <= stored.data.items() else ""
        )
        copies_to_come = 1
    else:
        data = study.loaded(output).data
        outline, normalization, fingerprint = data.outline, normalization_of(data), data.fingerprint
        copies_to_come = 0
    grid = study.grid.fitted_to(outline)
    renderings = _stored_renderings(stored, RenderSettings(**study.render)) if stored else {}
    jobs = grid.jobs(outline, fingerprint, normalization, renderings)
    states = [RunFolder.of(output, job.spec.name).state() for job in jobs]

    chosen, noise = choose_device(device), noise_like(outline)
    # Colour differs from the other tasks in speed only where those have bfloat16.
    kinds = [(job.spec.network, job.spec.task == "color" and has_bfloat16(chosen)) for job in jobs]
    unsettled = zip(kinds, jobs, states, strict=True)
    examples = {kind: job for kind, job, state in unsettled if state not in SETTLED}
    paces: dict[tuple[str, bool], Pace] = {}
    measuring = progress_bar("Measuring", len(examples))
    with using_threads(threads or usable_cores()), measuring as advance:
        hardware = device_name(chosen)
        for kind, job in examples.items():
            paces[kind] = measure_pace(job, noise, chosen)
            advance(1)

    lines = len(grid.architectures) * len(grid.scrambles or ())
    runs, disk = [], len(grid.tasks) * len(grid.families) * (_REPORT_BYTES + _LINE_BYTES * lines)
    for job, kind, state in zip(jobs, kinds, states, strict=True):
        epochs, seconds = job.spec.recipe.epochs or 0, 0.0
        if state not in SETTLED:
            tests = len(job.spec.also_tested)
            seconds = paces[kind].seconds(epochs, outline.train, outline.test, tests)
            disk += paces[kind].kept_bytes(keep_weights=keep_weights)
        runs.append(PlannedRun(job.entry, state, epochs, seconds))
    copies_to_come += sum(TASKS[task].rendered for task in grid.tasks)
    data_bytes = (outline.train + outline.test) * math.prod(outline.shape)
    memory = peak_memory(chosen) + copies_to_come * data_bytes
    largest = max((pace.checkpoint_bytes for pace in paces.values()), default=0)
    return Forecast(outline, runs, hardware, memory, disk, largest)


def _stored_renderings(stored: Manifest, settings: RenderSettings) -> dict[str, str]:
    """Return the keys of the folder's renderings that these settings would make again."""
    paintings = find_paintings(settings.styles).digest if settings.styles else None
    return {
        task: known["key"]
        for task, known in stored.renderings.items()
        if (known["model"], known["seed"]) == (settings.model, settings.seed)
        and ("paintings" not in known or paintings in (None, known["paintings"]["sha256"]))
    }


def _named_outline(study: Study) -> Outline:
    outline, load = OUTLINES[study.data], study.load
    return replace(
        outline,
        shape=(3, *(working_size(load.get("size")) or outline.shape[1:])),
        train=min(outline.train, load.get("max_train") or outline.train),
        test=min(outline.test, load.get("max_test") or outline.test),
    )
