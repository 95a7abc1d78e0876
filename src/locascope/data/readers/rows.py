"""Tables with a row for each sample and a column for each pixel or moment."""

import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.account import left_out, used
from locascope.data.options import LoadOptions
from locascope.data.readers.axes import channels_last, settled_axes
from locascope.data.readers.columns import Role, Roles, assign_roles, splits_of
from locascope.data.readers.grids import NO_NUMBER, Grid, first_lines, read_arff, read_grid
from locascope.data.readers.hints import says_label
from locascope.data.readers.listing import suffix_of
from locascope.data.readers.table_text import cell_text
from locascope.data.readers.ts_files import read_ts, side_by_side, trimmed
from locascope.data.readers.value_columns import LEAST_VALUES, PIXEL, Channels, value_columns
from locascope.data.source import Located, Sample, Source, is_number, part_named, words_of
from locascope.data.unlabelled import MISSING_WORDS
from locascope.support.errors import InputError
from locascope.support.text import listed

_CHANNEL_WORDS = {"channel", "feature", "axis", "sensor", "lead", "dim", "dimension", "variable"}
_SUFFIXES = ("csv", "tsv", "txt", "ts", "arff")


def holds_values(path: Path, *, are_features: bool = False) -> bool:
    """Say whether a file's rows are nearly all numbers, and many. Stated features may be few."""
    if (suffix := suffix_of(path.name)) not in _SUFFIXES:
        return False
    lines = [line for line in first_lines(path, 1 << 20) if line.strip(",;\t ")]
    if suffix in ("ts", "arff"):
        return any(line.casefold().startswith("@data") for line in lines)
    usual = lines[min(5, len(lines) - 1)] if lines else ""
    cells = re.split(r"[,;|\s]+", re.sub(r'["\[\]]', "", usual))
    numbers = sum(is_number(cell) or cell.casefold() == "nan" for cell in cells)
    names_files = any(re.search(r"\w\.[A-Za-z]\w{2,3}$", cell) for cell in cells)
    least = 0 if are_features else max(LEAST_VALUES, 0.7 * len(cells))
    return numbers > least and not names_files


def with_other_splits(path: Path) -> list[Path]:
    """Return a file such as Coffee_TRAIN.tsv with its Coffee_TEST.tsv."""

    def bare(name: str) -> str:
        return re.sub(r"(?i)train(ing)?|test(ing)?|val(id(ation)?)?", "", name)

    if _split(path.stem) != "train":
        return [path]
    return sorted(other for other in path.parent.iterdir() if bare(other.name) == bare(path.name))


def _part(stem: str) -> str | None:
    """The last word decides where there are two, as in FreezerSmallTrain_TEST."""
    return part_named(stem) or part_named(stem.rpartition("_")[2])


def _split(stem: str) -> str | None:
    return (part := _part(stem)) and part.partition(" ")[0]


def locate_rows(paths: list[Path], options: LoadOptions) -> Located:
    def read() -> Source:
        if (
            len({_part(path.stem) for path in paths}) < len(paths)
            and len({suffix_of(path.name) for path in paths}) > 1
        ):  # UCR's archives have each split in several formats.
            kept = min({suffix_of(path.name) for path in paths}, key=("ts", *_SUFFIXES).index)
            return locate_rows([p for p in paths if suffix_of(p.name) == kept], options).read()
        if len({_split(path.stem) for path in paths}) < len(paths):
            raise InputError(f"Any of {listed(paths)} could be the data. Give one of them.")
        if suffix_of(paths[0].name) == "ts":
            return read_ts(
                {path: _part(path.stem) for path in paths}, needs_labels=options.labelled_by is None
            )
        ordered = sorted(paths, key=lambda path: _split(path.stem) != "train")
        return _read_grids({path.name: _grid_of(path, options) for path in ordered}, options)

    return Located(list(map(str, paths)), read)


def _grid_of(path: Path, options: LoadOptions) -> Grid:
    return read_arff(path) if suffix_of(path.name) == "arff" else read_grid(path, options)


def read_rows(frames: Mapping[str, Any], options: LoadOptions) -> Source:
    """`frames` are DataFrames by their names, which may tell their split. The first has labels."""
    grids = {name: Grid(frame.reset_index(drop=True), {}) for name, frame in frames.items()}
    return _read_grids(grids, options)


def _read_grids(grids: dict[str, Grid], options: LoadOptions) -> Source:
    grids = {name: _with_lists_spread(grid) for name, grid in grids.items()}
    name, first = next(iter(grids.items()))
    header, channels = list(map(str, first.frame.columns)), value_columns(name, first, options)
    values = [column for columns in channels.values() for column in columns]
    cells = {c: _texts(first, c) for c in sorted(set(range(len(header))) - set(values))}
    stated = dict.fromkeys(values, Role.VALUE)
    if (long := _channel_rows(header, cells)) and not channels.keys() - {""}:
        stated |= {long[0]: Role.VARIABLE, long[1]: Role.CHANNEL}
    roles = assign_roles(
        name, header, cells, stated, options, needs_label=options.labelled_by is None
    )
    is_flat = PIXEL.match(header[values[0]]) is None
    axes = options.axes or (
        2 if not is_flat else 1 if name.endswith(".tsv") or len(channels) > 1 else None
    )
    samples, lacking, names = [], [], tuple(filter(None, channels))
    for name, grid in grids.items():
        if (places := _places_in(grid, first, roles)) is None:
            lacking.append(name)
            continue
        array, faults = _values(grid.frame.iloc[:, [places[column] for column in values]])
        for number, fault in () if options.is_unlabelled else faults.items():
            raise InputError(f"{name}[{number}] {fault}. Mend it.")
        axes = axes or settled_axes(array)
        may_be_bytes = axes > 1 and not (options.expected and options.expected.value_map)
        if may_be_bytes and (array == array.clip(0, 255).round()).all():
            array = array.astype(np.uint8)
        parts = [channels_last(part, axes) for part in np.split(array, len(channels), 1)]
        texts = (
            cells if grid is first else {c: _texts(grid, places[c]) for c in cells if c in places}
        )
        whole = np.concatenate(parts, -1) if parts[1:] else parts[0]
        found = _samples(
            name, grid, whole if options.are_features else map(trimmed, whole), texts, roles
        )
        if roles.places(Role.CHANNEL) and long:
            names = tuple(dict.fromkeys(cells[long[1]]))
            found = _joined(name, found, texts[long[0]], texts[long[1]], names)
        elif options.is_unlabelled:
            found = _every_row(name, dict(zip(grid.frame.index, found, strict=True)), faults)
        samples += found
    labels = [header[column] for column in roles.labels]
    rows = sum(len(grid.frame) for name, grid in grids.items() if name not in lacking)
    account = [
        *used("rows", "as samples or their channels" if long else "as samples", rows),
        *roles.account(),
    ]
    account += used("channels", "as values", names or (1 if options.channel else 0))
    account += left_out("files", "since it lacks the labels or other columns", lacking)
    notes = _notes(roles, channels, long if roles.places(Role.CHANNEL) else None)
    return Source(
        samples=samples,
        label_columns=labels,
        notes=notes,
        account=account,
        kind=first.kind,
        channels=names,
        value_columns=tuple(header[column] for column in values) if first.has_header else (),
    )


def _every_row(name: str, found: dict[int, Sample], faults: dict[int, str]) -> list[Sample]:
    """A row that is blank or faulty keeps its place, with what is wrong as its content."""
    return [
        found[number]
        if number in found and number not in faults
        else Sample(f"{name}[{number}]", ValueError(f"it {faults.get(number, 'is blank')}"), [])
        for number in range(max(found, default=-1) + 1)
    ]


def _notes(roles: Roles, channels: Channels, long: tuple[int, int] | None) -> list[str]:
    header, count = roles.header, len(roles.places(Role.VALUE))
    label = (
        f", with the label in column {listed(header[c] for c in roles.labels)}"
        if roles.labels
        else ""
    )
    notes = [f"Each row is a sample of {count:,} values{label}."]
    if len(channels) > 1:
        starts = listed((header[columns[0]] for columns in channels.values()), 8)
        notes.append(f"They are {len(channels)} channels, which begin with {starts}.")
    if others := [header[column] or "the first" for column in roles.places(Role.VARIABLE)]:
        notes.append(
            "These columns are kept beside the values, and are not learned from: "
            f"{listed(others, 8)}."
        )
    if long:
        notes.append(
            f"The rows of one {header[long[0]]!r} are its channels, named by {header[long[1]]!r}."
        )
    return notes


def _texts(grid: Grid, column: int) -> list[str]:
    return grid.texts.get(column) or list(map(cell_text, grid.frame.iloc[:, column].array))


def _places_in(grid: Grid, first: Grid, roles: Roles) -> dict[int, int] | None:
    """Find the `first` grid's columns in another, by heading. None means that it lacks some."""
    header = list(map(str, grid.frame.columns))
    if header == roles.header:
        return dict(enumerate(range(len(header))))
    known = {heading: place for place, heading in enumerate(header)}
    places = {
        column: known[heading] for column, heading in enumerate(roles.header) if heading in known
    }
    needed = [*roles.labels, *roles.places(Role.VALUE), *roles.places(Role.CHANNEL)]
    if not (grid.has_header or first.has_header) and len(header) > len(roles.header):
        raise InputError(
            f"The splits have rows of {len(roles.header):,} and of {len(header):,} cells. Pad the "
            "shorter ones with empty cells."
        )
    return places if places.keys() >= set(needed) else None


def _values(frame: Any) -> tuple[np.ndarray, dict[int, str]]:
    """Also return by its number what is wrong with each row that has a word among its values."""
    import pandas as pd

    faults = dict[int, str]()
    for heading, cells in frame.select_dtypes(exclude="number").items():
        texts = cells.dropna().astype(str).str.replace(",", ".")
        odd = texts[pd.to_numeric(texts, errors="coerce").isna() & ~texts.isin(NO_NUMBER)]
        for number, cell in odd.items():
            faults.setdefault(
                number, f"has a value that is no number, {cell!r} in column {heading}"
            )
    if any(kind.kind not in "iuf" for kind in frame.dtypes):
        frame = frame.apply(pd.to_numeric, errors="coerce")
    return frame.to_numpy(np.float32, na_value=np.nan), faults


def _samples(
    name: str, grid: Grid, contents: Iterable[Any], texts: dict[int, list[str]], roles: Roles
) -> list[Sample]:
    numbers, split, side = grid.frame.index.tolist(), roles.split, _part(Path(name).stem)
    given = (
        splits_of(name, dict(zip(numbers, texts[split], strict=True)), "row")
        if split in texts
        else {}
    )
    variables = [
        (roles.header[c] or "column 1", texts[c]) for c in roles.places(Role.VARIABLE) if c in texts
    ]
    return [
        Sample(
            f"{name}[{number}]",
            content,
            [texts[column][row] for column in roles.labels],
            given.get(number, side),
            None,
            {
                k: "" if cells[row].casefold() in MISSING_WORDS else cells[row]
                for k, cells in variables
            },
        )
        for row, (number, content) in enumerate(zip(numbers, contents, strict=True))
    ]


def _with_lists_spread(grid: Grid) -> Grid:
    """Give a column to each value, where one cell lists them all."""
    import pandas as pd

    frame, lists = grid.frame, {}
    for place, (heading, cells) in enumerate(frame.items()):
        parts = (
            re.split(r"[\s,]+", cell.strip("[] "))
            if len(cells) and isinstance(cell := cells.iloc[0], str)
            else []
        )
        if (
            len(parts) > LEAST_VALUES
            and all(map(is_number, parts))
            and not says_label(str(heading))
        ):
            lines = (
                cells.fillna("nan").str.translate(str.maketrans("[],\n", "    ")).replace("", "nan")
            )
            names = [f"{heading} {n}" for n in range(int(lines.str.split().str.len().max()))]
            lists[place] = pd.read_csv(
                io.StringIO("\n".join(lines)), sep=r"\s+", names=names
            ).set_axis(frame.index)
    if not lists:
        return grid
    kept = [place for place in range(frame.shape[1]) if place not in lists]
    texts = {new: grid.texts[place] for new, place in enumerate(kept) if place in grid.texts}
    return grid._replace(
        frame=pd.concat([frame.iloc[:, kept], *lists.values()], axis=1), texts=texts
    )


def _channel_rows(header: list[str], cells: dict[int, list[str]]) -> tuple[int, int] | None:
    """If a row is one channel, return the columns that name its sample and its channel."""
    for channel in cells:
        words, count = set(words_of(header[channel])) - {"name", "id"}, len(set(cells[channel]))
        if not words or not words <= _CHANNEL_WORDS or count < 2:
            continue
        for owner in (column for column in cells if column != channel):
            pairs = set(zip(cells[owner], cells[channel], strict=True))
            if len(pairs) == len(cells[owner]) == count * len(set(cells[owner])):
                return owner, channel
    return None


def _joined(
    name: str, rows: list[Sample], owners: list[str], channels: list[str], names: tuple[str, ...]
) -> list[Sample]:
    by_owner: dict[str, dict[str, Sample]] = {}
    for row, owner, channel in zip(rows, owners, channels, strict=True):
        by_owner.setdefault(owner, {})[channel] = row
    samples = []
    for number, (owner, found) in enumerate(by_owner.items()):
        parts = [found[channel] for channel in names if channel in found]
        if len(parts) < len(names) or any(part.label != parts[0].label for part in parts):
            raise InputError(
                f"The rows of {owner!r} in {name} lack a channel or differ in label. Mend them."
            )
        content = side_by_side([part.content for part in parts])
        samples.append(parts[0]._replace(name=f"{name}[{number}]", content=content))
    return samples
