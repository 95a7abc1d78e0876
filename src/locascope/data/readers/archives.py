"""Unpacking zip and tar files, within limits and only into the folder given."""

import shutil
import tarfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from locascope.data.limits import check_expansion, check_room
from locascope.errors import InputError, describe

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_UTF8_FLAG = 0x800


def is_archive(name: str) -> bool:
    return name.casefold().endswith(_SUFFIXES)


def unpack(archive: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    try:
        if archive.suffix.casefold() == ".zip":
            _unzip(archive, folder)
        else:
            _untar(archive, folder)
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, RuntimeError) as error:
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
            parts = name.replace("\\", "/").split("/")
            if not parts[-1]:
                continue
            target = folder.joinpath(*parts)
            if not target.resolve().is_relative_to(folder.resolve()):
                raise zipfile.BadZipFile(f"{name!r} points outside the archive")
            target.parent.mkdir(parents=True, exist_ok=True)
            with packed.open(member) as source, target.open("wb") as file:
                shutil.copyfileobj(source, file)


def _untar(archive: Path, folder: Path) -> None:
    size = 0
    with tarfile.open(archive) as packed:
        for member in packed:
            size += member.size
            check_expansion(archive, size)
            packed.extract(member, folder, set_attrs=False, filter="data")
