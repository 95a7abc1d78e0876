"""The review of files, in a real browser."""

import csv
import shlex

import numpy as np
import pandas as pd
import pytest
import soundfile
from cues import Reader, every_cue
from helpers import confounded, probed, save_image, scenes, tones
from marks import marker
from playwright.sync_api import expect

import locascope
from locascope.reporting import previews

HOSTILE = ["<img src=x onerror=alert(1)>", '=1+1, "a" \'b', "@ü<script>"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Three tints, with the first file labelled wrongly and the last a copy of the second."""
    root, rows = tmp_path_factory.mktemp("photos"), []
    images = [np.array(scene) for scene in scenes(90, side=16)]
    for number, image in enumerate(images):
        image[..., number % 3] = image[..., number % 3] // 4 + 190
    for number, image in enumerate([*images, images[1]]):
        name = f"{HOSTILE[number] if number < 3 else number}.png"
        save_image(root / name, image)
        label = {0: 1, 90: 1}.get(number, number % 3)
        rows.append({"file": name, "label": HOSTILE[label], "remark": f'=no, "{number}"\nmore'})
    pd.DataFrame(rows).to_csv(root / "labels.csv", index=False)
    return root


@pytest.fixture(scope="module")
def verdict(photos, tmp_path_factory):
    return probed(photos, tmp_path_factory.mktemp("probe"), steps=1, draws=True)


def names(page):
    return page.locator("#cards .name").all_inner_texts()


def test_from_a_doubt_to_a_new_probe(visit, saved, verdict, photos, tmp_path, command):
    before = {path: path.read_bytes() for path in [*photos.iterdir(), verdict.folder / "files.csv"]}
    page = visit(verdict.report)
    page.select_option("#problem", "Doubtful label")
    assert names(page) == [f"{HOSTILE[0]}.png"]
    captions = page.locator("#cards figcaption").all_inner_texts()
    assert captions == ["this one", f"typical {HOSTILE[1]}", f"typical {HOSTILE[0]}"]
    page.click("#cards [data-action=relabel]")
    page.click("#relabel button.main")  # The suggested class is chosen already.
    page.select_option("#problem", "Copy")
    assert names(page) == ["90.png"] and page.locator("#cards svg").count() == 2
    page.click("#cards [data-action=drop]")

    page.click("[data-list=all]")
    page.select_option("#class", HOSTILE[2])
    page.click("#select-all")
    page.click(".toolbar [data-action=drop]")
    page.click("#confirm .main")
    expect(page.locator("#status")).to_have_text("0 kept, 31 dropped, 1 relabelled.")
    page.click("#undo")
    page.fill("#search", "Ü<SCR")
    page.click("#cards [data-action=relabel]")
    page.locator("#picker").get_by_text(HOSTILE[1]).click()
    page.reload()
    expect(page.locator("#status")).to_have_text("0 kept, 1 dropped, 2 relabelled.")

    with saved(page).open(encoding="utf-8-sig", newline="") as file:
        ours = list(csv.reader(file))
    with (verdict.folder / "files.csv").open(encoding="utf-8", newline="") as file:
        expected = list(csv.reader(file))
    expected[1][1], expected[3][1], expected[91][2] = HOSTILE[0], f"'{HOSTILE[1]}", "dropped"
    assert ours == expected and not any(cell.startswith(("=", "@")) for r in ours for cell in r)

    _, *words = shlex.split(page.inner_text("#saved code"))
    assert command(*words, "--steps", 1, "--backbone", "none", "-o", "again").exit_code == 0
    again = locascope.Verdict.load(tmp_path / "again")
    assert list(again.files.label[:3]) == [HOSTILE[0], HOSTILE[1], HOSTILE[1]]
    assert len(again.files) == 90 and "90.png" not in set(again.files.file)
    assert again.evidence["folds"] == 5  # A dropped row does not make the split the user's own.
    assert all(path.read_bytes() == content for path, content in before.items())

    page.goto(again.report.as_uri())
    expect(page.locator("#status")).to_have_text("0 kept, 0 dropped, 0 relabelled.")


def test_by_keyboard_alone_on_a_narrow_screen(visit, saved, verdict):
    page = visit(verdict.report, viewport={"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    for _ in range(30):
        if not page.locator(".card:focus").count():
            page.keyboard.press("Tab")
    for key in ("k", "ArrowRight", "Space", "ArrowDown", "Space", "d", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#status")).to_have_text("1 kept, 2 dropped, 0 relabelled.")
    for key in ("u", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#large .name")).to_have_text(names(page)[2])
    for key in ("r", "ArrowDown", "Enter", "Escape"):
        page.keyboard.press(key)
    expect(page.locator("#status")).to_have_text("1 kept, 0 dropped, 1 relabelled.")
    expect(page.locator("#cards .card:focus .name")).to_have_text(names(page)[2])
    page.keyboard.press("Shift+Tab")
    assert saved(page, "Enter").name == "reviewed.csv"


def test_selecting_the_undecided_spares_what_was_just_decided(visit, verdict):
    page = visit(verdict.report)
    page.click("[data-list=all]")
    page.select_option("#decision", "none")
    page.locator("#cards .facts").nth(1).click()
    page.locator("#cards .card").nth(3).focus()
    page.keyboard.press("d")
    page.click("#select-all")
    page.click(".toolbar [data-action=keep]")
    page.click("#confirm .main")
    expect(page.locator("#status")).to_have_text("90 kept, 1 dropped, 0 relabelled.")
    expect(page.locator("#cards .drop .name")).to_have_text("3.png")


def test_the_findings_need_no_script_and_follow_a_dark_screen(visit, verdict):
    page = visit(verdict.report, java_script_enabled=False, color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(23, 25, 28)"
    text = page.inner_text("body")
    assert verdict.opening.headline in text and "Reviewing files needs scripts" in text
    assert (
        all(check["title"] in text for check in verdict.checks) and "Save the table\n" not in text
    )


def test_past_its_pictures_it_says_so_and_lists_every_file(visit, photos, monkeypatch):
    monkeypatch.setattr(previews, "MOST_BYTES", 1500)
    found = locascope.inspect(photos, quick=True)
    page = visit(found.report)
    assert sorted(names(page)) == sorted(found.files.file[found.files.problems != ""])
    page.click("[data-list=all]")
    expect(page.locator("#limit")).to_contain_text("cannot hold every picture. Of these 91 files")


def test_windows_of_sounds_play_one_at_a_time_and_read_back(visit, saved, tmp_path):
    for number, sound in enumerate(np.random.default_rng(0).uniform(-1, 1, (12, 8000))):
        (folder := tmp_path / "sounds" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{number}.wav", sound, 8000)
    found = locascope.inspect(tmp_path / "sounds", window="0.5s", quick=True)
    page = visit(found.report)
    assert names(page)[0] == "a/0.wav@0-4000"
    play = "async sound => { await sound.play(); return sound.duration }"
    assert page.locator("#cards audio").first.evaluate(play) == pytest.approx(0.5, abs=0.15)
    sounds = page.locator("#cards audio")
    sounds.evaluate_all("sounds => sounds.forEach(sound => (sound.loop = true))")
    for number in (0, 1):
        sounds.nth(number).evaluate(play)
    assert sounds.evaluate_all("sounds => sounds.filter(sound => !sound.paused).length") == 1
    page.locator("#cards [data-action=drop]").first.click()
    table = saved(page)
    again = locascope.inspect(tmp_path / "sounds", window="0.5s", labels=table, quick=True).files
    keys = ["file", "start", "end", "label"]
    assert again[keys].to_numpy().tolist() == found.files[keys][1:].to_numpy().tolist()


def test_volumes_show_three_planes_and_targets_take_numbers(visit, saved, tmp_path):
    volumes = np.random.default_rng(0).normal(size=(30, 1, 12, 12, 12)).astype(np.float32)
    np.savez(path := tmp_path / "scans.npz", x=volumes, y=np.linspace(-1, 1, 30))
    page = visit(locascope.inspect(path, quick=True).report)
    image = page.locator("#cards svg image").first
    assert int(image.get_attribute("width")) == 3 * int(image.get_attribute("height"))
    page.locator("#cards [data-action=relabel]").first.click()
    page.keyboard.type("-2.5\n")
    again = locascope.inspect(path, labels=saved(page), quick=True).files
    assert again.iloc[:, 1].tolist() == pytest.approx([-2.5, *np.linspace(-1, 1, 30)[1:]])


def test_counter_examples_have_a_place_of_their_own(visit):
    table = confounded(400, 0.9)
    found = locascope.inspect(table)
    page = visit(found.report)
    page.click("[data-list=to_keep]")
    expect(page.locator("#page")).to_have_text("1 to 24 of 40")
    against = found.files.file[(table.site == "B") != (table.label == 1)]
    assert set(names(page)) <= set(against) and "attribute" not in " ".join(found.files.problems)
    assert "Usual in its class: site = " in page.locator(".card").first.inner_text()


def test_a_mark_is_outlined(visit, tmp_path, server):
    draw = marker("ruler", np.random.default_rng(1))
    images = [draw(x) if n % 6 == 1 else x for n, x in enumerate(scenes(240, side=64))]
    page = visit(locascope.inspect((np.stack(images), np.arange(240) % 3)).report)
    page.select_option("#problem", "Added mark")
    outlined, clean = page.locator("#cards .card").first, np.stack(scenes(240, side=64))
    row = int(outlined.get_attribute("data-row"))
    box = [float(outlined.locator("rect").get_attribute(k)) for k in ("y", "x", "height", "width")]
    ink = np.argwhere((np.asarray(images[row]) != clean[row]).any(2))
    assert ((ink >= box[:2]) & (ink <= np.add(box[:2], box[2:]))).all(1).mean() > 0.3
    page.click("[data-cause=mark] >> text=Drop them")
    expect(page.locator("#confirm")).to_contain_text("This will drop")


@pytest.mark.usefixtures("no_figures")
def test_an_audit_lists_the_models_mistakes(visit):
    images, labels = every_cue(60)
    labels[:2] = 1 - labels[:2]
    audit = locascope.audit(Reader("layout"), (images, labels), scrambles="none")
    page = visit(audit.report)
    assert page.locator("#cards .card").count() == 2
    assert "The model says" in page.locator(".card").first.inner_text()


def test_signals_in_memory_get_python_for_their_next_step(visit, saved):
    data = tones(40)
    page = visit(locascope.inspect(data, quick=True).report)
    page.locator("#cards [data-action=drop]").first.click()
    table = saved(page)
    assert page.inner_text("#saved code") == "locascope.probe(your_data, labels='reviewed.csv')"
    assert len(locascope.inspect(data, labels=table, quick=True).files) == 39
