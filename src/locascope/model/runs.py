"""Finding the folder that a model was fitted from. The model itself holds no path."""

from contextlib import suppress
from pathlib import Path

from locascope.support.files import cache_folder, write_text


def remember_run(run: str, folder: Path) -> None:
    """`run` is the digest that both the model and the folder's `probe.json` have."""
    with suppress(OSError):  # A read-only cache only means that the user must name the folder.
        write_text(cache_folder() / "runs" / run, str(folder.absolute()))


def likely_folders(run: str, model: Path | None) -> list[Path]:
    """Return where it was, and the usual places in a project that has been moved."""
    folders = []
    with suppress(OSError):
        folders.append(Path((cache_folder() / "runs" / run).read_text("utf-8")))
    for root in (Path(), *([model.parent] if model else [])):
        folders += [root, *root.glob("runs/*/"), *root.glob("*/")]
    return folders
