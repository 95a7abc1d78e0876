"""Each learner can be saved and exported, and ONNX Runtime then gives its answers."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from helpers import probed, tones

import locascope
from locascope.learners import dino, mobilenet, resnet
from locascope.learners.backbone import backbone_from
from locascope.learners.pipelines import LEARNERS, Pipeline
from locascope.probing.fitting import fit_model
from locascope.probing.stored import read_probe

pytestmark = pytest.mark.usefixtures("no_figures")

# With the size of the samples, which is seldom the one that the learner works at.
CASES = [
    (Pipeline("", "histogram", (72, 64), "fresh1"), (3, 80, 90)),
    (Pipeline("", "pixels", (40, 40), fit="crops"), (5, 64, 70)),
    (Pipeline("", "filter-bank", (8, 8, 8), "fresh4"), (1, 10, 12, 6)),
    (Pipeline("", "filter-pairs", (12, 12)), (1, 12, 12)),
    (Pipeline("", "filter-map", (16, 16), "low8"), (3, 20, 20)),
    (Pipeline("", "band-powers", (100,)), (2, 100)),
    (Pipeline("", "envelope", (300,)), (1, 300)),
    (Pipeline("", "extremes", (40,), "fresh1"), (1, 40)),
    (Pipeline("", "kernels", (32,), side=16), (2, 50)),
    (Pipeline("", "spectrogram", (600,), backbone=resnet.NAME, side=32, frame=64), (1, 600)),
    (Pipeline("", "projections", (8, 8, 8), backbone=mobilenet.NAME, side=16), (1, 8, 8, 8)),
    (Pipeline("", "pretrained", (20, 20), backbone=dino.NAME, side=28), (3, 20, 20)),
]


def test_every_learner_has_a_case():
    assert {pipeline.learner for pipeline, _ in CASES} == set(LEARNERS)


@pytest.mark.parametrize(("pipeline", "shape"), CASES, ids=[own.learner for own, _ in CASES])
def test_the_three_forms_agree(pipeline, shape, tmp_path, monkeypatch):
    if name := pipeline.backbone:
        torch.manual_seed(0)
        weights = timm.create_model(name.removeprefix("timm/")).state_dict()
        backbone = backbone_from(name, weights, torch.device("cpu"))
        monkeypatch.setattr("locascope.learners.pipelines.load_backbone", lambda *given: backbone)
        monkeypatch.setattr("locascope.probing.fitting.weights_of", lambda name: weights)
    labels = np.arange(48) % 2
    grain = np.random.default_rng(0).normal(size=(*shape, 48))
    samples = np.float32(grain.cumsum(1) + labels * (3 + 2 * grain))
    samples[0] *= np.float32(1 + labels * np.sin(np.arange(shape[-1]) / 5)[:, None] / 2)
    samples = np.moveaxis(samples, -1, 0).copy()
    data, load = (samples[:40], labels[:40]), {"axes": len(shape) - 1}
    record = read_probe(probed((tones(20)[0], labels[:20]), steps=1).folder)[1]
    record = replace(
        record, models=[replace(record.models[0], pipeline=pipeline, recommended=True)]
    )
    model = fit_model(tmp_path, record, data, load, "none", "cpu")
    wanted = model.predict_proba(samples[40:])
    assert wanted[:, 0].std() > 0.02
    monkeypatch.setattr("locascope.learners.pipelines.load_backbone", None)
    saved = locascope.load_model(model.save(tmp_path / "m.safetensors"), "cpu")
    assert torch.equal(saved.predict_proba(samples[40:]), wanted)
    session = onnxruntime.InferenceSession(saved.export(tmp_path / "m.onnx"))
    assert np.abs(session.run(None, {"samples": samples[40:]})[0] - wanted.numpy()).max() < 0.01


def test_an_export_takes_recordings_of_any_length_and_can_be_audited(tmp_path):
    import soundfile

    signals, labels = tones(40, 100, noise=1.5)
    for row, values in enumerate(signals / 8):
        (folder := tmp_path / "sounds" / "ab"[labels[row]]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{row}.wav", values[: 100 - row // 2], 500)
    model = probed(tmp_path / "sounds", steps=1).fit()
    session = onnxruntime.InferenceSession(path := model.export(tmp_path / "m.onnx"))
    for length in (70, 120):
        new = np.float32(tones(4, length, noise=2, seed=1)[0][:, None] / 8)
        assert (
            np.abs(session.run(None, {"samples": new})[0] - model.predict_proba(new).numpy()).max()
            < 0.01
        )
    ours, theirs = (
        locascope.audit(own, tmp_path / "sounds", scrambles="none") for own in (model, path)
    )
    assert ours.scores == theirs.scores and ours.scores["tree"]["none"] > 0.9
