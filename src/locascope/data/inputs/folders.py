"""Which of a folder's files are inputs for a model, and which of its texts are recordings."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from locascope.data.locate import DOCUMENT
from locascope.data.options import Expected
from locascope.data.readers import array_files, rows, tables
from locascope.data.readers.archives import is_archive
from locascope.data.readers.arrays import role_of
from locascope.data.readers.columns import NotALabelTableError
from locascope.data.readers.finder import Finder
from locascope.data.readers.listing import images_among, is_image, is_scan, list_files, suffix_of
from locascope.data.readers.table_text import FILE_WORDS
from locascope.data.recordings.formats import SUFFIXES
from locascope.data.recordings.naming import places_of
from locascope.data.recordings.text import (
    TEXT_SUFFIXES,
    has_steady_clock,
    has_time_steps,
    header_of,
)
from locascope.data.source import Sample, words_of
from locascope.support.progress import say
from locascope.support.text import counted, listed

_PACKED = ("parquet", "arrow", "ts", "arff", *array_files.BUNDLE_SUFFIXES, *TEXT_SUFFIXES)
_MOST_BESIDE = 2  # Columns of a recording without a header, such as its times and its labels.


def inputs_among(root: Path, files: list[str], expected: Expected) -> list[str]:
    """Return the files of the model's kind. Previews, labels and notes beside them are none."""
    arrays = array_files.array_files_among(files)
    of_labels = {file for file in arrays if role_of(array_files.array_name(file)) != "images"}
    files = [file for file in files if file not in of_labels]
    if expected.axes == 1:
        fitting = [file for file in files if suffix_of(file) in SUFFIXES]
    else:
        fitting = [file for file in files if suffix_of(file) not in SUFFIXES - {"npy"}]
    if expected.axes == 3:
        fitting = [file for file in files if is_scan(file) or suffix_of(file) == "npy"] or fitting
    found = images_among(root, fitting)
    if expected.axes == 1 or not found:
        found += _of_values(root, files, found, expected)
    found = found or images_among(root, files)
    if passed := _passed_over(files, found):
        count = counted(len(passed), "file")
        say(f"Passed over {count}, as no samples of the model's kind: {listed(passed, 3)}.")
    return found


def _passed_over(files: list[str], found: list[str]) -> list[str]:
    """Notes, tables and the other parts of a sample are not missed. Any other file could be."""
    stems = {file.rpartition(".")[0] for file in found} - {""}

    def is_missed(file: str) -> bool:
        name = file.rpartition("/")[2]
        is_beside = (
            DOCUMENT.fullmatch(name) or tables.is_table(name) or file.rpartition(".")[0] in stems
        )
        return is_image(file) or not is_beside

    return sorted(filter(is_missed, set(files) - set(found)))


def _of_values(root: Path, files: list[str], found: list[str], expected: Expected) -> list[str]:
    """Return the tables and the arrays. Beside texts of values, others are faulty ones or lists."""
    stems, known = {file.rpartition(".")[0] for file in found}, set(files)
    files = [file for file in files if may_hold_several(file) and "cache-" not in file]
    # A file that is named as a sample is belongs to it, and a packed one to its unpacked twin.
    files = [f for f in files if f.rpartition(".")[0] not in stems and f[:-3] not in known]
    files = [file for file in files if not DOCUMENT.fullmatch(file.rpartition("/")[2])]
    texts = {file for file in files if suffix_of(file) in TEXT_SUFFIXES}
    holds_values = partial(rows.holds_values, are_features=expected.are_features)
    sure = {f for f in texts if has_steps(root / f, expected) or holds_values(root / f)}
    suffixes = set(map(suffix_of, sure))
    faulty = [
        f for f in texts - sure if suffix_of(f) in suffixes and not named_in(root / f, expected)
    ]
    packed = [f for f in files if f not in texts and (not found or suffix_of(f) == "mat")]
    return [*sure, *faulty, *packed]


def may_hold_several(file: str) -> bool:
    return is_archive(file) or array_files.is_array_file(file) or suffix_of(file) in _PACKED


def has_steps(path: Path, expected: Expected) -> bool:
    """Say whether a text is one recording, with a row for each time step."""
    if expected.axes != 1 or expected.are_features:
        return False
    header = header_of(path)
    if any(places_of([name], header) for name in expected.names if not name.isdecimal()):
        return True
    is_narrow = len(header) <= expected.channels + _MOST_BESIDE < expected.values
    is_timed = not expected.columns and has_steady_clock(path)
    if not ((is_narrow or is_timed) and has_time_steps(path)):
        return False
    return not (FILE_WORDS & set(words_of(" ".join(header))) and named_in(path, expected))


def named_in(table: Path, expected: Expected) -> list[Sample]:
    """Return the files that its rows name, if they do. Values such as 0 name a few by accident."""
    files = list_files(table.parent) if expected.axes == 1 else None
    finder = Finder(table.parent, files and [f for f in files if suffix_of(f) in SUFFIXES])
    with suppress(NotALabelTableError):
        found = tables.named_by(tables.open_table(table, finder), finder)
        there = sum(isinstance(sample.content, str) for sample in found)
        if 2 * there >= len(found) or any(is_image(sample.key) for sample in found):
            return found
    return []
