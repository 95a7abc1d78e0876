"""The one table that every score comes from: a row for each sample, learner and view.

`label` and `prediction` are class names, numbers, or lists of numbers for several targets. `score`
is 1 or 0 for right or wrong, or else the squared error, of which `spread` is that of guessing.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.runs.output import reading_record
from locascope.support.files import replacing

COLUMNS = ["id", "label", "prediction", "learner", "view", "seed", "score"]


def rows_of(
    ids: Sequence[str] | np.ndarray,
    labels: Any,
    predictions: Any,
    scores: Any,
    *,
    learner: str,
    view: str,
    seed: int = 0,
) -> pd.DataFrame:
    """`labels` and `predictions` are (N,) names or (N, K) numbers. The latter may be None."""

    def column(values: Any) -> Any:
        if np.ndim(values) < 2:
            return values
        return values[:, 0] if values.shape[1] == 1 else list(values)

    values = ids, column(labels), column(predictions), learner, view, seed, np.float32(scores)
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))


def write_predictions(folder: Path, table: pd.DataFrame) -> None:
    with replacing(folder / "predictions.parquet") as temporary:
        table.to_parquet(temporary, index=False)


def read_predictions(folder: Path) -> pd.DataFrame:
    """An audit from before there was this table gets one without rows."""
    if not (path := folder / "predictions.parquet").exists():
        return pd.DataFrame(columns=COLUMNS)
    with reading_record(path, "Run the command again."):
        return pd.read_parquet(path)


def classes_of(table: pd.DataFrame) -> pd.Series:
    """Return each row's class, or for numeric targets the fifth of the first that it is in."""
    if "spread" not in table:
        return table.label.rename("class")
    first = table.label.map(lambda label: np.ravel(label)[0])
    return pd.qcut(first, 5, duplicates="drop").rename("class")
