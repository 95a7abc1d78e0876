"""What a model says of a batch of samples, and the table that holds it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import length_hint
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from locascope.data.source import Sample
from locascope.data.target import Target
from locascope.evaluation.folds import ranks_within
from locascope.learners.precision import exact_float32
from locascope.model.conforming import Stated
from locascope.model.familiarity import BatchCheck, Familiarity
from locascope.model.head import Head
from locascope.model.samples import Row, batches
from locascope.support.errors import InputError, check_choice, check_number
from locascope.support.progress import progress_bar

if TYPE_CHECKING:
    from locascope.model.model import Model

TO_LABEL = 40

_BATCH, _BATCH_ON_A_GPU = 40, 200
_AT_ONCE, _MOST_CHECKED = 4096, 20_000


@dataclass(frozen=True)
class Answers:
    """`rows` name every input, with its `problem` if it has one.

    Their index is the input's place, which the windows of a recording share. The float16 (M, F)
    `features` and the (M, K) `outputs` are those of the M rows that have no problem. `shares` are
    the prevalences that were asked for.
    """

    rows: pd.DataFrame
    target: Target
    head: Head
    familiarity: Familiarity | None
    features: Tensor
    outputs: Tensor
    shares: Tensor | None = None

    @cached_property
    def answered(self) -> np.ndarray:
        """(M,) places among the rows."""
        return np.flatnonzero(self.rows.problem == "")

    def whole(self) -> "Answers":
        """Refuse, if any input has no answer."""
        if len(problems := self.rows.problem[self.rows.problem != ""]):
            more = (
                f" {len(problems) - 1:,} more have a problem too: see predict_table."
                if len(problems) > 1
                else ""
            )
            raise InputError(problems.iloc[0] + more)
        return self

    def pooled(self) -> "Answers":
        """Give each input one answer, from the mean over its windows. All must have an answer."""
        _, firsts, places = np.unique(self.whole().rows.index, True, True)
        counts = torch.from_numpy(np.bincount(places))[:, None]

        def means(each: Tensor) -> Tensor:
            totals = torch.zeros(len(firsts), each.shape[1])
            return (totals.index_add(0, torch.from_numpy(places), each.float()) / counts).to(each)

        if len(firsts) == len(self.rows):
            return self
        rows = self.rows.iloc[firsts][["file", "problem"]]
        return replace(self, rows=rows, features=means(self.features), outputs=means(self.outputs))

    @cached_property
    def values(self) -> Tensor:
        """(M, K) probabilities or numbers."""
        return self.head.answers(self.outputs, self.shares)

    @cached_property
    def labels(self) -> Tensor:
        return self.head.labels(self.outputs)

    @cached_property
    def excess(self) -> np.ndarray | None:
        """(M,), above 0 for the unfamiliar."""
        if self.familiarity is None:
            return None
        with exact_float32(self.features.device):
            return torch.cat([*map(self.familiarity.excess, self.features.split(_AT_ONCE))]).numpy()

    @cached_property
    def batch(self) -> BatchCheck | None:
        if not (self.familiarity and len(self.features)):
            return None
        drawn = np.random.default_rng(0).permutation(len(self.features))[:_MOST_CHECKED]
        unfamiliar = int(np.sum(self.excess > 0)) if self.excess is not None else 0
        found = self.familiarity.check(self.features[np.sort(drawn)])
        return replace(found, count=len(self.features), unfamiliar=unfamiliar)

    @cached_property
    def margins(self) -> np.ndarray:
        """(M,): the higher, the likelier the answer is right."""
        if self.target.kind == "classes":
            return -self.outputs.topk(2).values.diff()[:, 0].numpy()
        if self.target.kind == "tags":
            return (self.values - 0.5).abs().mean(1).numpy()
        return self.outputs[:, 0].numpy() if self.excess is None else -self.excess

    def to_label(self, count: int = TO_LABEL) -> np.ndarray:
        """Return (M,) bool: as many at random from each of 40 equal ranges of the margins.

        Each sample has the same chance, so their accuracy estimates that of all, and does so more
        steadily than a plain draw. A larger `count` keeps those of a smaller one.
        """
        random, total = np.random.default_rng(0), len(self.margins)
        parts = self.margins.argsort(kind="stable").argsort() * TO_LABEL // max(total, TO_LABEL)
        shuffled, flags = random.permutation(total), np.zeros(total, bool)
        flags[shuffled[ranks_within(parts[shuffled]).argsort(kind="stable")[:count]]] = True
        return flags

    def table(self, to_label: int = TO_LABEL) -> pd.DataFrame:
        values, names = self.values.double().numpy(), self.target.names
        if self.target.targets:
            headings = ["predicted"] if len(names) == 1 else [f"predicted {name}" for name in names]
            columns = dict(zip(headings, values.T, strict=True))
        else:
            labels, values = self.labels.numpy(), values.round(4)
            columns = {"predicted": self.target.texts(labels)}
            if self.target.kind == "classes":
                columns["probability"] = values[np.arange(len(values)), labels]
            columns |= {f"p_{name}": column for name, column in zip(names, values.T, strict=True)}
        if self.excess is not None:
            columns["familiar"] = np.where(self.excess > 0, "no", "yes")
        columns["to_label"] = np.where(self.to_label(to_label), "yes", "no")
        rows, found = self.rows.reset_index(drop=True), pd.DataFrame(columns, index=self.answered)
        table = rows.drop(columns="problem").join(found).fillna({"to_label": "no"})
        return table.assign(problem=rows.problem)


def answers_to(
    model: "Model",
    inputs: Iterable[Sample],
    stated: Stated,
    prevalence: Mapping[str, float] | None = None,
) -> Answers:
    """Of the inputs it holds only a few batches at a time."""
    head = replace(model.head, arrays={name: a.cpu() for name, a in model.head.arrays.items()})
    shares = shares_from(prevalence, target := model.description.target, head)
    rows, features, outputs = list[Row](), list[Tensor](), list[Tensor]()
    size = _BATCH if model.device.type == "cpu" else _BATCH_ON_A_GPU
    with progress_bar("Predicting", length_hint(inputs) or None) as advance:
        for more, levels in batches(inputs, model.schema, stated, size):
            advance(more[-1].place - (rows[-1].place if rows else -1))
            rows += more
            if levels is not None:
                found = model.features(torch.from_numpy(levels))
                features.append(found.half().cpu())
                outputs.append(model.outputs(found).cpu())
    if not rows:
        raise InputError("There is no sample to predict. Give paths, images or arrays.")
    if not features:  # Their shapes still count.
        found = model.features(model.blank(1))
        features, outputs = [found[:0].half().cpu()], [model.outputs(found)[:0].cpu()]
    table = pd.DataFrame(rows).set_index("place").astype({"start": "Int64", "end": "Int64"})
    table = table if table.end.notna().any() else table.drop(columns=["start", "end"])
    with exact_float32(torch.device("cpu")):
        found, said = torch.cat(features), torch.cat(outputs)
    return Answers(table, target, head, model.familiarity, found, said, shares)


def shares_from(
    prevalence: Mapping[str, float] | None, target: Target, head: Head
) -> Tensor | None:
    """Return (K,). The classes that are not named share the rest as they did in training."""
    if not prevalence:
        return None
    if not target.classes:
        raise InputError("Numeric targets have no prevalence. Leave it out.")
    shares, is_named = (
        head.arrays["shares"].cpu().clone(),
        torch.zeros(len(target.names), dtype=torch.bool),
    )
    for name, share in prevalence.items():
        check_choice("class", name := str(name), target.names)
        check_number(f"The prevalence of {name}", share, low=0, high=1)
        shares[place := target.names.index(name)], is_named[place] = share, True
    if target.kind == "classes":
        rest = 1 - float(shares[is_named].sum())
        if rest < -0.01 or (is_named.all() and rest > 0.01):
            raise InputError(f"The prevalences add up to {1 - rest:.2f}. Give shares of 1 in all.")
        shares[~is_named] *= max(rest, 0) / shares[~is_named].sum().clamp(min=1e-12)
    return shares
