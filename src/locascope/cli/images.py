"""`inspect`, `scramble` and `render`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from locascope.cli.options import (
    AsJson,
    DataArgument,
    Device,
    FailOn,
    Fit,
    Output,
    Size,
    failing_on,
    with_reading_options,
)
from locascope.cli.printing import show, show_opening, show_paragraph, show_table
from locascope.support.errors import InputError, check_choice
from locascope.support.files import check_not_read
from locascope.support.text import sides_text


@with_reading_options
def inspect(
    data: DataArgument,
    output: Output = None,
    size: Size = "auto",
    fit: Fit = "resize",
    as_json: AsJson = False,
    sheet: Annotated[
        Path | None,
        typer.Option(help="Where to put the contact sheet. By default beside the report."),
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv", help="Write each file's label, split, group and problems, to edit."
        ),
    ] = None,
    leak_free: Annotated[
        bool,
        typer.Option("--leak-free", help="Give that table a split that no copy or group crosses."),
    ] = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="Leave out the checks that need a learner.")
    ] = False,
    fail_on: FailOn = None,
    **reading: Any,
) -> None:
    """Show what was understood of a dataset, and whether a score on it would be real."""
    from locascope.checks.files import write_files
    from locascope.inspecting.inspection import inspect as inspect_data
    from locascope.inspecting.report import label_table
    from locascope.inspecting.tables import check_new_table, write_draft_table
    from locascope.modalities import MODALITIES
    from locascope.reporting.accounting import account_table

    judge = failing_on(fail_on)
    if output and output.suffix.casefold() in (".png", ".jpg", ".jpeg"):
        raise InputError(f"-o names the report's folder. For the picture, give --sheet {output}.")
    if table:
        check_new_table(table)
    elif leak_free:
        raise InputError("--leak-free changes the split in a table. Add --table FILE.csv.")
    if sheet and Path(data).is_dir() and Path(data).resolve() in sheet.resolve().parents[1:]:
        raise InputError(f"{sheet} would lie among the images. Choose a place outside {data}.")
    try:
        found = inspect_data(
            data,
            output,
            size=size,
            fit=fit,
            quick=quick,
            leak_free=leak_free,
            sheet=sheet,
            **reading,
        )
    except InputError as error:
        if table and write_draft_table(table, Path(data).expanduser()):
            raise InputError(
                f"{error} {table} now lists every image: mend its labels and splits, and give it "
                "with --labels."
            ) from error
        raise
    facts = found.as_json()
    if table:
        write_files(table, found.files)
        facts["table"] = str(table)
    if as_json:
        print(json.dumps(facts, indent=1))
        return judge(facts["checks"])
    channels, *sides = facts["shape"]
    counts = ", ".join(
        f"{facts[name]:,} {name}" for name in ("train", "val", "test") if facts[name]
    )
    show(
        f"{facts['name']}: {counts} {MODALITIES[len(sides)].sample}s, {sides_text(sides)}, "
        f"{channels} channel{'s' * (channels > 1)}"
    )
    show_table(label_table(facts))
    show_table(account_table(facts["account"]))
    show()
    for note in (*facts["notes"], *facts["findings"]):
        show_paragraph(note, "- ")
    places = {"Report": facts["report"], "Table": facts["table"], "Contact sheet": facts["sheet"]}
    show_opening(found.opening, [found.opening.source], places)
    return judge(facts["checks"])


def scramble(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="An image file.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The picture to write.")],
    name: Annotated[str, typer.Option("--scramble", help="tdK, buK, full or freshK.")] = "full",
    family: Annotated[str, typer.Option(help="tree or free.")] = "tree",
    size: Size = "native",
    inverse: Annotated[bool, typer.Option("--inverse", help="Undo the scramble.")] = False,
) -> None:
    """Scramble one picture."""
    from locascope.cli.scramble_file import scramble_file

    scramble_file(image, output, name, family=family, size=size, inverse=inverse)
    show(f"Wrote {output}")


@with_reading_options
def render(
    kind: Annotated[str, typer.Argument(metavar="stylized|texture")],
    data: DataArgument,
    output: Annotated[
        Path, typer.Option("-o", "--output", help="An .npz file, or a folder for class folders.")
    ],
    styles: Annotated[
        str | None, typer.Option(help="A folder of paintings. By default public-domain art.")
    ] = None,
    model: Annotated[str, typer.Option(help="compact, or vgg19: the published AdaIN.")] = "compact",
    weights: Annotated[str | None, typer.Option(help="A folder with the model's files.")] = None,
    seed: Annotated[int, typer.Option(help="Decides each image's painting and noise.")] = 0,
    size: Size = "32",
    fit: Fit = "resize",
    device: Device = None,
    **reading: Any,
) -> None:
    """Render a dataset as stylized objects or as textures."""
    from locascope.loading import load_data
    from locascope.paper.rendering.export import render_to
    from locascope.paper.rendering.render import KINDS, RenderSettings

    check_choice("kind of rendering", kind, KINDS)
    check_not_read(output, data, reading["labels"])
    settings = RenderSettings(model=model, styles=styles, weights=weights, seed=seed)
    preview = render_to(output, kind, load_data(data, size, fit=fit, **reading), settings, device)
    show(f"Wrote {output}\nPreview: {preview}")
