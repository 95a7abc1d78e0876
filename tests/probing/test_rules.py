from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from locascope.evaluation.evidence import Evidence
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.score import Score
from locascope.evaluation.uncertainty import interval
from locascope.probing import rules
from locascope.probing.judging import verdict_from
from locascope.probing.measure import patch_sides
from locascope.probing.record import DataSummary, Record
from locascope.probing.rules import CONV

PIPELINES = [
    *(("filter-bank", f"fresh{side}") for side in (1, 2, 4, 8, 16)),
    ("filter-bank", "none"),
    ("pixels", "none"),
]


def table_of(scores, labels):
    return pd.concat(
        Predictions(ids=np.arange(len(labels)), labels=labels, predicted=None, scores=values).table(
            learner, view, seed
        )
        for (learner, view), seeds in scores.items()
        for seed, values in enumerate(seeds)
    )


def weigh(scores, labels):
    table = table_of(scores, labels)
    return Evidence.of(
        table if labels.ndim == 1 else table.assign(spread=(table.label - labels.mean()) ** 2)
    )


def verdict_for(accuracies, test=4000, seed=0, *, unused=0, train=5000, exact=False, others=None):
    """Judge made-up runs on four classes that are right with the given chances."""
    random = np.random.default_rng(seed)
    chances = dict(zip(PIPELINES, accuracies, strict=True)) | (others or {})
    scores = {
        pipeline: np.float32(
            random.permutation(test)[None] < chance * test
            if exact
            else random.random((1, test)) < chance
        )
        for pipeline, chance in chances.items()
    }
    for pipeline, rivals in rules.candidates(chances).items():
        scores[pipeline] = scores[max(rivals, key=chances.get)]
    data = DataSummary(name="", shape=[3, 32, 32], classes=list("abcd"), notes=[], tones=3)
    sizes = {"train": train, "test": test, "folds": 1, "unused": unused}
    score = Score(metric="balanced_accuracy", value=None, interval=None)
    record = Record(request="", data=data, score=score, step=1, steps=1, method="", **sizes)
    return verdict_from(table_of(scores, np.arange(test) % 4), record, Path())


@pytest.mark.parametrize(
    ("accuracies", "structure", "shares", "scale"),
    [
        ([0.85, 0.85, 0.85, 0.85, 0.85, 0.85, 0.6], "global", [1, 0, 0], 1),
        ([0.4, 0.55, 1, 1, 1, 0.9, 0.3], "texture", [0.2, 0.8, 0], 4),
        ([0.25, 0.25, 0.25, 0.25, 0.5, 0.95, 1], "positional", [0, 0, 1], None),
        ([0.4, 0.4, 0.5, 0.55, 0.97, 1, 0.5], "hierarchical", [0.2, 0.2, 0.6], 16),
    ],
)
def test_structures_shares_and_scales(accuracies, structure, shares, scale):
    verdict = verdict_for(accuracies)
    assert (verdict.structure, verdict.scale_px) == (structure, scale)
    assert list(verdict.shares.values()) == pytest.approx(shares, abs=0.03)
    assert sum(verdict.shares.values()) == pytest.approx(1, abs=1e-3)
    assert verdict.sufficient[0] == structure


def test_loose_patches_and_position_can_both_suffice():
    verdict = verdict_for([0.4, 0.6, 0.8, 0.88, 0.9, 0.9, 0.89])
    assert (
        verdict.sufficient == ["texture", "positional"]
        and "Position is enough too" in verdict.summary
    )


@pytest.mark.parametrize("leader", [("strong", "none"), CONV])
def test_a_lead_on_whole_images_alone_is_the_headline_and_no_layout(leader):
    verdict = verdict_for([0.4, 0.6, 0.8, 0.85, 0.85, 0.85, 0.4], others={leader: 0.97})
    assert verdict.structure == "texture" and verdict.shares["layout"] < 0.03
    assert verdict.evidence["best"] == pytest.approx(0.97, abs=0.01)


def test_no_size_is_advised_that_the_headline_learner_would_not_survive():
    accuracies = [0.3, 0.4, 0.69, 0.7, 0.7, 0.7, 0.4]
    alone = verdict_for(accuracies)
    outdone = verdict_for(accuracies, others={("strong", "none"): 0.95})
    low, high = alone.evidence["scale_px_range"]
    assert low <= alone.scale_px == 4 <= high
    assert (outdone.scale_px, outdone.size_px) == (None, None) and "enough" not in outdone.summary


def test_learners_that_disagree_widen_the_interval_and_make_the_call_close():
    accuracies = [0.4, 0.6, 0.8, 0.85, 0.85, 0.85, 0.4]
    second = {(rules.SECOND, "none"): 0.99, (rules.SECOND, "fresh8"): 0.85}
    alone, doubted = verdict_for(accuracies), verdict_for(accuracies, others=second)
    assert (alone.evidence["is_close"], doubted.evidence["is_close"]) == (False, True)
    assert alone.intervals["layout"][1] < 0.1 < 0.15 < doubted.intervals["layout"][1]


def test_a_share_at_the_threshold_is_a_close_call():
    assert (
        "close call"
        in verdict_for([0.805, 0.85, 0.85, 0.85, 0.85, 0.85, 0.5], test=500, exact=True).warnings[
            -1
        ]
    )


def test_doubt_about_a_second_structure_casts_none_on_the_first():
    verdict = verdict_for([0.85, 0.85, 0.85, 0.85, 0.85, 0.85, 0.79], exact=True)
    assert verdict.evidence["is_close"] and "close call" not in verdict.summary
    assert "close call: a plain model of the raw pixels may not be enough" in verdict.warnings[-1]


@pytest.mark.parametrize("test", [30, 100, 2000])
def test_guessing_is_always_inconclusive(test):
    verdicts = [verdict_for([0.25] * 7, test, seed) for seed in range(25)]
    assert {(v.structure, v.shares["color"], v.scale_px) for v in verdicts} == {
        ("inconclusive", None, None)
    }


def test_inconclusive_says_why():
    assert verdict_for([0.25] * 7).reason == "nothing_learned"
    assert verdict_for([1] * 7, test=12).reason == "too_little_data"
    assert verdict_for([0.25] * 7, test=40, unused=10_000).reason == "too_little_time"


def test_always_naming_the_large_class_is_no_skill():
    labels = np.repeat([0, 1], [950, 50])
    evidence = weigh({CONV: np.tile(labels == 0, (2, 1)).astype(np.float32)}, labels)
    assert evidence.skills[CONV] == pytest.approx(0, abs=1e-5)


def test_regression_skill_is_r_squared():
    labels = np.random.default_rng(0).normal(size=(500, 1))
    errors = np.square(0.5 * (labels - labels.mean())).T
    assert weigh({CONV: errors}, labels).skills[CONV] == pytest.approx(0.75)


def test_intervals_cover_the_truth_about_as_often_as_they_say():
    random, covered = np.random.default_rng(0), 0
    for _ in range(100):
        scores = np.float32(random.random((1, 200)) < 0.7)
        evidence = weigh({CONV: scores}, np.arange(200) % 2)
        low, high = interval(evidence.draws[CONV], evidence.skills[CONV])
        covered += low <= 0.4 <= high
    assert 88 <= covered < 100


def test_patches_about_double_up_to_half_the_image():
    assert [patch_sides(size) for size in ((32, 32), (28, 28), (24, 48))] == [
        [1, 2, 4, 8, 16],
        [1, 3, 7, 14],
        [1, 3, 6, 12],
    ]
