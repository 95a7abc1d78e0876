"""The pictures that a probe keeps, so that its report can be drawn without the data."""

import numpy as np

from locascope.checks.context import Context
from locascope.probing import rules
from locascope.probing.measure import Measured
from locascope.probing.record import DataSummary
from locascope.support.pictures import Strip


def example_strips(
    context: Context, measured: Measured, data: DataSummary
) -> tuple[list[Strip], dict[str, list[str]]]:
    """Return rows of test samples by what it took to get them right, and their ids."""
    if context.dataset.target.kind != "classes":
        return [], {}

    def is_right(view: str) -> np.ndarray:
        result = measured.joined((rules.BEST, view))
        return result.protocol.predictions(result.outputs).scores > 0

    views = "fresh1", rules.quarter_of(measured.chosen, data.side), "none"
    (values, patches, whole), modality = map(is_right, views), data.modality
    protocol = measured.joined(rules.WHOLE).protocol
    rows = protocol.rows[protocol.tested]
    kinds = {
        f"right from single {modality.element}s": rows[values & patches & whole],
        f"right only from the whole {modality.sample}": rows[whole & ~patches & ~values],
        "missed": rows[~whole],
    }
    shown = {name: found[:8] for name, found in kinds.items() if len(found)}
    strips = [strip for name, found in shown.items() for strip in context.strip(name, found)]
    return strips, {name: context.dataset.ids[found].tolist() for name, found in shown.items()}
