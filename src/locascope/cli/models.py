"""`fit`, `predict` and `evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from locascope.cli.options import (
    AdjustFor,
    AsJson,
    DataArgument,
    Device,
    Output,
    with_reading_options,
)
from locascope.cli.printing import show, show_opening, show_paragraph, show_table
from locascope.support.errors import InputError
from locascope.support.text import size_text

if TYPE_CHECKING:
    from locascope.model.model import Model

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a file that is there.")]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit` wrote.")]

_SUFFIXES = (".safetensors", ".onnx")
_MAX_CLASSES_SHOWN, _MAX_CONFUSED = 15, 8


def fit(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A probe's output folder.")],
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "-o",
            "--output",
            help="FILE.safetensors, FILE.onnx, or a folder for the model and its report. Repeat it.",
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
        str | None,
        typer.Option(metavar="DATA", help="Labelled data from a new source, to fit too."),
    ] = None,
    add_labels: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Its labels, such as predict's table.")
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
    model = verdict.fit(
        data,
        minutes=minutes,
        small=small,
        backbone=backbone,
        sensitivity=_shares("--sensitivity", sensitivity),
        add=add,
        add_labels=add_labels,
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
        f"The model is {about.title}, fitted on {about.trained_on:,} {sample}s. It takes "
        f"{1000 * model.seconds_a_sample():.2g} ms for one {sample} here."
    )
    return f"{text} {_COST_OF_SMALL}" if small else text


_COST_OF_SMALL = (
    "A small model can be far worse than the default on another source, though both score alike "
    "here: see the measured pairs of sources in the manual."
)


def predict(
    model: ModelArgument,
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, or a folder.")],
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
    precision: Annotated[
        str, typer.Option(help="auto, or float32 for the same answers on every device.")
    ] = "auto",
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Give a saved model's answer for each sample, and say whether the samples are familiar."""
    from locascope.model.model import load_model
    from locascope.model.predicting import report_on
    from locascope.model.storage import new_file
    from locascope.reporting.tables import Table
    from locascope.support.files import check_not_read, make_output_folder, write_csv
    from locascope.support.output import check_kind

    shares = _shares("--prevalence", prevalence)
    if table:
        check_not_read(table, model, *data)
        table = new_file(table, overwrite=overwrite)
    if output:
        check_kind(make_output_folder(output), "prediction")
    loaded = load_model(model, device, precision=precision)
    answers = loaded.answer(data if data[1:] else data[0], prevalence=shares)
    found = answers.table(to_label)
    rows = found.astype(object).where(found.notna(), "")
    if table:
        write_csv(table, list(found.columns), rows.to_numpy().tolist())
    else:
        is_shown = [
            not name.startswith("p_") and name != "to_label" and any(rows[name] != "")
            for name in rows
        ]
        shown = rows.loc[:, is_shown].astype(str)
        show_table(
            Table(f"The answers of {model.name}", list(shown.columns), shown.to_numpy().tolist())
        )
    opening, report = report_on(loaded, answers, found, output, model_path=model, data=data)
    show_opening(opening, [], {"Report": report})
    unanswered = len(found) - len(answers.answered)
    last = (
        f"Wrote {len(answers.answered):,} answers to {table}."
        if table
        else f"{len(answers.answered):,} answers."
    )
    show(
        f"{last} {unanswered:,} of {len(found):,} have no answer: see `problem`."
        if unanswered
        else last
    )
    if unanswered:
        raise typer.Exit(1)


@with_reading_options
def evaluate(
    model: ModelArgument,
    data: DataArgument,
    output: Output = None,
    run: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The folder that the model was fitted from, if it has moved."
        ),
    ] = None,
    as_json: AsJson = False,
    device: Device = None,
    **reading: Any,
) -> None:
    """Score a saved model on labelled data, or estimate a batch from the labels in predict's table."""
    from locascope.evaluating import evaluate as evaluate_model
    from locascope.reporting.assessment import calibration_text, class_table, confusion_table

    found = evaluate_model(model, data, output, run=run, device=device, **reading)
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
