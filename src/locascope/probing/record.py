"""`probe.json`: what was asked, and what the latest step found besides its predictions."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.dataset import Dataset
from locascope.evaluation.adjusted import Adjusted
from locascope.evaluation.planning import Sampling
from locascope.evaluation.score import Score
from locascope.learners.pipelines import Pipeline
from locascope.learners.precision import FLOAT32
from locascope.modalities import MODALITIES
from locascope.modalities.modality import Modality
from locascope.reporting.commands import DataArguments
from locascope.reporting.records import CheckRecord
from locascope.support.errors import InputError
from locascope.support.files import json_digest, read_json
from locascope.support.output import write_record


@dataclass(frozen=True, kw_only=True)
class DataSummary:
    """The data, as far as a verdict speaks of it.

    Attributes:
        shape: the channels and the size that is worked at. `tones` is 1 if all channels are alike.
        spacing: the seconds or millimetres from one of those values to the next, or 0 if unknown.
        is_reduced: the files have clearly more values than are worked with.
        source: how a program would name it, with the keywords that it was read with.
    """

    name: str
    shape: list[int]
    classes: list[str]
    notes: list[str]
    tones: int
    spacing: float = 0
    is_reduced: bool = False
    source: str = ""
    are_features: bool = False

    @property
    def modality(self) -> Modality:
        return MODALITIES[0 if self.are_features else len(self.shape) - 1]

    @property
    def side(self) -> int:
        return min(self.shape[1:])


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A learner that was tried. `pipeline` is None in a probe by an earlier version."""

    title: str
    network: str
    scramble: str
    input_px: int
    enlarged_px: int
    operations: float
    train: int
    recommended: bool
    pipeline: Pipeline | None = None


@dataclass(frozen=True)
class CurvePoint:
    train: int
    score: float
    interval: list[float]


@dataclass(frozen=True, kw_only=True)
class Origin(DataArguments):
    """What it takes to read the probe's data again, and to take its samples in the same order.

    `identity` is a digest of all that the probe follows from, and `content` of the samples and
    their labels alone.
    """

    identity: str = ""
    content: str = ""
    adjust_for: list[str] | None = None
    seed: int = 0
    has_backbones: bool = False
    has_groups: bool = False

    @property
    def sampling(self) -> Sampling:
        most = self.load.get("max_train"), self.load.get("max_test")
        return Sampling(self.seed, "test_share" in self.load, most)


def content_of(dataset: Dataset) -> str:
    """Digest the samples that may be learned from, with their labels, in any order or form."""
    rows = np.flatnonzero(~dataset.is_dropped)
    texts = dataset.target.texts(dataset.labels[rows])
    return json_digest(
        sorted(zip((bytes(d).hex() for d in dataset.digests[rows]), texts, strict=True))
    )


def identity_of(dataset: Dataset) -> str:
    """Digest all that a verdict can follow from, the headers and what was left out included."""
    columns = {name: values.tolist() for name, values in dataset.columns.items()}
    said: list[Any] = [dataset.targets, dataset.all_notes, dataset.omissions, dataset.is_split_made]
    said += [dataset.target.texts(dataset.first_labels).tolist(), dataset.is_dropped.tolist()]
    return json_digest([dataset.fingerprint, dataset.ids.tolist(), columns, dataset.metadata, said])


@dataclass(frozen=True, kw_only=True)
class Record:
    """The state of a probe after one of its steps.

    Attributes:
        request: a digest of everything that the steps follow from.
        earlier: what was `sufficient` at each earlier step, with the samples compared there.
        unused: the samples that later steps could add to those that are compared.
        chosen: for each `best` learner and view, the learner and view that stand behind it.
        shortlist, cheapest: the learners that were best in some fold, and the cheapest that is
            about as good.
        gain: of the last doubling on the learning curve, with its interval.
        size_needed: the side that the label needs, if the working size is too small.
        is_checked: the checks that need a learner have run, as they do after the last step.
        lacked: the backbones that could not be fetched.
    """

    request: str
    data: DataSummary
    step: int
    steps: int
    train: int
    test: int
    folds: int
    method: str
    score: Score
    compared: int = 0
    unused: int = 0
    earlier: list[tuple[int, list[str]]] = field(default_factory=list)
    backbone: str | None = None
    precision: str = FLOAT32
    titles: dict[str, str] = field(default_factory=dict)
    chosen: list[list[str]] = field(default_factory=list)
    models: list[Candidate] = field(default_factory=list)
    shortlist: list[Pipeline] = field(default_factory=list)
    cheapest: Pipeline | None = None
    curve: list[CurvePoint] = field(default_factory=list)
    gain: list[float] = field(default_factory=list)
    size_needed: int = 0
    cautions: list[str] = field(default_factory=list)
    has_faults: bool = False
    checks: list[CheckRecord] = field(default_factory=list)
    is_checked: bool = False
    adjusted: Adjusted | None = None
    origin: Origin | None = None
    lacked: list[str] = field(default_factory=list)
    examples: dict[str, list[str]] = field(default_factory=dict)
    files: str = "files.csv"

    def write(self, folder: Path) -> None:
        write_record(folder / "probe.json", asdict(self))

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Record":
        def model(fields: dict[str, Any]) -> Candidate:
            if pipeline := fields.get("pipeline"):
                fields = fields | {"pipeline": Pipeline.from_json(pipeline)}
            return Candidate(**fields)

        typed: dict[str, Any] = {
            "data": DataSummary(**stored["data"]),
            "models": list(map(model, stored["models"])),
            "score": Score.from_json(stored["score"]),
            "shortlist": list(map(Pipeline.from_json, stored.get("shortlist", ()))),
            "cheapest": stored.get("cheapest") and Pipeline.from_json(stored["cheapest"]),
            "adjusted": stored.get("adjusted") and Adjusted(**stored["adjusted"]),
            "origin": stored.get("origin") and Origin(**stored["origin"]),
            "curve": [CurvePoint(**point) for point in stored.get("curve", ())],
        }
        return cls(**stored | typed)


def stored_request(folder: Path) -> object:
    """Return nothing if it is missing or damaged, since a probe can then begin anew."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        return read_json(folder / "probe.json")["request"]
    return None


def check_undisturbed(folder: Path, request: str) -> None:
    """There are no locks. Of two probes in one folder, the later goes on and the earlier stops."""
    if stored_request(folder) != request:
        raise InputError(f"Another probe has taken over {folder}. Give each its own, with -o.")
