"""From a verdict to its model: finding the data again, and taking up the probe's own features."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.checks.files import files_table, read_files, write_own_files
from locascope.data.dataset import Dataset
from locascope.data.loaded import Data
from locascope.data.provenance import provenance_of
from locascope.evaluation.folds import make_folds
from locascope.learners.backbone import weights_of
from locascope.learners.extraction import Extraction
from locascope.learners.pipelines import Pipeline
from locascope.learners.precision import FLOAT32, choose_precision
from locascope.loading import open_dataset
from locascope.model.fitting import MOST_EXACT, Head, fit_head
from locascope.model.model import Description, Model
from locascope.model.preprocessing import Preprocessing
from locascope.probing.record import Origin, Record, identity_of
from locascope.reporting.adjusted import confounders_text, with_reason
from locascope.reporting.commands import absolute
from locascope.reporting.findings import sentences
from locascope.support.devices import choose_device
from locascope.support.errors import InputError
from locascope.support.memory import keeping_freed_memory
from locascope.support.progress import progress_bar, say
from locascope.support.text import METRIC_NAMES
from locascope.variables.roles import Roles, asked_for, assign_roles, backbone_for
from locascope.version import __version__

_OF_ANY_DATA = (
    "label",
    "group",
    "numeric",
    "axes",
    "skip_unreadable",
    "window",
    "rate",
    "encoding",
    "tags",
    "channel",
)


def fit_model(
    folder: Path,
    record: Record,
    data: Any,
    load: dict[str, Any],
    adjust_for: Any,
    device: str | None,
) -> Model:
    """Without `data`, it is read as the probe read it."""
    chosen = next((own for own in record.models if own.recommended), None)
    if chosen is None or (pipeline := chosen.pipeline) is None:
        raise InputError(f"The probe in {folder} is by an earlier version. Run it again.")
    origin, own_device = record.origin or Origin(), choose_device(device)
    data, load = _source(origin, data, load)
    with keeping_freed_memory(), open_dataset(data, load) as dataset:
        if dataset.axes != len(pipeline.shape):
            raise InputError(
                f"The probe was of {record.data.modality.sample}s, and this data is not. Probe it "
                f"first."
            )
        for omission in dataset.omissions:
            say(omission)
        if origin.has_groups and not dataset.grouped_by:
            say(
                "The probe had groups, and this data has none. Give `group`, or the score may be "
                "too high."
            )
        is_same = identity_of(dataset) == origin.identity
        backbone = backbone_for(dataset, own_device) if origin.has_backbones else None
        asked = asked_for(origin.adjust_for if adjust_for is None else adjust_for, dataset)
        roles = assign_roles(dataset, origin.adjust_for if is_same else asked, backbone)
        folds = make_folds(
            dataset, origin.seed, roles.weighting, holds_out=origin.holds_out, most=origin.most
        )
        if is_same and asked != origin.adjust_for:
            roles = (
                assign_roles(dataset, asked, backbone) if asked else replace(roles, adjusted_for=[])
            )
        rows = np.r_[folds.rows, np.setdiff1d(np.arange(len(dataset)), folds.rows)]
        # In float32 if the probe was, and otherwise in what this device is fast in.
        precision = choose_precision(FLOAT32 if record.precision == FLOAT32 else "auto", own_device)
        extraction = Extraction(dataset, rows, folds.examples, own_device, precision)
        with progress_bar("Features", extraction.work_left([pipeline], len(rows))) as advance:
            features = extraction.features([pipeline], rows, advance)[pipeline]
        with progress_bar("Fitting", None):
            head = fit_head(roles, rows, features, pipeline.bandwidth)
        context = extraction.context(pipeline)
        # Filters are drawn when they are first used, and kept features may have spared that.
        extraction.extractor(pipeline)(extraction.read(rows[:1], pipeline.shape, pipeline.fit))
        arrays = {f"head/{name}": array for name, array in head.arrays.items()}
        arrays |= {f"features/{k}": v for k, v in context.state.arrays.items()}
        if pipeline.backbone:
            arrays |= {f"backbone/{k}": v for k, v in weights_of(pipeline.backbone).items()}
        adjusted = with_reason(head.adjusted, record.data.modality.sample)
        description = Description(
            title=chosen.title,
            pipeline=pipeline,
            preprocessing=_preprocessing(data, dataset, pipeline),
            classes=dataset.classes,
            targets=dataset.targets,
            trained_on=head.trained_on,
            score=head.score.value,
            interval=head.score.interval,
            method=_method(head, chosen.title, dataset, record.data.modality.sample),
            adjusted_for=adjusted.confounders if adjusted and adjusted.is_corrected else [],
            adjusted=adjusted,
        )
        model = Model(description, arrays).to(own_device)
        model.files = _files(roles, head, read_files(folder / record.files) if is_same else None)
    if is_same and asked == origin.adjust_for:
        paths = (own for own in (data, load.get("labels")) if isinstance(own, str | os.PathLike))
        model.table = write_own_files(folder, model.files, [Path(path) for path in paths])
    return model


def _source(origin: Origin, data: Any, load: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The probe's table of labels goes only with its own data. Its other options go with any."""
    if data is None and origin.data is None:
        raise InputError(
            "The probe's data was in memory, or the probe is by an earlier version. Give the data: "
            "verdict.fit(data), or `locascope fit FOLDER --data DATA`."
        )
    if isinstance(data, Data):
        return data, load
    if data is None or (isinstance(data, str | os.PathLike) and absolute(data) == origin.data):
        return origin.data, origin.load | load
    return data, {key: own for key, own in origin.load.items() if key in _OF_ANY_DATA} | load


def _preprocessing(data: Any, dataset: Dataset, pipeline: Pipeline) -> Preprocessing:
    """A `Data` holds levels at some size, so a new sample is first brought to those."""
    sizing = pipeline.shape, pipeline.fit
    if not isinstance(data, Data) or data.source is None:
        return Preprocessing.of(dataset, sizing)
    loaded = provenance_of(data.train.images)
    return Preprocessing.of(
        data.source, (data.shape[1:], loaded.fit if loaded else "resize"), sizing
    )


def _files(roles: Roles, head: Head, probed: pd.DataFrame | None) -> pd.DataFrame:
    """The probe's other problems stay."""
    table = files_table(roles, [head.labels])
    if probed is None or not {"problems", "partner"} <= set(probed):
        return table
    keys = ["file", "start"] if roles.dataset.is_windowed else ["file"]
    earlier = (
        table[keys]
        .merge(probed.drop_duplicates(keys), "left", keys)[["problems", "partner"]]
        .fillna("")
    )
    kinds = (
        [kind for kind in before.split("; ") if kind not in ("", "labels")] + ([now] if now else [])
        for before, now in zip(earlier.problems, table.problems, strict=True)
    )
    return table.assign(
        problems=["; ".join(own) for own in kinds], partner=earlier.partner.to_numpy()
    )


def _method(head: Head, title: str, dataset: Dataset, sample: str) -> str:
    how = (
        "by leaving out each of them in turn" if head.trained_on <= MOST_EXACT else "in five folds"
    )
    how = f"on the {head.tested:,} test {sample}s that have no leak" if head.tested else how
    weights = ""
    if head.adjusted and head.adjusted.score is not None:
        weights = (
            f"{'Training and the score use' if head.adjusted.is_corrected else 'The score uses'} "
            f"overlap weights, under which the label is independent of "
            f"{confounders_text(head.adjusted.confounders)}."
        )
    return sentences(
        f"Kernel ridge regression on {title} was fitted to {head.trained_on:,} {sample}s by "
        f"locascope {__version__}. Its {METRIC_NAMES[dataset.metric]} was measured {how}, with "
        "copies and groups kept on one side.",
        weights,
    )
