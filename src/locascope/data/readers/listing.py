"""The files of a folder, without the litter that operating systems and notebooks leave."""

import os
import string
from contextlib import suppress
from pathlib import Path

from locascope.support.ownership import without_outputs

DICOM_SUFFIXES = ("dcm", "dicom", "ima")
IMAGE_SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "png", "bmp", "gif", "tif", "tiff", "webp", "avif"),
    *("ppm", "pgm", "pbm", "pnm", "jp2", "tga", "npy"),
    *("heic", "heif", *DICOM_SUFFIXES),  # With an extra.
    *("exr", "jxl", "svg"),  # Unreadable, but not to be passed over.
}
SOUND_SUFFIXES = {
    *("wav", "flac", "ogg", "oga", "opus", "mp3", "aif", "aiff", "aifc"),
    *("au", "snd", "caf", "w64", "rf64", "sph", "nist", "voc"),
}
_CLINICAL_SUFFIXES = {"edf", "bdf", "hea"}
_SCAN_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".nrrd", ".nhdr", ".mha", ".mhd")
_SAMPLE_SUFFIXES = {*IMAGE_SUFFIXES, *SOUND_SUFFIXES, *_CLINICAL_SUFFIXES}
_LITTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _LITTER


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition("/")[2].rpartition(".")
    return suffix.casefold() if dot else ""


def stem_of(name: str) -> str:
    return name.removesuffix(".gz").rpartition("/")[2].rpartition(".")[0]


def is_scan(name: str) -> bool:
    """Say whether the name is that of a scan in one file, or of its header."""
    return name.casefold().endswith(_SCAN_SUFFIXES)


def is_dicom_name(name: str) -> bool:
    return suffix_of(name).strip(string.digits) in ("", *DICOM_SUFFIXES)


def is_image(name: str) -> bool:
    """Say whether the name is that of an image, a recording or a volume."""
    return suffix_of(name) in _SAMPLE_SUFFIXES or is_scan(name)


def images_among(root: Path, files: list[str]) -> list[str]:
    """Scanners export DICOM under names such as IM0001 or 1.2.840.7, so those are looked into."""

    def is_dicom(file: str) -> bool:
        if suffix_of(file).strip(string.digits) or file.upper().endswith("DICOMDIR"):
            return False
        with suppress(FileNotFoundError), (root / file).open("rb") as opened:
            return opened.read(132)[128:] == b"DICM"
        return False

    found = [file for file in files if is_image(file) or is_dicom(file)]
    # Other formats have headers called .hdr too.
    found = [f for f in found if suffix_of(f) != "hdr" or (root / f).with_suffix(".img").exists()]
    segments = {
        name for file in found if suffix_of(file) == "hea" for name in _segments(root, file)
    }
    found = [file for file in found if file not in segments] if segments else found
    # Pictures beside recordings or volumes are mostly previews, and the commoner kind is the data.
    others = [
        file
        for file in found
        if suffix_of(file) in (*SOUND_SUFFIXES, *_CLINICAL_SUFFIXES) or is_scan(file)
    ]
    return (
        others
        if 2 * len(others) >= len(found) or any(suffix_of(f) in _CLINICAL_SUFFIXES for f in others)
        else sorted(set(found) - set(others))
        if others
        else found
    )


def _segments(root: Path, header: str) -> list[str]:
    """Return the headers of the segments, if a WFDB record is in segments."""
    with suppress(OSError, IndexError):  # It is reported when it is opened.
        lines = (line.split() for line in os.fsdecode((root / header).read_bytes()).splitlines())
        names = [words[0] for words in lines if words and not words[0].startswith("#")]
        folder = "".join(header.rpartition("/")[:2])
        return [f"{folder}{name}.hea" for name in names[1:]] if "/" in names[0] else []
    return []


def list_files(root: Path) -> list[str]:
    """Return the sorted paths below `root`, relative and with "/". Links are followed."""
    files: list[str] = []
    rendered: list[str] = []

    def visit(folder: Path, prefix: str, above: frozenset[Path]) -> None:
        if (real := folder.resolve()) in above:
            return
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name == ".render.json":
                    rendered.append(prefix)
                if is_litter(entry.name):
                    continue
                if entry.is_dir():
                    visit(folder / entry.name, f"{prefix}{entry.name}/", above | {real})
                elif entry.is_file() or entry.is_symlink():
                    files.append(prefix + entry.name)

    visit(root, "", frozenset())
    # A rendering inside the data is no part of it, unless it is all that there is.
    others = [file for file in files if not file.startswith(tuple(rendered))] if rendered else files
    files = others if any(is_image(file) and "/" in file for file in others) else files
    return without_outputs(root, sorted(files))
