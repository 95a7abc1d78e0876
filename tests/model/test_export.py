"""Each kind of model can be saved and exported, answers alike in all forms, and holds no data."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import timm
import torch
import transformers
from helpers import confounded, noise, probed, save_image, tones
from models import fitted
from safetensors.numpy import load_file
from transformers.models.whisper.modeling_whisper import WhisperEncoder

import locascope
from locascope.learners import dino, mobilenet, resnet, siglip, whisper
from locascope.learners.backbone import backbone_from
from locascope.learners.pipelines import LEARNERS, Pipeline
from locascope.model import fitting, network_candidate, tuning
from locascope.probing.fitting import FitOptions, fit_model
from locascope.probing.stored import read_probe

pytestmark = pytest.mark.usefixtures("server", "no_figures")

# With the size of the samples, which is seldom the one that the learner works at.
CASES = [
    (Pipeline("", "histogram", (72, 64), "fresh1"), (3, 80, 90)),
    (Pipeline("", "pixels", (40, 40), fit="crops"), (5, 64, 70)),
    (Pipeline("", "filter-bank", (8, 8, 8), "fresh4"), (1, 10, 12, 6)),
    (Pipeline("", "filter-pairs", (12, 12)), (1, 12, 12)),
    (Pipeline("", "filter-map", (16, 16), "low8"), (3, 20, 20)),
    (Pipeline("", "filter-map", (8, 9, 10)), (1, 8, 9, 10)),
    (Pipeline("", "band-powers", (100,)), (2, 100)),
    (Pipeline("", "envelope", (300,)), (1, 300)),
    (Pipeline("", "extremes", (40,), "fresh1"), (1, 40)),
    (Pipeline("", "kernels", (32,), side=16), (2, 50)),
    (Pipeline("", "spectrogram", (600,), backbone=resnet.NAME, side=32, frame=64), (1, 600)),
    (Pipeline("", "projections", (8, 8, 8), backbone=mobilenet.NAME, side=16), (1, 8, 8, 8)),
    (Pipeline("", "pretrained", (20, 20), backbone=dino.NAME, side=28), (3, 20, 20)),
    (Pipeline("", "pretrained", (20, 20), backbone=siglip.NAME, side=224), (3, 20, 20)),
    (Pipeline("", "speech", (600,), backbone=whisper.NAME, frame=4000), (1, 600)),
    (Pipeline("small network", "small network", (16, 16)), (2, 16, 16)),
    (Pipeline("fine-tuned", "pretrained", (32, 32), backbone=resnet.NAME, side=32), (3, 20, 20)),
]


def test_every_learner_has_a_case():
    assert {pipeline.learner for pipeline, _ in CASES} == set(LEARNERS)


def random_weights(name, monkeypatch):
    """The large encoders get fewer layers, each of their usual kind."""
    torch.manual_seed(0)
    if name == siglip.NAME:
        sizes = {"hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 2}
        config = transformers.SiglipVisionConfig(**sizes)
        monkeypatch.setattr("transformers.SiglipVisionConfig", lambda: config)
        weights = transformers.SiglipVisionModel(config).state_dict()
        return {key.removeprefix(siglip.PREFIX): array for key, array in weights.items()}
    if name == whisper.NAME:
        sizes = {"d_model": 32, "encoder_layers": 3, "encoder_ffn_dim": 64, "init_std": 0.2}
        config = transformers.WhisperConfig(encoder_attention_heads=8, **sizes)
        monkeypatch.setattr("transformers.WhisperConfig", lambda **usual: config)
        return WhisperEncoder(config).state_dict()
    return timm.create_model(name.removeprefix("timm/")).state_dict()


def trained_briefly(pipeline, monkeypatch):
    """Have this network trained for a moment, and win whatever it scores."""
    monkeypatch.setattr(network_candidate, "_affordable", lambda *given: pipeline)
    monkeypatch.setattr(network_candidate, "_MIN_SAMPLES", {"pretrained": 0, 2: 0})
    for name, value in {"GOOD_ENOUGH": 2, "_HOPELESS": 9, "_MIN_LEAD": -9}.items():
        monkeypatch.setattr(network_candidate, name, value)
    monkeypatch.setattr("locascope.evaluation.training.Training.lead", lambda *given: (1, 0))
    monkeypatch.setattr(tuning, "_MIN_STEPS", 1), monkeypatch.setattr(tuning, "_EPOCHS", 8)


@pytest.mark.parametrize(
    ("pipeline", "shape"), CASES, ids=[f"{p.name or p.learner} {p.backbone[:12]}" for p, _ in CASES]
)
def test_the_three_forms_agree(pipeline, shape, tmp_path, monkeypatch):
    if name := pipeline.backbone:
        weights = random_weights(name, monkeypatch)
        backbone = backbone_from(name, weights, torch.device("cpu"))
        for module in ("learners.pipelines", "model.candidates"):
            monkeypatch.setattr(f"locascope.{module}.load_backbone", lambda *given: backbone)
        for module in (fitting, tuning):
            monkeypatch.setattr(module, "weights_of", lambda name: weights)
    labels = np.arange(48) % 2
    grain = np.random.default_rng(0).normal(size=(*shape, 48))
    samples = np.float32(grain.cumsum(1) + labels * (3 + 2 * grain))
    samples[0] *= np.float32(1 + labels * np.sin(np.arange(shape[-1]) / 5)[:, None] / 2)
    samples = np.moveaxis(samples, -1, 0).copy()
    data, load = (samples[:40], labels[:40]), {"axes": len(shape) - 1}
    record = read_probe(probed(data, tmp_path, steps=1, load=load, size=8).folder)[1]
    origin = replace(record.origin, has_backbones=bool(name))
    if is_trained := bool(pipeline.name):
        trained_briefly(pipeline, monkeypatch)
        monkeypatch.setattr("locascope.model.candidates.encoder_for", lambda dataset: None)
    record = replace(record, cheapest=pipeline, origin=origin)
    options = FitOptions(small=not is_trained, device="cpu", draws=False)
    model = fit_model(tmp_path, record, data, load, options, is_own=True)
    wanted = model.predict_table(samples[40:])
    assert model.description.pipeline == pipeline and wanted.p_0.std() > 0.02
    monkeypatch.setattr("locascope.learners.pipelines.load_backbone", None)
    saved = locascope.load_model(model.save(tmp_path / "m.safetensors"), "cpu")
    assert torch.equal(saved.predict_proba(samples[40:]), model.predict_proba(samples[40:]))
    session = onnxruntime.InferenceSession(saved.export(tmp_path / "m.onnx"))
    chances, places, is_familiar = session.run(None, {"samples": samples[40:]})
    assert np.abs(chances[:, 0] - wanted.p_0).max() < 0.01
    assert list(map(str, places)) == list(wanted.predicted)
    assert list(is_familiar) == list(wanted.familiar == "yes")
    assert str(Path(locascope.__file__).parent).encode() not in (tmp_path / "m.onnx").read_bytes()


def test_an_export_takes_recordings_of_any_length_and_can_be_audited(tmp_path):
    import soundfile

    signals, labels = tones(40, 100, noise=1.5)
    for row, values in enumerate(signals / 8):
        (folder := tmp_path / "sounds" / "ab"[labels[row]]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{row}.wav", values[: 100 - row // 2], 500)
    model = fitted(tmp_path / "sounds")
    session = onnxruntime.InferenceSession(path := model.export(tmp_path / "m.onnx"))
    for length in (70, 120):
        new = np.float32(tones(4, length, noise=2, seed=1)[0][:, None] / 8)
        assert (
            np.abs(session.run(None, {"samples": new})[0] - model.predict_proba(new).numpy()).max()
            < 0.01
        )
    schema = json.loads(session.get_modelmeta().custom_metadata_map["locascope"])["schema"]
    assert (schema["rate"], schema["units"], schema["size"]) == (500, ["full scale"], [99])
    assert -1 <= schema["range"][0][0] < 0 < schema["range"][0][1] <= 1
    ours, theirs = (
        locascope.audit(own, tmp_path / "sounds", scrambles="none") for own in (model, path)
    )
    assert ours.scores == theirs.scores and ours.scores["tree"]["none"] > 0.9


@pytest.mark.parametrize("kind", ["tags", "numbers"])
def test_an_export_of_features_gives_tags_or_numbers(kind, tmp_path):
    rows = np.random.default_rng(0).normal(size=(120, 6)) * [1e-3, 1, 50, 1, 1, 1e4]
    labels = rows[:, :3] > 0 if kind == "tags" else rows[:, 1:3] + 7
    model = fitted((rows[:100], labels[:100]), axes=0)
    session = onnxruntime.InferenceSession(model.export(tmp_path / "m.onnx"))
    found = session.run(None, {"samples": np.float32(rows[100:, None])})[kind == "tags"]
    assert np.allclose(found, model.predict(rows[100:]), atol=0.01)
    assert model.score > 0.9


def test_a_model_holds_no_sample_no_value_of_a_column_and_no_path(tmp_path):
    sizes = []
    for count in (127, 509):
        images, root = noise(count, (8, 8, 3), count) // 2, tmp_path / f"secret-folder-{count}"
        images[1::2, :4, :4] += 90
        images[0::2, 4:, 4:] += 90
        for row, pixels in enumerate(images):
            save_image(root / "ab"[row % 2] / f"secret-name-{row}.png", pixels)
        model = fitted(root, small=True)
        arrays = load_file(path := model.save(tmp_path / f"{count}.safetensors"))
        assert model.description.pipeline.learner == "pixels"  # Its features are the pixels.
        assert not any(count in array.shape for array in arrays.values())
        own = images.transpose(0, 3, 1, 2).reshape(count, -1).astype(float)
        own -= np.where(np.arange(count)[:, None] % 2, own[1::2].mean(0), own[::2].mean(0))
        for array in (a for a in arrays.values() if 192 in a.shape):
            vectors = np.moveaxis(array, array.shape.index(192), -1).reshape(-1, 192)
            vectors = vectors[np.ptp(vectors, axis=1) > 0]
            assert np.abs(np.corrcoef(own, vectors)[:count, count:]).max() < 0.6
        sizes.append(path.stat().st_size)
    assert sizes[1] < 1.01 * sizes[0]
    table = confounded(300, 0.9).replace({"site": {"A": "secret-site-A", "B": "secret-site-B"}})
    table.assign(patient=[f"secret-{row // 3}" for row in range(300)]).to_csv(
        tmp_path / "secret.csv", index=False
    )
    adjusted = fitted(
        tmp_path / "secret.csv", tmp_path / "secret-run", label="label", group="patient"
    )
    assert adjusted.score_details.without == ["site"]
    saved, exported = (
        adjusted.save(tmp_path / "m.safetensors"),
        adjusted.export(tmp_path / "m.onnx"),
    )
    for content in (file.read_bytes() for file in (path, saved, exported)):
        assert b"secret" not in content and tmp_path.name.encode() not in content
