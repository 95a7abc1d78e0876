import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import probed, save_image, scenes, tiny_data, tiny_study
from PIL import ImageDraw, ImageOps
from planted import COPIES

import locascope
from locascope.data.loaded import Split

pytestmark = pytest.mark.usefixtures("server")  # So that no backbone can be had.

CHANGES = COPIES | {
    "rotated": lambda image, random: image.rotate(random.uniform(5, 15), 3),
    "padded": lambda image, random: ImageOps.expand(image, 6),
}


def copies_among(images):
    found = locascope.inspect((images, np.arange(len(images)) % 2), quick=True).copies
    return sorted([int("".join(filter(str.isdigit, i))) for i in copy["ids"]] for copy in found)


@pytest.mark.parametrize("kind", CHANGES)
def test_near_copies_are_found_and_nothing_else(kind):
    random, images = np.random.default_rng(0), scenes(80)
    images += [CHANGES[kind](image, random) for image in images[:10]]
    found, planted = copies_among(images), [[n, 80 + n] for n in range(10)]
    assert all(pair in planted for pair in found) and len(found) >= 10 - (kind == "rotated")


def test_pieces_of_one_weave_are_not_copies():
    random = np.random.default_rng(0)
    cloth = np.tile(random.integers(200, size=(6, 6)), (10, 10))
    pieces = [
        cloth[y : y + 32, x : x + 32] + random.integers(20, size=(32, 32))
        for y, x in random.integers(6, size=(100, 2))
    ]
    assert not copies_among(np.uint8(pieces)[..., None])


def test_forms_that_are_filled_in_differently_are_not_copies():
    random, forms = np.random.default_rng(0), []
    for _ in range(60):
        draw = ImageDraw.Draw(form := scenes(1, side=256)[0].point(lambda _: 255))
        for top in range(16, 240, 32):
            draw.rectangle((16, top, 240, top + 24), outline="black", width=2)
            draw.text((24, top + 4), str(random.integers(10**12)), "black", font_size=14)
        forms.append(form)
    assert not copies_among(forms)


@pytest.fixture
def frames(tmp_path):
    """Scenes with random labels, and five frames of each."""
    random = np.random.default_rng(0)
    for scene, image in enumerate(scenes(60)):
        label = random.choice(["a", "b"])
        for frame in range(5):
            save_image(
                tmp_path / "frames" / label / f"{scene}-{frame}.png", COPIES["frame"](image, random)
            )
    return tmp_path / "frames"


def scenes_on_both_sides(data):
    train, test = ({name.split("-")[0] for name in s.ids} for s in (data.train, data.test))
    return len(train & test)


def test_leaked_random_labels_are_inconclusive(frames):
    verdict = probed(frames, steps=1, load={"group": "none"}, draws=True)
    assert verdict.structure == "inconclusive"
    (leak,) = (found for found in verdict.shortcuts if found["kind"] == "duplicates")
    assert leak["details"]["score_with_leak"] > 0.9 > 0.7 > leak["details"]["score_without_leak"]
    page = verdict.report.read_text()
    assert page.index("near copy") < page.index("Inconclusive")


def test_a_made_split_keeps_near_copies_together(frames):
    assert scenes_on_both_sides(locascope.load_data(frames, group="none")) == 0


@pytest.mark.usefixtures("no_figures")
def test_a_given_split_is_kept_with_a_word_and_its_cure_is_clean(frames, command, tmp_path):
    table = locascope.inspect(frames, quick=True).files[["file", "label"]]
    sides = np.where(table.file.str.endswith("0.png"), "test", "train")
    table.assign(split=sides, site="here").to_csv(given := tmp_path / "given.csv", index=False)
    options = "inspect", frames, "--quick", "--fail-on", "duplicates", "--json", "--labels"
    first = command(*options, given, "--leak-free", "--table", "clean.csv")
    assert (first.exit_code, len(json.loads(first.stdout)["leaked"])) == (1, 60)
    again = command(*options, "clean.csv")
    assert (again.exit_code, json.loads(again.stdout)["leaked"]) == (0, [])
    clean = pd.read_csv(tmp_path / "clean.csv")
    assert clean.query("split == 'test'").label.nunique() == 2 and set(clean.site) == {"here"}
    assert clean.partner.str.partition("-")[0].equals(clean.file.str.partition("-")[0])

    settings = {"data": frames, "load": {"labels": given, "size": 8}, "scrambles": "none"}
    assert "have a copy or near copy" in tiny_study(**settings).run("kept").report.read_text()
    assert scenes_on_both_sides(tiny_study(**settings, leak_free=True).loaded("new").data) == 0


def test_inspect_names_a_class_whose_test_images_are_all_copies(command, tmp_path):
    for number, image in enumerate(scenes(24)):
        save_image(
            tmp_path
            / "d"
            / ("train", "train", "test")[number % 3]
            / "ab"[number % 2]
            / f"{number}.png",
            image,
        )
    shutil.rmtree(tmp_path / "d/test/b")
    shutil.copytree(tmp_path / "d/train/b", tmp_path / "d/test/b")
    shutil.copy(tmp_path / "d/train/a/0.png", tmp_path / "d/train/b/odd.png")
    text = " ".join(command("inspect", "d", "--quick").stdout.split())
    assert "every test image of b" in text
    assert "have a copy with another label" in text


def test_no_copy_crosses_from_validation_to_test_either():
    data = tiny_data()
    data = replace(data, val=Split(data.test.images[:1], data.test.labels[:1]))
    splits = locascope.inspect(data, quick=True, leak_free=True).files.set_index("file").split
    assert splits["test[0]"] == splits["val[0]"] == "train" and splits["test[1]"] == "test"
