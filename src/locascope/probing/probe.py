"""`probe`: its arguments, and everything that is settled before the first step."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from locascope.checks.faults import blank_samples
from locascope.data.dataset import Dataset
from locascope.data.loaded import Data
from locascope.data.options import working_size
from locascope.data.tensors import size_notes
from locascope.learners.precision import FLOAT32, choose_precision
from locascope.loading import open_dataset
from locascope.modalities import MODALITIES
from locascope.modalities.modality import distinct_channels, usual_size
from locascope.paper.networks.custom import Network, architectures_in, checked
from locascope.probing import networks as own_networks
from locascope.probing import rules
from locascope.probing.record import DataSummary, Origin, content_of, identity_of
from locascope.probing.runner import Runner, Setting
from locascope.probing.verdict import Verdict
from locascope.reporting.commands import DataArguments
from locascope.support.devices import choose_device
from locascope.support.errors import InputError, check_number, check_whole, names_in
from locascope.support.files import cache_folder, json_digest, make_output_folder
from locascope.support.memory import keeping_freed_memory
from locascope.support.output import check_kind
from locascope.support.text import sides_text
from locascope.support.untouched import leaving_no_trace
from locascope.variables.roles import asked_for
from locascope.version import __version__
from locascope.views.view import Size

USUAL_MINUTES = 5

_MOST_VALUES = 1 << 22  # Of one sample, beside its channels.


@leaving_no_trace()
def probe(
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    size: int | tuple[int, ...] | str | None = "auto",
    backbone: str | None = "auto",
    networks: Network | Sequence[Network] | Mapping[str, Network] = (),
    seed: int = 0,
    device: str | None = None,
    adjust_for: str | Sequence[str] | None = None,
    precision: str = "auto",
    concepts: bool | Sequence[str] = False,
    **load: Any,
) -> Verdict:
    """Say whether a task rests on colour, texture, layout or a shortcut, and at what scale.

    It climbs a ladder of steps, each of which ends in a verdict. By default it stops when the
    answer has settled, within five minutes. Asking for more goes on in the same folder.

    Args:
        data: a `Data`, which keeps its size and split, or anything that `load_data` takes.
        output: the folder for the verdict and the report. By default one in the cache.
        minutes: go as far as this time allows.
        steps: do exactly so many, however long they take. That repeats a verdict.
        size: as for `load_data`, or `auto`.
        backbone: a timm model to take the place of the strong one. None downloads nothing.
        networks: your own, to add to the curves. They do not enter the verdict.
        seed: decides the samples taken, the folds and the networks' first weights.
        adjust_for: columns, phrases as in `text:dark fur`, `background`, `frames`, `marks`,
            `metadata`, `color` or `none`. By default all that are found, but for `color`.
        precision: what the backbones compute in: `float32`, `bfloat16`, `float16` or `int8`. By
            default the one that the device is fast in.
        concepts: also look for scenes and styles that go with a class, which needs the encoder that
            `fit` uses. Give a list to add phrases of your own.
        load: more arguments for `load_data`.
    """
    how = seed, device, load, adjust_for, precision, concepts
    return run_probe(data, output, Request(minutes, steps, size, backbone, networks, *how))


@dataclass(frozen=True)
class Request:
    """The arguments of `probe`, when it `began`, and whether it `draws` its report."""

    minutes: float | None = None
    steps: int | None = None
    size: Any = "auto"
    backbone: str | None = "auto"
    networks: Any = ()
    seed: int = 0
    device: str | None = None
    load: dict[str, Any] = field(default_factory=dict)
    adjust_for: Any = None
    precision: str = "auto"
    concepts: Any = False
    began: float = field(default_factory=time.monotonic)
    draws: bool = True

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, least=0)
        if self.minutes is not None:
            check_number("minutes", self.minutes, low=0, strict=True)
        if self.steps is not None:
            check_whole("steps", self.steps, least=1)
        if self.minutes and self.steps:
            raise InputError(
                "Steps are done however long they take. Give minutes or steps, not both."
            )


def run_probe(data: Any, output: str | os.PathLike[str] | None, request: Request) -> Verdict:
    own = architectures_in(request.networks) if request.networks else []
    if taken := rules.OURS & {network.name for network in own}:
        raise InputError(f"The probe has its own learner called {taken.pop()}. Rename yours.")
    precision = choose_precision(request.precision, choose_device(request.device))
    if request.backbone in (None, "none"):
        precision = FLOAT32
    if output is not None:
        check_kind(make_output_folder(output), "probe")
    load, fit = request.load, request.load.get("fit", "resize")
    has_backbones = request.backbone not in (None, "none")
    opened = open_dataset(data, load, may_download=has_backbones, for_scoring=True)
    with keeping_freed_memory(), opened as dataset:
        if request.concepts and dataset.axes != 2:
            raise InputError("Concepts are found in images only. Leave --concepts out.")
        is_sized = isinstance(data, Data) or request.size != "auto"
        shape = _shape_for(dataset, None if isinstance(data, Data) else request.size)
        own_size = shape if is_sized else (own_networks.SIDES[dataset.axes],) * dataset.axes
        outputs = len(dataset.classes or dataset.targets)
        own = [checked(network, (dataset.channels, *own_size), outputs) for network in own]
        origin = Origin(
            **vars(DataArguments.of(data, load)),
            identity=identity_of(dataset),
            content=content_of(dataset),
            adjust_for=asked_for(request.adjust_for, dataset),
            seed=request.seed,
            has_groups=bool(dataset.grouped_by),
            has_backbones=has_backbones,
        )
        faults, networks = blank_samples(dataset), [[n.name, n.identity] for n in own]
        how = [shape, fit, request.backbone or "none", request.seed, networks, origin.adjust_for]
        how.append(precision)
        digest = json_digest([__version__, origin.identity, astuple(origin.sampling), how])
        minutes = math.inf if request.steps else request.minutes or USUAL_MINUTES
        setting = Setting(
            request=digest,
            folder=make_output_folder(output or cache_folder() / "probes" / digest[:16]),
            dataset=dataset,
            origin=origin,
            data=_described(dataset, shape, fit, _as_code(data, load)),
            fit=fit,
            backbone=request.backbone or "none",
            networks=own,
            network_size=own_size,
            seed=request.seed,
            device=request.device,
            precision=precision,
            cautions=[*dataset.omissions, *faults],
            has_faults=bool(faults),
            phrases=_phrases(request.concepts),
            reads=[
                Path(path).expanduser()
                for path in (data, load.get("labels"))
                if isinstance(path, str | os.PathLike)
            ],
        )
        end, settles = request.began + 60 * minutes, not (request.minutes or request.steps)
        verdict = Runner(setting).run(request.steps, end, settles=settles, draws=request.draws)
    return replace(verdict, _source=(data, load))


def _phrases(concepts: Any) -> list[str] | None:
    """Return those that the user adds, or None if no concept is to be looked for."""
    if not concepts:
        return None
    return [] if concepts is True else list(map(str, names_in("phrase", concepts)))


def _shape_for(dataset: Dataset, size: Any) -> Size:
    if size == "auto" or dataset.are_features:
        return MODALITIES[dataset.kind].shape_for(dataset)
    shape = working_size(size, dataset.axes) or usual_size(dataset)
    if min(shape) < 8 or math.prod(shape) > _MOST_VALUES:
        raise InputError(
            f"A probe cannot work at {sides_text(shape)}: each side needs 8 values, and all "
            f"together at most {_MOST_VALUES:,}. Leave --size out; crops at full resolution are "
            "tried anyway."
        )
    return shape


def _described(dataset: Dataset, shape: Size, fit: str, source: str) -> DataSummary:
    own = (dataset.timing.length,) if dataset.axes == 1 else usual_size(dataset)
    spacing, axis = 0.0, int(np.argmin(shape))
    if all(len(metadata.spacing) == dataset.axes for metadata in dataset.metadata):
        spacings = np.array([metadata.spacing[axis] for metadata in dataset.metadata])
        extent = float(np.median(spacings * dataset.sizes[:, axis]))
        extent = dataset.timing.length / dataset.timing.rate if dataset.axes == 1 else extent
        spacing = extent / shape[axis] if fit == "resize" else float(np.median(spacings))
    return DataSummary(
        name=dataset.name,
        shape=[dataset.channels, *shape],
        classes=dataset.classes,
        notes=[*dataset.all_notes, *size_notes(dataset, shape, fit)],
        tones=distinct_channels(dataset.thumbnails),
        spacing=spacing,
        is_reduced=bool(min(own) > 1.2 * min(shape)),
        source=source,
        are_features=dataset.are_features,
    )


def _as_code(data: Any, load: Mapping[str, Any]) -> str:
    """Return the arguments that would load the data again, as Python."""

    def code(value: Any, name: str) -> str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        is_plain = isinstance(value, str | int | float) or (
            name in ("label", "channel") and isinstance(value, list)
        )
        return repr(value) if is_plain else f"your_{name}"

    given = {
        k: v
        for k, v in load.items()
        if v is not None and k != "fit" and (k == "numeric" or v is not False)
    }
    return ", ".join(
        [code(data, "data"), *(f"{key}={code(value, key)}" for key, value in given.items())]
    )
