"""Running any experiment of the catalogue, and reporting on its folder."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from locascope.paper.runs.engines.launch import launch
from locascope.paper.runs.engines.local import Local
from locascope.paper.runs.job import Settings
from locascope.paper.runs.results import Results
from locascope.paper.theory.catalogue import EXPERIMENTS
from locascope.reporting.tables import Table
from locascope.support.devices import choose_device
from locascope.support.errors import InputError, check_choice, check_whole
from locascope.support.files import make_output_folder, read_json, write_json
from locascope.support.output import FORMAT, check_kind, kind_of, reading_record


def run_experiment(
    name: str,
    output: str | os.PathLike[str],
    *,
    epochs: int,
    seeds: int,
    data: Any = None,
    device: str | None = None,
) -> tuple[Results, Table]:
    check_whole("epochs", epochs, least=1)
    check_whole("seeds", seeds, least=1)
    choose_device(device)
    check_kind(folder := Path(output).expanduser(), "theory")
    if kind_of(folder) and (found := _experiment_in(folder)) != name:
        raise InputError(f"{folder} holds the {found} experiment. Choose another folder.")
    plan = import_module(f"locascope.paper.theory.{name}").plan(data, epochs, seeds)
    write_json(make_output_folder(folder) / "theory.json", {"format": FORMAT, "experiment": name})
    engine, announce = Local(threads=EXPERIMENTS[name].threads), bool(EXPERIMENTS[name].data)
    launch(plan, folder, engine, Settings(device=device), announce=announce)
    return write_experiment_report(folder)


def write_experiment_report(folder: Path) -> tuple[Results, Table]:
    module = import_module(f"locascope.paper.theory.{_experiment_in(folder)}")
    return (results := Results.load(folder)), module.report(results)


def _experiment_in(folder: Path) -> str:
    hint = "Delete it and study.json, and run the experiment again; its finished runs are kept."
    with reading_record(path := folder / "theory.json", hint):
        check_choice("experiment", name := read_json(path)["experiment"], EXPERIMENTS)
    return name
