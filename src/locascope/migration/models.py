"""Models of format 4."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from locascope.migration.scores import score_from


def migrated(
    fields: dict[str, Any], arrays: dict[str, Tensor]
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """They ran in float32, and their outputs were logits for classes that are equally common."""
    classes, targets, interval = (fields.pop(name) for name in ("classes", "targets", "interval"))
    metric, guessing = ("balanced_accuracy", 1 / len(classes)) if classes else ("r2", 0)
    score = score_from(metric, fields["score"], interval, fields["adjusted"], guessing)
    fields |= {
        "target": ["classes", classes] if classes else ["numbers", targets],
        "schema": _schema_from(fields.pop("preprocessing")),
        "precision": "float32",
        "score": asdict(score),
    }
    ones = torch.ones(len(classes))
    head = {"head/scale": ones, "head/bias": 0 * ones, "head/shares": ones / len(classes)}
    return fields, arrays | (head if classes else {})


def _schema_from(old: dict[str, Any]) -> dict[str, Any]:
    """They knew no units and no orientation, and cut only signals far longer than any before."""
    (rate, _), (shortest, longest) = old.pop("timing") or (0, 0), old["lengths"]
    is_counting = old["names"] == [str(place + 1) for place in range(old["channels"])]
    return old | {
        "rate": rate,
        "names": [] if is_counting else old["names"],
        "lengths": [round(shortest / 4), round(1.5 * longest)],
        "has_one_length": shortest == longest and not rate,
        "takes_levels": True,
    }
