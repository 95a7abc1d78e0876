"""Telling which files are recordings, and whether they carry their own labels."""

import os
from pathlib import Path

from locascope.data.options import LoadOptions
from locascope.data.readers import rows
from locascope.data.readers.arrays import role_of
from locascope.data.readers.listing import SOUND_SUFFIXES, suffix_of
from locascope.data.recordings.formats import SUFFIXES, open_recording
from locascope.data.recordings.text import TEXT_SUFFIXES, has_steady_clock, has_time_steps
from locascope.data.source import (
    Sample,
    Source,
    natural_key,
    plain_text,
    split_named,
    split_of,
    words_of,
)

_ABOUT_THE_DATA = {"label", "labels", "meta", "metadata", "readme", "annotations", "split", "files"}
_LOOKED_AT = 8


def recordings_among(root: Path, files: list[str], options: LoadOptions) -> list[str]:
    """Return the MATLAB or text files that are one recording each, and not a whole dataset."""
    is_asked = options.window is not None or options.rate is not None
    for suffixes in (("mat",), TEXT_SUFFIXES):
        found = [
            file
            for file in files
            if suffix_of(file) in suffixes and not _ABOUT_THE_DATA & set(words_of(Path(file).stem))
        ]
        # A dataset in pieces is named for its splits or arrays: train.mat, x_test.mat.
        are_many = sum(not (split_named(Path(f).stem) or role_of(Path(f).stem)) for f in found) > 2
        are_many |= len({Path(file).parent for file in found if not split_of(file)}) > 1
        if suffixes == TEXT_SUFFIXES:
            found = [file for file in found if has_time_steps(root / file)]
            first = root / found[0] if found else None
            are_many |= bool(first and (has_steady_clock(first) or not rows.holds_values(first)))
        if found and (are_many or is_asked):
            return found
    return []


def with_own_labels(root: Path, files: list[str], options: LoadOptions) -> Source | None:
    """Return samples without a label, if the files have annotations or a column of labels."""
    if not all(suffix_of(file) in SUFFIXES - SOUND_SUFFIXES - {"npy"} for file in files):
        return None
    some = [*files[:: len(files) // _LOOKED_AT + 1], *files[:2]]
    recordings = (
        open_recording(os.fspath(root / file), options.rate, options.label) for file in some
    )
    if not any(
        len({own.label for own in recording.stretches}) > 1 for recording in recordings
    ) and (
        suffix_of(files[0]) not in TEXT_SUFFIXES
        or not open_recording(os.fspath(root / files[0]), options.rate, options.label).stretches
    ):
        return None
    samples = [
        Sample(
            plain_text(file),
            f"{root}/{file}",
            None,
            split_of(file.rpartition("/")[0]) or split_named(Path(file).stem),
        )
        for file in sorted(files, key=natural_key)
    ]
    note = "The labels are the recordings' own, from their annotations or their column of labels."
    return Source(
        samples=samples,
        label_columns=list(options.label[:1]) if suffix_of(files[0]) in TEXT_SUFFIXES else [],
        notes=[note],
    )
