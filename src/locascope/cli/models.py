"""`fit`, `predict` and `evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from locascope.cli.options import (
    AdjustFor,
    AsJson,
    Device,
    Output,
    with_reading_options,
)
from locascope.cli.printing import show, show_opening, show_paragraph, show_table
from locascope.support.errors import InputError
from locascope.support.text import counted, size_text

if TYPE_CHECKING:
    from locascope.model.model import Model

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a file that is there.")]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit` wrote.")]
Paths = Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, or a folder.")]
Orientation = Annotated[
    str | None, typer.Option(help="Where the axes of a volume's array run to, such as LPS.")
]

_SUFFIXES = (".safetensors", ".onnx")
_MAX_CLASSES_SHOWN, _MAX_CONFUSED, _MAX_PROBLEMS_SHOWN = 15, 8, 3


def fit(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A probe's output folder.")],
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "-o",
            "--output",
            help="FILE.safetensors, FILE.onnx, or a folder for it and its report. Repeat it.",
        ),
    ] = None,
    minutes: Annotated[float, typer.Option(help="The most that it may take.")] = 5,
    small: Annotated[
        bool, typer.Option("--small", help="Take the cheapest model that is about as good.")
    ] = False,
    backbone: Annotated[
        str, typer.Option(help="A timm model to use, frozen; or none, to download nothing.")
    ] = "auto",
    sensitivity: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLASS=SHARE", help="Set a threshold that finds this share of a class."
        ),
    ] = None,
    add: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DATA", help="Labelled data from a new source, to fit too. Repeat it."
        ),
    ] = None,
    add_labels: Annotated[
        list[str] | None,
        typer.Option(metavar="TABLE", help="Its labels, such as predict's table. One for each."),
    ] = None,
    data: Annotated[
        str | None, typer.Option(help="The data, if it is not where it was probed.")
    ] = None,
    labels: Annotated[
        str | None, typer.Option(help="A table of labels, such as an edited one.")
    ] = None,
    adjust_for: AdjustFor = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit the best model that the time allows to a probe's data, and save it."""
    from dataclasses import replace

    from locascope.model.page import threshold_text
    from locascope.model.storage import new_file
    from locascope.probing.verdict import Verdict
    from locascope.reporting.commands import shell_line
    from locascope.reporting.opening import NextStep

    verdict, paths, pages = Verdict.load(folder), [], []
    for path in output or [Path("model.safetensors")]:
        if path.suffix.casefold() not in _SUFFIXES:
            if path.suffix and not path.is_dir():
                raise InputError(
                    f"A model's name ends in .safetensors or .onnx, and {path} does not."
                )
            pages.append(new_file(path / "model.html", overwrite=overwrite))
            path = path / "model.safetensors"
        paths.append(new_file(path, overwrite=overwrite))
    load: dict[str, Any] = {"labels": labels} if labels else {}
    tables = [None if table == "none" else table for table in add_labels or ()]
    model = verdict.fit(
        data,
        minutes=minutes,
        small=small,
        backbone=backbone,
        sensitivity=_shares("--sensitivity", sensitivity),
        add=_one_or_all(add) if add else None,
        add_labels=(tables if tables[1:] else tables[0]) if tables else None,
        adjust_for=adjust_for,
        device=device,
        **load,
    )
    # Written before anything is printed, since a closed pipe would end the command.
    paths.sort(key=lambda path: path.suffix.casefold() == ".onnx")
    for path in paths:
        write = model.export if path.suffix.casefold() == ".onnx" else model.save
        write(path, overwrite=overwrite)
    assert model.report
    for page in pages:
        page.write_bytes(model.report.read_bytes())
    if model.comparison:
        show_table(model.comparison)
    more = [_about(model, small=small), *map(threshold_text, model.description.operating_points)]
    more += [model.concept_report.summary] if model.concept_report else []
    step = None
    if paths[0].suffix.casefold() == ".safetensors":
        command = shell_line(
            ["locascope", "predict", str(paths[0]), "NEW-DATA", "--table", "answers.csv"]
        )
        step = NextStep("Use it on new data:", command)
    places = {"Model": ", ".join(f"{path} ({size_text(path.stat().st_size)})" for path in paths)}
    places["Report"] = str(pages[0] if pages else model.report)
    show_opening(replace(model.opening, next_step=step), more, places)


def _about(model: "Model", *, small: bool) -> str:
    about, sample = model.description, model.sample_word
    text = (
        f"The model ({about.title}) was fitted on {about.trained_on:,} {sample}s. It takes "
        f"{float(f'{1000 * model.seconds_a_sample():.2g}'):g} ms for one {sample} here."
    )
    return f"{text} {_COST_OF_SMALL}" if small else text


_COST_OF_SMALL = (
    "A small model can be far worse than the default on another source, though both score alike "
    "here: see the measured pairs of sources in the manual."
)


def predict(
    model: ModelArgument,
    data: Paths,
    output: Output = None,
    table: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write the answers here, and not to the screen."),
    ] = None,
    prevalence: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=SHARE", help="How common a class is here. Repeat it."),
    ] = None,
    to_label: Annotated[int, typer.Option(min=0, help="Mark so many for you to label.")] = 40,
    rate: Annotated[
        float | None, typer.Option(help="In hertz, where the files do not say.")
    ] = None,
    orientation: Orientation = None,
    precision: Annotated[
        str, typer.Option(help="auto, or float32 for the same answers on every device.")
    ] = "auto",
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Give a saved model's answer for each sample, and say whether the samples are familiar."""
    from locascope.model.answers import answers_to
    from locascope.model.conforming import Stated
    from locascope.model.model import load_model
    from locascope.model.predicting import Batch, report_on
    from locascope.model.samples import opened_inputs
    from locascope.model.storage import new_file
    from locascope.support.files import check_not_read, make_output_folder, write_csv
    from locascope.support.memory import keeping_freed_memory
    from locascope.support.output import check_kind

    shares, stated = _shares("--prevalence", prevalence), Stated(rate, orientation)
    if table:
        check_not_read(table, model, *data)
        table = new_file(table, overwrite=overwrite)
    if output:
        check_kind(make_output_folder(output), "prediction")
    loaded = load_model(model, device, precision=precision)
    with keeping_freed_memory(), opened_inputs(_one_or_all(data), loaded.schema) as inputs:
        batch = Batch(list(inputs), stated, data, model)
        answers = answers_to(loaded, batch.inputs, stated, shares)
        found = answers.table(to_label)
        cells = found.astype(object).where(found.notna(), "")
        if table:
            write_csv(table, list(found.columns), cells.to_numpy().tolist())
        opening, report = report_on(loaded, answers, found, batch, output)
    if not table:
        _show_answers(model.name, cells[found.problem == ""])
    problems = found.problem[found.problem != ""].tolist()
    for problem in problems[: _MAX_PROBLEMS_SHOWN if table else None]:
        show()
        show_paragraph(problem)
    show_opening(opening, [], {"Report": report})
    answered = counted(len(answers.answered), "answer")
    last = f"Wrote {answered} to {table}." if table else f"Gave {answered}."
    if not problems:
        return show(last)
    have = "has" if len(problems) == 1 else "have"
    where = ": see the column problem" if table else ""
    show(f"{last} {len(problems):,} of the {len(found):,} inputs {have} none{where}.")
    raise typer.Exit(1)


def _show_answers(name: str, cells: Any) -> None:
    from locascope.reporting.tables import Table

    def text(cell: Any) -> str:
        return f"{cell:.4g}" if isinstance(cell, float) else str(cell)

    shown = [h for h in cells if h not in ("to_label", "problem") and not h.startswith("p_")]
    if len(cells):
        show_table(
            Table(f"The answers of {name}", shown, cells[shown].map(text).to_numpy().tolist())
        )


@with_reading_options
def evaluate(
    model: ModelArgument,
    data: Paths,
    output: Output = None,
    run: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The folder that the model was fitted from, if it has moved."
        ),
    ] = None,
    orientation: Orientation = None,
    as_json: AsJson = False,
    device: Device = None,
    **reading: Any,
) -> None:
    """Score a saved model on labelled data, or on a batch from the labels in predict's table."""
    from locascope.evaluating import evaluate as evaluate_model
    from locascope.reporting.assessment import calibration_text, class_table, confusion_table

    reading |= {"orientation": orientation}
    found = evaluate_model(model, _one_or_all(data), output, run=run, device=device, **reading)
    if as_json:
        return print(json.dumps(found.as_json(), indent=1))
    assessment = found.assessment
    if assessment.target.kind == "classes":
        show_table(confusion_table(assessment.confusion, assessment.target.names, _MAX_CONFUSED)[0])
    show_table(class_table(assessment, _MAX_CLASSES_SHOWN))
    if calibration := calibration_text(assessment):
        show()
        show_paragraph(calibration)
    show_opening(found.opening, [], {"Report": found.report})


def _one_or_all(paths: list[str]) -> str | list[str]:
    return paths if paths[1:] else paths[0]


def _shares(option: str, pairs: list[str] | None) -> dict[str, float]:
    shares = {}
    for pair in pairs or ():
        name, _, share = pair.rpartition("=")
        try:
            shares[name] = float(share[:-1]) / 100 if share.endswith("%") else float(share)
        except ValueError:
            name = ""
        if not name:
            raise InputError(
                f"{option} takes a class and a share, as in defect=0.95, not {pair!r}."
            )
    return shares
