"""Parquet and Arrow files in the Hub's image layout."""

import json
import math
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from locascope.data.options import LoadOptions
from locascope.data.readers import columns
from locascope.data.readers.arrays import role_of
from locascope.data.readers.masks import is_mask_name
from locascope.data.source import Sample, Source, part_named, split_named
from locascope.support.errors import InputError, describe
from locascope.support.text import listed


def read_parquet(root: Path, files: list[str], options: LoadOptions) -> Source:
    """`files` are relative to `root`, and their names or folders say which split they are."""
    configurations = {_configuration(file) for file in files}
    if len(configurations) > 1:
        raise InputError(
            f"{root} has several sets of Parquet files: {listed(sorted(configurations), 12)}. "
            "Add the one you want to the path."
        )
    splits = {f: next(filter(None, map(part_named, f.split("/")[::-1])), None) for f in files}
    samples, left_out = [], []
    if any(splits.values()) and (others := [file for file in files if not splits[file]]):
        left_out.append(f"Left out, since they are not train, val or test: {listed(others)}.")
        splits = {file: split for file, split in splits.items() if split}
    with _reading(root):
        schema = _schema(root / next(iter(splits)))
    image, labels, split = _columns(schema, options, root)
    plain = [field.name for field in schema if not _holds_images(field.type)]
    for file, own_split in splits.items():
        with _reading(root / file):
            rows = _table(root / file, plain).to_pylist()
        # The Hub marks the labels of a hidden test split with -1.
        if (own_split or "train") != "train" and all(row[labels[0]] in (-1, None) for row in rows):
            left_out.append(f"Left out, since it has no labels: {file}.")
            continue
        read = _cells_of(root, file, image)
        for index, row in enumerate(rows):
            label, name = [row.pop(name) for name in labels], f"{file}[{index}]"
            if isinstance(label[0], list) and (tags := _tag_names(schema, labels[0], label[0])):
                label = ["|".join(tags)]
            content = LookupError("its label is missing") if None in label else partial(read, index)
            side = (part_named(str(row.pop(split))) if split else None) or own_split
            cells = {k: str(v) for k, v in row.items() if isinstance(v, str | int | float)}
            samples.append(Sample(f"row {index} of {file}", content, label, side, name, cells))
    if unused := [name for name in schema.names if name not in (*plain, image)]:
        left_out.append(f"The images are from column {image}. Left out: {listed(unused)}.")
    return Source(
        samples=samples,
        classes=_class_names(schema, labels),
        label_columns=labels,
        notes=[f"The labels are from column {listed(labels)}."],
        left_out=left_out,
    )


def packed_rows(root: Path, files: list[str]) -> int | None:
    """Count the images inside these files. None means that they are tables of something else."""
    with _reading(root / files[0]):
        if not any(_holds_images(field.type) for field in _schema(root / files[0])):
            return None
        return sum(len(_table(root / file, [])) for file in files)


def _schema(path: Path) -> Any:
    return _arrow(path).schema if path.suffix == ".arrow" else pq.read_schema(path)


def _table(path: Path, names: list[str]) -> Any:
    return (
        _arrow(path).select(names)
        if path.suffix == ".arrow"
        else pq.read_table(path, columns=names)
    )


def _arrow(path: Path) -> Any:
    """Map a stream or a file of Arrow's, which reads none of its images."""
    is_file = (mapped := pa.memory_map(str(path))).read_at(6, 0) == b"ARROW1"
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(mapped).read_all()


def _configuration(file: str) -> str:
    return "/".join(part for part in file.split("/")[:-1] if not split_named(part))


def _columns(schema: Any, options: LoadOptions, root: Path) -> tuple[str, list[str], str | None]:
    header = schema.names
    images = [column for column, field in enumerate(schema) if _holds_images(field.type)]
    if not images:
        raise InputError(f"{root} has no column of encoded images, only {listed(header, 12)}.")
    free = [column for column in range(len(header)) if column not in images]
    labels = columns.asked_columns(
        options.label, header, map(str, (schema.metadata or {}).values())
    )
    is_asked = bool(labels)
    group = columns.group_column(header, free, options.group)
    split = columns.split_column(header, free)
    free = [column for column in free if column not in (group, split)]
    classed = [column for column in free if _class_names(schema, [header[column]])]
    labels = labels or columns.label_columns(header, classed or free) or classed or free
    if not is_asked and "fine_label" in header:
        labels = [header.index("fine_label")]
    if not is_asked and len(labels) != 1:
        raise InputError(
            f"It is not clear which column of {root} is the label: {listed(header, 12)}. "
            "Choose with --label (label in Python and study files)."
        )
    image = min(images, key=lambda c: (is_mask_name(header[c]), role_of(header[c]) != "images"))
    split_name = None if split is None or split in labels else header[split]
    return header[image], [header[column] for column in labels], split_name


def _holds_images(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _feature(schema: Any, column: str) -> dict[str, Any]:
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    feature = described.get("info", {}).get("features", {}).get(column)
    return feature if isinstance(feature, dict) else {}


def _class_names(schema: Any, labels: list[str]) -> list[str] | None:
    return _feature(schema, labels[0]).get("names") if len(labels) == 1 else None


def _tag_names(schema: Any, column: str, cell: list[Any]) -> list[str]:
    """Name the entries of a list of labels. A list of plain numbers is none."""
    names = _feature(schema, column).get("feature", {}).get("names")
    return (
        [names[entry] for entry in cell] or ["none"]
        if names
        else [e for e in cell if isinstance(e, str)]
    )


def _cells_of(root: Path, file: str, name: str) -> Callable[[int], Any]:
    """Return a function from a row to its image."""
    path, ends = root / file, [math.inf]
    if path.suffix != ".arrow":
        groups = pq.read_metadata(path)
        ends = list(accumulate(groups.row_group(n).num_rows for n in range(groups.num_row_groups)))
    version = path.stat().st_mtime_ns

    def read(index: int) -> Any:
        group = bisect(ends, index)
        with _reading(path):
            cell = _column(path, version, name, group)[index - (ends[group - 1] if group else 0)]
        if isinstance(content := cell.as_py(), dict):
            content = content["bytes"] or (content.get("path") and root / content["path"])
        return content or LookupError("its image is missing")

    return read


@lru_cache(2)
def _column(path: Path, version: int, name: str, group: int) -> Any:
    if path.suffix == ".arrow":
        return _arrow(path)[name]
    with pq.ParquetFile(path) as table:
        return table.read_row_group(group, [name])[name]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). Fetch it again.") from error
