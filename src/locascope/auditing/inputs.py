"""A model's inputs: its user's own values, at its size, and the ways they may have been scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from locascope.auditing.models.model import AuditedModel
from locascope.data.dataset import Dataset
from locascope.data.decoding.scans import turned_back
from locascope.data.fitting import Timing, fitted, retimed, rounded, without_gaps
from locascope.data.loaded import Normalization
from locascope.data.parallel import in_parallel
from locascope.data.survey import FileMetadata
from locascope.learners.resnet import IMAGENET_MEAN, IMAGENET_STD
from locascope.modalities import MODALITIES
from locascope.modalities.modality import usual_size
from locascope.support.errors import InputError
from locascope.support.pictures import Strip, small_copies, strip_of, to_rgb
from locascope.support.text import sides_text
from locascope.views.view import UNCHANGED, Size, View

BLOCK = 32

_HELD_BYTES = 400 << 20


@dataclass(frozen=True)
class Scaling:
    """A model gets ((value - low) / span - mean) / std. Each has one entry, or one a channel."""

    low: tuple[float, ...] = (0,)
    span: tuple[float, ...] = (1,)
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)

    @classmethod
    def stated_by(cls, model: AuditedModel) -> "Scaling | None":
        """Return a library model's own, for 8-bit images."""
        return model.normalization and cls((0,), (255,), *map(tuple, model.normalization))

    def __call__(self, batch: Tensor) -> Tensor:
        low, span, mean, std = (_by_channel(values, batch) for values in vars(self).values())
        return (batch - low).div_(span).sub_(mean).div_(std)

    def __str__(self) -> str:
        low, high, mean, std = (
            ", ".join(f"{value:.4g}" for value in values)
            for values in (self.low, np.add(self.low, self.span), self.mean, self.std)
        )
        steps = [f"scaled so that {low} is 0 and {high} is 1"] * ((low, high) != ("0", "1"))
        steps += [f"normalised by mean {mean} and deviation {std}"] * ((mean, std) != ("0", "1"))
        return ", and then ".join(steps) or "left as they are"


@dataclass(frozen=True)
class Inputs:
    """If `is_prepared`, the samples are a user's tensors, which are ready for the model."""

    dataset: Dataset
    model: AuditedModel
    is_prepared: bool = False
    has_given_units: bool = False
    _held: dict[bytes, Tensor] = field(default_factory=dict)

    @cached_property
    def size(self) -> Size:
        dataset, model = self.dataset, self.model
        if dataset.axes == 1 and dataset.timing.rate and model.rate and not model.size:
            return (round(dataset.timing.length * model.rate / dataset.timing.rate),)
        if (
            not model.size
            and len(sizes := {self._size_of(own) for own in set(dataset.metadata)}) == 1
        ):
            return sizes.pop()
        if not model.size and dataset.axes > 1:
            raise InputError(
                f"{model.name} does not say what size it takes, and the samples' differ. Give "
                "--size."
            )
        if model.size and len(model.size) != dataset.axes:
            raise InputError(
                f"{model.name} takes {sides_text(model.size)}, but the data are "
                f"{MODALITIES[dataset.axes].sample}s. Check --size and --axes."
            )
        return model.size or (dataset.timing.length,)

    @cached_property
    def turns_back(self) -> bool:
        """A user's model knows scans as their loader gives them, and one of ours as we do."""
        return not self.model.own_size and any(own.turn for own in self.dataset.metadata)

    @cached_property
    def has_levels(self) -> bool:
        """A library's own weights know only photographs, so other data is made into such."""
        is_published = self.model.normalization and not self.model.is_tuned
        is_own = self.is_prepared or self.has_given_units
        return not self.dataset.value_map or bool(is_published and not is_own)

    def read(self, rows: np.ndarray) -> Tensor:
        """Return float32 (rows, C, *size), in the files' units."""
        if (batch := self._held.get(rows.tobytes())) is None:
            batch = self.stacked(list(self.dataset.own_values(rows)), rows)
            if sum(held.nbytes for held in self._held.values()) < _HELD_BYTES:
                self._held[rows.tobytes()] = batch
        return batch.float()

    def stacked(self, samples: Sequence[np.ndarray], rows: np.ndarray) -> Tensor:
        """Turn the (*axes, C) values of these rows into (rows, C, *size)."""
        pairs = list(zip(samples, rows, strict=True))
        return torch.from_numpy(np.stack(list(in_parallel(lambda own: self._fitted(*own), pairs))))

    def viewed(self, batch: Tensor, view: View, generator: torch.Generator) -> Tensor:
        if view == UNCHANGED or self.has_levels:
            return view(batch, generator)
        low, span = (_by_channel(values, batch) for values in self._ends)
        return view(255 * (batch - low) / span, generator) * span / 255 + low

    def shown(self, batch: Tensor) -> np.ndarray:
        """Return uint8 levels, to draw."""
        low, span = (_by_channel(values, batch) for values in self._ends)
        return rounded((255 * (batch - low) / span).numpy())

    def strip(self, label: str, images: Tensor) -> Strip:
        return Strip(label, strip_of(list(to_rgb(small_copies(self.shown(images))))))

    def scalings(self, given: Normalization | None, examples: Tensor) -> list[Scaling]:
        """List the ways in which the model may take its values, the likeliest first."""
        channels, model = examples.shape[1], self.model
        if model.takes_own_units and not given:
            return [Scaling()]
        # A scale is a low end and a span: the files' own units, or the range they fill or allow.
        scales = [self._ends, ((0,), (1,))][:: 1 if self.has_levels else -1]
        scales += [((0,), (65535,))] * (not self.has_levels and self.dataset.metadata[0].bits == 16)
        if given:
            usual = (model.normalization if self.has_levels else None) or ((0,), (1,))
            mean, std = (tuple(own or other) for own, other in zip(given, usual, strict=True))
            if not {len(mean), len(std)} <= {1, channels}:
                raise InputError(
                    f"--mean and --std need one value, or one for each of {channels} channels."
                )
            if self.has_levels:  # No deviation on a scale of 0 to 1 is that large.
                scales = [scales[max(std) > 2]]
            return [Scaling(*scale, mean, std) for scale in scales]
        pairs = [model.normalization, ((0,), (1,)), (IMAGENET_MEAN, IMAGENET_STD), ((0.5,), (0.5,))]
        from_0_to_1 = [
            Scaling(*self._ends, *map(tuple, pair))
            for pair in pairs
            if pair and len(pair[0]) in (1, channels)
        ]
        if model.normalization and self.has_levels and not model.is_tuned:
            return from_0_to_1[:1]
        deviations, means = torch.std_mean(examples.transpose(0, 1).flatten(1), 1)
        standard = Scaling(
            mean=tuple(means.tolist()), std=tuple(deviations.clamp(min=1e-12).tolist())
        )
        plain = [Scaling(*scale) for scale in scales]
        first = from_0_to_1[0] if model.normalization and not self.is_prepared else plain[0]
        return list(dict.fromkeys([first, *from_0_to_1, standard, *plain]))

    def fitting(self) -> str:
        """Say how samples were brought to the model's size. A ramp shows what a library crops."""
        own, target = usual_size(self.dataset), sides_text(self.size)
        if self.dataset.axes == 1 and (timing := self.dataset.timing).rate and not self.is_prepared:
            rate = self.model.rate or timing.rate
            hint = "" if self.model.rate else " (--model-rate gives it another rate)"
            return f"at {rate:,g} Hz{hint}, cut or padded to {self.size[0] / rate:.3g} s"
        if (fit := self.model.fit) is None:
            is_kept = {self._size_of(file) for file in set(self.dataset.metadata)} == {self.size}
            return f"at their own size, {target}" if is_kept else f"resized whole to {target}"
        ramps = np.stack([*(np.indices(own).T / np.subtract(own, 1)).T, np.zeros(own)], -1)
        seen = np.asarray(fit(Image.fromarray(rounded(255 * ramps))), float)
        height, width = np.ptp(seen[..., :2], axis=(0, 1)) / 255
        return (
            f"resized to {target} as its library does, which keeps the middle {height:.0%} of the "
            f"height and {width:.0%} of the width of a usual one"
        )

    def orientation(self) -> list[str]:
        """Say how the axes of scans were given to the model."""
        if not self.turns_back:
            return []
        loader = (
            "nibabel's get_fdata"
            if self.dataset.metadata[0].format == "NIfTI"
            else "SimpleITK's GetArrayFromImage, with the slices first,"
        )
        return [f"It got each scan as {loader} gives it, and not turned to common axes."]

    def _size_of(self, metadata: FileMetadata) -> Size:
        turn = metadata.turn if self.turns_back else ()
        return tuple(metadata.size[abs(axis) - 1] for axis in turn) or metadata.size

    @cached_property
    def _ends(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The low end and the span of the values in each band, outliers aside."""
        if self.has_levels or not (value_map := self.dataset.value_map):
            return (0,), (255,)
        low, high = np.transpose([(values[0], values[-1]) for values in value_map.values])
        return tuple(low.tolist()), tuple(np.where(high > low, high - low, 1).tolist())

    def _fitted(self, values: np.ndarray, row: int) -> np.ndarray:
        dataset, channels = self.dataset, self.model.channels or self.dataset.channels
        if self.turns_back:
            values = turned_back(values, dataset.metadata[row].turn)
        if values.dtype != np.uint8:
            value_map = dataset.value_map if self.has_levels else None
            values = without_gaps(value_map(values) if value_map else values.astype(np.float32))
            values = rounded(values) if value_map else values
        if dataset.axes == 1 and dataset.timing.rate and not self.is_prepared:
            timing = Timing(self.model.rate or dataset.timing.rate, self.size[0])
            values = retimed(values, 1 / dataset.metadata[row].spacing[0], timing).astype(
                np.float32
            )
        if values.dtype == np.uint8 and dataset.axes == 2 and values.shape[2] in (1, 3):
            picture = Image.fromarray(values.squeeze(2) if values.shape[2] == 1 else values)
            picture = picture.convert("L" if channels == 1 else "RGB")
            if not self.model.fit:
                picture = picture.resize(self.size[::-1], Image.Resampling.BILINEAR)  # type: ignore[arg-type]
            values = np.atleast_3d(
                np.asarray(self.model.fit(picture) if self.model.fit else picture)
            )
        elif self.model.fit and self.model.fits_floats:
            bands = (Image.fromarray(band) for band in np.moveaxis(values.astype(np.float32), 2, 0))
            values = np.stack([self.model.fit(band) for band in bands], 2)
        planes = fitted(values, self.size)
        return planes.repeat(channels, 0) if len(planes) == 1 else planes


def _by_channel(values: Sequence[float], batch: Tensor) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)[:, *[None] * (batch.ndim - 2)]
