"""`fit` and `predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from locascope.cli.options import AdjustFor, Device
from locascope.cli.printing import show, show_paragraph, show_table
from locascope.support.errors import InputError

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a file that is there.")]


def fit(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A probe's output folder.")],
    output: Annotated[
        list[Path] | None,
        typer.Option("-o", "--output", help="FILE.safetensors or FILE.onnx. Repeat it for both."),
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
    """Fit a probe's recommended model to all the data, and save it."""
    from locascope.model.storage import new_file
    from locascope.probing.verdict import Verdict

    verdict, paths = Verdict.load(folder), output or [Path("model.safetensors")]
    for path in paths:
        if path.suffix.casefold() not in (".safetensors", ".onnx"):
            raise InputError(f"A model's name ends in .safetensors or .onnx, and {path} does not.")
        new_file(path, overwrite=overwrite)
    if verdict.reason:
        show_paragraph(f"Warning: {verdict.summary}")
    load: dict[str, Any] = {"labels": labels} if labels else {}
    model = verdict.fit(data, adjust_for=adjust_for, device=device, **load)
    # Written before anything is printed, since a closed pipe would end the command.
    for path in sorted(paths, key=lambda path: path.suffix.casefold() == ".onnx"):
        write = model.export if path.suffix.casefold() == ".onnx" else model.save
        write(path, overwrite=overwrite)
    for text in (repr(model), model.method):
        show()
        show_paragraph(text)
    show()
    for path in paths:
        show(f"Model: {path}")
    if model.table:
        show(f"Files: {model.table}")


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit` wrote.")],
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, or a folder.")],
    table: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write the answers here, and not to the screen."),
    ] = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Give a saved model's answer for each sample."""
    from locascope.model.model import load_model
    from locascope.model.storage import new_file
    from locascope.reporting.tables import Table
    from locascope.support.files import check_not_read, write_csv

    if table:
        check_not_read(table, model, *data)
        table = new_file(table, overwrite=overwrite)
    found = load_model(model, device).predict_table(data if data[1:] else data[0])
    header = list(found.columns)
    rows = found.astype(object).where(found.notna(), "").to_numpy().tolist()
    if table:
        write_csv(table, header, rows)
        show(f"Wrote {len(rows):,} answers to {table}")
    else:
        show_table(
            Table(f"The answers of {model.name}", header, [list(map(str, row)) for row in rows])
        )
