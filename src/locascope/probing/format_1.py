"""Probes that version 0.1 began: finishing their runs, and reading those as predictions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.data.load import load_data
from locascope.findings.bootstrap import bootstrap
from locascope.findings.predictions import rows_of
from locascope.learners.small_networks import (
    BUILT_IN,
    PATCH_NET,
    SMALL_CONV,
    SMALL_DENSE,
    patch_net,
)
from locascope.networks.catalogue import Architecture
from locascope.networks.custom import checked
from locascope.probing import rules
from locascope.probing.record import Record, stored_record
from locascope.probing.scratch import scratch_job, train_here
from locascope.runs.manifest import Manifest
from locascope.runs.output import reading_record
from locascope.runs.plan import Plan
from locascope.runs.results import Results
from locascope.support.files import replacing
from locascope.support.progress import say
from locascope.views.view import View


def resumed(folder: Path, source: Any, own: Sequence[Architecture], request: Any) -> bool:
    """Finish the folder's probe if it is of format 1, and of this data and request."""
    record = stored_record(folder)
    if "budget" not in record or not (folder / "study.json").exists():
        return False
    data = load_data(source, 32 if request.size == "auto" else request.size, **request.load)
    own = [checked(network, data.shape, data.outline.outputs) for network in own]
    named = [[network.name, network.identity] for network in own]
    asked = {"data": data.fingerprint, "minutes": request.minutes, "seed": request.seed}
    if record.get("request") != asked | {"networks": named}:
        return False
    say("This probe was begun by version 0.1, and keeps its method. A new folder gets today's.")
    budget = record["budget"]
    train = data.train.sample(budget["train"], request.seed, balanced=True)
    test = data.test.sample(budget["test"], request.seed, balanced=True)
    if not data.classes:
        mean, deviation = train.labels.mean(0), train.labels.std(0, correction=0).clamp(min=1e-30)
        train, test = (replace(s, labels=(s.labels - mean) / deviation) for s in (train, test))
    part = replace(data, train=train, test=test, val=None)
    with replacing(folder / "test_labels.npy") as temporary:
        np.save(temporary, test.labels.numpy())
    networks = {network.name: network for network in (SMALL_CONV, SMALL_DENSE, *own)}
    jobs = []
    for run in Manifest.read(folder).runs:
        patch = View.named(run.scramble).level
        network = patch_net(patch) if run.network == PATCH_NET else networks[run.network]
        jobs.append(
            scratch_job(network, run.scramble, part, epochs=budget["epochs"], seed=run.seed)
        )
    train_here(Plan(jobs, {jobs[0].data_key: part}), folder, request.device)
    return True


def migrated(folder: Path, record: Record) -> tuple[Record, pd.DataFrame] | None:
    """Return today's record and table, or None if a measurement has no finished run.

    These folders have no ids and no validation images, so a view is worth its best test score.
    """
    results = Results.load(folder)
    with reading_record(path := folder / "test_labels.npy", "Run the same probe again."):
        labels = np.load(path)
    classes, ids = record["data"]["classes"], [f"image {index}" for index in range(len(labels))]
    names = np.array(classes)[labels] if classes else labels
    parts = [
        rows_of(
            ids,
            names,
            None,
            stored["scores"],
            learner=e.network,
            view=e.scramble,
            seed=e.seed,
        )
        for run in results.runs
        if (e := run.entry) and run.result and (stored := run.folder.scores())
    ]
    needed = {(e.network, e.scramble) for e in results.manifest.runs if e.network in BUILT_IN}
    if needed - {(part.learner[0], part.view[0]) for part in parts}:
        return None
    if not classes:
        parts = [part.assign(spread=np.square(labels - labels.mean(0)).mean(1)) for part in parts]
    table = pd.concat(parts)
    skills, by_arm = bootstrap(table).skills, dict(iter(table.groupby(["learner", "view"])))
    for (learner, view), arms in rules.candidates(skills).items():
        parts.append(by_arm[max(arms, key=skills.__getitem__)].assign(learner=learner, view=view))
    budget = record["budget"] | {"seeds": min(by_arm[arm].seed.nunique() for arm in needed)}
    if missing := sum(run.state != "done" for run in results.runs):
        record["cautions"].append(
            f"{missing} of {len(results.runs)} runs are not done, and are left out."
        )
    has_more = budget["train"] < record["data"]["train"] or budget["test"] < record["data"]["test"]
    measured = {
        "sizes": budget,
        "has_more": has_more,
        "models": [],
        "shortcuts": [],
        "examples": {},
    }
    return record | measured, pd.concat(parts)
