"""Groups are found by what they do, whatever they are called."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from helpers import probed, table_of, tones, voices

import locascope

PEOPLE = np.arange(240) // 12


def straddling(data, people):
    return int((pd.Series(data.source.splits).groupby(people).nunique() > 1).sum())


@pytest.mark.parametrize(
    ("name", "each"),
    [
        ("P{p:02}_visit{v}_seg{s}", 12),
        ("sub-{p:02}_ses-{v}_task-rest_run-{s}_eeg", 12),
        ("take{s}{v} of {p}", 12),
        ("P{p}V{v}S{s}", 12),
        ("{w}{v}{s}", 12),
        ("{p:x}f0+{v}{s}", 12),
        ("site{site}/p{p}/visit{v}/{s}", 12),
        ("S{p:02}_{v}{s}", 30),
        ("{v}{s}-{p}", 60),
    ],
)
def test_people_in_any_part_of_the_names_stay_on_one_side(tmp_path, name, each):
    people, known = np.arange(240) // each, {}
    for row, (person, values) in enumerate(zip(people, voices(people), strict=True)):
        parts = {"p": person, "w": "n" + chr(97 + person), "site": person // 2 % 2}
        stem = name.format(v=row % each // 3, s=row % 3, **parts) if row else "stray"
        (tmp_path / (file := f"{'ab'[person % 2]}/{stem}.wav")).parent.mkdir(
            parents=True, exist_ok=True
        )
        soundfile.write(tmp_path / file, values, 1000)
        known[file] = person if row else -1
    data = locascope.load_data(tmp_path)
    assert straddling(data, [known[file] for file in data.source.ids]) == 0
    assert len(set(data.source.groups)) == 240 // each + 1


@pytest.mark.parametrize("ids", [PEOPLE, 1000 + 7 * PEOPLE, np.char.mod("k%x", PEOPLE)])
@pytest.mark.parametrize("labels", [PEOPLE % 2, PEOPLE // 10])
def test_a_column_of_people_is_a_group_under_any_name_and_in_any_order(ids, labels):
    table = table_of(voices(PEOPLE), label=labels, xyz=ids).sample(frac=1, random_state=0)
    assert locascope.load_data(table).source.grouped_by == ["xyz"]


def test_speakers_who_each_have_every_class_are_groups_and_their_takes_are_not():
    speakers, labels = np.arange(240) // 40, np.arange(240) % 2
    signals = voices(2 * speakers + labels)
    data = locascope.load_data(
        table_of(signals, label=labels, who=speakers, take=np.arange(240) // 2 % 10)
    )
    assert data.source.grouped_by == ["who"] and "on new ones" in " ".join(data.notes)


def test_a_named_index_can_be_a_group_and_a_patients_attribute_is_none():
    table = table_of(
        voices(PEOPLE), label=PEOPLE % 2, patient=PEOPLE, patient_weight=np.arange(240) % 7
    )
    assert locascope.load_data(table.set_index("patient")).source.grouped_by == ["patient"]


def test_a_measurement_is_no_group_however_well_it_separates_the_classes():
    signals, labels = tones(300)
    rates = (60 + 25 * labels + np.random.default_rng(0).normal(0, 6, 300)).astype(int)
    found = locascope.inspect(table_of(signals, label=labels, pulse=rates), quick=True)
    assert [s["details"]["column"] for s in found.shortcuts] == ["pulse"]
    assert set(found.files.group) == {""}


def test_a_column_called_group_that_holds_a_whole_class_shapes_no_fold():
    signals, labels = tones(200)
    arms = np.where(labels == 0, "control", np.where(np.arange(200) % 4 == 1, "mild", "severe"))
    assert probed(table_of(signals, label=labels, group=arms), steps=1).evidence["best"] > 0.95


def test_of_two_kinds_of_group_that_would_join_everything_one_is_kept():
    table = table_of(
        voices(PEOPLE), label=PEOPLE % 2, patient=PEOPLE, video=np.arange(240) % 12 + 100
    )
    assert len(locascope.load_data(table).source.grouped_by) == 1


def test_a_value_that_holds_a_whole_class_is_no_group_among_many_others():
    signals, labels = tones(240)[0], np.arange(240) % 3
    parts = np.where(labels == 0, "same", np.char.mod("k%d", np.arange(240) // 6 * 3 + labels))
    assert not locascope.load_data(table_of(signals, label=labels, part=parts)).source.grouped_by


def test_random_columns_are_nothing():
    (signals, labels), random = tones(200), np.random.default_rng(0)
    columns = {
        f"{a}{b}x": random.integers(random.integers(2, 40), size=200)
        for a in "fghij"
        for b in "klmnop"
    }
    columns |= {f"{a}{b}y": random.normal(size=200).round(1) for a in "fghij" for b in "klmnop"}
    table = table_of(signals + random.normal(0, 3, signals.shape), label=labels, **columns)
    found = locascope.inspect(table)
    assert not found.shortcuts and set(found.files.group) == {""}


@pytest.mark.parametrize("quick", [True, False])
def test_neighbouring_rows_that_are_alike_shape_the_folds(quick):
    signals, labels = voices(PEOPLE), PEOPLE // 10
    (found,) = locascope.inspect((signals, labels), axes=1, quick=quick).shortcuts
    details = found["details"]
    assert found["kind"] == "groups" and "--group" in found["advice"]
    assert quick or details["score_with_leak"] > 0.95 > 0.8 > details["score_without_leak"]
    assert probed((signals, labels), steps=1, load={"axes": 1}).score < 0.8
    order = np.random.default_rng(0).permutation(240)
    assert not locascope.inspect((signals[order], labels[order]), axes=1, quick=quick).shortcuts


def test_sorted_rows_with_random_labels_have_no_score_to_lose():
    labels = np.random.default_rng(0).integers(2, size=240)
    assert not locascope.inspect((voices(PEOPLE // 4), labels), axes=1).shortcuts


def test_the_advice_on_row_order_can_be_followed():
    load = {"axes": 1, "group": "row order"}
    assert probed((voices(PEOPLE), PEOPLE // 10), steps=1, load=load).evidence["best"] < 0.8
