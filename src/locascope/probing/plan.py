"""Spending a time budget on resolution and images."""

import bisect
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from PIL import Image

from locascope.data.pool import Pool
from locascope.learners.backbone import Backbone
from locascope.learners.ridge import fit_ridge
from locascope.probing.arms import arms_for, extractors_for
from locascope.probing.folds import FOLDS, MOST_FOLDED
from locascope.support.errors import InputError
from locascope.support.progress import say
from locascope.support.seeds import seeded
from locascope.support.text import duration, size_text
from locascope.views.view import Size

REPORT_SECONDS = 4
SHORTCUT_SECONDS = 4
SCRATCH_SECONDS, SCRATCH_SHARE = 3, 0.07  # The least for the networks that are trained.

_SIDES = (224, 192, 160, 128)  # To work at. The backbone can be given less:
_HURRIED_SIDES = (96, 64)
_AMPLE_IMAGES, _FAIR_IMAGES, LEAST_IMAGES = 1200, 400, 120
_MOST_COMPARED, _MOST_IN_ALL, _MOST_TESTED = 4500, 9500, 1500
_TEST_SHARE = 0.4
_EXTRA_SHARE = 0.3  # Of the time for features, if there are images to spare.
_MOST_BYTES = 8 * 10**8
_PEEKED = 12


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a probe will do. Given one, it measures no speed and watches no clock.

    Attributes:
        size: the working size.
        zoom: by how much the backbone enlarges that.
        train, test: the images seen under every view. Without a given split, all are `train`.
        extra: more training images, for the backbone on whole images only.
        epochs: of the networks that are trained. None is settled once the features are there.
    """

    size: Size
    zoom: float = 1.0
    train: int
    test: int = 0
    extra: int = 0
    epochs: int | None = None


@dataclass(frozen=True)
class Glance:
    """What a few images show: their usual size, and the seconds to decode one."""

    size: Size
    is_uniform: bool
    channels: int
    seconds: float
    digest: str


def glance_at(pool: Pool) -> Glance:
    Image.init()  # So that loading the decoders is not taken for the cost of an image.
    began, size = time.perf_counter(), (16, 16) if pool.loaded else (_SIDES[0],) * 2
    few = pool.decode(pool.train[:_PEEKED], size).images
    seconds = (time.perf_counter() - began) / len(few)
    sizes = np.array(
        [pool.loaded.shape[1:]] if pool.loaded else [(r.height, r.width) for r in few.records]
    )
    height, width = np.median(sizes, 0).astype(int).tolist()
    # Enlarging a small image to that size is most of what it has just cost.
    seconds *= min(1, max(height * width / _SIDES[0] ** 2, 0.15))
    uniform = bool((sizes == sizes[0]).all())
    return Glance((height, width), uniform, few.images.shape[1], seconds, few.digest)


def plan_for(
    pool: Pool, glance: Glance, size: Size | None, backbone: Backbone | None, seconds: float
) -> Plan:
    """Fill `seconds`. Resolution gives way to images until there are enough. None is automatic."""
    began = time.perf_counter()
    available = len(pool.train) + len(pool.test)
    least = min(available, max(LEAST_IMAGES, 3 * len(pool.labels.classes)))
    choices = _choices(glance, size, backbone)
    _check_memory(glance.channels, choices[-1][0], least)
    speeds = _Speeds.measure(glance, min(choices[-1][0], (128, 128)), backbone)
    seconds -= time.perf_counter() - began
    for working, zoom, enough in choices:
        room = _MOST_BYTES // (glance.channels * math.prod(working))
        empty = Plan(size=working, zoom=zoom, train=0)

        def cost(count: int, empty: Plan = empty) -> float:
            return speeds.seconds(_with_images(empty, pool, count), backbone)

        most = min(available, max(_MOST_COMPARED, least), room)
        if (count := _largest(cost, most, seconds)) >= min(available, max(enough, least)):
            break
    if backbone and count < available:
        count = max(_largest(cost, most, (1 - _EXTRA_SHARE) * seconds), min(count, _FAIR_IMAGES))
    plan = _with_images(empty, pool, max(count, least))
    if (needed := speeds.seconds(plan, backbone)) > seconds:
        say(
            f"The least that a probe can do here takes about {duration(needed - seconds)} more "
            "than the time given. It goes on; a smaller --size would be quicker."
        )
    spare = min(len(pool.train), min(_MOST_IN_ALL, room) - plan.test) - plan.train
    if backbone is None or spare < 0.2 * plan.train:
        return plan
    extra = _largest(lambda n: speeds.seconds(replace(plan, extra=n), backbone), spare, seconds)
    return replace(plan, extra=extra if extra >= 0.2 * plan.train else 0)


def _choices(
    glance: Glance, size: Size | None, backbone: Backbone | None
) -> list[tuple[Size, float, int]]:
    """Return working sizes with their zooms, finest first, and the images that each must allow."""
    sizes = [size] if size else list(dict.fromkeys(_fitted(glance, side) for side in _SIDES))
    zooms = [max(1, _SIDES[-1] / math.sqrt(math.prod(working))) for working in sizes]
    choices = [(working, zoom, _AMPLE_IMAGES) for working, zoom in zip(sizes, zooms, strict=True)]
    side = math.sqrt(math.prod(sizes[-1]))
    return choices + [(sizes[-1], s / side, _FAIR_IMAGES) for s in (_SIDES[-1], *_HURRIED_SIDES)]


def _fitted(glance: Glance, side: int) -> Size:
    """Small images of one size keep it. Others become square, unless all have one shape."""
    own = math.sqrt(math.prod(glance.size))
    if glance.is_uniform and own <= _SIDES[-1] and min(glance.size) >= 8:
        return glance.size
    sides = glance.size if glance.is_uniform else (own, own)
    height, width = (max(int(s * min(side / own, 1) + 0.5) // 16 * 16, 16) for s in sides)
    return height, width


def _check_memory(channels: int, size: Size, least: int) -> None:
    if (needed := least * channels * math.prod(size)) > _MOST_BYTES:
        raise InputError(
            f"At {size[0]}x{size[1]} pixels, the {least:,} images that a probe needs at least "
            f"would take {size_text(needed)}, and far more than its time. Leave --size out, "
            "choose a smaller one, or keep fine detail with --fit crop --size 224."
        )


def _with_images(plan: Plan, pool: Pool, count: int) -> Plan:
    test = max(min(round(_TEST_SHARE * count), _MOST_TESTED), len(pool.labels.classes))
    test = min(max(test, count - len(pool.train)), len(pool.test))
    return replace(plan, train=min(count - test, len(pool.train)), test=test)


def _largest(cost: Callable[[int], float], most: int, seconds: float) -> int:
    return max(bisect.bisect(range(most + 1), seconds, key=cost) - 1, 0)


@dataclass(frozen=True)
class _Speeds:
    """Seconds to decode an image, and for a pixel's other features, its backbone, a product."""

    decoding: float
    features: float
    pixel: float
    product: float

    @classmethod
    def measure(cls, glance: Glance, size: Size, backbone: Backbone | None) -> "_Speeds":
        def timed(work: Callable[[], object]) -> float:
            work()  # The first call allocates and chooses kernels.
            began = time.perf_counter()
            work()
            return time.perf_counter() - began

        with seeded("speeds"):
            count = min(max(2**20 // (glance.channels * math.prod(size)), 1), 48)
            noise, square = 255 * torch.rand(count, glance.channels, *size), torch.rand(500, 500)
            photos = 255 * torch.rand(32, 3, 128, 128)
        extractors = extractors_for(arms_for(size, 1, None), noise, None).values()
        features = (
            timed(lambda: [extract(noise) for extract in extractors]) / count / math.prod(size)
        )
        pixel = 0.0
        if backbone is not None:
            photos = photos[: 32 if backbone.step == 1 else 4]
            seen = len(photos) * backbone.input_side(128) ** 2
            pixel = timed(lambda: backbone.features(photos)) / seen
        fit = square, square[:, :4], torch.ones(500), torch.arange(500), square
        return cls(glance.seconds, features, pixel, timed(lambda: fit_ridge(*fit)) / _products(500))

    def seconds(self, plan: Plan, backbone: Backbone | None) -> float:
        arms, count = arms_for(plan.size, plan.zoom, backbone), plan.train + plan.test
        pixels = [arm.backbone_pixels(plan.size, backbone) for arm in arms]
        folds = FOLDS if not plan.test and count <= MOST_FOLDED else 1
        fitted = plan.train * (1 if plan.test else 0.8 if folds > 1 else 0.67)
        products = len(arms) * _products(fitted) + bool(plan.extra) * _products(fitted + plan.extra)
        return (
            count
            * (self.decoding + self.features * math.prod(plan.size) + self.pixel * sum(pixels))
            + plan.extra * (self.decoding + self.pixel * pixels[-1])
            + folds * self.product * products
        )


def _products(images: float) -> float:
    """Roughly the work of one fit, in which small matrices count for more than their size."""
    return images**3 / 3 + 1500 * images**2 + 1.5 * min(images, 900) ** 3 + 2e8
