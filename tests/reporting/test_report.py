import csv
import re
import shutil
from dataclasses import replace

import pytest
from helpers import tiny_data, tiny_study
from PIL import Image

from locascope.paper.study.report import write_study_report
from locascope.reporting.curves import chains_of, curves_figure
from locascope.reporting.rows import Point


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    data = replace(tiny_data(), name="<script>", classes=["<script>", "=1+1", "$a$ 猫"])
    networks = {"=cmd|<script>": "three-conv", "_$\\frac$": "shallow-fc"}
    return tiny_study(data=data, networks=networks, seeds=2).run(tmp_path_factory.mktemp("study"))


def test_the_report_is_one_file_with_every_figure(results):
    page = results.report.read_text()
    assert len(re.findall(r'src="data:image/png', page)) == page.count("src=") == 4
    assert "href=" not in page
    for name in ("curves-object", "losses-object-tree", "filters-object", "scrambles"):
        assert (results.folder / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        with Image.open(results.folder / "figures" / f"{name}.png") as picture:
            assert picture.width > 500


def test_users_text_stays_text(results):
    page = results.report.read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;, =1+1" in page
    rows = csv.DictReader((results.folder / "results.csv").read_text().splitlines())
    assert {row["network"] for row in rows} == {"'=cmd|<script>", "_$\\frac$"}


@pytest.mark.usefixtures("no_figures")
def test_an_unfinished_study_has_its_gaps_marked(results, tmp_path):
    folder = shutil.copytree(results.folder, tmp_path / "copy")
    shutil.rmtree(folder / "runs" / results.runs[1].entry.name)
    partial = write_study_report(folder)
    assert len(partial.rows) == len(results.rows) - 1
    assert "11 of 12 runs done, 1 waiting" in (page := partial.report.read_text())
    assert "(1 waiting)" in page


def test_a_seed_that_ran_at_only_some_points_bends_no_curve(results):
    lacking = next(run for run in results.runs if run.entry.seed == 1)
    partial = replace(results, runs=[run for run in results.runs if run is not lacking])
    drawn = {key: point.mean for key, point in partial.comparable_points("object").items()}
    assert drawn == {row[:5]: row.value for row in results.rows if row.seed == 0}
    assert results.comparable_points("object") == results.points


def test_curves_show_the_numbers_in_the_right_lines():
    points = {
        ("net", "tree", "none", "none"): Point(0.8, 0.01, 2, "trained"),
        ("net", "tree", "td1", "td1"): Point(0.7, 0.02, 2, "trained"),
        ("net", "tree", "none", "td1"): Point(0.3, 0.01, 2, "trained"),
        ("fc", "tree", "none", "none"): Point(0.5, None, 1, "trained"),
        ("fc", "tree", "td1", "td1"): Point(0.5, None, 1, "symmetry"),
    }
    figure = curves_figure(
        points,
        title="",
        metric="accuracy",
        networks=["net", "fc"],
        families=["tree"],
        scrambles=["none", "td1"],
    )
    lines = {
        bars[0].get_linestyle(): list(bars[0].get_ydata()) for bars in figure.axes[0].containers
    }
    assert lines == {"-": [80, 70], "--": [80, 30], ":": [50, 50]}


def test_every_scramble_is_on_some_panel():
    assert chains_of(["none", "td1", "bu2", "full"]) == {
        "top-down": ["none", "td1", "full"],
        "bottom-up": ["none", "bu2", "full"],
    }
    assert list(chains_of(["none", "full", "fresh2"]).values()) == [
        ["none", "full"],
        ["none", "fresh2"],
    ]
    assert list(chains_of(["full"]).values()) == [["full"]]
