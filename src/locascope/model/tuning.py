"""Training a network: ResNet-18 on images and spectrograms, or a small one from scratch."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from locascope.data.dataset import Dataset
from locascope.learners import pictured, resnet
from locascope.learners.backbone import Backbone, timm_network, weights_of
from locascope.learners.pipelines import PRETRAINED, SMALL_NETWORK, SPECTROGRAM, Pipeline
from locascope.learners.small_network import SmallNetwork
from locascope.modalities import MODALITIES
from locascope.modalities.modality import usual_size
from locascope.modalities.signals import frame_of
from locascope.support.devices import has_bfloat16
from locascope.support.progress import progress_bar
from locascope.support.seeds import generator_for, seeded

FINE_TUNED = "fine-tuned"
SIDES = (224, 160, 128, 96, 64)

_MAX_BYTES = 2 << 30  # Of the samples that are held.
_EPOCHS, _MAX_EPOCHS, _MIN_STEPS = 12, 40, 400
_WARM_UP, _UNALTERED = 0.1, 0.15  # Of the training: at its start, and at its end.
_SHIFT, _ZOOM, _TURN = 0.1, 0.12, math.radians(8)


def pipeline_for(dataset: Dataset, side: int, *, is_pretrained: bool) -> Pipeline:
    """`side` is what a pretrained network sees."""
    if not is_pretrained:
        return Pipeline(SMALL_NETWORK, SMALL_NETWORK, _small_shape(dataset))
    if dataset.axes == 1:
        whole, frame = (dataset.timing.length,), frame_of(dataset)
        return Pipeline(
            FINE_TUNED, SPECTROGRAM, whole, backbone=resnet.NAME, side=side, frame=frame
        )
    return Pipeline(FINE_TUNED, PRETRAINED, (side, side), backbone=resnet.NAME, side=side)


def _small_shape(dataset: Dataset) -> tuple[int, ...]:
    shape = MODALITIES[dataset.axes].shape_for(dataset)
    return tuple(min(side, 64) for side in shape) if dataset.axes == 2 else shape


def largest_side(dataset: Dataset) -> int:
    """Enlarging beyond twice the files' own size would show nothing more."""
    usual = math.sqrt(math.prod(usual_size(dataset))) if dataset.axes == 2 else 64
    return next((side for side in SIDES if side <= 2 * usual), SIDES[-1])


def most_samples(dataset: Dataset, pipeline: Pipeline) -> int:
    return _MAX_BYTES // (
        dataset.channels * math.prod(pipeline.shape) * (4 if dataset.axes == 1 else 1)
    )


@dataclass(frozen=True)
class Lesson:
    """The (n,) `places` to draw from, their (n,) `weights`, and their (n, K) `targets`."""

    places: np.ndarray
    weights: Tensor
    targets: Tensor


class Tuner:
    """A network with a linear head, and the (rows, C, *shape) `samples` that it can be shown."""

    def __init__(
        self, pipeline: Pipeline, samples: Tensor, kind: str, outputs: int, device: torch.device
    ) -> None:
        self.pipeline, self.kind, self.device = pipeline, kind, device
        if pipeline.learner == SPECTROGRAM:
            samples = pictured.spectrograms(samples, pipeline.frame, pipeline.side)
        self.samples, self._generator = samples, generator_for("tuning")
        with seeded("tuning"):
            if pipeline.backbone:
                stages = resnet.Stages(timm_network(resnet.NAME, weights_of(resnet.NAME)))
                self.network: nn.Module = stages.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
                self._backbone = Backbone(resnet.NAME, stages, device, resnet.operations)
            else:
                self.network = SmallNetwork(samples.shape[1], pipeline.shape).to(device)
            with torch.no_grad():
                self.network.eval()
                width = self._features(samples[:2].float().to(device)).shape[1]
            self.linear = nn.Linear(width, outputs).to(device)
        nn.init.zeros_(self.linear.weight)

    def seconds_a_sample(self) -> float:
        """Time a training step, which changes nothing."""
        batch = self.samples[:32].float().to(self.device)
        for _ in range(2):  # The first also prepares the kernels.
            began = time.monotonic()
            (total := self._outputs(batch).sum()).backward()
            total.item()  # This waits for a GPU.
        return (time.monotonic() - began) / len(batch)

    def train(self, lesson: Lesson, seconds: float, goes_on: Callable[[], bool]) -> bool:
        """Train for as long as helps, within the time. Halfway, it stops unless it `goes_on`."""
        size = 32 if len(lesson.places) < 3000 else 64
        epoch = len(lesson.places) / size
        scale = 1 if self.pipeline.backbone else 2
        steps = math.ceil(np.clip(_MIN_STEPS, scale * _EPOCHS * epoch, scale * _MAX_EPOCHS * epoch))
        rates = (1e-3 if self.pipeline.backbone else 3e-3, 3e-3)
        groups = [{"params": part.parameters()} for part in (self.network, self.linear)]
        optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=self.device.type != "mps")
        began, done, is_asked = time.monotonic(), 0.0, False
        with progress_bar("Training a network", 1) as advance, torch.enable_grad():
            for step in range(steps):
                progress = max((step + 0.5) / steps, (time.monotonic() - began) / seconds)
                if progress >= 1:
                    break
                if progress > 0.5 and not is_asked and not (is_asked := goes_on()):
                    return False
                advance(progress - done)
                done = progress
                for group, rate in zip(optimiser.param_groups, rates, strict=True):
                    group["lr"] = rate * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
                drawn = torch.multinomial(lesson.weights, size, True, generator=self._generator)
                batch = self.samples[lesson.places[drawn]].to(self.device).float()
                if progress < 1 - _UNALTERED and self.kind != "numbers":
                    batch = self._augmented(batch)
                self.network.train()
                optimiser.zero_grad()
                self._loss(self._outputs(batch), lesson.targets[drawn].to(self.device)).backward()
                optimiser.step()
        return True

    @torch.no_grad()
    def outputs(self, places: np.ndarray) -> Tensor:
        self.network.eval()
        batches = self.samples[places].split(64)
        return torch.cat([self._outputs(few.to(self.device).float()).cpu() for few in batches])

    def arrays(self) -> dict[str, Tensor]:
        """Return its weights under the names that a model has for them."""
        network = self.network.model if isinstance(self.network, resnet.Stages) else self.network
        part = "backbone" if self.pipeline.backbone else "features"
        return {f"{part}/{k}": a.cpu().contiguous() for k, a in network.state_dict().items()}

    @property
    def coefficients(self) -> Tensor:
        """(1 + F, K)."""
        return torch.cat([self.linear.bias[None], self.linear.weight.T]).detach().cpu()

    def _features(self, batch: Tensor) -> Tensor:
        if not self.pipeline.backbone:
            return self.network(batch)
        maps = self.network(self._backbone.inputs(batch, 1))
        return torch.cat([stage.mean((2, 3)) for stage in maps], 1)

    def _outputs(self, batch: Tensor) -> Tensor:
        is_quick = has_bfloat16(self.device) and batch.ndim == 4
        with torch.autocast("cuda" if batch.is_cuda else "cpu", torch.bfloat16, is_quick):
            features = self._features(batch)
        return self.linear(features.float())

    def _loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if self.kind == "classes":
            return functional.cross_entropy(outputs, targets, label_smoothing=0.1)
        if self.kind == "tags":
            return functional.binary_cross_entropy_with_logits(outputs, targets)
        return functional.smooth_l1_loss(outputs, targets)

    def _augmented(self, batch: Tensor) -> Tensor:
        """Move each sample a little. Nothing is flipped or recoloured, which could change a label.

        A number may be the very place or angle, so those samples are never moved.
        """
        noise = torch.rand(4, len(batch), generator=self._generator).to(batch.device) * 2 - 1
        if batch.ndim != 4 or self.pipeline.learner == SPECTROGRAM:
            for axis in range(2, batch.ndim) if batch.ndim == 5 else [batch.ndim - 1]:
                length = batch.shape[axis]
                shifts = (noise[axis - 2] * _SHIFT * length / 2).round().long()
                places = (torch.arange(length, device=batch.device) + shifts[:, None]).clamp(
                    0, length - 1
                )
                shape = [len(batch), *(length if n == axis else 1 for n in range(1, batch.ndim))]
                batch = batch.take_along_dim(places.view(shape), axis)
            return batch
        zoom, turn, shifts = 1 + _ZOOM * noise[0], _TURN * noise[1], _SHIFT * noise[2:]
        cos, sin = zoom * turn.cos(), zoom * turn.sin()
        maps = torch.stack([cos, -sin, shifts[0], sin, cos, shifts[1]], 1).view(-1, 2, 3)
        grid = functional.affine_grid(maps, list(batch.shape), align_corners=False)
        return functional.grid_sample(batch, grid, padding_mode="reflection", align_corners=False)
