"""`theory.json`: which experiment an output folder holds."""

import os
from pathlib import Path
from typing import Any

from locascope.errors import InputError
from locascope.files import make_output_folder, read_json, write_json
from locascope.runs.output import FORMAT, check_kind, kind_of, reading_record


def begin(output: str | os.PathLike[str], experiment: str, **record: Any) -> Path:
    """Make the folder, unless it holds results of another kind."""
    check_kind(folder := Path(output).expanduser(), "theory")
    if kind_of(folder) and (found := read_record(folder)["experiment"]) != experiment:
        raise InputError(f"{folder} holds the {found} experiment. Choose another folder.")
    make_output_folder(folder)
    write_json(folder / "theory.json", {"format": FORMAT, "experiment": experiment, **record})
    return folder


def read_record(folder: Path) -> dict[str, Any]:
    mend = "Delete it and study.json, and run the experiment again; its finished runs are kept."
    with reading_record(path := folder / "theory.json", mend):
        record: dict[str, Any] = read_json(path)
        return record | {"experiment": record["experiment"]}
