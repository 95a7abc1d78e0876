import json
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from generated import GENERATORS, data_of, structure_of
from helpers import noise, numbers_in, save_npz, tiny_data
from torch import nn

import locascope
from locascope.data.loaded import Record, Split
from locascope.data.pool import open_pool
from locascope.learners.backbone import Backbone
from locascope.learners.resnet import FrozenResNet
from locascope.learners.small_networks import PatchNet
from locascope.probing import plan
from locascope.probing.answers import Task
from locascope.probing.demo import run_demo
from locascope.probing.folds import folds_for
from locascope.probing.generators import Design
from locascope.probing.plan import Plan
from locascope.probing.probe import Request, run_probe
from locascope.runs.engines import local
from locascope.support.seeds import generator_for


def probed(data, output=None, *, side=8, train=96, test=48, epochs=2, **request):
    """What a probe does must not depend on the speed of the machine that tests it."""
    plan = Plan(size=(side, side), train=train, test=test, epochs=epochs)
    return run_probe(data, output, Request(**{"backbone": None, "device": "cpu"} | request), plan)


@pytest.mark.parametrize("patch", [1, 2, 4, 7, 14])
def test_a_patch_net_is_blind_to_the_order_of_its_patches_and_to_nothing_smaller(patch):
    network, images = PatchNet((2, 28, 28), 3, patch).eval(), torch.randn(4, 2, 28, 28)
    torch.testing.assert_close(
        network(locascope.Scramble(f"fresh{patch}", 28)(images)), network(images)
    )
    assert torch.allclose(network(images.flip(3)), network(images), atol=1e-6) == (patch == 1)


@pytest.mark.parametrize("generator", GENERATORS)
def test_generators_are_seeded_and_leak_no_colour(generator):
    design = Design(generator=generator, size=16, classes=2, images=1000)
    data = data_of(design)
    assert data.fingerprint == data_of(design).fingerprint != data_of(design, 1).fingerprint
    pixels = data.train.images.flatten(2).float()
    moments = torch.cat([pixels.mean(2), pixels.std(2)], 1)
    gap = moments[data.train.labels == 0].mean(0) - moments[data.train.labels == 1].mean(0)
    assert bool((gap / moments.std(0)).abs().max() > 0.4) == (structure_of(design) == "global")


def test_the_demo_finds_all_three_structures(tmp_path, command):
    outcome = run_demo(tmp_path, "cpu")
    structures = [verdict.structure for verdict in outcome.verdicts.values()]
    assert structures == ["global", "texture", "hierarchical"]
    assert (page := outcome.results.report.read_text()).count('class="answer"') == 3
    assert command("report", ".").exit_code == 0 and outcome.results.report.read_text() == page
    (tmp_path / "colour/probe.json").write_text("{}")
    assert "probe.json is damaged" in command("report", "colour").output
    assert "<img" in outcome.verdicts["texture"]._repr_html_()


def test_the_command_with_a_users_network_and_hostile_names(command, tmp_path):
    save_npz(tmp_path / "<script>.npz", tiny_data())
    options = "--backbone", "none", "--minutes", 0.01, "--size", 8, "--network", "three-conv"
    done = command("probe", "<script>.npz", *options, "-o", "out")
    verdict = json.loads((tmp_path / "out/verdict.json").read_text())
    assert (done.exit_code, verdict["structure"], verdict["scale_px"]) == (0, "global", 1)
    assert "more than the time given" in done.stderr and "shortcut (color)" in done.stdout
    assert sum(row["network"] == "three-conv" for row in verdict["evidence"]["scores"]) == 5
    page = (tmp_path / "out/report.html").read_text()
    assert "<script>" not in page
    assert page.index("singles out") < page.index("Global:") < page.index("Method")
    assert command("report", "out").stdout == done.stdout


@pytest.mark.usefixtures("no_figures")
def test_an_interrupted_probe_keeps_its_features_and_runs(tmp_path, monkeypatch, command):
    data, calls, execute = tiny_data(), iter(range(100)), local.execute
    whole = probed(data, tmp_path / "whole")

    def interrupted(*given):
        if next(calls) == 2:
            raise KeyboardInterrupt
        execute(*given)

    monkeypatch.setattr(local, "execute", interrupted)
    with pytest.raises(KeyboardInterrupt):
        probed(data, tmp_path / "parts")
    assert "too few finished runs" in command("report", "parts").stderr
    monkeypatch.setattr("locascope.probing.arms.bag", None)
    resumed = probed(data, tmp_path / "parts", train=10, epochs=1)
    assert resumed.predictions.equals(whole.predictions) and resumed.shares == whole.shares
    assert numbers_in(tmp_path / "parts") == numbers_in(tmp_path / "whole")
    assert not (tmp_path / "parts/.features").exists()


@pytest.mark.usefixtures("no_figures")
def test_of_two_probes_in_one_folder_the_earlier_stops(tmp_path, monkeypatch):
    execute = local.execute

    def overtaken(*given):
        monkeypatch.setattr(local, "execute", execute)
        probed(tiny_data(channels=1), tmp_path)

    monkeypatch.setattr(local, "execute", overtaken)
    with pytest.raises(locascope.InputError, match="Another probe has taken over"):
        probed(tiny_data(), tmp_path)


def test_brightness_as_the_target_is_intensity():
    data = tiny_data(channels=1)
    train, test = (  # Grey, though stored as RGB.
        Split(s.images.repeat(1, 3, 1, 1), 500 + s.images.float().mean((1, 2, 3))[:, None])
        for s in (data.train, data.test)
    )
    verdict = probed(replace(data, train=train, test=test, classes=[], targets=["light"]))
    assert (verdict.structure, verdict.evidence["metric"]) == ("global", "r2")
    assert "intensity" in verdict.summary and "colour" not in repr(verdict) + verdict.method
    best = verdict.predictions.query("learner == 'best' and view == 'none'")
    assert (best.prediction - best.label).abs().mean() < 3 and len(verdict.by_class) == 5


@pytest.mark.usefixtures("no_figures")
def test_few_images_are_cross_validated_with_their_groups_whole():
    # Each patient has a tint and a label of their own, so only a leak could beat guessing.
    random = np.random.default_rng(0)
    tints, labels = random.integers(200, size=(50, 1, 1, 3)), random.integers(2, size=50)
    patients = np.arange(300) // 6
    source = (noise(300) // 8 + tints[patients]).astype(np.uint8), labels[patients]
    grouped = probed(source, train=300, test=0, epochs=1, load={"group": patients})
    assert (grouped.structure, grouped.evidence["folds"], grouped.evidence["test"]) == (
        "inconclusive",
        5,
        300,
    )
    assert probed(source, train=300, test=0, epochs=1).evidence["best"] > 0.9


@pytest.mark.usefixtures("no_figures")
def test_offline_it_says_what_it_lacked_and_goes_on(server):
    verdict = probed(tiny_data(channels=20), backbone="timm/resnet18.a1_in1k")
    assert verdict.structure == "global"
    assert any("resnet18.a1_in1k could not be had" in warning for warning in verdict.warnings)


@pytest.mark.usefixtures("no_figures")
def test_a_backbone_takes_extra_images(monkeypatch):
    backbone = Backbone(
        "random", FrozenResNet(timm.create_model("resnet18").state_dict()), torch.device("cpu")
    )
    monkeypatch.setattr("locascope.learners.backbone.load_backbone", lambda *given: backbone)
    verdict = run_probe(
        tiny_data(),
        None,
        Request(),
        Plan(size=(8, 8), zoom=2, train=48, test=48, extra=48, epochs=1),
    )
    assert (verdict.evidence["train"], verdict.evidence["extra"]) == (48, 48)
    assert "On 96 training images in place of 48" in verdict.advice
    assert sum(model["recommended"] for model in verdict.evidence["models"]) == 1
    assert "8 px enlarged to 16" in verdict.report.read_text()


@pytest.mark.parametrize("share", [0.1, 0.3, 0.4, 0.75])
def test_the_test_share_is_what_is_set_aside(share):
    ((train, test),) = folds_for(np.arange(200) % 2, np.arange(200), share)
    assert len(test) == 200 * share and sorted([*train, *test]) == list(range(200))


def test_a_constant_target_beside_a_random_one_is_no_skill():
    labels = torch.stack([torch.randn(90, generator=generator_for("t")), torch.full([90], 0.1)], 1)
    images = Split(torch.zeros(90, 1, 1, 1).byte(), labels, [Record(str(n)) for n in range(90)])
    task, folds = Task(images, [], np.arange(90)), folds_for(labels.numpy(), np.arange(90), None)
    features = torch.randn(90, 8, generator=generator_for("f"))
    table = task.table({("a", "none"): [task.fit(features, fold) for fold in folds]}, folds)
    assert table.spread.mean() == pytest.approx(0.5)
    assert table.score.mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.usefixtures("no_figures")
def test_training_on_one_site_and_testing_on_the_other(tmp_path):
    (own := tmp_path / "out" / ".features" / "mine.txt").parent.mkdir(parents=True)
    own.write_text("kept")
    data = tiny_data()
    source = data.train.images, data.train.labels
    verdict = probed(
        source, tmp_path / "out", test=0, epochs=1, load={"group": np.arange(96) // 48}
    )
    assert (verdict.structure, verdict.evidence["folds"]) == ("global", 2)
    assert list(own.parent.iterdir()) == [own]


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    ("fault", "words"), [("constant", "are constant"), ("no data", "-9999 lies far")]
)
def test_unusable_images_are_named(fault, words):
    images = np.zeros((144, 8, 8)) if fault == "constant" else noise(144, (8, 8)) / 255
    images[:, 0, 0] = -9999 * (fault == "no data")
    labels = np.arange(144) % 2
    verdict = probed({"train": (images[:96], labels[:96]), "test": (images[96:], labels[96:])})
    assert verdict.reason == "unusable_images" and words in " ".join(verdict.warnings)


@pytest.mark.usefixtures("no_figures")
def test_many_classes_are_not_blamed_for_the_subsample():
    labels = np.arange(3000) % 100
    verdict = probed(
        {"train": (noise(3000), labels), "test": (noise(500, seed=1), labels[:500])},
        train=200,
        test=100,
        epochs=1,
    )
    assert verdict.evidence["baseline"] == 0.01 and verdict.warnings == []


def test_the_plan_fills_its_time_and_gives_up_resolution_last(monkeypatch):
    speeds = plan._Speeds(decoding=1e-3, features=3e-7, pixel=6e-7, product=5e-11)
    monkeypatch.setattr(plan._Speeds, "measure", lambda *given: speeds)
    backbone = Backbone("any", nn.Identity(), torch.device("cpu"))
    with ExitStack() as cleanup:
        pool = open_pool((noise(20_000, (4, 4)), np.arange(20_000) % 10), 0, {}, cleanup)
    photos = plan.Glance((4000, 6000), False, 3, 0.01, "")
    plans = {s: plan.plan_for(pool, photos, None, backbone, s) for s in (30, 100, 300)}
    for seconds, chosen in plans.items():
        assert 0.85 * seconds < speeds.seconds(chosen, backbone) <= seconds
    assert [chosen.size for chosen in plans.values()] == [(128, 128), (128, 128), (224, 224)]
    small = plan.plan_for(
        pool, replace(photos, size=(28, 28), is_uniform=True), None, backbone, 300
    )
    assert (small.size, round(28 * small.zoom)) == ((28, 28), 128)
    with pytest.raises(locascope.InputError, match="At 4000x6000 pixels.*Leave --size out"):
        plan.plan_for(pool, photos, photos.size, backbone, 300)
