"""Whether a sample, or a batch, is like the training data. It needs only means and covariances.

A sample's distance is Mahalanobis' to the nearest class, with a few axes of their own and one
variance for the rest. The limits come from samples that were held out.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.evaluation.folds import FOLDS, assign_folds
from locascope.evaluation.protocol import MIN_CLASS_SIZE
from locascope.support.seeds import seeded

FAMILIAR_SHARE = 0.96  # Of held-out samples from the training data's own source.

_AXES, _SAMPLES_AN_AXIS = 64, 5  # With more axes, one could show a single sample.
_MAX_SAMPLES = 4000
_MIN_SHIFT, _LUCK = 0.02, 3.0


@dataclass(frozen=True)
class BatchCheck:
    """Of `count` samples, so many are `unfamiliar`.

    `shift` is the squared distance that the whole batch has moved, where a usual sample's is 1.
    """

    count: int
    unfamiliar: int
    shift: float
    is_alike: bool


@dataclass(frozen=True)
class Familiarity:
    """Arrays:
    is_unit: whether features are first brought to length 1, as a network's do best.
    spread, axes, shrinkage: (F,), (F, A) and (A,), which whiten them.
    means, usual: (M, F) of each class, whitened, and (M,) the usual log distance to each.
    limit: the relative log distance from which a sample is unfamiliar.
    drift, count: the `shift` of a held-out batch, and the samples that were fitted.
    """

    arrays: Mapping[str, Tensor]

    @classmethod
    def of(
        cls,
        features: Tensor,
        classes: np.ndarray,
        clusters: np.ndarray,
        *,
        is_unit: bool,
        is_held_out: np.ndarray | None = None,
    ) -> "Familiarity":
        """Fit it to (N, F) features, with (N,) `classes` and `clusters`.

        A network that was trained on some of the samples knows those too well, so then only the
        others, which are `is_held_out`, set the limits.
        """
        features, classes = features[:_MAX_SAMPLES].float(), classes[:_MAX_SAMPLES]
        clusters = clusters[:_MAX_SAMPLES]
        if is_held_out is None:
            units = clusters if len(np.unique(clusters)) >= FOLDS else np.arange(len(classes))
            folds = assign_folds(classes, units, FOLDS, np.random.default_rng(0))
            parts, fitted = (
                [folds == fold for fold in np.unique(folds)],
                np.ones(len(classes), bool),
            )
        else:
            parts = [is_held_out[:_MAX_SAMPLES]]
            fitted = ~parts[0]
        count = int(classes.max()) + 1
        tried = [
            _fitted(features[~part], classes[~part], count, is_unit).residuals(features[part])
            for part in parts
        ]
        residuals, nearest = (torch.cat(found) for found in zip(*tried, strict=True))
        distances = _log_lengths(residuals)
        usual = distances.median().repeat(count + 1)
        for label in nearest.unique():  # A class with few samples stays close to the others.
            size = (nearest == label).sum()
            usual[label] += (
                (distances[nearest == label].median() - usual[label]) * size / (size + 10)
            )
        relative = distances - usual[nearest]
        share = min(FAMILIAR_SHARE * (len(relative) + 1) / len(relative), 1)
        limits = {
            "usual": usual,
            "limit": relative.quantile(share, interpolation="higher"),
            "drift": torch.tensor(
                np.mean([max(_shift(r / _scales(r)), 0) for r, _ in tried])
            ).float(),
            "count": torch.tensor(float(len(relative))),
        }
        return cls({**_fitted(features[fitted], classes[fitted], count, is_unit).arrays, **limits})

    def residuals(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return (N, F) whitened differences from the nearest mean, and (N,) which that is."""
        white, means = self.whitened(features), self.arrays["means"]
        nearest = (means.square().sum(1) - 2 * white @ means.T).argmin(1)
        return white - means[nearest], nearest

    def whitened(self, features: Tensor) -> Tensor:
        arrays, features = self.arrays, features.float()
        scaled = torch.where(arrays["is_unit"] > 0, functional.normalize(features), features)
        scaled = (scaled - arrays["centre"]) / arrays["spread"]
        return scaled - (scaled @ arrays["axes"] * arrays["shrinkage"]) @ arrays["axes"].T

    def excess(self, features: Tensor) -> Tensor:
        """Return (N,): above 0 for a sample that is unfamiliar, and the higher the more so."""
        residuals, nearest = self.residuals(features)
        return _log_lengths(residuals) - self.arrays["usual"][nearest] - self.arrays["limit"]

    def check(self, features: Tensor) -> BatchCheck:
        """A batch is unlike training if too many are unfamiliar, or if all lean the same way."""
        from scipy.special import bdtrc

        count, unfamiliar = len(features), int((self.excess(features) > 0).sum())
        residuals = self.residuals(features)[0]
        shift = _shift(residuals / _scales(residuals))
        # The limit is itself an estimate, and the rate may be somewhat above the one aimed at.
        rate = 2 * (1 - FAMILIAR_SHARE) + 2 / float(self.arrays["count"])
        are_many = unfamiliar > 0 and bdtrc(unfamiliar - 1, count, min(rate, 0.99)) < 0.01
        limit = _MIN_SHIFT + 2 * float(self.arrays["drift"]) + _LUCK / 4 / count
        return BatchCheck(count, unfamiliar, shift, not (are_many or shift > limit))


def _fitted(features: Tensor, classes: np.ndarray, count: int, is_unit: bool) -> Familiarity:
    """The last mean is that of all, which also stands in for a class too small to hide a sample."""
    scaled = functional.normalize(features) if is_unit else features
    deviation, centre = torch.std_mean(scaled, 0, correction=0)
    spread = deviation + 0.2 * deviation.mean() + 1e-9
    scaled = (scaled - centre) / spread
    members = torch.from_numpy(classes == np.arange(count + 1)[:, None]).float()
    sizes = members.sum(1, keepdim=True)
    means = (members @ scaled / sizes.clamp(min=1)) * (sizes >= MIN_CLASS_SIZE)
    # At length 1 no outlier can have an axis to itself.
    directions = functional.normalize(scaled - means[classes])
    rank = min(_AXES, len(scaled) // _SAMPLES_AN_AXIS, scaled.shape[1] - 1)
    axes, shrinkage = torch.zeros(scaled.shape[1], _AXES), torch.zeros(_AXES)
    if rank > 0:
        with seeded("familiarity"):
            _, values, found = torch.svd_lowrank(directions, min(rank + 8, *directions.shape))
        rest = (directions.square().sum() - values[:rank].square().sum()).clamp(min=1e-6)
        floor = (rest / (min(directions.shape) - rank)).sqrt()
        axes[:, :rank], shrinkage[:rank] = (
            found[:, :rank],
            (1 - floor / values[:rank].clamp(min=floor)),
        )
    arrays = {"centre": centre, "spread": spread, "axes": axes, "shrinkage": shrinkage}
    arrays |= {"means": means - (means @ axes * shrinkage) @ axes.T}
    return Familiarity(arrays | {"is_unit": torch.tensor(float(is_unit))})


def _log_lengths(residuals: Tensor) -> Tensor:
    return (residuals.square().sum(1) + 1e-12).log()


def _scales(residuals: Tensor) -> Tensor:
    return residuals.norm(dim=1, keepdim=True).clamp(min=1e-9)


def _shift(directions: Tensor) -> float:
    """Return the mean cosine between different ones of (N, F) directions of length 1."""
    count = len(directions)
    total = directions.sum(0).square().sum() - directions.square().sum()
    return float(total / max(count * (count - 1), 1))
