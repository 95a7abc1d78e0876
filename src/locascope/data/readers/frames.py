"""A pandas DataFrame with a column of paths, a column of arrays, or a column for each value."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from locascope.data.options import LoadOptions
from locascope.data.readers import rows, tables
from locascope.data.readers.axes import channels_last
from locascope.data.readers.columns import Role
from locascope.data.readers.finder import Finder
from locascope.data.readers.hints import says_label
from locascope.data.readers.listing import is_image
from locascope.data.readers.table_text import ParsedTable, cell_text
from locascope.data.source import Source, split_of
from locascope.support.errors import InputError
from locascope.support.text import listed

_MOST_NUMBERS = 8  # In a cell that is no signal.


class _AsGiven(Finder):
    def matches(self, cell: str, table: Path) -> list[str]:
        return [os.path.abspath(cell)]  # noqa: PTH100 - links keep their names.


def read_frame(frame: Any, split: str | None, options: LoadOptions, name: str = "") -> Source:
    """Its other columns are chosen as those of any table are."""
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()  # Such as a patient.
    header, firsts = list(map(str, frame.columns)), frame.head(20).to_numpy(object).T
    holding = _holding(header, firsts, options)
    if not holding and (len(header) > rows.LEAST_VALUES or _are_expected(header, options)):
        return rows.read_rows({name or split or "data": frame}, options)
    if not holding:
        raise InputError(
            "No column of the DataFrame holds arrays, or paths of files that are there (seen from "
            f"{Path.cwd()}): {listed(header, 12)}. Give whole paths, or give the folder as the "
            "data and the DataFrame as labels=. If each row is a sample's features, say axes=0."
        )
    cells, column = frame.to_numpy(object).copy(), holding[0]
    name, contents, channels = name or split or "data", list(cells[:, column]), tuple[str, ...]()
    if in_memory := not isinstance(contents[0], str | os.PathLike):
        signals = (
            [
                c
                for c in holding
                if _is_signal(cells[0, c]) and len(cells[0, c]) == len(cells[0, column])
            ]
            if _is_signal(cells[0, column])
            else []
        )
        if signals[1:]:
            channels = tuple(header[c] for c in signals)
            contents = [partial(np.stack, list(row), 1) for row in cells[:, signals]]
        else:
            contents = [_as_sample(content, options) for content in contents]
        holding = [c for c in holding if not isinstance(cells[0, c], str | os.PathLike)]
        cells[:, holding] = [[f"{name}[{row}]"] for row in range(len(cells))]
    lines = [(line, list(map(cell_text, row))) for line, row in enumerate(cells, 1)]
    table = ParsedTable(
        Path.cwd() / f"the {name.rpartition('/')[2]} DataFrame", header, lines, column, ""
    )
    apart = {
        c: Role.VALUE if header[c] in channels else Role.OTHER for c in holding[1:] if in_memory
    }
    if options.is_unlabelled:
        source = Source(samples=tables.named_by(table, _AsGiven(Path.cwd())))
    else:
        labelled = tables.with_labels(table, options, known=apart)
        source = tables.read_tables([labelled], _AsGiven(Path.cwd()))
    if not in_memory:
        return source
    by_name = {f"{name}[{row}]": content for row, content in enumerate(contents)}
    samples = [sample._replace(content=by_name[sample.key]) for sample in source.samples]
    return replace(source, samples=samples, channels=channels)


def _are_expected(header: list[str], options: LoadOptions) -> bool:
    """Say whether so few columns can be a sample's values, as features or for a model of so few."""
    return options.are_features or bool(options.expected and options.expected.values <= len(header))


def _as_sample(content: Any, options: LoadOptions) -> Any:
    is_array = isinstance(content, np.ndarray) or _is_signal(content)
    return channels_last(np.asarray(content)[None], options.axes)[0] if is_array else content


def _holding(header: list[str], firsts: np.ndarray, options: LoadOptions) -> list[int]:
    """Return the columns of samples. Lists, and vectors of 0 and 1, count only failing those."""
    free = [
        c for c, name in enumerate(header) if name not in options.label and not says_label(name)
    ]
    plain = [c for c in free if any(map(_is_sample, firsts[c]))]
    return plain or [c for c in free if any(map(_is_signal, firsts[c]))]


def _is_signal(cell: Any) -> bool:
    is_long = isinstance(cell, np.ndarray | list) or hasattr(cell, "iloc")
    return (
        is_long
        and np.shape(cell[:1]) == (1,)
        and len(cell) > _MOST_NUMBERS
        and isinstance(next(iter(cell)), Real)
    )


def _is_sample(cell: Any) -> bool:
    if isinstance(cell, str | os.PathLike):
        return os.path.isfile(cell)  # noqa: PTH113 - it takes any text.
    if isinstance(cell, np.ndarray):
        return cell.ndim > 1 or (
            cell.ndim == 1 and _is_signal(cell) and not np.isin(cell, (0, 1)).all()
        )
    return isinstance(cell, Image.Image | bytes)


def holds_values(path: Path) -> bool:
    """Say whether a Parquet file has a signal in each row, in one cell or in many."""
    import pyarrow.parquet as pq

    with suppress(Exception), pq.ParquetFile(path) as file:  # Its reader says what is wrong.
        cells = next(file.iter_batches(20)).to_pandas().to_numpy(object).T
        if any(isinstance(cell, str) and is_image(cell) for cell in cells[:, 0]):
            return False
        measured = [c for c in cells if isinstance(c[0], Real) and not np.isin(c, (-1, 0, 1)).all()]
        return len(measured) >= rows.LEAST_VALUES or any(
            isinstance(c, np.ndarray) and _is_sample(c) for c in cells[:, 0]
        )
    return False


def read_frames(frames: dict[str, Any], options: LoadOptions) -> Source:
    """Read the DataFrames of files, whose names may tell their split."""
    first = next(iter(frames.values()))
    if not _holding(list(map(str, first.columns)), first.head(20).to_numpy(object).T, options):
        return rows.read_rows(frames, options)
    parts = {name: read_frame(frame, None, options, name) for name, frame in frames.items()}
    samples = [
        s._replace(split=s.split or split_of(name)) for name in parts for s in parts[name].samples
    ]
    account = [entry for part in parts.values() for entry in part.account]
    return replace(parts[next(iter(parts))], samples=samples, account=account)
