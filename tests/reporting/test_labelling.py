"""Labelling a sample of a model's answers, in a real browser."""

import numpy as np
import pandas as pd
import pytest
from helpers import noise
from playwright.sync_api import expect

from locascope.data.target import Classes, Numbers, Tags
from locascope.reporting.labelling import labelling_block, rows_to_show
from locascope.reporting.page import write_page
from locascope.reporting.previews import Previews

ANIMALS = Classes(["cat", "cattle", "=dog"])


def answers(count, every=1, **columns):
    """As `predict` writes them. Each `every`th file is to be labelled."""
    to_label = np.where(np.arange(count) % every, "no", "yes")
    files = {"file": [f"<b>{number}.png" for number in range(count)]}
    return pd.DataFrame(files | columns | {"to_label": to_label, "problem": ""})


@pytest.fixture
def labelling(visit, tmp_path):
    def opened(table, target, unfamiliar=(), sound=None):
        previews = Previews()
        for row, side in rows_to_show(table, target, unfamiliar).items():
            previews.add(row, noise(1, seed=row)[0], sound, 8000, side=side)
        saving = {"file": "labelled.csv", "command": "locascope evaluate"}
        first = np.flatnonzero(table.to_label == "yes")
        block = labelling_block(table, target, unfamiliar, previews, drawn_first=first, **saving)
        write_page(tmp_path / "report.html", "Answers", [("", [block])])
        return visit(tmp_path / "report.html")

    return opened


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_forty_are_labelled_by_keyboard_and_saved(labelling, saved):
    said = np.array(ANIMALS.names)[np.arange(120) // 40]
    table = answers(120, 3, predicted=said, probability=0.9, familiar="yes")
    table.loc[1, ["predicted", "probability", "familiar", "problem"]] = [None] * 3 + ["Unreadable."]
    page = labelling(table, ANIMALS)
    page.keyboard.type("3catt\ncat\n+owl\n4")
    page.keyboard.press("Control+z")
    page.keyboard.type("zebra\n+\n")  # Letters that no class has make none by a slip.
    page.keyboard.type("2" * 7)
    page.reload()
    expect(page.locator("#status")).to_have_text("12 of 40 labelled.")
    expect(page.locator("#unsaved")).to_be_visible()
    page.keyboard.press("ArrowRight")  # A file that is passed over comes back at the end.
    page.keyboard.type("1" * 27 + "4")
    expect(page.locator("#status")).to_have_text("40 of 40 labelled.")
    found = read(path := saved(page, "Enter"))
    first = ["'=dog", "cattle", "cat", "owl", "zebra", *["cattle"] * 7, "owl"]
    assert list(found.label[::3]) == [*first, *["cat"] * 27] and (found.label != "").sum() == 40
    as_written = table.astype(object).fillna("").astype(str).replace("=dog", "'=dog")
    assert found.drop(columns="label").to_numpy().tolist() == as_written.to_numpy().tolist()
    assert path.name == "labelled.csv" and page.inner_text("#saved code") == "locascope evaluate"


def test_an_answer_is_hidden_until_its_file_is_labelled(labelling, saved):
    page = labelling(answers(6, 2, predicted="cattle", probability=0.75), ANIMALS, [2, 0, 1])
    page.focus("#letters")
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("0 of 3 labelled.")
    assert "The model says" not in page.inner_text("#review")
    page.keyboard.press("1")
    expect(page.locator("#picker .marked")).to_have_count(0)
    page.click("[data-view=unfamiliar]")
    told = "The model says “cattle”, and is 75% sure."
    expect(page.locator("#unfamiliar .facts")).to_have_text(["It has no label yet.", told, told])
    page.click("[data-view=by_answer]")
    expect(page.locator("#by_answer .name")).to_have_text([f"<b>{n}.png" for n in (1, 3, 5, 0)])
    assert list(read(saved(page)).label) == ["cat", *[""] * 5]
    expect(page.locator("#incomplete")).to_be_visible()


def test_a_digit_chooses_the_class_of_that_name(labelling, saved):
    page = labelling(answers(3, predicted="0", probability=1.0), Classes(list("0123")))
    page.keyboard.type("301")
    assert list(read(saved(page)).label) == list("301")


def test_tags_toggle_and_no_tag_is_a_label(labelling, saved):
    page = labelling(answers(4, predicted=["road|river", "", "road", ""]), Tags(["river", "road"]))
    page.keyboard.type("212ro\n\n" + "\n" + "+lake\n\n")
    assert list(read(saved(page)).label) == ["river|road", "|", "lake", ""]
    page.click("[data-view=by_answer]")
    expect(page.locator("#by_answer h3")).to_contain_text(["road: 2", "No tag: 2", "river: 1"])


@pytest.mark.parametrize(
    ("columns", "keys", "expected"),
    [
        ({"predicted": 1.0}, "-2.5\n\n7\n", {"label": ["-2.5", "7", ""]}),
        (
            {"predicted age": 1.0, "predicted file": 2.0},
            "1\n2\n3\n\n4\n",
            {"age": ["1", "3", ""], "file (given)": ["2", "4", ""]},
        ),
    ],
)
def test_numbers_are_typed(labelling, saved, columns, keys, expected):
    page = labelling(answers(3, **columns), Numbers(["age", "file"][: len(columns)]))
    page.keyboard.type(keys)
    assert read(saved(page)).iloc[:, -len(columns) :].to_dict("list") == expected


def test_the_next_window_of_a_sound_plays_by_itself(labelling):
    windows = {"start": pd.array([0, 8000], "Int64"), "end": pd.array([8000, 16000], "Int64")}
    table = answers(2, **windows, predicted="cat", probability=1.0)
    page = labelling(table, ANIMALS, sound=np.sin(np.arange(8000)))
    page.keyboard.press("1")
    expect(page.locator("#about .name")).to_have_text("File 2: <b>1.png@8000-16000")
    page.locator("#shown audio").evaluate("sound => sound.played.length || sound.paused && fail()")


def test_few_rows_need_a_picture_however_many_there_are():
    said = np.array(ANIMALS.names)[np.arange(4000) % 3]
    table = answers(4000, 100, predicted=said, probability=1.0).set_axis(np.arange(4000)[::-1])
    rows = rows_to_show(table, ANIMALS, np.arange(1001, 1100))
    assert list(rows)[:88] == [*range(0, 4000, 100), *range(1001, 1049)] and len(rows) <= 124
    (previews := Previews()).add(0, noise(1, (600, 900, 3))[0], side=rows[0])
    assert list(previews.pictures) == [0] and not previews.sounds


def test_a_batch_without_answers_has_nothing_to_label(labelling):
    table = answers(2, predicted=None).assign(to_label="no", problem="Unreadable.")
    expect(labelling(table, ANIMALS).locator("#status")).to_have_text("0 of 0 labelled.")
