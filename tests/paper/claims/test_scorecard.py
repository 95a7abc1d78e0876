import json
import math
from collections import Counter

import numpy as np
import pytest
import torch
from helpers import tiny_data, tiny_study

from locascope import InputError, Study, build_network
from locascope.data.named import OUTLINES
from locascope.paper.claims.catalogue import CLAIMS
from locascope.paper.claims.comparisons import Quantity
from locascope.paper.claims.levelling import is_level
from locascope.paper.claims.measurements import measurements_of
from locascope.paper.training.recipe import PAPER_MEAN, PAPER_STD


def specs_of(preset):
    outline = OUTLINES["cifar10"]
    grid = Study.from_file(preset).grid.fitted_to(outline)
    return [job.spec for job in grid.jobs(outline, "", (PAPER_MEAN, PAPER_STD), {})]


def test_the_paper_preset_is_the_whole_paper():
    specs = specs_of("paper")
    assert Counter(spec.network == "toeplitz" for spec in specs) == {False: 1000, True: 5}
    assert {(s.task == "color", s.recipe.epochs, s.width) for s in specs} == {
        (False, 100, 1),
        (True, 40, 1),
    }


@pytest.mark.parametrize("preset", ["paper", "paper-reduced"])
def test_the_presets_run_all_that_the_claims_need(preset):
    seeds = Counter(
        (s.task, s.network, s.view.name) for s in specs_of(preset) if s.view.family != "free"
    )
    for part in (part for claim in CLAIMS for part in claim.comparisons):
        for _, quantity in part.contrast.terms:
            assert seeds[quantity[1:4]] >= (1 if part.graded else 3)


def test_the_reduced_preset_has_full_in_both_families_and_the_levels_once():
    counts = Counter((spec.view.family, spec.view.name) for spec in specs_of("paper-reduced"))
    assert [counts.pop(key) for key in (("tree", "full"), ("free", "full"))] == [60, 60]
    assert counts.pop((None, "none")) == 63
    assert list(counts.values()) == [20] * 8


def test_the_cpu_preset_trains_dense_networks_at_both_ends_only():
    counts = Counter((s.task, s.network, s.view.name) for s in specs_of("paper-cpu"))
    assert counts.pop(("object", "toeplitz", "none")) == 5
    assert len(counts) == 4 * (5 * 2 + 2 * 8)
    for (task, network, scramble), seeds in counts.items():
        is_end = scramble in ("none", "full")
        assert seeds == (5 if is_end else 2 if task == "object" else 1)
        assert is_end or network in ("vgg11", "three-conv")


def test_symmetry_between_is_no_evidence_and_seeds_count_by_task(tmp_path, no_figures):
    results = tiny_study(
        data=tiny_data(side=16),
        tasks=["object", "color"],
        networks=["vgg11", "shallow-fc"],
        width=0.01,
        scrambles=["none", "td1", "full"],
        seeds=2,
        between={"seeds": {"color": 1}, "symmetry": True},
        recipe={"epochs": 1},
        claims=True,
    ).run(tmp_path)
    dense = results.table.query("network == 'shallow-fc' and train_scramble != 'none'")
    assert set(zip(dense.train_scramble, dense.source, strict=True)) == {
        ("td1", "symmetry"),
        ("full", "trained"),
    }
    claims = {claim["id"]: claim for claim in json.loads((tmp_path / "claims.json").read_text())}
    outcomes = {
        part["test"]: part["outcome"]
        for key in ("4.1B", "4.3A")
        for part in claims[key]["evidence"]
    }
    assert outcomes["shallow-fc: levels 1 to 4 minus none"] == "untested"
    assert outcomes["error of vgg11: levels 1, 2 over 3, 4"] == "untested"
    assert outcomes["lead of vgg11 over shallow-fc: levels 1, 2 minus 3, 4"] == "undecided"
    assert claims["4.3A"]["unfinished"] == ["shallow-fc", "vgg11"]
    assert "rests on unfinished networks: shallow-fc, vgg11" in results.report.read_text()


@pytest.mark.parametrize(
    ("metric", "curve", "expected"),
    [
        ("accuracy", [0.3, 0.5, 0.6, 0.605], True),
        ("accuracy", [0.3, 0.5, 0.6, 0.62], False),
        ("accuracy", [0.6, 0.6, 0.6], False),
        ("mse", [1, 0.2, 0.1, 0.099], True),
        ("mse", [1, 0.2, 0.1, 0.09], False),
        ("mse", [1, 1, 0.99, 0.99], False),
    ],
)
def test_which_curves_have_levelled_off(metric, curve, expected):
    assert is_level(metric, np.array(curve), np.array(curve)) == expected


def test_a_study_writes_its_claims_and_leads_with_them(tmp_path, no_figures, command):
    settings = {"data": tiny_data(side=16), "tasks": ["object", "color"], "seeds": 2}
    settings |= {"scrambles": ["none", "full"], "family": ["tree", "free"]}
    results = tiny_study(**settings, claims=True).run(tmp_path / "out")
    claims = json.loads((tmp_path / "out/claims.json").read_text())
    assert [claim["id"] for claim in claims] == [claim.id for claim in CLAIMS]
    assert claims[0]["outcome"] == "undecided" and claims[0]["evidence"][0]["effect"] is None
    page = results.report.read_text()
    assert page.index("Scorecard") < page.index("<h2>Object") < page.index("Evidence for")

    found = measurements_of(results, "free")
    runs = {run.entry.title: run.result for run in results.runs}
    on_full = "object", "three-conv", "full", "full"
    run, toeplitz = runs["object three-conv free full seed 1"], runs["object toeplitz none seed 1"]
    assert found[Quantity("accuracy", *on_full)][1] == 100 * run["value"]
    assert math.exp(found[Quantity("loss", *on_full)][1]) == pytest.approx(
        sum(run["train_loss"]) / 2
    )
    error = found[Quantity("error", "color", "shallow-fc")][0]
    assert math.exp(error) == pytest.approx(runs["color shallow-fc none seed 0"]["value"])
    first, _, last = (at["added_norm"] for at in toeplitz["watched"])
    assert found[Quantity("growth", "object", "toeplitz")][1] == pytest.approx(
        math.log(last / first)
    )
    assert found[Quantity("above chance", *on_full)][1] == pytest.approx(
        100 * run["value"] - 100 / 3
    )
    kinds = {
        q.kind for claim in CLAIMS for part in claim.comparisons for _, q in part.contrast.terms
    }
    assert kinds | {"above chance"} == {quantity.kind for quantity in found}

    assert "4.1B-ood  undecided" in command("report", "out").output
    tiny_study(**settings).run(tmp_path / "out")
    assert not (tmp_path / "out/claims.json").exists()


def test_the_reduced_networks_keep_the_papers_proportions():
    def size(name, width):
        with torch.device("meta"):
            return sum(value.numel() for value in build_network(name, width=width).parameters())

    for name, width in Study.from_file("paper-reduced").grid.widths.items():
        expected = 1 if name == "three-conv" else 64
        assert size(name, 1) / size(name, width) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"claims": True, "symmetry": True}, "symmetry assumes"),
        ({"claims": True, "networks": {"toeplitz": "vgg11"}}, "Rename yours"),
        ({"between": {"seeds": 0}}, r"seeds under \[between\]"),
        ({"between": {"family": "free"}}, "Choose from: tree"),
        ({"between": {"seeds": {"colour": 1}}}, "Did you mean 'color'"),
        ({"between": {"seed": 1}}, "Did you mean 'seeds'"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Study(**changes)
