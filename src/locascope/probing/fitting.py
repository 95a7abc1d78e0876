"""The recommended model, fitted to a user's training samples."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from locascope.data.loaded import Data
from locascope.learners.features import Extractor
from locascope.learners.pipelines import Pipeline, context_for, extractor_for
from locascope.learners.ridge import Kernel, Problem
from locascope.probing.judgement import Judgement
from locascope.probing.ladder import MOST_IN_ALL
from locascope.support.errors import InputError
from locascope.training.devices import choose_device


@dataclass(frozen=True)
class FittedModel:
    extract: Extractor
    kernel: Kernel
    duals: Tensor
    scale: tuple[Tensor, Tensor] | None  # The deviation and the mean of numeric targets.

    def predict(self, samples: Tensor) -> Tensor:
        """Turn (N, C, *axes) samples, as `load_data` gives them, into labels of the same form."""
        outputs = (
            torch.cat([self.kernel(self.extract(few)) for few in samples.split(32)]) @ self.duals
        )
        return outputs.argmax(1) if self.scale is None else outputs * self.scale[0] + self.scale[1]


def fit_recommended(verdict: Judgement, data: Data) -> FittedModel:
    stored = [
        m["pipeline"] for m in verdict.evidence["models"] if m["recommended"] and m.get("pipeline")
    ]
    if not stored:
        raise InputError(f"The probe in {verdict.folder} is by an earlier version. Run it again.")
    pipeline = Pipeline(**stored[0] | {"shape": tuple(stored[0]["shape"])})
    if len(data.shape) - 1 != len(pipeline.shape):
        raise InputError("The data is of another kind than the probe's. Load it as the probe did.")
    train = data.train.sample(MOST_IN_ALL, balanced=True)
    extract = extractor_for(context_for(pipeline, train.sample(64).images, choose_device()))
    kernel = Kernel.of(
        torch.cat([extract(few) for few in train.images.split(32)]), pipeline.bandwidth
    )
    scale, weights = None, torch.ones(len(train))
    if data.classes:
        targets, weights = (
            torch.eye(len(data.classes))[train.labels],
            1 / train.labels.bincount()[train.labels],
        )
    else:
        scale = train.labels.std(0).clamp(min=1e-12), train.labels.mean(0)
        targets = (train.labels - scale[1]) / scale[0]
    problem = Problem(kernel(), targets, weights / weights.mean(), np.arange(len(train)))
    return FittedModel(
        extract, kernel, problem.fits([torch.zeros(len(train), dtype=torch.bool)])[0].duals, scale
    )
