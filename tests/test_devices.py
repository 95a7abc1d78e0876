"""The paths for CUDA and MPS, with real values on a simulated device, against the CPU."""

import numpy as np
import pytest
import torch
from cues import every_cue
from helpers import probed, scenes, tones
from simulated import RefusedError, simulated
from torch import nn

import locascope
from locascope.learners import dino, mobilenet, resnet
from locascope.learners.backbone import load_backbone
from locascope.learners.precision import choose_precision
from locascope.support.apple import avoid_mps_faults
from locascope.support.devices import choose_device

pytestmark = pytest.mark.usefixtures("no_figures")
on_both = pytest.mark.parametrize("kind", ["cuda", "mps"])
HALF = {"cuda": torch.bfloat16, "mps": torch.float16}


def pooling_network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 2, 3), nn.AdaptiveAvgPool2d(7), nn.Flatten(), nn.Linear(98, 2)
    )


def outputs(model, **options):
    audit = locascope.audit(model, every_cue(24), scrambles="none", metric="agreement", **options)
    return np.stack(audit.predictions.query("view == 'none'").outputs)


def test_the_simulation_refuses_what_a_device_would():
    with simulated("mps"):
        there = torch.ones(1, 1, 3, device=choose_device())
        for fault in (there.numpy, there.double, lambda: there + torch.ones(3)):
            with pytest.raises(RefusedError):
                fault()
        with pytest.raises(RefusedError):
            nn.AdaptiveAvgPool1d(7)(there)
        assert (2 * there).cpu().numpy().sum() == 6


@on_both
@pytest.mark.parametrize("module", [resnet, mobilenet, dino])
def test_backbones_run_in_half_precision(kind, module):
    images = torch.from_numpy(np.stack(scenes(2, side=28))).movedim(-1, 1).float()
    expected = load_backbone(module.NAME, torch.device("cpu")).features(images)
    with simulated(kind) as gpu:
        precision = choose_precision("auto", device := choose_device())
        found = load_backbone(module.NAME, device, precision).features(images, 1).numpy()
    assert gpu.types["conv2d"] == {HALF[kind]}
    assert np.linalg.norm(found - expected.numpy()) < 0.05 * expected.norm()


@on_both
@pytest.mark.parametrize("of_signals", [False, True])
def test_a_model_is_fitted_saved_and_run_there(kind, of_signals, tmp_path):
    samples, labels = tones(60) if of_signals else every_cue(60)
    with simulated(kind) as gpu:
        model = probed((samples, labels), device=None, steps=1).fit()
        model.save(tmp_path / "model.safetensors")
        found = locascope.load_model(tmp_path / "model.safetensors").predict_proba(samples).numpy()
    on_cpu = locascope.load_model(tmp_path / "model.safetensors", "cpu").predict_proba(samples)
    assert gpu.types and (found.argmax(1) == np.asarray(labels)).all()
    np.testing.assert_allclose(found, on_cpu, atol=1e-3)


@on_both
def test_a_model_with_a_backbone_runs_there(kind, tmp_path):
    images = np.stack(scenes(24, side=32))
    data = images, np.arange(24) % 2
    verdict = probed(data, tmp_path, backbone="auto", steps=1, precision="float32")
    verdict.fit(backbone="timm/resnet18.a1_in1k").save(path := tmp_path / "model.safetensors")
    expected = locascope.load_model(path, "cpu").predict_proba(images)
    with simulated(kind) as gpu:
        found = locascope.load_model(path).predict_proba(images).numpy()
    assert gpu.types["conv2d"] == {torch.float32}
    np.testing.assert_allclose(found, expected, atol=1e-3)


@on_both
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_an_audited_network_may_pool_unevenly_and_be_in_float64(kind, dtype):
    network = pooling_network().to(dtype)
    expected = outputs(network, device="cpu")
    with simulated(kind) as gpu:
        found = outputs(network)
    assert "conv2d" in gpu.types
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("moves_it", [False, True])
def test_a_function_gets_its_batch_where_it_needs_it(moves_it):
    network = pooling_network()
    expected = outputs(network, device="cpu")
    with simulated("cuda"):
        network.to(device := choose_device())
        if moves_it:
            found = outputs(lambda batch: network(torch.from_numpy(batch.numpy()).to(device)))
        else:
            found = outputs(lambda batch: network(batch))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_signals_pool_unevenly_on_mps():
    maps, pool = torch.rand(2, 4, 3), nn.AdaptiveAvgPool1d(7)
    expected = pool(maps)
    avoid_mps_faults(pool)
    with simulated("mps"):
        found = pool(maps.to(choose_device())).cpu()
    torch.testing.assert_close(found, expected)
