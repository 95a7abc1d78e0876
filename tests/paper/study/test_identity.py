from dataclasses import dataclass

from locascope import Recipe
from locascope.paper.runs.spec import RunSpec


def test_a_new_field_renames_a_run_only_when_it_is_set():
    later = type("Recipe", (Recipe,), {"__annotations__": {"smoothing": float}, "smoothing": 0.0})
    later = dataclass(frozen=True, kw_only=True)(later)
    today, unset, used = (
        RunSpec(task="object", network="vgg11", seed=0, recipe=recipe, data="").name
        for recipe in (Recipe(), later(), later(smoothing=0.1))
    )
    assert today == unset != used
