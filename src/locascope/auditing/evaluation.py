"""A model that is ready to be tested: which samples it is scored on, and its answers to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from locascope.auditing.inputs import BLOCK, Inputs
from locascope.auditing.interpretation import Interpretation, settle
from locascope.auditing.models.model import AuditedModel
from locascope.data.dataset import Dataset
from locascope.data.loaded import Data, Normalization
from locascope.data.target import Tags
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.protocol import Protocol
from locascope.modalities import MODALITIES
from locascope.modalities.modality import is_uniform
from locascope.support.progress import say
from locascope.support.seeds import derive_seed, generator_for
from locascope.views.view import UNCHANGED, Size, View

_SETTLING, _FEWEST_SETTLING = 64, 16


@dataclass(frozen=True)
class Evaluation:
    """Its `rows` are tested in blocks. A block's answers never depend on which others were.

    A `quick` model answers under the views. Unchanged samples always get the exact one.
    """

    model: AuditedModel
    inputs: Inputs
    interpretation: Interpretation
    rows: np.ndarray
    testable: np.ndarray  # All that may be scored, of which `rows` are a random few.
    is_held_out: bool  # By the user's own split.
    notes: list[str]
    quick: AuditedModel | None = None
    _answers: dict[View, list[np.ndarray]] = field(default_factory=dict)
    _outputs: list[np.ndarray] = field(default_factory=list)

    @property
    def dataset(self) -> Dataset:
        return self.inputs.dataset

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        return np.split(self.rows, range(BLOCK, len(self.rows), BLOCK))

    @property
    def tested(self) -> np.ndarray:
        return self.rows[: len(self.answers(UNCHANGED))]

    def answer(self, batch: Tensor, model: AuditedModel | None = None) -> np.ndarray:
        """`batch` is (N, C, *size), in the files' units."""
        outputs = (model or self.model).outputs(self.interpretation.scaling(batch.float()))
        return self.interpretation.answers(outputs)

    def test(self, block: int, views: Iterable[View]) -> None:
        """Blocks are tested in their order, and `none` comes before other views."""
        batch = self.inputs.read(self.blocks[block])
        if len(self._outputs) == block:
            self._outputs.append(self.model.outputs(self.interpretation.scaling(batch)))
        unchanged = self.interpretation.answers(self._outputs[block])
        for view in views:
            if len(answers := self._answers.setdefault(view, [])) == block:
                seen = self.inputs.viewed(batch, view, generator_for("audit", view.name, block))
                is_same = torch.equal(seen, batch)
                answers.append(unchanged if is_same else self.answer(seen, self.quick))

    def answers(self, view: View) -> np.ndarray:
        return np.concatenate(self._answers[view])

    @property
    def truth(self) -> np.ndarray:
        if self.interpretation.metric == "agreement":
            return self.answers(UNCHANGED)
        return self.interpretation.truth(self.dataset, self.tested)

    def names(self, answers: np.ndarray) -> np.ndarray:
        """Return what the data, or else the model, calls each answer."""
        if self.interpretation.metric == "r2":
            return answers
        known = self.model.known_classes or []
        is_named = len(known) == max(self._outputs[0].shape[1], 2)
        names = {output: own[0] for output, own in enumerate(known) if is_named}
        names |= dict(zip(self.interpretation.order, self.dataset.classes, strict=False))
        return np.array([names.get(answer, str(answer)) for answer in answers.tolist()], object)

    def predictions(self, view: View = UNCHANGED) -> Predictions:
        """Return those so far. The ones for unchanged samples keep the model's outputs."""
        said = self.answers(view)
        if self.interpretation.metric == Tags.metric:
            rows = self.rows[: len(said)]
            protocol = Protocol.plain(self.dataset, rows, self.dataset.groups[rows])
            return protocol.predictions(said, slice(None), weights=np.ones(said.shape))
        outputs = np.concatenate(self._outputs) if view == UNCHANGED else None
        found = self.judged(self.rows[: len(said)], said, self.truth[: len(said)])
        return replace(found, outputs=outputs)

    def judged(self, rows: np.ndarray, said: np.ndarray, truth: np.ndarray) -> Predictions:
        is_numeric = self.interpretation.metric == "r2"
        deviations = self.truth.std(0).clip(min=1e-6) if is_numeric else None
        known = {"ids": self.dataset.ids[rows], "clusters": self.dataset.groups[rows]}
        found = Predictions.of(truth, said, deviations, **known)
        return replace(found, labels=self.names(truth), predicted=self.names(said))

    def table(self) -> pd.DataFrame:
        parts = (self.predictions(view).table(self.model.name, view.key) for view in self._answers)
        return pd.concat(parts, ignore_index=True)

    @property
    def has_labels(self) -> bool:
        """Say whether the model's answers can be scored against the data's own labels."""
        return self.interpretation.metric == self.dataset.metric.removeprefix("balanced_")


def evaluation_of(
    model: AuditedModel,
    data: Any,
    dataset: Dataset,
    count: int,
    size: Size | None,
    given: Normalization | None,
    metric: str | None,
    precision: str = "float32",
) -> Evaluation:
    """`dataset` was opened from `data`. `size` and the normalisation `given` are the user's."""
    item = _first_tensor(data)
    if is_prepared := item is not None and _is_prepared(dataset, model):
        layout = "channels last" if item.ndim > dataset.axes else "no axis for channels"
        is_plain = item.shape == (dataset.channels, *dataset.sizes[0])
        model = replace(model, size=size, fit=None, layout=model.layout if is_plain else layout)
    inputs = Inputs(dataset, model, is_prepared, has_given_units=bool(given))
    rows, spare = _drawn(dataset, count)
    if len(spare) < _FEWEST_SETTLING:
        some = min(max(len(rows) // 4, _FEWEST_SETTLING), len(rows) // 2, _SETTLING)
        spare = np.r_[spare, rows[-max(some, 1) :]]
    examples = inputs.read(spare[:BLOCK])
    scalings = inputs.scalings(given, examples)
    widths = [len(dataset.classes or dataset.targets), len(model.known_classes or ()), 1]
    model = model.tried_on(scalings[0](examples[:3]), widths)
    interpretation, was_chosen = settle(model, inputs, scalings, spare, metric)
    testable = np.flatnonzero((dataset.given_splits == "test") | (not dataset.has_test_split))
    if was_chosen:
        rows, testable = rows[~np.isin(rows, spare)], np.setdiff1d(testable, spare)

    modality = MODALITIES[dataset.axes]
    is_made = not dataset.has_test_split or (isinstance(data, Data) and _has_made_split(data))
    whence = "that were set aside on loading" if isinstance(data, Data) else "from all of the data"
    notes = [
        f"Tested on {{count:,}} {modality.sample}s {whence}, which has no test split. If the model "
        "was trained on some of them, its scores are too high."
        if is_made
        else f"Tested on {{count:,}} {modality.sample}s of the test split.",
        f"The model saw them {inputs.fitting()}. Their values were {interpretation.scaling}.",
        *inputs.orientation(),
        interpretation.remark,
    ]
    if interpretation.metric == "agreement" and not (
        given or model.normalization or model.takes_own_units or is_prepared
    ):
        say(
            warning := f"No normalisation is known for {model.name}, and without labels in its "
            "classes none can be found. If it was trained with one, give --mean and --std."
        )
        notes.append(warning)
    quick = model.quickened(interpretation.scaling(examples[:16])) if precision == "auto" else None
    if quick:
        notes.append(
            f"Altered {modality.sample}s were run in bfloat16, and unchanged ones as the model is. "
            "--precision float32 runs all of them as it is."
        )
    unused = dataset.value_map.note if dataset.value_map and not inputs.has_levels else None
    notes += [note for note in (*dataset.all_notes, *dataset.omissions) if note != unused]
    return Evaluation(model, inputs, interpretation, rows, testable, not is_made, notes, quick)


def _drawn(dataset: Dataset, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to score, and others to interpret it on: of training, if possible."""
    order = np.array(sorted(range(len(dataset)), key=lambda row: derive_seed("audit", row)))
    is_test = dataset.given_splits[order] == "test"
    rows = (order[is_test] if is_test.any() else order)[:count]
    others = order[is_test.argsort(kind="stable")]
    return rows, others[~np.isin(others, rows)][:_SETTLING]


def _is_prepared(dataset: Dataset, model: AuditedModel) -> bool:
    """Tensors of bytes are still pictures. So are those from 0 to 1, to a library's own weights."""
    if not dataset.value_map or not is_uniform(dataset):
        return False
    is_published = model.normalization and not model.is_tuned
    return not is_published or min(values[0] for values in dataset.value_map.values) < 0


def _has_made_split(data: Data) -> bool:
    return data.source is not None and not data.source.has_test_split


def _first_tensor(data: Any) -> Tensor | None:
    """Return the first sample of a torch `Dataset` or `DataLoader`, if it gives tensors."""
    if isinstance(data, dict) and data:
        data = next(iter(data.values()))
    if isinstance(data, torch.utils.data.DataLoader):
        data = data.dataset
    if isinstance(data, tuple | list) and isinstance(next(iter(data), None), Tensor):
        return data[0][0]
    if not isinstance(data, torch.utils.data.Dataset) and not hasattr(data, "with_format"):
        return None
    item = next(iter(data), ())
    parts: Sequence[Any] = list(item.values()) if isinstance(item, dict) else item
    return next((part for part in parts if isinstance(part, Tensor) and part.ndim), None)
