"""Turning uint8 images into what the network sees: crop, flip, view, normalise."""

from collections.abc import Iterator

import torch
from torch import Tensor

from locascope.data.loaded import Data, Split
from locascope.paper.training.augment import crop_and_flip, crop_boxes
from locascope.paper.training.fast.kernels import has_kernels
from locascope.paper.training.objectives import Objective
from locascope.paper.training.recipe import Recipe
from locascope.support.devices import fits_on
from locascope.support.seeds import generator_for
from locascope.views.fixed import pixel_map
from locascope.views.view import View

_WINDOW_VALUES = 3 << 20  # Pixels x channels prepared at once: 16 batches of CIFAR.

Batch = tuple[Tensor, Tensor]  # Float (N, C, *axes) inputs and their targets.


class Feed:
    """Serves an epoch in windows of a few batches, which are prepared together.

    A window depends only on the seed, the epoch and its number, so training can resume at any.
    """

    def __init__(
        self,
        data: Data,
        objective: Objective,
        recipe: Recipe,
        view: View,
        *,
        seed: int,
        device: torch.device,
    ) -> None:
        self.objective, self.recipe, self.view = objective, recipe, view
        self.shape, self.seed, self.device = data.shape, seed, device
        self._train, self._test = _placed(data.train, device), _placed(data.test, device)
        # One value may stand for all channels, and the compiled feed reads one for each.
        channels, *sides = data.shape
        mean, std = (
            torch.tensor(values, device=device).expand(channels)[:, *[None] * len(sides)]
            for values in (recipe.mean, recipe.std)
        )
        self._scale, self._shift = 1 / (255 * std), -mean / std
        batches = _WINDOW_VALUES // (recipe.batch_size * data.train.images[0].numel())
        self.batches_per_window = min(max(batches, 1), 16)
        self._window = self.batches_per_window * recipe.batch_size
        self.images_per_epoch = images_per_epoch(len(data.train), recipe.batch_size)
        self.steps_per_epoch = -(-self.images_per_epoch // recipe.batch_size)

    def training_windows(self, epoch: int, first: int = 0) -> Iterator[tuple[int, list[Batch]]]:
        """Yield the number and the batches of each window of an epoch, from `first` on."""
        order = torch.randperm(len(self._train), generator=generator_for("order", self.seed, epoch))
        windows = order[: self.images_per_epoch].split(self._window)
        for number, chosen in list(enumerate(windows))[first:]:
            generator = generator_for("crops", self.seed, epoch, number)
            inputs, targets = self._prepared(chosen.to(self._train.images.device), generator)
            size = self.recipe.batch_size
            yield number, list(zip(inputs.split(size), targets.split(size), strict=True))

    def test_batches(self, view: View) -> Iterator[Batch]:
        generator = generator_for("test", self.seed)
        size = max(self._window // 4, self.recipe.batch_size)
        parts = zip(self._test.images.split(size), self._test.labels.split(size), strict=True)
        for images, labels in parts:
            yield self._finished(images.to(self.device).float(), labels, view, generator)

    def _prepared(self, chosen: Tensor, generator: torch.Generator) -> Batch:
        stored, labels = self._train.images, self._train.labels[chosen]
        if not self.recipe.augment:
            images = stored.index_select(0, chosen).to(self.device).float()
            return self._finished(images, labels, self.view, generator)
        size = self.shape[1], self.shape[2]
        boxes = crop_boxes(len(chosen), size, self.recipe.crop_area, generator)
        flips = (torch.rand(len(chosen), generator=generator) < 0.5) & self.recipe.flip
        if self._is_compiled():
            from locascope.paper.training.fast.kernels.pixels import prepared

            sources = pixel_map(self.view, size, self.device)
            inputs = prepared(stored, chosen, (boxes, flips), sources, (self._scale, self._shift))
            return inputs, self.objective.targets(lambda: inputs, labels)  # Means ignore order.
        images = stored.index_select(0, chosen).to(self.device).float()
        images = crop_and_flip(images, boxes.to(self.device), flips.to(self.device))
        return self._finished(images, labels, self.view, generator)

    def _is_compiled(self) -> bool:
        suits = self.view.keeps_everything and self._train.images.is_contiguous()
        return suits and self.recipe.fast and self.device.type == "cpu" and has_kernels()

    def _finished(
        self, images: Tensor, labels: Tensor, view: View, generator: torch.Generator
    ) -> Batch:
        # The target is of the image itself: no view changes a label.
        targets = self.objective.targets(
            lambda: images * self._scale + self._shift, labels.to(self.device)
        )
        return view(images, generator).mul_(self._scale).add_(self._shift), targets


def images_per_epoch(count: int, batch_size: int) -> int:
    """A last batch of one image is left out, since batch norm cannot train on it."""
    return count - 1 if count > batch_size and count % batch_size == 1 else count


def _placed(split: Split, device: torch.device) -> Split:
    """Move a split to the device, or leave it to be streamed if it is too large."""
    if not fits_on(device, split.images.numel()):
        return split
    return Split(split.images.to(device), split.labels.to(device))
