"""Tables with a row for each sample and a column for each pixel or moment, and UCR's `.ts`."""

import io
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.headings import GROUP_WORDS
from locascope.data.labels import is_number
from locascope.data.options import LoadOptions
from locascope.data.readers import columns
from locascope.data.readers.axes import channels_last, settled_axes
from locascope.data.readers.listing import suffix_of
from locascope.data.readers.table_text import cell_text
from locascope.data.source import Located, Sample, Source, natural_key, part_named, words_of
from locascope.support.encodings import read_user_text, text_of
from locascope.support.errors import InputError, describe
from locascope.support.text import listed

LEAST_VALUES = 15

_PIXEL = re.compile(r"(?i)pi?x(el)?|\d+x\d+")
_NUMBER = r"\d+(?:[.,]\d+)?"
_CHANNEL_WORDS = {"channel", "feature", "axis", "sensor", "lead", "dim", "dimension", "variable"}
_SUFFIXES = ("csv", "tsv", "txt", "ts", "arff")


def holds_values(path: Path) -> bool:
    """Say whether a file's rows are nearly all numbers, and many."""
    if (suffix := suffix_of(path.name)) not in _SUFFIXES:
        return False
    with path.open("rb") as file:
        lines = text_of(file.read(1 << 20), path.name).splitlines()
    if suffix in ("ts", "arff"):
        return any(line.casefold().startswith("@data") for line in lines)
    cells = re.split(r"[,;\s]+", lines[min(5, len(lines) - 1)].replace('"', "")) if lines else []
    numbers = sum(is_number(cell) or cell.casefold() == "nan" for cell in cells)
    names_files = any(re.search(r"\w\.[A-Za-z]\w{2,3}$", cell) for cell in cells)
    return numbers > max(LEAST_VALUES, 0.7 * len(cells)) and not names_files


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
            samples = [sample for path in paths for sample in _read_ts(path)]
            is_numeric = re.search(r"(?i)@targetlabel\s+true", read_user_text(paths[0])) is not None
            return Source(samples=samples, numeric=is_numeric)
        ordered = sorted(paths, key=lambda path: _split(path.stem) != "train")
        source = read_rows(frames := {path.name: frame_of(path) for path in ordered}, options)
        is_nominal = frames[ordered[0].name].attrs.get("has_nominal_label")
        return replace(source, numeric=False) if is_nominal else source

    return Located(list(map(str, paths)), read)


def read_rows(frames: dict[str, Any], options: LoadOptions) -> Source:
    """`frames` are DataFrames by their names, which may tell their split. The first has labels."""
    import pandas as pd

    frames = {name: _with_lists_spread(frame) for name, frame in frames.items()}
    (name, first), samples, left_out = next(iter(frames.items())), [], []
    header = list(map(str, first.columns))
    labels, channels = _roles(name, first, options)
    values = [heading for channel in channels for heading in channel]
    axes = options.axes or (2 if _PIXEL.match(values[0]) else 1 if name.endswith(".tsv") else None)
    notes = [
        f"Each row is a sample of {len(values):,} values, with the label in column "
        f"{listed(labels)}."
    ]
    if channels[1:]:
        axes = axes or 1
        notes.append(
            f"They are {len(channels)} channels, which begin with "
            f"{listed((own[0] for own in channels), 8)}."
        )
    if others := [heading for heading in header if heading not in (*labels, *values)]:
        notes.append(
            f"These columns are kept beside the values, and are not learned from: "
            f"{listed(others, 8)}."
        )
    split = columns.split_column(header, [c for c, h in enumerate(header) if h not in labels] * 2)
    for name, frame in frames.items():
        frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
        if not {*labels, *values} <= set(frame.columns):
            left_out.append(f"Left out, since it lacks the labels or other columns: {name}.")
            continue
        try:
            array = frame[values].apply(pd.to_numeric).to_numpy(np.float32)
        except ValueError as error:
            raise InputError(f"{name} has a value that is no number ({error}). Mend it.") from error
        axes = axes or settled_axes(array)
        if axes > 1 and (array == array.clip(0, 255).round()).all():
            array = array.astype(np.uint8)
        others = list(frame.columns.difference(values, sort=False))
        cells = [
            dict(zip(others, map(cell_text, row), strict=True))
            for row in frame[others].to_numpy(object)
        ]
        if channels[1:]:
            parts = np.split(array, len(channels), 1)
            contents = list(np.concatenate([channels_last(part, axes) for part in parts], -1))
        else:
            contents = list(channels_last(array, axes))
        if joined := _rows_of_channels(cells, labels):
            notes.append(
                f"The rows of one {joined[0]!r} are its channels, which {joined[1]!r} names."
            )
            contents = [np.concatenate([contents[row] for row in rows], -1) for rows in joined[2]]
            cells = [
                {k: v for k, v in cells[rows[0]].items() if k != joined[1]} for rows in joined[2]
            ]
        for row, (content, own) in enumerate(zip(contents, cells, strict=True)):
            label = [own.pop(heading) for heading in labels]
            side = _part(Path(name).stem if split is None else own.pop(header[split], ""))
            content = _trimmed(content) if all(label) else LookupError("its label is missing")
            samples.append(Sample(f"{name}[{row}]", content, label, side, None, own))
    return Source(
        samples=samples, label_columns=labels, notes=list(dict.fromkeys(notes)), left_out=left_out
    )


def _with_lists_spread(frame: Any) -> Any:
    """Give a column to each value, where one cell lists them all with spaces between."""
    import pandas as pd

    for heading in frame.columns:
        cell = frame[heading].iloc[0] if len(frame) else None
        parts = cell.split() if isinstance(cell, str) else []
        if len(parts) > LEAST_VALUES and all(map(is_number, parts)):
            lines = io.StringIO("\n".join(frame[heading].fillna("nan")))
            width = int(frame[heading].str.split().str.len().max())
            values = pd.read_csv(lines, sep=r"\s+", names=[f"{heading} {n}" for n in range(width)])
            frame = frame.drop(columns=heading).reset_index(drop=True).join(values)
    return frame


def _rows_of_channels(
    cells: list[dict[str, str]], labels: list[str]
) -> tuple[str, str, list[list[int]]] | None:
    """If a row is one channel, return the columns of the sample and the channel, and the rows."""
    others = [heading for heading in cells[0] if heading not in labels]
    channel = next(
        (
            h
            for h in others
            if set(words_of(h)) - {"name", "id"} <= _CHANNEL_WORDS
            and h.casefold() not in ("name", "id")
        ),
        None,
    )
    if channel is None or len(names := list(dict.fromkeys(own[channel] for own in cells))) < 2:
        return None
    for owner in (heading for heading in others if heading != channel):
        rows: dict[str, dict[str, int]] = {}
        for row, own in enumerate(cells):
            rows.setdefault(own[owner], {})[own[channel]] = row
        if len(rows) * len(names) == len(cells) and all(
            len(own) == len(names) for own in rows.values()
        ):
            sets = [[own[each] for each in names] for own in rows.values()]
            if all(
                len({cells[row][label] for row in own}) == 1 for own in sets for label in labels
            ):
                return owner, channel, sets
    return None


def _roles(name: str, frame: Any, options: LoadOptions) -> tuple[list[str], list[list[str]]]:
    """Return the headings of the labels, and those of each channel, which are numbered alike."""
    header = list(map(str, frame.columns))
    stems = _stems(header)
    stem, count = Counter(stems).most_common(1)[0]
    chosen = columns.asked_columns(
        options.label, header, map(str, frame.iloc[:, [0, -1]].to_numpy().flat)
    )
    chosen = chosen or columns.label_columns(header, range(len(header)))[:1]
    if count < LEAST_VALUES:
        stem, stems = (
            "#",
            ["#" if _is_value(frame.iloc[:, c], frame) else h for c, h in enumerate(header)],
        )
    if not chosen and name.endswith(".tsv") and header[0] == "1":  # As in UCR's archive.
        chosen = [0]
    if not chosen:  # It is the one other column, or the end that has few values.
        others = [column for column, own in enumerate(stems) if own != stem]
        ends = sorted(
            (0, len(header) - 1), key=lambda c: not 1 < frame.iloc[:, c].nunique() <= len(frame) / 2
        )
        whole = [
            c for c in ends if not re.search(r"\d\.\d", " ".join(map(cell_text, frame.iloc[:, c])))
        ]
        chosen = others if len(others) == 1 else whole[:1]
    if not chosen:
        raise InputError(
            f"It is not clear which column of {name} is the label. Choose with --label."
        )
    channels: dict[str, list[str]] = {}
    for column, heading in enumerate(header):
        if column not in chosen:
            channels.setdefault(stems[column], []).append(heading)
    alike = [own for own in channels.values() if len(own) == len(channels[stem])]
    return [header[column] for column in chosen], list(map(_in_order, alike))


def _in_order(headings: list[str]) -> list[str]:
    """Sorting as text puts t10 before t2. Wavelengths that fall all the way keep their order."""
    if len({re.sub(r"\d+", "", heading) for heading in headings}) > 1 or any(
        re.search(r"\d[.,]\d|(^|[\W_])-\d", h) for h in headings
    ):
        return headings
    ordered = sorted(headings, key=natural_key)
    return headings if headings == ordered[::-1] else ordered


def _stems(header: list[str]) -> list[str]:
    """Blank out the number that counts the values. In ch1_0 to ch3_63 another names the channel."""
    stems = [re.sub(_NUMBER, "#", heading) for heading in header]
    stem, count = Counter(stems).most_common(1)[0]
    if stem.count("#") != 2 or _PIXEL.match(header[stems.index(stem)]):
        return stems
    numbers = [re.findall(_NUMBER, h) for h, own in zip(header, stems, strict=True) if own == stem]
    sizes = [len(set(own)) for own in zip(*numbers, strict=True)]
    if sizes[0] * sizes[1] != count or sizes[0] == sizes[1]:
        return stems
    place = int(sizes[1] < sizes[0])
    return [
        own + re.findall(_NUMBER, h)[place] if own == stem else own
        for h, own in zip(header, stems, strict=True)
    ]


def _is_value(column: Any, frame: Any) -> bool:
    """Among named columns, a running number or a person's id is no value."""
    words = set(words_of(str(column.name)))
    counts = (
        column.dtype.kind == "i" and column.is_unique and np.ptp(column.to_numpy()) < 2 * len(frame)
    )
    return (
        column.dtype.kind in "if"
        and not counts
        and not words & {"id", "index", "unnamed", *GROUP_WORDS}
    )


def frame_of(path: Path) -> Any:
    import pandas as pd

    if suffix_of(path.name) == "arff":
        return _read_arff(path)
    lines = [line for line in read_user_text(path).splitlines() if line.strip(",;\t ")]
    usual = lines[min(5, len(lines) - 1)]
    delimiter = next((mark for mark in "\t;," if mark in usual), None)
    widths = [len(line.split(delimiter)) for line in lines]
    # Lines above the table, such as a title, have fewer cells.
    least = min(len(usual.split(delimiter)), 4)
    lines = lines[
        next(n for n, line in enumerate(lines) if len(re.findall(r"[^,;\s]+", line)) >= least) :
    ]
    cells = [cell.strip('" ') for cell in lines[0].split(delimiter)]
    numbers = [float(cell.replace(",", ".")) for cell in cells if is_number(cell.replace(",", "."))]
    # Times or wavelengths go in even steps.
    steps = np.diff(numbers[:-1])
    is_counting = len(steps) > 2 and steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.2)
    has_header = (
        is_counting or sum(bool(re.search(r"(?i)[b-df-mo-z]", c)) for c in cells) > len(cells) / 2
    )
    has_header |= bool(columns.label_columns(cells, range(len(cells))))
    try:
        return pd.read_csv(
            io.StringIO("\n".join(lines)),
            sep=delimiter or r"\s+",
            decimal="," if delimiter in (";", "\t") and "," in usual else ".",
            na_values=["?"],
            skipinitialspace=True,
            **{"header": 0} if has_header else {"names": range(1, max(widths) + 1)},
        )
    except ValueError as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). Mend it.") from error


def _read_arff(path: Path) -> Any:
    """Its nominal attribute is the label."""
    import pandas as pd
    from scipy.io import arff

    try:
        values, about = arff.loadarff(io.StringIO(read_user_text(path)))
        frame = pd.DataFrame(values)
    except Exception as error:  # Its parser has errors of many kinds.
        raise InputError(
            f"Cannot read {path} ({describe(error)}). Give it as .ts or CSV."
        ) from error
    nominal = [name for name in about.names() if about[name][0] == "nominal"]
    frame[nominal] = frame[nominal].map(bytes.decode).replace("?", None)
    frame.attrs["has_nominal_label"] = bool(nominal)
    return (
        frame.rename(columns={nominal[-1]: "label"}) if nominal and "label" not in frame else frame
    )


def _read_ts(path: Path) -> list[Sample]:
    """Each line has its channels and then its label, with colons between."""
    head, _, body = re.sub("(?i)@data", "@data", read_user_text(path)).partition("\n@data")
    if re.search(r"(?i)@timestamps\s+true", head) or not re.search(r"(?i)label\s+true", head):
        raise InputError(
            f"{path} has time stamps or no labels. Give evenly sampled, labelled series."
        )
    samples = []
    lines = [line for line in map(str.strip, body.splitlines()) if line[:1] not in "#%"]
    for row, line in enumerate(lines):
        *channels, label = map(str.strip, line.replace("?", "nan").split(":"))
        try:
            series = [np.array(channel.split(","), np.float32) for channel in channels]
            longest = max(map(len, series))
            padded = [np.pad(x, (0, longest - len(x)), constant_values=np.nan) for x in series]
            content: Any = _trimmed(np.stack(padded, 1))
        except ValueError as error:
            content = error
        samples.append(Sample(f"{path.name}[{row}]", content, [label], _part(path.stem)))
    return samples


def _trimmed(values: np.ndarray) -> np.ndarray:
    """A signal that is shorter than the others ends in missing values."""
    if values.ndim > 2 or not np.isnan(values[-1]).all():
        return values
    return values[: max(np.flatnonzero(~np.isnan(values).all(1)), default=0) + 1]
