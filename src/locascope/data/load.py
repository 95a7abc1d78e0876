"""Opening any source as a `Dataset`, and `load_data`, which gives that as uint8 tensors."""

import inspect
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from locascope.data.build import build
from locascope.data.cache import open_cached
from locascope.data.dataset import Dataset
from locascope.data.loaded import Data
from locascope.data.locate import locate, refuse_labels
from locascope.data.named import OUTLINES, fetch_named
from locascope.data.options import LoadOptions, working_size
from locascope.data.readers.hub import fetch_hub_dataset
from locascope.data.readers.objects import read_object
from locascope.data.source import Located, Source, plain_text
from locascope.data.tensors import as_data
from locascope.support.errors import InputError, check_choice, check_whole, suggestion
from locascope.support.files import scratch_folder
from locascope.support.progress import say
from locascope.support.untouched import leaving_no_trace


@leaving_no_trace()
def load_data(
    source: Any,
    size: int | tuple[int, ...] | str | None = "auto",
    *,
    fit: str = "resize",
    labels: Any = None,
    test: Any = None,
    label: str | Sequence[str] | None = None,
    group: Any = None,
    numeric: bool | None = None,
    test_share: float = 0.2,
    seed: int = 0,
    max_train: int | None = None,
    max_test: int | None = None,
    skip_unreadable: bool = False,
    axes: int | None = None,
) -> Data:
    """Read a dataset. Files are decoded once, into a cache that notices when they change.

    Args:
        source: `cifar10`, `cifar100`, `hf:OWNER/NAME`, a path, `(images, labels)`, a torch
            `Dataset`, a DataFrame, or a dict of those under `train`, `val` and `test`. A `Data`
            is only subsampled, never resized.
        size: the side to work at, or one for each axis. None keeps the samples' own. `auto` is 32
            for images and volumes, and for signals their usual length.
        fit: `resize` the whole image, or `crop` its centre, which keeps fine texture.
        labels: the labels, if they are kept apart: a table's or array's path, or an array.
            `folders` or `names` takes them from the class folders or the file names.
        test: the test split of a source in memory.
        label: the column of a table that holds the label, or several of numeric targets; or one
            label, to set against the rest.
        group: the column, or for a source in memory the values, that must not straddle a split.
            By default it is found. `folder` takes each folder of images, and `none` nothing.
        numeric: whether labels that are numbers are targets or classes. By default guessed.
        test_share, seed: of the split that is made if the source has none.
        max_train, max_test: keep a stratified random subset of this many images.
        skip_unreadable: leave out unreadable images, and list them, in place of stopping.
        axes: 1 for signals, 2 for images and 3 for volumes, where the data does not say.
    """
    reading = {name: value for name, value in locals().items() if name not in ("source", "size")}
    if isinstance(source, Data):
        check_reading(reading)
        return source.sample(max_train, max_test, seed)
    with open_dataset(source, reading, size) as dataset:
        for omission in dataset.omissions:
            say(omission)
        return as_data(dataset, size, fit).sample(max_train, max_test, seed)


def check_reading(reading: dict[str, Any]) -> None:
    """Check keywords that are meant for `load_data`."""
    for key in reading:
        check_choice("keyword", key, list(inspect.signature(load_data).parameters)[2:])
    check_choice("fit", reading.get("fit", "resize"), ("resize", "crop", "crops"))
    for name in ("max_train", "max_test"):
        check_whole(name, 1 if reading.get(name) is None else reading[name], least=1)


@contextmanager
def open_dataset(source: Any, reading: dict[str, Any], size: Any = "auto") -> Iterator[Dataset]:
    """`reading` holds keywords of `load_data`. Samples can be read until the block ends.

    A `size` that is going to be read for all of them is decoded in the first pass.
    """
    check_reading(reading)
    apart = {key: reading.get(key) for key in ("labels", "test", "group")}
    others = ("test", "fit", "max_train", "max_test")
    options = LoadOptions.of(**{key: value for key, value in reading.items() if key not in others})
    fit = reading.get("fit", "resize")

    def wanted(axes: int) -> Any:
        return None if size == "auto" else (working_size(size, axes), fit)

    with ExitStack() as cleanup:
        if isinstance(source, str | os.PathLike):
            name, origin, located = _located(source, options, cleanup, **apart)
        else:
            read = read_object(source, options, cleanup, **apart)
            name = own if isinstance(own := getattr(source, "name", None), str) else "data"
            origin, located = None, Located([], lambda: read)
        if origin is None:
            folder = cleanup.enter_context(scratch_folder())
            yield build(located.read(), name, options, folder, folder, wanted)
        else:
            yield open_cached(origin, located, name, options, wanted)


def _located(
    source: Any, options: LoadOptions, cleanup: ExitStack, labels: Any, test: Any, group: Any
) -> tuple[str, str | None, Located]:
    """Return a name, the place that the cache knows it by, and the reader. Decode nothing yet."""
    if test is not None or not isinstance(group, str | None):
        raise InputError("test= and a list of groups are for data in memory, not for a path.")
    if isinstance(source, str) and source in OUTLINES:
        refuse_labels(source, labels)

        def download_and_read() -> Source:
            located = locate(fetch_named(source), None, options, cleanup)
            return replace(located.read(), known_as=source, notes=[])

        return source, source, Located([], download_and_read)
    if hasattr(labels, "to_csv"):  # A DataFrame, which no cache can watch.
        labels.to_csv(
            written := cleanup.enter_context(scratch_folder()) / "labels.csv", index=False
        )
        name, _, located = _located(source, options, cleanup, written, None, group)
        return name, None, located
    table = None if labels is None or options.labels_from else _existing(labels)
    if isinstance(source, str) and source.startswith("hf:"):
        path, origin, name = fetch_hub_dataset(source), source, source
    else:
        path = _existing(source)
        origin, name = f"{path} {table}", plain_text(path.name)
    try:
        return name, origin, locate(path, table, options, cleanup)
    except PermissionError as error:
        raise InputError(f"You may not read {error.filename}. Change its rights.") from error


def _existing(name: Any) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise InputError("With a path as the data, labels must be the path of a table or array.")
    path = Path(os.path.abspath(Path(name).expanduser()))  # noqa: PTH100 - links keep their names.
    if not path.exists():
        nearby = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggestion(path.name, [*OUTLINES, *nearby])
        raise InputError(
            f"There is no file or folder {str(name)!r}.{hint} "
            f"Data is a path, {', '.join(OUTLINES)} or hf:OWNER/NAME."
        )
    return path
