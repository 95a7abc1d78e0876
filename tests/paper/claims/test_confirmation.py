import json
import statistics
from pathlib import Path

import pytest
from helpers import tiny_data, tiny_study

from locascope import InputError, Study

ROOT = Path(__file__).parents[3]
FIRST = ROOT / "docs/results/paper-cpu"


def test_only_the_runs_of_undecided_comparisons_are_planned():
    grid = Study.from_file(ROOT / "examples/confirmation.toml", seeds=[5]).grid
    outline = tiny_data(side=32).outline
    jobs = grid.fitted_to(outline).jobs(outline, "", ((0.5,) * 3,) * 2, {})
    assert {f"{job.entry.task} {job.entry.network} {job.entry.scramble}" for job in jobs} == {
        *("stylized vgg11 full", "stylized wide-net full", "stylized deep-net full"),
        *("stylized three-conv none", "stylized deep-net none"),
        *("texture three-conv none", "texture vgg11 none"),
        *("color vgg11 none", "color vgg11 full", "color shallow-fc none", "color shallow-fc full"),
    }


def test_a_seed_of_the_first_study_is_refused():
    with pytest.raises(InputError, match=r"has used the seeds 4\. .* \[5, 6, 7\]"):
        Study(confirm=FIRST, seeds=[4, 5])


def test_new_evidence_replaces_only_what_was_undecided(tmp_path, no_figures):
    tiny_study(
        data=tiny_data(32, 16, side=32),
        confirm=FIRST,
        seeds=[5, 6],
        tasks="color",
        networks=["vgg11", "shallow-fc"],
        width=0.02,
        scrambles=["none", "full"],
        recipe={"epochs": 1, "fast": False},
    ).run(tmp_path, device="cpu")
    first, second = (json.loads((f / "claims.json").read_text()) for f in (FIRST, tmp_path))
    for old, new in zip(first, second, strict=True):
        for before, after in zip(old["evidence"], new["evidence"], strict=True):
            if old["outcome"] == before["outcome"] == "undecided":
                assert (after["study"], after["seeds"]) == (2, 2 * (old["id"] == "4.3A"))
            else:
                assert after == before | {"study": 1}


def test_a_run_is_scored_by_the_mean_of_its_last_epochs(tmp_path, no_figures):
    settings = {"networks": "shallow-fc", "scrambles": "none", "tasks": "color"}
    results = tiny_study(**settings, recipe={"epochs": 3}, last_epochs=2).run(tmp_path)
    curve = results.runs[0].result["test_metric"]
    assert results.table.value[0] == pytest.approx(statistics.fmean(curve[1:])) != curve[-1]
