"""The samples that a path holds, in order."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from locascope.data.decoding.decode import stating
from locascope.data.inputs.arrays import in_array, in_named_arrays
from locascope.data.inputs.folders import has_steps, inputs_among, may_hold_several, named_in
from locascope.data.locate import locate
from locascope.data.opening import existing
from locascope.data.options import Expected, LoadOptions
from locascope.data.readers import array_files, cifar, rows, tables
from locascope.data.readers.archives import is_archive, unpack
from locascope.data.readers.arrays import role_of
from locascope.data.readers.cases import cases_among, scans_among
from locascope.data.readers.listing import is_image, list_files, suffix_of
from locascope.data.readers.masks import is_label_map, masks_among
from locascope.data.recordings.text import (
    TEXT_SUFFIXES,
)
from locascope.data.source import Sample, Source, natural_key, plain_text
from locascope.support.errors import InputError
from locascope.support.files import scratch_folder
from locascope.support.text import listed


def options_for(expected: Expected) -> LoadOptions:
    return LoadOptions(
        axes=expected.axes, are_features=expected.are_features, expected=expected, labelled_by=()
    )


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
    elif suffix in TEXT_SUFFIXES and has_steps(path, expected):
        yield Sample(name, str(path), None)
    elif rows.holds_values(path, are_features=expected.are_features):
        yield from of_source(rows.locate_rows([path], options_for(expected)).read())
    elif tables.is_table(path.name) and (named := named_in(path, expected)):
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
    is_matrix = [
        len(s) == 2 and expected.channels == 1 < min(s) for s in shapes if expected.size[0] in s
    ]
    has_cells = any(arrays[key].dtype == object for key in arrays if role_of(key) == "images")
    has_several = any(len(shape) > 2 for shape in shapes) or any(is_matrix) or has_cells
    if is_matlab and expected.axes == 1 and not has_several:
        yield Sample(name, str(path), None)
    elif shapes:
        yield from in_named_arrays(arrays, expected, is_matlab=is_matlab)
    else:
        raise InputError(
            f"{path} holds {listed(arrays, 8) or 'nothing'}, but no samples. Call their array x."
        )


def _in_folder(root: Path, expected: Expected, cleanup: ExitStack) -> Iterator[Sample]:
    files = list_files(root)
    if cifar.cifar_files_among(files):
        yield from of_source(locate(root, None, options_for(expected), cleanup).read())
        return
    if not (found := sorted(inputs_among(root, files, expected), key=natural_key)):
        raise InputError(f"{root} holds no images, recordings or volumes. Check its name.")
    # The folder may itself be one series or case, so its own name is a part of each path.
    above, top = (whole := existing(root)).parent, whole.name
    masks = masks_among(root, list(filter(is_image, found))) if expected.axes > 1 else set()
    scans = scans_among(above, [f"{top}/{f}" for f in found if f not in masks], expected.axes)
    if expected.names and expected.axes > 1:
        scans = cases_among(scans, expected.names)
    contents = {p.partition("/")[2]: scans.content_of(above, p) for p in scans.paths}
    if not scans.contrasts:  # Otherwise they are parts of the cases.
        contents |= {file: partial(_unless_mask, root / file) for file in masks}
        for entry in scans.account:
            scouts = (name.partition("/")[2] for name in entry.names)
            contents |= dict.fromkeys(scouts, InputError("It is a scout, and no volume."))
    for file in sorted(contents, key=natural_key):
        content, name = contents[file], plain_text(file or str(root))
        if not isinstance(content, str) or not may_hold_several(file):
            yield Sample(name, content, None)
            continue
        try:
            for sample in _in_file(root / file, name, expected, cleanup):
                is_packed = sample.key.startswith(plain_text(Path(file).name) + "[")
                folder = name[: name.rfind("/") + 1] if is_packed else f"{name}/"
                yield sample if sample.key == name else sample._replace(id=folder + sample.key)
        except InputError as error:
            yield Sample(name, error, None)


def _unless_mask(path: Path) -> str:
    """A photograph may only be named like the mask of another."""
    if is_label_map(path):
        raise InputError("It is the mask of another sample. Move the masks elsewhere.")
    return str(path)
