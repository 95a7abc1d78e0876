import os
import threading
import unicodedata
import zipfile

import pytest
import torchvision
from helpers import noise, save_classes, save_image

from locascope import InputError, load_data
from locascope.data import cache, limits, parallel


def test_litter_is_neither_class_nor_image(tmp_path):
    save_classes(tmp_path)
    for name in (
        ".DS_Store",
        "cat/.DS_Store",
        "cat/._1.jpg",
        "dog/Thumbs.db",
        "__MACOSX/cat/._1.png",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"\0\5\26\7")
    for name in (".ipynb_checkpoints/1.png", "cat/.ipynb_checkpoints/1.png"):
        save_image(tmp_path / name, noise(1)[0])
    data = load_data(tmp_path)
    assert (data.classes, len(data.train) + len(data.test)) == (["cat", "dog"], 10)


def test_a_class_absent_from_test_shifts_no_label(tmp_path):
    save_classes(tmp_path / "train", ("a", "b", "c"))
    save_classes(tmp_path / "test", ("a", "C"), each=1)
    assert load_data(tmp_path).test.labels.tolist() == [0, 2]


def test_two_image_folders_with_different_classes_shift_no_label(tmp_path):
    train = torchvision.datasets.ImageFolder(save_classes(tmp_path / "x", ("a", "b", "c")))
    test = torchvision.datasets.ImageFolder(save_classes(tmp_path / "y", ("a", "c"), each=1))
    assert load_data(train, test=test).test.labels.tolist() == [0, 2]


@pytest.mark.parametrize(
    "classes",
    [
        ("2", "10", "100"),
        ("-1", "0.5", "2"),
        ("day 9", "day 10"),
        ("car", "train", "truck"),
        ("café au lait", "猫"),
    ],
)
def test_class_names_and_their_order(tmp_path, classes):
    save_classes(tmp_path, [unicodedata.normalize("NFD", name) for name in classes])
    assert load_data(tmp_path).classes == list(classes)


def test_unlabelled_test_images_are_left_out_and_said_so(tmp_path):
    save_classes(tmp_path / "train")
    save_classes(tmp_path / "test", ["images"], seed=1)
    data = load_data(tmp_path)
    assert (data.classes, len(data.train) + len(data.test)) == (["cat", "dog"], 10)
    assert "in no class folder" in " ".join(data.notes)


def test_splits_inside_classes(tmp_path):
    save_classes(tmp_path, ("a/train", "a/test", "b/train", "b/test"), each=3)
    data = load_data(tmp_path)
    assert (data.classes, len(data.train), len(data.test)) == (["a", "b"], 6, 6)


def test_links_are_followed_but_not_in_circles(tmp_path):
    save_classes(tmp_path / "data", ["a"])
    (tmp_path / "data" / "b").symlink_to(save_classes(tmp_path / "far", ["b"], seed=1) / "b")
    (tmp_path / "data" / "a" / "loop").symlink_to(tmp_path / "data")
    assert len(load_data(tmp_path / "data").train) == 8


@pytest.mark.parametrize(
    ("classes", "message"),
    [([], "holds no images"), (["a"], "only the class 'a'"), (["."], "no class folders")],
)
def test_too_few_classes(tmp_path, classes, message):
    with pytest.raises(InputError, match=message):
        load_data(save_classes(tmp_path, classes))


def test_the_cache_is_used_until_a_file_changes(tmp_path, monkeypatch):
    builds, build = [], cache.build
    monkeypatch.setattr(cache, "build", lambda *given: builds.append(1) or build(*given))
    path = save_classes(tmp_path) / "cat" / "0.png"
    fingerprint = (first := load_data(tmp_path)).fingerprint
    first.train.images.zero_()
    assert (load_data(tmp_path).fingerprint, len(builds)) == (fingerprint, 1)
    before = path.stat()
    save_image(path, noise(1, seed=9)[0])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # As `cp -p` would.
    assert load_data(tmp_path).fingerprint != fingerprint
    path.unlink()
    assert len((data := load_data(tmp_path)).train) + len(data.test) == 9
    (folder,) = (cache.cache_folder() / "data").iterdir()
    (folder / "data.json").write_text("{")
    assert load_data(tmp_path).fingerprint == data.fingerprint


def test_threads_keep_the_order(monkeypatch):
    monkeypatch.setattr(parallel, "_WORTH_A_THREAD", 0)
    monkeypatch.setattr(parallel.torch, "get_num_threads", lambda: 2)
    pairs = list(parallel.in_parallel(lambda n: (-n, threading.get_ident()), range(500)))
    assert [outcome for outcome, _ in pairs] == [-n for n in range(500)]
    assert len({thread for _, thread in pairs}) > 1


def test_limits_on_expansion_and_total_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", 10**6)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("a/1.bmp", bytes(2 * 10**6))
    with pytest.raises(InputError, match="unpack it yourself"):
        load_data(tmp_path / "a.zip")
    with pytest.raises(InputError, match=r"over the limit of 1\.0 TB"):
        load_data(save_classes(tmp_path / "b"), size=500_000)
