"""`theory NAME`, for each experiment of the catalogue."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from locascope.cli.options import Device, Output, default_output
from locascope.cli.printing import exit_unless_done, show, show_ending, show_table
from locascope.paper.theory.catalogue import Experiment


def command_for(name: str, usual: Experiment) -> Callable[..., None]:
    source = typer.Option(help="A path, cifar10, cifar100 or hf:OWNER/NAME.", hidden=not usual.data)

    def command(
        data: Annotated[str | None, source] = usual.data,
        output: Output = None,
        epochs: Annotated[int, typer.Option(help="For each run.")] = usual.epochs,
        seeds: Annotated[int, typer.Option(help="How often to repeat it all.")] = usual.seeds,
        device: Device = None if usual.data else "cpu",
    ) -> None:
        from locascope.paper.theory.experiment import run_experiment

        if data and not usual.data:
            show("This experiment generates its own data, so --data is not used.")
        options: Any = {"epochs": epochs, "seeds": seeds, "data": data, "device": device}
        results, table = run_experiment(name, output or default_output(name), **options)
        show_table(table)
        show_ending(results)
        exit_unless_done(results)

    return command
