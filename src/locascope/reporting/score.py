"""The one score in words."""

from locascope.data.paths import TEXT, column_text
from locascope.data.source import RECORDING
from locascope.evaluation.adjusted import Adjusted
from locascope.evaluation.score import Score
from locascope.reporting.tables import Table
from locascope.support.text import (
    METRIC_NAMES,
    interval_text,
    joined,
    listed,
    score_text,
    sentences,
)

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
    if name.startswith(TEXT):
        return f"{'' if value == 'yes' else 'nothing of '}{column_text(name)}"
    if value.startswith("like "):
        return f"a {name} like that of {value.removeprefix('like ')}"
    return f"{name} {value}" if " to " in value else f"{name} = {value}"


def with_interval(metric: str, value: float, ends: list[float] | None) -> str:
    return score_text(metric, value) + (f" ({interval_text(metric, ends)})" if ends else "")


def headline(score: Score, sample: str) -> str:
    """`sample` is the word for one."""
    name = METRIC_NAMES[score.metric]
    if score.value is None:
        return "There is no sound score."
    number = with_interval(score.metric, score.value, score.interval)
    if score.is_guessing:
        return (
            f"The model does no better than guessing: its {name} is {number}, and guessing gives "
            f"{score_text(score.metric, score.guessing)}."
        )
    source = "like those of the test split" if score.is_split_given else "from the same source"
    article = "an" if name[0] in "aR" else "a"
    return f"On more {sample}s {source}, expect {article} {name} of {number}."


def caveats(score: Score, adjusted: Adjusted | None, sample: str) -> list[str]:
    """Return what must stand beside the headline, the most important first."""
    found = []
    if score.value is None:
        shortcut = f"The shortcut is {confounders_text(score.without)}." if score.without else ""
        found.append(sentences(score.reason, shortcut, to_collect(adjusted, sample)))
    else:
        if score.value < score.guessing:
            found.append(
                "A score below guessing is bad luck, or the model learned something that tells the "
                f"label in training and misleads on the tested {sample}s."
            )
        found += [_without(score, adjusted), _left_out(score)]
    if score.upper_bound is not None:
        found.append(
            "Files that were dropped or relabelled in the review are still tested under their "
            "first label. If every change was right, the score is "
            f"{score_text(score.metric, score.upper_bound)}, which is an upper bound."
        )
    return [text for text in (*found, *score.caveats) if text]


def summary(score: Score, adjusted: Adjusted | None, sample: str) -> str:
    return sentences(headline(score, sample), *caveats(score, adjusted, sample))


def _without(score: Score, adjusted: Adjusted | None) -> str:
    if not (score.without and adjusted and score.value is not None):
        return ""
    text = f"That is without help from {confounders_text(score.without)}."
    seeming = score_text(score.metric, adjusted.as_it_is)
    if adjusted.is_corrected and adjusted.as_it_is - (adjusted.ordinary or 1) >= 0.005:
        return (
            f"{text} A model fitted as usual seems to score {seeming}, and scores "
            f"{score_text(score.metric, adjusted.ordinary or 0)} without that help."
        )
    if adjusted.as_it_is - score.value >= 0.005:
        return f"{text} With that help it seems to be {seeming}."
    return text


def _left_out(score: Score) -> str:
    by_cause = dict[str, list[str]]()
    for name, cause in score.left_out.items():
        by_cause.setdefault(cause, []).append(name)
    parts = [f"{listed(names)} ({cause})" for cause, names in by_cause.items()]
    return f"The score leaves out {joined(parts)}." if parts else ""


def table_by_tag(score: Score) -> Table:
    rows = [
        [name, score_text(score.metric, own.value), interval_text(score.metric, own.interval)]
        for name, own in sorted(score.by_class.items(), key=lambda pair: pair[1].value)
    ]
    title = "How well each tag's samples are ranked above the others, the worst first"
    return Table(title, ["", "average precision", "95% interval"], rows)


def weakest_case(metric: str, adjusted: Adjusted | None) -> str:
    if not adjusted or adjusted.worst_group is None or not adjusted.worst_group_name:
        return ""
    score = score_text(metric, adjusted.worst_group)
    return f"The model does worst on “{adjusted.worst_group_name}”, where it scores {score}."


def to_collect(adjusted: Adjusted | None, sample: str) -> str:
    if not (adjusted and adjusted.collect):
        return ""
    if all(want["confounder"] == RECORDING for want in adjusted.collect):
        return "Each of those classes is a single recording. Record it five times or more."
    wanted = [
        f"about {want['count']} {sample}s of {want['class']} with "
        + value_text(want["confounder"], want["value"])
        for want in adjusted.collect[:2]
    ]
    rest = ", and likewise for the other classes" if adjusted.collect[2:] else ""
    return f"Add {joined(wanted)}{rest}."
