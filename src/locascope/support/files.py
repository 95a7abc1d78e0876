"""Folders, files and their digests. A reader never sees half of a written file."""

import csv
import hashlib
import json
import os
import re
import shutil
import socket
import tempfile
import time
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

from locascope.support.errors import InputError

Outcome = TypeVar("Outcome")

_IS_WINDOWS = os.name == "nt"
_FORMULA = re.compile(r"'*[=+@\t\r-]")
_SIGNED = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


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


def foreign_file(path: Path) -> InputError:
    return InputError(
        f"{path} is there already, and locascope replaces only what it wrote itself. Move it, or "
        "choose another output."
    )


def check_not_read(output: Path | None, *sources: object) -> None:
    """Refuse to write over a file or folder that the command reads."""
    for source in (Path(str(source)).expanduser() for source in sources if source is not None):
        if output is not None and output.exists() and source.exists() and output.samefile(source):
            raise InputError(f"That would overwrite {source}. Choose another output.")


def is_alive(host: str, pid: int) -> bool:
    """Say False only of a process that is known to have ended."""
    try:
        if host == socket.gethostname() and os.name == "posix":
            os.kill(pid, 0)  # Sends nothing; fails if the process is gone.
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Have a disk error say where it was. One from a write does not know."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder in the cache, whose disk is larger than /tmp often is."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        for left in cache_folder().glob(".scratch-*@*@*"):  # By commands that were killed.
            if not is_alive(left.name.split("@")[1], int(left.name.split("@")[0][9:])):
                shutil.rmtree(left, ignore_errors=True)
        prefix = f".scratch-{os.getpid()}@{socket.gethostname()}@"
        scratch = tempfile.TemporaryDirectory(
            prefix=prefix, dir=cache_folder(), ignore_cleanup_errors=True
        )
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {cache_folder()} ({error.strerror}). "
            "Set LOCASCOPE_CACHE to a folder that you can write to."
        ) from error
    with scratch as folder, naming(cache_folder()):
        yield Path(folder).absolute()


def patiently(action: Callable[[], Outcome]) -> Outcome:
    """Windows refuses a file for the moment that another process reads or replaces it."""
    for _ in range(40 * _IS_WINDOWS):
        with suppress(PermissionError):
            return action()
        time.sleep(0.05)
    return action()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that is synced and renamed to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp{path.suffix}")
    try:
        with naming(path):
            yield temporary
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
        patiently(partial(temporary.replace, path))
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, allow_nan=False) + "\n")


def inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe.

    So does text that only looks as if it had been given one, so that `unescaped` is exact.
    """
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def unescaped(cell: str) -> str:
    """Undo `inert`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # The writer quotes only the line breaks that are in its terminator, so it gets both kinds.
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(
        map(inert, row) for row in (header, *rows)
    )
    write_text(path, "".join(f"{line[:-2]}\n" for line in lines))


def read_csv(path: Path) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows that `write_csv` was given, with every cell as text."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [list(map(unescaped, row)) for row in csv.reader(file)]
    return rows[0] if rows else [], rows[1:]


def read_json(path: Path) -> Any:
    return json.loads(patiently(path.read_bytes))


def json_digest(value: Any) -> str:
    """Return the SHA-256 of a value's canonical JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_arrays(path: Path, arrays: Mapping[str, Any], *, compressed: bool = True) -> None:
    import numpy as np

    with replacing(path) as temporary, temporary.open("wb") as file:
        (np.savez_compressed if compressed else np.savez)(file, **arrays)


def read_arrays(path: Path) -> dict[str, Any]:
    """Return nothing if the file is missing or damaged. The zip format checks its content."""
    import numpy as np

    faults = FileNotFoundError, ValueError, EOFError, TypeError, zipfile.BadZipFile, zlib.error
    with suppress(*faults), path.open("rb") as file:
        return dict(np.load(file))
    return {}
