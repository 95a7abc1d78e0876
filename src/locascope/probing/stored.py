"""Taking up a probe's folder, of today's format or an earlier one."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from locascope.evaluation.predictions import read_predictions
from locascope.migration import probes
from locascope.probing.judgement import Judgement
from locascope.probing.judging import verdict_from
from locascope.probing.record import Origin, Record, stored_request
from locascope.reporting import concepts
from locascope.reporting.review import REVIEW
from locascope.support.errors import InputError
from locascope.support.files import read_json
from locascope.support.output import FORMAT, check_format, reading_record, write_record

PROTOCOL, TRAINED = "protocol.npz", "trained.npz"


class UnfinishedProbeError(InputError):
    """No step has been finished."""

    exit_status = 1


def claim(folder: Path, request: str, origin: Origin) -> tuple[Judgement | None, Record | None]:
    """Return what the folder holds of this very probe, or clear it of another."""
    if stored_request(folder) == request:
        with suppress(InputError):
            verdict, record, _ = read_probe(folder)
            if not record.lacked:  # One that had to do without a backbone is done anew.
                record = replace(record, origin=origin)  # The data may have moved.
                record.write(folder)
                return verdict, record
    of_earlier = "verdict.json", "study.json", "predictions.parquet", "pictures.npz", "model.html"
    for name in (*of_earlier, REVIEW, TRAINED, *concepts.FILES):
        (folder / name).unlink(missing_ok=True)
    write_record(folder / "probe.json", {"request": request})
    return None, None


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
        found = concepts.ConceptReport.read(folder).found
        verdict = replace(verdict_from(table, record, folder), concepts=found)
    if is_old:  # What was said then stands.
        with suppress(OSError, ValueError, TypeError, KeyError):
            said = probes.as_it_was_said(read_json(folder / "verdict.json"), verdict.as_json())
            verdict = Judgement(**said, folder=folder)
    return verdict, record, table
