"""A step's score without the shortcut, beside that of the same learner fitted as usual."""

from collections.abc import Mapping

import pandas as pd

from locascope.checks.adjusted import Adjusted, adjusted_of
from locascope.checks.context import Fitted
from locascope.evaluation.evidence import Evidence, PipelineName
from locascope.evaluation.predictions import Predictions
from locascope.probing import rules
from locascope.probing.measure import Measured
from locascope.variables.roles import Roles


def ordinary_predictions(measured: Measured, usual: Fitted) -> dict[PipelineName, Predictions]:
    """Return what the `usual` fit of the chosen learner says, with the weights and without."""
    subset = measured.usual(rules.TOP).subset
    weighted = subset.predictions(usual.result.outputs, subset.tested)
    return {rules.ORDINARY: weighted, rules.AS_IT_IS: usual.predictions(subset.tested)}


def adjusted_in(
    roles: Roles,
    measured: Measured,
    parts: Mapping[PipelineName, Predictions],
    table: pd.DataFrame,
    trained_on: int,
) -> Adjusted | None:
    """The `table` holds the `parts`. Its scores are the very ones that the verdict will show."""
    if not roles.adjusted_for:
        return None
    names = [rules.TOP, rules.ORDINARY, rules.AS_IT_IS]
    evidence = Evidence.of(table[table.learner.isin([name[0] for name in names])], trained_on)
    top, ordinary, as_it_is = (evidence.estimate(n if n in parts else rules.TOP) for n in names)
    subset, _, places = measured.joined(rules.TOP)
    return adjusted_of(roles, subset.rows[places], parts[rules.TOP], top, as_it_is.value, ordinary)
