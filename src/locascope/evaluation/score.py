"""The one score. Every command, page and model file shows this, and works out none of its own."""

from dataclasses import dataclass, field, replace
from typing import Any

from locascope.evaluation.statistics import Estimate


@dataclass(frozen=True, kw_only=True)
class Score:
    """What to expect on more data from the same source. It holds no value of a user's column.

    Attributes:
        value, interval: the metric with its 95% interval, or None with a `reason`.
        tested, groups: the samples that it was measured on, and their independent groups.
        is_split_given: they are the user's test split.
        without: the confounders whose help it is without.
        left_out: by name, why a class or a tag is not in it.
        by_class: the recall of each class, the average precision of each tag, or each target's R².
        upper_bound: what it would be if every change in a review was right.
        caveats: what a reader must know of it, as sentences.
    """

    metric: str
    value: float | None
    interval: list[float] | None
    reason: str | None = None
    guessing: float = 0
    tested: int = 0
    groups: int = 0
    is_split_given: bool = False
    without: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    by_class: dict[str, Estimate] = field(default_factory=dict)
    upper_bound: float | None = None
    caveats: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Score":
        by_class = {name: Estimate(**found) for name, found in fields.get("by_class", {}).items()}
        return replace(cls(**fields), by_class=by_class)

    @property
    def is_guessing(self) -> bool:
        """Say whether guessing would do as well."""
        return self.value is not None and self.value <= self.guessing
