"""Measure how much a visual task depends on locality and hierarchy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from locascope.version import __version__

if TYPE_CHECKING:
    from locascope.data.dataset import Data
    from locascope.data.load import load_data
    from locascope.errors import InputError
    from locascope.networks.catalogue import build_network
    from locascope.runs.results import Results
    from locascope.scrambling.scramble import Scramble
    from locascope.study.study import Study
    from locascope.training.recipe import Recipe

__all__ = [
    "Data",
    "InputError",
    "Recipe",
    "Results",
    "Scramble",
    "Study",
    "__version__",
    "build_network",
    "load_data",
]

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "Data": "data.dataset",
    "InputError": "errors",
    "Recipe": "training.recipe",
    "Results": "runs.results",
    "Scramble": "scrambling.scramble",
    "Study": "study.study",
    "build_network": "networks.catalogue",
    "load_data": "data.load",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'locascope' has no attribute {name!r}")
    return getattr(import_module(f"locascope.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
