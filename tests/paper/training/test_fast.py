"""The fast paths in PyTorch against `torch.optim.SGD` on the plain network."""

import pytest
import torch
from helpers import tiny_study
from stepping import CPU, network_of, oracle, run
from torch import nn
from torch.nn.functional import cross_entropy

from locascope import Recipe
from locascope.paper.study.study import PAPER_NETWORKS
from locascope.paper.training.fast import rewrite, tiled
from locascope.paper.training.fast.folding import FoldedPool
from locascope.paper.training.fast.stepper import FastStepper
from locascope.paper.training.fast.winograd import WinogradConv
from locascope.paper.training.stepper import Stepper

RECIPE = Recipe(learning_rate=0.01, weight_decay=0.01, batch_size=4)


@pytest.fixture(autouse=True)
def fast_paths_for_narrow_networks(monkeypatch):
    monkeypatch.setattr("locascope.paper.training.fast.stepper.has_kernels", lambda: False)
    monkeypatch.setattr(tiled, "TILE_VALUES", 2000)
    monkeypatch.setattr(rewrite, "WINOGRAD_CHANNELS", 2)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        *((name, (3, 32, 32)) for name in PAPER_NETWORKS),
        ("vgg11", (1, 16, 16)),
        ("vgg11", (2, 96, 64)),
    ],
)
def test_100_steps_are_sgds(name, shape):
    plain = network_of(name, shape)
    fast = FastStepper(network_of(name, shape), cross_entropy, RECIPE, CPU, "float32", shape=shape)
    torch.testing.assert_close(
        run(fast.step, shape, 100), run(oracle(plain), shape, 100), rtol=0, atol=1e-10
    )
    assert next(plain.parameters()).grad.any(), "a dead network would agree with anything"
    exported = fast.weights(lambda: network_of(name, shape))
    torch.testing.assert_close(exported, plain.state_dict(), rtol=0, atol=1e-10)
    images = torch.randn(3, *shape, dtype=torch.float64)
    torch.testing.assert_close(fast.predict(images), plain.eval()(images), rtol=0, atol=1e-10)


def test_that_comparison_meets_every_fast_layer():
    shape = (3, 32, 32)
    fast = FastStepper(
        network_of("vgg11", shape), cross_entropy, RECIPE, CPU, "float32", shape=shape
    )
    assert {FoldedPool, WinogradConv, tiled.TiledLinear} <= set(map(type, fast.network))


@pytest.mark.parametrize("options", [{"momentum": 0, "nesterov": False}, {"nesterov": False}])
@pytest.mark.parametrize("fast", [True, False])
def test_other_momenta(options, fast):
    shape, recipe = (3, 8, 8), Recipe(learning_rate=0.01, weight_decay=0.01, **options)
    arguments = network_of("deep-net", shape), cross_entropy, recipe, CPU, "float32"
    stepper = FastStepper(*arguments, shape=shape) if fast else Stepper(*arguments)
    expected = run(oracle(network_of("deep-net", shape), **options), shape, 10)
    torch.testing.assert_close(run(stepper.step, shape, 10), expected, rtol=0, atol=1e-10)


def test_adamw_is_the_same_on_both_paths():
    shape, recipe = (3, 16, 16), Recipe(learning_rate=0.01, optimizer="adamw")
    fast = FastStepper(
        network_of("vgg11", shape), cross_entropy, recipe, CPU, "float32", shape=shape
    )
    plain = Stepper(network_of("vgg11", shape), cross_entropy, recipe, CPU, "float32")
    torch.testing.assert_close(
        run(fast.step, shape, 10), run(plain.step, shape, 10), rtol=0, atol=1e-7
    )


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (4, 4), (8, 8), (16, 16), (2, 12)])
def test_winograd_rounds_like_float32(size):
    torch.manual_seed(0)
    layer, maps = nn.Conv2d(64, 32, 3, padding=1), torch.randn(3, 64, *size)
    torch.testing.assert_close(WinogradConv(layer, size)(maps), layer(maps), rtol=0, atol=3e-5)


@pytest.mark.parametrize("name", ["vgg11", "shallow-fc", "three-conv"])
def test_bfloat16_follows_float32_and_keeps_float32_weights(name):
    shape, moves = (3, 16, 16), []
    for precision in ("float32", "bfloat16"):
        network = network_of(name, shape, torch.float32, dropout=False)
        stepper = FastStepper(network, cross_entropy, RECIPE, CPU, precision, shape=shape)
        before = torch.cat([value.detach().flatten() for value in stepper.tensors().values()])
        run(stepper.step, shape, 3, torch.float32)
        moves.append(torch.cat([v.detach().flatten() for v in stepper.tensors().values()]) - before)
    assert moves[1].dtype == torch.float32
    assert 0 < (moves[1] - moves[0]).norm() < 0.2 * moves[0].norm()


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_a_state_moves_to_a_stepper_with_other_layers(optimizer, monkeypatch):
    """As when a run goes on with another kind of device."""
    shape, recipe = (3, 32, 32), Recipe(learning_rate=0.01, optimizer=optimizer)
    first = FastStepper(
        network_of("vgg11", shape), cross_entropy, recipe, CPU, "float32", shape=shape
    )
    run(first.step, shape, 3)
    monkeypatch.setattr(tiled, "TILE_VALUES", 10**9)
    monkeypatch.setattr(rewrite, "WINOGRAD_CHANNELS", 10**9)
    second = FastStepper(
        network_of("vgg11", shape), cross_entropy, recipe, CPU, "float32", shape=shape
    )
    second.restore({name: value.detach().contiguous() for name, value in first.state().items()})
    torch.testing.assert_close(
        *(run(s.step, shape, 4, first=3) for s in (first, second)), rtol=0, atol=1e-8
    )


@pytest.mark.usefixtures("no_figures")
def test_auto_precision_spares_color_and_is_recorded(tmp_path, monkeypatch):
    monkeypatch.setattr("locascope.paper.training.select.has_bfloat16", lambda device: True)
    study = tiny_study(
        tasks=["object", "color"], networks="shallow-fc", scrambles="td1", recipe={"epochs": 1}
    )
    used = [
        run.result["environments"][0]["precision"] for run in study.run(tmp_path, device="cpu").runs
    ]
    assert used == ["bfloat16", "float32"]
