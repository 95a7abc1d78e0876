"""`study.json`: which runs an output folder's study consists of."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from locascope.support.errors import InputError
from locascope.support.files import read_json
from locascope.support.output import opened_record, write_record
from locascope.views.view import View


@dataclass(frozen=True)
class Entry:
    """A run as tables name it. `settings` tell apart the runs of an experiment."""

    name: str  # Of the folder in `runs/`.
    task: str
    network: str
    family: str | None
    scramble: str
    seed: int
    settings: dict[str, int] = field(default_factory=dict, hash=False)

    @property
    def title(self) -> str:
        parts = (self.task, self.network, self.family, self.scramble, f"seed {self.seed}")
        return " ".join(filter(None, parts))


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The latest study that was run in a folder.

    Attributes:
        data: `name`, `shape`, `train`, `test`, `classes`, `targets`, `notes` and `fingerprint`.
        by_symmetry: the dense networks whose `none` run stands for each fixed scramble that they
            are not trained under.
        renderings: for each rendered task, what rendered it.
        claims: the report tests the paper's claims.
        confirms: the scorecard of an earlier study, whose undecided comparisons these runs test.
        last_epochs: a run's result is the mean of so many.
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
    confirms: list[dict[str, Any]] = field(default_factory=list)
    last_epochs: int = 1

    @cached_property
    def _trained(self) -> set[tuple[str, str]]:
        return {(run.network, run.scramble) for run in self.runs}

    def infers(self, network: str, scramble: str) -> bool:
        """Say whether a network's result under a scramble is that of its `none` run."""
        is_spared = network in self.by_symmetry and (network, scramble) not in self._trained
        return is_spared and View.named(scramble).family is not None

    def write(self, folder: Path) -> None:
        stored = asdict(self)
        stored["runs"] = [{k: v for k, v in run.items() if v != {}} for run in stored["runs"]]
        write_record(folder / "study.json", stored)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        if not (path := folder / "study.json").is_file():
            raise InputError(
                f"{folder} is not an output folder: it has no study.json. Give the folder that "
                "`locascope run` or `locascope probe` wrote."
            )
        hint = "Run the study again to rewrite it; its finished runs are kept."
        with opened_record(path, hint) as stored:
            apart = folder / "theory.json"  # Where format 1 keeps the settings.
            settings = read_json(apart).get("settings", {}) if apart.exists() else {}
            runs = [
                Entry(**{"settings": settings.get(run["name"], {})} | run)
                for run in stored.pop("runs")
            ]
            return cls(runs=runs, **stored)
