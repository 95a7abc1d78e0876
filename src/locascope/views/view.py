"""The views by name. Reading a name needs no torch."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from locascope.support.errors import InputError, suggestion
from locascope.support.text import sides_text

if TYPE_CHECKING:
    from torch import Generator, Tensor

FAMILIES = ("tree", "free")

Size = tuple[int, ...]  # A side for each axis.


def halvings(size: Size) -> int:
    """Return how often all sides can be halved exactly."""
    return min((side & -side).bit_length() for side in size) - 1


def _depths(size: Size) -> range:
    depth = halvings(size)
    return range(1, depth + (set(size) != {2**depth}))  # Single pixels are `full`.


def _tiling_sides(size: Size) -> list[int]:
    sides = range(min(*size, max(size) - 1), 0, -1)
    return [side for side in sides if not any(length % side for length in size)]


def _halved_sides(size: Size) -> list[int]:
    return [2**k for k in range(12, 1, -1) if 2**k < 0.75 * min(size)]


def _grids(size: Size) -> list[int]:
    return [cells for cells in (2, 3, 6, 12) if cells <= min(size)]


def _cells(size: Size) -> range:
    return range(1, 17 * (len(size) == 2))


@dataclass(frozen=True)
class Kind:
    """A family of views, such as the top-down scrambles.

    Attributes:
        module: the file in this folder with its `apply(samples, view, generator)`.
        levels: from an image size to the numbers that may follow its name, mild to severe.
        rule: why a size lacks other levels.
    """

    title: str
    module: str
    levels: Callable[[Size], Sequence[int]] | None = None
    rule: str = ""


KINDS = {
    "none": Kind("unchanged", ""),
    "td": Kind("top-down", "fixed", _depths, "each level halves every side"),
    "bu": Kind("bottom-up", "fixed", _depths, "each level halves every side"),
    "full": Kind("every pixel moved", "fixed"),
    "fresh": Kind("fresh patches", "fresh", _tiling_sides, "patches must tile the image"),
    "low": Kind("lower resolution", "low", _halved_sides, "the side is a smaller power of two"),
    "grey": Kind("no colour", "grey"),
    "smooth": Kind("no texture", "smooth"),
    "grid": Kind("shuffled grid", "grid", _grids, "the grid has 2, 3, 6 or 12 cells across"),
    "cell": Kind("one cell covered", "cell", _cells, "an image has a grid of 16 cells"),
}
_SIDES = ("fresh", "low")  # Their level is a side in pixels, so a larger one is milder.


@dataclass(frozen=True)
class View:
    """The same object in a study, a probe and an audit. It acts before normalisation."""

    kind: str = "none"
    level: int = 0
    family: str | None = None  # Only fixed scrambles have one.

    @classmethod
    def named(cls, name: object, family: str | None = "free") -> "View":
        """Read a name such as "td2" or "free/td2"."""
        match = re.fullmatch(r"(?:(tree|free)/)?([a-z]+)([1-9][0-9]*)?", str(name))
        if not match or match[2] not in KINDS or bool(match[3]) != bool(KINDS[match[2]].levels):
            known = (f"{k}{'K' * bool(kind.levels)} ({kind.title})" for k, kind in KINDS.items())
            raise InputError(
                f"Unknown scramble {name!r}.{suggestion(name, names_of(KINDS, (32, 32)))} "
                f"Choose from: {', '.join(known)}, where K is a number."
            )
        is_fixed = KINDS[match[2]].module == "fixed"
        return cls(
            match[2], int(match[3] or 0), (match[1] or family or "free") if is_fixed else None
        )

    @property
    def name(self) -> str:
        return f"{self.kind}{self.level or ''}"

    @property
    def key(self) -> str:
        """The name with its family, as stored results have it."""
        return f"{self.family}/{self.name}" if self.family else self.name

    @property
    def is_between(self) -> bool:
        """Whether it is a fixed scramble between `none` and `full`."""
        return bool(self.family and self.level)

    @property
    def keeps_everything(self) -> bool:
        """Whether it only moves pixels, the same way in every image, or does nothing."""
        return self.kind == "none" or self.family is not None

    def checked(self, size: Size) -> "View":
        kind = KINDS[self.kind]
        if kind.levels and self.level not in kind.levels(size):
            others = fixed_names(size) if self.family else names_of([self.kind], size)
            raise InputError(
                f"Samples of {sides_text(size)} have no scramble {self.name!r}, since "
                f"{kind.rule}. They have: {', '.join(others)}."
            )
        return self

    def __call__(self, samples: "Tensor", generator: "Generator | None" = None) -> "Tensor":
        """Turn (N, C, *axes) values from 0 to 255 into the same shape and type."""
        if not (module := KINDS[self.kind].module):
            return samples
        return import_module(f"locascope.views.{module}").apply(samples, self, generator)


UNCHANGED = View()


def names_of(kinds: Iterable[str], size: Size) -> list[str]:
    """Return the views of these kinds that an image size has, each kind from mild to severe."""
    return [
        View(kind, level).name
        for kind in kinds
        for level in (KINDS[kind].levels or (lambda _: [0]))(size)
    ]


def fixed_names(size: Size) -> list[str]:
    """Return `none` and the fixed scrambles: the paper's ten at 32x32."""
    return names_of(("none", "td", "bu", "full"), size)


def in_order(names: Iterable[str]) -> list[str]:
    """Sort by kind, and within a kind from mild to severe."""
    views = map(View.named, names)
    places = {
        v.name: (list(KINDS).index(v.kind), v.level * (-1 if v.kind in _SIDES else 1))
        for v in views
    }
    return sorted(places, key=places.__getitem__)
