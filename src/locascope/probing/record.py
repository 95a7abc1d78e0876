"""`probe.json`: what was asked, the plan, and once it is carried out what the report needs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from locascope.support.errors import InputError
from locascope.support.files import read_json

Record = dict[str, Any]


def stored_record(folder: Path) -> Record:
    """Return nothing if it is missing or damaged, since a probe can then begin anew."""
    with suppress(OSError, ValueError, TypeError):
        return dict(read_json(folder / "probe.json"))
    return {}


def check_undisturbed(folder: Path, request: Record) -> None:
    """There are no locks. Of two probes in one folder, the later goes on and the earlier stops."""
    if stored_record(folder).get("request") != request:
        raise InputError(f"Another probe has taken over {folder}. Give each its own, with -o.")
