"""What other systems and devices do differently, as far as it can be played here."""

import copy
import gc
import ntpath
import pathlib
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from helpers import noise, save_image
from torch import nn

import locascope
from locascope.data.readers import tables
from locascope.paper.runs.job import Settings
from locascope.paper.training.fast.graphs import GraphedStep
from locascope.paper.training.stepper import Stepper
from locascope.support import devices, files
from locascope.support.apple import avoid_mps_faults


def test_on_mps_batch_norm_gets_no_channels_last_maps():
    network, layouts = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)), []
    images = torch.randn(4, 3, 16, 16).contiguous(memory_format=torch.channels_last)
    expected = copy.deepcopy(network)(images)
    avoid_mps_faults(network)
    network[1].register_forward_hook(lambda _, x, y: layouts.append(x[0].is_contiguous()))
    torch.testing.assert_close(network(images), expected, atol=1e-4, rtol=1e-4)
    assert layouts == [True]


@pytest.mark.parametrize("size", [7, (3, None), 1])
def test_on_mps_adaptive_pools_are_products(size, monkeypatch):
    pool, maps = nn.AdaptiveAvgPool2d(size), torch.randn(2, 3, 2, 9)
    expected = pool(maps)
    avoid_mps_faults(pool)
    monkeypatch.delattr(nn.functional, "adaptive_avg_pool2d")
    torch.testing.assert_close(pool(maps), expected)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU works")
@pytest.mark.parametrize("listing", [b"GPU 0: Tesla V100 (UUID: GPU-1)\n", b"No devices found.\n"])
def test_a_gpu_that_cannot_be_used_gets_one_message(listing, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices.subprocess, "run", lambda *a, **k: SimpleNamespace(stdout=listing))
    monkeypatch.setattr(devices, "say", (said := []).append)
    devices._has_usable_cuda.cache_clear()
    assert "cuda" not in {devices.choose_device().type for _ in range(2)}
    assert ["cannot use it" in text for text in said] == [True] * (b"V100" in listing)


def test_a_users_network_may_set_cudnn_flags():
    cudnn = torch.backends.cudnn
    with devices.exact_cudnn():
        assert cudnn.conv.fp32_precision != "tf32" and cudnn.deterministic
        with cudnn.flags(enabled=True):
            pass
    assert cudnn.allow_tf32 and cudnn.conv.fp32_precision == "tf32" and not cudnn.deterministic


@pytest.mark.filterwarnings("ignore:Please use the new API settings")
@pytest.mark.parametrize("switch", ["general", "products", "older"])
def test_tf32_that_the_caller_asked_for_is_off_within_and_back_after(switch):
    backends = torch.backends
    switches = backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul
    try:
        if switch == "older":
            torch.set_float32_matmul_precision("high")
        else:
            (backends if switch == "general" else backends.cuda.matmul).fp32_precision = "tf32"
        with devices.exact_cudnn():
            assert "tf32" not in [each.fp32_precision for each in switches]
            assert not backends.cudnn.allow_tf32 and not backends.cuda.matmul.allow_tf32
        assert [each.fp32_precision for each in switches] == ["tf32"] * 3
        backends.fp32_precision = "none"
        assert (backends.cuda.matmul.fp32_precision == "none") == (switch == "general")
    finally:
        torch.set_float32_matmul_precision("highest")
        for each in (backends, backends.cuda.matmul, backends.mkldnn.matmul):
            each.fp32_precision = "none"


@pytest.mark.parametrize("frozen", ["the norm", "nothing", "all, as models are loaded"])
def test_a_frozen_batch_norm_stays_frozen(frozen):
    network = nn.Sequential(norm := nn.BatchNorm1d(3), nn.Linear(3, 3))
    {"the norm": norm, "nothing": nn.Identity()}.get(frozen, network).eval()
    recipe, inputs = locascope.Recipe(learning_rate=0.1), torch.randn(8, 3)
    stepper = Stepper(network, nn.functional.mse_loss, recipe, torch.device("cpu"), "float32")
    stepper.predict(inputs)
    stepper.step(inputs, inputs, 0.1)
    assert bool(norm.running_mean.any()) == (frozen != "the norm")


def test_nothing_is_collected_while_a_graph_is_recorded(monkeypatch):
    cuda = mock.MagicMock(device=nullcontext)
    monkeypatch.setattr(torch, "cuda", cuda)
    collecting = []
    step = GraphedStep(lambda x, y: collecting.append(gc.isenabled()) or x, 2)
    for _ in range(5):
        step(torch.ones(2), torch.ones(2))
    assert collecting == [True, True, True, False] and gc.isenabled()


def test_on_windows_a_file_that_is_being_read_is_waited_for(tmp_path, monkeypatch):
    replace, refusals = pathlib.Path.replace, [PermissionError] * 2

    def reluctant(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(files, "_IS_WINDOWS", True)
    monkeypatch.setattr(pathlib.Path, "replace", reluctant)
    files.write_json(tmp_path / "progress.json", [1])
    assert files.read_json(tmp_path / "progress.json") == [1]


def test_on_windows_a_tables_images_keep_their_split_folders(monkeypatch):
    monkeypatch.setattr(tables, "Path", pathlib.PureWindowsPath)
    root = pathlib.PureWindowsPath("C:/data")
    found = ntpath.normpath(f"{root}/test/cats/1.png")  # As the finder gives it.
    assert tables._split_of(ntpath.dirname(found), root) == "test"


def test_avif_is_read(tmp_path):
    for index, pixels in enumerate(noise(10)):
        save_image(tmp_path / "ab"[index % 2] / f"{index}.avif", pixels)
    data = locascope.load_data(tmp_path)
    assert len(data.train) + len(data.test) == 10


def test_ray_runs_that_were_given_no_gpu_use_the_cpu():
    pytest.importorskip("ray")
    from locascope.paper.runs.engines.work import Parcel

    ray = mock.MagicMock(cluster_resources=lambda: {"CPU": 2, "GPU": 1})
    ray.wait = lambda pending, timeout: (pending, [])
    work = SimpleNamespace(settings=Settings(), refresh=lambda: None)
    locascope.Ray(gpus=0)._run(ray, [Parcel(None, None, None, work.settings, 1)], work)
    (sent,) = ray.remote()().remote.call_args.args
    assert sent.settings.device == "cpu"
