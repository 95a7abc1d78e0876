"""Confounders are found, and the score without them comes true."""

import shlex
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import confounded, probed, save_image, table_of, tones

import locascope
from locascope.checks.confounders import value_scores, weak_value
from locascope.evaluation.predictions import Predictions

pytestmark = pytest.mark.usefixtures("server", "no_figures")  # So that no backbone can be had.


def columns_found(table):
    found = locascope.inspect(table, quick=True).shortcuts
    return {
        s["details"]["column"]: s["details"]["treatment"] for s in found if s["kind"] == "attribute"
    }


def test_a_number_that_is_mostly_zero_is_found():
    signals, labels = tones(300)[0], (np.arange(300) % 5 == 0) * 1
    doses = labels * np.random.default_rng(0).uniform(5, 60, 300).round(1)
    assert "dose" in columns_found(table_of(signals, label=labels, dose=doses))


def test_decimal_commas_hide_no_confounder(tmp_path):
    random, labels = np.random.default_rng(0), np.arange(100) % 2
    for row in range(100):
        save_image(tmp_path / f"{row}.png", random.integers(256, size=(8, 8), dtype=np.uint8))
    ages = (40 + 20 * labels + random.normal(0, 8, 100)).round(1)
    table = pd.DataFrame(
        {"file": [f"{row}.png" for row in range(100)], "label": labels, "age": ages}
    )
    table.to_csv(tmp_path / "labels.csv", index=False, sep=";", decimal=",")
    assert "age" in columns_found(tmp_path)


def test_the_advised_option_survives_a_shell():
    (signals, labels), name = tones(120), "owner's $x"
    table = table_of(signals, label=labels, **{name: np.array(["p", "q"])[labels]})
    (found,) = locascope.inspect(table, quick=True).shortcuts
    assert shlex.split(found["advice"].partition("--adjust-for")[2].rstrip(".")) == [name]


@pytest.fixture(scope="module")
def biased():
    return confounded(1200, 0.93)


@pytest.fixture(scope="module")
def verdict(biased, tmp_path_factory):
    return probed(biased, tmp_path_factory.mktemp("biased"), steps=1)


def test_the_summary_leads_with_the_score_that_is_left(verdict):
    adjusted = verdict.adjusted
    assert adjusted.confounders == ["site"] and adjusted["score"] == adjusted.score
    assert verdict.evidence["best"] > 0.9 and adjusted.score > adjusted.ordinary + 0.08
    assert adjusted.worst_group <= adjusted.score <= adjusted.interval[1]
    first, second = verdict.summary.split(". ")[:2]
    assert f"of {adjusted.score:.1%} (" in first and second == "That is without help from 'site'"
    assert locascope.Verdict.load(verdict.folder).adjusted == adjusted


def test_the_weights_balance_the_files_and_counter_examples_are_not_relabelled(verdict, biased):
    files = verdict.files
    totals = files.groupby(["label", "site"]).weight.sum().unstack()
    assert (totals.max() < 1.02 * totals.min()).all()
    is_counter = (files.label == "1") != (files.site == "B")
    assert is_counter[files.suggested != ""].mean() < 0.25


def test_a_step_takes_the_counter_examples_first_and_still_scores_the_data_as_it_is():
    table = confounded(8000, 0.97)
    verdict = probed(table, steps=1)
    tested = table.iloc[verdict.predictions.id.str.extract(r"(\d+)")[0].astype(int).unique()]
    is_counter = (tested.label == 1) != (tested.site == "B")
    assert (
        is_counter.sum()
        > 0.9 * ((table.label == 1) != (table.site == "B")).sum()
        > 0.08 * len(tested)
    )
    assert verdict.evidence["best"] > 0.96


def test_a_site_with_one_class_leaves_no_number_and_says_what_to_collect():
    verdict = probed(confounded(300, 1), steps=1)
    assert verdict.adjusted.score is None and "cannot be told apart" in verdict.adjusted.reason
    assert {(own["class"], own["value"]) for own in verdict.adjusted.collect} == {
        ("0", "B"),
        ("1", "A"),
    }
    assert verdict.adjusted.reason in verdict.summary


def test_where_only_some_classes_overlap_those_are_scored():
    table = confounded(600, 0.85)
    table.loc[:149, ["label", "site"]] = 2, "C"
    adjusted = probed(table.sample(frac=1, random_state=0), steps=1).adjusted
    assert adjusted.score is not None and adjusted.unscored == ["2"]


@pytest.mark.parametrize("agreement", [0.5, 0.85], ids=["alone", "beside another"])
def test_classes_that_never_met_a_confounder_give_no_score_without_it(agreement):
    table = confounded(300, agreement).assign(scanner="A")
    table.loc[:99, ["label", "scanner"]] = 2, "B"
    adjusted = probed(table.sample(frac=1, random_state=0), steps=1).adjusted
    assert adjusted.score is None and adjusted.unscored == ["2"]


@pytest.mark.parametrize("kind", ["code", "finer", "coarser", "second opinion"])
def test_a_column_that_restates_the_label_voids_nothing_and_is_named(kind):
    signals, rows = tones(240)[0], np.arange(240)
    names = np.array(["ant", "bee", "cow", "dog"])
    column = {
        "code": 10 + rows % 4,
        "finer": np.char.mod("k%d", np.where(rows % 4, rows % 4, 4 + rows % 8)),
        "coarser": np.where(rows % 4 < 2, "insect", "mammal"),
        "second opinion": names[(rows + (rows % 11 == 0)) % 4],
    }[kind]
    table = table_of(signals, label=names[rows % 4], other=column)
    verdict = probed(table, steps=1)
    assert verdict.adjusted is None and "looks like the label in other words" in verdict.warnings[0]
    assert probed(table, steps=1, adjust_for="other").adjusted.confounders == ["other"]


@pytest.mark.parametrize("kind", ["long names", "dates"])
def test_no_form_of_column_hides_a_confounder(kind):
    table = confounded(300, 0.85)
    days = np.datetime64("2020-01-01") + np.arange(300) + 400 * (table.site == "B").to_numpy()
    names = table.site.map("The Old and New Hospital of {}".format)
    assert columns_found(
        table.assign(site=names if kind == "long names" else days.astype(str))
    ) == {"site": "adjusted"}


def test_a_code_with_gaps_and_slips_and_a_band_of_the_target_are_restatements():
    signals, labels = tones(300)
    codes = np.where(
        np.arange(300) % 11 == 0, "", np.array(["Z00", "C34"])[labels ^ (np.arange(300) < 3)]
    )
    assert columns_found(table_of(signals, label=labels, icd=codes)) == {"icd": "restatement"}
    ages = np.random.default_rng(0).uniform(0, 90, 300)
    bands = np.array(["low", "mid", "high"])[(ages // 30).astype(int)]
    assert columns_found(table_of(signals, target=ages, band=bands)) == {"band": "restatement"}


def test_a_tiny_class_spoils_no_score():
    table = confounded(400, 0.88)
    table.loc[:2, "label"] = 2
    verdict = probed(table, steps=1)
    assert verdict.fit().score == pytest.approx(verdict.adjusted.score, abs=0.06)


@pytest.mark.parametrize(
    ("train", "test", "is_corrected"),
    [((400, 0.88), (60, 0.97), True), ((300, 1), (200, 0.5), False)],
)
def test_each_part_of_a_given_split_does_what_its_counter_examples_allow(train, test, is_corrected):
    verdict = probed({"train": confounded(*train), "test": confounded(*test, seed=1)}, steps=1)
    assert (verdict.adjusted.score > 0.7) == verdict.adjusted.is_corrected == is_corrected
    assert (
        ("fitted as usual" in verdict.summary) == bool(verdict.fit().adjusted_for) == is_corrected
    )


def test_adjust_for_overrules_and_is_checked():
    table = confounded(300, 0.9)
    verdict = probed(table, steps=1, adjust_for="none")
    assert verdict.adjusted is None and "--adjust-for site" in verdict.warnings[0]
    assert verdict.fit().adjusted is None
    with pytest.raises(locascope.InputError, match="Did you mean 'site'"):
        probed(table, adjust_for="sight")


def test_several_confounders_with_numbers_and_gaps_are_all_balanced():
    table, random = confounded(1500, 0.8), np.random.default_rng(1)
    table["age"] = (50 + 10 * table.label + random.normal(0, 10, 1500)).round(1)
    table.loc[random.random(1500) < 0.1, "age"] = np.nan
    weights = locascope.inspect(table, quick=True).files.weight
    for column, slack in ((table.site == "B", 0.02), (table.age.fillna(55), 1)):
        first, second = (
            np.average(column[table.label == c], weights=weights[table.label == c]) for c in (0, 1)
        )
        assert abs(first - second) < slack


def test_a_numeric_target_is_adjusted_too():
    random = np.random.default_rng(0)
    sites = random.integers(2, size=800)
    ages = 1.5 * sites + random.normal(size=800)
    signals = np.sin(np.arange(48) * 0.9 + random.uniform(0, 7, (800, 1))) * sites[:, None]
    table = table_of(
        signals + random.normal(0, 0.3, signals.shape),
        target=ages,
        site=np.array(list("AB"))[sites],
    )
    verdict = probed(table, steps=1)
    assert (
        verdict.evidence["best"] > 0.25 > 0.05 > verdict.adjusted.score > verdict.adjusted.ordinary
    )


def test_a_confounder_and_groups_go_together():
    table = confounded(900, 0.85).sort_values(["label", "site"], kind="stable")
    table = table.assign(patient=np.arange(900) // 3).sample(frac=1, random_state=0)
    verdict = probed(table, steps=1)
    assert verdict.adjusted.score > verdict.adjusted.ordinary
    assert (verdict.predictions.groupby("group").fold.nunique() == 1).all()
    assert verdict.predictions.group.nunique() == 300


def test_the_audit_scores_a_model_that_reads_only_the_site_as_guessing(biased):
    def loudness(batch):
        return torch.fft.rfft(batch[:, 0])[:, 16].abs()[:, None] - 55

    audit = locascope.audit(loudness, biased, scrambles="none", max_images=200, mean=[0], std=[1])
    assert audit.adjusted.as_it_is == pytest.approx(0.93, abs=0.02)
    assert (
        audit.adjusted.score == pytest.approx(0.5, abs=0.03) and audit.adjusted.worst_group < 0.05
    )
    assert audit.score == audit.adjusted.score and "without help from 'site'" in audit.summary
    assert locascope.Audit.load(audit.folder) == audit


@pytest.mark.parametrize(("mistakes", "is_weak"), [(4, False), (9, True)])
def test_a_few_mistakes_in_a_rare_value_are_put_down_to_luck(mistakes, is_weak):
    labels, rows = np.arange(200) % 2, np.arange(200)
    values = np.where(rows < 10, "rare", np.char.mod("usual %d", rows // 2 % 5))
    predictions = Predictions.of(
        labels, labels ^ ((rows < mistakes) | (rows >= 194)), ids=rows, clusters=rows
    )
    scores = value_scores(predictions, "ward", values)
    dataset = SimpleNamespace(strata=labels, clusters=rows)
    assert bool(weak_value(dataset, rows, predictions, scores, values, 4)) == is_weak
