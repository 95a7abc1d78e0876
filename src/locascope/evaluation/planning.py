"""Settling the protocol of a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from locascope.data.dataset import Dataset
from locascope.evaluation.folds import (
    FOLDS,
    MANY_CLUSTERS,
    assign_folds,
    ranks_within,
    shuffled,
    stratified_order,
)
from locascope.evaluation.metrics import mean_recall
from locascope.evaluation.protocol import MIN_CLASS_SIZE, TRAINING, Protocol
from locascope.evaluation.statistics import contingency, effective_size
from locascope.evaluation.uncertainty import MIN_GROUPS
from locascope.evaluation.weights import Covariate, balanced, matching_weights, separable_classes
from locascope.support.errors import InputError
from locascope.support.seeds import derive_seed

MAX_FOLDED = 1500  # With more samples, one split is test enough.
MIN_TESTED = 10
_AMPLE_TESTS = 200  # Effective samples, of which a rare class leaves few.
MAX_CLASS_RATIO = 4  # A probe subsamples the largest class to this multiple of the second,
_ALWAYS_TAKEN = 600  # but not below so many.
_MAX_PROBED_TESTS, _TEST_SHARE = 2000, 0.4
_MIN_CLEAN = 20  # Test samples without a leak, unless they are half of the test split.
_MIN_HELP = 0.1  # The skill that a shortcut must have on a test split to matter there.
_RAREST = 0.001  # The share of a class that is allowed for, in a stratum where it was never seen.

TOO_FEW = f"fewer than {MIN_CLASS_SIZE} samples"
UNTRAINED = "nothing to train on"
UNTESTED = "no test sample without a leak"
ONE_GROUP = "all in one group"
INSEPARABLE = "nearly all have the shortcut"


@dataclass(frozen=True)
class Sampling:
    """What a user can ask of a protocol.

    Attributes:
        holds_out: test on the split that was made, even where cross-validation would be better.
        most: the training and the test samples to take at most.
    """

    seed: int = 0
    holds_out: bool = False
    most: tuple[int | None, int | None] = (None, None)


def plan_protocol(
    dataset: Dataset,
    covariates: Sequence[Covariate] = (),
    sampling: Sampling = Sampling(),
) -> Protocol:
    """Test on a given split as far as it is sound. Otherwise cross-validate, or hold a part out."""
    random = np.random.default_rng(derive_seed("draw", sampling.seed))
    is_train, is_test, caveats = _sides(dataset, tuple(covariates))
    weights, sides = exception_weights(dataset, covariates), is_test & (not dataset.is_split_made)
    cells = np.c_[sides, dataset.strata, np.log2(weights).round()]
    cells = np.unique(cells, axis=0, return_inverse=True)[1]
    train, test = (
        stratified_order(dataset, np.flatnonzero(flags), random, cells, weights)[:most]
        for flags, most in zip((is_train, is_test), sampling.most, strict=True)
    )
    if len(train) < 4 or not np.ptp(dataset.labels[train].astype(float), axis=0).any():
        raise InputError(
            "At least 4 training samples are needed, with different labels. See what was "
            "understood with `locascope inspect`."
        )
    protocol = Protocol(
        dataset=dataset,
        rows=np.r_[train, test],
        folds=np.r_[np.full(len(train), TRAINING), np.zeros(len(test), int)],
        clusters=dataset.clusters[np.r_[train, test]],
        cells=cells,
        is_split_given=not dataset.is_split_made and len(test) > 0,
        covariates=tuple(covariates),
        caveats=tuple(caveats),
    )
    is_scarce = bool(covariates) or len(np.unique(dataset.clusters[test])) < MANY_CLUSTERS
    is_scarce = is_scarce or effective_size(balanced(dataset.strata[test])) < _AMPLE_TESTS
    is_folded = not sampling.holds_out and (is_scarce or len(protocol) <= MAX_FOLDED)
    if not len(test) or (dataset.is_split_made and is_folded):
        protocol = _cross_validated(protocol, weights, random)
    else:
        turns = np.r_[np.arange(len(train)) / (1 - _TEST_SHARE), np.arange(len(test)) / _TEST_SHARE]
        protocol = protocol.take(turns.argsort(kind="stable"))
    protocol = with_separable(_with_testable(protocol, random))
    return protocol.take((~is_probed(protocol)).argsort(kind="stable"))


def protocol_for_model(
    dataset: Dataset, rows: np.ndarray, covariates: Sequence[Covariate] = ()
) -> Protocol:
    """Test a model that is already trained on these rows, which stand for themselves."""
    tested = dataset.target.encoded(dataset.first_labels[rows]).sum(0).tolist()
    protocol = replace(
        Protocol.plain(dataset, rows, dataset.clusters[rows]),
        cells=np.zeros(len(dataset), int),
        is_split_given=not dataset.is_split_made,
        covariates=tuple(covariates),
        left_out={
            name: UNTESTED for name, has in zip(dataset.classes, tested, strict=False) if not has
        },
        caveats=tuple(dataset.caveats),
    )
    return with_separable(protocol)


def is_probed(protocol: Protocol) -> np.ndarray:
    """Return (rows,) bool. The others would add little to a probe, and come last."""
    keys = 2 * protocol.dataset.strata[protocol.rows] + (protocol.folds == TRAINING)
    second = np.sort(np.bincount(keys // 2, minlength=2))[-2]
    is_taken = ranks_within(keys) < max(MAX_CLASS_RATIO * second, _ALWAYS_TAKEN)
    is_tested = is_taken & protocol.tested
    most = _MAX_PROBED_TESTS * len(protocol.fold_numbers)
    return is_taken & ~(is_tested & (is_tested.cumsum() > most))


def example_rows(protocol: Protocol, seed: int) -> np.ndarray:
    """Return the rows that learners cut their filters from: those that train in the first fold.

    Their order is not the labels' doing, so an edited label seldom changes the first of them.
    """
    rows = protocol.rows[protocol.training(protocol.fold_numbers[0])]
    return shuffled(protocol.dataset, rows, np.random.default_rng(derive_seed("examples", seed)))


def has_enough_clean(dataset: Dataset, is_clean: np.ndarray) -> bool:
    """Say whether a given test split is still worth using, with only its (N,) clean samples."""
    is_test = dataset.splits == "test"
    classes, left = (len(np.unique(dataset.strata[flags])) for flags in (is_test, is_clean))
    enough = min(_MIN_CLEAN, is_test.sum() / 2)
    return is_clean.sum() >= enough and left >= min(classes, max(classes / 2, 2))


def leaks_in(dataset: Dataset) -> np.ndarray:
    """Return (N,) bool: the test samples with a copy, or their group, in training."""
    is_train = (dataset.splits == "train") & ~dataset.is_dropped
    clusters = (dataset if dataset.is_split_made else dataset.as_stated).clusters
    has_partner = np.isin(clusters, clusters[is_train])
    return (dataset.splits == "test") & (has_partner | dataset.has_copy_among(is_train))


def _sides(
    dataset: Dataset, covariates: tuple[Covariate, ...]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return (N,) flags for training and for testing. Without the latter, training is folded."""
    is_train, is_test = dataset.splits == "train", (dataset.splits == "test") & ~leaks_in(dataset)
    if dataset.is_split_made:
        is_test = ~np.isin(dataset.clusters, dataset.clusters[is_train])
        is_taught = np.isin(dataset.strata[is_test], dataset.strata[~is_test]).all()
        is_test &= has_enough_clean(dataset, is_test) and is_taught
        return ~is_test, is_test, []
    if not has_enough_clean(dataset, is_test):
        why = "are free of copies and groups from training"
    elif is_test.sum() < MIN_TESTED:
        why = "were given"
    elif any(
        # Training can stand in only for a test split that has the shortcut much as it does.
        _help(dataset, strata, codes, is_test)
        >= max(_MIN_HELP, _help(dataset, strata, codes, is_train) / 2)
        and not len(separable_classes(strata[is_test], codes[is_test]))
        and len(separable_classes(strata[is_train], codes[is_train]))
        for _, strata, codes in _confounded(dataset, covariates)
    ):
        why = "go against the shortcut"
    else:
        return is_train, is_test, []
    caveat = f"Too few test samples {why}, so the score is from within the training split."
    return is_train, np.zeros_like(is_test), [caveat]


def _confounded(
    dataset: Dataset, covariates: Sequence[Covariate]
) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """Return each confounded factor's place, its (N, confounders) strata and its (N,) codes."""
    return [
        (
            number,
            np.stack([c.strata for c in covariates if c.factor == number], 1),
            dataset.factors[number].codes,
        )
        for number in sorted({covariate.factor for covariate in covariates})
    ]


def _help(dataset: Dataset, strata: np.ndarray, codes: np.ndarray, is_judged: np.ndarray) -> float:
    """Return the skill on some (N,) samples of all confounders together, as training teaches."""
    evidence = np.zeros((is_judged.sum(), codes.max() + 1))
    for column in strata.T:
        counts = contingency(column, codes, dataset.splits == "train")
        evidence += np.log(counts / counts.sum(0).clip(min=1) + _RAREST)[column[is_judged]]
    hits = evidence.argmax(1) == codes[is_judged]
    value, guessing, _ = mean_recall(codes[is_judged], hits, np.ones(len(hits)))
    return (value - guessing) / max(1 - guessing, 1e-9)


def exception_weights(dataset: Dataset, covariates: Sequence[Covariate]) -> np.ndarray:
    """Return (N,) weights up to 1, which are low for the samples that follow a shortcut."""
    found = [matching_weights(*told) for _, *told in _confounded(dataset, covariates)]
    return np.max(found, 0) if found else np.ones(len(dataset))


def _cross_validated(
    protocol: Protocol, weights: np.ndarray, random: np.random.Generator
) -> Protocol:
    """Each fold gets every class if it can: one held out alone would be short in training."""
    dataset = protocol.dataset
    rows = stratified_order(dataset, protocol.rows, random, protocol.cells, weights)
    clusters, strata = dataset.clusters[rows], dataset.strata[rows]
    groups = np.bincount(np.unique(np.c_[strata, clusters], axis=0)[:, 0])
    if dataset.target.kind != "classes":
        groups = np.array([len(np.unique(clusters))])
    groups = groups[groups > 1]
    count = int(np.quantile(groups, 0.25, method="lower")) if len(groups) else FOLDS
    cells = np.c_[protocol.cells[rows], *(c.strata[rows] for c in protocol.covariates[:1])]
    cells = np.unique(cells, axis=0, return_inverse=True)[1]
    folds = assign_folds(cells, clusters, min(count, FOLDS), random)
    return replace(protocol, rows=rows, folds=folds, clusters=clusters, is_split_given=False)


def _with_testable(protocol: Protocol, random: np.random.Generator) -> Protocol:
    """Never test a class that its fold's training lacks. Say why if that leaves no sound score."""
    dataset, folds, left_out = protocol.dataset, protocol.folds.copy(), dict[str, str]()
    target, rows = dataset.target, protocol.rows
    if target.classes:
        members = target.encoded(dataset.first_labels[rows]) > 0
        taught = target.encoded(dataset.labels[rows]) > 0
        sizes, tests = members.sum(0), np.zeros(len(target.names), int)
        is_small = sizes < MIN_CLASS_SIZE
        is_small &= sizes[is_small].sum() <= sizes.sum() / 2  # Otherwise all classes are small.
        for fold in protocol.fold_numbers:
            in_fold, is_taught = protocol.folds == fold, taught[protocol.training(fold)].any(0)
            tests += members[in_fold].sum(0) * is_taught
            if target.kind == "classes":
                folds[in_fold & members[:, is_small | ~is_taught].any(1)] = TRAINING
        causes = np.select(
            [
                ~taught[protocol.fitted].any(0),
                is_small,
                ~members[protocol.tested].any(0),
                tests == 0,
            ],
            [UNTRAINED, TOO_FEW, UNTESTED, ONE_GROUP],
            "",
        )
        left_out = {name: str(why) for name, why in zip(target.names, causes, strict=True) if why}
    if len(target.names) - len(left_out) < (2 if target.kind == "classes" else 1):
        return _without_score(protocol, left_out, random)
    is_kept = (folds == protocol.folds) | (not protocol.is_split_given)
    protocol = replace(protocol, folds=folds, left_out=left_out).take(is_kept)
    if protocol.group_count < MIN_GROUPS:
        reason = (
            f"There are only {protocol.group_count} separate groups, which cannot say how a new "
            f"one would fare. Collect at least {MIN_GROUPS}, and better ten."
        )
        return replace(protocol, reason=reason)
    return protocol


def _without_score(
    protocol: Protocol, left_out: dict[str, str], random: np.random.Generator
) -> Protocol:
    """Learners can still be compared on folds that ignore the groups."""
    reason = (
        f"Too few classes can be both trained on and tested. Collect at least {MIN_CLASS_SIZE} "
        "samples of each, from several separate groups or recordings."
    )
    protocol = protocol.take(protocol.fitted)
    folds = assign_folds(protocol.dataset.strata[protocol.rows], protocol.rows, FOLDS, random)
    names = ", ".join(f"{name} ({why})" for name, why in list(left_out.items())[:4])
    return replace(protocol, folds=folds, is_split_given=False, reason=f"{names}: {reason}")


def with_separable(protocol: Protocol) -> Protocol:
    """Find the levels that can be scored without the confounders, and leave the others out."""
    dataset, separable, left_out = protocol.dataset, {}, dict(protocol.left_out)
    is_test = np.zeros(len(dataset), bool)
    is_test[protocol.rows[protocol.tested]] = True
    for number, strata, codes in _confounded(dataset, protocol.covariates):
        if protocol.is_split_given and _help(dataset, strata, codes, is_test) < _MIN_HELP:
            continue  # The test split is already without the shortcut.
        factor = dataset.factors[number]
        separable[number] = separable_classes(strata[is_test], codes[is_test]).tolist()
        if dataset.target.kind == "classes" and separable[number]:
            lost = np.setdiff1d(codes[is_test], separable[number])
            left_out = {factor.levels[level]: INSEPARABLE for level in lost} | left_out
        elif not separable[number] and len(dataset.factors) > 1:
            left_out.setdefault(factor.name, INSEPARABLE)
    if len(left_out) == len(dataset.target.names):
        left_out = protocol.left_out
    return replace(protocol, separable=separable, left_out=left_out)
