"""From a probe's table of predictions to its verdict."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from locascope.findings.bootstrap import Evidence, bootstrap, interval
from locascope.probing import rules, wording
from locascope.probing.record import Record
from locascope.probing.verdict import Verdict

_SETTLED = 0.9  # An answer that fewer draws share is a close call.
_FEW_IMAGES = 150  # With fewer for training, a view that fails may only lack images.


def verdict_from(table: pd.DataFrame, record: Record, folder: Path) -> Verdict:
    shape = record["data"]["shape"]
    record = {"tones": shape[0]} | record
    evidence, side = bootstrap(table, trained_on=record["sizes"]["train"]), min(shape[1:])
    found = rules.read({arm: np.array([skill]) for arm, skill in evidence.skills.items()}, side)
    drawn = rules.read(evidence.draws, side)
    structure, scale = str(found.structure[0]), int(found.scale_px[0]) or None
    shares = {name: round(float(share[0]), 4) for name, share in found.shares.items()}
    intervals = {name: interval(drawn.shares[name], share) for name, share in shares.items()}
    learned = evidence.test_images >= rules.LEAST_TEST_IMAGES and rules.is_above(
        evidence, rules.WHOLE
    )
    widest = max(high - low for low, high in intervals.values())
    reason = _reason(evidence, record, structure, learned=learned, widest=widest)

    # Where nothing was learned, what colour seems to tell is no finding.
    shortcuts = [s for s in record["shortcuts"] if s["kind"] != "color" or learned]
    warnings = [*(f"{s['text']} {s['advice']}" for s in shortcuts), *record["cautions"]]
    sufficient = [] if reason else _sufficient(found.suffices[0])
    summary = wording.summary(reason or structure, sufficient, scale, record["tones"], side)
    votes = Counter(" and ".join(_sufficient(row)) for row in drawn.suffices)
    answer = " and ".join(sufficient)
    if not reason and (agreeing := votes.pop(answer, 0) / len(drawn.suffices)) < _SETTLED:
        warnings.append(wording.close_call(answer, votes.most_common(1)[0][0], agreeing))
        summary += " It is a close call."
    described = _described(evidence, record)
    costs = rules.CONV_SCRAMBLED in evidence.skills and rules.CONV in evidence.skills
    costs = costs and rules.is_above(evidence, rules.CONV, rules.CONV_SCRAMBLED)
    return Verdict(
        structure="inconclusive" if reason else structure,
        sufficient=sufficient,
        reason=reason,
        shares=dict(shares) if learned else dict.fromkeys(shares),
        intervals=dict(intervals) if learned else dict.fromkeys(shares),
        scale_px=None if reason else scale,
        size_px=None if reason else int(found.size_px[0]),
        confidence=None if reason else round(float(np.mean(drawn.structure == structure)), 3),
        summary=summary,
        advice=wording.advice(reason, described, costs),
        warnings=warnings,
        shortcuts=shortcuts,
        method=wording.method(record, evidence.metric),
        evidence=described,
        folder=folder,
    )


def _sufficient(suffices: np.ndarray) -> list[str]:
    return [rules.STRUCTURES[index] for index in np.flatnonzero(suffices)] or ["hierarchical"]


def _reason(
    evidence: Evidence, record: Record, structure: str, *, learned: bool, widest: float
) -> str | None:
    too_little = "too_little_time" if record["has_more"] else "too_little_data"
    is_hurried = record["has_more"] and record["sizes"]["train"] < _FEW_IMAGES and "plan" in record
    if evidence.test_images >= rules.LEAST_TEST_IMAGES and rules.contradicts_itself(evidence):
        return "contradictory"
    if learned:
        is_vague = widest > rules.WIDEST_INTERVAL or (is_hurried and structure != "global")
        return too_little if is_vague else None
    if record.get("has_faults"):
        return "unusable_images"
    # Even a fair skill would not have shown among so few test images.
    is_blind = rules.LEAST_STANDARD_ERRORS * evidence.draws[rules.WHOLE].std() > 0.3
    is_few = evidence.test_images < rules.LEAST_TEST_IMAGES
    return too_little if is_blind or is_few or is_hurried else "nothing_learned"


def _described(evidence: Evidence, record: Record) -> dict[str, Any]:
    chosen = {(row[0], row[1]): {"chosen": row[2:]} for row in record.get("chosen", ())}
    scores = {
        arm: {
            "network": arm[0],
            "scramble": arm[1],
            "score": round(evidence.score(skill), 4),
            "interval": [
                round(min(evidence.score(end), 1.0), 4)
                for end in interval(evidence.draws[arm], skill)
            ],
            **chosen.get(arm, {}),
        }
        for arm, skill in evidence.skills.items()
    }
    shape, backbone = record["data"]["shape"], record["request"].get("backbone")
    models = [
        {"model": wording.model_name(model, record["tones"], backbone)}
        | model
        | scores[model["network"], model["scramble"]]
        for model in record["models"]
    ]
    return {
        "data": record["data"]["name"],
        "metric": evidence.metric,
        "baseline": round(evidence.baseline, 4),
        "best": scores[rules.TOP]["score"],
        "backbone": backbone,
        "scores": list(scores.values()),
        "models": models,
        "regions": record.get("regions"),
        "examples": record["examples"],
        "shape": shape,
        "tones": record["tones"],
        **record["sizes"],
    }
