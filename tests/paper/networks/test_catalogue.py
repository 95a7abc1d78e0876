import pytest
import torch
import torchvision

from locascope import InputError, build_network
from locascope.paper.networks.catalogue import CATALOGUE


def parameters(name, **options):
    with torch.device("meta"):
        return sum(value.numel() for value in build_network(name, **options).parameters())


def test_the_papers_sizes():
    assert parameters("vgg11") == 128_807_306
    assert parameters("shallow-fc") == 30_830_010
    assert parameters("three-conv") == 6_558


@pytest.mark.parametrize("name", ["wide-net", "deep-net"])
@pytest.mark.parametrize(("width", "tolerance"), [(1, 0.001), (0.5, 0.001), (0.125, 0.003)])
@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 28, 28)])
def test_dense_networks_match_vgg11(name, width, tolerance, shape):
    sizes = (parameters(network, image_shape=shape, width=width) for network in (name, "vgg11"))
    assert next(sizes) == pytest.approx(next(sizes), rel=tolerance)


def test_deep_net_has_seven_linear_layers():
    assert (
        sum(isinstance(layer, torch.nn.Linear) for layer in build_network("deep-net", width=0.02))
        == 7
    )


def test_vgg11_is_torchvisions():
    ours = build_network("vgg11", seed=0).eval()
    with torch.device("meta"):
        theirs = torchvision.models.vgg11(num_classes=10).eval()
    theirs.load_state_dict(ours.state_dict(), assign=True)
    with torch.no_grad():
        for side in (32, 64):
            images = torch.randn(2, 3, side, side)
            assert torch.equal(ours(images), theirs(images))
    assert ours.classifier[3].weight.std().item() == pytest.approx(0.01, rel=0.01)
    assert ours.features[3].weight.std().item() == pytest.approx((2 / (128 * 9)) ** 0.5, rel=0.02)


@pytest.mark.parametrize("name", CATALOGUE)
@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 28, 28), (5, 16, 40), (2, 9, 7)])
def test_any_shape_and_outputs(name, shape):
    assert build_network(name, shape, 7, width=0.05)(torch.randn(2, *shape)).shape == (2, 7)


def test_a_seed_fixes_the_weights_and_leaves_the_global_state():
    before = torch.get_rng_state()
    first, again, other = (build_network("three-conv", seed=seed)[0].weight for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'three-conv'"):
        build_network("three_conv")
