import json
import math
from dataclasses import replace

import pytest
import torch
from generated import GENERATORS, data_of, structure_of
from helpers import numbers_in, save_npz, tiny_data
from torch import nn

import locascope
from locascope.data.dataset import Split
from locascope.probing import plan
from locascope.probing.demo import run_demo
from locascope.probing.generators import Design
from locascope.probing.networks import PatchNet
from locascope.probing.plan import Budget
from locascope.runs.engines import local


def fix_budget(monkeypatch, budget):
    """What a probe does must not depend on the speed of the machine that tests it."""
    monkeypatch.setattr(plan, "measure_arms", lambda *given: [])
    monkeypatch.setattr(plan, "budget_for", lambda *given: budget)


@pytest.fixture
def no_probe_figures(monkeypatch):
    monkeypatch.setattr("locascope.probing.report.save_figure", lambda *given: b"")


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


def test_the_demo_finds_all_three_structures(tmp_path, monkeypatch, command):
    fix_budget(monkeypatch, Budget(1600, 400, 3, 2))
    outcome = run_demo(tmp_path, "cpu", images=2000)
    structures = [verdict.structure for verdict in outcome.verdicts.values()]
    assert structures == ["global", "texture", "hierarchical"]
    assert (page := outcome.results.report.read_text()).count('class="answer"') == 3
    assert command("report", ".").exit_code == 0 and outcome.results.report.read_text() == page
    (tmp_path / "colour/probe.json").write_text("{}")
    assert "probe.json is damaged" in command("report", "colour").output
    assert "<img" in outcome.verdicts["texture"]._repr_html_()


def test_the_command_with_a_users_network_and_hostile_names(command, tmp_path, monkeypatch):
    fix_budget(monkeypatch, Budget(96, 48, 10, 2))
    save_npz(tmp_path / "<script>.npz", tiny_data())
    done = command("probe", "<script>.npz", "--size", 8, "--network", "three-conv", "-o", "out")
    verdict = json.loads((tmp_path / "out/verdict.json").read_text())
    assert (done.exit_code, verdict["structure"], verdict["scale_px"]) == (0, "global", 1)
    assert "shortcut" in done.stdout
    assert sum(row["network"] == "three-conv" for row in verdict["evidence"]["scores"]) == 5
    page = (tmp_path / "out/report.html").read_text()
    assert "<script>" not in page
    assert page.index("Global:") < page.index("<img") < page.index("Method")
    assert command("report", "out").stdout == done.stdout


@pytest.mark.usefixtures("no_probe_figures")
def test_an_interrupted_probe_resumes_with_the_same_plan(tmp_path, monkeypatch, command):
    fix_budget(monkeypatch, Budget(60, 48, 2, 2))
    data, calls, execute = tiny_data(), iter(range(100)), local.execute
    whole = locascope.probe(data, tmp_path / "whole", device="cpu")

    def interrupted(*given):
        if next(calls) == 3:
            raise KeyboardInterrupt
        execute(*given)

    monkeypatch.setattr(local, "execute", interrupted)
    with pytest.raises(KeyboardInterrupt):
        locascope.probe(data, tmp_path / "parts", device="cpu")
    assert "too few finished runs" in command("report", "parts").stdout
    fix_budget(monkeypatch, Budget(10, 10, 1, 2))
    assert locascope.probe(data, tmp_path / "parts", device="cpu").as_json() == whole.as_json()
    assert numbers_in(tmp_path / "parts") == numbers_in(tmp_path / "whole")


@pytest.mark.usefixtures("no_probe_figures")
def test_seeds_that_would_overrun_are_dropped(monkeypatch):
    fix_budget(monkeypatch, Budget(30, 30, 1, 4))
    verdict = locascope.probe(tiny_data(), minutes=1e-6)
    assert verdict.evidence["seeds"] == 2
    assert not any("not done" in warning for warning in verdict.warnings)


@pytest.mark.usefixtures("no_probe_figures")
def test_regression(monkeypatch):
    fix_budget(monkeypatch, Budget(192, 96, 10, 2))
    data = tiny_data(train=192, test=96)
    train, test = (
        Split(s.images, 500 + s.images.float().mean((1, 2, 3))[:, None])
        for s in (data.train, data.test)
    )
    verdict = locascope.probe(replace(data, train=train, test=test, classes=[], targets=["light"]))
    assert (verdict.structure, verdict.evidence["metric"]) == ("global", "r2")


def test_a_real_budget_measures_the_machine_and_stays_within_the_data():
    def linear(image_shape, outputs):
        return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(image_shape), outputs))

    data = tiny_data()
    arms = plan.arms_for(data, [locascope.networks.custom.architecture_of(linear)])
    budget = plan.budget_for(600, plan.measure_arms(arms, data, torch.device("cpu"), 0.01), 96, 48)
    assert (budget.train, budget.test) == (96, 48)


def test_a_size_that_no_patch_tiles_is_refused():
    with pytest.raises(locascope.InputError, match="No patch tiles images of 11x11"):
        locascope.probe(tiny_data(side=11))
