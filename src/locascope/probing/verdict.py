"""The probe's answer."""

from collections import Counter
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.findings.bootstrap import Evidence, interval
from locascope.findings.predictions import read_predictions, scores_by_class
from locascope.probing import rules, wording
from locascope.probing.plan import Budget
from locascope.runs.output import FORMAT

_SETTLED = 0.8  # A structure that fewer draws share is a close call.
_FEW_PASSES = 20_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Verdict:
    """What a task rests on. `verdict.json` holds the same fields, less `folder`.

    Attributes:
        structure: `global`, `texture`, `positional`, `hierarchical` or `inconclusive`.
        reason: for `inconclusive`: `nothing_learned`, `too_little_data` or `too_little_time`.
        shares: `color`, `texture` and `layout`, which sum to 1; None where nothing was learned.
        intervals: for each share, the 95% interval over seeds and test images.
        scale_px: the smallest patch that keeps nearly all the performance, or None.
        confidence: the share of resamplings that give the same structure.
        evidence: the score of each network under each scramble, and the sizes of the probe.
    """

    structure: str
    reason: str | None
    shares: dict[str, float | None]
    intervals: dict[str, list[float] | None]
    scale_px: int | None
    confidence: float | None
    summary: str
    advice: str
    warnings: list[str]
    method: str
    evidence: dict[str, Any]
    folder: Path

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def predictions(self) -> pd.DataFrame:
        """The rows of `predictions.parquet`."""
        return read_predictions(self.folder)

    @property
    def by_class(self) -> pd.DataFrame:
        return scores_by_class(self.predictions)

    def as_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **{k: v for k, v in asdict(self).items() if k != "folder"}}

    def share_lines(self) -> list[str]:
        """Return the shares with their intervals, and the scale, as far as they are known."""
        scale = f"{self.scale_px} px" if self.scale_px else "no patch is enough"
        shares = [
            f"{wording.SHARE_NAMES[name]:<8}{share:4.0%}  ({span[0]:.0%} to {span[1]:.0%})"
            for name, share in self.shares.items()
            if share is not None and (span := self.intervals[name])
        ]
        return shares if self.reason else [*shares, f"scale    {scale}"]

    def __repr__(self) -> str:
        warnings = (f"Warning: {warning}" for warning in self.warnings)
        return "\n".join([self.summary, *self.share_lines(), self.advice, *warnings])

    def _repr_html_(self) -> str:
        from locascope.reporting.page import Picture

        picture = self.folder / "figures" / "verdict.png"
        parts = [f"<p><strong>{escape(self.summary)}</strong></p>"]
        if picture.exists():
            parts.append(f'<img src="{Picture(picture.read_bytes(), "").uri}" width="720">')
        texts = (self.advice, *self.warnings, self.method)
        return "".join(parts + [f"<p>{escape(text)}</p>" for text in texts])


def verdict_from(
    evidence: Evidence, budget: Budget, *, data: dict[str, Any], cautions: list[str], folder: Path
) -> Verdict:
    """`data` describes the whole dataset, as a manifest does. `cautions` join the warnings."""
    side = min(data["shape"][1:])
    found = rules.read({arm: np.array([skill]) for arm, skill in evidence.skills.items()}, side)
    drawn = rules.read(evidence.draws, side)
    structure, scale = str(found.structure[0]), int(found.scale_px[0]) or None
    shares = {name: round(float(share[0]), 4) for name, share in found.shares.items()}
    intervals = {name: interval(drawn.shares[name], share) for name, share in shares.items()}
    votes = Counter(drawn.structure.tolist())
    confidence = votes[structure] / votes.total()

    learned, reason = rules.learned_something(evidence), None
    has_more = budget.train < data["train"] or budget.test < data["test"]
    if not learned or max(high - low for low, high in intervals.values()) > rules.WIDEST_INTERVAL:
        # Even a fair skill would not have shown among so few test images.
        blind = rules.LEAST_STANDARD_ERRORS * evidence.draws[rules.CONV].std() > 0.25
        if evidence.test_images < rules.LEAST_TEST_IMAGES or learned or blind:
            reason = "too_little_time" if has_more else "too_little_data"
        else:
            hurried = has_more and budget.train * budget.epochs < _FEW_PASSES
            reason = "too_little_time" if hurried else "nothing_learned"

    warnings = list(cautions)
    if reason is None and shares["color"] >= rules.MOSTLY_COLOR:
        warnings.insert(0, wording.color_warning(shares["color"]))
    if reason is None and confidence < _SETTLED:
        rival = next(name for name, _ in votes.most_common() if name != structure)
        warnings.append(wording.close_call(structure, rival, confidence))
    scores = [
        {
            "network": network,
            "scramble": scramble,
            "score": round(evidence.score(skill), 4),
            "interval": [
                round(min(evidence.score(end), 1.0), 4)
                for end in interval(evidence.draws[network, scramble], skill)
            ],
        }
        for (network, scramble), skill in evidence.skills.items()
    ]
    return Verdict(
        structure="inconclusive" if reason else structure,
        reason=reason,
        shares=dict(shares) if learned else dict.fromkeys(shares),
        intervals=dict(intervals) if learned else dict.fromkeys(shares),
        scale_px=None if reason else scale,
        confidence=None if reason else round(confidence, 3),
        summary=wording.summary(reason or structure, scale),
        advice=wording.advice(reason or structure, scale, evidence),
        warnings=warnings,
        method=wording.method(budget, data, evidence.metric),
        evidence={
            "metric": evidence.metric,
            "baseline": round(evidence.baseline, 4),
            "best": round(evidence.score(float(found.best[0])), 4),
            "scores": scores,
            "shape": data["shape"],
            **asdict(budget),
        },
        folder=folder,
    )
