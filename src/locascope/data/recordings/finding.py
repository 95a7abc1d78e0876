"""Telling which files are recordings, and whether they carry their own labels."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from locascope.data.options import LoadOptions
from locascope.data.readers import rows
from locascope.data.readers.arrays import role_of
from locascope.data.readers.columns import Role, assign_roles
from locascope.data.readers.hints import is_about_samples, says_label
from locascope.data.readers.listing import SOUND_SUFFIXES, suffix_of
from locascope.data.recordings.formats import SUFFIXES, open_recording
from locascope.data.recordings.naming import is_trigger
from locascope.data.recordings.text import (
    TEXT_SUFFIXES,
    has_steady_clock,
    has_time_steps,
    header_of,
)
from locascope.data.source import (
    Sample,
    Source,
    natural_key,
    plain_text,
    split_named,
    split_of,
    words_of,
)
from locascope.support.errors import InputError
from locascope.support.text import listed

_ABOUT_THE_DATA = {
    "label",
    "labels",
    "meta",
    "metadata",
    "readme",
    "annotations",
    "split",
    "files",
    "tags",
}
_LOOKED_AT = 8


def recordings_among(root: Path, files: list[str], options: LoadOptions) -> list[str]:
    """Return the MATLAB or text files that are one recording each, and not a whole dataset."""
    if options.are_features:
        return []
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
            # Its name does not matter if it has the columns of the others, as split_squat.csv may.
            named = [
                f
                for f in files
                if suffix_of(f) in suffixes and _ABOUT_THE_DATA & set(words_of(Path(f).stem))
            ]
            if first and named and not "".join(header := header_of(first)).isdigit():
                found = sorted(
                    found
                    + [
                        f
                        for f in named
                        if header_of(root / f) == header and has_time_steps(root / f)
                    ]
                )
            are_many |= bool(first and (has_steady_clock(first) or not rows.holds_values(first)))
        if found and (are_many or is_asked):
            return found
    return []


def with_own_labels(
    root: Path, files: list[str], options: LoadOptions
) -> tuple[Callable[[], Source] | None, bool]:
    """Return what reads the labels from the files' annotations or columns, if they may have any.

    Also say whether they surely do. If not, labels in the files' names go first.
    """
    if not all(suffix_of(file) in SUFFIXES - SOUND_SUFFIXES - {"npy"} for file in files):
        return None, False
    annotations: dict[str, list[set[str]]] = {}
    columns: list[dict[str, list[str]]] = []
    for file in dict.fromkeys([*files[:: len(files) // _LOOKED_AT + 1], *files[:2]]):
        try:
            recording = open_recording(str(root / file), options.rate, options.label)
        except InputError:
            if options.skip_unreadable:
                continue
            raise
        for kind, stretches in recording.annotations.items():
            annotations.setdefault(kind, []).append({stretch.label for stretch in stretches})
        codes = recording.find_codes()
        places = np.unique(
            np.concatenate(
                [
                    np.linspace(0, recording.length, 100),
                    *(runs.starts[:1000] for runs in codes.values()),
                ]
            )
        )
        columns.append({name: runs.at(places).tolist() for name, runs in codes.items()})
        if any(map(says_label, codes)) and not options.label:
            break
    header = list(dict.fromkeys(name for found in columns for name in found))
    is_asked = any(name.casefold() in map(str.casefold, header) for name in options.label)
    kinds = [kind for kind, each in annotations.items() if len(set().union(*each)) > 1]
    kinds = [kind for kind in annotations if kind in options.label] or kinds
    if kinds and not is_asked:
        is_sure = kinds[0] in options.label or any(
            len(labels) > 1 for labels in annotations[kinds[0]]
        )
        return partial(_source, root, files, kinds[:1]), is_sure
    # A recording that lacks a column has blanks in it.
    cells = {
        place: [
            cell
            for found in columns
            for cell in found.get(name) or [""] * len(next(iter(found.values()), ()))
        ]
        for place, name in enumerate(header)
    }
    # Only a table has columns of labels. A recorder's channel is one if it is headed so.
    is_table = suffix_of(files[0]) in (*TEXT_SUFFIXES, "mat")
    stated = {
        place: Role.VARIABLE
        for place, name in enumerate(header)
        if is_trigger(name) or is_about_samples(name) or not (is_table or says_label(name))
    }

    def read() -> Source:
        if len(stated) == len(header) and not is_asked:
            raise InputError(
                f"The recordings in {root} have no class folders. Give a table with --labels, or "
                f"take the labels from one of {listed(header, 8)} with --label."
            )
        roles = assign_roles(str(root / files[0]), header, cells, stated, options)
        return _source(root, files, [header[place] for place in roles.labels])

    varies = any(len(set(texts)) > 1 for texts in cells.values())
    is_sure = is_asked or any(map(says_label, header))
    return read if varies or is_sure else None, is_sure


def _source(root: Path, files: list[str], labels: list[str]) -> Source:
    """Its samples have no label yet, since each has many."""
    samples = [
        Sample(
            plain_text(file),
            f"{root}/{file}",
            None,
            split_of(file.rpartition("/")[0]) or split_named(Path(file).stem),
        )
        for file in sorted(files, key=natural_key)
    ]
    note = f"The labels are the recordings' own, from their {listed(map(repr, labels))}."
    return Source(samples=samples, label_columns=labels, notes=[note])
