"""Opening any source as a `Dataset`, which has no groups yet."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from locascope.data.build import build
from locascope.data.cache import open_cached
from locascope.data.dataset import Dataset
from locascope.data.features import with_features
from locascope.data.locate import locate, with_table
from locascope.data.named import OUTLINES, fetch_named
from locascope.data.options import LoadOptions
from locascope.data.readers.hub import fetch_hub_dataset
from locascope.data.readers.objects import read_object
from locascope.data.readers.table_text import exact_text
from locascope.data.recordings.windows import windowed
from locascope.data.source import Located, Source, plain_text
from locascope.data.survey import Sizing
from locascope.data.tags import with_tags
from locascope.data.unlabelled import with_gaps
from locascope.support.encodings import Encodings, read_user_text, reading_text
from locascope.support.errors import InputError, suggestion
from locascope.support.files import scratch_folder, write_csv


def open_source(
    source: Any,
    options: LoadOptions,
    wanted: Callable[[int], Sizing | None],
    cleanup: ExitStack,
    *,
    labels: Any = None,
    test: Any = None,
    group: Any = None,
    adapt: Callable[[Source], Source] | None = None,
) -> Dataset:
    """Samples can be read until `cleanup` ends. The `wanted` sizing is decoded at once.

    What is read through `adapt` is not cached, since the same files then give another dataset.
    """
    is_path = isinstance(source, str | os.PathLike)
    # A DataFrame is read as any table is, but no cache can watch it.
    if is_frame := hasattr(labels, "to_csv") and (
        is_path or "file" in getattr(labels, "columns", ())
    ):
        written = cleanup.enter_context(scratch_folder()) / "labels.csv"
        columns = [map(exact_text, column.array) for _, column in labels.items()]
        write_csv(written, list(labels.columns), zip(*columns, strict=True))
        labels = written
    origin: tuple[str, str] | None = None
    cleanup.enter_context(
        reading_text(encodings := Encodings(None if is_frame else options.encoding))
    )
    if is_path:
        if test is not None or not isinstance(group, str | None):
            raise InputError("test= and a list of groups are for data in memory, not for a path.")
        name, origin, located = _located(source, labels, options, cleanup)
    else:
        has_table = isinstance(labels, str | os.PathLike)
        read = read_object(source, options, cleanup, None if has_table else labels, test, group)
        name = own if isinstance(own := getattr(source, "name", None), str) else "data"
        located = Located([], lambda: read)
        located = with_table(located, existing(labels), options) if has_table else located

    def read_all(whole: Located = located) -> Source:
        with reading_text(encodings):  # A cached dataset reads its source late, and in any thread.
            found = whole.read()
            if not found.samples:
                raise InputError(f"{name} has no labelled sample. Give some rows a label.")
            found = windowed(with_gaps(with_tags(found, options), options), options)
        found = adapt(found) if adapt else with_features(found, options)
        return replace(found, warnings=[*found.warnings, *encodings.notes])

    located = Located(located.files, read_all)
    if origin is None or is_frame or adapt:
        folder = cleanup.enter_context(scratch_folder())
        return build(located.read(), name, options, folder, folder, wanted)
    return open_cached(origin, located, name, options, wanted)


def _located(
    source: Any, labels: Any, options: LoadOptions, cleanup: ExitStack
) -> tuple[str, tuple[str, str], Located]:
    """Return a name, the place and table that the cache knows it by, and a reader yet to run."""
    table = None if labels is None or options.labels_from else existing(labels)
    if isinstance(source, str) and source in OUTLINES:

        def download_and_read() -> Source:
            located = locate(fetch_named(source), None, options, cleanup)
            return replace(located.read(), known_as=source, notes=[])

        named = Located([], download_and_read)
        if table is None:
            return source, (source, ""), named
        if "split" not in read_user_text(table).partition("\n")[0]:  # Found out before a download.
            raise InputError(
                f"{source} holds its own labels. Leave out --labels, or edit the table that "
                "`locascope inspect --table` writes."
            )
        return source, (source, str(table)), with_table(named, table, options)
    if isinstance(source, str) and source.startswith("hf:"):
        path, origin, name = fetch_hub_dataset(source), (source, str(table)), source
    else:
        path = existing(source)
        origin, name = (str(path), str(table)), plain_text(path.name)
    try:
        return name, origin, locate(path, table, options, cleanup)
    except PermissionError as error:
        raise InputError(f"You may not read {error.filename}. Change its rights.") from error


def existing(name: Any) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise InputError("With a path as the data, labels must be the path of a table or array.")
    path = Path(os.path.abspath(Path(name).expanduser()))  # noqa: PTH100 - links keep their names.
    if not os.path.exists(path):  # noqa: PTH110 - it takes a name of any length.
        nearby = os.listdir(path.parent) if os.path.isdir(path.parent) else []  # noqa: PTH112, PTH208
        hint = suggestion(path.name, [*OUTLINES, *nearby])
        raise InputError(
            f"There is no file or folder {str(name)!r}.{hint} "
            f"Data is a path, {', '.join(OUTLINES)} or hf:OWNER/NAME."
        )
    return path
