"""Tags, from a probe to an audit."""

import numpy as np
import pytest
import torch
from helpers import probed, scenes, table_of
from PIL import ImageDraw
from sklearn.metrics import average_precision_score

import locascope

pytestmark = pytest.mark.usefixtures("server", "no_figures")


def chords(has, seed=0, loudness=1):
    """Signals with a pitch for each of the (N, K) tags."""
    random = np.random.default_rng(seed)
    pitches = 0.4 + 0.5 * np.arange(has.shape[1])[:, None]
    waves = np.sin(np.arange(64) * pitches + random.uniform(0, 7, (*has.shape, 1)))
    return (waves * (has * loudness)[..., None]).sum(1) + random.normal(0, 0.8, (len(has), 64))


def tagged(has, signals):
    return table_of(
        signals, tags=["|".join(np.array(list("abcd"))[: len(own)][own]) for own in has]
    )


def found(result, kind):
    return [own for own in result.checks if own["kind"] == kind and own["outcome"] == "found"]


def test_the_score_is_scikit_learns_and_comes_true_in_the_model_and_its_audit(tmp_path):
    has, new = np.random.default_rng(0).random((2, 300, 4)) < [0.4, 0.3, 0.3, 0.04]
    verdict = probed(tagged(has, chords(has)), tmp_path, steps=1, draws=True)
    rows = verdict.predictions.query("learner == 'best overall'")
    truth = has[rows.id.str.extract(r"(\d+)")[0].astype(int)]
    wanted = average_precision_score(truth, np.stack(rows.outputs))
    assert verdict.score == verdict.evidence["best"] == pytest.approx(wanted, abs=1e-3)
    assert list(verdict.by_class["class"]) == list("abcd") and not found(verdict, "tags")
    assert np.ptp(rows.fold[truth[:, 3]].value_counts().reindex(range(5), fill_value=0)) <= 1
    model, fresh = verdict.fit(), chords(new, seed=1)
    on_new = average_precision_score(new, model.predict_proba(fresh))
    assert model.interval[0] < on_new and (model.predict(fresh).numpy() == new).mean() > 0.9
    for given in (model, model.export(tmp_path / "m.onnx")):
        audit = locascope.audit(given, tagged(new, fresh), scrambles="none", rate=None)
        assert audit.metric == "mean_average_precision" and audit.reliance["texture"] > 0.5
        assert audit.score == pytest.approx(on_new, abs=0.01)


@pytest.mark.parametrize("is_audible", [False, True])
def test_a_tag_that_is_found_through_another_gets_its_score_without_that(is_audible):
    random = np.random.default_rng(0)
    has = random.random((400, 3)) < 0.3
    has[:, 1] = random.random(400) < np.where(has[:, 0], 0.8, 0.05)
    signals = chords(has, loudness=np.array([is_audible, 1, 1]))
    alarms = found(probed(tagged(has, signals), steps=1), "tags")
    assert [(a["classes"], a["details"]["through"]) for a in alarms] == [(["a"], "b")] * (
        not is_audible
    )
    assert all(a["details"]["score"] > 0.65 > 0.5 > a["details"]["score_without"] for a in alarms)


def test_a_mark_on_one_tag_of_five_is_found_for_that_tag_alone():
    random, images = np.random.default_rng(0), scenes(300, side=96)
    has = random.random((300, 5)) < 0.35
    for row in np.flatnonzero(has[:, 2] & (random.random(300) < 0.9)):
        ImageDraw.Draw(images[row]).text(tuple(random.integers(5, 60, 2)), "LAB 7", "white")
    (mark,) = found(locascope.inspect((np.stack(images), has), tags=True), "region")
    assert mark["classes"] == ["2"] and mark["size"] > 0.7


def test_a_users_network_of_tags_is_read_by_its_logits():
    has = np.random.default_rng(0).random((120, 3)) < 0.4
    images = has[..., None, None] * 120 + np.random.default_rng(1).integers(99, size=(120, 3, 8, 8))
    data = torch.from_numpy(images).byte(), has
    audit = locascope.audit(lambda x: x.mean((2, 3)) - 0.43, data, scrambles="none", tags=True)
    assert audit.score == 1 and audit.reliance["color"] > 0.3 > audit.reliance["layout"]
