from dataclasses import replace

import pytest
import torch
from helpers import tiny_data
from scipy import stats
from torchvision import transforms
from torchvision.transforms import functional

from locascope import Recipe, Scramble
from locascope.data.loaded import Split
from locascope.paper.training.augment import crop_and_flip, crop_boxes
from locascope.paper.training.fast.kernels import has_kernels
from locascope.paper.training.feed import Feed
from locascope.paper.training.objectives import objective_for
from locascope.paper.training.recipe import PAPER_MEAN, PAPER_STD
from locascope.views.view import View

CPU = torch.device("cpu")


def feed_of(data, task="object", scramble="none", **recipe):
    recipe = Recipe(**{"mean": PAPER_MEAN, "std": PAPER_STD} | recipe)
    objective = objective_for(task, data, CPU, balance=False)
    return Feed(data, objective, recipe, View.named(scramble, "tree"), seed=0, device=CPU)


def epoch_of(feed, epoch=0):
    batches = [batch for _, window in feed.training_windows(epoch) for batch in window]
    return [torch.cat(part) for part in zip(*batches, strict=True)]


def test_boxes_are_distributed_as_torchvisions():
    torch.manual_seed(0)
    draw, image = transforms.RandomResizedCrop.get_params, torch.empty(3, 32, 32)
    theirs = torch.tensor([draw(image, (0.7, 1.0), (3 / 4, 4 / 3)) for _ in range(8000)])
    ours = crop_boxes(8000, (32, 32), (0.7, 1.0), torch.Generator().manual_seed(0))
    for measure in (*(lambda b, i=i: b[:, i] for i in range(4)), lambda b: b[:, 2] * b[:, 3]):
        assert stats.ks_2samp(measure(ours), measure(theirs), method="asymp").pvalue > 0.01


@pytest.mark.parametrize("size", [(32, 32), (12, 40)])
def test_crops_are_torchvisions(size):
    images, flips = torch.rand(20, 3, *size), torch.arange(20) % 2 == 0
    boxes = crop_boxes(20, size, (0.3, 1.0), torch.Generator().manual_seed(0))
    for ours, image, box, flip in zip(
        crop_and_flip(images, boxes, flips), images, boxes, flips, strict=True
    ):
        theirs = functional.resized_crop(image, *box.tolist(), list(size))
        torch.testing.assert_close(ours, theirs.flip(-1) if flip else theirs)


def test_without_augmentation_an_epoch_is_each_normalised_image_once():
    data = tiny_data()
    inputs, _ = epoch_of(feed_of(data, augment=False, batch_size=5))
    expected = functional.normalize(data.train.images / 255, PAPER_MEAN, PAPER_STD)
    assert len(inputs) == 95  # The lone image of the last batch is left out.
    nearest = torch.cdist(inputs.flatten(1).double(), expected.flatten(1).double()).min(1)
    assert nearest.values.max() < 1e-4
    assert len(nearest.indices.unique()) == 95


def test_each_image_gets_its_own_crop_in_each_epoch():
    data = tiny_data(train=64)
    data.train.images[:] = data.train.images[0].clone()
    first, second = (epoch_of(feed_of(data), epoch)[0] for epoch in (0, 1))
    assert len(first.unique(dim=0)) > 10
    assert not torch.equal(first, second)


def test_scrambling_comes_after_the_crop():
    plain, scrambled = (
        epoch_of(feed_of(tiny_data(), scramble=name))[0] for name in ("none", "full")
    )
    assert torch.equal(Scramble("full", 8)(plain), scrambled)


@pytest.mark.skipif(not has_kernels(), reason="needs the compiled kernels")
@pytest.mark.parametrize("scramble", ["none", "full"])
@pytest.mark.parametrize("size", [(32, 32), (5, 13), (1, 7), (6, 1)])
def test_the_compiled_feed_is_the_plain_one(scramble, size):
    data = tiny_data()
    data = replace(data, train=Split(torch.randint(256, (96, 3, *size)).byte(), data.train.labels))
    recipe = {"crop_area": (0.1, 1.0), "batch_size": 5}
    feeds = [feed_of(data, "color", scramble, fast=fast, **recipe) for fast in (True, False)]
    assert [feed._is_compiled() for feed in feeds] == [True, False]
    torch.testing.assert_close(*map(epoch_of, feeds), rtol=0, atol=3e-5)


@pytest.mark.parametrize("single", [{"mean": 0.5, "std": 0.25}, {"mean": 0.5}, {"std": 0.25}])
def test_one_mean_or_deviation_serves_every_channel(single):
    spelled_out = {name: [value] * 3 for name, value in single.items()}
    feeds = feed_of(tiny_data(), **single), feed_of(tiny_data(), **spelled_out)
    torch.testing.assert_close(*map(epoch_of, feeds), rtol=0, atol=0)


def test_the_color_target_is_the_mean_of_what_the_network_sees():
    inputs, targets = epoch_of(feed_of(tiny_data(), "color", "td1"))
    torch.testing.assert_close(targets, inputs.mean((2, 3)))


def test_streamed_data_gives_the_same_batches(monkeypatch):
    placed = epoch_of(feed_of(tiny_data()))
    monkeypatch.setattr("locascope.paper.training.feed.fits_on", lambda device, size: False)
    torch.testing.assert_close(epoch_of(feed_of(tiny_data())), placed, rtol=0, atol=0)
