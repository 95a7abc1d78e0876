import numpy as np
import pandas as pd
import pytest
from helpers import noise, save_image, scenes, tiny_data
from marks import marker
from models import rhythm, write_steps
from PIL import Image
from planted import framer

import locascope

pytestmark = pytest.mark.usefixtures("server")  # So that no backbone can be had.


def found_in(data, kind, **options):
    checks = locascope.inspect(data, **options).checks
    return [found for found in checks if (found["kind"], found["outcome"]) == (kind, "found")]


def in_three_classes(images):
    return np.stack(images), np.array(list("abc"))[np.arange(len(images)) % 3]


def tinted(count, strength):
    """(count, 16, 16, 3) noise, whose two classes take turns."""
    return (
        noise(count, (16, 16, 3)) // 2
        + np.uint8(np.arange(count) % 2 * strength)[:, None, None, None]
    )


def test_every_check_answers_and_clean_images_raise_no_alarm():
    checks = locascope.inspect(in_three_classes(scenes(240))).checks
    assert {found["outcome"] for found in checks} == {"clear", "not testable"}
    assert len({found["title"] for found in checks}) == 9


@pytest.mark.parametrize("kind", ["ruler", "ink", "frame"])
def test_a_mark_on_half_of_one_class_is_named_with_its_files(kind):
    images, random, marked = scenes(300, side=64), np.random.default_rng(1), range(1, 300, 6)
    change = framer(images[0], random) if kind == "frame" else marker(kind, random)
    data = in_three_classes([change(x) if n in marked else x for n, x in enumerate(images)])
    found = found_in(data, "region")[0]
    numbers = {int("".join(filter(str.isdigit, name))) for name in found["ids"]}
    assert found["classes"] == ["b"] and len(numbers ^ set(marked)) < 10


@pytest.mark.parametrize(("kind", "verb"), [("ruler", "is on"), ("frame", "surround")])
def test_the_class_that_lacks_a_mark_is_not_said_to_have_it(kind, verb):
    images, random, numbers = scenes(200, side=64), np.random.default_rng(1), np.arange(200)
    change = framer(images[0], random) if kind == "frame" else marker(kind, random)
    images = [change(x) if n % 2 and n < 160 else x for n, x in enumerate(images)]
    found = found_in((np.stack(images), np.array(list("ab"))[numbers % 2]), "region")[0]
    assert found["classes"] == ["b"] and 70 <= len(found["ids"]) <= 82
    assert f"{verb} {len(found['ids'])}% " in found["text"]


def test_stripes_are_no_frame_and_a_blank_corner_in_every_class_is_no_mark():
    random, images = np.random.default_rng(0), []
    for number, image in enumerate(scenes(240)):
        pixels = np.array(image)
        if number % 3 == 0:
            pixels[:] = random.integers(60, 256, (12, 1, 3)).repeat(4, 0)
        if number % 4 == 0:
            pixels[:6, :6] = 0
        images.append(pixels)
    assert not found_in(in_three_classes(images), "region")


def test_a_tint_everywhere_is_no_region_but_a_plain_background_is():
    tints = 30 * np.eye(3, dtype=np.uint8)
    images = [np.asarray(image) + tints[n % 3] for n, image in enumerate(scenes(240))]
    assert not found_in(in_three_classes(images), "region")
    random, outside = np.random.default_rng(0), np.hypot(*np.mgrid[-24:24, -24:24]) > 17
    for n, image in enumerate(images):
        image[outside] = 100 + tints[n % 3] // 3 + random.integers(8)
    (found,) = found_in(in_three_classes(images), "region")
    assert "background" in found["text"]


def test_a_subject_that_reaches_into_the_corner_cells_is_no_background():
    random, tints = np.random.default_rng(0), 60 * np.eye(3, dtype=np.uint8)
    (down, across), images = np.mgrid[-24:24, -24:24], []
    for n, image in enumerate(scenes(240)):
        lobes = np.cos(random.integers(3, 8) * np.arctan2(down, across) + 7 * random.random())
        inside = np.hypot(down, across) < random.uniform(19, 24) + 4 * lobes
        images.append((np.asarray(image) // 2 + tints[n % 3]) * inside[..., None])
    assert not found_in(in_three_classes(images), "region")


def test_metadata_names_the_fact_and_the_class_and_leaves_chance_alone(tmp_path):
    sides = np.random.default_rng(0).integers(20, 40, (300, 2))
    for n, image in enumerate(scenes(300)):
        for name, quality in (("fair", 90), ("telling", 90 - 10 * (n % 6 == 2))):
            path = tmp_path / name / "abc"[n % 3] / f"{n}.jpg"
            save_image(path, image.resize(tuple(sides[n])), quality=quality)
    assert not found_in(tmp_path / "fair", "metadata", quick=True)
    (found,) = found_in(tmp_path / "telling", "metadata", quick=True)
    assert (found["classes"], found["size"]) == (["c"], 0.5) and "JPEG tables" in found["text"]


def test_a_reduced_jpeg_keeps_its_true_size(tmp_path):
    for number, image in enumerate(scenes(4)):
        save_image(tmp_path / "ab"[number % 2] / f"{number}.jpg", image.resize((1296, 972)))
    assert "Resized from 972x1296 to 16x16" in " ".join(locascope.load_data(tmp_path, 16).notes)


def test_a_site_that_tells_the_label_is_found_and_random_columns_are_not(tmp_path):
    random, rows = np.random.default_rng(0), np.arange(200)
    for row, pixels in enumerate(tinted(200, 6)):
        save_image(tmp_path / f"{row}.png", pixels)
    table = pd.DataFrame({"file": [f"{row}.png" for row in rows], "label": rows % 2})
    table["site"] = np.where(rows % 2 ^ (random.random(200) < 0.1), "north", "south")
    table = table.assign(**{f"ward {n}": random.choice(list("xyz"), 200) for n in range(10)})
    inspection = locascope.inspect(tmp_path, labels=table)
    found = [s["details"]["column"] for s in inspection.shortcuts if s["kind"] == "attribute"]
    counts = {r["value"]: r["count"] for r in inspection.by_attribute if r["column"] == "site"}
    assert found == ["site"] and counts == table.site.value_counts().to_dict()


@pytest.mark.parametrize("lift", [0, 40])
def test_a_brighter_test_split_is_a_shift(lift):
    images, labels = tinted(240, 40), np.arange(240) % 2
    splits = {"train": (images[:160], labels[:160]), "test": (images[160:] + lift, labels[160:])}
    assert ["brighter" in found["text"] for found in found_in(splits, "shift")] == [True] * bool(
        lift
    )


def test_filters_from_the_training_images_make_no_shift():
    assert not any(found_in(tiny_data(60, 30, channels=channels), "shift") for channels in (1, 3))


def test_wrong_labels_rank_first_with_the_right_suggestion():
    truth = np.array(["dark", "light"])[np.arange(200) % 2]
    labels = np.r_[np.roll(truth[:12], 1), truth[12:]]
    first = locascope.inspect((tinted(200, 40), labels)).files.nlargest(12, "doubt").sort_index()
    assert list(first.index) == list(range(12)) and list(first.suggested) == list(truth[:12])
    assert first.problems.str.contains("labels").all()


def test_class_names_in_any_script_reach_the_report(tmp_path):
    for number, pixels in enumerate(noise(12)):
        save_image(tmp_path / ("猫", "كلب")[number % 2] / f"{number}.png", Image.fromarray(pixels))
    page = locascope.inspect(tmp_path, quick=True).report.read_text("utf-8")
    assert "猫" in page and "كلب" in page


def test_a_recording_is_doubted_whole_and_its_odd_windows_are_not(tmp_path):
    for row in range(24):
        kind = 1 if row == 0 else row % 2
        parts = [rhythm(kind ^ (part == 4), [row, part]) for part in range(10)]
        write_steps(
            tmp_path / "data" / "ab"[row % 2] / f"{row}.csv", np.concatenate(parts), list("xyz")
        )
    files = locascope.inspect(tmp_path / "data").files
    doubted = files.file[files.problems.str.contains("labels")]
    assert len(files) == 240 and doubted.tolist() == ["a/0.csv"] * 10
