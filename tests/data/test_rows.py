"""Tables with a row for each signal: every column is used, or named."""

import numpy as np
import pandas as pd
import pytest
from helpers import tones

from locascope import InputError, load_data

VALUES, LABELS = tones(40, 60)[0].round(3), np.array(["a", "b"])[np.arange(40) % 2]


def first_sample(source):
    data = load_data(source)
    assert data.classes == ["a", "b"]
    return next(data.source.own_values([0])).T, " ".join(data.notes)


@pytest.mark.parametrize("heading", ["acc_{c}_{t}", "ch{n}_{t}", "{t}{c}"])
def test_channels_side_by_side_are_all_read(heading):
    headings = [heading.format(c=c, n=n, t=t) for n, c in enumerate("xyz") for t in range(20)]
    found, notes = first_sample(
        pd.DataFrame(VALUES, columns=headings).assign(label=LABELS, ward="w")
    )
    assert np.allclose(found, VALUES[0].reshape(3, 20)) and "not learned from: ward" in notes


def test_a_row_for_each_channel():
    table = pd.DataFrame(VALUES.reshape(120, 20)).assign(
        sample=np.arange(120) // 3, axis=list("xyz") * 40, label=LABELS.repeat(3)
    )
    assert np.allclose(first_sample(table)[0], VALUES[0].reshape(3, 20))


@pytest.mark.parametrize("european", [False, True])
def test_wavelengths_are_a_header(tmp_path, european):
    headings = [f"{400 + n / 2:g}".replace(".", ".,"[european]) for n in range(60)]
    table = pd.DataFrame(VALUES, index=pd.Index(LABELS, name="variety"), columns=headings)
    table.to_csv(tmp_path / "t.csv", sep=",;"[european], decimal=".,"[european])
    assert np.allclose(first_sample(tmp_path / "t.csv")[0], VALUES[:1])


def test_a_running_number_among_named_columns_is_no_value():
    headings = [a + b for a in "fghijk" for b in "klmnopqrst"]
    found, notes = first_sample(
        pd.DataFrame(VALUES, columns=headings).assign(label=LABELS, row=range(40))
    )
    assert found.shape == (1, 60) and "not learned from: row" in notes


def test_the_archives_own_conventions_hold(tmp_path):
    for split, rows in (("TRAIN", VALUES[:30]), ("TEST", VALUES[30:])):
        lines = [f"{','.join(map(str, row))}:{number % 5}" for number, row in enumerate(rows)]
        (tmp_path / f"SmallTrain_{split}.ts").write_text(
            "\n".join(["@targetLabel true", "@data", *lines])
        )
    data = load_data(tmp_path)
    assert (len(data.train), len(data.test), data.classes) == (30, 10, [])


def test_short_signals_with_many_channels_are_not_taken_for_images():
    with pytest.raises(InputError, match="--axes 1"):
        load_data((np.random.default_rng(0).normal(size=(20, 50, 12)), np.arange(20) % 2))


@pytest.mark.parametrize("form", ["sorted labels", "dated"])
def test_a_column_that_rises_does_not_make_rows_of_signals_a_recording(form, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, 40))).add_prefix("v")
    table.insert(0, "label", np.arange(300) // 100)
    if form == "dated":
        table.insert(0, "timestamp", random.uniform(1, 900, 300).cumsum().round())
    table.to_csv(tmp_path / "rows.csv", index=False, header=form == "dated")
    data = load_data(tmp_path / "rows.csv")
    assert data.train.images.shape[1:] == (1, 40) and len(data.classes) == 3
