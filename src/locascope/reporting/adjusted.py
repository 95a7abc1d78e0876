"""The score without the shortcut, in words."""

from dataclasses import replace

from locascope.checks.adjusted import Adjusted
from locascope.data.source import RECORDING
from locascope.reporting.findings import sentences
from locascope.support.text import interval_text, listed, score_text

_NAMES = {
    "metadata": "the files' properties",
    "marks": "the added mark",
    "frames": "the frames",
    "background": "the background",
    "color": "the overall colour or level",
}


def confounders_text(confounders: list[str]) -> str:
    *first, last = (_NAMES.get(name, repr(name)) for name in confounders)
    return f"{', '.join(first)} and {last}" if first else last


def with_reason(adjusted: Adjusted | None, sample: str) -> Adjusted | None:
    """Say why there is no score, if there is none. `sample` is the word for one."""
    if adjusted is None or adjusted.score is not None:
        return adjusted
    reason = (
        f"The label cannot be told apart from {confounders_text(adjusted.confounders)}: too few "
        f"{sample}s of {listed(adjusted.unscored)} go against the pattern."
    )
    return replace(adjusted, reason=sentences(reason, _to_collect(adjusted, sample)))


def lead(adjusted: Adjusted | None, metric: str, sample: str) -> str:
    """Return the sentences that a summary opens with."""
    if adjusted is None:
        return ""
    usual = score_text(metric, adjusted.as_it_is)
    if adjusted.score is None or adjusted.interval is None:
        name = "R²" if metric == "r2" else "score"
        return f"There is no telling how much of the {name} of {usual} is real. {adjusted.reason}"
    score = f"{score_text(metric, adjusted.score)} ({interval_text(metric, adjusted.interval)})"
    score, worst, unscored = f"an R² of {score}" if metric == "r2" else score, "", ""
    if adjusted.worst_group is not None:
        worst = (
            f", and {score_text(metric, adjusted.worst_group)} in its worst group "
            f"({adjusted.worst_group_name})"
        )
    if adjusted.unscored:
        unscored = (
            f"That leaves out {listed(adjusted.unscored)}, where too few {sample}s go against the "
            f"pattern. {_to_collect(adjusted, sample)}"
        )
    where = f"Without help from {confounders_text(adjusted.confounders)}"
    if adjusted.ordinary is None:
        text = f"{where}, the model scores {score}{worst}. On the data as it is, it scores {usual}."
    elif not adjusted.is_corrected:
        text = (
            f"{where}, the model scores {score}{worst}. Too few training {sample}s go against the "
            "pattern to fit a model against it."
        )
    else:
        how = (
            f"on a new {confounders_text(adjusted.across)}"
            if adjusted.across
            else "on the data as it is"
        )
        text = (
            f"{where}, the adjusted model scores {score}{worst}. An ordinary model scores {usual} "
            f"{how}, and {score_text(metric, adjusted.ordinary)} without that help."
        )
    return sentences(text, unscored)


def _to_collect(adjusted: Adjusted, sample: str) -> str:
    if adjusted.collect and all(own["confounder"] == RECORDING for own in adjusted.collect):
        return "Each of those is a single recording. Record it five times or more."
    wanted = (
        f"about {own['count']} more {sample}s of {own['class']} whose {own['confounder']!r} is "
        f"{own['value']!r}"
        for own in adjusted.collect
    )
    return f"Collect {listed(wanted, 3)}."
