"""Measure how much a visual task depends on locality and hierarchy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from locascope.version import __version__

if TYPE_CHECKING:
    from locascope.auditing.audit import audit
    from locascope.auditing.report import Audit
    from locascope.data.dataset import Data
    from locascope.data.load import load_data
    from locascope.engines.local import Local
    from locascope.engines.ray import Ray
    from locascope.engines.slurm import Slurm
    from locascope.errors import InputError
    from locascope.networks.catalogue import build_network
    from locascope.probing.probe import probe
    from locascope.probing.verdict import Verdict
    from locascope.runs.results import Results
    from locascope.scrambling.scramble import Scramble
    from locascope.study.study import Study
    from locascope.training.recipe import Recipe

__all__ = [
    "Audit",
    "Data",
    "InputError",
    "Local",
    "Ray",
    "Recipe",
    "Results",
    "Scramble",
    "Slurm",
    "Study",
    "Verdict",
    "__version__",
    "audit",
    "build_network",
    "load_data",
    "probe",
]

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "Audit": "auditing.report",
    "Data": "data.dataset",
    "InputError": "errors",
    "Local": "engines.local",
    "Ray": "engines.ray",
    "Recipe": "training.recipe",
    "Results": "runs.results",
    "Scramble": "scrambling.scramble",
    "Slurm": "engines.slurm",
    "Study": "study.study",
    "Verdict": "probing.verdict",
    "audit": "auditing.audit",
    "build_network": "networks.catalogue",
    "load_data": "data.load",
    "probe": "probing.probe",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'locascope' has no attribute {name!r}")
    return getattr(import_module(f"locascope.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
