"""Audits of formats 1 and 2."""

from typing import Any

import numpy as np
import pandas as pd

from locascope.evaluation.predictions import Predictions
from locascope.migration.probes import as_checks
from locascope.views.view import View


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """They list only the checks that found something."""
    return (
        stored
        if "checks" in stored
        else stored | {"checks": as_checks(stored.get("shortcuts", []))}
    )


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
