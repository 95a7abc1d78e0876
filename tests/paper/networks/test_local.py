import pytest
import torch
from torch import nn

from locascope import Study, build_network
from locascope.paper.networks.local import LocallyConnected


@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 7, 10), (2, 1, 1)])
def test_with_its_weights_tied_it_is_its_twin(shape):
    local, shared = (
        build_network(name, shape, 4, width=0.25, seed=0).double()
        for name in ("local-net", "shared-net")
    )
    with torch.no_grad():
        for untied, tied in zip(local, shared, strict=True):
            if isinstance(tied, nn.Conv2d):
                untied.weight.copy_(tied.weight.flatten(1))
                untied.bias.copy_(tied.bias[:, None])
            else:
                untied.load_state_dict(tied.state_dict())
    images = torch.randn(5, *shape, dtype=torch.float64, requires_grad=True)
    outputs = [network(images) for network in (local, shared)]
    torch.testing.assert_close(*outputs)
    for output in outputs:
        output.square().sum().backward()
    torch.testing.assert_close(local[0].weight.grad.sum(0), shared[0].weight.grad.flatten(1))


def test_each_position_has_weights_of_its_own():
    layer, images = LocallyConnected((2, 6, 8), 3), torch.ones(1, 2, 6, 8)
    before = layer(images)
    with torch.no_grad():
        layer.weight[6] += 1
    assert (layer(images) != before).any(1)[0].nonzero().tolist() == [[1, 2]]


def test_the_presets_dense_network_has_as_many_parameters():
    widths = Study.from_file("locality").grid.widths
    local, dense = (
        sum(value.numel() for value in build_network(name, width=widths[name]).parameters())
        for name in ("local-net", "shallow-fc")
    )
    assert dense == pytest.approx(local, rel=0.01)
