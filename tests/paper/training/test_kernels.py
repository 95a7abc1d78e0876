"""The compiled kernels against `torch.optim.SGD` on the plain network."""

import gc
import shutil
import subprocess
import sys
import weakref
from functools import partial
from pathlib import Path

import pytest
import torch
from helpers import tiny_study
from stepping import CPU, network_of, oracle, run
from torch.nn.functional import cross_entropy

from locascope import Recipe, build_network
from locascope.paper.training.fast import kernels, tiled
from locascope.paper.training.fast.kernels import has_kernels
from locascope.paper.training.fast.stepper import FastStepper
from locascope.support.devices import using_threads

pytestmark = pytest.mark.skipif(not has_kernels(), reason="needs Numba, and torch 2.10 or later")


@pytest.fixture(autouse=True)
def kernels_for_narrow_layers(monkeypatch):
    monkeypatch.setattr(tiled, "TILE_VALUES", 2000)
    monkeypatch.setattr("locascope.paper.training.fast.stepper._IS_MAC", False)


def stepper_of(network, shape, **options):
    recipe = Recipe(learning_rate=0.01, weight_decay=0.01, **options)
    stepper = FastStepper(network, cross_entropy, recipe, CPU, "float32", shape=shape)
    assert stepper.path == "kernels"
    return stepper


def uneven(index):
    """Whole blocks of images, parts of one, and a single image."""
    return (16, 5, 33, 1, 8, 17, 3)[index % 7]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("three-conv", (3, 32, 32)),
        ("three-conv", (2, 13, 7)),
        ("three-conv", (10, 3, 37)),
        ("vgg11", (3, 32, 32)),
        ("vgg11", (1, 19, 22)),
        ("shallow-fc", (3, 19, 21)),
        ("deep-net", (3, 9, 7)),
    ],
)
def test_100_steps_are_sgds(name, shape):
    initial = partial(network_of, name, shape, width=1 / 32)
    plain, fast = initial(), stepper_of(initial(), shape)
    losses = (run(step, shape, 100, batch=uneven) for step in (fast.step, oracle(plain)))
    torch.testing.assert_close(*losses, rtol=0, atol=1e-10)
    assert next(plain.parameters()).grad.any(), "a dead network would agree with anything"
    exported = fast.weights(initial)
    torch.testing.assert_close(exported, plain.state_dict(), rtol=0, atol=1e-10)
    images = torch.randn(70, *shape, dtype=torch.float64)
    torch.testing.assert_close(fast.predict(images), plain.eval()(images), rtol=0, atol=1e-10)


@pytest.mark.parametrize("options", [{"momentum": 0, "nesterov": False}, {"nesterov": False}])
def test_other_momenta(options):
    shape = (3, 8, 8)
    fast = stepper_of(network_of("deep-net", shape), shape, **options)
    expected = run(oracle(network_of("deep-net", shape), **options), shape, 10)
    torch.testing.assert_close(run(fast.step, shape, 10), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize(("width", "shape"), [(0.125, (3, 32, 32)), (0.21, (3, 17, 16))])
def test_float32_with_many_channels_and_a_handover_to_pytorch(width, shape):
    plain, ours = (build_network("vgg11", shape, 5, width=width, seed=0) for _ in range(2))
    before, fast = [value.clone() for value in plain.parameters()], stepper_of(ours, shape)
    for step in (fast.step, oracle(plain)):
        run(step, shape, 2, torch.float32, batch=lambda index: 64 - 13 * index)
    exported = fast.weights(lambda: build_network("vgg11", shape, 5, width=width, seed=0))
    for start, (name, value) in zip(before, plain.named_parameters(), strict=True):
        assert (exported[name] - value).norm() < 0.02 * (value - start).norm(), name


def test_a_state_moves_between_the_kernels_and_pytorch(monkeypatch):
    shape = (3, 16, 16)
    first, third = (stepper_of(network_of("vgg11", shape), shape) for _ in range(2))
    monkeypatch.setattr("locascope.paper.training.fast.stepper.has_kernels", lambda: False)
    second = FastStepper(
        network_of("vgg11", shape), cross_entropy, first.recipe, CPU, "float32", shape=shape
    )
    run(first.step, shape, 3)
    third.predict(torch.ones(4, *shape, dtype=torch.float64))  # It has seen its old weights.
    second.restore(first.state())
    third.restore(second.state())
    expected, *found = (run(each.step, shape, 4, first=3) for each in (first, second, third))
    torch.testing.assert_close(found, [expected] * 2, rtol=0, atol=1e-10)


def test_threads_change_no_convolution_and_nan_is_not_lost():
    shape, found = (3, 16, 16), []
    images = torch.randn(70, *shape, dtype=torch.float64)
    images[5, 1, 3, 3] = torch.nan
    for threads in (1, 3):
        with using_threads(threads):
            found.append(stepper_of(network_of("three-conv", shape), shape).network[:3](images))
    torch.testing.assert_close(*found, rtol=0, atol=0, equal_nan=True)
    assert found[0].isnan().flatten(1).any(1).nonzero().tolist() == [[5]]


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    ("recipe", "path"), [({}, "kernels"), ({"batch_size": 4}, "fast"), ({"fast": False}, "plain")]
)
def test_a_run_records_its_path(recipe, path, tmp_path, monkeypatch):
    monkeypatch.setattr(tiled, "TILE_VALUES", 1 << 21)
    study = tiny_study(networks="three-conv", scrambles="td1", recipe={"epochs": 1} | recipe)
    (done,) = study.run(tmp_path, device="cpu").runs
    assert done.result["environments"][0]["path"] == path


def test_a_finished_run_frees_its_arrays_without_the_collector():
    stepper = stepper_of(network_of("three-conv", shape := (3, 8, 8)), shape)
    run(stepper.step, shape, 1)
    last = weakref.ref(stepper.network[2])
    gc.disable()
    del stepper
    is_freed = last() is None
    gc.enable()
    assert is_freed


def test_without_numba_there_are_none():
    code = (
        "import sys; sys.modules['numba'] = None\n"
        "from locascope.paper.training.fast.kernels import has_kernels; sys.exit(has_kernels())"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_upgrade_of_a_helper_alone_compiles_the_kernel_anew(tmp_path):
    (package := tmp_path / "upgraded").mkdir()
    shutil.copy(Path(kernels.__file__).with_name("vectors.py"), package)
    (package / "fill.py").write_text(
        "from upgraded.helper import value\nfrom upgraded.vectors import kernel\n"
        "@kernel\ndef fill(out):\n    out[0] = value()\n"
    )
    code = "import numpy; from upgraded.fill import fill; fill(x := numpy.zeros(1)); print(x[0])"
    for value in (1.0, 22.0):
        (package / "helper.py").write_text(
            f"from upgraded.vectors import inlined\n@inlined\ndef value():\n    return {value}\n"
        )
        assert float(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)) == value
    assert len(list(package.glob("__pycache__/*.nbi"))) == 2
