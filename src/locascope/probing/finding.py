"""Finding a probe's data and its table again, wherever they have moved."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from locascope.checks.files import is_edited
from locascope.data.dataset import Dataset
from locascope.data.loaded import Data
from locascope.probing.record import Origin, Record, content_of
from locascope.reporting.commands import absolute
from locascope.support.errors import InputError
from locascope.support.progress import say

# The options that say how to read any data of its kind, and not where the probe's own is.
_OF_ANY_DATA = (
    "label",
    "group",
    "numeric",
    "axes",
    "skip_unreadable",
    "window",
    "rate",
    "encoding",
    "tags",
    "channel",
)


@dataclass(frozen=True)
class Probed:
    """What to read, and how. If it `is_stated`, the user named the data or its labels."""

    data: Any
    load: dict[str, Any]
    record: Record
    is_stated: bool

    def check(self, dataset: Dataset) -> None:
        """Stop if what was read is not what was probed, unless the user asked for that."""
        origin, summary = self.record.origin or Origin(), self.record.data
        if dataset.kind != summary.modality.axes:
            raise InputError(
                f"The probe was of {summary.modality.sample}s, and this data is not. Probe it "
                "first."
            )
        if origin.has_groups and not dataset.grouped_by:
            say(
                "The probe had groups, and this data has none. Give `group`, or the score may be "
                "too high."
            )
        # Probes of earlier formats kept no digest of the content.
        is_same = (
            content_of(dataset) == origin.content
            if origin.content
            else dataset.classes == summary.classes
        )
        if is_same:
            return
        if not self.is_stated:
            raise InputError(
                f"The samples or the labels of {summary.name} have changed since the probe. Probe "
                f"them again, or name them with --data to fit to them as they are now."
            )
        say("The samples or the labels are not those that were probed, so the folds are made anew.")


def find_probed(
    folder: Path, record: Record, data: Any, load: dict[str, Any], *, is_own: bool = False
) -> Probed:
    """`data` and `load` are the user's, if any, or if `is_own` what the probe was given."""
    origin, is_stated = record.origin or Origin(), not is_own and (data is not None or bool(load))
    if data is None and origin.data is None:
        raise InputError(
            "The probe's data was in memory, or the probe is by an earlier version. Give the data: "
            "verdict.fit(data), or `locascope fit FOLDER --data DATA`."
        )
    if (
        data is None
        and Path(str(origin.data)).is_absolute()
        and not Path(str(origin.data)).exists()
    ):
        raise InputError(
            f"The probe's data is no longer at {origin.data}. Say where it is with --data."
        )
    data = origin.data if data is None else data
    if isinstance(data, Data):
        return Probed(data, load, record, is_stated)
    usual = {key: value for key, value in origin.load.items() if key in _OF_ANY_DATA}
    if is_path := isinstance(data, str | os.PathLike):
        usual = dict(origin.load)
    files = folder / record.files
    if (is_own or (is_path and "labels" not in load)) and is_edited(files):
        say(f"{files} was edited since the probe, so it is taken as the labels.")
        return Probed(data, _with_own_table(usual | load, files), record, is_stated=True)
    if is_path and "labels" not in load and Path(table := str(usual.get("labels"))).is_absolute():
        if found := _moved(Path(table), Path(str(origin.data)), Path(absolute(data))):
            usual["labels"] = str(found)
        else:  # The probe's own table holds the same labels.
            usual = _with_own_table(usual, files)
    return Probed(data, usual | load, record, is_stated)


def _with_own_table(load: dict[str, Any], table: Path) -> dict[str, Any]:
    return {key: value for key, value in load.items() if key != "label"} | {"labels": str(table)}


def _moved(table: Path, before: Path, now: Path) -> Path | None:
    """A table may have moved with the data, or have stayed."""
    beside = Path(os.path.normpath(now / os.path.relpath(table, before)))
    places = (beside, table) if table.is_relative_to(before) else (table, beside)
    return next((place for place in places if place.is_file()), None)
