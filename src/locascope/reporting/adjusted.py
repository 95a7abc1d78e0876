"""The score without the shortcut, in words."""

from dataclasses import replace

from locascope.checks.adjusted import Adjusted
from locascope.data.paths import column_text
from locascope.data.source import RECORDING
from locascope.reporting.findings import sentences
from locascope.support.text import interval_text, joined, listed, score_text

_NAMES = {
    "metadata": "the files' size or format",
    "marks": "the added mark",
    "frames": "the frames",
    "background": "the background",
    "color": "the overall colour and brightness",
}


def confounders_text(confounders: list[str]) -> str:
    return joined(_NAMES.get(name, column_text(name)) for name in confounders)


def value_text(name: str, value: str) -> str:
    """Name one value of a variable, as something that a sample has."""
    if name in ("mark", "second mark", "frame") and value in ("yes", "no"):
        return f"{'a' if value == 'yes' else 'no'} {name}"
    return f"{name} {value}" if value.startswith("like ") else f"{name} = {value}"


def with_reason(adjusted: Adjusted | None, sample: str) -> Adjusted | None:
    """Say why there is no score, if there is none. `sample` is the word for one."""
    if adjusted is None or adjusted.score is not None:
        return adjusted
    reason = (
        f"The label cannot be told apart from {confounders_text(adjusted.confounders)}. A model "
        f"could use that alone, and too few {sample}s of {listed(adjusted.unscored)} would show "
        "whether it does."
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
    score = f"an R² of {score}" if metric == "r2" else score
    where, worst, usually = f"Without help from {confounders_text(adjusted.confounders)}", "", ""
    if adjusted.worst_group is not None:
        worst = (
            f"Its weakest case is {adjusted.worst_group_name}, at "
            f"{score_text(metric, adjusted.worst_group)}."
        )
    model = "the adjusted model" if adjusted.is_corrected else "the model"
    if adjusted.ordinary is None:
        usually = f"On the data as it is, it scores {usual}."
    elif not adjusted.is_corrected:
        usually = f"Training has too few {sample}s without the shortcut to teach it to ignore that."
    else:
        how = "on the data as it is"
        if adjusted.across:
            how = f"on a new {confounders_text(adjusted.across)}"
        usually = (
            f"An ordinary model scores {usual} {how}, and "
            f"{score_text(metric, adjusted.ordinary)} without that help."
        )
    text = f"{where}, {model} scores {score}."
    return sentences(text, worst, usually, what_is_left_out(adjusted, sample))


def what_is_left_out(adjusted: Adjusted, sample: str) -> str:
    if not adjusted.unscored:
        return ""
    return (
        f"That leaves out {listed(adjusted.unscored)}, where nearly all {sample}s have the "
        f"shortcut. {_to_collect(adjusted, sample)}"
    )


def _to_collect(adjusted: Adjusted, sample: str) -> str:
    if adjusted.collect and all(own["confounder"] == RECORDING for own in adjusted.collect):
        return "Each of those is a single recording. Record it five times or more."
    wanted = (
        f"about {own['count']} more {sample}s of {own['class']} with "
        + value_text(own["confounder"], own["value"])
        for own in adjusted.collect
    )
    rest = ", and likewise for the other classes" if adjusted.collect[3:] else ""
    return f"To find out, collect {', '.join(list(wanted)[:3])}{rest}."
