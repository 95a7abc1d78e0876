"""`theory.json`: which experiment an output folder holds."""

import os
from pathlib import Path
from typing import Any

from locascope.errors import InputError
from locascope.files import make_output_folder, read_json, write_json
from locascope.runs.manifest import check_kind, kind_of
from locascope.runs.spec import FORMAT


def begin(output: str | os.PathLike[str], experiment: str, **record: Any) -> Path:
    """Make the folder, unless it holds results of another kind."""
    check_kind(folder := Path(output).expanduser(), "theory")
    if kind_of(folder) and (found := read_record(folder)["experiment"]) != experiment:
        raise InputError(f"{folder} holds the {found} experiment. Choose another folder.")
    make_output_folder(folder)
    write_json(folder / "theory.json", {"format": FORMAT, "experiment": experiment, **record})
    return folder


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = read_json(folder / "theory.json")
        _ = record["experiment"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder / 'theory.json'} is damaged. Delete it and study.json, and run the "
            "experiment again; its finished runs are kept."
        ) from error
    return record
