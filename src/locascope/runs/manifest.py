"""`study.json`: which runs an output folder's study consists of."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from locascope.errors import InputError
from locascope.files import read_json, write_json
from locascope.runs.spec import FORMAT
from locascope.version import __version__


@dataclass(frozen=True)
class Entry:
    name: str  # Of the folder in `runs/`.
    task: str
    network: str
    family: str | None
    scramble: str
    seed: int

    @property
    def title(self) -> str:
        parts = (self.task, self.network, self.family, self.scramble, f"seed {self.seed}")
        return " ".join(filter(None, parts))


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The latest study that was run in a folder.

    Attributes:
        data: `name`, `shape`, `train`, `test`, `classes`, `targets`, `notes` and `fingerprint`.
        by_symmetry: the dense networks whose `none` run stands for every fixed scramble.
        renderings: for each rendered task, what rendered it.
        claims: the report tests the paper's claims.
    """

    data: dict[str, Any]
    tasks: list[str]
    networks: list[str]
    families: list[str]
    scrambles: list[str]
    runs: list[Entry]
    by_symmetry: list[str] = field(default_factory=list)
    renderings: dict[str, dict[str, Any]] = field(default_factory=dict)
    claims: bool = False

    def write(self, folder: Path) -> None:
        write_json(
            folder / "study.json", {"format": FORMAT, "locascope": __version__, **asdict(self)}
        )

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        check_format(folder)
        try:
            stored = read_json(folder / "study.json")
            del stored["format"], stored["locascope"]
            return cls(**stored | {"runs": [Entry(**run) for run in stored["runs"]]})
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{folder} is not an output folder: it has no study.json. Give the folder that "
                "`locascope run` or `locascope probe` wrote."
            ) from None
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{folder / 'study.json'} is damaged. Run the study again to rewrite it; its "
                "finished runs are kept."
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
    """Say whether a folder is that of a `probe`, a `theory` experiment, a `study` or an `audit`."""
    kinds = "probe", "theory", "study", "audit"
    return next((kind for kind in kinds if (folder / f"{kind}.json").exists()), None)


def check_kind(folder: Path, kind: str) -> None:
    """Refuse a folder in which `kind` would replace another kind's report, or a newer format's."""
    if (found := kind_of(folder)) not in (None, kind):
        command = "run" if found == "study" else found
        raise InputError(
            f"{folder} holds the results of `locascope {command}`. Choose another folder."
        )
    check_format(folder, "audit.json" if kind == "audit" else "study.json")
