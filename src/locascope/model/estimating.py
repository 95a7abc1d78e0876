"""A batch's score from the labels of a few samples that were drawn from it at random."""

import math
from dataclasses import replace

from locascope.evaluation.assessment import Assessment
from locascope.evaluation.score import Score
from locascope.evaluation.statistics import least_share
from locascope.model.labelled import Draw
from locascope.support.text import counted


def of_batch(score: Score, assessment: Assessment, draw: Draw, copies: int) -> Score:
    """`score` is that of the labelled samples, of which so many `copies` of training were left out.

    So few have classes of one or two, so for classes it becomes the plain accuracy. A user tends to
    skip the hard ones, so the interval then covers any label that those could have.
    """
    is_share, caveats = assessment.target.kind == "classes", list(score.caveats)
    if draw.missing == draw.drawn or (draw.missing and not is_share):
        reason = (
            f"{draw.missing:,} of the {draw.drawn:,} rows that are marked to_label have no label, "
            "and rows of your own choice cannot stand for the batch. Label those, or all."
        )
        return replace(score, value=None, interval=None, reason=reason, by_class={})
    if draw.picked:
        caveats.append(
            f"It leaves out {counted(draw.picked, 'label')} of your own choice, since only the "
            "drawn rows stand for the batch. `fit --add` uses them all."
        )
    if not is_share or score.value is None:
        return replace(score, caveats=caveats)
    interval = accuracy_interval(int(assessment.is_right.sum()), draw, copies)
    if draw.missing:
        caveats.append(
            f"The interval is wider for the {counted(draw.missing, 'drawn row')} without a label, "
            "which could be right or wrong. Label those too."
        )
    return replace(
        score,
        metric="accuracy",
        value=assessment.accuracy,
        interval=interval,
        guessing=round(1 / len(assessment.target.names), 4),
        left_out={},
        caveats=caveats,
    )


def accuracy_interval(right: int, draw: Draw, copies: int = 0) -> list[float]:
    """A drawn row without a label counts as wrong at the lower end, and as right at the upper."""
    drawn, size = draw.drawn - copies, draw.size - copies
    wrong = drawn - right - draw.missing
    ends = least_share(right, drawn, size), 1 - least_share(wrong, drawn, size)
    return [round(end, 4) for end in ends]


def basis_text(score: Score, draw: Draw) -> str:
    text = f"That is estimated from {score.tested:,} labels that were drawn at random."
    if draw.missing or not (needed := labels_to_halve(draw)):
        return text
    return (
        f"{text} About {needed:,} more would halve the interval: `predict --to-label "
        f"{draw.drawn + needed}` draws these and the others, and its report keeps the labels "
        "that you gave there."
    )


def labels_to_halve(draw: Draw) -> int:
    """Return how many more would halve the interval. All of a batch would leave none."""
    drawn = max(draw.drawn, 1)
    return math.ceil(1 / ((1 / drawn - 1 / draw.size) / 4 + 1 / draw.size) - 1e-9) - draw.drawn
