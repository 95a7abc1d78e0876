"""`inspect`: what was understood of a dataset, and every check that takes under a minute."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.checks.catalogue import run_checks
from locascope.checks.context import Context, Fitted
from locascope.checks.faults import blank_samples
from locascope.checks.files import files_table, leak_free_splits, write_own_files
from locascope.checks.leaks import copy_sets, leaked
from locascope.data.dataset import Dataset
from locascope.data.download import DownloadError
from locascope.data.loaded import Data
from locascope.data.tensors import as_data
from locascope.evaluation.cross_validation import cross_validate, design_for, trainings_of
from locascope.evaluation.evaluate import evaluate_learner
from locascope.evaluation.planning import Sampling, example_rows, is_probed
from locascope.inspecting.report import write_contact_sheet, write_inspection_page
from locascope.learners import resnet
from locascope.learners.backbone import load_backbone
from locascope.learners.extraction import Extraction
from locascope.learners.precision import choose_precision
from locascope.loading import open_dataset
from locascope.modalities import MODALITIES
from locascope.modalities.modality import Backbones
from locascope.reporting.accounting import account_rows
from locascope.reporting.commands import DataArguments
from locascope.reporting.learners import a_learner
from locascope.reporting.opening import NextStep, Opening, opening_of, remedy_for
from locascope.reporting.page import notebook_html
from locascope.reporting.records import CheckRecord, detail_of, records_of, shortcuts_among
from locascope.reporting.review import Review
from locascope.support.devices import choose_device
from locascope.support.errors import InputError
from locascope.support.files import cache_folder, json_digest, make_output_folder
from locascope.support.memory import keeping_freed_memory
from locascope.support.output import check_kind, write_record
from locascope.support.progress import progress_bar
from locascope.support.text import listed, sides_text
from locascope.support.untouched import leaving_no_trace
from locascope.variables.roles import Roles, assign_roles

_IMBALANCED = 3
_MOST_SAMPLES, _MOST_OPERATIONS, _MOST_READ = 10_000, 1.5e12, 3e8


@dataclass(frozen=True, repr=False)
class Inspection:
    """What `inspect` found. Each key of `as_json()` is an attribute too, such as `shortcuts`.

    `files` has a row for each file, with its problems. `opening` is what its report begins with.
    """

    facts: dict[str, Any]
    files: pd.DataFrame
    opening: Opening

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("facts", ()):
            raise AttributeError(name)
        return Path(self.facts[name]) if name in ("report", "sheet") else self.facts[name]

    def as_json(self) -> dict[str, Any]:
        return self.facts

    def __repr__(self) -> str:
        lines = (f"{c['title']} ({c['outcome']}): {c['text']}" for c in self.facts["checks"])
        return "\n".join([self.facts["summary"], *lines])

    def _repr_html_(self) -> str:
        return notebook_html(self.opening, self.report)


@leaving_no_trace()
def inspect(
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    size: int | tuple[int, ...] | str | None = "auto",
    quick: bool = False,
    leak_free: bool = False,
    sheet: str | os.PathLike[str] | None = None,
    **load: Any,
) -> Inspection:
    """Say what was understood of a dataset, and whether a score on it would be real.

    Args:
        data, size, load: as for `load_data`.
        output: the folder for the report. By default one in the cache.
        quick: leave out the checks that need a learner.
        leak_free: give `files` a split that no copy or group crosses.
        sheet: where to put the contact sheet. By default beside the report.
    """
    size = None if isinstance(data, Data) else size
    if output is not None:
        check_kind(make_output_folder(output), "inspection")
    opened = open_dataset(data, load, size, may_download=not quick, for_scoring=True)
    with keeping_freed_memory(), opened as dataset:
        loaded = as_data(dataset, size, load.get("fit", "resize"))
        folder = make_output_folder(
            output
            or cache_folder() / "inspections" / json_digest([loaded.fingerprint, dataset.name])[:16]
        )
        drawn = write_contact_sheet(dataset, loaded, Path(sheet or folder / "sheet.png"))
        if quick:
            context = Context(dataset)
            roles = assign_roles(dataset, detects=False)
            remarks = list[str]()
        else:
            context, roles, remarks = _with_a_learner(dataset)
        checked = run_checks(context, roles)
        splits, split_notes = leak_free_splits(dataset) if leak_free else (None, [])
        files = files_table(roles, checked.findings, splits)
        checks, pictures = records_of(checked, dataset, roles.detected)
        facts, arguments = _facts(context, loaded, checks), DataArguments.of(data, load)
        Review(roles, checked.findings, files, arguments).write(folder, shows_all=not quick)
        opening, scored = _opening(context, checks, arguments, quick=quick)
    facts = scored | {"summary": opening.summary} | facts
    facts["findings"] += [*remarks, *split_notes]
    reads = [Path(path) for path in (load.get("labels"),) if isinstance(path, str | os.PathLike)]
    facts |= {
        "sheet": str(drawn),
        "report": str(folder / "report.html"),
        "table": str(write_own_files(folder, files, reads)),
    }
    write_record(folder / "inspection.json", facts)
    write_inspection_page(facts, opening, pictures, dataset.metric)
    return Inspection(facts, files, opening)


def _opening(
    context: Context, checks: list[CheckRecord], arguments: DataArguments, *, quick: bool
) -> tuple[Opening, dict[str, Any]]:
    """Also return the score's keys of the JSON."""
    sample, fitted = context.modality.sample, context.best
    evaluation = evaluate_learner(fitted.result) if fitted else None
    adjusted = evaluation.adjusted if evaluation else None
    step = remedy_for(checks, adjusted, arguments, sample) or NextStep(
        "Find the best model, and what the label rests on:", arguments.command("probe")
    )
    if not (fitted and evaluation):
        why = f"There are too few independent {sample}s to measure a score."
        if quick:
            why = "No score was measured, since a quick inspection trains no learner."
        unscored = dict.fromkeys(("score", "interval", "score_details", "adjusted"))
        return opening_of(why, None, checks, step, sample=sample), unscored
    score, learner = evaluation.score, a_learner(fitted.pipeline, context.dataset)
    learner = f"{learner} that is quick, and may not be the best"
    return opening_of(score, adjusted, checks, step, sample=sample, learner=learner), {
        "score": score.value,
        "interval": score.interval,
        "score_details": asdict(score),
        "adjusted": adjusted and asdict(adjusted),
    }


def _with_a_learner(dataset: Dataset) -> tuple[Context, Roles, list[str]]:
    """One learner takes as many samples as it can in a fixed number of operations."""
    modality, device = MODALITIES[dataset.kind], choose_device()
    learners = modality.learners(dataset, modality.shape_for(dataset), Backbones(resnet.NAME))
    pipeline = learners.local[-1] if dataset.kind != 1 else learners.strong[0]
    backbone = None
    remarks = []
    try:
        backbone = load_backbone(pipeline.backbone, device) if pipeline.backbone else None
    except DownloadError as error:
        pipeline, remarks = learners.local[0], [f"{error} The checks used a weaker learner."]
    roles = assign_roles(dataset, backbone=backbone)
    try:
        whole = roles.protocol(Sampling())
    except InputError:  # There are too few samples for a learner.
        return Context(dataset), roles, []
    precision = choose_precision("auto", device)
    protocol = whole.take(is_probed(whole))
    extraction = Extraction(dataset, protocol.rows, example_rows(whole, 0), device, precision)
    count = min(
        len(protocol), _MOST_SAMPLES, max(int(_MOST_READ / np.median(dataset.sizes.prod(1))), 600)
    )
    if (
        backbone
        and dataset.axes == 2
        and count * extraction.operations(pipeline) > _MOST_OPERATIONS
    ):
        pipeline = replace(pipeline, side=64)
    count = min(count, int(_MOST_OPERATIONS / extraction.operations(pipeline)))
    with progress_bar("Features", extraction.work_left([pipeline], count)) as advance:
        features = extraction.features([pipeline], count, advance)[pipeline]
    protocol = protocol.take(slice(count))
    result = cross_validate(
        design_for(protocol, features, pipeline.bandwidth), trainings_of(protocol)
    )
    fitted = Fitted(pipeline, features, result)
    return Context(dataset, extraction, fitted, fitted), roles, remarks


def _facts(context: Context, data: Data, checks: list[CheckRecord]) -> dict[str, Any]:
    dataset, exact = context.dataset, context.dataset.exact_copies.sets
    samples = f"{context.modality.sample}s"
    is_trained = np.isin(exact, exact[dataset.splits == "train"])
    learned = ""
    if quick := context.quick:
        sides = sides_text(quick.pipeline.shape)
        learned = f", and a learner was tried on {len(quick.protocol):,} at a size of {sides}"
    facts: dict[str, Any] = {
        "name": data.name,
        "shape": list(data.shape),
        "classes": data.classes,
        "label_kind": dataset.target.kind,
        **{name: len(getattr(data, name) or ()) for name in ("train", "val", "test")},
        "duplicates_across_splits": {
            name: int(is_trained[dataset.splits == name].sum())
            for name in data.splits
            if name != "train"
        },
        "leaked": dataset.ids[leaked(dataset, dataset.copies.sets)].tolist(),
        "copies": copy_sets(dataset),
        "thoroughness": (
            f"All {len(dataset):,} {samples} were searched for copies and near copies{learned}."
        ),
        "checks": checks,
        "shortcuts": shortcuts_among(checks),
        "cues": detail_of(checks, "cues"),
        "by_attribute": detail_of(checks, "by_attribute"),
        "notes": list(data.notes),
        "account": account_rows(dataset),
        "skipped": list(data.skipped),
        "fingerprint": data.fingerprint,
    }
    findings = [
        facts["thoroughness"],
        *blank_samples(dataset),
        *(f"Skipped {line}." for line in data.skipped),
    ]
    if not data.classes:
        return facts | {"targets": _target_ranges(data), "findings": findings}
    tallies = {
        name: dataset.target.encoded(split.labels.numpy()).sum(0).astype(int).tolist()
        for name, split in data.splits.items()
    }
    counts = {
        name: {split: tally[index] for split, tally in tallies.items()}
        for index, name in enumerate(data.classes)
    }
    imbalance = max(tallies["train"]) / min(filter(None, tallies["train"]))
    if imbalance >= _IMBALANCED and not data.has_tags:
        findings.append(
            f"The largest class has {imbalance:.1f} times the training {samples} of the "
            "smallest. Plain accuracy would favour it, so the scores count every class alike."
        )
    for split in ("train", "test"):
        if absent := [name for name in data.classes if not counts[name][split]]:
            findings.append(
                f"{dataset.target.kind.capitalize()} with no {split} {samples}: {listed(absent)}."
            )
    return facts | {"counts": counts, "imbalance": round(imbalance, 3), "findings": findings}


def _target_ranges(data: Data) -> dict[str, dict[str, float]]:
    return {
        name: {
            "least": column.min().item(),
            "mean": column.mean().item(),
            "greatest": column.max().item(),
            "deviation": column.std(correction=0).item(),
        }
        for name, column in zip(data.targets, data.train.labels.T, strict=True)
    }
