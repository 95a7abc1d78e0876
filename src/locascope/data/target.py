"""What is to be predicted: one of some classes, any of some tags, or numbers."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

SEPARATOR = "|"  # Between the tags, or the numbers, of one sample in one cell.

_FIFTHS = 5


@dataclass(frozen=True)
class Factor:
    """One categorical side of the label, against which a variable is tested and balanced.

    Classes make one factor. Each tag is one, and so is each numeric target, cut into fifths.

    Attributes:
        codes: (N,) places in `levels`.
        outputs: the columns of the encoded label that it stands for.
    """

    name: str
    codes: np.ndarray
    levels: list[str]
    outputs: slice


@dataclass(frozen=True)
class Target(ABC):
    """The kind of label, and the `names` of its K classes, tags or numeric targets."""

    names: list[str]

    kind: ClassVar[str]
    metric: ClassVar[str]

    @staticmethod
    def of(kind: str, names: list[str]) -> "Target":
        return {own.kind: own for own in (Classes, Tags, Numbers)}[kind](names)

    @property
    def classes(self) -> list[str]:
        """The names, unless they are those of numbers."""
        return self.names

    @property
    def targets(self) -> list[str]:
        """The names, if they are those of numbers."""
        return []

    @abstractmethod
    def factors(self, labels: np.ndarray) -> list[Factor]: ...

    def strata(self, labels: np.ndarray) -> Factor:
        """Return the one factor that splits and folds spread evenly."""
        return self.factors(labels)[0]

    def encoded(self, labels: np.ndarray) -> np.ndarray:
        """Return float32 (N, K): what a learner's outputs are fitted to."""
        return labels.astype(np.float32)

    def decided(self, outputs: np.ndarray) -> np.ndarray:
        """Return the labels that (N, K) outputs of that kind stand for."""
        return outputs

    @abstractmethod
    def texts(self, labels: np.ndarray) -> np.ndarray:
        """Return (N,) texts, each as one cell of a table holds a label."""

    @abstractmethod
    def parsed(self, text: str) -> Any:
        """Undo `texts` for one label. Return None if this target has no such label."""


class Classes(Target):
    """Labels are int64 (N,) places in `names`."""

    kind, metric = "classes", "balanced_accuracy"

    def factors(self, labels: np.ndarray) -> list[Factor]:
        return [Factor("the label", labels, self.names, slice(None))]

    def encoded(self, labels: np.ndarray) -> np.ndarray:
        return (labels[:, None] == np.arange(len(self.names))).astype(np.float32)

    def decided(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(1)

    def texts(self, labels: np.ndarray) -> np.ndarray:
        return np.array(self.names, object)[labels]

    def parsed(self, text: str) -> Any:
        return self.names.index(text) if text in self.names else None


class Tags(Target):
    """Labels are bool (N, K). A sample may have any number of tags, or none."""

    kind, metric = "tags", "mean_average_precision"

    def factors(self, labels: np.ndarray) -> list[Factor]:
        return [
            Factor(name, labels[:, k].astype(np.int64), [f"not {name}", name], slice(k, k + 1))
            for k, name in enumerate(self.names)
        ]

    def strata(self, labels: np.ndarray) -> Factor:
        """A sample goes by its rarest tag, so that rare tags are spread evenly."""
        counts = np.where(labels, labels.sum(0), len(labels) + 1)
        codes = np.where(labels.any(1), counts.argmin(1), len(self.names))
        return Factor("the rarest tag", codes, [*self.names, "no tag"], slice(None))

    def decided(self, outputs: np.ndarray) -> np.ndarray:
        return outputs > 0.5

    def texts(self, labels: np.ndarray) -> np.ndarray:
        names = np.array(self.names, object)
        return np.array([SEPARATOR.join(names[row]) for row in labels], object)

    def parsed(self, text: str) -> Any:
        given = set(text.split(SEPARATOR)) - {""}
        return np.array([name in given for name in self.names]) if given <= {*self.names} else None


class Numbers(Target):
    """Labels are float32 (N, K)."""

    kind, metric = "numbers", "r2"

    @property
    def classes(self) -> list[str]:
        return []

    @property
    def targets(self) -> list[str]:
        return self.names

    def factors(self, labels: np.ndarray) -> list[Factor]:
        return [
            Factor(
                name,
                fifths_of(labels[:, k]),
                [f"fifth {number + 1} of {name}" for number in range(_FIFTHS)],
                slice(k, k + 1),
            )
            for k, name in enumerate(self.names)
        ]

    def texts(self, labels: np.ndarray) -> np.ndarray:
        return np.array([SEPARATOR.join(row) for row in labels.astype(str)], object)

    def parsed(self, text: str) -> Any:
        with suppress(ValueError):
            if len(numbers := np.array(text.split(SEPARATOR), np.float32)) == len(self.names):
                return numbers
        return None


def fifths_of(numbers: np.ndarray) -> np.ndarray:
    """Return (N,) from 0 to 4."""
    return np.searchsorted(np.quantile(numbers, np.arange(1, _FIFTHS) / _FIFTHS), numbers)
