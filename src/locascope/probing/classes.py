"""A probe's findings for each class."""

import numpy as np
import pandas as pd

from locascope.evaluation.predictions import classes_of
from locascope.probing import rules


def shares_by_class(table: pd.DataFrame, side: int) -> pd.DataFrame:
    """A class's score is the best learner's share of right answers on it, or its part of R².

    `side` is in pixels.
    """
    table = table[table.learner.isin([rules.BEST, rules.DENSE[0], rules.TOP[0]])]
    classes = classes_of(table)
    weights = table.get("weight", 1 + 0 * table.score)
    sums = pd.DataFrame({"score": table.score * weights, "weight": weights})
    sums = sums.groupby([classes, table.learner, table.view], observed=True).sum()
    scores = (sums.score / sums.weight).unstack([1, 2]).dropna(how="all")
    if "spread" in table:
        skills = scores = 1 - scores / np.average(table.spread, weights=weights)
    else:
        chance = 1 / max(len(scores), 2)
        skills = (scores - chance) / (1 - chance)
    shares = rules.breakdown(
        {pipeline: skills[pipeline].to_numpy() for pipeline in skills if pipeline != rules.TOP},
        side,
    ).shares
    is_learned = skills[rules.WHOLE].to_numpy() >= rules.LEAST_SKILL
    columns = {
        "images": table.groupby(classes, observed=True).id.nunique()[scores.index],
        "score": scores.get(rules.TOP, scores[rules.WHOLE]),
    }
    columns |= {name: np.where(is_learned, share, np.nan) for name, share in shares.items()}
    return pd.DataFrame(columns).reset_index()


def confusions(table: pd.DataFrame) -> pd.DataFrame:
    """Count what the best learner on whole images said (across) for each class (down)."""
    rows = table[table.learner == rules.TOP[0]].dropna(subset="prediction")
    classes = sorted({*rows.label, *rows.prediction})
    return pd.crosstab(rows.label, rows.prediction).reindex(
        index=classes, columns=classes, fill_value=0
    )
