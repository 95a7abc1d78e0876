import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import save_image, tiny_data
from locascope.probing.plan import Plan
from locascope.shortcuts.copies import find_copies
from locascope.shortcuts.finding import Labelled
from locascope.shortcuts.metadata import metadata_shortcuts
from locascope.shortcuts.regions import examine_regions
from locascope.shortcuts.search import leak_free_splits, search_copies
from PIL import Image
from planted import COPIES, framer, marker

import locascope
from locascope.data.loaded import Record, Split
from locascope.probing.probe import Request, run_probe

pytestmark = pytest.mark.usefixtures("server")  # So that no backbone can be had.


def scenes(count, seed=0):
    """Random pictures with both shapes and detail."""
    random = np.random.default_rng(seed)

    def layer(side):
        coarse = random.integers(256, size=(side, side, 3), dtype=np.uint8)
        return np.asarray(Image.fromarray(coarse).resize((48, 48), Image.Resampling.BICUBIC))

    return [
        Image.fromarray((0.55 * layer(5) + 0.3 * layer(12)).astype(np.uint8)) for _ in range(count)
    ]


def stacked(images):
    return torch.from_numpy(np.stack([image.resize((48, 48)) for image in images])).permute(
        0, 3, 1, 2
    )


def labelled(images, facts=lambda row: {}):
    records = [Record(str(row), **facts(row)) for row in range(len(images))]
    split = Split(stacked(images), torch.arange(len(images)) % 3, records)
    return Labelled(split, ["a", "b", "c"], np.arange(len(images)))


@pytest.mark.parametrize("kind", COPIES)
def test_near_copies_are_found_and_nothing_else(kind):
    random, images = np.random.default_rng(0), scenes(80)
    copies = find_copies(stacked(images + [COPIES[kind](image, random) for image in images[:10]]))
    assert sorted(map(tuple, copies.pairs.tolist())) == [(n, 80 + n) for n in range(10)]


def test_pieces_of_one_weave_are_not_copies():
    random = np.random.default_rng(0)
    cloth = np.tile(random.integers(200, size=(6, 6)), (10, 10))
    pieces = [
        cloth[y : y + 32, x : x + 32] + random.integers(20, size=(32, 32))
        for y, x in random.integers(6, size=(100, 2))
    ]
    assert not len(find_copies(torch.tensor(np.array(pieces), dtype=torch.uint8)[:, None]).pairs)


@pytest.mark.parametrize("maker", [marker, framer])
def test_a_mark_on_half_of_one_class_is_named_with_its_files(maker):
    images = scenes(360)
    change, marked = maker(images[0], np.random.default_rng(1)), range(1, 360, 6)
    (found,) = examine_regions(
        labelled([change(x) if n in marked else x for n, x in enumerate(images)])
    ).shortcuts
    assert (found.kind, found.classes) == ("region", ["b"]) and found.interval[
        0
    ] < 0.5 < found.interval[1]
    assert len(set(found.ids) ^ set(map(str, marked))) < 8


def test_a_tint_everywhere_is_no_region_but_a_plain_background_is():
    tints = 30 * np.eye(3, dtype=np.uint8)
    images = [np.asarray(image) + tints[n % 3] for n, image in enumerate(scenes(240))]
    everywhere = examine_regions(labelled(list(map(Image.fromarray, images))))
    assert everywhere.shortcuts == [] and everywhere.recalls.mean() > 0.45
    random, outside = np.random.default_rng(0), np.hypot(*np.mgrid[-24:24, -24:24]) > 17
    for n, image in enumerate(images):
        image[outside] = 100 + tints[n % 3] // 3 + random.integers(8)
    (found,) = examine_regions(labelled(list(map(Image.fromarray, images)))).shortcuts
    assert "background" in found.text


def test_a_subject_that_reaches_into_the_corner_cells_is_no_background(monkeypatch):
    random, tints = np.random.default_rng(0), 60 * np.eye(3, dtype=np.uint8)
    down, across = np.mgrid[-24:24, -24:24]
    images = []
    for n, image in enumerate(scenes(240)):
        lobes = np.cos(random.integers(3, 8) * np.arctan2(down, across) + 7 * random.random())
        inside = np.hypot(down, across) < random.uniform(19, 24) + 4 * lobes
        images.append(Image.fromarray((np.asarray(image) // 2 + tints[n % 3]) * inside[..., None]))

    def is_blamed():
        return any("background" in s.text for s in examine_regions(labelled(images)).shortcuts)

    assert not is_blamed()
    monkeypatch.setattr("locascope.shortcuts.regions._TIP", 4)  # The whole corner cells.
    assert is_blamed()


def test_metadata_names_the_fact_and_the_class_and_leaves_chance_alone():
    images, sizes = scenes(1) * 300, np.random.default_rng(0).integers(100, 500, (300, 2))
    assert (
        metadata_shortcuts(
            labelled(images, lambda n: {"height": sizes[n, 0], "width": sizes[n, 1]})
        )
        == []
    )
    (found,) = metadata_shortcuts(
        labelled(images, lambda n: {"height": sizes[n, 0], "tables": "xy"[n % 6 == 2]})
    )
    assert (found.classes, found.details["properties"], found.size) == (["c"], ["JPEG tables"], 0.5)


def test_a_reduced_jpeg_keeps_its_true_size(tmp_path):
    for number, image in enumerate(scenes(4)):
        save_image(tmp_path / "ab"[number % 2] / f"{number}.jpg", image.resize((1296, 972)))
    assert "Resized from 972x1296 to 16x16" in locascope.load_data(tmp_path, 16).notes[0]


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


def test_leaked_random_labels_are_inconclusive(frames):
    verdict = run_probe(frames, None, Request(), Plan(size=(48, 48), train=300, epochs=1))
    assert verdict.structure == "inconclusive"
    (leak,) = verdict.shortcuts
    assert leak["details"]["score_with_leak"] > 0.9 > 0.7 > leak["details"]["score_without_leak"]
    page = verdict.report.read_text()
    assert page.index("near copy") < page.index("Inconclusive")


def test_the_split_without_the_leak_as_a_table_and_for_a_study(frames, command, tmp_path):
    def scenes_on_both_sides(data):
        train, test = ({name.split("-")[0] for name in s.ids} for s in (data.train, data.test))
        return len(train & test)

    facts = json.loads(
        command("inspect", frames, "--json", "--leak-free", "--table", "t.csv").stdout
    )
    usual = locascope.load_data(frames)
    assert sorted(facts["leaked"]) == sorted(usual.test.ids) and len(facts["copies"]) == 60
    assert (
        facts["shortcuts"][0]["kind"] == "duplicates"
        and "could not be had" in facts["thoroughness"]
    )
    assert next(csv.reader((tmp_path / "t.csv").read_text().splitlines())) == [
        "file",
        "label",
        "split",
        "group",
    ]
    tabled = locascope.load_data(frames, labels=tmp_path / "t.csv")
    studied = locascope.Study(data=frames, leak_free=True).dataset
    assert (
        [scenes_on_both_sides(data) for data in (tabled, studied)]
        == [0, 0]
        < [scenes_on_both_sides(usual)]
    )
    assert sorted(tabled.test.ids) == sorted(studied.test.ids)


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
    assert (
        "every test image of b" in text and "test/b/1.png" in text and "exact copies only" in text
    )
    assert "the labels differ, such as train/a/0.png, train/b/odd.png" in text


def test_no_copy_crosses_from_validation_to_test_either():
    data = tiny_data()
    data = replace(data, val=Split(data.test.images[:1], data.test.labels[:1]))
    search = search_copies(data, quick=True)
    moved = leak_free_splits(data, search) != search.splits
    assert sorted(np.array(search.data.images.ids)[moved]) == ["test[0]", "val[0]"]
