import numpy as np
import pytest
import timm
import torch
from sklearn.kernel_ridge import KernelRidge

from locascope import Scramble
from locascope.learners import ridge
from locascope.learners.backbone import Backbone, timm_backbone
from locascope.learners.resnet import FrozenResNet
from locascope.probing.arms import arms_for, extractors_for
from locascope.views.low import resized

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
    ours = FrozenResNet(plain.state_dict())(images)[1:]
    assert len(ours) == (2 if size == (8, 8) else 4)
    for found, wanted in zip(ours, plain(images)[1:], strict=False):
        torch.testing.assert_close(found, wanted, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("channels", [1, 3, 12])
def test_a_patch_learner_sees_all_of_its_patch_and_nothing_beyond(plain, channels, monkeypatch):
    monkeypatch.setattr("locascope.learners.backbone.has_bfloat16", lambda device: False)
    backbone = Backbone("any", FrozenResNet(plain.state_dict()), CPU)
    images = torch.randint(256, (4, channels, 16, 16), generator=torch.Generator().manual_seed(0))
    arms = [arm for arm in arms_for((16, 16), 3, backbone) if arm.view.kind == "fresh"]
    assert {arm.learner for arm in arms} == {"histogram", "filter-bank", "pretrained"}
    for arm, extract in extractors_for(arms, images.byte(), backbone).items():
        features = extract(images.float())
        shuffled = extract(Scramble(arm.view.name, 16)(images.float()))
        torch.testing.assert_close(shuffled, features, atol=1e-3, rtol=1e-3)
        mirrored = extract(images.float().flip(3))
        assert torch.allclose(mirrored, features, atol=1e-3, rtol=1e-3) == (arm.view.level == 1)


@pytest.mark.parametrize("name", ["test_vit", "test_efficientnet", "test_convnext"])
def test_any_timm_model_is_a_backbone(name):
    model = timm.create_model(
        name, num_classes=0, **{"dynamic_img_size": True} if "vit" in name else {}
    )
    backbone = timm_backbone(name, model, CPU)
    assert not backbone.has_one_size
    assert backbone.features(255 * torch.rand(3, 1, 5, 9), 4).shape[0] == 3


def test_ridge_is_scikit_learns_and_so_is_leaving_a_group_out(monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", (0.1,))
    generator = torch.Generator().manual_seed(0)
    features, targets, test = (
        torch.randn(n, k, generator=generator) for n, k in ((40, 5), (40, 2), (7, 5))
    )
    weights, groups = (
        0.5 + torch.rand(40, generator=generator),
        torch.randint(15, (40,), generator=generator),
    )
    fit = ridge.fit_ridge(features, targets, weights, groups, test)

    scaled, scaled_test = (ridge._standardised(x, features).numpy() for x in (features, test))
    oracle = KernelRidge(alpha=0.1, kernel="rbf", gamma=1 / (4 * np.square(scaled).sum(1).mean()))
    assert np.allclose(
        oracle.fit(scaled, targets.numpy(), weights.numpy()).predict(scaled_test),
        fit.tested,
        atol=1e-3,
    )
    for group in groups.unique():
        out = (groups == group).numpy()
        oracle.fit(scaled[~out], targets[~out].numpy(), weights[~out].numpy())
        assert np.allclose(oracle.predict(scaled[out]), fit.held_out[out], atol=1e-3)


def test_enlarging_is_bicubic():
    images = torch.rand(2, 3, 5, 9)
    wanted = torch.nn.functional.interpolate(images, (17, 20), mode="bicubic")
    torch.testing.assert_close(resized(images, (17, 20)), wanted)
