"""The table that `inspect --table` writes, to edit and to give back as `--labels`."""

from pathlib import Path

from locascope.data.options import LoadOptions
from locascope.data.readers.listing import images_among, list_files
from locascope.data.recordings.finding import recordings_among
from locascope.data.source import plain_text, split_named
from locascope.support.errors import InputError
from locascope.support.files import make_output_folder, write_csv


def check_new_table(path: Path) -> None:
    if path.suffix.casefold() != ".csv":
        raise InputError(f"The table is a CSV file. Give a name that ends in .csv, not {path}.")
    if path.exists():
        raise InputError(f"{path} is there already, and may have been edited. Choose another name.")
    make_output_folder(path.parent)


def write_draft_table(path: Path, root: Path) -> bool:
    """For a folder that could not be read, list its files with their folders as labels."""
    rows = []
    files = list_files(root) if root.is_dir() else []
    for file in map(
        plain_text, images_among(root, files) or recordings_among(root, files, LoadOptions())
    ):
        folders = file.split("/")[:-1]
        split = next(filter(None, map(split_named, folders)), "train")
        rows.append(
            (file, folders[-1] if folders and not split_named(folders[-1]) else "", split, "")
        )
    if rows:
        write_csv(path, ["file", "label", "split", "group"], rows)
    return bool(rows)
