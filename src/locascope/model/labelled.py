"""New labelled data, read as a model's schema wants it, for `evaluate` and `fit --add`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from locascope.data.dataset import Dataset
from locascope.data.decoding.decode import Converted, stating
from locascope.data.decoding.decoded import Decoded
from locascope.data.joining import relabelled
from locascope.data.loaded import Data
from locascope.data.provenance import provenance_of
from locascope.data.readers.table_text import exact_text, first_row, rows_of
from locascope.data.readers.tables import is_table
from locascope.data.readers.written import LABEL_KIND, answer_labels, is_answers
from locascope.data.source import Source
from locascope.data.target import Target
from locascope.loading import open_dataset
from locascope.model.conforming import Stated, conformed
from locascope.model.samples import opened_inputs
from locascope.model.schema import Schema, UnfitError
from locascope.support.errors import InputError
from locascope.support.progress import say
from locascope.support.text import listed


@dataclass(frozen=True)
class Draw:
    """Of a batch of `size` answers, so many were `drawn` at random.

    Some of those may be `missing` their label, and the user may have `picked` others to label.
    """

    size: int
    drawn: int
    missing: int
    picked: int


@contextmanager
def open_labelled(
    data: Any, load: dict[str, Any], schema: Schema, target: Target, *, only_drawn: bool = False
) -> Iterator[tuple[Dataset, Draw | None]]:
    """Its labels are numbered as the `target` has them. `load` has keywords of `load_data`.

    If the labels are `predict`'s table with some rows filled in, also yield how those were chosen.
    With `only_drawn`, any that the user picked are then left out, unless there are no others.
    """
    load = _reading(load, schema, target)
    stated = Stated(load.get("rate"), load.pop("orientation", None))
    name = Path(data).absolute().name if isinstance(data, str | os.PathLike) else "the new data"
    draw, loaded = None, data if isinstance(data, Data) else None
    with ExitStack() as cleanup:
        if (table := _answers_in(load.get("labels"))) is not None:
            # Read as `predict` read it, so that every row finds its sample again.
            inputs = cleanup.enter_context(opened_inputs(data, schema))
            data = Source(samples=[sample._replace(ends=None) for sample in inputs])
            table, draw = _labelled_rows(table, {s.key for s in data.samples}, name, only_drawn)
            load["labels"] = table.assign(**{LABEL_KIND: target.kind})
        elif are_paths(data) and isinstance(load.get("labels", ""), str | os.PathLike):
            raise InputError("Several paths need predict's table as their labels. Give one path.")
        # The rows of such a table, and the samples of a `Data`, are windows already.
        expected = replace(schema, is_windowed=schema.is_windowed and table is None and not loaded)
        adapt = partial(_conformed, schema=expected, stated=stated, loaded=loaded)
        dataset = cleanup.enter_context(open_dataset(data, load, expected=expected, adapt=adapt))
        # That most rows of such a table have no label is no news.
        unsaid = {e.note for e in dataset.account if table is not None and "label" in e.role}
        for omission in dataset.omissions:
            if omission not in unsaid:
                say(omission)
        yield relabelled(replace(dataset, name=name), target), draw


def are_paths(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(path, str | os.PathLike) for path in data)


def _reading(load: dict[str, Any], schema: Schema, target: Target) -> dict[str, Any]:
    load = {k: v for k, v in load.items() if v is not None and k not in ("tags", "numeric")}
    if given := [key for key in ("window", "channel") if key in load]:
        raise InputError(f"The model itself settles --{given[0]}. Leave it out.")
    kind = {"tags": True} if target.kind == "tags" else {"numeric": bool(target.targets)}
    return load | kind | {"axes": schema.modality.axes}


def _answers_in(labels: Any) -> pd.DataFrame | None:
    """Return the cells as texts, if the labels are a table that `predict` wrote."""
    if hasattr(labels, "columns") and is_answers(list(map(str, labels.columns))):
        return labels.astype(object).map(exact_text).rename(columns=str)
    path = Path(labels if isinstance(labels, str | os.PathLike) else "").expanduser()
    if not (is_table(path.name) and path.is_file() and is_answers(first_row(path))):
        return None
    header, *rows = rows_of(path)
    cells = [(row + [""] * len(header))[: len(header)] for row in rows]
    return pd.DataFrame(cells, columns=header, dtype=object)


def _labelled_rows(
    table: pd.DataFrame, known: set[str], name: str, only_drawn: bool
) -> tuple[pd.DataFrame, Draw | None]:
    """`known` are the ids of the inputs. There is no draw if every answer has a label."""
    table = table[table.problem == ""] if "problem" in table else table
    has_label = (table[answer_labels(list(table.columns))] != "").any(axis=1)
    if not has_label.any():
        raise InputError(
            "The table of answers has no label yet. Label the files in predict's report and save "
            "its table, or add a column called label."
        )
    if len(strange := table.file[has_label & ~table.file.isin(known)]):
        raise InputError(
            f"The table labels {listed(strange, 2)}, but {name} holds {listed(sorted(known), 2)}. "
            "Give the data as `predict` was given it."
        )
    if has_label.all():
        return table, None
    is_drawn = table.get("to_label", pd.Series("", table.index)) == "yes"
    counts = is_drawn, is_drawn & ~has_label, has_label & ~is_drawn
    is_kept = has_label & is_drawn if only_drawn and (has_label & is_drawn).any() else has_label
    return table[is_kept], Draw(len(table), *(int(flags.sum()) for flags in counts))


def _conformed(source: Source, schema: Schema, stated: Stated, loaded: Data | None) -> Source:
    if schema.is_windowed and schema.events and source.is_windowed and not source.events:
        raise InputError(
            "The model was fitted on windows around events, and these labels are of long "
            "stretches. Label each event, in annotations or in a table with its start and end."
        )
    how = loaded and provenance_of(loaded.train.images)

    def conform(found: Decoded) -> Decoded:
        found = how.restored(found, schema.value_map) if how else found
        try:
            return conformed(schema, found, stated)
        except UnfitError as error:
            raise ValueError(f"it {error}") from None

    about = {"names": source.channels, "units": source.units}
    samples = [
        s._replace(content=Converted(stating(s.content, about), conform)) for s in source.samples
    ]
    return replace(source, samples=samples, channels=(), units=(), value_map=schema.value_map)
