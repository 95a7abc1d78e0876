"""A study's data, with the split that its folder already holds and a word on any leak."""

import itertools
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from locascope.checks.context import Context
from locascope.checks.files import leak_free_splits
from locascope.checks.findings import Leak
from locascope.checks.leaks import check_copies, check_groups
from locascope.data.dataset import Dataset
from locascope.data.loaded import Data, refuse_tags
from locascope.data.tensors import as_data
from locascope.loading import load_data, open_dataset
from locascope.paper.runs.manifest import Manifest
from locascope.paper.study.earlier_splits import earlier_fingerprints, earlier_splits
from locascope.reporting.findings import wording_of
from locascope.support.errors import InputError
from locascope.support.files import json_digest
from locascope.support.progress import say


@dataclass(frozen=True)
class StudyData:
    """`described` goes into the manifest: the `leaks`, and a split that was made here."""

    data: Data
    described: dict[str, Any]


def study_data(source: Any, load: dict[str, Any], output: Path, *, leak_free: bool) -> StudyData:
    """A stored study keeps its split, whatever a later version or another machine would make."""
    reading = {key: value for key, value in load.items() if key != "size"}
    size, stored = None if isinstance(source, Data) else load.get("size", "auto"), {}
    with suppress(InputError):
        stored = Manifest.read(output).data
    with open_dataset(source, reading, size) as dataset:
        refuse_tags(dataset.target, "A study")

        def loaded(splits: np.ndarray | None) -> Data:
            whole = (
                source
                if isinstance(source, Data) and splits is None and not source.has_tags
                else as_data(dataset, size, load.get("fit", "resize"), splits)
            )
            whole = replace(whole, is_cifar=source.is_cifar) if isinstance(source, Data) else whole
            return load_data(
                whole, **{k: load[k] for k in ("max_train", "max_test", "seed") if k in load}
            )

        for omission in dataset.omissions:
            say(omission)
        key = json_digest([dataset.fingerprint, leak_free])
        is_ours = not dataset.has_test_split or leak_free
        splits, notes = (
            leak_free_splits(dataset) if leak_free and dataset.has_test_split else (None, [])
        )
        data = loaded(splits)
        if is_ours and stored and stored["fingerprint"] != data.fingerprint:
            for earlier in _stored_splits(
                dataset, stored, as_data(dataset, size, load.get("fit", "resize")), leak_free
            ):
                if (kept := loaded(earlier)).fingerprint == stored["fingerprint"]:
                    data = kept
                    splits = earlier
                    notes = ["The split is the one that this study was begun with."]
                    break
        splits = dataset.splits if splits is None else splits
        described: dict[str, Any] = {"leaks": _leaks(dataset, splits)}
        if is_ours:
            described["split"] = {"of": key, "sides": "".join(name[:2] for name in splits)}
    return StudyData(replace(data, notes=(*data.notes, *notes)), described)


def _stored_splits(
    dataset: Dataset, stored: dict[str, Any], whole: Data, leak_free: bool
) -> list[np.ndarray]:
    if "leaks" not in stored:
        return list(earlier_splits(dataset, whole)) if not dataset.has_test_split else []
    fingerprints = itertools.chain([dataset.fingerprint], earlier_fingerprints(dataset))
    if "split" not in stored or all(
        json_digest([own, leak_free]) != stored["split"]["of"] for own in fingerprints
    ):
        return []
    sides, names = stored["split"]["sides"], {"tr": "train", "va": "val", "te": "test"}
    return [np.array([names[sides[place : place + 2]] for place in range(0, len(sides), 2)])]


def _leaks(dataset: Dataset, splits: np.ndarray) -> list[str]:
    if not dataset.has_test_split and (splits == dataset.splits).all():
        return []
    given = replace(dataset, given_splits=splits, is_split_ours=False)
    vars(given)["copies"] = dataset.copies
    findings = (found for check in (check_copies, check_groups) for found in check(Context(given)))
    advice = "The scores below include that leak; leak_free = true, in a new folder, removes it."
    leaks = (found for found in findings if isinstance(found, Leak))
    return [f"{wording_of(leak, dataset).text} {advice}" for leak in leaks]
