"""Any source as a `Dataset` with its groups, and `load_data`, which gives that as tensors."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from locascope.data.dataset import Dataset
from locascope.data.loaded import Data
from locascope.data.opening import open_source
from locascope.data.options import Expected, LoadOptions, working_size
from locascope.data.source import Source
from locascope.data.tensors import as_data
from locascope.support.errors import check_choice, check_whole
from locascope.support.progress import say
from locascope.support.untouched import leaving_no_trace
from locascope.variables.groups import with_groups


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
    window: int | str | None = None,
    rate: float | None = None,
    encoding: str | None = None,
    tags: bool = False,
    channel: str | Sequence[str] | None = None,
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
            `folders`, `names` or `annotations` takes them from the class folders, the file names
            or the recordings themselves.
        test: the test split of a source in memory.
        label: the column of a table that holds the label, or several of tags or numeric targets;
            or one label, to set against the rest.
        group: the column, or for a source in memory the values, that must not straddle a split.
            By default it is found. `folder` takes each folder of images, and `none` nothing.
        numeric: whether labels that are numbers are targets or classes. By default guessed.
        test_share, seed: of the split that is made if the source has none.
        max_train, max_test: keep a stratified random subset of this many images.
        skip_unreadable: leave out unreadable images, and list them, in place of stopping.
        axes: 1 for signals, 2 for images, 3 for volumes and 0 for rows of features, such as
            embeddings, where the data does not say.
        window: the length to cut recordings to: `2s`, or a number of values. By default chosen.
        rate: of signals in hertz, where their files do not say.
        encoding: of tables and other text, such as `cp1252`. By default it is detected.
        tags: the labels are tags, of which a sample has any number. By default it is found.
        channel: the channels of signals to learn from, by name or by their place from 1.
    """
    reading = {name: value for name, value in locals().items() if name not in ("source", "size")}
    if isinstance(source, Data) and not (source.has_tags and label):
        check_reading(reading)
        return source.sample(max_train, max_test, seed)
    size = None if isinstance(source, Data) else size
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
def open_dataset(
    source: Any,
    reading: dict[str, Any],
    size: Any = "auto",
    *,
    may_download: bool = False,
    for_scoring: bool = False,
    expected: Expected | None = None,
    adapt: Callable[[Source], Source] | None = None,
) -> Iterator[Dataset]:
    """`reading` holds keywords of `load_data`. Samples can be read until the block ends.

    A `size` that is going to be read for all of them is decoded in the first pass. Data that
    is `for_scoring` keeps the files that a review dropped because a learner doubted them. Data
    for a fitted model is read as that has `expected`, and then goes through `adapt`.
    """
    check_reading(reading)
    apart = {key: reading.get(key) for key in ("labels", "test", "group")}
    others = ("test", "fit", "max_train", "max_test")
    given = {key: value for key, value in reading.items() if key not in others}
    options = LoadOptions.of(**given, for_scoring=for_scoring, expected=expected)

    def wanted(axes: int) -> Any:
        return None if size == "auto" else (working_size(size, axes), reading.get("fit", "resize"))

    with ExitStack() as cleanup:
        dataset = open_source(source, options, wanted, cleanup, adapt=adapt, **apart)
        loaded_from = source.source if isinstance(source, Data) else None
        yield with_groups(dataset, loaded_from, may_download=may_download)
