"""What a report opens with, and what `problems` lists."""

import gzip
import json
from html import escape

import numpy as np
import pytest
from cues import Reader, every_cue
from helpers import confounded, probed, save_image, scenes, table_of, tones, voices

import locascope
from locascope.checks.findings import Change
from locascope.evaluation.statistics import Estimate
from locascope.reporting.commands import DataArguments


def bars(opening):
    return {bar.name: bar.length for bar in opening.bars}


@pytest.mark.usefixtures("no_figures")
def test_a_shortcut_moves_the_headline_to_the_adjusted_score():
    verdict = probed(confounded(600, 0.9), draws=True)
    opening, adjusted = verdict.opening, verdict.adjusted
    assert bars(opening) == {
        "The score": verdict.score,
        "With the shortcut's help": verdict.evidence["best"],
        "Fitted as usual": adjusted.ordinary,
        "Guessing": 0.5,
    }
    assert verdict.score == adjusted.score
    assert f"of {adjusted.score:.1%} (" in opening.headline
    assert opening.next_step.command.startswith("locascope fit ")
    for html in (verdict._repr_html_(), verdict.report.read_text()):
        assert html.index(escape(opening.headline)) < html.index("What is wrong")


def test_without_counter_examples_no_score_is_offered():
    found = locascope.inspect(confounded(200, 1))
    assert found.score is None and found.opening.headline == "There is no sound score."
    assert "with site = " in found.opening.next_step.text
    assert not any(bar.is_trusted for bar in found.opening.bars)
    assert found.opening.headline in found._repr_html_()


def test_a_leak_is_shown_beside_the_score_that_holds():
    people = np.arange(400) // 10
    found = locascope.inspect(table_of(voices(people), label=people % 2, patient=people))
    groups = next(check for check in found.checks if check["kind"] == "groups")
    assert groups["details"]["score_with_leak"] > 0.85 and found.score < 0.7
    assert bars(found.opening)["The score"] == found.score


@pytest.mark.usefixtures("no_figures")
def test_an_audit_trusts_only_what_does_not_leak():
    images, labels = every_cue(160, only="layout")
    wrong = 1 - labels[120:]
    data = {"train": (images[:120], labels[:120]), "test": (images[80:], [*labels[80:120], *wrong])}
    data["test"] = data["test"][0], np.array(data["test"][1])
    audit = locascope.audit(Reader("layout"), data, scrambles="none", adjust_for="none")
    assert (audit.scores["tree"]["none"], locascope.Audit.load(audit.folder).score) == (0.5, 0)
    assert "no better than guessing" in audit.opening.headline
    assert "(0.0% to " in audit._repr_html_()


def test_a_target_called_weight_survives_the_table(tmp_path):
    signals, weights = tones(30)[0], np.linspace(50, 80, 30)
    table_of(signals, weight=weights).to_csv(path := tmp_path / "data.csv", index=False)
    files = locascope.inspect(path, label="weight", quick=True).files
    files.to_csv(table := tmp_path / "reviewed.csv", index=False)
    again = locascope.inspect(path, labels=table, quick=True)
    assert again.files["weight (given)"].tolist() == pytest.approx(weights.tolist())
    assert list(again.targets) == ["weight"]
    assert DataArguments("d", {"labels": str(table)}).reviewed == "reviewed-2.csv"


@pytest.mark.parametrize(
    ("count", "low", "is_clear"), [(12, 0.05, False), (100, -0.3, False), (100, 0.05, True)]
)
def test_a_leak_gets_numbers_only_from_a_clear_fall(count, low, is_clear):
    assert Change(0.9, 0.7, Estimate(0.2, [low, 0.3]), count, None).is_clear == is_clear


def test_what_is_true_of_a_whole_class_is_no_problem_of_its_files(tmp_path):
    for number, scene in enumerate(scenes(80)):
        save_image(tmp_path / "ab"[number % 2] / f"{number}.{('png', 'jpg')[number % 2]}", scene)
    found = locascope.inspect(tmp_path, quick=True)
    assert [own["kind"] for own in found.shortcuts] == ["metadata"]
    assert set(found.files.problems) == {""}


@pytest.mark.usefixtures("no_figures")
def test_a_class_has_the_score_of_its_row_in_the_confusion_table():
    verdict = probed(tones(300, noise=2.5))
    best = verdict.predictions.query("learner == 'best overall'").groupby("label").score.mean()
    assert verdict.by_class.score.tolist() == pytest.approx(best.tolist())


def test_of_two_copies_the_one_with_the_doubtful_label_is_the_spare():
    signals, labels = tones(200)
    found = locascope.inspect((signals[[1, *range(200)]], np.r_[0, labels]))
    content = json.loads(gzip.decompress((found.report.parent / "review.json.gz").read_bytes()))
    assert [note["row"] for note in content["to_fix"] if note["title"] == "Copy"] == [0]


def test_repeated_captions_are_no_groups():
    signals, labels = tones(240)
    captions = [f"This is take {n % 4} of a tone of kind {own}." for n, own in enumerate(labels)]
    captions = [text.replace("take", f"{n // 4 % 3} take") for n, text in enumerate(captions)]
    found = locascope.inspect(table_of(signals, label=labels, text=captions), quick=True)
    assert set(found.files.group) == {""}


def test_a_letter_that_counts_a_sources_clips_is_no_shortcut(tmp_path):
    scenery = iter(scenes(130, side=16))
    for source in range(70):
        for letter in "ABC"[: 3 if source < 30 else 1]:
            save_image(tmp_path / "ab"[source < 30] / f"{source + 500}-{letter}.png", next(scenery))
    found = locascope.inspect(tmp_path, quick=True)
    assert found.files.group.nunique() == 70 and not found.shortcuts


def test_a_command_keeps_the_options_and_quotes_names():
    load = {"label": ["a b"], "group": "it's", "numeric": False, "skip_unreadable": False}
    arguments = DataArguments("/my data; rm", load)
    rest = """--group 'it'"'"'s' --classes"""
    assert arguments.command("probe") == f"locascope probe '/my data; rm' --label 'a b' {rest}"
    assert arguments.command("probe", table="t.csv").endswith(f"rm' {rest} --labels t.csv")
