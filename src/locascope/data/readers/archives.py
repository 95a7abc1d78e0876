"""Unpacking zip and tar files, within limits and only into the folder given."""

import errno
import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

from locascope.data.limits import check_expansion, check_room
from locascope.support.errors import InputError, describe

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_UTF8_FLAG = 0x800
_FAULTS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    OSError,  # gzip and bzip2 report damage so.
    EOFError,
    RuntimeError,  # A zip with a password.
    ValueError,
)


def is_archive(name: str) -> bool:
    return name.casefold().endswith(_SUFFIXES)


def bare_name(name: str) -> str:
    return name[: -max(len(suffix) for suffix in _SUFFIXES if name.casefold().endswith(suffix))]


def unpack(archive: Path, folder: Path) -> None:
    folder = folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        if archive.suffix.casefold() == ".zip":
            _unzip(archive, folder)
        else:
            _untar(archive, folder)
    except InputError:
        raise
    except _FAULTS as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(
                f"The disk of {folder.parent} filled while {archive} was unpacked. Make room, or "
                "set LOCASCOPE_CACHE to a larger disk."
            ) from error
        raise InputError(
            f"{archive} cannot be unpacked ({describe(error)}). Fetch it again, or unpack it "
            "yourself and give the folder."
        ) from error


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as packed:
        members = [member for member in packed.infolist() if not member.is_dir()]
        size = sum(member.file_size for member in members)
        check_expansion(archive, size)
        check_room(folder, size)
        for member in members:
            name = member.filename
            if not member.flag_bits & _UTF8_FLAG:
                with suppress(UnicodeError):  # macOS writes UTF-8 without saying so.
                    name = name.encode("cp437").decode()
            name = name.replace("\\", "/")
            if not name.endswith("/"):
                _write(packed.open(member), _place(folder, name))


def _untar(archive: Path, folder: Path) -> None:
    # Not TarFile.extract: before Python 3.11.4 nothing keeps that inside the folder.
    size = 0
    links: dict[Path, Path] = {}
    with tarfile.open(archive) as packed:
        for member in packed:
            path = _place(folder, member.name)
            links.pop(path, None)  # Of two entries with one name, the later counts.
            if member.isdir():
                path.mkdir(parents=True, exist_ok=True)
            elif member.issym():
                links[path] = _inside(folder, path.parent / member.linkname, member.name)
            elif member.islnk():
                original = _place(folder, member.linkname)
                if original != path:  # A file given to tar twice is stored as a link to itself.
                    size += original.stat().st_size
                    check_expansion(archive, size)
                    _write(original.open("rb"), path)
            elif content := packed.extractfile(member):
                size += member.size
                check_expansion(archive, size)
                _write(content, path)
    # Links come after every file and folder, so that nothing is written through one.
    for path in links:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path, original in links.items():
        path.symlink_to(os.path.relpath(original, path.parent))


def _place(folder: Path, name: str) -> Path:
    """Return where an entry belongs. As in tar and unzip, a leading "/" is dropped."""
    return _inside(folder, folder / name.lstrip("/"), name)


def _inside(folder: Path, path: Path, name: str) -> Path:
    path = Path(os.path.normpath(path))
    if not path.is_relative_to(folder):
        raise ValueError(f"{name!r} points outside the archive")
    return path


def _write(content: IO[bytes], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with content, path.open("wb") as file:
        shutil.copyfileobj(content, file)
