"""Running a probe within its time budget."""

import hashlib
import math
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from locascope.data.download import DownloadError
from locascope.data.options import working_size
from locascope.data.pool import Pool, open_pool
from locascope.learners import backbone as backbones
from locascope.learners.backbone import Backbone
from locascope.networks.custom import Network, architectures_in, checked
from locascope.probing import format_1, rules, scratch
from locascope.probing import plan as planning
from locascope.probing.measure import Measurement
from locascope.probing.plan import Plan, glance_at, plan_for
from locascope.probing.record import check_undisturbed, stored_record
from locascope.probing.report import write_probe_report
from locascope.probing.verdict import Verdict
from locascope.runs.output import check_kind
from locascope.support.errors import InputError, check_number, check_whole
from locascope.support.files import cache_folder, json_digest, make_output_folder
from locascope.support.progress import say
from locascope.support.untouched import leaving_no_trace
from locascope.training.devices import choose_device
from locascope.training.memory import keeping_freed_memory

_MOST_SPENT = 0.12  # Of the budget, however slowly the command started.


@leaving_no_trace()
def probe(
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    minutes: float = 5,
    size: int | tuple[int, int] | str | None = "auto",
    backbone: str | None = backbones.DEFAULT,
    networks: Network | Sequence[Network] | Mapping[str, Network] = (),
    seed: int = 0,
    device: str | None = None,
    **load: Any,
) -> Verdict:
    """Say whether a task rests on colour, texture, layout or a shortcut, and at what scale.

    Args:
        data: a `Data`, which keeps its size and split, or anything that `load_data` takes.
        output: the folder for the verdict and the report. By default one in the cache.
        minutes: the time to spend. An interrupted probe resumes with the plan that it had.
        size: as for `load_data`, or `auto`: chosen from the images and the time.
        backbone: the timm model whose frozen features are used. None downloads nothing.
        networks: your own, to add to the curves. They do not enter the verdict.
        seed: decides the images taken and the networks' first weights.
        load: more arguments for `load_data`.
    """
    request = Request(minutes, size, backbone, networks, seed, device, load)
    return run_probe(data, output, request)


@dataclass(frozen=True)
class Request:
    """The arguments of `probe`."""

    minutes: float = 5
    size: Any = "auto"
    backbone: str | None = backbones.DEFAULT
    networks: Any = ()
    seed: int = 0
    device: str | None = None
    load: Mapping[str, Any] = field(default_factory=dict)
    spent: float = 0  # Seconds of the budget that the command took to start.


def run_probe(
    data: Any, output: str | os.PathLike[str] | None, request: Request, plan: Plan | None = None
) -> Verdict:
    """With a `plan`, the speed of the machine changes nothing."""
    check_number("minutes", request.minutes, low=0, strict=True)
    began = time.monotonic() - min(request.spent, _MOST_SPENT * 60 * request.minutes)
    check_whole("seed", request.seed, least=0)
    size = None if request.size == "auto" else working_size(request.size)
    own = architectures_in(request.networks) if request.networks else []
    if taken := {*rules.LEARNERS, rules.BEST} & {network.name for network in own}:
        raise InputError(f"The probe has its own learner called {taken.pop()}. Rename yours.")
    choose_device(request.device)
    if output is not None:
        check_kind(folder := make_output_folder(output), "probe")
        if format_1.resumed(folder, data, own, request):
            return write_probe_report(folder)

    with ExitStack() as cleanup:
        pool = open_pool(data, request.seed, request.load, cleanup)
        glance = glance_at(pool)
        if pool.loaded or (size is None and request.size != "auto"):
            size = glance.size
        _check_probeable(pool, size)
        own_size = size or (scratch.SIDE, scratch.SIDE)
        outputs = len(pool.labels.classes or pool.labels.targets)
        own = [checked(network, (glance.channels, *own_size), outputs) for network in own]
        seconds = 60 * request.minutes
        began = max(began, time.monotonic() - seconds / 2)  # Slow listing costs at most half.
        backbone, cautions = _backbone_for(request)
        asked = {
            "data": _digest(pool, glance.digest),
            "minutes": float(request.minutes),
            "size": size and list(size),
            "backbone": backbone and backbone.name,
            "seed": request.seed,
            "networks": [[network.name, network.identity] for network in own],
        }
        folder = make_output_folder(output or cache_folder() / "probes" / json_digest(asked)[:16])
        cleanup.enter_context(keeping_freed_memory())
        end = math.inf if plan else began + seconds - planning.REPORT_SECONDS
        share = planning.SCRATCH_SHARE + 0.25 * bool(own) if backbone else 0.6
        later = planning.SHORTCUT_SECONDS + planning.SCRATCH_SECONDS + share * seconds
        if (earlier := stored_record(folder)).get("request") == asked:
            plan, end = Plan(**earlier["plan"]), max(end, time.monotonic() + seconds)
            plan = replace(plan, size=(plan.size[0], plan.size[1]))
        elif plan is None:
            plan = plan_for(pool, glance, size, backbone, end - time.monotonic() - later)
        images = plan.train + plan.test
        more = f", and {plan.extra:,} more as whole images" * bool(plan.extra)
        say(f"Plan: {images:,} images at {plan.size[0]}x{plan.size[1]} under every view{more}.")
        measurement = Measurement(pool, plan, backbone, folder, asked, cautions)
        if not measurement.is_done:
            measurement.run(own, own_size, request, end, features_end=end - later + 0.04 * seconds)
    check_undisturbed(folder, asked)
    return write_probe_report(folder)


def _backbone_for(request: Request) -> tuple[Backbone | None, list[str]]:
    if request.backbone in (None, "none"):
        return None, []
    try:
        return backbones.load_backbone(str(request.backbone), choose_device(request.device)), []
    except DownloadError as error:
        caution = (
            f"The pretrained backbone {request.backbone} could not be had, so the probe went on "
            f"without it, and may undervalue layout in photographs. {error}"
        )
        say(caution)
        return None, [caution]


def _digest(pool: Pool, glimpse: str) -> str:
    names = "\n".join(f"{s.name} {s.group}" for s in pool.samples).encode(errors="replace")
    parts = names, pool.labels.values.tobytes(), pool.train.tobytes(), pool.test.tobytes()
    digests = [hashlib.sha256(part).hexdigest() for part in parts]
    return json_digest([*digests, glimpse, pool.labels.classes, asdict(pool.options)])


def _check_probeable(pool: Pool, size: tuple[int, int] | None) -> None:
    if len(pool.train) < 4 or (size and min(size) < 8):
        raise InputError("A probe needs at least 4 training images of at least 8x8 pixels.")
    labels = pool.labels.values[pool.train]
    if (labels == labels[0]).all():
        raise InputError("All training images have the same label. Check it with `inspect`.")
