"""Telling which form a path holds."""

import re
import shutil
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from locascope.data.options import LoadOptions
from locascope.data.readers import array_files, cifar, folders, grids, rows, tables
from locascope.data.readers.archives import bare_name, is_archive, unpack
from locascope.data.readers.arrays import read_arrays
from locascope.data.readers.columns import NotALabelTableError
from locascope.data.readers.finder import Finder
from locascope.data.readers.frames import holds_values, read_frames
from locascope.data.readers.images import locate_images
from locascope.data.readers.listing import images_among, is_image, list_files, suffix_of
from locascope.data.readers.table_text import FILE_WORDS, first_row
from locascope.data.recordings.finding import recordings_among
from locascope.data.recordings.formats import SUFFIXES
from locascope.data.recordings.text import TEXT_SUFFIXES
from locascope.data.source import Located, Source, split_named, words_of
from locascope.support.errors import InputError
from locascope.support.files import scratch_folder

_ILLUSTRATIONS = 3  # So few images beside a packed dataset only show it.
_MOST_OTHER_NUMBERS = 4  # In a row of a table of labels, beside its 0 and 1.
DOCUMENT = re.compile(
    r"(?i)(readme|licen[cs]e).*|.*\.(md|pdf|html|ya?ml|py|ipynb)|"
    r"(?!.*(label|split|annotation|train|val|test|export|project-)).*\.json"
)
_FORMS = (
    "locascope reads class folders, images with a table of labels, .npz, .npy, IDX, HDF5, .mat, "
    "Arrow and Parquet files, tables with a column for each value, .ts, .arff, recordings (sound, "
    "EDF, WFDB, .mat and text), scans (DICOM, NIfTI, NRRD, MetaImage), and zip or tar archives of "
    "those."
)


def locate(path: Path, labels: Path | None, options: LoadOptions, cleanup: ExitStack) -> Located:
    """`labels` is a table or array kept apart. `cleanup` removes whatever gets unpacked."""
    try:
        return _located(path, labels, options, cleanup)
    except _HasOwnLabelsError:
        assert labels
        apart = replace(options, labelled_by=tuple(first_row(labels)))
        return with_table(_located(path, None, apart, cleanup), labels, options)


def with_table(located: Located, table: Path, options: LoadOptions) -> Located:
    """Let a table such as `files.csv` take the place of a source's own labels and split."""
    return Located(
        [*located.files, str(table)], lambda: tables.relabelled(located.read(), table, options)
    )


class _HasOwnLabelsError(Exception):
    """Labels were given for a form that holds its own, and they are a table."""


def _located(path: Path, labels: Path | None, options: LoadOptions, cleanup: ExitStack) -> Located:
    apart = [] if labels is None else [str(labels)]
    if path.is_dir():
        return _locate_folder(path, labels, options, cleanup)
    if is_archive(path.name):
        return Located(
            [str(path), *apart],
            lambda: _unpacked(path.parent, [path], [], labels, options, cleanup),
        )
    is_recording = is_image(path.name) and suffix_of(path.name) in SUFFIXES - {"npy"}
    names_samples = _names_samples(path)
    if is_recording or (not names_samples and recordings_among(path.parent, [path.name], options)):
        return locate_images(path.parent, [path.name], [path.name], labels, options)
    if not array_files.is_array_file(path.name) or (labels and tables.is_table(labels.name)):
        _refuse_labels(path, labels)
    if suffix_of(path.name) in ("parquet", "arrow") and (
        not tables.is_table(path.name)
        or _packed_rows(path.parent, [path.name]) is not None
        or holds_values(path)
    ):
        return _locate_parquet(path.parent, [path.name], options)
    if not names_samples and rows.holds_values(path, are_features=options.are_features):
        return rows.locate_rows(rows.with_other_splits(path), options)
    if tables.is_table(path.name):
        try:
            parsed = tables.open_table(path, finder := Finder(path.parent))
        except NotALabelTableError:  # It may name the folders of cases or series.
            images = images_among(path.parent, files := list_files(path.parent))
            return locate_images(path.parent, files, images, path, options)
        table = tables.with_labels(parsed, options)
        source = tables.read_tables([table], finder)
        named = (sample.content for sample in source.samples if isinstance(sample.content, str))
        return Located([str(path), *named], lambda: source)
    if suffix_of(path.name) in array_files.BUNDLE_SUFFIXES:
        return _locate_bundles([path], path, options)
    if array_files.is_array_file(path.name):
        if labels is not None:
            return _locate_arrays({"images": path, "labels": labels}, path, options)
        siblings = array_files.array_files_among(sorted(p.name for p in path.parent.iterdir()))
        if path.name not in siblings:
            raise InputError(
                f"{path} has no labels beside it. Give their file with --labels, or name the two "
                "images.npy and labels.npy."
            )
        return _locate_arrays(
            {array_files.array_name(f): path.parent / f for f in siblings}, path, options
        )
    raise InputError(f"{path} is not a dataset. {_FORMS}")


def _names_samples(path: Path) -> bool:
    """Ids with a column for each tag are all numbers, as a signal is. They name files, though."""
    if suffix_of(path.name) not in TEXT_SUFFIXES:
        return False
    header, *lines = [*grids.first_lines(path)[:20], ""]
    others = max(
        len(re.findall(r"(?<![\w.])(?![01](?:\.0)?(?![\d.]))[\d.]+", line)) for line in [*lines, ""]
    )
    if others > _MOST_OTHER_NUMBERS or not FILE_WORDS & {
        word.rstrip("s") for word in words_of(header)
    }:
        return False
    with suppress(NotALabelTableError):
        table = tables.open_table(path, finder := Finder(path.parent))
        cells = set(table.cells(table.file_column)[:100])
        return (
            2 * sum(bool(finder.matches(cell, path)) for cell in cells)
            > len(cells)
            > len(table.rows[:100]) / 10
        )
    return False


def _refuse_labels(source: Path, labels: Path | None) -> None:
    if labels is not None and tables.is_table(labels.name):
        raise _HasOwnLabelsError
    if labels is not None:
        raise InputError(f"{source} holds its own labels. Leave out --labels.")


def _locate_folder(
    root: Path, labels: Path | None, options: LoadOptions, cleanup: ExitStack
) -> Located:
    root, files = _unwrapped(root, list_files(root))
    if found := cifar.cifar_files_among(files):
        _refuse_labels(root, labels)
        paths = [root / file for file in found]
        return Located(list(map(str, paths)), lambda: cifar.read_cifar(paths))
    if found := array_files.array_files_among(files):
        _refuse_labels(root, labels)
        return _locate_arrays(
            {array_files.array_name(file): root / file for file in found}, root, options
        )
    images, archives = images_among(root, files), [root / f for f in files if is_archive(f)]
    if len(images) <= _ILLUSTRATIONS:
        others = [file for file in files if root / file != labels]
        if found := recordings_among(root, others, options):
            return locate_images(root, files, found, labels, options)
    has_classes = len(folders.class_names(images)) > 1
    # `datasets` leaves Arrow files of its own work beside the data.
    if found := [f for f in files if suffix_of(f) in ("parquet", "arrow") and "cache-" not in f]:
        packed = _packed_rows(root, found)
        if not (images or archives) or (
            packed is not None and (packed > 2 * len(images) or not has_classes)
        ):
            _refuse_labels(root, labels)
            return _locate_parquet(root, found, options)
    if len(images) <= _ILLUSTRATIONS and not has_classes:
        if paths := [root / f for f in files if suffix_of(f) in array_files.BUNDLE_SUFFIXES]:
            _refuse_labels(root, labels)
            return _locate_bundles(paths, root, options)
        near = (root / file for file in files if file.count("/") < 2)
        if paths := [p for p in near if rows.holds_values(p, are_features=options.are_features)]:
            _refuse_labels(root, labels)
            return rows.locate_rows(paths, options)
        if archives:
            beside = [root / file for file in files if tables.is_table(file)]
            watched = [*(f"{root}/{file}" for file in files), str(labels)]
            return Located(
                watched, lambda: _unpacked(root, archives, beside, labels, options, cleanup)
            )
    if not images:
        raise InputError(f"{root} holds no images, recordings or volumes. {_FORMS}")
    return locate_images(root, files, images, labels, options)


def _unwrapped(root: Path, files: list[str]) -> tuple[Path, list[str]]:
    """Step into a folder that is all the data there is, unless it is just one class of images."""
    while data := [file for file in files if "/" in file or not DOCUMENT.fullmatch(file)]:
        top, slash, _ = data[0].partition("/")
        inner = [file.partition("/")[2] for file in data]
        is_class = all(is_image(f) and "/" not in f and suffix_of(f) != "npy" for f in inner)
        if not slash or not data[-1].startswith(f"{top}/") or is_class:
            break
        root, files = root / top, inner
    return root, files


def _locate_arrays(paths: dict[str, Path], origin: Path, options: LoadOptions) -> Located:
    def read() -> Source:
        arrays = {name: array_files.load_array_file(path) for name, path in paths.items()}
        return read_arrays(arrays, str(origin), options.axes)

    return Located(list(map(str, paths.values())), read)


def _locate_bundles(paths: list[Path], origin: Path, options: LoadOptions) -> Located:
    def read() -> Source:
        is_matlab = suffix_of(paths[0].name) == "mat"
        arrays = array_files.load_bundles(paths)
        return read_arrays(arrays, str(origin), options.axes, is_matlab=is_matlab)

    return Located(list(map(str, paths)), read)


def _packed_rows(root: Path, files: list[str]) -> int | None:
    from locascope.data.readers.parquet import packed_rows

    return packed_rows(root, files)


def _locate_parquet(root: Path, files: list[str], options: LoadOptions) -> Located:
    def read() -> Source:
        from locascope.data.readers.parquet import frames_of, read_parquet

        if _packed_rows(root, files) is None and holds_values(root / files[0]):
            return read_frames(frames_of(root, files), options)
        return read_parquet(root, files, options)

    return Located([f"{root}/{file}" for file in files], read)


def _unpacked(
    root: Path,
    archives: list[Path],
    beside: list[Path],
    labels: Path | None,
    options: LoadOptions,
    cleanup: ExitStack,
) -> Source:
    """Each of several archives becomes a folder of its name, in its place below `root`."""
    folder = cleanup.enter_context(scratch_folder())
    for table in beside:
        (copy := folder / table.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(table, copy)
    homes = [
        folder / archive.relative_to(root).with_name(bare_name(archive.name))
        for archive in archives
    ]
    if len(set(homes)) < len(homes):
        raise InputError(f"{root} has two archives of one name. Keep one, or unpack them yourself.")
    for archive, home in zip(archives, homes if archives[1:] else [folder], strict=True):
        unpack(archive, home)
        inside = list_files(home) if archives[1:] and not options.labels_from else []
        is_shard = (
            archive.suffix == ".tar" and re.search(r"\d{4}$", home.name) and home.name[0] != "n"
        )
        is_bare = not (labels or beside) and all(map(is_image, inside))
        if (
            inside
            and not split_named(home.name)
            and not any(file.endswith((".cls", ".json")) for file in inside[:50])
            and (
                len(folders.class_names(list(filter(is_image, inside)))) > 1
                or (is_shard and is_bare)
            )
        ):
            raise InputError(
                f"{archive} is one of several archives that do not look like classes. Unpack them "
                "into one folder and give that, or say --labels folders."
            )
    try:
        return locate(folder, labels, options, cleanup).read()
    except InputError as error:
        origin = root if archives[1:] else archives[0]
        raise InputError(str(error).replace(str(folder), str(origin))) from error
