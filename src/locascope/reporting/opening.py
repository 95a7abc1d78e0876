"""What a report opens with: the score to trust, what is wrong, and what to do next."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from locascope.checks.adjusted import Adjusted
from locascope.evaluation.statistics import Estimate
from locascope.reporting.adjusted import confounders_text, what_is_left_out
from locascope.reporting.commands import DataArguments
from locascope.reporting.findings import sentences
from locascope.reporting.records import FOUND, NOT_TESTABLE, CheckRecord
from locascope.support.text import METRIC_NAMES, counted, interval_text, points_text, score_text

_LEAKS = ("duplicates", "groups")
_METRICS = {
    "balanced_accuracy": "Each is a balanced accuracy, in which every class counts alike.",
    "accuracy": "Each is the share of right answers.",
    "r2": "Each is an R², for which 1 is perfect and 0 is what guessing the mean gives.",
}


@dataclass(frozen=True, kw_only=True)
class Scores:
    """What one `learner` scores.

    Attributes:
        with_leak, without_leak: with the shortcut still in. The first is None where it is the same.
        guessing: what guessing scores, if that is known.
        is_held_out: it is known that none of the samples was trained on.
    """

    learner: str
    metric: str
    without_leak: Estimate
    with_leak: float | None = None
    adjusted: Adjusted | None = None
    guessing: float | None = None
    is_held_out: bool = True


@dataclass(frozen=True)
class Bar:
    """`length` and the `ends` of its interval go from 0 to 1. Without a score it is just `text`."""

    name: str
    text: str
    length: float | None = None
    ends: Sequence[float] = ()
    is_trusted: bool = False


@dataclass(frozen=True)
class Step:
    text: str
    command: str = ""


@dataclass(frozen=True, kw_only=True)
class Opening:
    """`source` says whose the scores are. Each problem has a title, its cost, and a sentence."""

    headline: str
    detail: str = ""
    bars: list[Bar] = field(default_factory=list)
    source: str = ""
    caption: str = ""
    problems: list[tuple[str, str, str]]
    steps: list[Step]


def opening_of(
    scores: Scores | str, checks: Sequence[CheckRecord], steps: list[Step], sample: str
) -> Opening:
    """A text in the place of the `scores` says why there are none."""
    found = [check for check in checks if check["outcome"] == FOUND]
    metric = "" if isinstance(scores, str) else scores.metric
    problems = [
        (
            check["title"],
            _cost_text(check.get("cost"), metric),
            check.get("headline", check["text"]),
        )
        for check in found
    ]
    if isinstance(scores, str):
        return Opening(headline=scores, problems=problems, steps=steps)
    headline, detail = _takeaway(scores, found, sample)
    if not scores.is_held_out:
        detail = sentences(
            detail, f"The score is too high if the model was trained on any of these {sample}s."
        )
    guessing = ""
    if scores.guessing:
        guessing = f"Guessing gives {score_text(metric, scores.guessing)}."
    return Opening(
        headline=headline,
        detail=detail,
        bars=_bars(scores, checks),
        source=f"The scores are from {scores.learner}.",
        caption=sentences(
            _METRICS[metric],
            guessing,
            "Lines and brackets show 95% intervals.",
        ),
        problems=problems,
        steps=steps,
    )


def around_leaks(scores: Scores, checks: Sequence[CheckRecord]) -> Scores:
    """Turn a learner's scores as they were measured into those without any leak, and with all.

    Its folds keep copies and groups apart, but not neighbouring rows. What each kind of leak is
    worth was measured apart. Copies often lie within groups, so the larger of the two counts.
    """
    inside, outside = 0.0, 0.0
    for check in checks:
        if check["kind"] in _LEAKS and (cost := check.get("cost") or 0) > 0:
            if check["details"].get("is_in_score"):
                inside = max(inside, cost)
            else:
                outside = max(outside, cost)

    def lowered(score: float) -> float:
        return score - inside if scores.metric == "r2" else max(score - inside, 0)

    plain, adjusted = scores.without_leak, scores.adjusted
    if adjusted and adjusted.score is not None:
        adjusted = replace(
            adjusted,
            score=lowered(adjusted.score),
            interval=list(map(lowered, adjusted.interval or ())),
            ordinary=adjusted.ordinary and lowered(adjusted.ordinary),
            ordinary_interval=list(map(lowered, adjusted.ordinary_interval or ())),
        )
    return replace(
        scores,
        with_leak=min(plain.value + outside, 1) if inside or outside else None,
        without_leak=Estimate(lowered(plain.value), list(map(lowered, plain.interval))),
        adjusted=adjusted,
    )


def steps_to_mend(
    checks: Sequence[CheckRecord], arguments: DataArguments, to_review: int
) -> list[Step]:
    """Return what to do about the findings that concern single files."""
    found, steps = [check for check in checks if check["outcome"] == FOUND], []
    if to_review and any(check["ids"] and check["kind"] != "groups" for check in found):
        steps.append(
            Step(
                f"Keep, drop or relabel the {counted(to_review, 'file')} that the report lists. "
                "Press Save the table there, and give the saved file's path:",
                arguments.command("probe", table=arguments.reviewed),
            )
        )
    if any(check["details"].get("crosses_split") for check in found):
        steps.append(
            Step(
                "To train and test a model of your own, write a split without the leak:",
                arguments.command("inspect", leak_free=True, table_to="split.csv"),
            )
        )
    return steps


def _takeaway(scores: Scores, found: list[CheckRecord], sample: str) -> tuple[str, str]:
    metric, adjusted, plain = scores.metric, scores.adjusted, scores.without_leak
    name = METRIC_NAMES.get(metric, metric)
    leak = ""
    if scores.with_leak is not None and scores.with_leak > plain.value:
        how = "With the leak, it seems to be" if _has_leak(found) else "A random split would claim"
        leak = f"{how} about {score_text(metric, scores.with_leak)}."
    if adjusted is None:
        doubt = "" if found or leak else "No check found anything wrong."
        if _has_unadjusted_shortcut(found):
            doubt = f"That assumes that new {sample}s have the shortcut below too."
        return _expect(metric, plain, sample), sentences(leak, doubt)
    if adjusted.score is None or adjusted.interval is None:
        return (
            f"The {name} of {score_text(metric, plain.value)} cannot be trusted.",
            sentences(adjusted.reason),
        )
    text = (
        f"That is without help from {confounders_text(adjusted.confounders)}. With that help, it "
        f"seems to be {score_text(metric, plain.value)}."
    )
    if adjusted.is_corrected and adjusted.ordinary is not None:
        text = (
            f"That is for a model which is fitted to ignore "
            f"{confounders_text(adjusted.confounders)}. A model fitted as usual seems to score "
            f"{score_text(metric, plain.value)}, and scores "
            f"{score_text(metric, adjusted.ordinary)} once the shortcut is gone."
        )
    return (
        _expect(metric, Estimate(adjusted.score, adjusted.interval), sample),
        sentences(text, what_is_left_out(adjusted, sample)),
    )


def _expect(metric: str, score: Estimate, sample: str) -> str:
    name = {"r2": "an R²", "accuracy": "an accuracy"}.get(metric, "a balanced accuracy")
    return f"On new {sample}s, expect {name} of {_with_interval(metric, score)}."


def _has_leak(found: list[CheckRecord]) -> bool:
    """Say whether the data's own split leaks, and not only a random one."""
    return any(own["details"].get(k) for own in found for k in ("crosses_split", "is_in_score"))


def _has_unadjusted_shortcut(found: list[CheckRecord]) -> bool:
    """A region that a model depends on has no treatment, and is a shortcut all the same."""
    return any(
        own["details"].get("treatment", "ignored" if own["kind"] == "region" else "") == "ignored"
        for own in found
    )


def _why_no_leak(checks: Sequence[CheckRecord]) -> str:
    outcomes = {check["outcome"] for check in checks if check["kind"] in _LEAKS}
    if FOUND in outcomes:
        return "no difference could be shown"
    return "could not be checked" if outcomes <= {NOT_TESTABLE} else "no leak was found"


def _bars(scores: Scores, checks: Sequence[CheckRecord]) -> list[Bar]:
    found = [check for check in checks if check["outcome"] == FOUND]
    metric, adjusted, plain = scores.metric, scores.adjusted, scores.without_leak

    def bar(name: str, value: float, ends: Sequence[float], *, is_trusted: bool = False) -> Bar:
        text = _with_interval(metric, Estimate(value, list(ends)))
        return Bar(name, text, max(value, 0), [max(end, 0) for end in ends], is_trusted)

    if scores.with_leak is None:
        bars = [
            bar("As it is", plain.value, plain.interval, is_trusted=adjusted is None),
            Bar("Without the leak", _why_no_leak(checks)),
        ]
    else:
        text = f"about {score_text(metric, scores.with_leak)}"
        bars = [
            Bar(
                "As it is" if _has_leak(found) else "Split at random",
                text,
                max(scores.with_leak, 0),
            ),
            bar("Without the leak", plain.value, plain.interval, is_trusted=adjusted is None),
        ]
    name = "Without the shortcut"
    if adjusted is None:
        is_ignored = _has_unadjusted_shortcut(found)
        return [*bars, Bar(name, "not adjusted for" if is_ignored else "no shortcut was found")]
    if adjusted.score is None:
        return [*bars, Bar(name, "cannot be estimated")]
    if adjusted.is_corrected and adjusted.ordinary is not None:
        bars.append(bar(name, adjusted.ordinary, adjusted.ordinary_interval or ()))
        name = "Fitted to ignore it"
    return [*bars, bar(name, adjusted.score, adjusted.interval or (), is_trusted=True)]


def _with_interval(metric: str, score: Estimate) -> str:
    ends = f" ({interval_text(metric, score.interval)})" if score.interval else ""
    return score_text(metric, score.value) + ends


def _cost_text(cost: float | None, metric: str) -> str:
    return f"about {points_text(metric, cost)}" if cost and cost >= 0.005 and metric else ""
