import itertools

import pandas as pd
import pytest
import torch

from locascope import Results
from locascope.paper.networks.catalogue import build_network
from locascope.paper.theory import functions, targets
from locascope.paper.theory.approximators import approximators
from locascope.support.seeds import generator_for


def points(count, variables):
    return torch.randn(count, variables, generator=generator_for("points"), dtype=torch.float64)


def interacts(kind, first, second):
    """Say whether the effect of one variable depends on another."""
    corners = points(1, 8).repeat(4, 1)
    corners[[1, 3], first] += 1
    corners[[2, 3], second] += 1
    values = targets.function_values(kind, torch.cat([corners, points(500, 8)]), 0)
    return abs(values[0] - values[1] - values[2] + values[3]) > 1e-9


def test_an_order_1_function_joins_neighbours_only_and_the_others_join_all():
    for first, second in itertools.combinations(range(8), 2):
        assert interacts("order-1", first, second) == (first // 2 == second // 2)
        assert interacts("global", first, second) and interacts("binary-tree", first, second)


def test_a_tree_function_sees_each_half_through_one_number():
    # If it does, the slopes within one half keep their ratio whatever the other half is.
    def ratios(first, second):
        variables = points(2000, 8)
        variables[1, :4] = variables[0, :4]
        variables.requires_grad_()
        values = targets.function_values("binary-tree", variables, 0)
        slopes = [
            torch.autograd.grad(values[i], variables, retain_graph=True)[0][i] for i in (0, 1)
        ]
        return [(slope[first] / slope[second]).item() for slope in slopes]

    here, there = ratios(0, 3)
    assert here == pytest.approx(there, rel=0.05)  # Standardising couples the points a little.
    here, there = ratios(0, 7)
    assert here != pytest.approx(there, rel=0.2)


@pytest.mark.parametrize("kind", targets.KINDS)
@pytest.mark.parametrize("variables", [8, 64])
def test_functions_are_standardised_nonlinear_and_the_same_for_any_samples(kind, variables):
    few, many = (targets.function_data(kind, variables, n, 0) for n in (256, targets.TRAIN))
    assert torch.equal(few.test.labels, many.test.labels)
    assert len(few.train) == len(many.train) and len(few.train.images.unique(dim=0)) == 256
    assert many.train.labels.var() == pytest.approx(1, abs=0.05)
    inputs = torch.cat([many.train.images.flatten(1) / 255, torch.ones(targets.TRAIN, 1)], 1)
    fitted = inputs @ torch.linalg.lstsq(inputs, many.train.labels).solution
    assert (fitted - many.train.labels).var() > 0.1


@pytest.mark.parametrize("network", range(3))
@pytest.mark.parametrize(("variables", "size"), [(8, 8192), (64, 8192), (16, 512), (16, 32768)])
def test_networks_have_about_the_parameters_asked_for(network, variables, size):
    built = build_network(approximators(size)[network], (1, 1, variables), 1)
    assert sum(value.numel() for value in built.parameters()) == pytest.approx(size, rel=0.2)
    assert built(torch.zeros(5, 1, 1, variables)).shape == (5, 1)


def test_each_node_of_the_tree_network_sees_its_own_subtree():
    network = build_network(approximators(4096)[2], (1, 1, 8), 1, seed=0)
    for depth, leaves in ((1, 2), (3, 4), (5, 8)):
        slopes = torch.autograd.functional.jacobian(network[:depth], torch.ones(1, 1, 1, 8))
        seen = slopes.abs().sum(2).reshape(-1, 8) > 0
        assert torch.equal(seen, torch.eye(8 // leaves).repeat_interleave(leaves, 1).bool())


def test_the_command_writes_a_row_for_each_run(command, tmp_path, monkeypatch):
    monkeypatch.setattr(targets, "TRAIN", 512)
    monkeypatch.setattr(functions, "BASE", {"parameters": 512, "samples": 512, "variables": 8})
    monkeypatch.setattr(functions, "SWEEPS", {"samples": (8, 512)})
    outcome = command("theory", "functions", "--epochs", 8, "--seeds", 1, "-o", "out")
    assert outcome.exit_code == 0 and "binary-tree, scrambled" in outcome.output
    rows = pd.read_csv(tmp_path / "out/results.csv")
    assert len(rows.drop_duplicates(["task", "network", "train_scramble", "samples"])) == 36
    assert set(rows.task) == set(targets.KINDS) and set(rows.variables) == {8}
    errors = rows.groupby("samples").value.mean()
    assert errors[512] < 1 < errors[8]
    assert (tmp_path / "out/figures/functions.pdf").exists()
    assert "36 of 36 runs done" in command("report", "out").output
    summary = Results.load(tmp_path / "out").summary()
    assert len(summary) == 36 and summary.groupby("samples")["mean"].mean()[8] == pytest.approx(
        errors[8]
    )
