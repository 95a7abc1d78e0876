"""Concepts in words and in pictures: those of the classes, of a new batch, and of mistakes."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypedDict

import numpy as np
from torch import Tensor

from locascope.checks.context import Context
from locascope.data.dataset import Dataset
from locascope.data.download import DownloadError
from locascope.data.paths import TEXT
from locascope.evaluation.statistics import proportion
from locascope.reporting.page import Block, Gallery, Picture
from locascope.support.files import read_arrays, read_json, write_arrays, write_json
from locascope.support.pictures import png_of
from locascope.support.text import joined, sentences
from locascope.variables.concepts import Concept, concepts_of, going_with
from locascope.variables.phrases import Phrases

FILES = ("concepts.json", "concepts.npz")

_MAX_DRAWN, _MAX_SAID, _MIN_SHIFT = 18, 3, 0.25

ConceptRecord = TypedDict(
    "ConceptRecord",
    {
        "class": str,
        "text": str,
        "size": float,  # The share of the class that has it, as `ids` do.
        "interval": list[float],
        "elsewhere": float,
        "ids": list[str],
        "counter_examples": list[str],
        "sentence": str,
    },
)


@dataclass(frozen=True)
class ConceptReport:
    """The `note` says how far the search went, for the listed phrases and the `added` ones.

    `pictures` are rows of examples, each named by its concept's place and its own label.
    """

    note: str = "Scenes and styles were not looked at. `probe --concepts` does that."
    found: list[ConceptRecord] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    pictures: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        rows: np.ndarray,
        features: Tensor,
        phrases: Phrases,
        added: list[str],
    ) -> "ConceptReport":
        """`features` are the encoder's (rows, F), and the `phrases` include the `added` ones."""
        if not phrases.knows(seen := phrases.seen_in(features)):
            note = (
                "Scenes and styles are not testable: these look like scans, micrographs or "
                "pictures from above, which the encoder cannot describe."
            )
            return cls(note, added=list(added))
        concepts = concepts_of(dataset, rows, phrases, seen)
        note = sentences(
            f"{len(rows):,} images were compared with {phrases.is_named.sum()} phrases for places, "
            "light, styles, colours and things that get into pictures.",
            "" if concepts else "None clearly goes with a class.",
        )
        found = [_record(concept, dataset.ids[rows]) for concept in concepts]
        return cls(note, found, list(added), _pictures(concepts, Context(dataset), rows))

    @classmethod
    def lacking(cls, error: DownloadError, added: Sequence[str]) -> "ConceptReport":
        return cls(f"{error} Scenes and styles were not looked at.", added=list(added))

    @classmethod
    def read(cls, folder: Path) -> "ConceptReport":
        if not (path := folder / FILES[0]).exists():
            return cls()
        return cls(**read_json(path), pictures=dict(read_arrays(folder / FILES[1])))

    def write(self, folder: Path) -> None:
        write_arrays(folder / FILES[1], self.pictures)
        write_json(folder / FILES[0], {k: v for k, v in asdict(self).items() if k != "pictures"})

    @property
    def summary(self) -> str:
        """The strongest few, for the terminal. It is empty without any."""
        if not (strongest := sorted(self.found, key=lambda own: own["elsewhere"] - own["size"])):
            return ""
        said = (
            f"{own['size']:.0%} of {own['class']} is “{own['text']}”, and {own['elsewhere']:.0%} "
            "of the rest"
            for own in strongest[:_MAX_SAID]
        )
        return f"Possible shortcuts: {'; '.join(said)}. {_advice(strongest[0])}"

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self.note, *([_advice(self.found[0])] if self.found else [])]
        for place, concept in enumerate(self.found):
            rows = [
                Picture(png_of(pixels), name.partition(" ")[2])
                for name, pixels in self.pictures.items()
                if name.startswith(f"{place} ")
            ]
            blocks += [concept["sentence"], *([Gallery(rows)] if rows else [])]
        return blocks


def _advice(concept: ConceptRecord) -> str:
    return (
        "Only you know whether such a thing is part of the task. If it is not, score and fit "
        f"without it, as in --adjust-for {shlex.quote(TEXT + concept['text'])}."
    )


def _record(concept: Concept, ids: np.ndarray) -> ConceptRecord:
    count, size = len(concept.having), len(concept.having) + len(concept.lacking)
    share = proportion(count, size)
    return {
        "class": concept.level,
        "text": concept.name,
        "size": share.value,
        "interval": share.interval,
        "elsewhere": round(concept.share_elsewhere, 4),
        "ids": ids[concept.having].tolist(),
        "counter_examples": ids[np.r_[concept.lacking, concept.elsewhere]].tolist(),
        "sentence": f"{concept.share:.0%} of {concept.level} is “{concept.name}” ({count:,} of "
        f"{size:,}), and {concept.share_elsewhere:.0%} of the rest ({len(concept.elsewhere):,} of "
        f"{concept.others:,}).",
    }


def _pictures(concepts: list[Concept], context: Context, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The examples are spread from the clearest to the faintest, so that they flatter nothing."""
    pictures, gaps = dict[str, np.ndarray](), [own.share_elsewhere - own.share for own in concepts]
    for place in sorted(np.argsort(gaps)[:_MAX_DRAWN]):
        own = concepts[place]
        sides = {
            f"{own.level} with it": own.having[:: max(len(own.having) // 8, 1)],
            f"{own.level} without it": own.lacking,
            "others with it": own.elsewhere,
        }
        for label, some in sides.items():
            pictures |= {f"{place} {label}": s.pixels for s in context.strip(label, rows[some])}
    return pictures


def shift_text(phrases: Phrases, features: Tensor) -> str:
    """Say how a batch's (N, F) differ from those that the phrases were counted in."""
    usual, now = (own.arrays["shares"].numpy() for own in (phrases, phrases.counted_in(features)))
    least = max(_MIN_SHIFT, 1.5 / len(features) ** 0.5)  # That is three standard errors at most.

    def grown(first: np.ndarray, second: np.ndarray) -> list[str]:
        gaps = (first[0] - second[0]) * first[1]
        return [
            f"“{phrases.names[c]}” ({now[0, c]:.0%}, against {usual[0, c]:.0%} in training)"
            for c in np.argsort(-gaps)[:2]
            if gaps[c] >= least
        ]

    more, fewer = grown(now, usual), grown(usual, now)
    return sentences(
        f"More of these images are {joined(more)}." if more else "",
        f"Fewer are {joined(fewer)}." if fewer else "",
    )


def mistakes_text(phrases: Phrases, features: Tensor, is_wrong: np.ndarray) -> str:
    """Name the concepts that the mistakes share, by (N, F) features and (N,) flags."""
    if not phrases.knows(seen := phrases.seen_in(features)):
        return ""
    shared = [
        f"“{own.name}” ({own.share:.0%} of them, and {own.share_elsewhere:.0%} of the others)"
        for own in going_with([("mistakes", is_wrong)], phrases, seen, np.arange(len(is_wrong)))
    ]
    return f"The mistakes are often {joined(shared)}." if shared else ""
