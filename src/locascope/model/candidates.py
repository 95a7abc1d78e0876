"""Finding the best model that the time allows.

The candidates are the probe's learners, a pretrained encoder, and a network that is trained here.
They are compared within training. Scores near the top cannot tell a robust model from a brittle
one, so the encoder, which holds up best on new sources, wins unless another is clearly better.
"""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.data.download import DownloadError
from locascope.evaluation.cross_validation import (
    CrossValidated,
    best_in,
    cross_validate,
    design_for,
    joined,
    trainings_of,
)
from locascope.evaluation.protocol import Protocol
from locascope.learners import dino, siglip, whisper
from locascope.learners.backbone import load_backbone
from locascope.learners.basis import FOURIER_FEATURES
from locascope.learners.extraction import BLOCK, Extraction
from locascope.learners.pipelines import ENCODER, HISTOGRAM, PIXELS, SPEECH, Pipeline
from locascope.modalities import MODALITIES, images
from locascope.modalities.modality import Backbones, LearnerSet
from locascope.modalities.signals import is_sound
from locascope.model.head import names_prior
from locascope.reporting.learners import title_for
from locascope.support.progress import progress_bar, say
from locascope.support.text import counted

# Shares of the whole time: for the probe's learners, for a first look at an encoder that cannot see
# all samples, and the most that an encoder may take before a network has had its turn.
_FOR_PROBED, _FOR_A_LOOK, _FOR_ENCODER = 0.45, 0.12, 0.55
_FITTING_PACE = 1.5e10  # The operations that may go into heads, for each second of the whole time.
_MIN_LEAD = 0.01  # Of the skill, and at least two standard errors, to beat a more robust model.
_NAMES_SKILL = 0.75  # Of the fitted skill, that the names alone must reach to mean something.


@dataclass(frozen=True)
class Frozen:
    """A head on fixed (rows, F) `features`, with the `names` as (F, K) embeddings if they help."""

    pipeline: Pipeline
    features: Tensor
    result: CrossValidated
    names: Tensor | None = None

    @property
    def prior(self) -> Tensor | None:
        return None if self.names is None else names_prior(self.features, self.names)


@dataclass
class Search:
    """It holds the best so far at every moment, so that it can be interrupted.

    Attributes:
        end, seconds: a reading of the monotonic clock, and the whole time up to it.
        probed, encoded: the two kinds of frozen candidate, each by the fold that chose it.
    """

    protocol: Protocol
    extraction: Extraction
    end: float
    seconds: float
    probed: dict[int, Frozen] = field(default_factory=dict)
    encoded: dict[int, Frozen] = field(default_factory=dict)
    _tried: dict[Pipeline, Frozen] = field(default_factory=dict)
    _said: str = ""
    _pace: float = 0  # The encoder's seconds for a sample.

    @property
    def dataset(self) -> Dataset:
        return self.protocol.dataset

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    @property
    def by_fold(self) -> dict[int, Frozen]:
        chosen = dict(self.probed)
        for fold, encoder in self.encoded.items():
            if fold not in chosen or not _is_clearly_better(chosen[fold], encoder, fold):
                chosen[fold] = encoder
        return chosen

    @property
    def best(self) -> Frozen:
        """The one that most folds chose."""
        chosen = list(self.by_fold.values())
        usual = Counter(map(id, chosen)).most_common(1)[0][0]
        return next(frozen for frozen in chosen if id(frozen) == usual)

    @property
    def result(self) -> CrossValidated:
        return joined([(fold, frozen.result) for fold, frozen in self.by_fold.items()])

    def try_probed(self, pipelines: Sequence[Pipeline], share: float = _FOR_PROBED) -> None:
        """Each takes as many samples as its part of the time allows."""
        pipelines = [pipeline for pipeline in pipelines if self._has(pipeline.backbone)]
        pipelines = sorted(pipelines or offline_learners(self.dataset), key=self._is_costly)
        end = time.monotonic() + min(share * self.seconds, 0.85 * self.left)
        for place, pipeline in enumerate(pipelines):
            seconds = (end - time.monotonic()) / (len(pipelines) - place)
            self._tried[pipeline] = self._fitted(pipeline, self._features(pipeline, seconds))
            tried = list(self._tried.values())
            rivals = [(frozen.pipeline, frozen.result) for frozen in tried]
            folds = {fold for frozen in tried for fold in frozen.result.judged}
            self.probed = {fold: tried[best_in(fold, rivals)] for fold in sorted(folds)}

    def go_on_with_best(self) -> None:
        """Give the time that is left to one of the probe's learners, if it leads and lacks data."""
        best = self.best
        is_short = len(best.features) < len(self.protocol)
        if best.pipeline in self._tried and is_short and self.left > _FOR_A_LOOK * self.seconds:
            self.try_probed([best.pipeline], 1)

    def try_encoder(self, *, is_last: bool) -> None:
        """Unless it `is_last`, an encoder that needs too long gets only a first look."""
        if not (pipeline := encoder_for(self.dataset)) or not self._has(pipeline.backbone):
            return
        if is_last:
            seen = len(next(iter(self.encoded.values())).features)
            if seen == len(self.protocol) or self.left < seen * self._pace or self._is_hopeless():
                return
            features = self._features(pipeline, 0.85 * self.left)
        else:
            features = self._features(pipeline, min(_FOR_A_LOOK * self.seconds, self.left))
            needed = (len(self.protocol) - len(features)) * self._pace
            if 0 < needed < min(_FOR_ENCODER * self.seconds, 0.85 * self.left):
                features = self._features(pipeline, 0.85 * self.left)
        plain = self._fitted(pipeline, features)
        self.encoded = dict.fromkeys(plain.result.judged, plain)
        if pipeline.backbone == siglip.NAME and self.dataset.target.kind == "classes":
            self._try_names(plain)

    def _try_names(self, plain: Frozen) -> None:
        """They join in where they do well alone, and the head does no worse with them."""
        if not any(character.isalpha() for name in self.dataset.classes for character in name):
            return
        try:
            names = siglip.LOGIT_SCALE * siglip.embed_names(self.dataset.classes).T.contiguous()
        except DownloadError as error:
            return say(f"{error} The class names are not used.")
        prior, named = names_prior(plain.features, names), None
        for fold, training in trainings_of(plain.result.protocol).items():
            usual = plain.result.judged[fold]
            if training.measure(prior[training.places]).value >= _NAMES_SKILL * usual.skill > 0:
                named = named or self._fitted(plain.pipeline, plain.features, names)
                with_names = named.result.judged[fold]
                # On the same samples, the two differ about as unsteadily as the worse one scores.
                if not _is_clear(usual.skill - with_names.skill, with_names.error):
                    self.encoded[fold] = named

    def _is_hopeless(self) -> bool:
        """Say whether the encoder is behind even where the best has only the same samples."""
        encoder = next(iter(self.encoded.values()))
        if (best := self.best).pipeline == encoder.pipeline:
            return False
        if len(best.features) <= len(protocol := encoder.result.protocol):
            return True
        design = design_for(protocol, best.features[: len(protocol)], best.pipeline.bandwidth)
        return cross_validate(design, trainings_of(protocol)).skill > encoder.result.skill

    def _is_costly(self, pipeline: Pipeline) -> bool:
        return self.extraction.work_left([pipeline], len(self.protocol)) > 1e12

    def _has(self, backbone: str) -> bool:
        began = time.monotonic()
        try:
            if backbone:
                load_backbone(backbone, self.extraction.device, self.extraction.precision)
        except DownloadError as error:
            say(f"{error} The fit goes on without it.")
            return False
        if (waited := time.monotonic() - began) > 10:  # A download is no part of the time.
            self.end += waited
        return True

    def _features(self, pipeline: Pipeline, seconds: float) -> Tensor:
        """Return those of the first rows, as far as this time allows. Kept ones take none."""
        extraction, end = self.extraction, time.monotonic() + seconds
        least = max(BLOCK, 4 * len(self.dataset.target.names))
        width = FOURIER_FEATURES + extraction.features([pipeline], 1)[pipeline].shape[1]
        fits = (len(self.protocol.fold_numbers) + 1) * (1 + bool(self.protocol.covariates))
        most = max(int(_FITTING_PACE * self.seconds / (4 * fits * width**2)), 4000)
        most, count = min(most, len(self.protocol)), 0
        title = title_for(pipeline, self.dataset)
        with progress_bar(f"Features of {title}", most) as advance:
            while count < most:
                rows = self.protocol.rows[count : min(count + BLOCK // 2, most)]
                began, missing = time.monotonic(), extraction.missing(pipeline, rows)
                if missing and began > end and count >= least:
                    break
                extraction.features([pipeline], rows)
                if missing and pipeline.name == ENCODER:
                    self._pace = (time.monotonic() - began) / missing
                count += len(rows)
                advance(len(rows))
        return extraction.features([pipeline], count)[pipeline]

    def _fitted(self, pipeline: Pipeline, features: Tensor, names: Tensor | None = None) -> Frozen:
        protocol = self.protocol.take(slice(len(features)))
        prior = None if names is None else names_prior(features, names)
        with progress_bar("Fitting", None):
            design = design_for(protocol, features, pipeline.bandwidth)
            result = cross_validate(design, trainings_of(protocol), prior)
        title = title_for(pipeline, self.dataset)
        title += f" at {pipeline.side} px" if pipeline.backbone == dino.NAME else ""
        title += "" if names is None else " with the class names"
        samples = counted(len(protocol.fitted), MODALITIES[self.dataset.kind].sample)
        if (text := f"Tried {title} on {samples}.") != self._said:
            say(text)
        self._said = text
        return Frozen(pipeline, features, result, names)


def _is_clearly_better(first: Frozen, second: Frozen, fold: int) -> bool:
    """One that saw only a few samples has a large error, which must not count in its favour."""
    ahead, behind = first.result.judged[fold], second.result.judged[fold]
    return _is_clear(ahead.skill - behind.skill, min(ahead.error, behind.error))


def _is_clear(lead: float, error: float) -> bool:
    return lead > max(_MIN_LEAD, 2 * error)


def encoder_for(dataset: Dataset) -> Pipeline | None:
    if dataset.axes == 2:
        return images.encoder_for(dataset)
    if dataset.axes == 1 and is_sound(dataset):
        whole, rate = (dataset.timing.length,), round(dataset.timing.rate)
        return Pipeline(ENCODER, SPEECH, whole, backbone=whisper.NAME, frame=rate)
    return None


def strong_learners(dataset: Dataset) -> LearnerSet:
    """Return the probe's strongest for images, which a short probe may not have got to."""
    modality = MODALITIES[dataset.kind]
    return modality.learners(dataset, modality.shape_for(dataset), Backbones(strong=dino.NAME))


def offline_learners(dataset: Dataset) -> list[Pipeline]:
    modality = MODALITIES[dataset.kind]
    learners = modality.learners(dataset, shape := modality.shape_for(dataset), Backbones())
    plain = Pipeline(HISTOGRAM, HISTOGRAM, shape, "fresh1"), Pipeline(PIXELS, PIXELS, shape)
    return [*plain, *learners.local, *learners.arranging, *learners.spectral]
