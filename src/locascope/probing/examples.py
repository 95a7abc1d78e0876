"""The pictures that a probe keeps, so that its report can be drawn without the data."""

import numpy as np
import pandas as pd

from locascope.checks.finding import Context
from locascope.probing import rules
from locascope.probing.record import DataSummary
from locascope.support.pictures import Strip


def example_strips(
    context: Context, table: pd.DataFrame, data: DataSummary
) -> tuple[list[Strip], dict[str, list[str]]]:
    """Return rows of test samples by what it took to get them right, and their ids."""
    if not data.classes:
        return [], {}
    rows = table[table.learner == rules.BEST]
    right = {view: own.score.to_numpy() > 0 for view, own in rows.groupby("view")}
    quarter = rules.quarter_of(((rules.BEST, view) for view in right), data.side)
    values, patches, whole = right["fresh1"], right[quarter], right["none"]
    ids, modality = rows.id[rows.view == "none"].to_numpy(), data.modality
    kinds = {
        f"right from single {modality.element}s": ids[values & patches & whole],
        f"right only from the whole {modality.sample}": ids[whole & ~patches & ~values],
        "missed": ids[~whole],
    }
    assert context.quick
    subset = context.quick.subset
    known = dict(zip(context.dataset.ids[subset.rows], subset.rows, strict=True))
    shown = {name: found[:8].tolist() for name, found in kinds.items() if len(found)}
    strips = [
        s
        for name, found in shown.items()
        for s in context.strip(name, np.array([known[i] for i in found]))
    ]
    return strips, shown
