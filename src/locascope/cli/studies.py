"""`run`, `status` and `report`."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from locascope.cli import questions, theory
from locascope.cli.options import Device, Output, default_output
from locascope.cli.printing import show, show_failures, show_results, show_table
from locascope.errors import InputError, check_choice

if TYPE_CHECKING:
    from locascope.engines.work import Engine
    from locascope.study.forecast import Forecast

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="An output folder.")]


def run(
    study: Annotated[
        str,
        typer.Argument(
            metavar="STUDY", help="A TOML file, or a preset: paper, paper-reduced, locality."
        ),
    ],
    output: Output = None,
    data: Annotated[str | None, typer.Option(help="Use this data in place of the study's.")] = None,
    styles: Annotated[str | None, typer.Option(help="Paintings for the stylized task.")] = None,
    weights: Annotated[str | None, typer.Option(help="A folder with the AdaIN files.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the runs and estimate their cost.")
    ] = False,
    device: Device = None,
    keep_weights: Annotated[
        bool, typer.Option("--keep-weights", help="Keep each run's final weights.")
    ] = False,
    checkpoint_minutes: Annotated[float, typer.Option(help="Time between checkpoints.")] = 5,
    engine: Annotated[str, typer.Option(help="local, slurm or ray.")] = "local",
    workers: Annotated[int | None, typer.Option(help="local: runs at a time.")] = None,
    threads: Annotated[int | None, typer.Option(help="CPU threads for each run.")] = None,
    gpus: Annotated[float | None, typer.Option(help="slurm, ray: GPUs for each run.")] = None,
    partition: Annotated[str | None, typer.Option(help="slurm: the partition.")] = None,
    time: Annotated[str | None, typer.Option(help="slurm: minutes, or H:M:S, for a job.")] = None,
    max_jobs: Annotated[int | None, typer.Option(help="slurm: the most jobs to submit.")] = None,
    sbatch: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="slurm: any other option.")
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", help="slurm: do not wait.")] = False,
    address: Annotated[str | None, typer.Option(help="ray: a running cluster.")] = None,
) -> None:
    """Train a study's runs, skipping those that are finished, and write its report."""
    from dataclasses import replace

    from locascope.study.study import Study

    chosen = Study.from_file(study, **_given(data=data))
    chosen = replace(chosen, render={**chosen.render, **_given(styles=styles, weights=weights)})
    folder = output or default_output(study)
    if dry_run:
        from locascope.study.forecast import forecast

        _show_forecast(forecast(chosen, folder, device=device, keep_weights=keep_weights))
        return
    pairs = (option.partition("=") for option in sbatch or ())
    options = _given(
        workers=workers,
        threads=threads,
        gpus=int(gpus) if gpus is not None and gpus.is_integer() else gpus,
        partition=partition,
        time=time,
        max_jobs=max_jobs,
        sbatch={key: value or True for key, _, value in pairs} or None,
        detach=detach or None,
        address=address,
    )
    results = chosen.run(
        folder,
        engine=_engine(engine, options),
        device=device,
        keep_weights=keep_weights,
        checkpoint_minutes=checkpoint_minutes,
    )
    show_results(results)
    if not detach and any(run.state != "done" for run in results.runs):
        raise typer.Exit(1)


def status(folder: Folder) -> None:
    """Count the runs that are done, running, waiting or failed."""
    from locascope.reporting.tables import state_sentence, state_table
    from locascope.runs.results import Results

    results = Results.load(folder)
    show(state_sentence(results))
    show_table(state_table(results))
    for run in results.runs:
        if run.state == "running" and (progress := run.folder.read("progress")):
            show(f"{run.entry.title} is at {progress['share']:.0%} on {progress['host']}")
    show_failures(results)


def report(folder: Folder) -> None:
    """Redraw results.csv, the figures and report.html from the runs finished so far."""
    from locascope.claims.scorecard import write_study_report
    from locascope.runs.manifest import kind_of

    if kind_of(folder) == "theory":
        theory.redraw(folder)
    elif not questions.redraw(folder):
        show_results(write_study_report(folder))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _engine(name: str, options: dict[str, Any]) -> "Engine":
    from locascope.engines.launch import ENGINES

    check_choice("engine", name, ENGINES)
    for option in options.keys() - inspect.signature(ENGINES[name]).parameters.keys():
        owners = [
            key for key, kind in ENGINES.items() if option in inspect.signature(kind).parameters
        ]
        raise InputError(
            f"--{option.replace('_', '-')} is no option of the {name} engine. Leave it out, or "
            f"add --engine {' or '.join(owners)}."
        )
    return ENGINES[name](**options)


def _show_forecast(forecast: "Forecast") -> None:
    from locascope.progress import duration, size_text
    from locascope.reporting.tables import Table

    rows = [
        [run.entry.title, str(run.epochs), run.state, duration(run.seconds) if run.seconds else ""]
        for run in forecast.runs
    ]
    show_table(Table(f"Runs on {forecast.outline.name}", ["", "epochs", "state", "time"], rows))
    left = sum(run.seconds > 0 for run in forecast.runs)
    show(f"\n{len(rows)} runs, {left} to do. Estimates for one run at a time on {forecast.device}:")
    show(f"  time    {duration(forecast.seconds)}, besides downloading and rendering")
    show(f"  memory  {size_text(forecast.memory_bytes)}")
    checkpoint = size_text(forecast.checkpoint_bytes)
    show(f"  disk    {size_text(forecast.disk_bytes)}, and up to {checkpoint} for a checkpoint")
