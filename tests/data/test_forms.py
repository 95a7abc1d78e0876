"""One dataset in every form loads to the same images and labels."""

import gzip
import json
import shutil
import struct

import numpy as np
import pytest
import tifffile
import torch
import torchvision
from helpers import noise, parquet_bytes, save_image
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

from locascope import InputError, load_data

CLASSES = ["cat", "dog", "owl"]
X = {"train": noise(12, (8, 10, 3)), "test": noise(6, (8, 10, 3), seed=1)}
Y = {"train": np.repeat([0, 1, 2], 4), "test": np.repeat([0, 1, 2], 2)}
ROWS = [
    (split, i, x, CLASSES[y])
    for split in X
    for i, (x, y) in enumerate(zip(X[split], Y[split], strict=True))
]


def folders(root, names=("train", "test"), save=save_image, suffix="png"):
    for split, index, image, label in ROWS:
        (folder := root / names[split == "test"] / label).mkdir(parents=True, exist_ok=True)
        save(folder / f"{index:02}.{suffix}", image)
    return root


def archive(root, kind):
    folders(root / "outer" / "photos")
    return shutil.make_archive(root / "packed", kind, root / "outer")


def table(root, delimiter, name):
    lines = [delimiter.join(("file", "label", "split"))]
    for split, index, image, label in ROWS:
        save_image(root / "images" / f"{split}{index}.png", image)
        lines.append(delimiter.join((f"images/{split}{index}.png", label, split)))
    (root / name).write_text("\n".join(lines))
    return root / name


def table_for_each_split(root):
    for split, index, image, label in ROWS:
        save_image(root / split / f"{index}.png", image)
        with (root / f"{split}.csv").open("a") as file:
            file.write("id,species\n" * (index == 0) + f"{index},{label}\n")
    return root


def arrays(x=lambda v: v, y=lambda v: v, names=("x_{}", "y_{}")):
    return {names[0].format(s): x(X[s]) for s in X} | {names[1].format(s): y(Y[s]) for s in Y}


def npz(root, **options):
    np.savez_compressed(root / "d.npz", **arrays(**options))
    return root / "d.npz"


def npy(root):
    for name, values in arrays(names=("X_{}", "y_{}")).items():
        np.save(root / name, values)
    return root


def idx(root, opener, suffix):
    for name, values in arrays(names=("{}-images-idx4-ubyte", "{}-labels-idx1-ubyte")).items():
        with opener(root / f"{name.replace('test', 't10k')}{suffix}", "wb") as file:
            file.write(struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape))
            file.write(values.astype(np.uint8).tobytes())
    return root


def parquet(root):
    (root / "data").mkdir()
    for split in X:
        (root / "data" / f"{split}-00000-of-00001.parquet").write_bytes(
            parquet_bytes(X[split], Y[split], CLASSES)
        )
    return root


def tensors(split):
    return torch.from_numpy(X[split]).permute(0, 3, 1, 2) / 255, torch.from_numpy(Y[split])


class Stream(IterableDataset):
    def __init__(self, split):
        self.split = split

    def __iter__(self):
        pairs = zip(X[self.split], Y[self.split], strict=True)
        return ({"image": Image.fromarray(x), "label": y} for x, y in pairs)


FORMS = {
    "folders": folders,
    "folders in other cases": lambda root: folders(root, ("Training", "TEST")),
    "valid as test": lambda root: folders(root, ("train", "valid")),
    "16-bit tiff": lambda root: folders(
        root,
        save=lambda p, x: tifffile.imwrite(p, x * np.uint16(257), photometric="rgb"),
        suffix="tif",
    ),
    "npy for each image": lambda root: folders(root, save=np.save, suffix="npy"),
    "zip": lambda root: archive(root, "zip"),
    "tar": lambda root: archive(root, "gztar"),
    "csv": lambda root: table(root, ",", "labels.csv"),
    "tsv in its folder": lambda root: table(root, "\t", "labels.tsv").parent,
    "a table for each split": table_for_each_split,
    "keras npz": npz,
    "medmnist npz": lambda root: npz(
        root, y=lambda v: v[:, None], names=("{}_images", "{}_labels")
    ),
    "channels first": lambda root: npz(root, x=lambda v: v.transpose(0, 3, 1, 2)),
    "uint16": lambda root: npz(root, x=lambda v: v * np.uint16(257)),
    "int64": lambda root: npz(root, x=lambda v: v.astype(int)),
    "float to 1": lambda root: npz(root, x=lambda v: v / 255, y=lambda v: v.astype(float)),
    "float to 255": lambda root: npz(root, x=lambda v: v.astype(np.float32)),
    "float around 0": lambda root: npz(root, x=lambda v: v / 127.5 - 1),
    "one-hot": lambda root: npz(root, y=lambda v: np.eye(3)[v]),
    "strings": lambda root: npz(root, y=lambda v: np.array(CLASSES)[v]),
    "bytes": lambda root: npz(root, y=lambda v: np.array(CLASSES, "S")[v]),
    "objects": lambda root: npz(root, y=lambda v: np.array(CLASSES, object)[v]),
    "labels from 1": lambda root: npz(root, y=lambda v: v + 1),
    "npy": npy,
    "one npy of several": lambda root: npy(root) / "X_train.npy",
    "idx": lambda root: idx(root, open, ""),
    "gzipped idx": lambda root: idx(root, gzip.open, ".gz"),
    "parquet": parquet,
    "dict of arrays": lambda root: arrays(),
    "keras pairs": lambda root: tuple((X[s], Y[s]) for s in X),
    "tensors": lambda root: {s: tensors(s) for s in X},
    "lists": lambda root: {s: (list(X[s]), Y[s].tolist()) for s in X},
    "datasets": lambda root: {s: TensorDataset(*tensors(s)) for s in X},
    "loaders": lambda root: {s: DataLoader(TensorDataset(*tensors(s))) for s in X},
    "streams": lambda root: {s: Stream(s) for s in X},
    "image folders": lambda root: {
        s: torchvision.datasets.ImageFolder(folders(root) / s) for s in X
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_loads_the_same(tmp_path, form):
    source = FORMS[form](tmp_path)
    data = load_data(source, size=None)
    for name, split in data.splits.items():
        assert (split.images.dtype, split.labels.dtype) == (torch.uint8, torch.int64)
        assert np.array_equal(split.images.permute(0, 2, 3, 1), X[name])
        assert np.array_equal(split.labels, Y[name])
    assert data.classes in (CLASSES, ["0", "1", "2"], ["1", "2", "3"])
    assert load_data(source, size=4).fingerprint == load_data(arrays(), size=4).fingerprint


def test_a_hub_dataset(server, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    files = {f"data/{s}-00000.parquet": parquet_bytes(X[s], Y[s], CLASSES) for s in X}
    commit = "a" * 40
    info = {"id": "me/pets", "sha": commit, "siblings": [{"rfilename": name} for name in files]}
    tree = [
        {"type": "file", "path": n, "size": len(b), "oid": str(len(b))} for n, b in files.items()
    ]
    server.routes = {
        "/revision/main": [json.dumps(info).encode()],
        f"/tree/{commit}": [json.dumps(tree).encode()],
    }
    for name, body in files.items():
        server.routes[name] = [
            (200, body, len(body), {"ETag": f'"{len(body)}"', "X-Repo-Commit": commit})
        ]
    data = load_data("hf:me/pets", size=None)
    assert (data.classes, data.fingerprint) == (CLASSES, load_data(arrays(), size=None).fingerprint)
    server.routes = {}
    with pytest.raises(InputError, match="local copy"):
        load_data("hf:me/absent")


@pytest.mark.parametrize("shape", [(8, 8), (1, 8, 8), (8, 8, 2), (13, 8, 8), (8, 8, 13)])
def test_any_number_of_channels(shape):
    channels = int(np.prod(shape)) // 64
    assert load_data(noise(10, shape), 16, labels=np.arange(10) % 2).shape == (channels, 16, 16)


def test_a_validation_split_is_kept_apart(tmp_path):
    folders(tmp_path)
    save_image(tmp_path / "Val" / "owl" / "1.png", X["train"][0])
    assert {name: len(s) for name, s in load_data(tmp_path).splits.items()} == {
        "train": 12,
        "val": 1,
        "test": 6,
    }


def test_a_hidden_parquet_test_split_is_left_out(tmp_path):
    hidden = parquet(tmp_path) / "data" / "test-00000-of-00001.parquet"
    hidden.write_bytes(parquet_bytes(X["test"], [-1] * 6, CLASSES))
    data = load_data(tmp_path)
    assert len(data.train) + len(data.test) == 12
    assert "has no labels" in " ".join(data.notes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_train": Y["train"][:5]}, "12 images in 'x_train' but 5"),
        ({"x_train": X["train"].reshape(12, -1)}, "Reshape"),
        ({"y_test": np.r_[np.nan, Y["test"][1:]]}, r"x_test\[0\] is not a finite"),
        ({"x_test": np.full((6, 8, 10, 3), np.nan)}, r"x_test\[0\]: it holds NaN"),
    ],
)
def test_faulty_arrays_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        load_data(arrays() | changes)


@pytest.mark.parametrize("label", [1, 2, -1])
def test_numbers_as_class_names_can_be_targets_if_each_label_has_one(label, tmp_path):
    arrays = {"x_train": noise(2), "y_train": [0, label], "x_test": noise(1), "y_test": [0]}
    np.savez(path := tmp_path / "data.npz", **arrays, classes=["10", "20"])
    if label == 1:
        assert load_data(path, numeric=True).train.labels.tolist() == [[10], [20]]
    else:
        with pytest.raises(InputError, match="label"):
            load_data(path, numeric=True)
