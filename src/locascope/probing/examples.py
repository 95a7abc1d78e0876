"""The pictures that a probe keeps, so that its report can be drawn without the data."""

import numpy as np
import pandas as pd

from locascope.checks.finding import Examined
from locascope.probing import rules
from locascope.probing.record import Described
from locascope.support.pictures import Strip


def example_strips(
    examined: Examined, table: pd.DataFrame, data: Described
) -> tuple[list[Strip], dict[str, list[str]]]:
    """Return rows of test samples by what it took to get them right, and their ids."""
    if not data.classes:
        return [], {}
    rows = table[table.learner == rules.BEST]
    right = {view: own.score.to_numpy() > 0 for view, own in rows.groupby("view")}
    quarter = rules.quarter_of(((rules.BEST, view) for view in right), data.side)
    values, patches, whole = right["fresh1"], right[quarter], right["none"]
    ids, medium = rows.id[rows.view == "none"].to_numpy(), data.medium
    kinds = {
        f"right from single {medium.element}s": ids[values & patches & whole],
        f"right only from the whole {medium.sample}": ids[whole & ~patches & ~values],
        "missed": ids[~whole],
    }
    assert examined.quick
    task = examined.quick.task
    known = dict(zip(examined.dataset.ids[task.rows], task.rows, strict=True))
    shown = {name: found[:8].tolist() for name, found in kinds.items() if len(found)}
    strips = [
        s
        for name, found in shown.items()
        for s in examined.strip(name, np.array([known[i] for i in found]))
    ]
    return strips, shown
