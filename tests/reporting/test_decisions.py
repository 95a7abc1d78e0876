"""Following the review's advice is safe: what its remedies, bulk actions and keys do."""

import gzip
import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import save_image, scenes
from playwright.sync_api import expect

import locascope
from locascope.checks import findings
from locascope.checks.files import files_table
from locascope.checks.problems import CounterExample
from locascope.data.target import Tags
from locascope.loading import open_dataset
from locascope.reporting import previews, review
from locascope.reporting.commands import DataArguments
from locascope.reporting.page import review_blocks, write_page
from locascope.variables.roles import assign_roles

# Each file's picture, by a number that copies share. All of class c's test files leak.
TRAINED = {f"train/{'abc'[n % 3]}/{n}.png": n for n in range(60)}
TRAINED |= {"train/a/spare.png": 3, "train/b/conflict.png": 6, "train/c/conflict.png": 7}
LEAKS = {"test/c/0.png": 2, "test/c/1.png": 5, "test/c/2.png": 5, "test/a/leak.png": 0}
CLEAN = {f"test/{'ab'[n % 2]}/{n}.png": n for n in range(60, 70)} | {"test/a/twice.png": 60}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    root, pictures = tmp_path_factory.mktemp("scans"), scenes(70, side=16)
    for name, number in (TRAINED | LEAKS | CLEAN).items():
        save_image(root / name, pictures[number])
    return root


@pytest.fixture(scope="module")
def found(scans, tmp_path_factory):
    return locascope.inspect(scans, tmp_path_factory.mktemp("inspection"), quick=True)


@pytest.fixture
def page(visit, found):
    return visit(found.report)


def page_of(folder):
    write_page(folder / "report.html", "Files", [("Review the files", review_blocks(folder))])
    return folder / "report.html"


def reviewed(folder, data, checked, **changes):
    """Return the page for findings that are given, and a dataset with some `changes`."""
    with open_dataset(data, {}) as dataset:
        roles = assign_roles(replace(dataset, **changes), detects=False)
        review.Review(roles, checked, files_table(roles, checked), DataArguments()).write(folder)
    return page_of(folder)


def doubts(suggestions):
    return findings.DoubtfulLabels(
        check="labels", doubtful=list(suggestions), suggestions=suggestions
    )


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False, index_col="file")


def dropped(path):
    return set(read(path).query("split == 'dropped'").index)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def has_status(page, kept, dropped, relabelled):
    text = f"{kept} kept, {dropped} dropped, {relabelled} relabelled."
    expect(page.locator("#status")).to_have_text(text)


def card(page, name):
    return page.locator("#cards .card", has=page.locator(f".name:text-is('{name}')"))


def test_the_remedy_for_a_leak_drops_exactly_the_leaks(page, saved, scans):
    page.click("[data-cause=leak] >> text=Show")
    assert set(page.locator("#cards .name").all_inner_texts()) == set(LEAKS)
    others = page.locator("#cards figure:last-child figcaption").all_inner_texts()
    assert len(others) == 4 and all(text.endswith("training") for text in others)
    page.click("text=Drop the test files")
    expect(page.locator("#confirm")).to_contain_text("This will drop 4 test files.")
    expect(page.locator("#confirm .warning")).to_contain_text("c will be left without test files")
    has_status(page, 0, 0, 0)
    press(page, "Enter")
    expect(page.locator("[data-cause=leak]")).to_contain_text("Nothing is left to do")
    table = saved(page)
    assert dropped(table) == set(LEAKS)

    # A dropped file whose label is in doubt stays in the table, and is no leak either.
    doubted = read(table)
    doubted.loc["test/a/leak.png", "problems"] = "labels; duplicates"
    doubted.to_csv(table)
    again = locascope.inspect(scans, labels=table, quick=True)
    assert not [c for c in again.checks if c["kind"] == "duplicates" and c["outcome"] == "found"]

    page.goto(again.report.as_uri())
    page.fill("#search", "leak")
    expect(page.locator("#cards .outcome")).to_have_text("Dropped in an earlier review")
    assert read(saved(page)).equals(read(again.report.with_name("files.csv")))
    page.click("#cards [data-action=keep]")
    assert read(saved(page)).split["test/a/leak.png"] == "test"


def test_a_leak_with_two_labels_is_shown_beside_its_copy_in_training(visit, tmp_path):
    pictures = scenes(21, side=16)
    for number, picture in enumerate(pictures):
        save_image(
            tmp_path / ("test", "train")[number < 17] / "ab"[number % 2] / f"{number}.png", picture
        )
    for label in "ab":
        save_image(tmp_path / "test" / label / "near.jpg", pictures[0], quality=98, subsampling=0)
    page = visit(locascope.inspect(tmp_path, quick=True).report)
    page.click("[data-cause=leak] >> text=Show")
    others = page.locator("#cards figure:last-child figcaption")
    expect(others).to_have_text(["the other one: a, training"] * 2)


def test_remedies_follow_what_was_decided(page, saved):
    card(page, "train/a/3.png").locator("[data-action=drop]").click()
    page.click("text=Drop their copies from training")
    expect(page.locator("#confirm .warning")).to_have_count(0)
    press(page, "Enter")
    page.click("text=Drop the spare copies")
    press(page, "Enter")
    # The last copy of 3.png stays, as does one of two test files, and both of two labels.
    trained = {"train/a/3.png", "train/a/0.png", "train/c/2.png", "train/c/5.png"}
    assert dropped(saved(page)) == trained | {"test/c/2.png", "test/a/twice.png"}
    page.click("text=Drop both copies")
    press(page, "Enter")
    has_status(page, 0, 10, 0)


def test_a_group_in_training_and_test_has_a_remedy(visit, saved, scans, tmp_path):
    names = [*list(TRAINED)[:60], *list(CLEAN)[:10]]
    splits, labels, _ = zip(*(name.split("/") for name in names), strict=True)
    table = {"file": names, "label": labels, "split": splits, "patient": [*range(68), 0, 0]}
    pd.DataFrame(table).to_csv(path := tmp_path / "labels.csv", index=False)
    page = visit(locascope.inspect(scans, labels=path, group="patient", quick=True).report)
    page.click("[data-cause=group] >> text=Drop the test files")
    press(page, "Enter")
    assert dropped(saved(page)) == set(names[-2:])


def test_no_bulk_action_overrides_another_in_silence(page, saved):
    page.click("text=Drop the test files")
    press(page, "Enter")
    card(page, "train/a/spare.png").focus()
    press(page, "r", "2", "k", "a", "k")
    expect(page.locator("#confirm")).to_contain_text("You decided otherwise on 4 files (4 dropped)")
    press(page, "Enter")
    has_status(page, 10, 4, 1)
    press(page, "a", "k")
    page.check("#confirm-option input")
    press(page, "Enter")
    has_status(page, 14, 0, 1)
    assert read(saved(page)).label["train/a/spare.png"] == "b"


def test_a_key_acts_on_the_file_in_sight(page):
    page.click("[data-list=all]")
    page.locator("#cards input").first.click()
    page.click("#next")
    press(page, "d")
    expect(page.locator("#cards .card:focus")).to_have_attribute("data-row", "24")
    expect(page.locator("#cards .card:focus .outcome")).to_have_text("Dropped")
    has_status(page, 0, 1, 0)
    expect(page.locator(".toolbar .keys")).to_be_in_viewport()


def test_of_copies_with_two_labels_each_is_offered_the_others(page, saved):
    page.select_option("#problem", "Copies with two labels")
    card(page, "train/b/conflict.png").focus()
    press(page, "r", "2")  # The label that it has is no change.
    has_status(page, 1, 0, 0)
    press(page, "u", "r", "Enter")
    expect(page.locator("#cards .relabel .outcome")).to_have_text("Relabelled as a")
    press(page, "u", "a", "r")
    expect(page.locator("#picker .marked")).to_have_count(0)
    expect(page.locator("#as-suggested")).to_be_hidden()  # Copies would only swap their labels.
    press(page, "Escape")
    page.fill("#search", "conflict")
    page.click("#select-all")
    page.click(".toolbar [data-action=relabel]")
    page.click("#as-suggested")
    press(page, "Enter")
    labels = read(saved(page)).label
    assert list(labels[["train/b/conflict.png", "train/c/conflict.png"]]) == ["a", "b"]


def test_unsaved_changes_show_and_steps_outlast_a_reload(page, saved):
    unsaved, notice = page.locator("#unsaved"), page.locator("#saved")
    expect(unsaved).to_be_hidden()
    page.click("#select-all")
    page.click(".toolbar [data-action=drop]")
    press(page, "Enter")
    has_status(page, 0, 15, 0)
    press(page, "u")
    has_status(page, 0, 0, 0)
    page.click("text=Drop the test files")
    press(page, "Enter")
    saved(page)
    expect(notice).to_be_visible()
    expect(unsaved).to_be_hidden()
    page.click("text=Drop the spare copies")
    press(page, "Enter")
    expect(notice).to_be_hidden()
    page.reload()
    expect(unsaved).to_be_visible()
    page.click("#reset")
    press(page, "Enter")
    has_status(page, 0, 0, 0)
    page.reload()
    page.click("#undo")
    has_status(page, 0, 6, 0)
    press(page, "u")
    has_status(page, 0, 4, 0)
    expect(unsaved).to_be_hidden()


def test_a_search_finds_any_file_and_counts_respect_each_other(page):
    page.fill("#search", "/59.")
    expect(page.locator("#cards .name")).to_have_text("train/c/59.png")
    page.fill("#search", "")
    page.select_option("#split", "test")
    expect(page.locator("#class option")).to_have_text(["any", "a (3)", "c (3)"])
    page.select_option("#class", "c")
    expect(page.locator("#split option")).to_have_text(["any", "training (3)", "test (3)"])
    page.locator("#cards [data-action=drop]").first.click()
    expect(page.locator("#decision [value=none]")).to_have_text("not decided (2)")
    page.fill("#search", "/59.")
    page.click("#clear")
    expect(page.locator("#cards .name")).to_have_text("train/c/59.png")


def test_a_new_class_is_offered_again_and_stays_text(page, saved, found):
    page.locator("#cards .card").first.focus()
    press(page, "r", "+")
    page.keyboard.type("=other")
    press(page, "Enter", "ArrowRight", "r", "4")
    table, before = read(saved(page)), read(found.report.with_name("files.csv"))
    assert (table.label == "'=other").sum() == 2
    assert table.drop(columns="label").equals(before.drop(columns="label"))
    expect(page.locator("#first-label")).to_contain_text("cannot raise the score by itself")


def test_a_doubtful_file_is_sharp_when_enlarged(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(previews, "_MOST_SHARP", 3)
    monkeypatch.setattr(previews, "_BYTES_A_PIXEL", 100)  # As if very many files were flagged.
    images = np.stack([np.asarray(scene.resize((512, 512))) for scene in scenes(10)])
    costlier = findings.Copies(check="groups", partners={4: 5, 6: 7})
    page = visit(reviewed(tmp_path, (images, np.arange(10) % 2), [costlier, doubts({9: "0"})]))
    page.click("[data-cause=label] >> text=Show")
    page.locator("#cards svg").first.click()
    picture = page.locator("#large svg").first
    expect(picture.locator("image")).to_have_attribute("width", "512")
    assert min(picture.bounding_box()[side] for side in ("width", "height")) >= 512
    assert page.locator("#large svg").count() == 7
    for button in page.locator("#enlarged button").all():
        expect(button).to_be_in_viewport(ratio=1)


def test_doubts_are_relabelled_as_suggested_but_for_counter_examples(
    visit, saved, tmp_path, monkeypatch
):
    data = np.stack(scenes(30, side=16)), np.arange(30) % 3
    site = SimpleNamespace(name="site", values=np.array(["A"] * 30))
    monkeypatch.setattr(review, "counter_examples", lambda _: [CounterExample(2, site, "B", 0.1)])
    page = visit(reviewed(tmp_path, data, [doubts({0: "1", 1: "2", 2: "0"})]))
    page.click("text=Relabel them as suggested")
    expect(page.locator("#confirm")).to_contain_text("This leaves out 1 counter-example")
    press(page, "Enter")
    assert list(read(saved(page)).label[:4]) == ["1", "2", "2", "0"]


def test_tags_are_shown_filtered_and_ticked(visit, saved, tmp_path):
    tags = np.arange(16)[:, None] & [1, 2, 4] > 0
    target = {"target": Tags(["=river", "road", "field"]), "labels": tags, "first_labels": tags}
    data = np.stack(scenes(16, side=16)), np.arange(16) % 2
    page = visit(reviewed(tmp_path, data, [doubts({3: "road|field", 1: ""})], **target))
    first = page.locator("#cards .card").first
    expect(first.locator(".facts")).to_contain_text("Label: =river, road")
    expect(first.locator("figcaption")).to_have_text(
        ["this one", "typical =river", "typical field"]
    )
    page.click("text=Relabel them as suggested")
    press(page, "Enter")
    page.click("[data-list=all]")
    page.select_option("#class", label="no tag (2)")
    page.locator("#cards [data-action=relabel]").first.click()
    page.locator("#picker").get_by_label("road").click()
    page.fill("#new-name", "lake")
    page.click("#relabel .main")
    page.select_option("#class", label="field (8)")
    page.click("#select-all")
    page.click(".toolbar [data-action=relabel]")
    press(page, "3", "4", "Enter", "Enter")  # The tags that only some of them have stay.
    expected = ["road|lake", "", "road", "road|field", "lake", "'=river|lake", "road|lake"]
    assert list(read(saved(page)).label[:7]) == expected


def test_a_review_that_version_0_4_stored_still_works(visit, saved, tmp_path):
    note = {"row": 1, "title": "Copy", "reason": "", "others": [0], "box": None, "suggested": ""}
    content = {
        "dataset": "0" * 32,
        "header": ["file", "label", "split", "group"],
        "rows": [["0.png", "a", "train", ""], ["1.png", "b", "test", ""]],
        "classes": ["a", "b"],
        "is_windowed": False,
        "to_fix": [note],
        "to_keep": [],
        "examples": [["a", [0]], ["b", [1]]],
        "pictures": {},
        "sounds": {},
        "file": "reviewed.csv",
        "command": "locascope probe photos --labels reviewed.csv",
    }
    (tmp_path / review.REVIEW).write_bytes(gzip.compress(json.dumps(content).encode()))
    page = visit(page_of(tmp_path))
    decided = json.dumps([[{"action": "drop"}, [0]]])
    page.evaluate(f"localStorage.setItem('locascope-review-{'0' * 32}', '{decided}')")
    page.reload()
    page.click("#cards [data-action=relabel]")
    press(page, "1")
    assert read(saved(page)).to_numpy().tolist() == [["a", "dropped", ""], ["a", "test", ""]]
