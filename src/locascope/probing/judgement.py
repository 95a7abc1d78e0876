"""The fields of a verdict."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from locascope.checks.findings import ValueScore
from locascope.evaluation.adjusted import Adjusted
from locascope.evaluation.score import Score
from locascope.reporting.concepts import ConceptRecord
from locascope.reporting.records import CheckRecord
from locascope.support.output import FORMAT


@dataclass(frozen=True, kw_only=True, repr=False)
class Judgement:
    """What a task rests on. `verdict.json` holds the same fields, less `folder`.

    Attributes:
        score, interval: the one score, or None. `score_details` has its reason and its caveats.
        structure: `global`, `texture`, `positional`, `hierarchical` or `inconclusive`.
        sufficient: every structure that keeps nearly all the skill. `structure` is the first.
        reason: for `inconclusive`: `nothing_learned`, `too_little_data`, `too_little_time`,
            `shifted`, `unexplained`, `contradictory`, `unusable_images`, or `features`, which have
            no structure.
        shares: `color`, `texture` and `layout`, which sum to 1; None where nothing was learned.
        intervals: for each share, the 95% interval.
        scale_px: the smallest patch that keeps nearly all the skill, or None.
        size_px: the smallest side that does.
        confidence: the share of resamplings that give the same structure.
        checks: each check's `outcome` and `text`. The `shortcuts` are those that may make the score
            unreal, each with its `kind`, `advice`, and the `classes` and `ids` concerned.
        evidence: the score on the data as it is as `best`, each learner's score, and the models.
        adjusted: more on the score without the confounders, or None if there are none.
        step: how many steps it stands on.
        learning_curve: the `score` and its `interval` for each number of samples to `train` on.
        cues: for a `class`, the `share` and the `ids` of it that have a patch which tells it.
        by_attribute: the `count`, `score` and `interval` for each `value` of each other `column`.
        concepts: scenes and styles that go with a `class`, the strongest first, if they were looked
            for: the `text`, and the share `size` and the `ids` of the class that have it.
    """

    score_details: Score
    structure: str
    sufficient: list[str] = field(default_factory=list)
    reason: str | None
    shares: dict[str, float | None]
    intervals: dict[str, list[float] | None]
    scale_px: int | None
    size_px: int | None = None
    confidence: float | None
    summary: str
    advice: str
    warnings: list[str]
    shortcuts: list[CheckRecord] = field(default_factory=list)
    checks: list[CheckRecord] = field(default_factory=list)
    method: str
    evidence: dict[str, Any]
    step: int = 0
    learning_curve: list[dict[str, Any]] = field(default_factory=list)
    cues: list[dict[str, Any]] = field(default_factory=list)
    by_attribute: list[ValueScore] = field(default_factory=list)
    concepts: list[ConceptRecord] = field(default_factory=list)
    adjusted: Adjusted | None = None
    folder: Path

    @property
    def score(self) -> float | None:
        return self.score_details.value

    @property
    def interval(self) -> list[float] | None:
        return self.score_details.interval

    def as_json(self) -> dict[str, Any]:
        stored = {field.name: getattr(self, field.name) for field in fields(Judgement)}
        stored |= {"adjusted": self.adjusted and asdict(self.adjusted)}
        stored |= {"score_details": asdict(self.score_details)}
        first = {"format": FORMAT, "score": self.score, "interval": self.interval}
        return {**first, **{k: v for k, v in stored.items() if k != "folder"}}
