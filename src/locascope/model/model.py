"""`Model`: from a sample in its file's own units to its answers."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from locascope.data.decoding.decoded import Decoded
from locascope.data.readers.objects import as_array
from locascope.data.source import Sample
from locascope.learners.backbone import backbone_from
from locascope.learners.features import Extractor
from locascope.learners.pipelines import Pipeline, context_for, extractor_for
from locascope.learners.precision import FLOAT32, choose_precision, exact_float32
from locascope.learners.state import State
from locascope.model import explaining, storage
from locascope.model.answers import Answers, answers_to
from locascope.model.conforming import Stated
from locascope.model.description import Description
from locascope.model.familiarity import Familiarity
from locascope.model.head import Head
from locascope.model.samples import opened_inputs
from locascope.model.schema import Schema
from locascope.reporting import score as score_wording
from locascope.reporting.concepts import ConceptRecord, ConceptReport
from locascope.reporting.opening import Opening, opening_of
from locascope.reporting.tables import Table
from locascope.support.devices import choose_device
from locascope.support.errors import InputError, check_choice
from locascope.support.output import reading_record
from locascope.support.text import sentences
from locascope.support.untouched import leaving_no_trace
from locascope.variables.phrases import Phrases

_OTHER_SOURCES = (
    "Data from another source may score far lower. `predict` says when data is unlike the training "
    "data, and 40 labels then tell the score."
)


class Model(nn.Module):
    """A fitted model, with its map of values, its resizing, its backbone and its head.

    Attributes:
        classes, targets: the names of the classes or tags, or of the numeric targets.
        score, interval, method: its held-out score, or None, and how that was measured.
        score_details: the same with its reason and its caveats.
        adjusted_for: the confounders that it was fitted against.
        adjusted: as in a `Verdict`, for this model.
        precision: what its backbone computes in. That is what it was scored in, where the device
            is fast in that, and otherwise float32.
        files, table, report, concepts: straight after fitting, each file with its `doubt` and
            `weight`, the paths of that table and of the page, and the concepts of the data.
    """

    def __init__(self, description: Description, arrays: Mapping[str, Tensor]) -> None:
        """`arrays` are named by their part, such as `backbone/` or `head/`."""
        super().__init__()
        self.description = description
        self.files: pd.DataFrame | None = None
        self.table: Path | None = None
        self.report: Path | None = None
        self.comparison: Table | None = None
        self.concept_report: ConceptReport | None = None
        self.classes, self.targets = description.target.classes, description.target.targets
        self.score_details = description.score
        self.score, self.interval = description.score.value, description.score.interval
        self.method, self.precision = description.method, description.precision
        self.adjusted_for, self.adjusted = description.adjusted_for, description.adjusted
        for name, array in arrays.items():  # A dot would name a submodule.
            self.register_parameter(
                name.replace(".", ":"), nn.Parameter(array, requires_grad=False)
            )
        self._extract: Extractor | None = None
        self.register_load_state_dict_post_hook(_forget_extractor)
        self.eval()

    def forward(self, samples: Tensor, orientation: str | None = None) -> Tensor:
        """Turn (N, C, *axes) in the files' units into (N, K) probabilities, or numeric targets."""
        if samples.ndim != self.schema.axes + 2:
            raise InputError(
                f"A batch has {self.schema.axes + 2} axes, channels second. Or use predict."
            )
        values = np.moveaxis(as_array(samples), 1, -1)
        inputs = [Sample(f"Sample {row}", sample, None) for row, sample in enumerate(values)]
        answers = answers_to(self, inputs, Stated(orientation=orientation))
        return answers.pooled().values.to(self.device)

    def unchecked(self, samples: Tensor) -> Tensor:
        """Return the head's (N, K) outputs for samples that were altered on purpose."""
        schema, values = self.schema, samples.movedim(1, -1).numpy(force=True)
        about = {"spacing": (1 / schema.rate,)} if schema.rate else {}
        return self.outputs_for([schema.levels(Decoded(sample, about)) for sample in values])

    def predict(self, data: Any, **stated: Any) -> Tensor:
        """Return (N,) places in `classes`, (N, tags) bool, or (N, K) numeric targets.

        A long recording counts once for each of its windows, as `predict_table` shows. Every class
        counts alike, as it does in the score, so a rare one may be the answer at a low probability.

        Args:
            data: any form that `load_data` takes, with or without labels; or paths, PIL images,
                arrays or tensors, one or many.
            stated: for samples that do not say, their `rate` in hertz, or the `orientation` of
                their axes, such as `LPS`.

        Raises:
            InputError: if any input cannot be answered. `predict_table` goes on with the others.
        """
        return self.answer(data, **stated).whole().labels

    def predict_proba(
        self, data: Any, *, prevalence: Mapping[str, float] | None = None, **stated: Any
    ) -> Tensor:
        """Return (N, classes) probabilities.

        They hold where the classes are as common as in training, or as `prevalence` says by name.
        """
        if not self.classes:
            raise InputError("Numeric targets have no probabilities. Use predict.")
        return self.answer(data, prevalence=prevalence, **stated).whole().values

    def predict_table(
        self, data: Any, *, prevalence: Mapping[str, float] | None = None, **stated: Any
    ) -> pd.DataFrame:
        """Return a row for each sample or window, with its answer or else its `problem`."""
        return self.answer(data, prevalence=prevalence, **stated).table()

    @leaving_no_trace()
    def explain(self, sample: Any, **stated: Any) -> Tensor:
        """Return a map of one sample's size: by how much covering each place weakens its answer.

        For tags that is the likeliest tag, and for numbers any change counts. The map of a scan is
        on the axes that nibabel or SimpleITK gives.
        """
        return explaining.explanation(self, sample, Stated.of(stated))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write one safetensors file, which `load_model` reads without a network."""
        if (path := storage.new_file(path, overwrite=overwrite)).suffix == ".onnx":
            raise InputError("save writes safetensors. For ONNX, use export.")
        storage.write_model(path, self.description.as_json(), self.arrays())
        return path

    @leaving_no_trace()
    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write an ONNX file, once ONNX Runtime has given the same answers with it."""
        from locascope.model.exporting import write_onnx

        if (path := storage.new_file(path, overwrite=overwrite)).suffix == ".safetensors":
            raise InputError("export writes ONNX. For safetensors, use save.")
        arrays = {name: array.cpu() for name, array in self.arrays().items()}
        write_onnx(path, Model(replace(self.description, precision=FLOAT32), arrays))
        return path

    @leaving_no_trace()
    def answer(
        self, data: Any, *, prevalence: Mapping[str, float] | None = None, **stated: Any
    ) -> Answers:
        with opened_inputs(data, self.schema) as inputs:
            # A path's inputs take no memory, and their number tells how long it will take.
            listed = list(inputs) if isinstance(data, str | os.PathLike) else inputs
            return answers_to(self, listed, Stated.of(stated), prevalence)

    def outputs_for(self, samples: Sequence[np.ndarray]) -> Tensor:
        """Return the head's (N, K) outputs for (*axes, C) levels of any size."""
        sized = np.stack(list(map(self.schema.sized, samples)))
        return self.outputs(self.features(torch.from_numpy(sized)))

    @property
    def schema(self) -> Schema:
        return self.description.schema

    @torch.no_grad()
    def features(self, samples: Tensor) -> Tensor:
        """Turn (N, C, *shape) levels into (N, F), whatever precision the caller computes in."""
        with exact_float32(self.device):
            return self.extractor(samples.float())

    @property
    def extractor(self) -> Extractor:
        if self._extract is None:
            is_fast = choose_precision("auto", self.device) == self.precision
            self._extract = extractor_from(
                self.description.pipeline,
                self.arrays(),
                self.schema.channels,
                self.device,
                self.precision if is_fast else FLOAT32,
            )
        return self._extract

    def outputs(self, features: Tensor) -> Tensor:
        with exact_float32(self.device):
            return self.head.outputs(features.to(self.device))

    @property
    def head(self) -> Head:
        kind, bandwidth = self.description.target.kind, self.description.pipeline.bandwidth
        return Head(kind, self.arrays("head/"), bandwidth)

    @property
    def familiarity(self) -> Familiarity | None:
        """Models of format 4 have none."""
        arrays = {name: array.cpu() for name, array in self.arrays("familiar/").items()}
        return Familiarity(arrays) if arrays else None

    @property
    def phrases(self) -> Phrases | None:
        """Only a model on the image and text encoder has them."""
        arrays = {name: array.cpu() for name, array in self.arrays("phrases/").items()}
        return Phrases(self.description.phrases, arrays) if arrays else None

    @property
    def concepts(self) -> list[ConceptRecord]:
        return self.concept_report.found if self.concept_report else []

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def arrays(self, prefix: str = "") -> dict[str, Tensor]:
        return _below(prefix, {k.replace(":", "."): a.detach() for k, a in self.named_parameters()})

    def seconds_a_sample(self) -> float:
        """Time it on a few blank samples, without their decoding."""
        blank = self.blank(4)
        for _ in range(2):  # The first also builds the network.
            began = time.perf_counter()
            self.outputs(self.features(blank)).cpu()
        return (time.perf_counter() - began) / len(blank)

    def blank(self, count: int) -> Tensor:
        return torch.zeros(count, self.schema.channels, *self.schema.sizings[-1][0])

    @property
    def sample_word(self) -> str:
        return self.schema.modality.sample

    @property
    def opening(self) -> Opening:
        about, sample = self.description, self.sample_word
        opening = opening_of(
            about.score, about.adjusted, [], None, sample=sample, learner=about.title
        )
        if about.score.value is None:
            return opening
        return replace(opening, caveats=[*opening.caveats, _OTHER_SOURCES])

    def __repr__(self) -> str:
        about, sample = self.description, self.sample_word
        return sentences(
            f"A model from {about.title}, fitted on {about.trained_on:,} {sample}s.",
            score_wording.summary(about.score, about.adjusted, sample),
        )

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | dict.fromkeys(
            ("_extract", "files", "table", "report", "concept_report")
        )

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        self._extract = None  # It is built anew on the device that the arrays move to.
        return super()._apply(*arguments, **options)


def extractor_from(
    pipeline: Pipeline,
    arrays: Mapping[str, Tensor],
    channels: int,
    device: torch.device,
    precision: str,
) -> Extractor:
    """Build it from a model's arrays alone, without any download."""
    on_cpu = {name: array.cpu() for name, array in arrays.items()}
    state, backbone = State(_below("features/", on_cpu), frozen=True), None
    if pipeline.backbone:
        backbone = backbone_from(pipeline.backbone, _below("backbone/", on_cpu), device, precision)
    context = context_for(pipeline, torch.zeros(1, channels, *pipeline.shape), device)
    return extractor_for(replace(context, state=state, own_backbone=backbone))


def _below(prefix: str, arrays: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): array for k, array in arrays.items() if k.startswith(prefix)}


def _forget_extractor(model: Model, _: object) -> None:
    model._extract = None


@leaving_no_trace()
def load_model(
    path: str | os.PathLike[str], device: str | None = None, *, precision: str = "auto"
) -> Model:
    """Read a model that `save` or `locascope fit` wrote. It needs no network, and runs no code.

    With the `precision` `float32`, it gives the same answers on every device.
    """
    check_choice("precision", precision, ("auto", FLOAT32))
    fields, arrays = storage.read_model(path := Path(path).expanduser())
    with reading_record(path, "Fit the model anew."):
        model = Model(Description.from_json(fields), arrays).to(choose_device(device))
    if precision == FLOAT32:
        model.precision = FLOAT32
    return model
