"""Parquet and Arrow files in the Hub's image layout."""

import json
import math
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from locascope.data.account import left_out, used
from locascope.data.options import LoadOptions
from locascope.data.readers.arrays import role_of
from locascope.data.readers.columns import Role, Roles, assign_roles, plainest_labels, splits_of
from locascope.data.readers.hints import Column
from locascope.data.readers.masks import is_mask_name
from locascope.data.readers.table_text import cell_text
from locascope.data.source import Sample, Source, part_named, split_named
from locascope.data.tag_cells import entries_of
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
    others = [file for file in files if not splits[file]] if any(splits.values()) else []
    account = left_out("files", "since they are not train, val or test", others)
    splits = {file: split for file, split in splits.items() if file not in others}
    with _reading(root):
        schema = _schema(root / next(iter(splits)))
    header = schema.names
    plain = [field.name for field in schema if not _holds_images(field.type)]
    cells: dict[str, dict[int, list[str]]] = {}
    for file in splits:
        with _reading(root / file):
            table = _table(root / file, plain)
        cells[file] = {
            header.index(name): _texts(schema, name, table[name].to_pylist()) for name in plain
        }
    roles = _roles(schema, list(cells.values()), options, root)
    image, labels = header[roles.places(Role.SAMPLE)[0]], [header[c] for c in roles.labels]
    classes = _class_names(schema, labels[0]) if len(labels) == 1 else None
    has_tags = bool(classes) and "names" not in _feature(schema, labels[0])
    if options.is_unlabelled:
        labels, classes, has_tags = [], None, False
    samples, hidden = [], []
    for file, columns in cells.items():
        # The Hub marks the labels of a hidden test split with -1.
        if (
            (splits[file] or "train") != "train"
            and labels
            and set(columns[roles.labels[0]]) <= {"-1", ""}
        ):
            hidden.append(file)
            continue
        read = _cells_of(root, file, image)
        given = (
            {}
            if roles.split is None
            else splits_of(file, dict(enumerate(columns[roles.split])), "row")
        )
        variables = [(header[c], columns[c]) for c in roles.places(Role.VARIABLE)]
        for row in range(packed_rows(root, [file]) or 0):
            label: Any = [columns[c][row] for c in roles.labels]
            content: Any = partial(read, row)
            if has_tags:
                label = frozenset(entries_of(label[0]) or ())
            elif classes and label[0] in ("-1", ""):
                label, content = -1, LookupError("its label is missing")
            elif classes:
                label = int(label[0])
            known = {name: texts[row] for name, texts in variables if texts[row]}
            side = given.get(row, splits[file])
            samples.append(
                Sample(f"row {row} of {file}", content, label, side, f"{file}[{row}]", known)
            )
    account += used("files", "for their rows", [file for file in cells if file not in hidden])
    account += left_out("files", "since it has no labels", hidden)
    unused = [name for name in header if name not in (*plain, image)]
    return Source(
        samples=samples,
        classes=classes,
        label_columns=labels,
        notes=[f"The labels are from column {listed(labels)}."] if labels else [],
        account=account + roles.account(),
        warnings=[f"The images are from column {image}. Left out: {listed(unused)}."]
        if unused
        else [],
        kind="tags" if has_tags else None,
    )


def _texts(schema: Any, column: str, values: list[Any]) -> list[str]:
    """A list of the Hub's class labels gets their names."""
    if names := _feature(schema, column).get("feature", {}).get("names"):
        values = [[names[entry] for entry in value or ()] for value in values]
    return list(map(cell_text, values))


def frames_of(root: Path, files: list[str]) -> dict[str, Any]:
    """Return DataFrames by the names of the files, the training split's first."""
    with _reading(root):
        ordered = sorted(files, key=lambda file: split_named(file) != "train")
        return {f: _table(root / f, _schema(root / f).names).to_pandas() for f in ordered}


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


def _roles(
    schema: Any, parts: list[dict[int, list[str]]], options: LoadOptions, root: Path
) -> Roles:
    header = schema.names
    images = [column for column, field in enumerate(schema) if _holds_images(field.type)]
    if not images:
        raise InputError(f"{root} has no column of encoded images, only {listed(header, 12)}.")
    image = min(images, key=lambda c: (is_mask_name(header[c]), role_of(header[c]) != "images"))
    stated = dict.fromkeys(images, Role.OTHER) | {image: Role.SAMPLE}
    classed = [column for column, name in enumerate(header) if _class_names(schema, name)]
    finest = [column for column, name in enumerate(header) if name == "fine_label"]
    named = [c.place for c in plainest_labels([Column(c, header[c], ()) for c in classed])]
    if len(declared := finest or named or classed) == 1:
        stated[declared[0]] = Role.LABEL
    cells = {column: [cell for part in parts for cell in part[column]] for column in parts[0]}
    # A class that is to be set against the rest is in the metadata, and not among the cells.
    known = {name for column in classed for name in _class_names(schema, header[column]) or ()}
    asked = tuple(name for name in options.label if name in header or name not in known)
    return assign_roles(
        str(root),
        header,
        cells,
        stated,
        replace(options, label=asked),
        needs_label=options.labelled_by is None,
    )


def _holds_images(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _feature(schema: Any, column: str) -> dict[str, Any]:
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    feature = described.get("info", {}).get("features", {}).get(column)
    return feature if isinstance(feature, dict) else {}


def _class_names(schema: Any, column: str) -> list[str] | None:
    """Of a column of class labels, or of lists of them."""
    feature = _feature(schema, column)
    return feature.get("names") or feature.get("feature", {}).get("names")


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
