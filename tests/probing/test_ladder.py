"""A step's verdict follows from the data and the seed, and from no clock."""

import itertools
from dataclasses import astuple

import numpy as np
import pytest
from generated import data_of
from helpers import noise, probed, random_resnet, tiny_data
from hypothesis import given
from hypothesis import strategies as st

import locascope
from locascope.demo.generators import Design
from locascope.learners.extraction import Extraction
from locascope.learners.pipelines import Pipeline
from locascope.modalities.modality import LearnerSet
from locascope.probing.ladder import ladder_for
from locascope.support.devices import using_threads
from locascope.support.files import cache_folder


@pytest.fixture(scope="module")
def data():
    return data_of(Design(generator="spacing", size=16, classes=2, strength=0.5, images=700))


@pytest.fixture(scope="module")
def third(data, tmp_path_factory):
    return probed(data, tmp_path_factory.mktemp("third"), steps=3)


def assert_same(verdict, other):
    ours, theirs = (
        v.predictions.assign(outputs=lambda t: t.outputs.map(str)) for v in (verdict, other)
    )
    assert ours.equals(theirs)
    assert verdict.as_json() == other.as_json()


@given(st.integers(10, 10**6), st.integers(100, 3000), st.booleans(), st.booleans())
def test_each_step_holds_all_earlier_ones(samples, first, has_backbone, is_named):
    pipeline = Pipeline("any", "pixels", (8, 8))
    others = {name: [pipeline] * has_backbone for name in ("quick", "strong", "finer")}
    learners = LearnerSet(local=[pipeline], arranging=[], convolutional=pipeline, **others)
    steps = ladder_for(samples, first, learners, begins_strong=is_named, is_cheap=False)
    assert steps[0].strong == steps[0].compared * (has_backbone and is_named)
    for step, later in itertools.pairwise(map(astuple, steps)):
        assert step != later and np.less_equal(step, later).all() and max(later) <= samples


def test_two_goes_reach_the_same_step_and_compute_nothing_twice(data, third, tmp_path, monkeypatch):
    done, of_rows = [], Extraction.of_rows

    def noted(self, pipelines, rows, *rest):
        done.extend(itertools.product(pipelines, rows))
        return of_rows(self, pipelines, rows, *rest)

    monkeypatch.setattr(Extraction, "of_rows", noted)
    assert probed(data, tmp_path, steps=1).step == 1
    assert_same(probed(data, tmp_path, steps=3), third)
    assert len(done) == len(set(done)) > 1000


def test_an_interrupted_probe_goes_on_to_the_same_step(data, third, tmp_path, monkeypatch):
    calls, of_rows = itertools.count(), Extraction.of_rows

    def interrupted(*given):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return of_rows(*given)

    monkeypatch.setattr(Extraction, "of_rows", interrupted)
    with pytest.raises(KeyboardInterrupt):
        probed(data, tmp_path, steps=3)
    assert locascope.Verdict.load(tmp_path).step == 1
    torn = max(cache_folder().glob("computed/*/*.npz"), key=lambda path: path.stat().st_size)
    torn.write_bytes(torn.read_bytes()[:-100])
    assert_same(probed(data, tmp_path, steps=3), third)


def test_the_clock_decides_only_where_to_stop(data, tmp_path):
    hurried = probed(data, tmp_path / "hurried", minutes=1e-6)
    assert hurried.step == 1 and "--steps 1 --seed 0" in hurried.method
    assert_same(hurried, probed(data, tmp_path / "counted", steps=1))


def test_the_shares_do_not_depend_on_the_threads(data, third):
    for threads in (1, 2):
        with using_threads(threads):
            shares = probed(data, steps=3, load={"max_test": 10**threads * 1000}).shares
        assert shares == pytest.approx(third.shares, abs=0.01)


def test_backbones_are_spared_until_late_on_a_solved_task(monkeypatch, tmp_path):
    backbone = random_resnet()
    for module in ("learners.pipelines", "probing.runner"):
        monkeypatch.setattr(f"locascope.{module}.load_backbone", lambda *given: backbone)
    early, late = (
        probed(tiny_data(30, 30), tmp_path / str(n), backbone="auto", steps=n) for n in (1, 6)
    )
    assert "pretrained" not in set(early.predictions.learner) and early.evidence["best"] == 1
    assert {"pretrained", "strong"} <= set(late.predictions.learner)


def test_rare_classes_are_filled_first():
    labels = (np.arange(2000) % 50 == 0).astype(int)
    table = probed((noise(2000), labels), steps=1).predictions.drop_duplicates("id")
    assert 0.1 < (table.label == "1").mean() <= 0.5


def test_of_two_probes_in_one_folder_the_earlier_stops(tmp_path, monkeypatch):
    of_rows = Extraction.of_rows

    def overtaken(*given):
        monkeypatch.setattr(Extraction, "of_rows", of_rows)
        probed(tiny_data(channels=1), tmp_path)
        return of_rows(*given)

    monkeypatch.setattr(Extraction, "of_rows", overtaken)
    with pytest.raises(locascope.InputError, match="Another probe has taken over"):
        probed(tiny_data(), tmp_path)
