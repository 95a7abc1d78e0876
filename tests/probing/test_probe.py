import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from generated import GENERATORS, data_of, structure_of
from helpers import noise, probed, save_npz, tiny_data

import locascope
from locascope.data.loaded import Split
from locascope.demo.generators import Design
from locascope.demo.run import run_demo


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
    plain, scrambled = outcome.verdicts["arrangement"].evidence["scramble"]["dense"]
    assert scrambled == pytest.approx(plain, abs=0.005)
    assert (page := outcome.results.report.read_text()).count('class="answer"') == 3
    assert command("report", ".").exit_code == 0 and outcome.results.report.read_text() == page
    (tmp_path / "colour/probe.json").write_text("{}")
    assert "probe.json is damaged" in command("report", "colour").output
    assert "<img" in outcome.verdicts["texture"]._repr_html_()


def test_the_command_with_a_users_network_and_hostile_names(command, tmp_path):
    save_npz(tmp_path / "<script>.npz", tiny_data())
    options = "--backbone", "none", "--size", 8, "--network", "three-conv", "-o", "out"
    done = command("probe", "<script>.npz", *options)
    verdict = json.loads((tmp_path / "out/verdict.json").read_text())
    assert (done.exit_code, verdict["structure"], verdict["scale_px"]) == (0, "global", 1)
    assert sum(row["network"] == "three-conv" for row in verdict["evidence"]["scores"]) == 5
    page = (tmp_path / "out/report.html").read_text()
    assert "<script>" not in page
    assert page.index("Is the score real?") < page.index("Global:") < page.index("Method")
    assert command("report", "out").stdout == done.stdout
    assert json.loads(command("probe", "<script>.npz", *options, "--json").stdout) == verdict
    assert locascope.Verdict.load(tmp_path / "out").summary == verdict["summary"]


def test_the_recommended_lines_fit_a_model(tmp_path):
    verdict, scope = probed(save_npz(tmp_path / "it's.npz", tiny_data())), {}
    exec(verdict.code, scope)
    assert torch.equal(scope["model"].predict(tiny_data().test.images), tiny_data().test.labels)


def test_there_is_one_headline_score():
    verdict = probed(
        data_of(Design(generator="place", size=16, classes=3, strength=0.1, images=300))
    )
    best, table = verdict.evidence["best"], verdict.predictions.query("learner == 'best overall'")
    assert best == pytest.approx(table.groupby("label").score.mean().mean(), abs=1e-4)
    assert f"{best:.1%}" in verdict.summary and verdict.score == best
    assert verdict.learning_curve[-1]["score"] == pytest.approx(best, abs=0.02)


def test_brightness_as_the_target_is_intensity():
    data = tiny_data(channels=1)
    train, test = (  # Grey, though stored as RGB.
        Split(s.images.repeat(1, 3, 1, 1), 500 + s.images.float().mean((1, 2, 3))[:, None])
        for s in (data.train, data.test)
    )
    numeric = replace(data, train=train, test=test, classes=[], targets=["light"])
    verdict = probed(numeric, draws=True)
    assert (verdict.structure, verdict.evidence["metric"]) == ("global", "r2")
    assert "intensity" in verdict.summary and "colour" not in repr(verdict) + verdict.method
    best = verdict.predictions.query("learner == 'best' and view == 'none'")
    assert (best.prediction - best.label).abs().mean() < 3 and len(verdict.by_class) == 5


def test_few_images_are_cross_validated_with_their_groups_whole():
    # Each patient has a tint and a label of their own, so only a leak could beat guessing.
    random = np.random.default_rng(0)
    tints, labels = random.integers(200, size=(50, 1, 1, 3)), random.integers(2, size=50)
    patients = np.arange(300) // 6
    source = (noise(300) // 8 + tints[patients]).astype(np.uint8), labels[patients]
    grouped = probed(source, load={"group": patients})
    assert grouped.structure == "inconclusive" and grouped.evidence["best"] < 0.7
    assert (grouped.evidence["folds"], grouped.evidence["test"]) == (5, 300)
    assert probed(source).score < 0.7 < 0.9 < probed(source, load={"group": "none"}).score


def test_offline_it_says_what_it_lacked_and_goes_on(server):
    verdict = probed(tiny_data(channels=20), backbone="timm/resnet18.a1_in1k")
    assert verdict.structure == "global"
    assert any("resnet18.a1_in1k could not be fetched" in warning for warning in verdict.warnings)


def test_a_weave_that_resizing_erases_is_texture():
    labels, places = np.arange(80) % 2, np.indices((512, 512))
    images = [noise(1, (512, 512), n)[0] // 4 + 100 * (places[c] % 2) for n, c in enumerate(labels)]
    verdict = probed((np.uint8(images), labels), steps=1)
    scores = verdict.predictions.groupby("learner").score.mean()
    assert verdict.structure == "texture" and scores["filter-bank on crops"] == 1


def test_a_constant_target_beside_a_random_one_is_no_skill():
    targets = np.c_[np.random.default_rng(0).normal(size=150), np.full(150, 0.1)]
    verdict = probed((noise(150), targets))
    assert verdict.structure == "inconclusive" and verdict.evidence["best"] < 0.1


def test_training_on_one_site_and_testing_on_the_other(tmp_path):
    (own := tmp_path / "out" / ".features" / "mine.txt").parent.mkdir(parents=True)
    own.write_text("kept")
    train = tiny_data().train
    verdict = probed(
        (train.images, train.labels), own.parents[1], load={"group": np.arange(96) // 48}
    )
    assert (verdict.structure, verdict.evidence["folds"]) == ("global", 2)
    assert own.read_text() == "kept"


def test_constant_images_are_named():
    half = np.zeros((72, 8, 8, 1)), np.arange(72) % 2
    verdict = probed({"train": half, "test": half})
    assert verdict.reason == "unusable_images" and "constant" in " ".join(verdict.warnings)


def test_many_classes_are_not_blamed_for_the_subsample():
    labels = np.arange(3000) % 100
    splits = {"train": (noise(3000), labels), "test": (noise(500, seed=1), labels[:500])}
    verdict = probed(splits, steps=1)
    assert verdict.evidence["baseline"] == 0.01 and verdict.warnings == []


def test_the_size_needed_is_measured_by_the_learner_that_won():
    verdict = probed(tiny_data(train=300, test=150, side=32), steps=3)
    tried = {(row["network"], row["scramble"]) for row in verdict.evidence["scores"]}
    assert verdict.size_px == 8 and ("histogram", "low8") in tried
