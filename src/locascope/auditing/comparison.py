"""Setting a model's reliance beside what its task needs, and beside that of other models."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from locascope.auditing import reliance
from locascope.auditing.report import Audit
from locascope.data.loaded import Data
from locascope.probing.refit import refitted
from locascope.runs.output import kind_of
from locascope.support.errors import InputError


def compared_with(
    others: Any, data: Any, reading: Mapping[str, Any], tested: Data, device: torch.device
) -> list[dict[str, Any]]:
    """`others` are probes and audits, or their folders. `tested` is what is audited."""
    found: dict[str, dict[str, Any]] = {}
    for other in others if isinstance(others, list | tuple) else [others]:
        place = getattr(other, "folder", other)
        folder = Path(place).expanduser() if isinstance(place, str | os.PathLike) else None
        if folder is None or (kind := kind_of(folder)) not in ("probe", "audit"):
            raise InputError(f"{place} is no probe or audit. Compare with a folder that one wrote.")
        if kind == "probe":
            table = refitted(
                folder, data, reading, lambda s: reliance.cue_views(s).values(), device
            )
            cues = dict(zip(reliance.WORDS, table.view.unique()[1:], strict=True))
            found["task"] = {"kind": "task", **reliance.by_cue(table, cues, "accuracy")}
            continue
        audit = Audit.load(folder)
        if not audit.reliance or not _shares_images(audit, tested):
            raise InputError(
                f"The audit in {folder} is of other images, or from version 0.1. Run it again on "
                "this data."
            )
        found = {e["kind"]: e for e in audit.compared if e["kind"] == "task"} | found
        found[str(folder.resolve())] = audit.entry
    return sorted(found.values(), key=lambda entry: entry["kind"] != "task")


def _shares_images(audit: Audit, tested: Data) -> bool:
    """Arrays all have the same ids, so the labels must agree too where the audit kept them."""
    shared = audit.predictions[audit.predictions.id.isin(tested.test.ids)]
    if shared.empty or audit.metric != "accuracy" or not tested.classes:
        return not shared.empty
    names = (tested.classes[label] for label in tested.test.labels.tolist())
    return all(shared.label == shared.id.map(dict(zip(tested.test.ids, names, strict=True))))
