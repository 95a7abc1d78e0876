"""Setting a model's reliance beside what its task needs, and beside that of other models."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from locascope.auditing import reliance
from locascope.auditing.result import Audit
from locascope.data.dataset import Dataset
from locascope.evaluation.cross_validation import cross_validate, design_for, joined, trainings_of
from locascope.evaluation.folds import FOLDS, assign_folds
from locascope.evaluation.protocol import Protocol
from locascope.learners import resnet
from locascope.learners.pipelines import HISTOGRAM, PIXELS, Pipeline, context_for, extractor_for
from locascope.modalities.modality import Backbones
from locascope.probing.record import Record
from locascope.probing.stored import read_probe
from locascope.support.errors import InputError
from locascope.support.output import kind_of
from locascope.support.progress import progress_bar
from locascope.support.seeds import generator_for
from locascope.views.view import UNCHANGED

_MOST_SAMPLES = 500


@dataclass(frozen=True)
class Probed:
    """A probe, the `rows` of the dataset that it tested, and why it was inconclusive, if it was."""

    folder: Path
    record: Record
    rows: np.ndarray
    reason: str | None


@dataclass(frozen=True)
class Others:
    """The probe and the audits that an audit of `dataset` is compared with."""

    dataset: Dataset
    probe: Probed | None = None
    audits: tuple[Audit, ...] = ()

    @classmethod
    def of(cls, others: Any, dataset: Dataset) -> "Others":
        """They are verdicts and audits, or their folders."""
        found = cls(dataset)
        for other in others if isinstance(others, list | tuple) else [others]:
            place = getattr(other, "folder", other)
            folder = Path(place).expanduser() if isinstance(place, str | os.PathLike) else None
            if folder is None or (kind := kind_of(folder)) not in ("probe", "audit"):
                raise InputError(
                    f"{place} is no probe or audit. Compare with a folder that one wrote."
                )
            if kind == "probe":
                verdict, record, table = read_probe(folder)
                rows = _rows_in(table, dataset, folder, has_labels=True)
                found = replace(found, probe=Probed(folder, record, rows, verdict.reason))
            elif (audit := Audit.load(folder.resolve())) not in found.audits:
                _rows_in(audit.predictions, dataset, folder, has_labels=audit.metric != "agreement")
                found = replace(found, audits=(*found.audits, audit))
        return found

    @property
    def folders(self) -> list[str]:
        return [str(other.folder) for other in (self.probe, *self.audits) if other]

    def entries(self, device: torch.device) -> list[dict[str, Any]]:
        """Return what `Audit.compared` holds. An audit passes on the task it was set beside."""
        tasks = [
            entry for audit in self.audits for entry in audit.compared if entry["kind"] == "task"
        ]
        if self.probe and self.probe.reason:
            unknown = dict.fromkeys(reliance.CUES)
            tasks = [{"kind": "task", "reliance": unknown, "intervals": unknown}]
        elif self.probe:
            tasks = [{"kind": "task", **_task_reliance(self.probe, self.dataset, device)}]
        return [*tasks[:1], *(audit.entry for audit in self.audits)]


def _rows_in(
    table: pd.DataFrame, dataset: Dataset, folder: Path, *, has_labels: bool
) -> np.ndarray:
    """Arrays all have the same ids, so the labels must agree too."""
    samples, rows = table.drop_duplicates("id"), {name: row for row, name in enumerate(dataset.ids)}
    shared = samples[samples.id.isin(rows)]
    found = shared.id.map(rows).to_numpy(int)
    is_same = 2 * len(shared) > len(samples)
    if is_same and has_labels and "spread" not in table:
        is_same = bool(dataset.classes) and all(
            shared.label == dataset.target.texts(dataset.first_labels[found])
        )
    elif is_same and has_labels and not dataset.classes:
        is_same = np.allclose(
            np.ravel(shared.label.tolist())[:: dataset.labels.shape[1]][: len(found)],
            dataset.labels[found, 0],
        )
    if not is_same:
        raise InputError(
            f"What {folder} holds is of other images or labels, or from version 0.1. Run it again "
            "on this data."
        )
    return found


def _task_reliance(probe: Probed, dataset: Dataset, device: torch.device) -> dict[str, Any]:
    """Fit the probe's learners anew without each cue. In each fold the best of them counts."""
    record, rows = probe.record, probe.rows[: max(_MOST_SAMPLES, 5 * len(dataset.classes))]
    shape, random = tuple(record.data.shape[1:]), np.random.default_rng(0)
    folds = assign_folds(dataset.strata[rows], dataset.clusters[rows], FOLDS, random)
    protocol = Protocol.plain(dataset, rows, dataset.clusters[rows], folds)
    trainings = trainings_of(protocol)
    learners = record.data.modality.learners(
        dataset, shape, Backbones(resnet.NAME if record.backbone else "")
    )
    pipelines = [
        Pipeline(HISTOGRAM, HISTOGRAM, shape, "fresh1"),
        Pipeline(PIXELS, PIXELS, shape),
        *learners.local,
        *learners.arranging,
    ]
    # Where only crops at full resolution show the label, those are what the task is fitted on.
    fit = next(
        (model.pipeline.fit for model in record.models if model.recommended and model.pipeline),
        "resize",
    )
    samples, cues, parts = dataset.read(rows, shape, fit), reliance.cue_views(shape), []
    with progress_bar("Fitting the task", 4 * len(pipelines)) as advance:
        for view in (UNCHANGED, *cues.values()):
            seen, answers = view(samples, generator_for("refit", view.name)), []
            for pipeline in pipelines:
                extract = extractor_for(context_for(pipeline, seen[:64], device))
                features = torch.cat([extract(few) for few in seen.split(48)])
                answers.append(cross_validate(design_for(protocol, features), trainings))
                advance(1)
            best = joined(
                [(fold, min(answers, key=lambda a: a.judged[fold].loss)) for fold in trainings]
            )
            parts.append(protocol.predictions(best.outputs).table("", view.name))
    table = pd.concat(parts)
    views = {cue: view.name for cue, view in cues.items()}
    return reliance.by_cue(table, views, dataset.metric.removeprefix("balanced_"))
