"""Small datasets and studies that several test modules use."""

import io
import json
import os
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from PIL import Image

import locascope
from locascope.data.loaded import Data, Split
from locascope.probing.probe import Request, run_probe


def noise(count, shape=(8, 8, 3), seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, *shape), dtype=np.uint8)


def tiny_data(train=96, test=48, side=8, channels=3):
    """Noise whose brightness tells three classes apart."""
    labels = torch.arange(train + test) % 3
    images = torch.from_numpy(noise(train + test, (channels, side, side)) // 2)
    images += (60 * labels[:, None, None, None]).byte()
    splits = Split(images[:train], labels[:train]), Split(images[train:], labels[train:])
    return Data(name="tiny", train=splits[0], test=splits[1], classes=["a", "b", "c"])


def probed(data, output=None, *, load=None, **request):
    """A probe that downloads nothing and draws nothing."""
    settings = {"backbone": None, "device": "cpu", "draws": False, "load": load or {}}
    return run_probe(data, output, Request(**settings | request))


def scenes(count, seed=0, side=48):
    """Random pictures with both shapes and detail."""
    random = np.random.default_rng(seed)

    def layer(cells):
        coarse = random.integers(256, size=(cells, cells, 3), dtype=np.uint8)
        return np.asarray(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))

    return [
        Image.fromarray((0.55 * layer(5) + 0.3 * layer(12)).astype(np.uint8)) for _ in range(count)
    ]


def tiny_study(**changes):
    settings = {
        "data": tiny_data(),
        "networks": ["three-conv", "shallow-fc"],
        "scrambles": ["none", "td1", "full"],
        "width": 0.002,
        "recipe": {"epochs": 2, "batch_size": 16, "precision": "float32"},
    }
    return locascope.Study(**settings | changes)


def save_npz(path, data):
    arrays = {}
    for name, split in data.splits.items():
        arrays |= {f"x_{name}": split.images.numpy(), f"y_{name}": split.labels.numpy()}
    np.savez(path, **arrays)
    return path


def save_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def save_classes(root, classes=("cat", "dog"), each=5, seed=0):
    for number, pixels in enumerate(noise(len(classes) * each, seed=seed)):
        save_image(root / classes[number // each] / f"{number}.png", pixels)
    return root


def png_bytes(pixels):
    Image.fromarray(pixels).save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


def parquet_bytes(images, labels, classes, column="image"):
    pictures = [{"bytes": png_bytes(image), "path": None} for image in images]
    features = {"label": {"names": classes, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table({column: pictures, "label": list(map(int, labels))}, metadata=metadata)
    pq.write_table(table, content := io.BytesIO())
    return content.getvalue()


def save_cifar(folder, images, labels, *, binary, protocol=3):
    """Write six batches of (N, 3, 32, 32) images in one of the authors' layouts."""
    folder.mkdir(parents=True)
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    for name, rows, ys in zip(names, np.split(images, 6), np.split(labels, 6), strict=True):
        rows = rows.reshape(len(rows), -1)
        if binary:
            np.column_stack([ys.astype(np.uint8), rows]).tofile(folder / f"{name}.bin")
        else:
            batch = {b"data": rows, b"labels": ys.tolist()}
            (folder / name).write_bytes(pickle.dumps(batch, protocol))
    return folder


class Trap:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def numbers_in(folder):
    """Return every number that a study's finished runs hold, by run."""
    results = {p.parent.name: json.loads(p.read_text()) for p in folder.glob("runs/*/result.json")}
    keys = ("value", "also_tested", "train_loss", "test_metric")
    return {name: [result[key] for key in keys] for name, result in results.items()}
