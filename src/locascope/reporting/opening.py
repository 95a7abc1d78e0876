"""What a report opens with, and a command ends with: the score, what is wrong, and what to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from locascope.evaluation.adjusted import Adjusted
from locascope.evaluation.score import Score
from locascope.reporting import score as wording
from locascope.reporting.commands import DataArguments
from locascope.reporting.records import FOUND, CheckRecord
from locascope.support.text import counted, points_text, score_text, sentences

_METRICS = {
    "balanced_accuracy": "In a balanced accuracy every class counts alike.",
    "accuracy": "An accuracy is the share of right answers.",
    "mean_average_precision": "A mean average precision says how well each tag's samples are "
    "ranked above the others.",
    "r2": "An R² of 1 is perfect.",
}


@dataclass(frozen=True)
class Bar:
    """`length` and the `ends` of its interval go from 0 to 1."""

    name: str
    text: str
    length: float
    ends: Sequence[float] = ()
    is_trusted: bool = False


@dataclass(frozen=True)
class NextStep:
    text: str
    command: str = ""


@dataclass(frozen=True, kw_only=True)
class Opening:
    """`source` says whose the score is. Each problem has a title, its cost, and a sentence."""

    headline: str
    caveats: list[str] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    source: str = ""
    caption: str = ""
    problems: list[tuple[str, str, str]]
    next_step: NextStep | None

    @property
    def summary(self) -> str:
        return sentences(self.headline, *self.caveats)


def opening_of(
    score: Score | str,
    adjusted: Adjusted | None,
    checks: Sequence[CheckRecord],
    next_step: NextStep | None,
    *,
    sample: str,
    learner: str = "",
) -> Opening:
    """A text in the place of the `score` says why none was sought."""
    found = [check for check in checks if check["outcome"] == FOUND]
    metric = "" if isinstance(score, str) else score.metric
    problems = [
        (
            check["title"],
            _cost_text(check.get("cost"), metric),
            check.get("headline", check["text"]),
        )
        for check in found
    ]
    if isinstance(score, str):
        return Opening(headline=score, problems=problems, next_step=next_step)
    caveats = wording.caveats(score, adjusted, sample)
    if score.value is not None and any(map(_is_unadjusted_shortcut, found)):
        caveats.append(f"It assumes that new {sample}s have the shortcut below too.")
    return Opening(
        headline=wording.headline(score, sample),
        caveats=caveats,
        bars=_bars(score, adjusted),
        source=f"The score is that of {learner}." if learner and score.value is not None else "",
        caption=sentences(
            _measured_on(score, sample),
            _METRICS[metric],
            "Lines and brackets show 95% intervals.",
            wording.weakest_case(metric, adjusted),
        ),
        problems=problems,
        next_step=next_step,
    )


def remedy_for(
    checks: Sequence[CheckRecord], adjusted: Adjusted | None, arguments: DataArguments, sample: str
) -> NextStep | None:
    """Return what to do about the costliest problem that is still open. The `checks` are in order.

    A shortcut that the score and the model already do without needs nothing.
    """
    if adjusted and adjusted.score is None and adjusted.collect:
        return NextStep(f"{wording.to_collect(adjusted, sample)} Then run this again.")
    for check in (check for check in checks if check["outcome"] == FOUND):
        details = check["details"]
        if "score_on_test" in details and (check["cost"] or 0) >= 0.05:
            return NextStep(
                f"Label some more {sample}s from the source of the test split, and add them to the "
                "training split. Leave the test split as it is."
            )
        if details.get("crosses_split"):
            return NextStep(
                "locascope's scores leave the leak out. To test models of your own without it, "
                "write a table with a clean split:",
                arguments.command("inspect", leak_free=True, table_to="split.csv"),
            )
        if check["kind"] == "labels" and check["ids"]:
            return NextStep(
                f"Look at the {counted(len(check['ids']), 'file')} with a doubtful label in the "
                "report. Decide on each, save the table, and give that file:",
                arguments.command("probe", table=arguments.reviewed),
            )
    return None


def _measured_on(score: Score, sample: str) -> str:
    groups = f" in {score.groups:,} independent groups" if 0 < score.groups < score.tested else ""
    return f"It was measured on {counted(score.tested, sample)}{groups}." if score.tested else ""


def _is_unadjusted_shortcut(check: CheckRecord) -> bool:
    """A region that a model depends on has no treatment, and is a shortcut all the same."""
    usual = "ignored" if check["kind"] == "region" else ""
    return bool(check["details"].get("treatment", usual) == "ignored")


def _bars(score: Score, adjusted: Adjusted | None) -> list[Bar]:
    def bar(
        name: str, value: float, ends: list[float] | None = None, *, trusted: bool = False
    ) -> Bar:
        text = wording.with_interval(score.metric, value, ends)
        return Bar(name, text, max(value, 0), [max(end, 0) for end in ends or ()], trusted)

    if score.value is None:
        return []
    bars = [bar("The score", score.value, score.interval, trusted=True)]
    if adjusted and adjusted.as_it_is - score.value >= 0.005:
        bars.append(bar("With the shortcut's help", adjusted.as_it_is))
    if adjusted and adjusted.is_corrected and adjusted.ordinary is not None:
        bars.append(bar("Fitted as usual", adjusted.ordinary, adjusted.ordinary_interval))
    if score.upper_bound is not None:
        bars.append(bar("Upper bound", score.upper_bound))
    return [*bars, Bar("Guessing", score_text(score.metric, score.guessing), score.guessing)]


def _cost_text(cost: float | None, metric: str) -> str:
    return f"about {points_text(metric, cost)}" if cost and cost >= 0.005 and metric else ""
