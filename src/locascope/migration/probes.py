"""Probes of earlier formats, as today's record and table of predictions."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.evaluation.adjusted import Adjusted
from locascope.evaluation.evidence import Evidence
from locascope.evaluation.predictions import Predictions, read_predictions
from locascope.evaluation.score import Score
from locascope.migration.scores import score_from
from locascope.paper.runs.results import Results
from locascope.support.output import reading_record
from locascope.views.view import View

Stored = dict[str, Any]

_TITLES = {
    "histogram": "histogram",
    "pixels": "raw pixels",
    "filter-bank": "filter bank",
    "pretrained": "frozen backbone",
    "pretrained, more images": "frozen backbone, on more images",
    "small-conv": "small CNN from scratch",
    "small-dense": "small dense network",
    "patch-net": "patch network from scratch",
}
_CHECK_TITLES = {
    "duplicates": "Copies",
    "metadata": "File properties",
    "region": "Regions",
    "color": "Colour",
}


def migrated(folder: Path, stored: Stored) -> tuple[Stored, pd.DataFrame]:
    """An unfinished probe has no rows."""
    record, table = _record_and_table(folder, stored)
    if "step" not in record or table.empty:
        return record, table
    record.pop("to_review", None)
    models = (model for model in record["models"] if model["recommended"] and model.get("pipeline"))
    record["shortlist"] = [model["pipeline"] for model in models]
    record["cheapest"] = next(iter(record["shortlist"]), None)
    evidence = Evidence.of(table[table.learner == "best overall"])
    best = evidence.estimate(("best overall", "none"))
    shown = {"metric": evidence.metric, "baseline": evidence.baseline}
    shown |= {"best": best.value, "best_interval": best.interval}
    return record | {"score": asdict(_score_of(shown, record.get("adjusted")))}, table


def _score_of(evidence: Stored, adjusted: Stored | None) -> Score:
    """Earlier formats had no one score. This is the one that their summaries led with."""
    value, interval = evidence["best"], evidence.get("best_interval")
    return score_from(evidence["metric"], value, interval, adjusted, evidence["baseline"])


def _record_and_table(folder: Path, stored: Stored) -> tuple[Stored, pd.DataFrame]:
    if stored.pop("format", 1) >= 3:
        return _with_pipelines(stored), read_predictions(folder)
    if "budget" in stored:
        table = _from_runs(folder, stored["data"]["classes"])
        sizes = stored["budget"]
        version = "0.1"
    else:
        table, sizes, version = read_predictions(folder), stored.get("sizes"), "0.2"
    if not sizes or table.empty:
        return {}, table
    data = stored["data"]
    models = [
        {
            "title": _TITLES[model["network"]],
            "operations": 0,
            "train": sizes["train"],
            "enlarged_px": 0,
        }
        | {key: value for key, value in model.items() if key != "milliseconds"}
        for model in stored.get("models", ())
    ]
    checks = as_checks(stored.get("shortcuts", ()))
    if regions := stored.get("regions"):
        mapped = {
            "outcome": "not testable",
            "title": "Later checks",
            "text": f"This probe is by version {version}.",
        }
        checks.append(mapped | {"kind": "region", "details": {"recalls": regions}})
    record: dict[str, Any] = {
        "request": "",
        "data": {key: data[key] for key in ("name", "shape", "classes", "notes")}
        | {"tones": stored.get("tones", data["shape"][0])},
        "step": 0,
        "steps": 0,
        "train": sizes["train"],
        "test": sizes["test"],
        "folds": sizes.get("folds", 1),
        "method": f"These scores were measured by the method of locascope {version}.",
        "backbone": stored["request"].get("backbone"),
        "titles": _TITLES,
        "models": models,
        "checks": checks,
        **{
            key: stored[key]
            for key in ("chosen", "cautions", "has_faults", "examples")
            if key in stored
        },
    }
    return record, table


def _with_pipelines(holder: Stored) -> Stored:
    """Format 3 called a model's pipeline its `arm`."""
    for model in holder.get("models", ()):
        if "arm" in model:
            model["pipeline"] = model.pop("arm")
    return holder


def as_checks(shortcuts: list[Stored]) -> list[Stored]:
    """The picture of the first was called `shortcut-1`, and so on."""
    return [
        {
            "outcome": "found",
            "title": _CHECK_TITLES[found["kind"]],
            "pictures": [["", f"shortcut-{number}"]],
        }
        | found
        for number, found in enumerate(shortcuts, 1)
    ]


def as_it_was_said(said: Stored, today: Stored) -> Stored:
    """Return the fields of an old `verdict.json`, with those that it lacks from today's reading."""
    own = {
        key: value
        for key, value in _with_pipelines(said["evidence"]).items()
        if key != "scores" or said["format"] > 1
    }
    fields = today | said | {"evidence": today["evidence"] | own}
    for name in ("format", "score", "interval"):
        del fields[name]
    fields["evidence"]["structure_text"] = said["summary"]
    adjusted = fields["adjusted"]
    fields["score_details"] = _score_of(fields["evidence"], adjusted)
    return fields | {"adjusted": adjusted and Adjusted(**adjusted)}


def _from_runs(folder: Path, classes: list[str]) -> pd.DataFrame:
    """Format 1 has no ids and no held-out samples, so a view is worth its best test score."""
    if not (folder / "study.json").exists():
        return pd.DataFrame()
    results = Results.load(folder)
    with reading_record(path := folder / "test_labels.npy", "Run the probe again."):
        labels = np.load(path)
    ids = [f"image {index}" for index in range(len(labels))]
    names = np.array(classes)[labels] if classes else labels
    parts = [
        Predictions(ids=np.array(ids), labels=names, predicted=None, scores=stored["scores"]).table(
            e.network, e.scramble, e.seed
        )
        for run in results.runs
        if (e := run.entry) and run.result and (stored := run.folder.scores())
    ]
    ours = {(e.network, e.scramble) for e in results.manifest.runs if e.network in _TITLES}
    if ours - {(part.learner[0], part.view[0]) for part in parts}:
        return pd.DataFrame()
    if not classes:
        parts = [part.assign(spread=np.square(labels - labels.mean(0)).mean(1)) for part in parts]
    table = pd.concat(parts, ignore_index=True)
    skills, by_pipeline = Evidence.of(table).skills, dict(iter(table.groupby(["learner", "view"])))
    patches = {
        pipeline: View.named(pipeline[1]).level
        for pipeline in sorted(ours)
        if pipeline[1].startswith("fresh")
    }
    rivals = {
        ("best", top[1]): [pipeline for pipeline in patches if patches[pipeline] <= patches[top]]
        for top in patches
    }
    rivals["best dense", "none"] = [
        pipeline for pipeline in sorted(ours) if pipeline[0] == "small-dense"
    ]
    rivals["best", "none"] = rivals["best overall", "none"] = sorted(ours)
    for (learner, view), pipelines in rivals.items():
        parts.append(
            by_pipeline[max(pipelines, key=skills.__getitem__)].assign(learner=learner, view=view)
        )
    return pd.concat(parts, ignore_index=True)
