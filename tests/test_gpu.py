"""What a GPU computes, against the CPU."""

import pytest
import timm
import torch
from helpers import numbers_in, tiny_data, tiny_study
from safetensors.torch import save_file
from stepping import CPU, network_of, oracle, run
from torch.nn.functional import cross_entropy

import locascope
from locascope.learners import dino, mobilenet, resnet
from locascope.learners.backbone import load_backbone
from locascope.paper.rendering import compact
from locascope.paper.rendering.render import Renderer, Rendering
from locascope.paper.study.study import PAPER_NETWORKS
from locascope.paper.training.fast.stepper import FastStepper
from locascope.support.seeds import seeded

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

CUDA = torch.device("cuda", 0)


@pytest.fixture
def untrained(tmp_path, monkeypatch):
    """Write a model's first weights, and let them stand for the downloaded ones."""

    def weights_of(name, revision=None):
        torch.manual_seed(0)
        model = timm.create_model(name.removeprefix("timm/"))
        for _ in range(30 * (name != dino.NAME)):  # Batch norms learn their statistics.
            model(torch.randn(4, 3, 32, 32))
        save_file(model.state_dict(), path := tmp_path / "model.safetensors")
        return path

    monkeypatch.setattr("locascope.learners.backbone.fetch_weights", weights_of)
    load_backbone.cache_clear()
    yield weights_of
    load_backbone.cache_clear()


@pytest.mark.parametrize("name", PAPER_NETWORKS)
def test_cuda_graphs_are_sgd(name):
    shape = (3, 32, 32)
    recipe = locascope.Recipe(learning_rate=0.01, weight_decay=0.01, batch_size=4)
    network = network_of(name, shape, dropout=False)
    fast = FastStepper(network, cross_entropy, recipe, CUDA, "float32", shape=shape)

    def batch(index):  # A short batch now and then, as at the end of an epoch.
        return 3 if index % 20 == 19 else 4

    expected = run(oracle(network_of(name, shape, dropout=False)), shape, 100, batch=batch)
    found = run(fast.step, shape, 100, device=CUDA, batch=batch)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-5)  # The rate is float32 there.


@pytest.mark.usefixtures("no_figures")
def test_a_study_learns(tmp_path):
    recipe = {"epochs": 15, "batch_size": 16}
    study = tiny_study(networks=["shallow-fc", "resnet"], width=0.5, recipe=recipe)
    results = study.run(tmp_path, device="cuda")
    assert not results.failed
    assert results.table.query("train_scramble == test_scramble").value.min() > 0.6


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("network", ["vgg11", "three-conv", "resnet", "vit"])
def test_a_run_repeats_exactly(tmp_path, network, precision):
    study = tiny_study(
        data=tiny_data(train=600, side=32),
        networks=network,
        scrambles="none",
        width=0.25,
        recipe={"epochs": 2, "precision": precision},
    )
    for name in ("first", "second"):
        assert not study.run(tmp_path / name, device="cuda").failed
    assert numbers_in(tmp_path / "first") == numbers_in(tmp_path / "second")


def test_each_gpu_draws_by_the_seed():
    device, draws = torch.device("cuda", torch.cuda.device_count() - 1), []
    for window in (0, 1, 0):
        with seeded("dropout", window, device=device):
            draws.append(torch.rand(8, device=device).tolist())
    assert draws[0] == draws[2] != draws[1]


@pytest.mark.usefixtures("untrained")
@pytest.mark.parametrize("name", [resnet.NAME, mobilenet.NAME, dino.NAME])
def test_a_backbones_features_are_the_cpus(name):
    images = tiny_data(train=20, side=32).train.images.float()
    found, wanted = (load_backbone(name, device).features(images, 3) for device in (CUDA, CPU))
    assert (found - wanted).norm() < 2e-5 * wanted.norm()  # TF32 would give about 5e-4.


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", [resnet.NAME, mobilenet.NAME, dino.NAME])
def test_half_precision_stays_near(name, precision):
    images = tiny_data(train=20, side=32).train.images.float()
    wanted = load_backbone(name, CPU).features(images, 3)
    found = load_backbone(name, CUDA, precision).features(images, 3)
    assert (found - wanted).norm() < 0.05 * wanted.norm()


def test_rendered_images_are_the_cpus(untrained):
    """They are cached under one name, whichever device made them."""
    weights = untrained(resnet.NAME), compact.DECODER
    rendering = Rendering("texture", tiny_data(side=32), "compact", weights, None, 0)
    found, wanted = (
        Renderer(rendering, device).render("texture", "train", range(32)) for device in (CUDA, CPU)
    )
    assert wanted.float().std() > 10
    assert (found != wanted).float().mean() < 0.002
