import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from locascope.paper.theory import toeplitz_network as networks
from locascope.paper.theory.sparse import MaskedLinear, SparseLinear
from locascope.paper.training.fast.stepper import FastStepper
from locascope.paper.training.recipe import Recipe
from locascope.support.seeds import seeded

SMALL = (3, 10, 11)


def small_network(**options):
    with seeded("test"):
        convolutional = networks.convolutional_network(SMALL, 4).double()
        return networks.toeplitz_network(convolutional, SMALL, added_share=0.02, **options)


def sparse_layers(network):
    return [layer for layer in network if isinstance(layer, SparseLinear)]


@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 9, 14)])
def test_without_added_weights_it_is_the_convolutional_network(shape):
    with seeded("test"):
        convolutional = networks.convolutional_network(shape, 10).double()
        images = torch.randn(3, *shape).double()
    toeplitz = networks.toeplitz_network(convolutional, shape, added_share=0)
    torch.testing.assert_close(toeplitz(images), convolutional(images), rtol=0, atol=1e-12)


def test_the_numbers_of_weights_are_the_papers():
    with seeded("test"):
        convolutional = networks.convolutional_network((3, 32, 32), 10)
        network = networks.toeplitz_network(convolutional, (3, 32, 32))
    first, layers = networks.first_layer_norms(network.state_dict()), sparse_layers(network)
    assert first["local_weights"] == 72_900
    assert first["added_weights"] == pytest.approx(4_111, abs=200)  # Three deviations.
    assert first["local_norm"] == pytest.approx(30 * convolutional[0].weight.norm().item())
    assert round(sum(layer.shape[0] * layer.shape[1] for layer in layers), -6) == 115e6
    assert round(sum(len(layer.weight) for layer in layers), -5) == 1.4e6
    for layer in layers:
        assert len(layer.places.unique()) == len(layer.places)
        later_half = layer.places[layer.added] > layer.shape[0] * layer.shape[1] / 2
        assert later_half.float().mean() == pytest.approx(0.5, abs=0.03)


@given(st.integers(1, 9), st.integers(1, 9), st.floats(0, 1), st.integers(1, 5))
def test_a_sparse_layer_has_the_outputs_and_gradients_of_its_twin(outputs, inputs, share, batch):
    with seeded(outputs, inputs):
        places = (torch.rand(outputs * inputs) < share).nonzero()[:, 0]
        sparse = SparseLinear(places, torch.randn(len(places)), torch.randn(outputs), inputs)
        values, slope = torch.randn(inputs, batch, requires_grad=True), torch.randn(outputs, batch)
    found = []
    for layer in (sparse, twin := MaskedLinear(sparse)):
        (result := layer(values)).backward(slope)
        found.append((result, values.grad, layer.bias.grad))
        values.grad = None
    torch.testing.assert_close(*found)
    expected = torch.zeros(outputs, inputs).put(places, sparse.weight.grad)
    torch.testing.assert_close(twin.weight.grad, expected)


@pytest.mark.parametrize(("decay", "l1"), [(0, 0), (0.01, 0), (0, 0.001)])
def test_it_trains_like_the_masked_dense_network_under_stock_sgd(decay, l1):
    network = small_network(l1=l1)
    layers, dense = sparse_layers(network), networks.masked_dense(copy.deepcopy(small_network()))
    twins = [layer for layer in dense if isinstance(layer, MaskedLinear)]
    recipe = Recipe(learning_rate=0.1, nesterov=False, weight_decay=decay)
    cpu, loss_of = torch.device("cpu"), functional.cross_entropy
    stepper = FastStepper(network, loss_of, recipe, cpu, "float32", shape=SMALL)
    optimizer = torch.optim.SGD(dense.parameters(), 0.1, momentum=0.9, weight_decay=decay)
    before = layers[0].weight.detach().clone()
    with seeded("batches"):
        batches = [(torch.randn(8, *SMALL).double(), torch.randint(4, (8,))) for _ in range(10)]
    for images, labels in batches:
        optimizer.zero_grad()
        loss = loss_of(dense(images), labels)
        (loss + l1 * sum(twin.weight.abs().sum() for twin in twins)).backward()
        optimizer.step()
        assert stepper.step(images, labels, 0.1).item() == pytest.approx(loss.item(), rel=1e-9)
    for layer, twin in zip(layers, twins, strict=True):
        whole = twin.weight.new_zeros(layer.shape).put(layer.places, layer.weight)
        torch.testing.assert_close(twin.weight, whole, rtol=0, atol=1e-10)
    assert (layers[0].weight != before)[layers[0].added].float().mean() > 0.5
