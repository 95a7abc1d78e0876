"""The samples that a path holds, in order."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from locascope.data.decoding.decode import stating
from locascope.data.inputs.arrays import in_array, in_named_arrays
from locascope.data.locate import DOCUMENT, locate
from locascope.data.opening import existing
from locascope.data.options import Expected, LoadOptions
from locascope.data.readers import array_files, cifar, rows, tables
from locascope.data.readers.archives import is_archive, unpack
from locascope.data.readers.arrays import role_of
from locascope.data.readers.cases import cases_among, scans_among
from locascope.data.readers.columns import NotALabelTableError
from locascope.data.readers.finder import Finder
from locascope.data.readers.listing import images_among, is_image, is_scan, list_files, suffix_of
from locascope.data.readers.masks import is_label_map, masks_among
from locascope.data.recordings.formats import SUFFIXES
from locascope.data.recordings.naming import places_of
from locascope.data.recordings.text import (
    TEXT_SUFFIXES,
    has_steady_clock,
    has_time_steps,
    header_of,
)
from locascope.data.source import Sample, Source, natural_key, plain_text
from locascope.support.errors import InputError
from locascope.support.files import scratch_folder
from locascope.support.progress import say
from locascope.support.text import listed

_PACKED = ("parquet", "arrow", "ts", "arff", *array_files.BUNDLE_SUFFIXES)
_MOST_BESIDE = 2  # Columns of a recording without a header, such as its times and its labels.


def options_for(expected: Expected) -> LoadOptions:
    return LoadOptions(axes=expected.axes, expected=expected, labelled_by=())


def of_source(source: Source) -> Iterator[Sample]:
    stated = {"names": source.channels, "units": source.units}
    for sample in source.samples:
        yield sample._replace(content=stating(sample.content, stated), split=None)


def in_path(path: Path, expected: Expected, cleanup: ExitStack) -> Iterator[Sample]:
    existing(path)
    try:
        if path.is_dir():
            yield from _in_folder(path, expected, cleanup)
        else:
            yield from _in_file(path, plain_text(str(path)), expected, cleanup)
    except PermissionError as error:
        raise InputError(f"You may not read {error.filename}. Change its rights.") from error


def _in_file(path: Path, name: str, expected: Expected, cleanup: ExitStack) -> Iterator[Sample]:
    """`name` is for a file that is one sample. Those of a file of several go by its last part."""
    suffix = suffix_of(path.name)
    if is_archive(path.name):
        unpack(path, folder := cleanup.enter_context(scratch_folder()))
        yield from _in_folder(folder, expected, cleanup)
    elif array_files.is_array_file(path.name):
        for sample in in_array(array_files.load_array_file(path), path.name, expected):
            yield sample._replace(name=name) if sample.name == path.name else sample
    elif suffix in array_files.BUNDLE_SUFFIXES:
        yield from _in_bundle(path, name, expected)
    elif suffix in TEXT_SUFFIXES and _has_steps(path, expected):
        yield Sample(name, str(path), None)
    elif rows.holds_values(path):
        yield from of_source(rows.locate_rows([path], options_for(expected)).read())
    elif tables.is_table(path.name) and (named := _named_in(path)):
        yield from named
    elif suffix in ("parquet", "arrow"):
        yield from of_source(locate(path, None, options_for(expected), cleanup).read())
    elif tables.is_table(path.name) and not (expected.axes == 1 and suffix in TEXT_SUFFIXES):
        raise InputError(
            f"No column of {path} names files that are there, and it has too few for values. Mend "
            "the paths."
        )
    else:
        yield Sample(name, str(path), None)


def _in_bundle(path: Path, name: str, expected: Expected) -> Iterator[Sample]:
    """A MATLAB file is one recording, unless it has an array of several signals."""
    arrays, is_matlab = array_files.load_bundles([path]), suffix_of(path.name) == "mat"
    shapes = [a.shape for key, a in arrays.items() if role_of(key) == "images" or len(arrays) == 1]
    has_several = any(
        len(shape) > 2 or (expected.channels == 1 < min(shape) and expected.size[0] in shape[:2])
        for shape in shapes
        if shape[1:]
    ) or any(arrays[key].dtype == object for key in arrays if role_of(key) == "images")
    if is_matlab and expected.axes == 1 and not has_several:
        yield Sample(name, str(path), None)
    elif shapes:
        yield from in_named_arrays(arrays, expected, is_matlab=is_matlab)
    else:
        raise InputError(
            f"{path} holds {listed(arrays, 8) or 'nothing'}, but no samples. Call their array x."
        )


def _has_steps(path: Path, expected: Expected) -> bool:
    """Say whether a text is one recording, with a row for each time step."""
    if expected.axes != 1:
        return False
    header = header_of(path)
    if any(places_of([name], header) for name in expected.names if not name.isdecimal()):
        return True
    is_narrow = len(header) <= expected.channels + _MOST_BESIDE < expected.values
    is_timed = not expected.columns and has_steady_clock(path)
    return (is_narrow or is_timed) and has_time_steps(path) and not _named_in(path)


def _named_in(table: Path) -> list[Sample]:
    with suppress(NotALabelTableError):
        found = tables.named_by(tables.open_table(table, finder := Finder(table.parent)), finder)
        # Values such as 0 and 1 name a few files by accident.
        if 2 * sum(isinstance(sample.content, str) for sample in found) >= len(found) or any(
            is_image(sample.key) for sample in found
        ):
            return found
    return []


def _in_folder(root: Path, expected: Expected, cleanup: ExitStack) -> Iterator[Sample]:
    files = list_files(root)
    if cifar.cifar_files_among(files):
        yield from of_source(locate(root, None, options_for(expected), cleanup).read())
        return
    if not (found := sorted(_inputs_among(root, files, expected), key=natural_key)):
        raise InputError(f"{root} holds no images, recordings or volumes. Check its name.")
    # The folder may itself be one series or case, so its own name is a part of each path.
    above, top = Path(os.path.abspath(root)).parent, Path(os.path.abspath(root)).name  # noqa: PTH100
    masks = masks_among(root, list(filter(is_image, found))) if expected.axes > 1 else set()
    scans = scans_among(above, [f"{top}/{f}" for f in found if f not in masks], expected.axes)
    if expected.names and expected.axes > 1:
        scans = cases_among(scans, expected.names)
    contents = {p.partition("/")[2] or ".": scans.content_of(above, p) for p in scans.paths}
    if not scans.contrasts:  # Otherwise they are parts of the cases.
        contents |= {file: partial(_unless_mask, root / file) for file in masks}
        for entry in scans.account:
            scouts = (name.partition("/")[2] for name in entry.names)
            contents |= dict.fromkeys(scouts, InputError("It is a scout, and no volume."))
    for file in sorted(contents, key=natural_key):
        content, name = contents[file], plain_text(file)
        if not isinstance(content, str) or not _may_hold_several(file):
            yield Sample(name, content, None)
            continue
        try:
            for sample in _in_file(root / file, name, expected, cleanup):
                is_packed = sample.key.startswith(plain_text(Path(file).name) + "[")
                folder = name[: name.rfind("/") + 1] if is_packed else f"{name}/"
                yield sample if sample.key == name else sample._replace(id=folder + sample.key)
        except InputError as error:
            yield Sample(name, error, None)


def _may_hold_several(file: str) -> bool:
    return (
        is_archive(file)
        or array_files.is_array_file(file)
        or suffix_of(file) in (*_PACKED, *TEXT_SUFFIXES)
    )


def _unless_mask(path: Path) -> str:
    """A photograph may only be named like the mask of another."""
    if is_label_map(path):
        raise InputError("It is the mask of another sample. Move the masks elsewhere.")
    return str(path)


def _inputs_among(root: Path, files: list[str], expected: Expected) -> list[str]:
    """Return the files of the model's kind. Previews, labels and notes beside them are none."""
    others = {
        f
        for f in files
        if array_files.is_array_file(f)
        and role_of(array_files.array_name(f.rpartition("/")[2])) in ("labels", "groups", "classes")
        and "/" not in f
    }
    files = [file for file in files if file not in others]
    if expected.axes == 1:
        fitting = [file for file in files if suffix_of(file) in SUFFIXES]
    else:
        fitting = [file for file in files if suffix_of(file) not in SUFFIXES - {"npy"}]
        scans = (
            [f for f in fitting if is_scan(f) or suffix_of(f) == "npy"]
            if expected.axes == 3
            else []
        )
        fitting = scans or fitting
    found = images_among(root, fitting)
    if expected.axes == 1 or not found:
        found += _tables_and_bundles(root, files, found, expected)
    found = found or images_among(root, files)
    if passed := sorted(set(filter(is_image, files)) - set(found)):
        say(f"Passed over, as of another kind than the model's: {listed(passed, 3)}.")
    return found


def _tables_and_bundles(
    root: Path, files: list[str], found: list[str], expected: Expected
) -> list[str]:
    """Beside files of values, a text of the same suffix is a faulty one unless it names files."""
    stems = {file.rpartition(".")[0] for file in found}
    files = [
        f
        for f in files
        if f.rpartition(".")[0] not in stems and not DOCUMENT.fullmatch(f.rpartition("/")[2])
    ]
    texts = [file for file in files if suffix_of(file) in TEXT_SUFFIXES]
    sure = {f for f in texts if rows.holds_values(root / f) or _has_steps(root / f, expected)}
    suffixes = set(map(suffix_of, sure))
    more = [f for f in texts if f in sure or (suffix_of(f) in suffixes and not _named_in(root / f))]
    packed = [
        f
        for f in files
        if _may_hold_several(f) and f not in texts and "cache-" not in f and f[:-3] not in files
    ]
    return more + [file for file in packed if not found or suffix_of(file) == "mat"]
