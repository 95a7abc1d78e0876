"""Decoding once: datasets are kept under the name of their files' sizes and times."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from locascope.data.build import build
from locascope.data.dataset import Data
from locascope.data.options import LoadOptions
from locascope.data.source import Located, Source
from locascope.data.store import open_stored
from locascope.support.files import cache_folder, json_digest, naming, scratch_folder

_DECODING = 3  # Raise it whenever the same files would decode to something else.


def load_cached(origin: str, located: Located, options: LoadOptions, name: str) -> Data:
    """`origin` names the place. An older cache of that place is removed."""
    prefix = json_digest([origin, asdict(options)])[:16]
    folder = cache_folder() / "data" / f"{prefix}-{_stamp(located.files)}"
    with suppress(OSError, ValueError, EOFError):
        return open_stored(folder, name)
    shutil.rmtree(folder, ignore_errors=True)
    with scratch_folder() as scratch:
        (fresh := scratch / "data").mkdir()
        build(located.read(), options, fresh)
        folder.parent.mkdir(exist_ok=True)
        with suppress(OSError):  # Another process got there first, with the same content.
            fresh.rename(folder)
    for outdated in set(folder.parent.glob(f"{prefix}-*")) - {folder}:
        shutil.rmtree(outdated, ignore_errors=True)
    return open_stored(folder, name)


def load_uncached(source: Source, options: LoadOptions, name: str) -> Data:
    """For objects in memory, whose changes cannot be noticed. The maps outlive their files."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, naming(Path(folder)):
        build(source, options, Path(folder))
        return open_stored(Path(folder), name)


def _stamp(files: Sequence[str]) -> str:
    digest = hashlib.sha256(str(_DECODING).encode())
    for file in files:
        try:
            status = os.stat(file)  # noqa: PTH116 - a Path for each file would double the time.
            state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        except OSError:
            state = "missing"
        digest.update(f"{file} {state}\n".encode(errors="surrogateescape"))
    return digest.hexdigest()[:16]
