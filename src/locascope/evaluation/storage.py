"""Keeping a protocol with its probe, so that `fit` trains and tests on the same samples."""

import json
from pathlib import Path

import numpy as np

from locascope.data.dataset import Dataset
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.weights import Covariate
from locascope.support.files import read_arrays, write_arrays

_ARRAYS = ("rows", "folds", "clusters", "cells")


def write_protocol(path: Path, protocol: Protocol) -> None:
    said = {
        name: getattr(protocol, name)
        for name in ("is_split_given", "left_out", "reason", "caveats")
    }
    said["separable"] = list(protocol.separable.items())
    said["covariates"] = [[c.name, c.option, c.factor] for c in protocol.covariates]
    arrays = {name: getattr(protocol, name) for name in _ARRAYS}
    for number, covariate in enumerate(protocol.covariates):
        arrays[f"values {number}"] = covariate.values.astype(str)
        arrays[f"strata {number}"] = covariate.strata
    write_arrays(path, arrays | {"json": np.array(json.dumps(said))})


def read_protocol(path: Path, dataset: Dataset) -> Protocol | None:
    """Return None if there is none, or if it was made for other groups."""
    if not (arrays := read_arrays(path)) or len(arrays["cells"]) != len(dataset):
        return None
    if not np.array_equal(arrays["clusters"], dataset.clusters[arrays["rows"]]):
        return None
    said = json.loads(str(arrays["json"]))
    said["separable"], said["caveats"] = dict(said["separable"]), tuple(said["caveats"])
    said["covariates"] = tuple(
        Covariate(name, option, arrays[f"values {n}"], arrays[f"strata {n}"], factor)
        for n, (name, option, factor) in enumerate(said["covariates"])
    )
    return Protocol(dataset=dataset, **said, **{name: arrays[name] for name in _ARRAYS})
