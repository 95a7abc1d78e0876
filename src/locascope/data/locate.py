"""Telling which form a path holds."""

import re
from contextlib import ExitStack
from pathlib import Path

from locascope.data.options import LoadOptions
from locascope.data.readers import array_files, cifar, folders, tables
from locascope.data.readers.archives import is_archive, unpack
from locascope.data.readers.arrays import read_arrays
from locascope.data.readers.finder import Finder
from locascope.data.readers.images import locate_images
from locascope.data.readers.listing import is_image, list_files, suffix_of
from locascope.data.source import Located, Source, split_named
from locascope.support.errors import InputError
from locascope.support.files import scratch_folder

_ILLUSTRATIONS = 3  # So few images beside a packed dataset only show it.
_DOCUMENT = re.compile(r"(?i)(readme|licen[cs]e).*|.*\.(md|pdf|html|json|ya?ml|py|ipynb)")
_FORMS = (
    "locascope reads class folders, images with a CSV or TSV of labels, .npz, .npy, IDX and "
    "Parquet files, and zip or tar archives of those."
)


def locate(path: Path, labels: Path | None, options: LoadOptions, cleanup: ExitStack) -> Located:
    """`labels` is a table or array kept apart. `cleanup` removes whatever gets unpacked."""
    apart = [] if labels is None else [str(labels)]
    if path.is_dir():
        return _locate_folder(path, labels, options, cleanup)
    if is_archive(path.name):
        return Located([str(path), *apart], lambda: _unpacked([path], labels, options, cleanup))
    if not array_files.is_array_file(path.name):
        refuse_labels(path, labels)
    if tables.is_table(path.name):
        finder = Finder(path.parent)
        return tables.locate_tables([tables.open_label_table(path, finder, options)], finder)
    if suffix_of(path.name) == "npz":
        return Located([str(path)], lambda: read_arrays(array_files.load_npz(path), str(path)))
    if suffix_of(path.name) == "parquet":
        return _locate_parquet(path.parent, [path.name], options)
    if array_files.is_array_file(path.name):
        if labels is not None:
            return _locate_arrays({"images": path, "labels": labels}, path)
        siblings = array_files.array_files_among(sorted(p.name for p in path.parent.iterdir()))
        if path.name not in siblings:
            raise InputError(
                f"{path} has no labels beside it. Give their file with --labels, or name the two "
                "images.npy and labels.npy."
            )
        return _locate_arrays({array_files.array_name(f): path.parent / f for f in siblings}, path)
    raise InputError(f"{path} is not a dataset. {_FORMS}")


def refuse_labels(source: object, labels: object) -> None:
    if labels is not None:
        raise InputError(f"{source} holds its own labels. Leave out --labels.")


def _locate_folder(
    root: Path, labels: Path | None, options: LoadOptions, cleanup: ExitStack
) -> Located:
    root, files = _unwrapped(root, list_files(root))
    if found := cifar.cifar_files_among(files):
        refuse_labels(root, labels)
        paths = [root / file for file in found]
        return Located(list(map(str, paths)), lambda: cifar.read_cifar(paths))
    if found := array_files.array_files_among(files):
        refuse_labels(root, labels)
        return _locate_arrays({array_files.array_name(file): root / file for file in found}, root)
    images = sum(map(is_image, files))
    if images <= _ILLUSTRATIONS and len(folders.class_names(files)) < 2:
        if found := [file for file in files if suffix_of(file) == "parquet"]:
            refuse_labels(root, labels)
            return _locate_parquet(root, found, options)
        if len(found := [file for file in files if suffix_of(file) == "npz"]) == 1:
            return locate(root / found[0], labels, options, cleanup)
        if archives := [root / file for file in files if is_archive(file)]:
            beside = [root / file for file in files if tables.is_table(file)]
            labels = labels or (beside[0] if len(beside) == 1 else None)
            watched = [*(f"{root}/{file}" for file in files), str(labels)]
            return Located(watched, lambda: _unpacked(archives, labels, options, cleanup))
    if not images:
        raise InputError(f"{root} holds no images. {_FORMS}")
    return locate_images(root, files, labels, options)


def _unwrapped(root: Path, files: list[str]) -> tuple[Path, list[str]]:
    """Step into a folder that is all the data there is, unless it is just one class of images."""
    while data := [file for file in files if "/" in file or not _DOCUMENT.fullmatch(file)]:
        top, slash, _ = data[0].partition("/")
        inner = [file.partition("/")[2] for file in data]
        is_class = all(is_image(f) and "/" not in f and suffix_of(f) != "npy" for f in inner)
        if not slash or not data[-1].startswith(f"{top}/") or is_class:
            break
        root, files = root / top, inner
    return root, files


def _locate_arrays(paths: dict[str, Path], origin: Path) -> Located:
    def read() -> Source:
        arrays = {name: array_files.load_array_file(path) for name, path in paths.items()}
        return read_arrays(arrays, str(origin))

    return Located(list(map(str, paths.values())), read)


def _locate_parquet(root: Path, files: list[str], options: LoadOptions) -> Located:
    def read() -> Source:
        from locascope.data.readers.parquet import read_parquet

        return read_parquet(root, files, options)

    return Located([f"{root}/{file}" for file in files], read)


def _unpacked(
    archives: list[Path], labels: Path | None, options: LoadOptions, cleanup: ExitStack
) -> Source:
    folder = cleanup.enter_context(scratch_folder())
    for archive in archives:  # Several are splits or classes, so each keeps its name.
        own = folder / archive.name.partition(".")[0] if archives[1:] else folder
        unpack(archive, own)
        if (
            archives[1:]
            and not split_named(own.name)
            and len(folders.class_names(list_files(own))) > 1
        ):
            raise InputError(
                f"{archive} is one of several archives with folders inside. Unpack them into one "
                "folder, and give that."
            )
    try:
        return _locate_folder(folder, labels, options, cleanup).read()
    except InputError as error:
        origin = archives[0].parent if archives[1:] else archives[0]
        raise InputError(str(error).replace(str(folder), str(origin))) from error
