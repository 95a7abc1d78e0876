"""An `Assessment` as tables and as a figure, for the terminal and the page alike."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from locascope.evaluation.assessment import Assessment
from locascope.reporting.page import Block, Heat, Picture
from locascope.reporting.tables import Table
from locascope.support.text import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEADINGS = {
    "count": "samples",
    "recall": "recall",
    "precision": "precision",
    "specificity": "specificity",
    "auc": "area under ROC",
    "average_precision": "average precision",
    "r2": "R²",
    "mean_absolute_error": "mean absolute error",
}
_MAX_CURVES = 8


def class_table(assessment: Assessment, most: int) -> Table:
    """Of more than `most` classes it lists the hardest."""
    rows, kind = assessment.by_class(), assessment.target.kind
    keys = [
        key
        for key in rows[0]
        if key not in ("class", "average_precision" if kind == "classes" else "")
    ]
    title = {"classes": "Each class", "tags": "Each tag", "numbers": "Each target"}[kind]
    if len(rows) > most:
        rows = sorted(rows, key=lambda row: 2 if row.get("recall") is None else row["recall"])[
            :most
        ]
        title = f"The {most} with the lowest recall"

    def cell(key: str, value: Any) -> str:
        if value is None:
            return "-"
        return (
            f"{value:,}"
            if key == "count"
            else f"{value:.3g}"
            if kind == "numbers"
            else f"{value:.1%}"
        )

    cells = [[shortened(row["class"], 30), *(cell(key, row[key]) for key in keys)] for row in rows]
    return Table(title, ["", *(_HEADINGS[key] for key in keys)], cells)


def confusion_table(
    counts: np.ndarray, names: list[str], most: int
) -> tuple[Table, list[list[float]]]:
    """Also return each cell's share of its row. It keeps the `most` that are confused most."""
    mistakes = counts.sum(0) + counts.sum(1) - 2 * np.diag(counts)
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:most])
    labels = [shortened(names[place], 16) for place in shown]
    values = counts[np.ix_(shown, shown)]
    cells = [
        [name, *(str(n or ".") for n in row)] for name, row in zip(labels, values, strict=True)
    ]
    among = f", among the {most} classes confused most" if len(names) > most else ""
    title = f"Samples by their label (down) and the answer (across){among}"
    return Table(title, ["", *labels], cells), (
        values / counts[shown].sum(1, keepdims=True).clip(min=1)
    ).tolist()


def calibration_text(assessment: Assessment) -> str:
    if (error := assessment.calibration_error) is None:
        return ""
    totals, claimed, true = assessment.calibration()
    text = f"The probabilities are off by {100 * error:.1f} points on average."
    if assessment.target.kind != "classes":
        return text
    means = (np.average(shares, weights=totals) for shares in (claimed, true))
    return "{} The answers claim {:.0%}, and {:.0%} are right.".format(text, *means)


def assessment_blocks(assessment: Assessment) -> list[Block]:
    blocks: list[Block] = [class_table(assessment, 60)]
    if assessment.target.kind == "classes":
        blocks.append(
            Heat([confusion_table(assessment.confusion, assessment.target.names, 20)], "")
        )
    return [*blocks, _figure(assessment)]


def _figure(assessment: Assessment) -> Picture:
    from matplotlib.figure import Figure

    from locascope.reporting.style import house_style

    with house_style():
        figure = Figure((7.4, 3.3))
        if assessment.target.targets:
            names = assessment.target.names[:3]
            for place, axes in enumerate(figure.subplots(1, len(names), squeeze=False)[0]):
                _draw_numbers(axes, assessment, place)
            caption = "Each point is a sample. On the line, the answer is exactly right."
        else:
            left, right = figure.subplots(1, 2)
            _draw_roc(left, assessment)
            _draw_calibration(right, assessment)
            caption = (
                "Left: how much of a class is found as the threshold falls, against how much of "
                "the rest is mistaken for it. Right: on the line, a probability comes true as "
                "often as it says, and larger points stand for more answers. "
                f"{calibration_text(assessment)}"
            )
        figure.savefig(drawn := io.BytesIO(), format="png")
    return Picture(drawn.getvalue(), caption)


def _draw_roc(axes: "Axes", assessment: Assessment) -> None:
    from locascope.reporting.style import COLORS

    curves = assessment.roc_curves()
    areas = {name: np.trapezoid(true, false) for name, (false, true) in curves.items()}
    is_pair = assessment.target.kind == "classes" and len(curves) == 2  # Each mirrors the other.
    shown = list(curves)[1:] if is_pair else sorted(areas, key=areas.__getitem__)[:_MAX_CURVES]
    for name, color in zip(shown, COLORS, strict=False):
        axes.plot(
            *curves[name],
            color=color,
            label=f"{shortened(name, 20).lstrip('_')} ({areas[name]:.2f})",
        )
    axes.plot([0, 1], [0, 1], color="#BBBBBB", linestyle=":")
    title = f"ROC curves of the {_MAX_CURVES} hardest" if len(curves) > _MAX_CURVES else "ROC curve"
    axes.set(title=title, xlabel="1 - specificity", ylabel="sensitivity")
    if shown:
        axes.legend(loc="lower right", fontsize=8)


def _draw_calibration(axes: "Axes", assessment: Assessment) -> None:
    totals, claimed, true = assessment.calibration()
    axes.plot([0, 1], [0, 1], color="#BBBBBB", linestyle=":")
    axes.scatter(
        claimed, true, 10 + 200 * np.sqrt(totals / totals.sum()), color="#0072B2", alpha=0.8
    )
    axes.set(title="Calibration", xlabel="probability", ylabel="share that came true")


def _draw_numbers(axes: "Axes", assessment: Assessment, place: int) -> None:
    truth, said = assessment.labels[:2000, place], assessment.values[:2000, place]
    axes.scatter(truth, said, 8, color="#0072B2", alpha=0.5)
    axes.axline((float(truth.mean()),) * 2, slope=1, color="#BBBBBB", linestyle=":")
    axes.set(title=shortened(assessment.target.names[place], 30), xlabel="label", ylabel="answer")
