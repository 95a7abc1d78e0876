"""`inspect`, `scramble` and `render`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from locascope.cli.options import DataArgument, Device, Fit, Size, with_reading_options
from locascope.cli.printing import show, show_paragraph, show_shortcuts, show_table
from locascope.support.errors import InputError, check_choice
from locascope.support.files import check_not_read

_MOST_CLASSES = 40


@with_reading_options
def inspect(
    data: DataArgument,
    size: Size = "32",
    fit: Fit = "resize",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    sheet: Annotated[
        Path | None,
        typer.Option("-o", "--sheet", help="Where to put the contact sheet. By default the cache."),
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write each file's label, split and group, to edit."),
    ] = None,
    leak_free: Annotated[
        bool, typer.Option("--leak-free", help="Give that table a split that no copy crosses.")
    ] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Look for exact copies only.")] = False,
    **reading: Any,
) -> None:
    """Show what was understood of a dataset, and its copies and other shortcuts."""
    from locascope.data.load import load_data
    from locascope.data.table import check_new_table, write_draft_table, write_table
    from locascope.probing import inspection
    from locascope.reporting.tables import Table
    from locascope.shortcuts.search import leak_free_splits, search_copies

    if table:
        check_new_table(table)
    elif leak_free:
        raise InputError("--leak-free changes the split in a table. Add --table FILE.csv.")
    if sheet and Path(data).is_dir() and Path(data).resolve() in sheet.resolve().parents[1:]:
        raise InputError(f"{sheet} would lie among the images. Choose a place outside {data}.")
    try:
        loaded = load_data(data, size, fit=fit, **reading)
    except InputError as error:
        if table and write_draft_table(table, Path(data).expanduser()):
            raise InputError(
                f"{error} {table} now lists every image: mend its labels and splits, and give it "
                "with --labels."
            ) from error
        raise
    sheet = inspection.write_contact_sheet(loaded, sheet)
    shortcuts = inspection.shortcuts_in(search := search_copies(loaded, quick=quick))
    facts = inspection.facts_of(loaded, search, shortcuts)
    facts["sheet"] = str(sheet)
    facts["report"] = str(inspection.write_inspection_page(loaded, search, facts, shortcuts))
    if table:
        splits = leak_free_splits(loaded, search) if leak_free else search.splits
        write_table(table, loaded, search.data.images, splits, search.data.groups)
    if as_json:
        print(json.dumps(facts, indent=1))
        return
    channels, height, width = loaded.shape
    counts = ", ".join(f"{len(split):,} {name}" for name, split in loaded.splits.items())
    show(
        f"{loaded.name}: {counts} images, {height}x{width}, "
        f"{channels} channel{'s' * (channels > 1)}"
    )
    if loaded.classes:
        rows = [[name, *map(str, by_split.values())] for name, by_split in facts["counts"].items()]
        show_table(Table(f"{len(rows)} classes", ["", *loaded.splits], rows[:_MOST_CLASSES]))
        if len(rows) > _MOST_CLASSES:
            show(f"  and {len(rows) - _MOST_CLASSES} more, which --json lists")
    else:
        rows = [
            [name, *(f"{v:.4g}" for v in got.values())] for name, got in facts["targets"].items()
        ]
        show_table(Table("Numeric targets", ["", "least", "mean", "greatest", "deviation"], rows))
    show()
    for note in (*facts["notes"], *facts["findings"]):
        show_paragraph(note, "- ")
    show_shortcuts(facts["shortcuts"])
    show(f"\nContact sheet: {sheet}\nReport: {facts['report']}" + f"\nTable: {table}" * bool(table))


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
    from locascope.data.load import load_data
    from locascope.rendering.export import render_to
    from locascope.rendering.render import KINDS, RenderSettings

    check_choice("kind of rendering", kind, KINDS)
    check_not_read(output, data, reading["labels"])
    settings = RenderSettings(model=model, styles=styles, weights=weights, seed=seed)
    preview = render_to(output, kind, load_data(data, size, fit=fit, **reading), settings, device)
    show(f"Wrote {output}\nPreview: {preview}")
