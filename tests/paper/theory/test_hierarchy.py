import itertools

import pandas as pd
import pytest
import torch
from torch import nn

from locascope.paper.networks.catalogue import build_network
from locascope.paper.theory import hierarchy
from locascope.paper.theory.grammar import Grammar
from locascope.paper.theory.needs import Point, crossing, need_of, telling
from locascope.paper.theory.parsers import PARSERS
from locascope.views.fixed import pixel_map
from locascope.views.view import View


def expansions(meanings, symbol):
    """Write a symbol out in every way, from the top down, as the model is defined."""
    if not len(meanings):
        return [(symbol,)]
    return [
        left + right
        for pair in (meanings[-1] == symbol).nonzero().tolist()
        for left, right in itertools.product(*(expansions(meanings[:-1], s) for s in pair))
    ]


@pytest.mark.parametrize("grammar", [Grammar(3, 3), Grammar(5, 2)])
def test_every_string_is_one_expansion_of_its_class(grammar):
    meanings, seen = grammar.meanings(0), set()
    assert all(level.flatten().bincount().eq(grammar.symbols).all() for level in meanings)
    for label in range(grammar.symbols):
        strings = expansions(meanings, label)
        assert grammar.classes_of(torch.tensor(strings), 0).eq(label).all()
        seen |= set(strings)
    assert len(seen) == grammar.strings and not torch.equal(meanings, grammar.meanings(1))


def test_the_laws_figures():
    pairs = (4, 3), (8, 2), (4, 4), (6, 3), (8, 3)
    assert [Grammar(*pair).predicted for pair in pairs] == [256, 512, 1024, 1296, 4096]


@pytest.mark.parametrize("grammar", [Grammar(4, 2), Grammar(4, 3), Grammar(6, 3), Grammar(4, 4)])
def test_no_test_string_is_trained_on(grammar):
    few, most = (grammar.data(count, 0, epoch=64) for count in (10, grammar.most_samples))
    assert len(few.train) == 64 and len(few.train.images.unique(dim=0)) == 10
    assert torch.equal(few.test.images, most.test.images)
    strings = torch.cat([most.train.images, most.test.images])[:, :, 0].argmax(1)
    assert len(set(map(tuple, strings.tolist()))) == grammar.most_samples + grammar.tested
    assert torch.equal(grammar.classes_of(strings[-grammar.tested :], 0), most.test.labels)


def test_the_convolutional_network_is_torchs_convolutions():
    ours = build_network(PARSERS[0], (3, 1, 8), 3, seed=0)
    values = strings = torch.randn(5, 3, 1, 8)
    for layer in ours[1:-2:2]:
        weight = layer.weight.unflatten(1, (2, 1, -1)).permute(0, 3, 2, 1)
        values = nn.functional.conv2d(values, weight, layer.bias, stride=(1, 2)).relu()
    torch.testing.assert_close(ours(strings), ours[-1](values.flatten(1)))


@pytest.mark.parametrize("length", [8, 16])
def test_scrambling_parts_most_pairs(length):
    places = pixel_map(View.named("full"), (1, length), torch.device("cpu")).view(-1, 2) // 2
    assert (places[:, 0] == places[:, 1]).float().mean() <= 0.25


def test_a_need_is_where_the_error_stays_low_or_else_a_bound():
    assert crossing({100: 0.3, 1600: 0.0, 400: 0.2}) == pytest.approx(800)
    assert crossing({50: 0.05, 100: 0.2, 400: 0.0}) == pytest.approx(200)
    assert crossing({100: 0.05}) == 100 and crossing({100: 0.05, 200: 0.5}) is None
    curves = [{count: 0.1} for count in (100, 200, 400)]
    assert str(need_of(curves)) == "200 (36 to 1,100)"
    assert str(need_of([{100: 0.0}, {400: 0.9}])) == "over 200"


def test_a_run_that_did_not_fit_its_samples_is_no_evidence_of_needing_more():
    points = {100: Point(0.9, 0.0), 200: Point(0.8, 0.3), 400: Point(0.7, 0.05)}
    assert str(need_of([telling(points | {800: Point(0.6, 0.5)})])) == "over 400"
    assert max(telling(points | {800: Point(0.05, 0.2)})) == 800


def test_the_command_finds_what_each_network_needs(command, tmp_path, monkeypatch):
    monkeypatch.setattr(hierarchy, "COMPARED", (Grammar(2, 3),))
    for name in ("COLLAPSED", "EXHAUSTED"):
        monkeypatch.setattr(hierarchy, name, ())
    outcome = command("theory", "hierarchy", "--epochs", 2, "--seeds", 1, "-o", "out")
    assert outcome.exit_code == 0 and "length 8: locally-connected, scrambled" in outcome.output
    rows = pd.read_csv(tmp_path / "out/results.csv")
    assert set(rows.query("source == 'symmetry'").network) == {"deep-dense", "shallow"}
    curve = rows.query("network == 'convolutional' and train_scramble == 'none'")
    assert curve.value.iloc[0] < 0.7 and curve.value.iloc[-1] > 0.9
    for path in sorted(tmp_path.glob("out/runs/*/result.json"))[::9]:
        path.unlink()
    assert command("report", "out").exit_code == 0
    assert (tmp_path / "out/figures/hierarchy.pdf").exists()
