import numpy as np
import pytest
import timm
import torch
from helpers import random_resnet
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from locascope.learners import dino, mobilenet, ridge
from locascope.learners.backbone import backbone_from, timm_backbone
from locascope.learners.basis import Basis
from locascope.learners.pipelines import Pipeline, context_for, extractor_for
from locascope.views.low import resized
from locascope.views.view import View

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def plain():
    torch.manual_seed(0)
    network = timm.create_model("resnet18", features_only=True, zero_init_last=False)
    with torch.no_grad():
        network.train()(3 * torch.randn(8, 3, 32, 32))  # So that batch norm has something to fold.
    return network.eval()


@pytest.mark.parametrize("size", [(32, 32), (64, 64), (112, 80), (8, 8)])
@torch.no_grad()
def test_the_tuned_resnet_is_timms(plain, size):
    images = torch.randn(3, 3, *size)
    ours = random_resnet(plain).network(images)[1:]
    assert len(ours) == (2 if size == (8, 8) else 4)
    for found, wanted in zip(ours, plain(images)[1:], strict=False):
        torch.testing.assert_close(found, wanted, atol=2e-3, rtol=1e-3)


@torch.no_grad()
def test_the_tuned_mobilenet_is_timms():
    torch.manual_seed(0)
    plain, images = timm.create_model("mobilenetv3_large_100"), torch.randn(3, 3, 64, 96)
    for _ in range(30):
        plain.train()(torch.randn(4, 3, 32, 32))
    wanted = plain.eval().forward_head(plain.forward_features(images), pre_logits=True)
    found = backbone_from(mobilenet.NAME, plain.state_dict(), CPU).network(images)[-1].flatten(1)
    torch.testing.assert_close(found, wanted, atol=1e-3 * wanted.std(), rtol=1e-3)


@torch.no_grad()
def test_the_tuned_dino_is_timms():
    torch.manual_seed(0)
    options = {"dynamic_img_size": True, "init_values": 0.5}
    plain = timm.create_model("vit_small_patch14_dinov2", **options).eval()
    tokens = plain.forward_features(images := torch.randn(2, 3, 56, 84))
    maps = backbone_from(dino.NAME, plain.state_dict(), CPU).network(images)
    found = torch.cat([own.mean((2, 3)) for own in maps], 1)
    wanted = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
    torch.testing.assert_close(found[:, -768:], wanted, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("learner", "shape"),
    [
        *(("filter-bank", shape) for shape in [(1, 16, 16), (12, 16, 16), (1, 16, 16, 16)]),
        *(("pretrained", (channels, 16, 16)) for channels in (1, 3, 12)),
    ],
)
def test_a_patch_learner_sees_its_patch_and_nothing_beyond(plain, learner, shape, monkeypatch):
    backbone = random_resnet(plain)
    monkeypatch.setattr("locascope.learners.pipelines.load_backbone", lambda *given: backbone)
    samples = torch.randint(256, (4, *shape), generator=torch.Generator().manual_seed(0)).float()
    pipeline = Pipeline(learner, learner, shape[1:], "fresh4", side=48)
    features = (extract := extractor_for(context_for(pipeline, samples, CPU)))(samples)
    torch.testing.assert_close(extract(View("fresh", 4)(samples)), features, atol=1e-3, rtol=1e-3)
    assert not torch.allclose(extract(samples.flip(-1)), features, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("shape", [(2, 5000), (3, 96, 96), (1, 24, 24, 24)])
def test_a_histogram_is_blind_to_all_order(shape):
    samples = torch.randint(256, (3, *shape), generator=torch.Generator().manual_seed(0)).float()
    extract = extractor_for(
        context_for(Pipeline("", "histogram", shape[1:], "fresh1"), samples, CPU)
    )
    torch.testing.assert_close(extract(View("fresh", 1)(samples)), extract(samples))


@pytest.mark.parametrize("name", ["test_vit", "test_efficientnet", "test_convnext"])
def test_any_timm_model_is_a_backbone(name):
    model = timm.create_model(
        name, num_classes=0, **{"dynamic_img_size": True} if "vit" in name else {}
    )
    backbone = timm_backbone(name, model, CPU)
    assert not backbone.has_one_size
    assert backbone.features(255 * torch.rand(3, 1, 5, 9), 4).shape[0] == 3


@pytest.mark.parametrize("kind", [ridge.DualRidge, ridge.PrimalRidge])
def test_a_fit_and_every_group_left_out_is_scikit_learns_ridge(kind):
    random = np.random.default_rng(0)
    features, targets = (torch.tensor(random.normal(size=(40, k))).float() for k in (5, 2))
    weights, groups = torch.tensor(0.5 + random.random(30)).float(), random.integers(9, size=30)
    design, rows = ridge.Design.of(features), np.arange(30)
    fit, terms = kind(design, rows, weights, 0.1), design.terms(np.arange(40)).double().numpy()

    def oracle(train, test):
        model = Ridge(alpha=0.1, fit_intercept=False)
        return model.fit(terms[train], targets[train], weights[train].numpy()).predict(terms[test])

    found = design.outputs(new := np.arange(30, 40), fit.coefficients(targets[rows]))
    assert np.allclose(found, oracle(rows, new), atol=1e-3)
    held_out = fit.held_out(targets[rows], groups)
    for group in np.unique(groups):
        wanted = oracle(rows[groups != group], rows[groups == group])
        assert np.allclose(held_out[groups == group], wanted, atol=1e-3)


def test_the_terms_stand_for_an_rbf_kernel():
    features = torch.randn(200, 300, generator=torch.Generator().manual_seed(0))
    terms = (basis := Basis.of(features))(features)
    wanted = 1 + rbf_kernel((features - basis.mean) / basis.spread, gamma=0.5)
    assert np.abs((terms @ terms.T).numpy() - wanted).mean() < wanted.std() / 5


def test_enlarging_is_bicubic():
    images = torch.rand(2, 3, 5, 9)
    wanted = torch.nn.functional.interpolate(images, (17, 20), mode="bicubic")
    torch.testing.assert_close(resized(images, (17, 20)), wanted)
