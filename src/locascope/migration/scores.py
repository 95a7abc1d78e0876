"""The one score of a probe, an audit or a model from before there was such a thing."""

from typing import Any

from locascope.evaluation.planning import INSEPARABLE
from locascope.evaluation.score import Score


def score_from(
    metric: str,
    value: float | None,
    interval: list[float] | None,
    adjusted: dict[str, Any] | None,
    guessing: float = 0,
) -> Score:
    """Where an `adjusted` score was stored, that is the one."""
    if not adjusted:
        return Score(metric=metric, value=value, interval=interval, guessing=guessing)
    return Score(
        metric=metric,
        value=adjusted["score"],
        interval=adjusted["interval"],
        reason=adjusted["reason"],
        guessing=guessing,
        without=adjusted["confounders"],
        left_out=dict.fromkeys(adjusted["unscored"], INSEPARABLE),
    )
