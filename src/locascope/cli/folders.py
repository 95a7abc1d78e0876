"""`status` and `report`, which take an output folder of any kind."""

from pathlib import Path
from typing import Annotated

import typer

from locascope.cli.printing import (
    show,
    show_ending,
    show_failures,
    show_results,
    show_table,
)
from locascope.cli.questions import show_audit, show_verdict
from locascope.support.errors import InputError
from locascope.support.ownership import check_replaceable

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="An output folder.")]


def status(folder: Folder) -> None:
    """Count the runs that are done, running, waiting or failed."""
    from locascope.paper.runs.results import Results
    from locascope.paper.study.tables import state_sentence, state_table
    from locascope.support.output import kind_of

    if (kind := kind_of(folder)) in (
        "audit",
        "inspection",
        "evaluation",
        "prediction",
    ):  # They have no runs.
        show(f"This {kind} has no runs. Its report is {folder / 'report.html'}.")
        return
    if kind_of(folder) == "probe":
        show(_probe_state(folder))
        if not (folder / "study.json").exists():
            return
    results = Results.load(folder)
    show(state_sentence(results))
    show_table(state_table(results))
    for run in results.runs:
        if run.state == "running" and (progress := run.folder.read("progress")):
            show(f"{run.entry.title} is at {progress['share']:.0%} on {progress['host']}")
    show_failures(results)


def _probe_state(folder: Path) -> str:
    from locascope.probing.stored import UnfinishedProbeError, read_probe

    try:
        verdict = read_probe(folder)[0]
    except UnfinishedProbeError as error:
        return str(error)
    where = (
        f"stands at step {verdict.step} of {verdict.evidence['steps']}"
        if verdict.step
        else "is finished"
    )
    return f"This probe {where}. {verdict.summary}"


def report(folder: Folder) -> None:
    """Redraw results.csv, the figures and report.html from the runs finished so far."""
    from locascope.auditing.report import write_audit_report
    from locascope.auditing.result import Audit
    from locascope.demo.run import is_demo, write_demo_report
    from locascope.paper.study.report import write_study_report
    from locascope.paper.theory.experiment import write_experiment_report
    from locascope.probing.report import write_probe_report
    from locascope.support.output import kind_of

    if kind := kind_of(folder):
        check_replaceable(folder, kind, records=False)
    match kind:
        case "audit":
            write_audit_report(audit := Audit.load(folder))
            show_audit(audit)
        case "inspection" | "evaluation" | "prediction":
            raise InputError(f"The report of this {kind} needs its data. Run its command again.")
        case "probe":
            show_verdict(write_probe_report(folder))
        case "theory":
            results, table = write_experiment_report(folder)
            show_table(table)
            show_ending(results)
        case _:
            show_results((write_demo_report if is_demo(folder) else write_study_report)(folder))
