"""`Model`: from a sample in its file's own units to probabilities."""

import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from locascope.checks.adjusted import Adjusted
from locascope.data.decoding.decode import quiet_decoders
from locascope.data.decoding.decoded import Decoded
from locascope.data.survey import levels_of
from locascope.learners.backbone import backbone_from
from locascope.learners.pipelines import Pipeline, context_for, extractor_for
from locascope.learners.ridge import Kernel
from locascope.learners.state import State
from locascope.modalities import MODALITIES
from locascope.model import storage
from locascope.model.preprocessing import Preprocessing
from locascope.model.samples import samples_in
from locascope.reporting.adjusted import lead
from locascope.reporting.findings import sentences
from locascope.support.devices import choose_device
from locascope.support.errors import InputError
from locascope.support.output import reading_record
from locascope.support.progress import progress_bar
from locascope.support.text import METRIC_NAMES, interval_text, score_text
from locascope.support.untouched import leaving_no_trace

_BATCH = 32


@dataclass(frozen=True, kw_only=True)
class Description:
    """All of a model but its arrays."""

    title: str
    pipeline: Pipeline
    preprocessing: Preprocessing
    classes: list[str]
    targets: list[str]
    trained_on: int
    score: float
    interval: list[float]
    method: str
    adjusted_for: list[str]
    adjusted: Adjusted | None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Description":
        typed: dict[str, Any] = {
            "pipeline": Pipeline.from_json(fields["pipeline"]),
            "preprocessing": Preprocessing.from_json(fields["preprocessing"]),
            "adjusted": fields["adjusted"] and Adjusted(**fields["adjusted"]),
        }
        return cls(**fields | typed)


class Model(nn.Module):
    """A fitted model, with its map of values, its resizing, its backbone and its head.

    Attributes:
        classes, targets: the names of the classes, or of the numeric targets.
        score, interval, method: its own held-out balanced accuracy or R², and how it was measured.
        adjusted_for: the confounders that it was fitted against. Its score is then without them.
        adjusted: as in a `Verdict`, for this model.
        files, table: straight after fitting, each file with its `doubt` and `weight`, and the
            path to which that was written.
    """

    def __init__(self, description: Description, arrays: dict[str, Tensor]) -> None:
        """`arrays` are named `backbone/`, `features/` or `head/`, and then by their part."""
        super().__init__()
        self.description = description
        self.files: pd.DataFrame | None = None
        self.table: Path | None = None
        self.classes, self.targets = description.classes, description.targets
        self.score = description.score
        self.interval = description.interval
        self.method = description.method
        self.adjusted_for, self.adjusted = description.adjusted_for, description.adjusted
        for name, array in arrays.items():
            self.register_buffer(name.replace(".", ":"), array)  # A dot would name a submodule.
        self._extract: Callable[[Tensor], Tensor] | None = None
        self.register_load_state_dict_post_hook(_forget_extractor)
        self.eval()

    @torch.no_grad()
    def forward(self, samples: Tensor) -> Tensor:
        """Turn (N, C, *axes) in the files' units into (N, K) probabilities, or numeric targets."""
        how = self.description.preprocessing
        if samples.ndim != how.axes + 2:
            raise InputError(f"A batch has {how.axes + 2} axes, channels second. Or use predict.")
        values = samples.movedim(1, -1).numpy(force=True)
        checked = [how.checked(Decoded(own), f"Sample {n}").values for n, own in enumerate(values)]
        return self.unchecked(torch.from_numpy(np.stack(checked)).movedim(-1, 1))

    @torch.no_grad()
    def unchecked(self, samples: Tensor) -> Tensor:
        """As `forward`, for samples that were altered on purpose."""
        how, values = self.description.preprocessing, samples.movedim(1, -1).numpy(force=True)
        rate = how.timing.rate if how.timing and values.dtype != np.uint8 else 0
        prepared = [how.prepared(levels_of(Decoded(own), how.value_map), rate) for own in values]
        return self.from_prepared(torch.from_numpy(np.stack(prepared)))

    def predict(self, data: Any) -> Tensor:
        """Return (N,) places in `classes`, or (N, K) numeric targets.

        `data` is a path, a folder, a PIL image, an array or a tensor, or a list of those. A long
        recording counts once for each of its windows, as `predict_table` shows.
        """
        outputs = self._outputs(data)[1]
        return outputs.argmax(1) if self.classes else outputs

    def predict_proba(self, data: Any) -> Tensor:
        """Return (N, classes) probabilities, as if the classes were equally common."""
        if not self.classes:
            raise InputError("Numeric targets have no probabilities. Use predict.")
        return self._outputs(data)[1]

    def predict_table(self, data: Any) -> pd.DataFrame:
        """Return `file`, `predicted` and `probability`, and for windows their `start` and `end`."""
        table, outputs = self._outputs(data)
        if not self.classes:
            names = (
                ["predicted"]
                if len(self.targets) == 1
                else [f"predicted {t}" for t in self.targets]
            )
            return table.join(pd.DataFrame(outputs.double().numpy(), columns=names))
        probabilities, labels = outputs.max(1)
        names = [self.classes[label] for label in labels]
        return table.assign(predicted=names, probability=probabilities.double().numpy().round(4))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write one safetensors file, which `load_model` reads without a network."""
        if (path := storage.new_file(path, overwrite=overwrite)).suffix == ".onnx":
            raise InputError("save writes safetensors. For ONNX, use export.")
        storage.write_model(path, asdict(self.description), self._arrays(""))
        return path

    @leaving_no_trace()
    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write an ONNX file, once ONNX Runtime has given the same answers with it."""
        from locascope.model.exporting import write_onnx

        path, twin = storage.new_file(path, overwrite=overwrite), self._on_cpu()
        if path.suffix == ".safetensors":
            raise InputError("export writes ONNX. For safetensors, use save.")
        about = {"classes": self.classes, "targets": self.targets}
        write_onnx(path, twin.from_prepared, twin.unchecked, self.description.preprocessing, about)
        return path

    def from_prepared(self, samples: Tensor) -> Tensor:
        """Turn (N, C, *shape) levels into (N, K) probabilities or targets."""
        return self.head(self.features(samples))

    def features(self, samples: Tensor) -> Tensor:
        if self._extract is None:
            self._extract = self._extractor()
        return self._extract(samples.float())

    def head(self, features: Tensor) -> Tensor:
        own = self._arrays("head/")
        kernel = Kernel(
            own["mean"], own["spread"], own["centres"], self.description.pipeline.bandwidth
        )
        outputs = kernel(features.to(own["mean"].device)) @ own["duals"] + own["offset"]
        return outputs.softmax(1) if self.classes else outputs

    def batches(self, data: Any) -> Iterator[tuple[list[tuple[Any, ...]], Tensor]]:
        """Yield some samples' names and ends, and their (N, C, *shape) levels."""
        how = self.description.preprocessing
        windows = (
            ((name, *(ends or (None, None))), levels)
            for name, found in samples_in(data, how)
            for levels, ends in how.windows(found, name)
        )
        with quiet_decoders():
            while batch := list(itertools.islice(windows, _BATCH)):
                yield (
                    [row for row, _ in batch],
                    torch.from_numpy(np.stack([own for _, own in batch])),
                )

    def __repr__(self) -> str:
        own, metric = self.description, "balanced_accuracy" if self.classes else "r2"
        sample = MODALITIES[own.preprocessing.axes].sample
        score = (
            f"Held out, it scores {score_text(metric, own.score)} {METRIC_NAMES[metric]} "
            f"({interval_text(metric, own.interval)})."
        )
        has_own_lead = own.adjusted is not None and own.adjusted.score is not None
        return sentences(
            f"A model from {own.title}, fitted on {own.trained_on:,} {sample}s.",
            "" if has_own_lead else score,
            lead(own.adjusted, metric, sample),
        )

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_extract": None, "files": None, "table": None}

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        self._extract = None  # It is built anew on the device that the arrays move to.
        return super()._apply(*arguments, **options)

    def _on_cpu(self) -> "Model":
        return Model(self.description, {name: own.cpu() for name, own in self._arrays("").items()})

    def _arrays(self, prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(prefix).replace(":", "."): array
            for name, array in self._buffers.items()
            if name.startswith(prefix) and array is not None
        }

    def _extractor(self) -> Callable[[Tensor], Tensor]:
        pipeline, device = self.description.pipeline, self.get_buffer("head/mean").device
        state = State(
            {name: own.cpu() for name, own in self._arrays("features/").items()}, frozen=True
        )
        weights = {name: own.cpu() for name, own in self._arrays("backbone/").items()}
        backbone = backbone_from(pipeline.backbone, weights, device) if pipeline.backbone else None
        blank = torch.zeros(1, self.description.preprocessing.channels, *pipeline.shape)
        return extractor_for(
            replace(context_for(pipeline, blank, device), state=state, own_backbone=backbone)
        )

    @leaving_no_trace()
    @torch.no_grad()
    def _outputs(self, data: Any) -> tuple[pd.DataFrame, Tensor]:
        rows, outputs = [], []
        with progress_bar("Predicting", None):
            for named, samples in self.batches(data):
                rows += named
                outputs.append(self.from_prepared(samples).cpu())
        if not rows:
            raise InputError("There is no sample to predict. Give paths, images or arrays.")
        table = pd.DataFrame(rows, columns=["file", "start", "end"]).dropna(axis=1, how="all")
        return table.astype(dict.fromkeys(table.columns[1:], "Int64")), torch.cat(outputs)


def _forget_extractor(model: Model, _: object) -> None:
    model._extract = None


@leaving_no_trace()
def load_model(path: str | os.PathLike[str], device: str | None = None) -> Model:
    """Read a model that `save` or `locascope fit` wrote. It needs no network, and runs no code."""
    fields, arrays = storage.read_model(path := Path(path).expanduser())
    with reading_record(path, "Fit the model anew."):
        return Model(Description.from_json(fields), arrays).to(choose_device(device))
