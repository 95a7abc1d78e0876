"""Parquet and Arrow files in the Hub's image layout."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from locascope.data.options import LoadOptions
from locascope.data.readers import columns
from locascope.data.source import Sample, Source, split_named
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
    splits = {
        file: next(filter(None, map(split_named, file.split("/")[::-1])), None) for file in files
    }
    notes = []
    if any(splits.values()) and (others := [file for file in files if not splits[file]]):
        notes.append(f"Left out, since they are not train, val or test: {listed(others)}.")
        splits = {file: split for file, split in splits.items() if split}
    try:
        schema = _schema(root / next(iter(splits)))
        image, labels, group, split = _columns(schema, options, root)
        count, labelled = 0, {}
        for file in splits:
            values = [row[labels[0]] for row in _rows(root / file, labels[:1])]
            # The Hub marks the labels of a hidden test split with -1.
            if (
                splits[file] in ("val", "test")
                and _class_names(schema, labels)
                and all(value in (-1, None) for value in values)
            ):
                notes.append(f"Left out, since it has no labels: {file}.")
            else:
                count, labelled[file] = count + len(values), splits[file]
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(root, error) from error
    return Source(
        samples=_samples(root, labelled, image, labels, group, split),
        count=count,
        classes=_class_names(schema, labels),
        columns=labels,
        notes=[f"The labels are from column {listed(labels)}.", *notes],
    )


def packed_rows(root: Path, files: list[str]) -> int | None:
    """Count the images inside these files. None means that they are tables of something else."""
    try:
        if not any(_holds_images(field.type) for field in _schema(root / files[0])):
            return None
        first = _schema(root / files[0]).names[:1]
        return sum(
            sum(1 for _ in _rows(root / file, first))
            if file.endswith(".arrow")
            else pq.read_metadata(root / file).num_rows
            for file in files
        )
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(root / files[0], error) from error


def _schema(path: Path) -> Any:
    if path.suffix != ".arrow":
        return pq.read_schema(path)
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_stream(file).schema


def _configuration(file: str) -> str:
    return "/".join(part for part in file.split("/")[:-1] if not split_named(part))


def _columns(
    schema: Any, options: LoadOptions, root: Path
) -> tuple[str, list[str], str | None, str | None]:
    header = schema.names
    images = [column for column, field in enumerate(schema) if _holds_images(field.type)]
    if not images:
        raise InputError(f"{root} has no column of encoded images, only {listed(header, 12)}.")
    free = [column for column in range(len(header)) if column not in images]
    labels = [columns.named_column(name, header) for name in options.label]
    group = columns.group_column(header, free, options.group)
    split = columns.split_column(header, free)
    free = [column for column in free if column not in (group, split)]
    classed = [column for column in free if _class_names(schema, [header[column]])]
    labels = labels or columns.label_columns(header, classed or free) or classed or free
    if not options.label and "fine_label" in header:
        labels = [header.index("fine_label")]
    if not options.label and len(labels) != 1:
        raise InputError(
            f"It is not clear which column of {root} is the label: {listed(header, 12)}. "
            "Choose with --label (label in Python and study files)."
        )
    group_name, split_name = (
        None if c is None or c in labels else header[c] for c in (group, split)
    )
    return header[images[0]], [header[column] for column in labels], group_name, split_name


def _holds_images(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _class_names(schema: Any, labels: list[str]) -> list[str] | None:
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    feature = described.get("info", {}).get("features", {}).get(labels[0])
    return feature.get("names") if isinstance(feature, dict) and len(labels) == 1 else None


def _samples(
    root: Path,
    splits: dict[str, str | None],
    image: str,
    labels: list[str],
    group: str | None,
    split: str | None,
) -> Iterator[Sample]:
    wanted = [image, *labels, *filter(None, (group, split))]
    for file in splits:
        for index, row in enumerate(_rows(root / file, wanted)):
            content, label = row[image], [row[name] for name in labels]
            if isinstance(content, dict):
                content = content["bytes"] or (content.get("path") and root / content["path"])
            if not content or None in label:
                content = LookupError("its image or its label is missing")
            own_split = (split_named(str(row[split])) if split else None) or splits[file]
            own_group = str(row[group]) if group and row[group] is not None else None
            yield Sample(
                f"row {index} of {file}", content, label, own_split, own_group, f"{file}[{index}]"
            )


def _rows(path: Path, wanted: list[str]) -> Iterator[dict[str, Any]]:
    try:
        if path.suffix == ".arrow":
            with pa.memory_map(str(path)) as file:
                for batch in pa.ipc.open_stream(file):
                    yield from batch.select(wanted).to_pylist()
            return
        with pq.ParquetFile(path) as table:
            for batch in table.iter_batches(256, columns=wanted):
                yield from batch.to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(f"Cannot read {path} ({describe(error)}). Fetch it again.")
