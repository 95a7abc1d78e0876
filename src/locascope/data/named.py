"""The datasets that are known by name: their sizes, where they come from, and their checksums."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from locascope.data.decoding.decode import decode
from locascope.data.download import DownloadError, download, download_path, has_digest, hub_endpoint
from locascope.data.loaded import Data, Outline, Split
from locascope.data.options import LoadOptions
from locascope.data.readers.cifar import CIFAR10_CLASSES, CIFAR10_DIGESTS, content_digest

OUTLINES = {
    "cifar10": Outline("cifar10", (3, 32, 32), 50_000, 10_000, 10),
    "cifar100": Outline("cifar100", (3, 32, 32), 50_000, 10_000, 100),
}

ARCHIVE_SITE = "https://www.cs.toronto.edu/~kriz"
ARCHIVES = {
    "cifar10": (
        "cifar-10-binary.tar.gz",
        "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    ),
    "cifar100": (
        "cifar-100-binary.tar.gz",
        "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
    ),
}
_HUB_FOLDER = "datasets/uoft-cs/cifar10/resolve/0b2714987fa478483af9968de7c934580d0bb9a2/plain_text"


def fetch_named(name: str) -> Path:
    """Return a verified local copy: from the Hub if it can be, since that is much faster."""
    archive, sha256 = ARCHIVES[name]
    failures = []
    if name == "cifar10" and not download_path(archive).exists():
        try:
            _fetch_parquet("train")
            return _fetch_parquet("test").parent
        except DownloadError as error:
            failures.append(str(error))
    try:
        return download(f"{ARCHIVE_SITE}/{archive}", archive, has_digest(sha256))
    except DownloadError as error:
        raise DownloadError(
            f"{name} could not be downloaded. {' '.join([*failures, str(error)])} If you have a "
            f"copy, give its path in place of {name!r} (--data PATH): the archive, its binary "
            "or Python folder, or an .npz with x_train, y_train, x_test and y_test."
        ) from error


def recognised(data: Data) -> Data:
    """Name CIFAR-10 by its content, whatever form it came in."""
    outline = replace(data.outline, name="cifar10")
    if data.is_cifar or data.has_tags or outline != OUTLINES["cifar10"]:
        return data
    if _digest(data.test) != CIFAR10_DIGESTS["test"]:
        return data
    return replace(data, name="cifar10", classes=CIFAR10_CLASSES, is_cifar=True, notes=())


def _digest(split: Split) -> str:
    return content_digest(split.images.numpy(), split.labels.tolist())


def _fetch_parquet(split: str) -> Path:
    from locascope.data.readers.parquet import read_parquet

    def is_intact(path: Path) -> bool:
        # The Hub's row order may differ from the archive's, so the checksum is of the content.
        try:
            samples = read_parquet(path.parent, [path.name], LoadOptions()).samples
            images = (np.moveaxis(decode(sample.content).values, 2, 0) for sample in samples)
            digest = content_digest(images, (int(np.ravel(sample.label)[0]) for sample in samples))
        except (ValueError, OSError):
            return False
        return digest == CIFAR10_DIGESTS[split]

    file = f"{split}-00000-of-00001.parquet"
    return download(f"{hub_endpoint()}/{_HUB_FOLDER}/{file}", f"cifar10/{file}", is_intact)
