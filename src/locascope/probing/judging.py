"""From a probe's table of predictions to its verdict."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.evaluation.evidence import Evidence
from locascope.evaluation.uncertainty import interval
from locascope.probing import rules, wording
from locascope.probing.judgement import Judgement
from locascope.probing.record import Record
from locascope.reporting import score as score_wording
from locascope.reporting.records import detail_of, shortcuts_among
from locascope.support.text import score_text, sentences

LEAST_TESTED = 30  # For the shares.
SURE = 0.9  # An answer that fewer resamplings share is a close call.
_EXPLAINED = 0.75  # Of the headline skill, that the learners behind the shares should reach.
_CLEAR_SKILL, _CLEAR_GAIN = 0.3, 0.01
_NARROW_SHARE, _NARROW_SCORE, _AMPLE = 0.3, 0.1, 1500


def verdict_from(table: pd.DataFrame, record: Record, folder: Path) -> Judgement:
    evidence, side = Evidence.of(table, record.train), record.data.side
    found = rules.breakdown(
        {pipeline: np.array([skill]) for pipeline, skill in evidence.skills.items()}, side
    )
    breakdowns = [rules.breakdown(evidence.draws, side), *rules.other_breakdowns(evidence, side)]
    structure, scale = str(found.structure[0]), int(found.scale_px[0]) or None
    shares = {name: round(float(share[0]), 4) for name, share in found.shares.items()}
    intervals = {
        name: interval(np.concatenate([breakdown.shares[name] for breakdown in breakdowns]), share)
        for name, share in shares.items()
    }
    learned = record.test >= LEAST_TESTED and rules.is_above(evidence, rules.WHOLE)
    learned = learned and not record.data.are_features
    # A share is vague, and yet the structure plain, where whole samples alone can be learned.
    agreeing = float(np.mean([breakdown.structure == structure for breakdown in breakdowns]))
    is_vague = max(high - low for low, high in intervals.values()) > rules.WIDEST_INTERVAL
    reason = _reason(evidence, record, learned=learned, is_vague=is_vague and agreeing < SURE)

    shortcuts = shortcuts_among(record.checks)
    warnings = [*(f"{s['text']} {s['advice']}" for s in shortcuts), *record.cautions]
    sufficient = [] if reason else _sufficient(found.suffices[0])
    summary = wording.summary(reason or structure, sufficient, scale, record)
    rows, counts = np.unique(
        np.concatenate([r.suffices for r in breakdowns]), axis=0, return_counts=True
    )
    votes = Counter[tuple[str, ...]]()
    for row, count in zip(rows, counts / counts.sum(), strict=True):
        votes[tuple(_sufficient(row))] = count
    if is_close := not reason and votes.pop(tuple(sufficient), 0) < SURE:
        rivals = [r for r, _ in votes.most_common() if (r[0] == structure) == (agreeing >= SURE)]
        warnings.append(
            wording.close_call(
                sufficient, list((rivals or [*votes])[0]), record.data.modality, record.data.tones
            )
        )
        summary = sentences(summary, "It is a close call." if agreeing < SURE else "")
    explained = evidence.skills[rules.WHOLE] / max(evidence.skills[rules.TOP], 1e-9)
    if is_partial := explained < _EXPLAINED and rules.is_above(evidence, rules.TOP, rules.WHOLE):
        warnings.append(wording.partial(max(explained, 0), record))
    described = _described(evidence, record) | {
        "is_close": bool(is_close),
        "is_partial": bool(is_partial),
        "structure_text": summary,
    }
    has_sizes = (
        bool(rules.levels(evidence.skills, "low")) or side < 11 or record.step == record.steps
    )
    size = int(found.size_px[0]) if has_sizes else 0
    # Files that were reduced to the working size say nothing of how much of them is needed.
    size = record.size_needed or (0 if size == side and record.data.is_reduced else size)
    size_px = None if reason else size or None
    for name, own in (("scale_px", None if reason else scale), ("size_px", size_px)):
        draws = getattr(breakdowns[0], name)
        ends = np.quantile(np.where(draws, draws, side), (0.025, 0.975), method="nearest")
        described[f"{name}_range"] = own and [min(own, int(ends[0])), max(own, int(ends[1]))]
    described |= wording.physical_sizes(None if reason else scale, size_px, record.data)
    return Judgement(
        score_details=record.score,
        structure="inconclusive" if reason else structure,
        sufficient=sufficient,
        reason=reason,
        shares=dict(shares) if learned else dict.fromkeys(shares),
        intervals=dict(intervals) if learned else dict.fromkeys(shares),
        scale_px=None if reason else scale,
        size_px=size_px,
        confidence=None if reason else round(agreeing, 3),
        adjusted=record.adjusted,
        summary=sentences(
            score_wording.summary(record.score, record.adjusted, record.data.modality.sample),
            summary,
        ),
        advice=wording.advice(reason, described, record),
        warnings=warnings,
        shortcuts=shortcuts,
        checks=record.checks,
        method=record.method,
        evidence=described,
        step=record.step,
        learning_curve=list(map(asdict, record.curve)),
        cues=detail_of(record.checks, "cues"),
        by_attribute=detail_of(record.checks, "by_attribute"),
        folder=folder,
    )


def has_settled(verdict: Judgement, record: Record) -> bool:
    """Say whether further steps are unlikely to change the answer. No clock has a part in it."""
    scores = {(row["network"], row["scramble"]): row for row in verdict.evidence["scores"]}
    is_second = any(name == rules.SECOND for name, _ in scores)
    if rules.CONV not in scores or (verdict.evidence["is_partial"] and not is_second):
        return False
    if not record.unused:
        return True
    # The score would be too low if its learner stopped while more samples still clearly help.
    is_rising = bool(record.gain) and record.gain[1] > 0 and record.gain[0] >= _CLEAR_GAIN
    if is_rising and record.curve[-1].train < 2 * record.train:
        return record.compared >= _AMPLE and verdict.reason != "too_little_time"
    if verdict.reason:
        return record.compared >= _AMPLE and verdict.reason != "too_little_time"
    before = [sufficient for compared, sufficient in record.earlier if compared < record.compared]
    widths = [high - low for low, high in filter(None, verdict.intervals.values())]
    low, high = scores[rules.TOP]["interval"]
    is_narrow = max(widths) <= _NARROW_SHARE and high - low <= _NARROW_SCORE
    return before[-1:] == [verdict.sufficient] and is_narrow and not verdict.evidence["is_close"]


def step_line(verdict: Judgement, record: Record) -> str:
    names = wording.share_names(record.data.modality, record.data.tones)
    shares = ", ".join(f"{names[k]} {v:.0%}" for k, v in verdict.shares.items() if v is not None)
    call = verdict.structure + (", a close call" if (verdict.confidence or 1) < SURE else "")
    metric = verdict.evidence["metric"]
    count = f"{record.compared:,} {record.data.modality.sample}s"
    best = "There is no sound score"
    if verdict.score is not None:
        best = f"The score is {score_text(metric, verdict.score)}"
    call += f" ({shares})" if shares else ""
    return f"Step {record.step} of {record.steps}, on {count}: {call}. {best}."


def _sufficient(suffices: np.ndarray) -> list[str]:
    return [rules.STRUCTURES[index] for index in np.flatnonzero(suffices)] or ["hierarchical"]


def _reason(evidence: Evidence, record: Record, *, learned: bool, is_vague: bool) -> str | None:
    if record.data.are_features:
        return "features"
    too_little = "too_little_time" if record.unused else "too_little_data"
    is_contrary = record.test >= LEAST_TESTED and rules.contradicts_itself(evidence)
    if learned and not is_vague and not is_contrary:
        return None
    if any(found["kind"] == "shift" and (found.get("cost") or 0) > 0.1 for found in record.checks):
        return "shifted"
    if is_contrary or (learned and is_vague):
        return "contradictory" if is_contrary else too_little
    if record.has_faults and evidence.skills[rules.TOP] < _CLEAR_SKILL:
        return "unusable_images"
    if record.test >= LEAST_TESTED and rules.is_above(evidence, rules.TOP, rules.WHOLE):
        return "unexplained"
    # Even a fair skill would not have shown among so few test samples.
    is_blind = rules.LEAST_STANDARD_ERRORS * evidence.draws[rules.WHOLE].std() > 0.3
    if is_blind or record.test < LEAST_TESTED:
        return too_little
    return "unexplained" if rules.is_above(evidence, rules.TOP) else "nothing_learned"


def _described(evidence: Evidence, record: Record) -> dict[str, Any]:
    chosen = {(row[0], row[1]): {"chosen": row[2:]} for row in record.chosen}
    scores: dict[tuple[str, ...], dict[str, Any]] = {
        pipeline: {
            "network": pipeline[0],
            "scramble": pipeline[1],
            "score": (estimate := evidence.estimate(pipeline)).value,
            "interval": estimate.interval,
            **chosen.get(pipeline, {}),
        }
        for pipeline in evidence.scores
    }
    top = scores[rules.TOP]
    models = [{"model": m.title} | asdict(m) | scores[m.network, m.scramble] for m in record.models]
    pairs = (rules.CONV, rules.CONV_SCRAMBLED), (rules.PLAIN, rules.PLAIN_SCRAMBLED)
    return {
        "data": record.data.name,
        "metric": evidence.metric,
        "baseline": round(evidence.baseline, 4),
        "best": scores.get(rules.AS_IT_IS, top)["score"],
        "best_interval": scores.get(rules.AS_IT_IS, top)["interval"],
        "backbone": record.backbone,
        "precision": record.precision,
        "scores": list(scores.values()),
        "models": models,
        "scramble": {
            plain[0]: [scores[plain]["score"], scores[moved]["score"]]
            for plain, moved in pairs
            if moved in scores
        },
        "examples": record.examples,
        "shape": record.data.shape,
        "tones": record.data.tones,
        "notes": record.data.notes,
        "train": record.train,
        "test": record.test,
        "folds": record.folds,
        "steps": record.steps,
        "files": record.files,
        "source": record.data.source,
    }
