"""What a run is. Its identity never depends on paths, the device or the engine."""

import re
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from locascope.files import json_digest
from locascope.training.recipe import Recipe

RUN_FORMAT = 1  # Part of every run's identity.


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """A fully resolved run.

    Attributes:
        family: None where the scramble is the same in both families.
        data: the fingerprint of the dataset.
        code: the digest of a user's network.
        rendering: the key of the rendered images, for a task that has them.
        also_tested: other scrambles to test the trained network under, by `key_of_test`.
    """

    task: str
    network: str
    width: float
    family: str | None
    scramble: str
    seed: int
    recipe: Recipe
    data: str
    code: str | None = None
    rendering: str | None = None
    also_tested: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return {"format": RUN_FORMAT, **asdict(self)}

    @cached_property
    def name(self) -> str:
        """The name of the run's folder: readable, and ending in a hash of everything."""
        parts = (self.task, self.network[:40], self.family, self.scramble, f"seed{self.seed}")
        readable = re.sub(r"[^A-Za-z0-9]+", "-", "-".join(filter(None, parts)))
        return f"{readable}-{json_digest(self.as_json())[:12]}"


def key_of_test(family: str | None, scramble: str) -> str:
    return f"{family}/{scramble}" if family else scramble
