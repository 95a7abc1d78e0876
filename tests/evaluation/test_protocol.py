"""The one score: where there is none, what it leaves out, and that nothing can flatter it."""

import numpy as np
import pandas as pd
import pytest
import scores
import soundfile
from helpers import confounded, probed, table_of, tones, voices
from models import fitted

import locascope
from locascope.evaluation.planning import Sampling
from locascope.evaluation.training import Training
from locascope.loading import open_dataset
from locascope.variables.roles import assign_roles

pytestmark = pytest.mark.usefixtures("server", "no_figures")


def test_a_few_draws_of_the_simulation(tmp_path):
    designs = ["6 groups", "12 groups, given split", "2 sites", "a class of 10", "numbers"]
    rows = pd.DataFrame(
        {"design": name} | scores.one_draw(scores.DESIGNS[name], seed, tmp_path / f"{name}{seed}")
        for name in designs
        for seed in range(3)
    )
    assert rows.truth.between(rows.low, rows.high).sum() >= 13 and rows.alarm.sum() <= 1
    assert abs((rows.score - rows.truth).mean()) < 0.05


def test_a_tiny_class_and_three_groups_give_no_number_and_say_what_to_collect():
    signals = np.random.default_rng(0).normal(size=(83, 32))
    rare = fitted(table_of(signals, label=np.arange(83) < 3), axes=1)
    assert rare.score is None and "Collect at least 5" in repr(rare)
    signals, labels = tones(90)
    few = probed(table_of(signals, label=labels, patient=np.arange(90) // 30), steps=1)
    assert few.score is None and "only 3 separate groups" in few.summary


def test_a_class_in_one_group_is_named_and_never_tested():
    signals, labels = tones(200)
    patients = np.r_[np.zeros(20, int), 1 + np.arange(180) // 10]
    table = table_of(signals, label=np.r_[["odd"] * 20, labels[20:]], patient=patients)
    verdict = probed(table, steps=1)
    assert "odd" not in set(verdict.predictions.label) and verdict.score > 0.9
    assert "leaves out odd (all in one group)" in verdict.summary


def test_of_nested_groups_the_coarsest_is_taken(tmp_path):
    people = np.arange(160) // 20
    for row, values in enumerate(voices(people) + tones(160, 128)[0] / 8):
        (folder := tmp_path / "ab"[row % 2]).mkdir(exist_ok=True)
        name = f"run{row // 4:02}_user{people[row]:02}_{row % 4}.wav"
        soundfile.write(folder / name, values, 1000)
    assert locascope.inspect(tmp_path, quick=True).files.group.nunique() == 8


def test_no_fold_trains_with_weights_that_its_test_labels_moved():
    def weights_after(edit):
        with open_dataset(confounded(300, 0.85), {}, for_scoring=True) as dataset:
            protocol = assign_roles(dataset, detects=False).protocol(Sampling())
            rows = protocol.rows[protocol.folds == 0][:edit]
            protocol.covariates[0].strata[rows] ^= 1
            return Training(protocol, protocol.training(0)).judging_weights

    assert weights_after(0).equal(weights_after(30)) and weights_after(0).std() > 0.5


@pytest.mark.parametrize("advice", ["drop", "relabel"])
def test_following_the_doubts_raises_only_the_upper_bound(advice):
    data = table_of(tones(400, noise=2.6)[0], label=np.arange(400) % 2)
    first = probed(data, steps=1)
    files = first.files
    is_wrong = files.suggested != ""
    column = {"drop": "split", "relabel": "label"}[advice]
    files[column] = files[column].mask(is_wrong, "dropped" if advice == "drop" else files.suggested)
    again = probed(data, steps=1, load={"labels": files})
    assert is_wrong.mean() > 0.1 and again.score < first.score + 0.04
    assert again.score_details.upper_bound > first.score + 0.08 and "upper bound" in again.summary


def test_the_terminal_the_page_and_the_model_give_one_number(command, tmp_path):
    confounded(400, 0.85).to_csv(tmp_path / "d.csv", index=False)
    said = command("probe", "d.csv", "--backbone", "none", "--steps", 1, "-o", "run").stdout
    verdict = locascope.Verdict.load(tmp_path / "run")
    number = f"of {verdict.score:.1%} ({verdict.interval[0]:.1%} to"
    assert (
        number in " ".join(said.split())
        and number in verdict.report.read_text()
        and len(said.split("\n")) <= 26
    )
    assert verdict.fit().score == verdict.score


def test_a_series_that_class_folders_broke_up_is_cut_as_one(tmp_path):
    """Each day has mostly one class, so stretches of single classes would set the two at odds."""
    random, days = np.random.default_rng(0), np.arange(400) // 20
    labels = (days % 2) ^ (random.random(400) < 0.25)
    for row, values in enumerate(voices(days)):
        (tmp_path / "ab"[labels[row]]).mkdir(exist_ok=True)
        soundfile.write(tmp_path / "ab"[labels[row]] / f"take{row}.wav", values, 1000)
    verdict = probed(tmp_path, steps=1)
    tested = verdict.predictions.drop_duplicates("id")
    numbers = tested.id.str.extract(r"take(\d+)")[0].astype(int)
    assert np.count_nonzero(np.diff(tested.fold.to_numpy()[numbers.argsort()])) < 12
    assert verdict.interval[0] < 0.5 < verdict.interval[1]


def test_a_given_test_split_loses_only_its_leaks_however_often_its_table_goes_round():
    """Guessed stretches of rows once chained clean test samples to training through the leaks."""
    days = np.arange(500) // 10
    signals, labels = voices(days), days // 5 % 2
    signals[400::8], labels[400::8] = signals[:390:30], labels[:390:30]
    data = table_of(signals, label=labels, split=np.where(days < 40, "train", "test"))
    first = probed(data, steps=1)
    again = probed(data, steps=1, load={"labels": first.files})
    assert "side by side" in first.summary
    for score in (first.score_details, again.score_details):
        assert score.is_split_given and score.tested == 87 and score.groups >= 8


def test_a_test_split_is_not_given_up_for_a_shortcut_that_it_hardly_has():
    """One confounder tells its classes a little, and the other misleads. Training is far easier."""
    train, test = confounded(400, 0.85), confounded(60, 0.65, seed=1)
    train["device"] = np.where(train.label ^ (np.arange(400) % 14 < 2), "x", "y")
    test["device"] = np.where(test.label, "y", "x")
    data = pd.concat([train.assign(split="train"), test.assign(split="test")], ignore_index=True)
    score = probed(data, steps=1, load={"group": "none"}).score_details
    assert score.is_split_given and score.tested == 60 and len(score.without) == 2


def test_a_perfect_confounder_within_a_few_groups_is_found():
    signals, labels = tones(120)
    sites, patients = np.array(["A", "B"])[labels], np.arange(120) // 20
    found = locascope.inspect(
        table_of(signals, label=labels, site=sites, patient=patients), quick=True
    )
    assert [shortcut["kind"] for shortcut in found.shortcuts] == ["attribute"]
