"""One dataset, written as people write them, comes back or is refused with the way in."""

import io
import json
import random
import re
import shutil
import sys
import tarfile

import datasets
import numpy as np
import pandas as pd
import pillow_heif
import pydicom
import pytest
import torch
import torchvision
from helpers import noise, png_bytes, save_classes, save_image
from PIL import Image

from locascope import InputError, load_data
from locascope.data.decoding.decode import decode

CLASSES = ["cat", "dog", "owl"]
# An image's one grey level is its number, so that whatever is read can be checked.
TRUTH = {n: (CLASSES[n % 3], "test" if n >= 18 else "train") for n in range(24)}


def flat(number):
    return np.full((8, 8, 3), number, np.uint8)


def read(source, **options):
    data = load_data(source, None, **options)
    found = [
        (image.max().item(), (data.classes[label], name))
        for name, split in data.splits.items()
        for image, label in zip(split.images, split.labels, strict=True)
    ]
    assert len(dict(found)) == len(found)
    return dict(found)


def write_table(path, rows, rng):
    frame = pd.DataFrame(rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    match rng.choice(["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "txt"]):
        case "csv" | "tsv" as kind:
            frame.to_csv(
                f"{path}.{kind}", sep={"csv": rng.choice(",;"), "tsv": "\t"}[kind], index=False
            )
        case "jsonl" | "json" as kind:
            frame.to_json(f"{path}.{kind}", orient="records", lines=kind == "jsonl")
        case "parquet":
            frame.to_parquet(f"{path}.parquet")
        case "xlsx":
            frame.to_excel(f"{path}.xlsx", index=False)
        case "txt":
            frame.to_csv(f"{path}.txt", sep=rng.choice(" \t"), index=False, header=False)


def write_randomly(root, rng):
    """Choose apart where the labels are, where the split is, and what else lies around."""
    labels_in = rng.choice(["folders", "names", "table", "sidecars", "folders and a table"])
    split_in = (
        rng.choice(["folders", "lists", "table"])
        if labels_in != "folders and a table"
        else "folders"
    )
    called = {
        "train": rng.choice(["train", "Training", "train0"]),
        "test": rng.choice(["test", "dev", "val", "test1"]),
    }
    masks, files = rng.choice([None, None, "beside", "apart"]), {}
    for number, (label, split) in TRUTH.items():
        in_class = labels_in == "folders" or (
            labels_in == "folders and a table" and split == "train"
        )
        folder = (
            "/".join([called[split]] * (split_in == "folders") + [label] * in_class) or "images"
        )
        stem = f"{label}.{number}" if labels_in == "names" else f"p{number}"
        files[number] = f"{folder}/{stem}.png"
        save_image(root / files[number], flat(number))
        if labels_in == "sidecars":
            (root / folder / f"{stem}.cls").write_text(label)
        if masks:
            save_image(
                root / (f"{folder}/{stem}_mask.png" if masks == "beside" else f"masks/{stem}.png"),
                flat(255),
            )
    column = rng.choice(["file_name", "image", "path"])
    rows = {n: {column: files[n], "label": label} for n, (label, _) in TRUTH.items()}
    if labels_in == "table":
        write_table(root / "labels", list(rows.values()), rng)
    if labels_in == "folders and a table":
        write_table(root / f"{called['test']}_labels", list(rows.values())[18:], rng)
    if split_in == "table":
        write_table(
            root / "splits", [{column: files[n], "split": s} for n, (_, s) in TRUTH.items()], rng
        )
    for split in called if split_in == "lists" else ():
        (root / f"{called[split]}.txt").write_text(
            "\n".join(files[n] for n in TRUTH if TRUTH[n][1] == split)
        )
    (root / "README.txt").write_text("Pets, by Anon.\nSee the licence.")


@pytest.mark.parametrize("seed", range(120))
def test_random_layouts_come_back(tmp_path, seed):
    write_randomly(root := tmp_path / "data", rng := random.Random(seed))
    assert (
        read(shutil.make_archive(tmp_path / "a", "zip", root) if rng.random() < 0.2 else root)
        == TRUTH
    )


def test_archives_of_one_name_in_two_splits(tmp_path):
    for number, (label, split) in TRUTH.items():
        save_image(
            tmp_path / "loose" / split / label / f"{number % 6}{number // 6 % 3}.png", flat(number)
        )
    for folder in (tmp_path / "loose").glob("*/*"):
        shutil.make_archive(tmp_path / "data" / folder.parent.name / folder.name, "zip", folder)
    assert read(tmp_path / "data") == TRUTH


@pytest.mark.parametrize("suffix", ["cls", "json", None])
def test_webdataset_shards(tmp_path, suffix):
    for number, (label, split) in TRUTH.items():
        (tmp_path / split).mkdir(exist_ok=True)
        parts = {
            "png": png_bytes(flat(number)),
            "cls": label.encode(),
            "json": json.dumps({"label": label}).encode(),
        }
        with tarfile.open(tmp_path / split / f"{number % 2:06}.tar", "a") as shard:
            for kind in filter(None, ("png", suffix)):
                (member := tarfile.TarInfo(f"{number}.{kind}")).size = len(parts[kind])
                shard.addfile(member, io.BytesIO(parts[kind]))
    if suffix:
        assert read(tmp_path) == TRUTH
    else:
        with pytest.raises(InputError, match="do not look like classes"):
            load_data(tmp_path)


def hub_split(numbers, hidden=False):
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=CLASSES))
    images = [{"bytes": png_bytes(flat(n)), "path": None} for n in numbers]
    return datasets.Dataset.from_dict(
        {"image": images, "label": [-1 if hidden else n % 3 for n in numbers]}, features
    )


def test_what_the_datasets_library_holds_and_writes(tmp_path):
    whole = datasets.DatasetDict(
        train=hub_split(range(18)), dev=hub_split(range(18, 24)), test=hub_split([99], True)
    )
    whole.save_to_disk(tmp_path / "saved")
    for name, split in whole.items():
        split.to_parquet(tmp_path / "hub" / "data" / f"{name}-00000-of-00001.parquet")
    save_classes(tmp_path / "hub", ["assets", "figures"], each=3)
    assert read(whole) == read(tmp_path / "saved") == read(tmp_path / "hub") == TRUTH


@pytest.mark.parametrize(
    "word", ["train", "training", "valid", "dev", "eval", "evaluation", "test-1", "my_train2"]
)
def test_split_names_are_the_hubs(word):
    from datasets.data_files import SPLIT_KEYWORDS

    from locascope.data.source import split_named

    (theirs,) = (
        str(s)
        for s, keys in SPLIT_KEYWORDS.items()
        if set(keys) & set(re.split(r"[-._ 0-9]", word))
    )
    assert split_named(word) == theirs.replace("validation", "val")


@pytest.mark.parametrize("blank", ["", "-1", "?"])
def test_hidden_labels_in_a_table(tmp_path, blank):
    for number in TRUTH:
        save_image(tmp_path / f"{number}.png", flat(number))
    rows = (
        f"{n}.png,{label if split == 'train' else blank},{split}"
        for n, (label, split) in TRUTH.items()
    )
    (tmp_path / "all.csv").write_text("\n".join(["file,label,split", *rows]))
    assert {n: label for n, (label, _) in read(tmp_path).items()} == {
        n: TRUTH[n][0] for n in range(18)
    }


def test_minus_one_is_a_class_only_where_it_can_be():
    signs = {
        "x_train": noise(8),
        "y_train": [-1, 1] * 4,
        "x_test": noise(2, seed=1),
        "y_test": [-1, -1],
    }
    assert len(load_data(signs).test) == 2
    with pytest.raises(InputError, match="label -1 beside the classes 0 to 2.*--classes"):
        load_data(partly := (noise(12), np.arange(12) % 4 - 1))
    assert load_data(partly, numeric=False).classes[0] == "-1"


def test_a_class_may_be_called_mask(tmp_path):
    for seed, name in enumerate(["mask", "no_mask"]):
        save_classes(tmp_path, [name], seed=seed)
    assert load_data(tmp_path).classes == ["mask", "no_mask"]


@pytest.mark.parametrize(
    ("folders", "doubt"),
    [
        (["images_001", "images_002"], "places to store files"),
        (["part1", "part2"], "places to store files"),
        (["train", "test1", "extra"], "splits"),
        (["raw/a", "raw/b", "augmented/a", "augmented/b"], "versions of one set"),
    ],
)
def test_folders_that_are_no_classes_stop_and_can_be_insisted_on(tmp_path, command, folders, doubt):
    root = save_classes(tmp_path / "d", folders)
    with pytest.raises(InputError, match=f"look like {doubt}.*--labels folders"):
        load_data(root)
    assert set(load_data(root, labels="folders").classes) == {
        name.split("/")[0] for name in folders
    }
    assert "now lists every image" in command("inspect", root, "--table", "t.csv").stderr
    table = pd.read_csv(tmp_path / "t.csv")
    table.assign(
        label=["=x", "-1"] * (len(table) // 2) + ["=x"] * (len(table) % 2), split="train"
    ).to_csv(tmp_path / "t.csv", index=False)
    assert (
        command("inspect", root, "--quick", "--labels", "t.csv", "--table", "u.csv").exit_code == 0
    )
    first, again = (load_data(root, labels=tmp_path / name) for name in ("t.csv", "u.csv"))
    assert again.classes == first.classes == ["-1", "=x"] and set(again.test.ids) == set(
        first.test.ids
    )


def test_a_split_by_numbers_that_name_no_image_is_not_passed_over(tmp_path):
    (save_classes(tmp_path) / "train_test_split.txt").write_text(
        "".join(f"{n + 500} {n % 2}\n" for n in range(10))
    )
    with pytest.raises(InputError, match="looks like a split"):
        load_data(tmp_path)


@pytest.mark.parametrize(
    ("delimiter", "cells"),
    [
        (",", ['"1,200.50"', "950", '"2,000,000"']),
        (";", ["1.200,50", "950", "2.000.000"]),
        (";", ["1\u00a0200,5", "950", "2\u00a0000\u00a0000"]),
        (",", ["1'200.5", "950", "2'000'000"]),
    ],
)
def test_thousands_separators(tmp_path, delimiter, cells):
    for number in range(3):
        save_image(tmp_path / f"{number}.png", flat(number))
    rows = [f"file{delimiter}price", *(f"{n}.png{delimiter}{cell}" for n, cell in enumerate(cells))]
    (tmp_path / "t.csv").write_text("\n".join(rows), encoding="utf-8")
    data = load_data(tmp_path)
    assert sorted(torch.cat([data.train.labels, data.test.labels])[:, 0].tolist()) == [
        950,
        1200.5,
        2e6,
    ]


def test_a_non_breaking_space_makes_no_class():
    assert load_data((noise(6), ["red oak", "red\u00a0oak", "elm\u200b"] * 2)).classes == [
        "elm",
        "red oak",
    ]


def test_joined_image_folders_agree_by_name(tmp_path):
    for number, (label, _) in TRUTH.items():
        save_image(
            tmp_path / str(label == "owl" or number > 20) / label / f"{number}.png", flat(number)
        )
    joined = torch.utils.data.ConcatDataset(
        [torchvision.datasets.ImageFolder(f) for f in sorted(tmp_path.iterdir())]
    )
    for source in (joined, torch.utils.data.Subset(joined, range(2, 24))):
        assert all(label == TRUTH[n][0] for n, (label, _) in read(source).items())


def save_dicom(path, pixels, interpretation, **tags):
    (scan := pydicom.Dataset()).set_pixel_data(pixels, interpretation, 12)
    scan.update({"SOPClassUID": pydicom.uid.CTImageStorage, **tags})
    path.parent.mkdir(exist_ok=True)
    scan.save_as(path, enforce_file_format=True)


def test_dicom_is_rescaled_and_turned_right_way_round(tmp_path):
    values = np.arange(64, dtype=np.uint16).reshape(8, 8) * 60
    save_dicom(tmp_path / "plain.dcm", values, "MONOCHROME2")
    save_dicom(tmp_path / "inverted.dcm", 4095 - values, "MONOCHROME1")
    save_dicom(
        tmp_path / "scaled.dcm",
        values // 2 + 500,
        "MONOCHROME2",
        RescaleSlope=2,
        RescaleIntercept=-1000,
    )
    for name in ("plain", "inverted", "scaled"):
        assert np.array_equal(decode(tmp_path / f"{name}.dcm").values[..., 0], values)


def test_heic_is_read_or_its_extra_is_named(tmp_path, monkeypatch):
    pillow_heif.from_pillow(Image.new("RGB", (64, 64), (200, 40, 40))).save(
        path := save_classes(tmp_path) / "cat" / "a.HEIC"
    )
    assert np.abs(decode(path).values.astype(int) - [200, 40, 40]).max() < 6
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match="pip install pillow-heif"):
        load_data(tmp_path, skip_unreadable=True)


@pytest.mark.parametrize("splits", [("train", "val"), ("train", "val", "test"), ("",)])
def test_the_table_of_inspect_reads_back_as_the_same_data(tmp_path, command, splits):
    for seed, split in enumerate(splits):
        save_classes(tmp_path / "d" / split, seed=seed)
    command("inspect", "d", "--quick", "--table", "t.csv")
    first, again = load_data("d"), load_data("d", labels="t.csv")
    assert again.fingerprint == first.fingerprint and list(again.splits) == list(first.splits)


def test_a_test_list_alone_does_not_hide_the_other_labels(tmp_path):
    for number in TRUTH:
        save_image(tmp_path / "images" / f"{number}.png", flat(number))
    for name, numbers in (("learning", range(18)), ("test", range(18, 24))):
        (tmp_path / f"{name}.txt").write_text("".join(f"{n}.png {TRUTH[n][0]}\n" for n in numbers))
    with pytest.raises(InputError, match="several tables of labels"):
        load_data(tmp_path)
    (tmp_path / "learning.txt").rename(tmp_path / "trainval.txt")
    assert read(tmp_path) == TRUTH
