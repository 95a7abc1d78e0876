import csv
import math
import shutil
from dataclasses import replace

import pytest
import torch
from helpers import numbers_in, tiny_data, tiny_study
from safetensors.torch import load_file
from torch import nn

import locascope
from locascope.data.loaded import Split

pytestmark = pytest.mark.usefixtures("no_figures")


def linear(image_shape, outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(image_shape), outputs))


def finished_at(folder):
    return {path.parent.name: path.stat().st_mtime_ns for path in folder.glob("runs/*/result.json")}


def test_results_hold_solid_and_dashed_rows(tmp_path):
    results = tiny_study(tasks=["object", "color"], networks="three-conv", seeds=2).run(tmp_path)
    header, *rows = csv.reader((tmp_path / "results.csv").read_text().splitlines())
    assert (
        ",".join(header)
        == "task,network,family,train_scramble,test_scramble,seed,metric,value,source"
    )
    pairs = [("none", "none"), ("none", "td1"), ("none", "full"), ("td1", "td1"), ("full", "full")]
    assert sorted((*row[:7], row[8]) for row in rows) == sorted(
        (task, "three-conv", "tree", *pair, seed, metric, "trained")
        for task, metric in (("object", "accuracy"), ("color", "mse"))
        for pair in pairs
        for seed in "01"
    )
    assert len(results.table) == 20
    assert set(results.summary().seeds) == {2}
    history = (results.runs[0].folder.path / "history.csv").read_text().splitlines()
    assert (history[0], len(history)) == ("epoch,train_loss,test_accuracy", 3)


def test_kept_weights_give_the_reported_scores(tmp_path):
    data, recipe = tiny_data(side=16), {"epochs": 6, "batch_size": 16, "precision": "float32"}
    study = tiny_study(
        data=data,
        tasks="color",
        networks=["vgg11", "three-conv"],
        width=0.1,
        scrambles=["none", "td2"],
        recipe=recipe,
    )
    results = study.run(tmp_path, keep_weights=True)
    mean, std = (torch.tensor(values)[:, None, None] for values in data.channel_statistics)
    inputs = (data.test.images / 255 - mean) / std
    for row in results.rows:
        run = next(
            r
            for r in results.runs
            if (r.entry.network, r.entry.scramble) == (row.network, row.train_scramble)
        )
        network = locascope.build_network(row.network, data.shape, 3, width=0.1).eval()
        network.load_state_dict(load_file(run.folder.path / "weights.safetensors"))
        outputs = network(locascope.Scramble(row.test_scramble, 16)(inputs))
        assert nn.functional.mse_loss(outputs, inputs.mean((2, 3))).item() == pytest.approx(
            row.value, rel=1e-4
        )


def test_it_learns_and_does_so_the_same_way_twice(tmp_path):
    study = tiny_study(
        networks=["three-conv", "shallow-fc", "vgg11"],
        width=0.02,
        scrambles="full",
        recipe={"epochs": 8, "batch_size": 16},
    )
    results = study.run(tmp_path / "a", device="cpu")
    torch.manual_seed(5)
    study.run(tmp_path / "b", device="cpu")
    assert numbers_in(tmp_path / "a") == numbers_in(tmp_path / "b")
    assert results.table.set_index("network").value["shallow-fc"] > 0.8


def test_a_seed_starts_from_the_same_weights_under_every_scramble(tmp_path):
    results = tiny_study(networks="three-conv", seeds=2).run(tmp_path)
    filters = [load_file(run.folder.path / "filters.safetensors") for run in results.runs]
    initial, final = (torch.stack([f[key] for f in filters]) for key in ("initial", "final"))
    for seed in (0, 1):
        expected = locascope.build_network("three-conv", (3, 8, 8), 3, seed=seed)[0].weight
        assert (initial[3 * seed : 3 * seed + 3] == expected).all()
    assert len(final.unique(dim=0)) == 6


def test_a_moved_and_grown_study_keeps_its_finished_runs(tmp_path):
    tiny_study().run(tmp_path / "a")
    before = finished_at(shutil.move(tmp_path / "a", tmp_path / "b"))
    grown = tiny_study(seeds=2, scrambles=["none", "td1", "bu1", "full"], family=["tree", "free"])
    results = grown.run(tmp_path / "b")
    assert before.items() < finished_at(tmp_path / "b").items()
    assert ("object", "three-conv", "free", "none", "bu1") in results.points


@pytest.mark.parametrize(
    "change",
    [
        {"recipe": {"epochs": 1}},
        {"width": 0.003},
        {"data": tiny_data(train=95)},
        {"family": "free"},
    ],
)
def test_a_changed_study_reuses_nothing_stale(tmp_path, change):
    base = {"networks": "shallow-fc", "scrambles": "td1"}
    first, second = (tiny_study(**base | other).run(tmp_path) for other in ({}, change))
    assert first.runs[0].entry.name != second.runs[0].entry.name
    assert len(second.rows) == 1


def test_symmetry_rows_say_so_and_cost_no_runs(tmp_path):
    results = tiny_study(symmetry=True).run(tmp_path)
    assert len(results.runs) == 4
    inferred = results.table.query("source == 'symmetry'")
    assert inferred[["network", "train_scramble", "test_scramble"]].values.tolist() == [
        ["shallow-fc", "td1", "td1"],
        ["shallow-fc", "full", "full"],
    ]
    assert set(inferred.value) == {
        results.points["object", "shallow-fc", "tree", "none", "none"].mean
    }


def test_fresh_scrambles_have_both_curves(tmp_path):
    results = tiny_study(networks="three-conv", scrambles=["fresh1", "none", "fresh4"]).run(
        tmp_path
    )
    assert [row[3:5] for row in results.rows] == [
        *(("none", name) for name in ("none", "fresh4", "fresh1")),
        *((name, name) for name in ("fresh4", "fresh1")),
    ]


def test_numeric_targets_make_a_regression_in_their_own_units(tmp_path):
    data = tiny_data()
    train, test = (
        Split(s.images, 1000 + 50 * s.labels[:, None].float()) for s in (data.train, data.test)
    )
    numeric = replace(data, train=train, test=test, classes=[], targets=["mass"])
    recipe = {"epochs": 30, "batch_size": 16, "augment": False}
    (row,) = (
        tiny_study(data=numeric, networks="shallow-fc", scrambles="none", recipe=recipe)
        .run(tmp_path)
        .rows
    )
    assert (row.task, row.metric) == ("regression", "mse")
    assert 1 < row.value < 0.2 * test.labels.var()


def test_own_and_modern_networks_train_with_adamw(tmp_path):
    networks = [
        linear,
        lambda s, n: linear(s, n),
        lambda s, n: nn.Sequential(nn.Flatten(), nn.LazyLinear(n)),
        "resnet",
        "vit",
    ]
    recipe = {
        "epochs": 8,
        "batch_size": 16,
        "optimizer": "adamw",
        "schedule": "cosine",
        "learning_rate": 0.01,
    }
    table = (
        tiny_study(networks=networks, width=0.25, scrambles="td1", recipe=recipe)
        .run(tmp_path)
        .table
    )
    assert list(table.network) == ["linear", "lambda", "lambda-2", "resnet", "vit"]
    assert table.value.min() > 0.6


def test_normalisation_is_the_training_splits_unless_fixed(tmp_path):
    data = tiny_data()
    own = (data.train.images / 255).mean((0, 2, 3)).tolist()
    for changes, expected in [
        ({}, own),
        ({"data": replace(data, is_cifar=True)}, [0.485, 0.456, 0.406]),
        ({"recipe": {"epochs": 1, "mean": 0.5}}, [0.5]),
    ]:
        (run,) = tiny_study(networks="shallow-fc", scrambles="td1", **changes).run(tmp_path).runs
        assert run.folder.read("spec")["recipe"]["mean"] == pytest.approx(expected, abs=1e-4)


def test_a_name_given_to_another_catalogue_network_reuses_no_run(tmp_path):
    studies = (tiny_study(networks={"mine": name}) for name in ("shallow-fc", "wide-net"))
    first, second = (study.run(tmp_path).runs[0].result["parameters"] for study in studies)
    assert first != second
