"""What kind of results an output folder holds, and in which format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from locascope.support.errors import InputError
from locascope.support.files import read_json, write_json
from locascope.support.ownership import RECORDS, check_replaceable, is_ours
from locascope.version import __version__

FORMAT = 5  # Of a folder's own files. Its runs have theirs, so this can change and spare them.

_COMMANDS = {
    "study": "run",
    "inspection": "inspect",
    "evaluation": "evaluate",
    "prediction": "predict",
}


def write_record(path: Path, fields: dict[str, Any]) -> None:
    write_json(path, {"format": FORMAT, "locascope": __version__, **fields})


@contextmanager
def opened_record(path: Path, hint: str) -> Iterator[dict[str, Any]]:
    """Give back the fields that `write_record` was given, unless a later version wrote them."""
    check_format(path.parent, path.name)
    with reading_record(path, hint):
        fields = read_json(path)
        del fields["format"], fields["locascope"]
        yield fields


@contextmanager
def reading_record(path: Path, hint: str) -> Iterator[None]:
    """Turn whatever a damaged JSON file causes into one message."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, EOFError, FileNotFoundError) as error:
        raise InputError(
            f"{path} is {'damaged' if path.exists() else 'missing'}. {hint}"
        ) from error


def check_format(folder: Path, name: str = "study.json") -> None:
    """Refuse a folder that a later version wrote, before anything in it is changed."""
    try:
        stored = read_json(folder / name)
        version, writer = int(stored["format"]), stored.get("locascope", "a later version")
    except (OSError, ValueError, KeyError, TypeError):
        return
    if version > FORMAT:
        raise InputError(
            f"{folder} has format {version}, written by locascope {writer}. This is locascope "
            f"{__version__}, which reads format {FORMAT}. Upgrade it, or choose another folder."
        )


def kind_of(folder: Path) -> str | None:
    """Say whether a folder is that of a `probe`, `theory`, `study`, `audit` or `inspection`."""
    if is_ours(folder / "verdict.json", whole=True):  # Even if probe.json is lost.
        return "probe"
    return next((name.removesuffix(".json") for name in RECORDS if (folder / name).exists()), None)


def check_kind(folder: Path, kind: str) -> None:
    """Refuse a folder in which `kind` would replace a user's file, or another kind or format."""
    if (found := kind_of(folder)) not in (None, kind):
        command = _COMMANDS.get(found, found)
        raise InputError(
            f"{folder} holds the results of `locascope {command}`. Choose another folder."
        )
    for name in (f"{kind}.json", "study.json"):
        check_format(folder, name)
    check_replaceable(folder, kind)
