"""Backbones in fewer bits, against their plain twins in float32."""

import numpy as np
import pytest
import timm
import torch
from helpers import probed, scenes

import locascope
from locascope.auditing.models.model import AuditedModel
from locascope.learners import dino, mobilenet, resnet
from locascope.learners.backbone import load_backbone
from locascope.learners.precision import choose_precision
from locascope.support import devices
from locascope.views import smooth
from locascope.views.view import View

CPU = torch.device("cpu")
IMAGES = torch.from_numpy(np.stack(scenes(6, side=56))).movedim(-1, 1).float()


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
@pytest.mark.parametrize("module", [resnet, mobilenet, dino])
def test_features_stay_near_and_do_not_depend_on_the_batch(module, precision):
    if precision == "int8" and not devices.has_int8(CPU):
        pytest.skip("The processor has no VNNI")
    plain, fast = (load_backbone(module.NAME, CPU, own) for own in ("float32", precision))
    expected, found = plain.features(IMAGES), fast.features(IMAGES)
    assert (found - expected).norm() < 0.3 * (expected - expected.mean(0)).norm()
    torch.testing.assert_close(fast.features(IMAGES[:2]), found[:2], atol=0.02, rtol=0.02)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], "float32"), (["avx512_vnni"], "int8"), (["avx512_vnni", "avx512_bf16"], "bfloat16")],
)
def test_the_processor_decides(flags, expected, monkeypatch):
    monkeypatch.setattr(devices, "_cpu_capabilities", lambda: dict.fromkeys(flags, True))
    assert choose_precision("auto", CPU) == expected
    if not flags:
        with pytest.raises(locascope.InputError, match="needs a processor with VNNI"):
            choose_precision("int8", CPU)


def test_a_verdict_says_what_repeats_it(tmp_path, monkeypatch):
    data = np.stack(scenes(16, side=16)), np.arange(16) % 2
    verdict = probed(data, backbone="auto", steps=1, precision="bfloat16")
    assert verdict.evidence["precision"] == "bfloat16"
    assert "--steps 1 --precision bfloat16" in verdict.method
    monkeypatch.setenv("LOCASCOPE_CACHE", str(tmp_path))
    again, plain = (
        probed(data, backbone="auto", steps=1, precision=p) for p in ("bfloat16", "float32")
    )
    outputs = [
        np.stack(v.predictions.query("learner == 'pretrained'").outputs)
        for v in (verdict, again, plain)
    ]
    assert np.array_equal(outputs[0], outputs[1]) and not np.array_equal(outputs[0], outputs[2])


@pytest.mark.parametrize(("error", "is_used"), [(0.01, True), (0.5, False), (np.nan, False)])
def test_an_audit_takes_the_quick_model_only_if_it_agrees(error, is_used):
    batch, noise = torch.randn(2, 16, 10, generator=torch.Generator().manual_seed(0))
    model = AuditedModel(name="any", run=lambda x: x, run_quickly=lambda x: x + error * noise)
    assert (model.quickened(batch) is not None) == is_used


@pytest.mark.usefixtures("no_figures")
def test_an_audit_scores_unchanged_images_exactly(monkeypatch):
    monkeypatch.setattr("locascope.auditing.models.libraries.has_bfloat16", lambda device: True)
    monkeypatch.setattr("locascope.auditing.models.model._MOST_ROUNDING", 1)
    data, name = (np.stack(scenes(6, side=32)), np.arange(6) % 2), "resnet18.a1_in1k"
    quick = locascope.audit(f"timm:{name}", data, size=32, scrambles="none")
    plain = locascope.audit(
        timm.create_model(name, pretrained=True), data, size=32, scrambles="none"
    )
    assert any("bfloat16" in note for note in quick.notes)
    outputs = (np.stack(own.predictions.query("view == 'none'").outputs) for own in (quick, plain))
    np.testing.assert_allclose(*outputs, atol=1e-3)


def test_the_compiled_bilateral_filter_agrees_with_the_plain_one():
    images = 255 * torch.rand(2, 3, 150, 131, generator=torch.Generator().manual_seed(0))
    images[1] *= 8  # Outliers of deep data lie far beyond the usual levels.
    assert smooth._is_worth_compiling(images)
    torch.testing.assert_close(
        View("smooth")(images), smooth._filtered(images, 4), atol=0.02, rtol=0
    )
