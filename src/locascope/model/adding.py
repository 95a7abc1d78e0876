"""Fitting old data and new sources together, and what that does on each."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from locascope.data.dataset import Dataset
from locascope.data.decoding.decode import Converted
from locascope.data.decoding.decoded import Decoded
from locascope.data.fitting import rounded
from locascope.data.joining import joined
from locascope.data.readers.tables import is_table
from locascope.data.survey import FileMetadata
from locascope.evaluation.folds import assign_folds
from locascope.evaluation.protocol import MIN_CLASS_SIZE, TRAINING, Protocol
from locascope.model.fitting import Built
from locascope.model.labelled import are_paths
from locascope.model.schema import Schema
from locascope.reporting.score import with_interval
from locascope.reporting.tables import Table
from locascope.support.errors import InputError
from locascope.support.text import METRIC_NAMES


def sources_of(add: Any, labels: Any) -> list[tuple[Any, Any]]:
    """Return each source to add, with its labels. A list of tables is for a list of sources."""
    if add is None:
        return []
    if labels is None and are_paths(add):
        labels = [None] * len(add)
    if not (isinstance(labels, list) and labels and all(map(_is_table_or_none, labels))):
        return [(add, labels)]
    if not isinstance(add, list) or len(add) != len(labels):
        raise InputError(
            "Give one --add-labels for each --add, in the same order, and none for a source that "
            "holds its own labels."
        )
    return list(zip(add, labels, strict=True))


def _is_table_or_none(labels: Any) -> bool:
    if isinstance(labels, str | os.PathLike):
        return is_table(str(labels))
    return labels is None or hasattr(labels, "columns")


def as_learned_from(added: Dataset, schema: Schema) -> Dataset:
    """If the probe was given a `Data`, bring the samples to its levels and its size."""
    if not schema.sizings:
        return added

    def loaded(found: Decoded) -> Decoded:
        return Decoded(np.moveaxis(rounded(schema.sized(schema.levels(found))), 0, -1))

    contents = [Converted(content, loaded) for content in added.contents()]
    metadata = [FileMetadata(schema.sizings[0][0], schema.channels, 8)] * len(added)
    return replace(added, contents=lambda: contents, metadata=metadata)


def with_added(protocol: Protocol, added: Dataset) -> Protocol:
    """The new samples come first, so that every learner sees them whatever the time allows."""
    dataset, count = joined(protocol.dataset, added), len(protocol.dataset)
    rows = np.arange(count, len(dataset))
    rows = rows[~dataset.is_dropped[rows]]
    # A copy of an old sample is already there, and would cross the folds.
    rows = rows[~np.isin(dataset.exact_copies.sets[rows], dataset.exact_copies.sets[:count])]
    if not len(rows):
        raise InputError(f"Every sample of {added.name} is in the data already. Add others.")
    folds, clusters = np.full(len(rows), TRAINING), count + added.clusters[rows - count]
    if len(numbers := protocol.fold_numbers) > 1:
        random = np.random.default_rng(0)
        folds = np.array(numbers)[
            assign_folds(dataset.strata[rows], clusters, len(numbers), random)
        ]
    sizes = dataset.target.encoded(dataset.labels).astype(bool).sum(0)
    new_names = dataset.classes[len(protocol.dataset.classes) :]
    is_scored = len(numbers) > 1
    left_out = {
        name: "only among the added samples"
        for name in new_names
        if not is_scored or sizes[dataset.classes.index(name)] < MIN_CLASS_SIZE
    }
    # The new source is a stratum of its own for every confounder, and a cell for each class.
    covariates = tuple(
        replace(
            covariate,
            values=np.r_[covariate.values, np.full(len(added), "added")],
            strata=np.r_[covariate.strata, np.full(len(added), covariate.strata.max() + 1)],
        )
        for covariate in protocol.covariates
    )
    was_added = np.zeros(count, bool) if protocol.is_added is None else protocol.is_added
    vars(dataset)["copies"] = replace(protocol.dataset.copies, count=len(dataset))
    vars(dataset)["clusters"] = np.r_[protocol.dataset.clusters, count + added.clusters]
    return replace(
        protocol,
        dataset=dataset,
        rows=np.r_[rows, protocol.rows],
        folds=np.r_[folds, protocol.folds],
        clusters=np.r_[clusters, protocol.clusters],
        cells=np.r_[protocol.cells, protocol.cells.max() + 1 + dataset.strata[count:]],
        is_added=np.r_[was_added, np.ones(len(added), bool)],
        covariates=covariates,
        left_out=protocol.left_out | left_out,
    )


def comparison(built: Built) -> Table | None:
    """Score the model on each source, beside the same learner without the added samples."""
    protocol = built.protocol
    if built.before_adding is None or protocol.is_added is None:
        return None
    is_added, metric = protocol.is_added[protocol.rows], protocol.dataset.metric
    is_held_out = protocol.tested.copy()
    is_held_out[built.held_out[0].places if "mean" not in built.head.arrays else slice(None)] = True
    sources = {
        "the probe's data": protocol.tested & ~is_added,
        "the added data": is_held_out & is_added,
    }
    rows = []
    for name, places in sources.items():
        if places.any():
            # So few added samples have classes of one or two, which would swing a balanced score.
            is_old = not is_added[places].any()
            judge = protocol if is_old else replace(protocol.unadjusted(), left_out={})
            both = (
                judge.predictions(o, places).score(balance=is_old)
                for o in (built.before_adding, built.outputs)
            )
            what = METRIC_NAMES[
                "accuracy" if metric == "balanced_accuracy" and not is_old else metric
            ]
            scores = (with_interval(metric, score.value, score.interval) for score in both)
            rows.append([f"{name} ({what}, {places.sum():,} samples)", *scores])
    without = ", and without the threshold" if built.operating_points else ""
    return Table(f"Held out, on each source{without}", ["", "old model", "new model"], rows)
