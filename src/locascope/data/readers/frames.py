"""A pandas DataFrame with a column of paths, a column of arrays, or a column for each value."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from locascope.data.options import LoadOptions
from locascope.data.readers import rows, tables
from locascope.data.readers.axes import channels_last
from locascope.data.readers.finder import Finder
from locascope.data.readers.table_text import ParsedTable, cell_text
from locascope.data.source import Source
from locascope.support.errors import InputError
from locascope.support.text import listed


class _AsGiven(Finder):
    def matches(self, cell: str, table: Path) -> list[str]:
        return [os.path.abspath(cell)]  # noqa: PTH100 - links keep their names.


def read_frame(frame: Any, split: str | None, options: LoadOptions) -> Source:
    """Its other columns are chosen as those of any table are."""
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()  # Such as a patient.
    header, firsts = list(map(str, frame.columns)), frame.head(20).to_numpy(object).T
    holding = [c for c, cells in enumerate(firsts) if any(map(_is_sample, cells))]
    if not holding and len(header) > rows.LEAST_VALUES:
        return rows.read_rows({split or "data": frame}, options)
    if not holding:
        raise InputError(
            "No column of the DataFrame holds arrays, or paths of files that are there (seen from "
            f"{Path.cwd()}): {listed(header, 12)}. Give whole paths, or give the folder as the "
            "data and the DataFrame as labels=."
        )
    cells, column = frame.to_numpy(object), holding[0]
    name, contents = split or "data", cells[:, column].copy()
    if in_memory := not isinstance(contents[0], str | os.PathLike):
        cells = cells.copy()
        cells[:, holding] = [[f"{name}[{row}]"] for row in range(len(cells))]
    lines = [(line, list(map(cell_text, row))) for line, row in enumerate(cells, 1)]
    table = ParsedTable(Path.cwd() / f"the {name} DataFrame", header, lines, column, "")
    source = tables.read_tables([tables.with_labels(table, options)], _AsGiven(Path.cwd()))
    if not in_memory:
        return source
    arrays = (
        channels_last(x[None], options.axes)[0] if isinstance(x, np.ndarray) else x
        for x in contents
    )
    samples = [
        sample if isinstance(sample.content, Exception) else sample._replace(content=content)
        for sample, content in zip(source.samples, arrays, strict=True)
    ]
    return replace(source, samples=samples)


def _is_sample(cell: Any) -> bool:
    if isinstance(cell, str | os.PathLike):
        return os.path.isfile(cell)  # noqa: PTH113 - it takes any text.
    return isinstance(cell, Image.Image | bytes) or (isinstance(cell, np.ndarray) and cell.size > 8)
