"""Reading a probe's folder, of today's format or an earlier one."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from locascope.evaluation.predictions import read_predictions
from locascope.migration import probes
from locascope.probing.judgement import Judgement
from locascope.probing.judging import verdict_from
from locascope.probing.record import Record
from locascope.runs.output import FORMAT, check_format, reading_record
from locascope.support.errors import InputError
from locascope.support.files import read_json


class UnfinishedProbeError(InputError):
    """No step has been finished."""

    exit_status = 1


def read_probe(folder: Path) -> tuple[Judgement, Record, pd.DataFrame]:
    if not (path := folder / "probe.json").exists() and not (folder / "verdict.json").exists():
        raise InputError(f"{folder} has no probe.json. Give the folder that a probe wrote.")
    check_format(folder, path.name)
    with reading_record(path, "Run the probe again."):
        stored = read_json(path)
        stored.pop("locascope", None)
        if is_old := "budget" in stored or stored["format"] < FORMAT:  # Format 1 has no number.
            stored, table = probes.migrated(folder, stored)
        else:
            del stored["format"]
            table = read_predictions(folder)
        if "step" not in stored or table.empty or (not is_old and table.step[0] != stored["step"]):
            raise UnfinishedProbeError(
                f"The probe in {folder} has no verdict yet. The same `locascope probe` command "
                "goes on with it."
            )
        record = Record.of(stored)
        verdict = verdict_from(table, record, folder)
    if is_old:  # What was said then stands.
        with suppress(OSError, ValueError, TypeError, KeyError):
            said = probes.as_it_was_said(read_json(folder / "verdict.json"), verdict.as_json())
            verdict = Judgement(**said, folder=folder)
    return verdict, record, table
