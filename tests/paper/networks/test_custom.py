import functools
import math

import pytest
import torch
from torch import nn

from locascope import InputError, build_network
from locascope.paper.networks.custom import architecture_of, checked

SHAPE = (3, 16, 16)


def linear(image_shape, outputs, bias=True):
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(image_shape), outputs, bias))


def digest_of(network):
    return checked(architecture_of(network), SHAPE, 4).code_digest


@pytest.mark.parametrize(
    "network",
    [
        linear,
        functools.partial(linear, bias=False),
        lambda s, n: linear(s, n),
        lambda num_classes: linear(SHAPE, num_classes),
        lambda *, in_chans, n_classes: linear((in_chans, 16, 16), n_classes),
        lambda: linear(SHAPE, 4),
        lambda s, n: nn.Sequential(nn.Flatten(), nn.LazyLinear(n)),
        "timm:test_resnet",
        "timm:test_vit",
        "torchvision.models:shufflenet_v2_x0_5",
    ],
)
def test_factories_are_called_as_they_ask(network):
    architecture = checked(architecture_of(network), SHAPE, 4)
    assert build_network(architecture, SHAPE, 4)(torch.randn(2, *SHAPE)).shape == (2, 4)


SHARED = linear(SHAPE, 4)


@pytest.mark.parametrize(
    ("network", "hint"),
    [
        (lambda s, n: linear(s, n + 1), r"needs \(2, 4\)"),
        (lambda s, n: linear((1, 16, 16), n), "take 3 channels of 16x16"),
        (lambda s, n: nn.Sequential(linear(s, n), nn.Softmax(1)), "Remove its softmax"),
        (lambda s, n: linear(s, n).requires_grad_(False), "Unfreeze"),
        (lambda s, n: SHARED, "same weights on every call"),
        (lambda s, n: None, "returned a NoneType"),
        (SHARED, "needs a function"),
        ("timm:resnet81", "Did you mean"),
        ("absent.py:build", "no file"),
        ("torchvision.models:resnet_18", "Did you mean 'resnet18'"),
    ],
)
def test_a_faulty_network_is_told_what_to_change(network, hint):
    with pytest.raises(InputError, match=hint):
        digest_of(network)


def test_an_edited_file_is_another_network_and_a_moved_one_is_not(tmp_path):
    source = """from torch import nn
class Net(nn.Linear):
    def __init__(self, image_shape, outputs):
        super().__init__(768, outputs)
    def forward(self, images):
        return super().forward(images.flatten(1)) * 2
"""
    digests = []
    for folder, text in {"a": source, "b": source, "c": source.replace("* 2", "* 3")}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "net.py").write_text(text)
        digests.append(digest_of(f"{tmp_path / folder}/net.py:Net"))
    assert digests[0] == digests[1] != digests[2]


def test_other_loaded_weights_are_another_network():
    def loaded(value, image_shape, outputs):
        network = linear(image_shape, outputs)
        nn.init.constant_(network[1].weight, value)
        return network

    assert digest_of(functools.partial(loaded, 0.1)) != digest_of(functools.partial(loaded, 0.2))


def test_settings_that_no_layer_shows_are_part_of_a_network():
    class Activated(nn.Linear):
        def __init__(self, image_shape, outputs, activation=torch.relu, gain=1):
            super().__init__(math.prod(image_shape), outputs)
            self.activation = activation
            self.weight.data *= gain

        def forward(self, images):
            return super().forward(self.activation(images.flatten(1)))

    def with_gain(gain):
        return lambda s, n: Activated(s, n, gain=gain)

    partials = (
        functools.partial(Activated, **k) for k in ({}, {"activation": torch.tanh}, {"gain": 2})
    )
    assert len({digest_of(factory) for factory in (*partials, with_gain(2), with_gain(3))}) == 5
    assert digest_of(with_gain(2)) == digest_of(with_gain(2))


def test_a_file_edited_during_a_study_is_not_trained_under_the_old_name(tmp_path):
    source = (
        "from torch import nn\nbuild = lambda: nn.Sequential(nn.Flatten(), nn.Linear(768, 4))\n"
    )
    (path := tmp_path / "net.py").write_text(source)
    architecture = checked(architecture_of(f"{path}:build"), SHAPE, 4)
    path.write_text(source + "GAIN = 2")
    with pytest.raises(InputError, match="was edited"):
        build_network(architecture, SHAPE, 4)
    assert digest_of(f"{path}:build") != architecture.code_digest
