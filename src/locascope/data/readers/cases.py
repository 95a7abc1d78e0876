"""Folders that are one sample: the slices of a DICOM series, or the contrasts of a case."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from locascope.data.account import Entry, left_out
from locascope.data.decoding import dicom, scans
from locascope.data.decoding.decoded import Decoded
from locascope.data.readers.listing import is_dicom_name, is_scan, stem_of
from locascope.data.source import natural_key, plain_text, split_named, words_of
from locascope.support.errors import InputError
from locascope.support.text import listed

_LEAST_SLICES, _LEAST_FOLDERS, _LOOKED_AT, _MOST_CONTRASTS = 8, 4, 8, 16
_MOST_SCOUT_SLICES = 3
_SCOUT = re.compile(r"(?i)scout|locali[sz]er|topogram")


@dataclass(frozen=True)
class Samples:
    """The files or folders that are one sample each. A case has the paths of its `contrasts`."""

    paths: list[str]
    contrasts: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    account: list[Entry] = field(default_factory=list)

    def content_of(self, root: Path, path: str) -> Any:
        """Return what `decode` takes for it."""
        if (contrasts := self.contrasts.get(path)) is None:
            return f"{root}/{path}"
        if lacking := [name for name, own in contrasts.items() if own is None]:
            return LookupError(f"it lacks {listed(lacking)}, which the other cases have")
        return partial(_read_case, {name: root / str(own) for name, own in contrasts.items()})


def scans_among(root: Path, files: list[str], axes: int | None) -> Samples:
    """Take each folder of a DICOM series for one volume, and leave out scouts."""
    series, notes = _series_among(root, files, axes), []
    if series:
        notes.append("Each folder of a DICOM series is one volume (--axes 2 takes the slices).")
    elif not all(map(is_scan, files)):
        return Samples(files)
    scouts = {path for path in series or files if _SCOUT.search(path.rpartition("/")[2])}
    if max(series.values(), default=0) >= _LEAST_SLICES:
        scouts |= {folder for folder, count in series.items() if count <= _MOST_SCOUT_SLICES}
    if not (paths := [path for path in series or files if path not in scouts]):
        return Samples(list(series or files), notes=notes)
    named = list(map(plain_text, sorted(scouts)))
    return Samples(
        paths,
        notes=notes,
        account=left_out("files", "as scouts or as too short for a volume", named),
    )


def cases_among(found: Samples, known: Sequence[str] = ()) -> Samples:
    """Join the scans of each folder, if the folders hold the same few contrasts, or the `known`."""
    folders = defaultdict(list)
    for path in found.paths if found.notes or all(map(is_scan, found.paths)) else ():
        folders[path.rpartition("/")[0]].append(path)
    named = {folder: _contrasts_of(paths) for folder, paths in folders.items()}
    counts = Counter(name for own in named.values() for name in own)
    usual = sorted((name for name in counts if counts[name] > len(named) / 2), key=natural_key)
    # scan1 and scan2 count the samples of a class, but T1 and T2 are contrasts.
    are_counted = all(re.fullmatch(r"\d+", re.sub(r"^\D{2,}|^[^t\d]", "", name)) for name in usual)
    if set(known) & set(counts):
        usual = list(known)
    elif (
        len(named) < _LEAST_FOLDERS
        or "" in named
        or not 1 < len(usual) <= _MOST_CONTRASTS
        or are_counted
        or any(map(split_named, usual))
        or sum(counts[name] for name in usual) < len(found.paths) / 2
    ):
        return found
    contrasts = {folder: {name: own.get(name) for name in usual} for folder, own in named.items()}
    used = {path for own in contrasts.values() for path in own.values()}
    others = [plain_text(path) for path in found.paths if path not in used]
    account = found.account + left_out("files", "as contrasts that most cases lack", others)
    note = f"Each case's folder is one sample, with the channels {listed(usual, 8)}."
    return Samples(list(named), contrasts, [*found.notes, note], account)


def _contrasts_of(paths: list[str]) -> dict[str, str]:
    """Name each scan by the words that neither its folders nor all its siblings have."""
    words = {path: words_of(stem_of(path) if is_scan(path) else Path(path).name) for path in paths}
    shared = set(words_of(paths[0].rpartition("/")[0]))
    if len(paths) > 1:
        shared |= set.intersection(*map(set, words.values()))
    return {" ".join(w for w in own if w not in shared): path for path, own in words.items()}


def _read_case(paths: Mapping[str, Path]) -> Decoded:
    parts = {
        name: dicom.read_series(path) if path.is_dir() else scans.read_scan(path)
        for name, path in paths.items()
    }
    return scans.decoded(scans.as_channels(parts))


def _series_among(root: Path, files: list[str], axes: int | None) -> dict[str, int]:
    """Count the files of each folder, if most are in stacks of slices or `axes` says so."""
    if axes in (1, 2) or not all(map(is_dicom_name, files)):
        return {}
    folders = defaultdict(list)
    for file in sorted(files, key=natural_key):
        folders[file.rpartition("/")[0]].append(file)
    if "" in folders or len(folders) < (1 if axes == 3 else _LEAST_FOLDERS):
        return {}
    # Files are drawn and not folders, so that scouts count for little.
    drawn = [file.rpartition("/")[0] for file in files[:: -(-len(files) // _LOOKED_AT)]]
    stacks = sum(_is_stack(root, folders[folder], axes) for folder in drawn)
    return {folder: len(own) for folder, own in folders.items()} if 2 * stacks > len(drawn) else {}


def _is_stack(root: Path, files: list[str], axes: int | None) -> bool:
    places = defaultdict(set)
    for file in files[:: -(-len(files) // 5)]:
        try:
            image = dicom.read_file(root / file)
        except InputError:
            raise
        except ValueError:  # The survey reports what cannot be read.
            continue
        if image.GetDepth() == 1:
            place = dicom.text_of(image, dicom.POSITION) or dicom.text_of(image, dicom.LOCATION)
            places[dicom.text_of(image, dicom.SERIES)].add(place)
    is_long = len(files) >= _LEAST_SLICES and any(len(own) > 1 for own in places.values())
    return is_long or (axes == 3 and bool(places))
