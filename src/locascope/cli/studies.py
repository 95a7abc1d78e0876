"""`run`."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from locascope.cli.options import Device, Output, default_output
from locascope.cli.printing import exit_unless_done, show, show_results, show_table
from locascope.support.errors import InputError, check_choice

if TYPE_CHECKING:
    from locascope.paper.runs.engines.work import Engine
    from locascope.paper.study.forecast import Forecast


def run(
    study: Annotated[
        str,
        typer.Argument(
            metavar="STUDY",
            help="A TOML file, or a preset: paper, paper-cpu, paper-reduced, locality.",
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

    from locascope.paper.study.study import Study

    chosen = Study.from_file(study, **_given(data=data))
    chosen = replace(chosen, render={**chosen.render, **_given(styles=styles, weights=weights)})
    folder = output or default_output(study, only_look=dry_run)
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
    make_engine = _engine_maker(engine, options)
    if dry_run:
        from locascope.paper.study.forecast import forecast

        if engine == "local":  # Making another would need its cluster to be here.
            make_engine()
        _show_forecast(
            forecast(chosen, folder, device=device, threads=threads, keep_weights=keep_weights)
        )
        return
    results = chosen.run(
        folder,
        engine=make_engine(),
        device=device,
        keep_weights=keep_weights,
        checkpoint_minutes=checkpoint_minutes,
    )
    show_results(results)
    if not detach:
        exit_unless_done(results)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _engine_maker(name: str, options: dict[str, Any]) -> Callable[[], "Engine"]:
    from locascope.paper.runs.engines.launch import ENGINES

    check_choice("engine", name, ENGINES)
    for option in options.keys() - inspect.signature(ENGINES[name]).parameters.keys():
        owners = [
            key for key, kind in ENGINES.items() if option in inspect.signature(kind).parameters
        ]
        raise InputError(
            f"--{option.replace('_', '-')} is no option of the {name} engine. Leave it out, or "
            f"add --engine {' or '.join(owners)}."
        )
    return partial(ENGINES[name], **options)


def _show_forecast(forecast: "Forecast") -> None:
    from locascope.reporting.tables import Table
    from locascope.support.text import duration, size_text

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
