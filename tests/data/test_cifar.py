import hashlib
import pickle
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
from helpers import Trap, noise, parquet_bytes, save_cifar
from PIL import Image

from locascope import InputError, load_data
from locascope.data import named
from locascope.data.download import download_path
from locascope.data.readers.cifar import CIFAR10_CLASSES, CIFAR10_DIGESTS, content_digest

IMAGES, LABELS = noise(24, (3, 32, 32)), np.arange(24) % 10
ARCHIVE = "cifar-10-binary.tar.gz"


def assert_is_ours(data):
    assert (data.name, data.classes, data.is_cifar) == ("cifar10", CIFAR10_CLASSES, True)
    assert np.array_equal(np.concatenate([data.train.images, data.test.images]), IMAGES)
    assert data.test.labels.tolist() == LABELS[20:].tolist()


@pytest.fixture
def archive(tmp_path, monkeypatch):
    save_cifar(tmp_path / "in" / "cifar-10-batches-bin", IMAGES, LABELS, binary=True)
    path = Path(shutil.make_archive(tmp_path / "cifar-10-binary", "gztar", tmp_path / "in"))
    monkeypatch.setitem(
        named.ARCHIVES, "cifar10", (ARCHIVE, hashlib.sha256(path.read_bytes()).hexdigest())
    )
    return path


def test_the_archive_and_the_binary_folder(archive):
    for path in (archive, archive.parent / "in", archive.parent / "in" / "cifar-10-batches-bin"):
        assert_is_ours(load_data(path))


@pytest.mark.parametrize("protocol", [2, 3, 5])
def test_the_python_folder(tmp_path, protocol):
    assert_is_ours(
        load_data(save_cifar(tmp_path / "py", IMAGES, LABELS, binary=False, protocol=protocol))
    )


def test_cifar100_takes_the_fine_labels(tmp_path):
    rows = np.column_stack([LABELS * 0 + 1, LABELS * 9, IMAGES.reshape(24, -1)]).astype(np.uint8)
    rows[:20].tofile(tmp_path / "train.bin")
    rows[20:].tofile(tmp_path / "test.bin")
    (tmp_path / "fine_label_names.txt").write_text("\n".join(f"c{n}" for n in range(100)))
    data = load_data(tmp_path)
    assert (data.name, data.classes[99], data.test.labels.tolist()) == (
        "cifar100",
        "c99",
        [0, 9, 18, 27],
    )
    assert np.array_equal(data.test.images, IMAGES[20:])


def test_pickled_code_is_never_run(tmp_path):
    folder = save_cifar(tmp_path / "py", IMAGES, LABELS, binary=False)
    (folder / "test_batch").write_bytes(pickle.dumps({b"data": Trap(tmp_path / "sprung")}))
    np.savez(tmp_path / "d.npz", images=IMAGES, labels=np.array([Trap(tmp_path / "sprung")] * 24))
    for path in (folder, tmp_path / "d.npz"):
        with pytest.raises(InputError, match="may not run code"):
            load_data(path)
    assert not (tmp_path / "sprung").exists()


def test_a_cut_download_is_tried_again_and_then_cached(server, archive):
    body = archive.read_bytes()
    server.routes[ARCHIVE] = [(200, body[:1000], len(body), {}), body]
    assert_is_ours(load_data("cifar10"))
    asked = len(server.requests)
    assert load_data("cifar10", size=16).shape == (3, 16, 16)
    assert len(server.requests) == asked


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"<html>Service unavailable</html>", "fail the checksum"),
        ((503, b"", 0, {}), "status 503"),
        ((200, b"start", 9999, {}), "cut the connection"),
    ],
)
def test_a_bad_download_leaves_nothing_and_says_how_to_use_a_copy(server, answer, cause):
    server.routes = {ARCHIVE: [answer], ".parquet": [answer]}
    with pytest.raises(InputError, match=f"{cause}.*--data PATH"):
        load_data("cifar10")
    assert not [path for path in download_path("").rglob("*") if path.is_file()]


def test_offline(server, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(named, "ARCHIVE_SITE", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(InputError, match="could not be reached.*--data PATH"):
            load_data("cifar100")


def test_the_hub_comes_first_and_is_checked_by_content(server, monkeypatch):
    for split, part in (("train", slice(20)), ("test", slice(20, None))):
        monkeypatch.setitem(
            CIFAR10_DIGESTS, split, content_digest(IMAGES[part][::-1], LABELS[part][::-1])
        )
        body = parquet_bytes(
            IMAGES[part].transpose(0, 2, 3, 1), LABELS[part], CIFAR10_CLASSES, "img"
        )
        server.routes[f"{split}-00000-of-00001.parquet"] = [body]
    assert_is_ours(load_data("cifar10"))
    assert len(server.requests) == 2


def test_the_real_images_have_the_pinned_digest(real_data):
    sheets = [
        np.asarray(Image.open(path)) for path in sorted(real_data.glob("cifar10/test-*.webp"))
    ]
    images = np.stack(sheets).reshape(-1, 50, 32, 50, 32, 3).transpose(0, 1, 3, 5, 2, 4)
    labels = map(int, "".join((real_data / "cifar10/test-labels.txt").read_text().split()))
    assert content_digest(images.reshape(-1, 3, 32, 32), labels) == CIFAR10_DIGESTS["test"]


@pytest.mark.parametrize("form", ["name", "batches", "arrays", "parquet"])
def test_labels_given_apart_are_never_silently_ignored(form, tmp_path):
    np.save(labels := tmp_path / "other.npy", LABELS[::-1])
    if form == "batches":
        save_cifar(tmp_path / form, IMAGES, LABELS, binary=True)
    else:
        (tmp_path / form).mkdir()
    if form == "arrays":
        np.save(tmp_path / form / "images.npy", IMAGES)
        np.save(tmp_path / form / "labels.npy", LABELS)
    if form == "parquet":
        content = parquet_bytes(noise(4), [0, 1, 0, 1], ["a", "b"])
        (tmp_path / form / "train.parquet").write_bytes(content)
    with pytest.raises(InputError, match="holds its own labels"):
        load_data("cifar10" if form == "name" else tmp_path / form, labels=labels)
