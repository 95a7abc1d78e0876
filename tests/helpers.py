"""Small datasets and studies that several test modules use."""

import io
import json
import os
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from PIL import Image

import locascope
from locascope.data.loaded import Data, Split
from locascope.learners import resnet
from locascope.learners.backbone import backbone_from
from locascope.probing.probe import Request, run_probe
from locascope.support.seeds import seeded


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


def random_resnet(network=None):
    """The usual backbone, with the weights of this network or with random ones."""
    import timm

    with seeded("random backbone"):
        weights = (network or timm.create_model("resnet18", zero_init_last=False)).state_dict()
    return backbone_from(resnet.NAME, weights, torch.device("cpu"))


def scenes(count, seed=0, side=48):
    """Random pictures with both shapes and detail."""
    random = np.random.default_rng(seed)

    def layer(cells):
        coarse = random.integers(256, size=(cells, cells, 3), dtype=np.uint8)
        return np.asarray(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))

    return [
        Image.fromarray((0.55 * layer(5) + 0.3 * layer(12)).astype(np.uint8)) for _ in range(count)
    ]


def tones(count, length=64, noise=0.5, seed=0):
    """Signals whose pitch is the class, and the classes."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 2
    phases = np.arange(length) * (0.3 + 0.6 * labels[:, None]) + random.uniform(0, 7, (count, 1))
    return np.sin(phases) + random.normal(0, noise, phases.shape), labels


def voices(people, length=128):
    """Signals that tell only who made them."""
    random = np.random.default_rng(0)
    pitches = random.uniform(0.2, 3, (people.max() + 1, 2, 1))[people]
    waves = np.sin(np.arange(length) * pitches + random.uniform(0, 7, pitches.shape)).mean(1)
    return 0.4 * waves + random.normal(0, 0.08, waves.shape)


def table_of(signals, **columns):
    return pd.DataFrame(signals.round(4)).add_prefix("t").join(pd.DataFrame(columns))


def confounded(count, agreement, seed=0):
    """Faint tones, and a loud hum at site B, which goes with the class so often."""
    (signals, labels), random = tones(count, noise=2.2, seed=seed), np.random.default_rng([seed, 1])
    sites = labels ^ (random.permutation(count) >= agreement * count)
    hum = 3 * np.sin(np.arange(64) * np.pi / 2 + random.uniform(0, 7, (count, 1)))
    return table_of(signals + sites[:, None] * hum, label=labels, site=np.array(list("AB"))[sites])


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
