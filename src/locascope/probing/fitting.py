"""From a verdict to its model."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.checks.files import files_table, read_files, write_own_files
from locascope.checks.labels import doubts_of
from locascope.data.dataset import Dataset
from locascope.data.download import DownloadError
from locascope.data.loaded import Data
from locascope.data.readers.table_text import first_row
from locascope.evaluation.storage import read_protocol
from locascope.learners import siglip
from locascope.learners.precision import FLOAT32, choose_model_precision
from locascope.loading import open_dataset
from locascope.model.adding import as_learned_from, comparison, sources_of, with_added
from locascope.model.assembling import assembled
from locascope.model.fitting import USUAL_MINUTES, Built, Request, build_model
from locascope.model.labelled import open_labelled
from locascope.model.model import Model
from locascope.model.page import write_model_page
from locascope.model.schema import Schema
from locascope.probing.finding import find_probed
from locascope.probing.record import Origin, Record, identity_of
from locascope.probing.stored import PROTOCOL
from locascope.probing.trained import remember_training
from locascope.reporting.concepts import ConceptReport
from locascope.reporting.page import Section
from locascope.support.devices import choose_device
from locascope.support.errors import InputError, check_choice, check_flag, check_number
from locascope.support.memory import keeping_freed_memory
from locascope.support.progress import say
from locascope.variables.phrases import Phrases, phrases_with
from locascope.variables.roles import Roles, asked_for, assign_roles, backbone_for


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The arguments of `Verdict.fit`, but for the data."""

    minutes: float = USUAL_MINUTES
    small: bool = False
    backbone: str | None = "auto"
    sensitivity: Mapping[str, float] = field(default_factory=dict)
    add: Any = None
    add_labels: Any = None
    adjust_for: str | Sequence[str] | None = None
    device: str | None = None
    draws: bool = True

    def __post_init__(self) -> None:
        check_number("minutes", self.minutes, low=0, strict=True)
        check_flag("small", self.small)
        if self.small and self.backbone not in ("auto", "none", None):
            raise InputError("--small chooses the backbone itself. Give one or the other.")
        if self.add is None and self.add_labels is not None:
            raise InputError("--add-labels are the labels of the data to add. Give --add too.")
        sources_of(self.add, self.add_labels)
        for name, share in self.sensitivity.items():
            check_number(f"The sensitivity for {name}", share, low=0, high=1, strict=True)


def fit_model(
    folder: Path,
    record: Record,
    data: Any,
    load: dict[str, Any],
    options: FitOptions,
    *,
    is_own: bool = False,
) -> Model:
    """Without `data`, it is read as the probe read it. It `is_own` if the probe was given it."""
    if not (record.shortlist and record.cheapest):
        raise InputError(f"The probe in {folder} is by an earlier version. Run it again.")
    origin, device = record.origin or Origin(), choose_device(options.device)
    request = Request(
        learners=[record.cheapest] if options.small else record.shortlist,
        device=device,
        precision=FLOAT32 if record.precision == FLOAT32 else choose_model_precision(device),
        minutes=options.minutes,
        may_search=not (options.small or record.data.are_features),
        may_download=origin.has_backbones and options.backbone not in (None, "none"),
        backbone=None if options.backbone in ("auto", "none") else options.backbone,
        sensitivity={str(name): share for name, share in options.sensitivity.items()},
        seed=origin.seed,
    )
    probed = find_probed(folder, record, data, load, is_own=is_own)
    with ExitStack() as cleanup:
        cleanup.enter_context(keeping_freed_memory())
        how: dict[str, Any] = {"may_download": origin.has_backbones, "for_scoring": True}
        dataset = cleanup.enter_context(open_dataset(probed.data, probed.load, **how))
        probed.check(dataset)
        for omission in dataset.omissions:
            say(omission)
        asked = origin.adjust_for if options.adjust_for is None else options.adjust_for
        asked, roles = asked_for(asked, dataset), None
        is_as_probed = identity_of(dataset) == origin.identity and asked == origin.adjust_for
        if not (protocol := read_protocol(folder / PROTOCOL, dataset) if is_as_probed else None):
            backbone = backbone_for(dataset, device) if request.may_download else None
            roles = assign_roles(dataset, asked, backbone, detects=asked != [])
            protocol = roles.protocol(origin.sampling)
        schema = Schema.of(dataset, probed.data if isinstance(probed.data, Data) else None)
        for new, labels in sources_of(options.add, options.add_labels):
            reading = _reading_of_added(probed.load, labels)
            opened = open_labelled(new, reading, schema, protocol.dataset.target)
            added = as_learned_from(cleanup.enter_context(opened)[0], schema)
            protocol, is_as_probed, roles = with_added(protocol, added), False, None
        _check_sensitivity(request.sensitivity, protocol.dataset)
        built = build_model(protocol, request)
        digests = protocol.dataset.digests[protocol.rows[protocol.fitted]]
        training = hashlib.sha256(record.request.encode() + digests.tobytes()).hexdigest()[:32]
        concepts, phrases = _concepts(built, ConceptReport.read(folder).added)
        model = assembled(built, schema, phrases, record.request, training)
        model.concept_report = concepts
        model.files = _files(
            built, roles, read_files(folder / record.files) if is_as_probed else None
        )
        model.comparison = comparison(built)
        if options.draws:
            model.report = _write_page(folder, model, built)
    remember_training(model, folder, digests)
    if is_as_probed:
        given = probed.data, probed.load.get("labels")
        paths = [Path(path) for path in given if isinstance(path, str | os.PathLike)]
        model.table = write_own_files(folder, model.files, paths)
    return model


def _concepts(built: Built, added: list[str]) -> tuple[ConceptReport | None, Phrases | None]:
    """Report them if the encoder was tried. If it is the model, that also keeps the phrases."""
    dataset, tried = built.protocol.dataset, next(iter(built.search.encoded.values()), None)
    if dataset.axes != 2:
        return None, None
    if built.pipeline.backbone == siglip.NAME:
        tried = built.search.best
    if tried is None:
        return ConceptReport(), None
    protocol = tried.result.protocol
    rows, features = protocol.rows[protocol.fitted], tried.features[protocol.fitted]
    try:
        phrases = phrases_with(added)[0]
    except DownloadError as error:
        return ConceptReport.lacking(error, added), None
    report = ConceptReport.of(dataset, rows, features, phrases, added)
    return report, phrases.counted_in(features) if tried.pipeline == built.pipeline else None


def _reading_of_added(load: dict[str, Any], labels: Any) -> dict[str, Any]:
    """The added data is read as the probe's was, but a table of its own may have other headings."""
    reading = {key: load.get(key) for key in ("label", "rate", "encoding", "skip_unreadable")}
    if labels is not None:
        is_table = isinstance(labels, str | os.PathLike) and Path(labels).is_file()
        header = first_row(Path(labels)) if is_table else getattr(labels, "columns", ())
        if not set(np.ravel(reading["label"] or [])) <= set(header):
            del reading["label"]
    return reading | {"labels": labels}


def _write_page(folder: Path, model: Model, built: Built) -> Path:
    (assessment, rows), dataset = built.assessment(), built.protocol.dataset
    more: list[Section] = [("With the added data", [model.comparison] if model.comparison else [])]
    more.append(
        ("Scenes and styles", model.concept_report.blocks() if model.concept_report else [])
    )
    title = f"A model of {dataset.name}, on held-out samples"
    return write_model_page(
        folder / "model.html", title, model, model.opening, assessment, (dataset, rows), more
    )


def _check_sensitivity(sensitivity: Mapping[str, float], dataset: Dataset) -> None:
    if sensitivity and not dataset.classes:
        raise InputError("Numeric targets have no sensitivity. Leave it out.")
    if len(sensitivity) > 1 and dataset.target.kind == "classes":
        raise InputError("A sample has one class, so only one can have a threshold. Choose it.")
    for name in sensitivity:
        check_choice("class", name, dataset.classes)


def _files(built: Built, roles: Roles | None, probed: pd.DataFrame | None) -> pd.DataFrame:
    """Fill in every doubt. The probe's other columns and problems stay."""
    result, dataset = built.search.result, built.protocol.dataset
    roles = roles or assign_roles(dataset, detects=False)
    table = files_table(roles, [doubts_of(result.protocol, result.outputs)])
    if probed is None or len(probed) != len(table) or list(probed.file) != list(table.file):
        return table
    kinds = (
        [kind for kind in before.split("; ") if kind not in ("", "labels")] + ([now] if now else [])
        for before, now in zip(probed.problems, table.problems, strict=True)
    )
    of_labels = {name: table[name] for name in ("doubt", "suggested", "unchecked")}
    return probed.assign(problems=["; ".join(found) for found in kinds], **of_labels)
