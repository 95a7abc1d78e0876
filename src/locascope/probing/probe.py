"""Running a probe within its time budget."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.dataset import Data
from locascope.data.inspection import shared_images
from locascope.data.load import load_data
from locascope.networks.custom import Network, architectures_in, checked
from locascope.probing import plan as planning
from locascope.probing.networks import BUILT_IN
from locascope.probing.plan import Arm, Budget
from locascope.probing.report import write_probe_report
from locascope.probing.verdict import Verdict
from locascope.runs.engines.launch import launch
from locascope.runs.engines.local import Local
from locascope.runs.engines.work import Work
from locascope.runs.job import Settings
from locascope.runs.output import check_kind
from locascope.runs.plan import Plan, describe_data
from locascope.support.errors import InputError, check_number, check_whole
from locascope.support.files import (
    cache_folder,
    json_digest,
    make_output_folder,
    read_json,
    replacing,
    write_json,
)
from locascope.support.progress import say
from locascope.support.text import listed
from locascope.training.devices import choose_device

_REPORT_SECONDS = 3
_OVERRUN = 1.15  # Later seeds are dropped if they would take the probe past this.
_SEEDS_A_PROBE = 100  # So that probes with different seeds share no run.


def probe(
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    minutes: float = 5,
    size: int | tuple[int, int] | str | None = 32,
    networks: Network | Sequence[Network] | Mapping[str, Network] = (),
    seed: int = 0,
    device: str | None = None,
    **load: Any,
) -> Verdict:
    """Say whether a task rests on colour, texture or layout, and at what scale.

    Args:
        data: a `Data`, or anything that `load_data` takes, with `size` and `**load`.
        output: the folder for the verdict and the report. By default one in the cache.
        minutes: the time to spend. An interrupted probe resumes with the plan that it had.
        networks: your own, to add to the curves. They do not enter the verdict.
        seed: decides the images taken and the networks' first weights, but not the split.
    """
    return run_probe(data, output, minutes, size, networks, seed, device, load)


def run_probe(
    data: Any,
    output: str | os.PathLike[str] | None = None,
    minutes: float = 5,
    size: Any = 32,
    networks: Any = (),
    seed: int = 0,
    device: str | None = None,
    load: Mapping[str, Any] | None = None,
    *,
    budget: Budget | None = None,
) -> Verdict:
    """With a `budget`, the machine is not measured and its speed changes nothing."""
    began = time.monotonic()
    check_number("minutes", minutes, low=0, strict=True)
    check_whole("seed", seed, least=0)
    own = architectures_in(networks) if networks else []
    chosen, whole = choose_device(device), load_data(data, size, **load or {})
    _check_probeable(whole, [network.name for network in own])
    own = [checked(network, whole.shape, whole.outline.outputs) for network in own]
    named = [[network.name, network.identity] for network in own]
    request = {
        "data": whole.fingerprint,
        "minutes": float(minutes),
        "seed": seed,
        "networks": named,
    }
    folder = make_output_folder(output or cache_folder() / "probes" / json_digest(request)[:16])
    check_kind(folder, "probe")

    arms, seconds = planning.arms_for(whole, own), 60 * minutes
    began = max(began, time.monotonic() - seconds / 2)  # Slow loading costs at most half.
    if (budget := _stored_budget(folder, request) or budget) is None:
        paces = planning.measure_arms(arms, whole, chosen, min(0.04 * seconds, 10))
        left = seconds - (time.monotonic() - began) - _REPORT_SECONDS
        budget = planning.budget_for(0.95 * left, paces, len(whole.train), len(whole.test))
    part = planning.subset(whole, budget, seed)
    say(f"Plan: {budget.train:,} images, {budget.epochs} epochs, {budget.seeds} seeds.")
    with replacing(folder / "test_labels.npy") as temporary:
        np.save(temporary, part.test.labels.numpy())
    record: dict[str, Any] = {
        "request": request,
        "data": describe_data(whole),
        "cautions": _cautions(part),
    }
    record |= {"ids": part.test.ids, "targets": planning.target_scale(whole, budget, seed)}
    write_json(folder / "probe.json", record | {"budget": asdict(budget)})
    (folder / "verdict.json").unlink(missing_ok=True)

    plan, settings = _plan(arms, part, budget, seed), Settings(device=device, checkpoint_seconds=60)
    engine = _SeedBySeed(deadline=began + _OVERRUN * seconds)
    launch(plan, folder, engine, settings, announce=False)
    if engine.dropped:
        budget = replace(budget, seeds=budget.seeds - engine.dropped)
        say(f"The machine is slower than it was measured, so {budget.seeds} seeds must do.")
        write_json(folder / "probe.json", record | {"budget": asdict(budget)})
        _plan(arms, part, budget, seed).manifest.write(folder)
    return write_probe_report(folder)


@dataclass
class _SeedBySeed:
    """Trains in this process, and leaves out a third or later seed that would end too late."""

    deadline: float
    dropped: int = 0

    def place(self, work: Work) -> None:
        seeds, last_took = sorted({job.spec.seed for job in work.jobs}), 0.0
        for index, seed in enumerate(seeds):
            began = time.monotonic()
            if last_took and seed % _SEEDS_A_PROBE >= 2 and began + last_took > self.deadline:
                self.dropped = len(seeds) - index
                return
            jobs = [job for job in work.jobs if job.spec.seed == seed]
            Local(workers=1).place(replace(work, jobs=jobs))
            last_took = time.monotonic() - began


def _check_probeable(data: Data, own_names: list[str]) -> None:
    if len(data.train) < 2 or min(data.shape[1:]) < 8:
        raise InputError("A probe needs at least 2 training images of at least 8x8 pixels.")
    if planning.patch_sides(*data.shape[1:]) == [1]:
        raise InputError(
            f"No patch tiles images of {data.shape[1]}x{data.shape[2]}, so texture cannot be "
            "measured. Choose a --size such as 32, 48 or 64."
        )
    if len(data.train.labels.unique(dim=0)) < 2:
        raise InputError("All training images have the same label. Check it with `inspect`.")
    if taken := set(BUILT_IN) & set(own_names):
        raise InputError(f"The probe has its own network called {taken.pop()}. Rename yours.")


def _stored_budget(folder: Path, request: dict[str, Any]) -> Budget | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (stored := read_json(folder / "probe.json"))["request"] == request:
            return Budget(**stored["budget"])
    return None


def _plan(arms: list[Arm], data: Data, budget: Budget, probe_seed: int) -> Plan:
    seeds = range(_SEEDS_A_PROBE * probe_seed, _SEEDS_A_PROBE * probe_seed + budget.seeds)
    jobs = [
        planning.arm_job(arm, data, epochs=budget.epochs, seed=s) for s in seeds for arm in arms
    ]
    return Plan(jobs, {jobs[0].data_key: data})


def _cautions(data: Data) -> list[str]:
    cautions = []
    if (copies := shared_images(data)["test"]) > len(data.test) / 100:
        cautions.append(
            f"{copies:,} of {len(data.test):,} test images are copies of training images, which "
            "a network can know by heart. Remove them for a sound verdict."
        )
    if data.classes:
        trained, tested = (set(split.labels.tolist()) for split in (data.train, data.test))
        if one_sided := [data.classes[label] for label in sorted(trained ^ tested)]:
            cautions.append(f"Classes that are in only one of the splits: {listed(one_sided)}.")
    return cautions
