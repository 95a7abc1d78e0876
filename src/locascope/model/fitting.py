"""From a protocol to a model: the search, the final fit, and all that the model says of itself."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from locascope.evaluation.assessment import Assessment
from locascope.evaluation.cross_validation import (
    CrossValidated,
    cross_validate,
    design_for,
)
from locascope.evaluation.evaluate import Evaluation, evaluate
from locascope.evaluation.fitting import fit_head
from locascope.evaluation.planning import example_rows
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.training import Training
from locascope.learners.backbone import full_name, load_backbone, weights_of
from locascope.learners.extraction import Extraction
from locascope.learners.pipelines import Pipeline
from locascope.learners.precision import FLOAT32
from locascope.modalities import MODALITIES
from locascope.modalities.images import at_its_size
from locascope.modalities.modality import Backbones
from locascope.model import candidates
from locascope.model.calibration import OperatingPoint, at_sensitivity, calibrated
from locascope.model.candidates import Frozen, Search
from locascope.model.familiarity import Familiarity
from locascope.model.head import Head
from locascope.model.model import extractor_from
from locascope.model.network_candidate import GOOD_ENOUGH, Trained, try_network
from locascope.support.errors import InputError
from locascope.support.progress import progress_bar, say

USUAL_MINUTES = 5

_FOR_FINISHING, _FOR_A_FIRST_ROUND = 0.08, 0.2  # Of the time.
# From this skill on, frozen features suit the task. On large data a sharper view of the images then
# gains more than a network that a CPU can train.
_SUITED = 0.9
_MAX_FAMILIAR = 3000
_ENCODER_PACE = 0.05  # Roughly, the seconds for an image on a CPU.


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a model is to be.

    Attributes:
        learners: the probe's, which are the only candidates unless it `may_search`.
        backbone: a given one, which is then the only candidate.
        sensitivity: by the name of a class or a tag, the share of it that must be found.
    """

    learners: Sequence[Pipeline]
    device: torch.device
    precision: str = FLOAT32
    minutes: float = USUAL_MINUTES
    may_search: bool = True
    may_download: bool = True
    backbone: str | None = None
    sensitivity: Mapping[str, float] = field(default_factory=dict)
    seed: int = 0
    began: float = field(default_factory=time.monotonic)


@dataclass(frozen=True, kw_only=True)
class Built:
    """A model's parts, and the held-out (rows, K) `outputs` on a `protocol` that scored them.

    Attributes:
        search: the frozen candidates, whose outputs cover every sample that they saw.
        before_adding: the same outputs of a model that was not given the added samples.
    """

    pipeline: Pipeline
    arrays: dict[str, Tensor]
    head: Head
    familiarity: Familiarity
    trained_on: int
    protocol: Protocol
    outputs: np.ndarray
    ordinary: np.ndarray | None
    adjusted_factors: list[int]
    held_out: tuple[Training, Tensor]  # What the probabilities and thresholds are fitted to.
    search: Search
    before_adding: np.ndarray | None = None
    operating_points: list[OperatingPoint] = field(default_factory=list)

    def evaluation(self) -> Evaluation:
        """A threshold on a class changes the answers, and so the score."""
        outputs, target = self.outputs, self.protocol.dataset.target
        if self.operating_points and target.kind == "classes":
            outputs = target.encoded(self.head.labels(torch.from_numpy(outputs)).numpy())
        return evaluate(self.protocol, outputs, self.ordinary, self.adjusted_factors)

    def assessment(self) -> tuple[Assessment, np.ndarray]:
        """Also return the dataset's rows that it is of: those that were tested."""
        protocol, outputs = self.protocol, torch.from_numpy(self.outputs[self.protocol.tested])
        rows, weights = protocol.rows[protocol.tested], protocol.sampling_weights(protocol.tested)
        answers = self.head.labels(outputs).numpy(), self.head.answers(outputs).numpy()
        dataset = protocol.dataset
        return Assessment(dataset.target, dataset.first_labels[rows], *answers, weights), rows


def build_model(protocol: Protocol, request: Request) -> Built:
    dataset, seconds = protocol.dataset, 60 * request.minutes
    examples = example_rows(protocol, request.seed)
    extraction = Extraction(dataset, protocol.rows, examples, request.device, request.precision)
    search = Search(protocol, extraction, request.began + (1 - _FOR_FINISHING) * seconds, seconds)
    trained = None
    try:
        trained = _run(search, request)
    except KeyboardInterrupt:
        if not search.by_fold:
            raise
        say("Stopped. The best model so far is kept.")
    with progress_bar("Finishing", None):
        built = _from_network(trained, search) if trained else _from_frozen(search)
        return _with_thresholds(built, request.sensitivity)


def _run(search: Search, request: Request) -> Trained | None:
    dataset, learners = search.dataset, list(request.learners)
    if request.backbone:
        search.try_probed([_given(request.backbone, search)], 1)
        return None
    if not request.may_download:
        learners = [pipeline for pipeline in learners if not pipeline.backbone]
    if not request.may_search:
        search.try_probed(learners, 1)
        return None
    is_large = len(search.protocol) * _ENCODER_PACE > search.seconds / 2
    finer = list[Pipeline]()
    if request.may_download and dataset.axes == 2 and is_large and request.device.type == "cpu":
        # The encoder will not see all of it, and the best small backbone sees far more.
        strong = candidates.strong_learners(dataset)
        learners = [pipeline for pipeline in learners if not pipeline.backbone]
        search.try_probed([*learners, *strong.strong], _FOR_A_FIRST_ROUND)
        finer = strong.finer
    else:
        search.try_probed(learners)
    if request.may_download:
        search.try_encoder(is_last=False)
    if finer and _SUITED <= search.result.skill < GOOD_ENOUGH:
        search.try_probed(finer, 1)
    elif trained := try_network(search, may_download=request.may_download):
        return trained
    if search.encoded:
        search.try_encoder(is_last=True)
    search.go_on_with_best()
    return None


def _given(name: str, search: Search) -> Pipeline:
    """Return a pipeline for the backbone that the user named, at the size it was trained at."""
    dataset, extraction, name = search.dataset, search.extraction, full_name(name)
    if (encoder := candidates.encoder_for(dataset)) and encoder.backbone == name:
        return encoder
    side = load_backbone(name, extraction.device, extraction.precision).usual_side
    if dataset.axes == 2:
        return at_its_size("given", name, side, dataset)
    modality = MODALITIES[dataset.kind]
    for pipeline in modality.learners(dataset, modality.shape_for(dataset), Backbones(name)).strong:
        if pipeline.backbone:
            return replace(pipeline, side=side)
    raise InputError("A backbone is for images, sounds and volumes. Leave --backbone out.")


def _from_frozen(search: Search) -> Built:
    best, result, extraction = search.best, search.result, search.extraction
    protocol, pipeline = best.result.protocol, best.pipeline
    design = design_for(protocol, best.features, pipeline.bandwidth)
    training = Training(protocol, protocol.fitted)
    fit = fit_head(design, training, best.prior)[0]
    coefficients = fit.coefficients * torch.tensor(protocol.deviations).float()
    coefficients[0] += training.centre
    head = {"mean": design.basis.mean, "spread": design.basis.spread, "coefficients": coefficients}
    head |= {} if best.names is None else {"names": best.names}
    # Filters are drawn when they are first used, and kept features may have spared that.
    extraction.extractor(pipeline)(extraction.read(protocol.rows[:1], pipeline.shape, pipeline.fit))
    arrays = {f"features/{k}": a for k, a in extraction.context(pipeline).state.arrays.items()}
    if pipeline.backbone:
        arrays |= {f"backbone/{k}": a for k, a in weights_of(pipeline.backbone).items()}
    places = training.places
    return Built(
        pipeline=pipeline,
        arrays=arrays,
        head=Head(protocol.dataset.target.kind, head, pipeline.bandwidth),
        familiarity=Familiarity.of(
            best.features[places],
            _kinds(protocol, places),
            protocol.clusters[places],
            is_unit=bool(pipeline.backbone),
        ),
        trained_on=len(places),
        protocol=result.protocol,
        outputs=result.outputs,
        ordinary=result.ordinary,
        adjusted_factors=list(fit.adjusted),
        held_out=(training, training.in_units(fit.held_out)),
        search=search,
        before_adding=_before_adding(best, result),
    )


def _before_adding(best: Frozen, result: CrossValidated) -> np.ndarray | None:
    """Return the outputs, for the result's rows, of the same learner without the added samples."""
    protocol = best.result.protocol
    if protocol.is_added is None:
        return None
    trainings = {
        fold: Training(
            protocol, (places := protocol.training(fold))[~protocol.is_added[protocol.rows[places]]]
        )
        for fold in protocol.fold_numbers
    }
    design = design_for(protocol, best.features, best.pipeline.bandwidth)
    by_row = np.zeros((len(protocol.dataset), result.outputs.shape[1]), np.float32)
    by_row[protocol.rows] = cross_validate(design, trainings, best.prior).outputs
    return by_row[result.protocol.rows]


def _from_network(trained: Trained, search: Search) -> Built:
    """Its outputs are taken anew by the path that the saved model will run."""
    tuner, training, extraction = trained.tuner, trained.training, search.extraction
    protocol = replace(
        training.protocol,
        covariates=search.protocol.covariates,
        separable=search.protocol.separable,
    )
    dataset, pipeline, arrays = protocol.dataset, tuner.pipeline, tuner.arrays()
    coefficients = tuner.coefficients * torch.tensor(protocol.deviations).float()
    coefficients[0] += training.centre
    head = Head(dataset.target.kind, {"coefficients": coefficients})
    extract = extractor_from(
        pipeline, arrays, dataset.channels, extraction.device, extraction.precision
    )
    validated = trained.validated
    known = np.r_[validated[: _MAX_FAMILIAR // 3], training.places[: 2 * _MAX_FAMILIAR // 3]]
    places = np.union1d(np.r_[known, validated], np.flatnonzero(protocol.tested))
    batches = np.split(protocol.rows[places], range(256, len(places), 256))
    found = torch.cat([extract(dataset.read(few, pipeline.shape).float()) for few in batches])
    features = torch.zeros(len(protocol), found.shape[1])
    features[places] = found
    outputs = head.outputs(features)
    return Built(
        pipeline=pipeline,
        arrays=arrays,
        head=head,
        familiarity=Familiarity.of(
            features[known],
            _kinds(protocol, known),
            protocol.clusters[known],
            is_unit=True,
            is_held_out=np.isin(known, validated),
        ),
        trained_on=len(training.places),
        protocol=protocol,
        outputs=outputs.numpy(),
        ordinary=None,
        adjusted_factors=list(training.confounded) if trained.is_adjusted else [],
        held_out=(Training(protocol, validated), outputs[validated]),
        search=search,
        before_adding=trained.before_adding,
    )


def _kinds(protocol: Protocol, places: np.ndarray) -> np.ndarray:
    """Return (places,) numbers of the kinds of sample that each have a mean: classes, by source."""
    rows, strata = protocol.rows[places], protocol.dataset.strata
    if protocol.is_added is None:
        return strata[rows]
    return np.where(protocol.is_added[rows], strata.max() + 1, strata[rows])


def _with_thresholds(built: Built, sensitivity: Mapping[str, float]) -> Built:
    (training, outputs), dataset = built.held_out, built.protocol.dataset
    every = built.search.protocol
    shares = dataset.target.encoded(dataset.labels[every.rows[every.fitted]]).mean(0)
    weights = torch.tensor(training.protocol.sampling_weights(training.places)).float()
    head = calibrated(built.head, outputs, training.targets, weights, torch.from_numpy(shares))
    points = []
    for name, wanted in sensitivity.items():
        place = dataset.classes.index(name)
        if not 0 < training.targets[:, place].sum() < len(outputs):
            raise InputError(f"No held-out sample can set a threshold for {name!r}. Add some.")
        head, point = at_sensitivity(head, outputs, training.targets, place, name, wanted)
        points.append(point)
    return replace(built, head=head, operating_points=points)
