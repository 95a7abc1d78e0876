"""Audits of earlier formats."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from locascope.evaluation.predictions import Predictions
from locascope.migration.probes import as_checks
from locascope.migration.scores import score_from
from locascope.views.view import View


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 list only the checks that found something. Format 4 has its own scores."""
    stored.setdefault("checks", as_checks(stored.get("shortcuts", [])))
    if steps := stored.pop("steps", None):
        stored["next_step"] = steps[0]
    if clean := stored.pop("leak_free", None):
        score = score_from(clean["metric"], clean["score"], clean["interval"], stored["adjusted"])
        if score.value is None and not score.reason:
            score = replace(score, reason="Nearly every test sample has a leak.")
        stored["score_details"] = asdict(score)
    return stored


def predictions_of(model: str, scores: dict[str, dict[str, float]], count: int) -> pd.DataFrame:
    """Format 1 kept only means, which still tell how many images were right."""
    by_view = {View.named(n, f).key: v for f, own in scores.items() for n, v in own.items()}
    order: Any = np.arange(count)
    return pd.concat(
        Predictions(
            ids=order, labels=np.full(count, ""), predicted=None, scores=order + 0.5 < score * count
        ).table(model, key)
        for key, score in by_view.items()
    )
