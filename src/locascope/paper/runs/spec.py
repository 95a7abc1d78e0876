"""What a run is. Its identity never depends on paths, the device or the engine."""

import re
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from locascope.paper.training.recipe import Recipe
from locascope.support.files import json_digest
from locascope.views.view import UNCHANGED, View

# These are always hashed. Any other field is hashed only when it differs from its default, so
# that adding one renames no stored run.
_FORMAT_1 = {
    "RunSpec": "task network width family scramble seed recipe data code rendering also_tested",
    "Recipe": "epochs batch_size learning_rate optimizer momentum nesterov weight_decay schedule "
    "warmup augment crop_area flip mean std balance precision fast",
}


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """A fully resolved run.

    Attributes:
        data: the fingerprint of the dataset.
        parameters: the size of a network that is built to one, and so has no width.
        code: the digest of a user's network.
        rendering: the key of the rendered images, for a task that has them.
        also_tested: the keys of other views to test the trained network under.
    """

    task: str
    network: str
    seed: int
    recipe: Recipe
    data: str
    view: View = UNCHANGED
    width: float = 1.0
    parameters: int | None = None
    code: str | None = None
    rendering: str | None = None
    also_tested: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = _serialised(self) | {"recipe": _serialised(self.recipe)}
        stored.pop("view", None)
        # Format 1 has one slot for a network's size, and spells a view as two fields.
        stored["width"] = float(stored.pop("parameters", self.width))
        return {"format": 1, **stored, "family": self.view.family, "scramble": self.view.name}

    @cached_property
    def name(self) -> str:
        """The name of the run's folder: readable, and ending in a hash of everything."""
        parts = self.task, self.network[:40], self.view.key, f"seed{self.seed}"
        readable = re.sub(r"[^A-Za-z0-9]+", "-", "-".join(filter(None, parts)))
        return f"{readable}-{json_digest(self.as_json())[:12]}"


def _serialised(record: Any) -> dict[str, Any]:
    always = _FORMAT_1[type(record).__name__].split()
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {f.name: value for f, value in values if f.name in always or value != f.default}
