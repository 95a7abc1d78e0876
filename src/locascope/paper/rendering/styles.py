"""The paintings that stylized images take their style from."""

import itertools
import json
import os
import tarfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from locascope.data.decoding.decode import decode, quiet_decoders
from locascope.data.download import DownloadError, download_path, hub_endpoint
from locascope.data.fitting import fitted
from locascope.data.readers.archives import is_archive, unpack
from locascope.data.readers.listing import is_image, list_files, suffix_of
from locascope.paper.rendering.adain import Size
from locascope.support.errors import InputError, describe
from locascope.support.files import file_digest, json_digest, scratch_folder

COLLECTION = "Mitsua/art-museums-pd-440k"
REVISION = "fba945da78b36262eb9272067197cc28d06cffbf"

_COLLECTION_SIZE = 500
_TEST_EVERY = 5


@dataclass(frozen=True)
class Paintings:
    """Two disjoint sets. They are told apart by content, so file names change nothing."""

    train: list[Path]
    test: list[Path]
    digest: str

    def for_split(self, split: str) -> list[Path]:
        return self.train if split == "train" else self.test


def find_paintings(styles: str | os.PathLike[str] | None) -> Paintings:
    """Take a folder or an archive of images, or by default a public-domain collection."""
    folder = _default_collection() if styles is None else Path(styles).expanduser()
    if folder.is_file() and is_archive(folder.name):
        folder = _unpacked(folder)
    if not folder.is_dir():
        raise InputError(f"There is no folder of styles {str(folder)!r}. Give a folder of images.")
    files = (folder / name for name in list_files(folder) if is_image(name))
    by_digest = dict(sorted((file_digest(file), file) for file in files))
    if len(by_digest) < 2:
        raise InputError(
            f"{folder} holds {len(by_digest)} different images. Give at least two, since training "
            "and test images take different paintings."
        )
    paths = list(by_digest.values())
    train = [path for index, path in enumerate(paths) if index % _TEST_EVERY]
    return Paintings(train, paths[::_TEST_EVERY], json_digest(list(by_digest)))


def read_paintings(paths: list[Path], size: Size) -> Tensor:
    """Return float (N, 3, *size) from 0 to 1."""
    paintings = []
    for path in paths:
        try:
            with quiet_decoders():
                pixels = decode(path, 8 * max(size)).values
        except Exception as error:  # Decoders raise all kinds on damaged files.
            raise InputError(
                f"Cannot read the style {path} ({describe(error)}). Remove it."
            ) from error
        white = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else max(pixels.max(), 1)
        planes = fitted(pixels, size, "resize")[[0, 1, 2] if pixels.shape[2] >= 3 else [0, 0, 0]]
        paintings.append(torch.from_numpy((planes / white).astype(np.float32)).nan_to_num())
    return torch.stack(paintings)


def _unpacked(archive: Path) -> Path:
    folder = download_path(f"styles-{file_digest(archive)[:16]}")
    if not folder.is_dir():
        with scratch_folder() as scratch:
            unpack(archive, scratch / "styles")
            folder.parent.mkdir(exist_ok=True)
            (scratch / "styles").rename(folder)
    return folder


def _default_collection() -> Path:
    """Fetch the first images of the collection's first shard, and none of the rest."""
    if (folder := download_path(f"paintings-{REVISION[:12]}")).is_dir():
        return folder
    import requests
    import urllib3

    with scratch_folder() as scratch:
        (fetched := scratch / "paintings").mkdir()
        try:
            listing = f"{hub_endpoint()}/api/datasets/{COLLECTION}/tree/{REVISION}?recursive=true"
            (answer := requests.get(listing, timeout=30)).raise_for_status()
            shard = min(f["path"] for f in json.loads(answer.content) if f["path"].endswith(".tar"))
            url = f"{hub_endpoint()}/datasets/{COLLECTION}/resolve/{REVISION}/{shard}"
            with requests.get(url, stream=True, timeout=30) as response:
                response.raise_for_status()
                with tarfile.open(fileobj=response.raw, mode="r|") as stream:
                    _keep_images(stream, fetched)
        except (
            OSError,
            ValueError,
            TypeError,
            tarfile.TarError,
            urllib3.exceptions.HTTPError,
        ) as error:
            raise DownloadError(
                f"The default paintings, hf:{COLLECTION}, could not be fetched "
                f"({type(error).__name__}). Give a folder of your own with --styles (styles "
                "under [render])."
            ) from error
        folder.parent.mkdir(exist_ok=True)
        fetched.rename(folder)
    return folder


def _keep_images(stream: tarfile.TarFile, folder: Path) -> None:
    images = (member for member in stream if member.isfile() and is_image(member.name))
    for number, member in enumerate(itertools.islice(images, _COLLECTION_SIZE)):
        if (content := stream.extractfile(member)) is not None:
            (folder / f"{number:04}.{suffix_of(member.name)}").write_bytes(content.read())
