"""Folders, files and their digests. A reader never sees half of a written file."""

import csv
import hashlib
import io
import json
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from locascope.support.errors import InputError


def cache_folder() -> Path:
    """Return where downloads and decoded data are kept."""
    if chosen := os.environ.get("LOCASCOPE_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "locascope"


def make_output_folder(folder: str | os.PathLike[str]) -> Path:
    path = Path(folder).expanduser()
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to the folder {path} ({error.strerror}). Choose another."
        ) from error
    return path


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder in the cache, whose disk is larger than /tmp often is."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".scratch-", dir=cache_folder())
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {cache_folder()} ({error.strerror}). "
            "Set LOCASCOPE_CACHE to a folder that you can write to."
        ) from error
    with scratch as folder:
        yield Path(folder).absolute()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that is synced and renamed to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp{path.suffix}")
    try:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, allow_nan=False) + "\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in (header, *rows))
    write_text(path, text.getvalue())


def read_user_text(path: Path) -> str:
    """Read a file in whichever encoding an editor or a spreadsheet saved it."""
    from charset_normalizer import from_path

    readings = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # Any bytes pass for Excel's code page, so Unicode comes first.
    return str(min(readings, key=lambda reading: reading.encoding == "cp1252", default=""))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def json_digest(value: Any) -> str:
    """Return the SHA-256 of a value's canonical JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
