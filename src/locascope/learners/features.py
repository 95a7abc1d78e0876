"""Fixed features that need no download, for any number of axes.

An extractor turns float (M, C, *axes) samples, from 0 to 255, into (M, F). `bag` hands it each
patch as a sample of its own and averages the results. So no feature can depend on two patches, or
on their order.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.learners.state import State
from locascope.support.seeds import generator_for
from locascope.views.low import averaged, resized

Extractor = Callable[[Tensor], Tensor]

VALUE_FEATURES, FILTERS = 192, 128
WINDOW = 4
MOST_WINDOWS = 1000  # In a sample, at each octave. More are skipped over.
TYPICAL_VALUES = 2048
DENSE_SIDES = {1: 1024, 2: 32, 3: 16}  # By the number of axes.

_MOST_COMPONENTS = 8  # Of the channels, where windows or whole samples are compared.
_CACHED_VALUES = 1 << 19
_FLOAT_VALUES = 1 << 22  # At a time, since hundreds of bands as floats would fill the memory.
# By the number of axes: the cells across, between which parts are paired, and what fills them.
_CELLS, CELL_WINDOWS = {1: 16, 2: 8, 3: 5}, {1: 2000, 2: 2000, 3: 25_000}
CELL_FILTERS = {1: 48, 2: FILTERS, 3: 48}
_PARTS = _AVERAGED = 8


def bag(extract: Extractor, samples: Tensor, patch: int | None) -> Tensor:
    """Return (N, F) for (N, C, *axes) samples. Without a `patch` side each is seen whole."""
    if patch is None:
        return extract(samples)
    tiles = _unfolded(samples, patch, patch).movedim(1, samples.ndim - 1)
    return extract(tiles.flatten(0, samples.ndim - 2)).unflatten(0, (len(samples), -1)).mean(1)


@dataclass(frozen=True)
class ChannelPCA:
    """The principal components of the channels, the largest first, with unit variance."""

    mean: Tensor  # (C,)
    whitening: Tensor  # (C, C)

    @classmethod
    def of(cls, samples: Tensor, state: State | None = None) -> "ChannelPCA":
        if state is not None:
            return cls(*state.kept("pca", lambda: vars(cls.of(samples)).values()))
        values, places = samples.flatten(2), samples.shape[2:].numel()
        chosen = torch.randint(len(values) * places, (20_000,), generator=generator_for("palette"))
        return cls(*whitening_of(values[chosen // places, :, chosen % places].float(), floor=1e-3))

    def components(self, samples: Tensor, most: int = _MOST_COMPONENTS) -> Tensor:
        """Turn (N, C, *axes), of any type, into float (N, min(C, most), *axes)."""
        batches = samples.movedim(1, -1).split(max(_FLOAT_VALUES // samples.shape[1:].numel(), 1))
        parts = [(few - self.mean) @ self.whitening[:, :most] for few in batches]
        return (torch.cat(parts) if parts[1:] else parts[0]).movedim(-1, 1)


def histogram(examples: Tensor, state: State | None = None) -> Extractor:
    """A smooth histogram: random ReLUs of each value, averaged."""
    weight, bias = (state or State()).kept("histogram", lambda: _random_units(examples))
    return lambda samples: _mean_response(_typical_values(samples), weight, bias).sqrt()


def _random_units(examples: Tensor) -> tuple[Tensor, Tensor]:
    pca = ChannelPCA.of(examples)
    generator, channels = generator_for("color features"), len(pca.mean)
    directions = torch.randn(channels, VALUE_FEATURES, generator=generator)
    # Among many bands, the later components are mostly noise.
    directions *= (_MOST_COMPONENTS / torch.arange(1, channels + 1)).clamp(max=1)[:, None]
    weight = pca.whitening @ functional.normalize(directions, dim=0)
    bias = torch.randn(VALUE_FEATURES, generator=generator) - pca.mean @ weight
    return weight, bias


def dense(examples: Tensor, side: int = 0, state: State | None = None) -> Extractor:
    """The values themselves, in their places, reduced to at most a `side`."""
    pca, most = ChannelPCA.of(examples, state), side or DENSE_SIDES[examples.ndim - 2]

    def extract(samples: Tensor) -> Tensor:
        small = resized(samples, tuple(min(side, most) for side in samples.shape[2:]))
        return (small if samples.shape[1] <= 3 else pca.components(small, 4)).flatten(1)

    return extract


class Filters:
    """Whitened windows of the examples, as filters at each octave (Coates, Lee and Ng 2011)."""

    def __init__(self, examples: Tensor, state: State | None = None) -> None:
        self._state = state or State()
        self.pca, self.whole = ChannelPCA.of(examples, self._state), examples.shape[2:]
        self._examples = self.pca.components(examples)

    def means(self, patches: Tensor) -> Tensor:
        """Each filter's mean response: what a patch holds, wherever in it."""
        maps, parts = self.pca.components(patches), []
        most = MOST_WINDOWS * patches.shape[2:].numel() / self.whole.numel()
        # Windows of 2 values across, and of 4 at each octave that the patch has room for.
        octaves = (min(patches.shape[2:]) // WINDOW).bit_length()
        for side, octave in [(2, 0), *((WINDOW, octave) for octave in range(octaves))]:
            maps = averaged(maps, 2) if octave else maps
            windows = _windows(maps, side, most).flatten(1, -2)
            parts.append(_mean_response(windows, *self._bank(side, octave)))
        return torch.cat(parts, 1)

    def cells(self, samples: Tensor, across: int) -> Tensor:
        """Return (N, filters, across, ...): the mean response in each cell of a grid."""
        return self._cells(self.pca.components(samples), across)

    def pairs(self) -> Extractor:
        """How often one kind of part lies at each offset from another, anywhere in the sample."""
        axes = len(self.whole)
        across = min(_CELLS[axes], min(self.whole) - WINDOW + 1)

        def unusual(cells: Tensor) -> Tensor:
            """Return (N, *grid, filters): by how much each cell exceeds its sample's mean."""
            cells = cells.movedim(1, -1)
            return (cells - cells.mean(tuple(range(1, axes + 1)), keepdim=True)).relu_()

        def drawn() -> list[Tensor]:
            seen = unusual(self._cells(self._examples, across)).flatten(0, -2)
            return [_clusters(seen[seen.norm(dim=1).topk(max(len(seen) // 16, 1)).indices], _PARTS)]

        (kinds,) = self._state.kept("parts", drawn)
        reach = range(-(across // 2), across // 2 + 1)
        offsets = [
            offset for offset in itertools.product(reach, repeat=axes) if offset > (0,) * axes
        ]

        def extract(samples: Tensor) -> Tensor:
            parts = (unusual(self.cells(samples, across)) @ kinds.T).square()
            parts -= parts.mean(tuple(range(1, axes + 1)), keepdim=True)
            parts = functional.normalize(parts.flatten(1)).view_as(parts)
            padded = functional.pad(parts, [0, 0, *[across // 2] * 2 * axes])
            places = (
                [slice(across // 2 + k, across // 2 + k + across) for k in o] for o in offsets
            )
            shifted = torch.cat([padded[:, *place].flatten(1, -2) for place in places], 2)
            return (parts.flatten(1, -2).mT @ shifted).flatten(1)

        return extract

    def _cells(self, maps: Tensor, across: int) -> Tensor:
        axes = maps.ndim - 2
        weight, bias = (part[..., : CELL_FILTERS[axes]] for part in self._bank(WINDOW, 0))
        pool = getattr(functional, f"adaptive_avg_pool{axes}d")
        responses = (
            functional.linear(_windows(few, WINDOW, CELL_WINDOWS[axes]), weight.T, bias).relu_()
            for few in maps.split(max(4, 8000 // maps.shape[2:].numel()))
        )
        return torch.cat([pool(part.movedim(-1, 1), across) for part in responses])

    def _bank(self, side: int, octave: int) -> list[Tensor]:
        return self._state.kept(f"filters {side} {octave}", lambda: self._drawn(side, octave))

    def _drawn(self, side: int, octave: int) -> tuple[Tensor, Tensor]:
        generator = generator_for("filters", side, octave)
        windows = _windows(averaged(self._examples, 2**octave), side, 200).flatten(0, -2)
        mean, whitening = whitening_of(windows, floor=3e-3)
        chosen = windows[torch.randint(len(windows), (FILTERS,), generator=generator)]
        # A filter is the mean of the windows that are most like one, so that a model holds none.
        white = functional.normalize((windows - mean) @ whitening, dim=1)
        alike = ((chosen - mean) @ whitening @ white.T).topk(min(_AVERAGED, len(white))).indices
        weight = whitening @ functional.normalize(white[alike].mean(1), dim=1).T
        spread = ((windows - mean) @ weight).std(0, correction=0)
        return weight, -mean @ weight - 1.5 * spread * torch.rand(FILTERS, generator=generator)


def whitening_of(values: Tensor, floor: float) -> tuple[Tensor, Tensor]:
    """Return the mean of (N, I) values and (I, I) whitening. `floor` is of the largest variance."""
    variances, axes = torch.linalg.eigh(torch.atleast_2d(values.double().T.cov(correction=0)))
    axes = axes * axes.sum(0).sign().where(axes.sum(0) != 0, 1)
    whitening = axes / (variances.clamp(min=0) + floor * variances[-1] + 1e-6).sqrt()
    return values.mean(0), whitening.flip(1).float()


def _clusters(values: Tensor, count: int) -> Tensor:
    """Return the (count, F) directions of k-means, begun from those that lie farthest apart."""
    values = functional.normalize(values)
    centres = values[:1]
    for _ in range(count - 1):
        centres = torch.cat([centres, values[(values @ centres.T).amax(1).argmin()][None]])
    for _ in range(10):
        members = functional.one_hot((values @ centres.T).argmax(1), count).float()
        centres = functional.normalize(members.T @ values + 1e-3 * centres)
    return centres


def _typical_values(samples: Tensor) -> Tensor:
    """Return (N, P, C). Of many it takes every so many, in sorted order."""
    values, step = samples.flatten(2).mT, samples.shape[2:].numel() // TYPICAL_VALUES
    if step < 2 or samples.shape[1] > 3:
        return values
    if samples.shape[1] == 1:
        return _sorted(values[..., 0])[:, step // 2 :: step, None]
    places = 256 ** torch.arange(samples.shape[1], dtype=torch.int32)
    packed = _sorted((values.round() @ places.float()).int())[:, step // 2 :: step]
    return (packed[..., None] // places % 256).float()


def _sorted(values: Tensor) -> Tensor:
    """NumPy sorts several times as fast as torch, but cannot be exported."""
    if torch.compiler.is_exporting():
        return values.sort().values
    return torch.from_numpy(np.sort(values.numpy()))


def _unfolded(maps: Tensor, side: int, stride: int) -> Tensor:
    """Turn (N, C, *axes) into (N, C, *places, *window)."""
    for axis in range(2, maps.ndim):
        maps = maps.unfold(axis, side, stride)
    return maps


def _windows(maps: Tensor, side: int, most: float) -> Tensor:
    """Return (N, *places, values), at about `most` places. An odd stride locks onto no period."""
    axes, places = maps.ndim - 2, math.prod(length - side + 1 for length in maps.shape[2:])
    stride = math.ceil((places / most) ** (1 / axes)) | 1
    return _unfolded(maps, side, stride).movedim(1, -1).flatten(1 + axes)


def _mean_response(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Turn (N, P, I) into (N, F), in pieces that stay in the cache."""
    rows = _CACHED_VALUES // len(bias)
    sums = [
        sum(functional.linear(part, weight.T, bias).relu_().sum(1) for part in few.split(rows, 1))
        for few in values.split(max(rows // values.shape[1], 1))
    ]
    return torch.cat(sums) / values.shape[1]  # type: ignore[arg-type]
