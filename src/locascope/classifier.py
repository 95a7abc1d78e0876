"""`Classifier`: locascope as a scikit-learn estimator."""

import os
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from locascope.model.model import Model
from locascope.probing.fitting import FitOptions, fit_model
from locascope.probing.probe import Request, run_probe
from locascope.probing.stored import read_probe
from locascope.support.errors import InputError
from locascope.support.files import scratch_folder
from locascope.support.untouched import leaving_no_trace


class Classifier(ClassifierMixin, BaseEstimator):
    """It probes the samples, fits the best model that the time allows, and answers in your labels.

    `X` is a list of paths or of PIL images, an array of images, signals or volumes, or a matrix
    with a row of features, such as an embedding, for each sample.

    Args:
        minutes, small, backbone, device: as for `Verdict.fit`.
        axes: 1 if the rows of a matrix are signals. For arrays as in `load_data`.
        steps, seed: of the probe.

    Attributes:
        classes_: the labels, in the order of the probabilities.
        model_: the `Model`, with its own held-out `score`.
    """

    def __init__(
        self,
        *,
        minutes: float = 5,
        small: bool = False,
        backbone: str | None = "auto",
        axes: int | None = None,
        steps: int = 2,
        seed: int = 0,
        device: str | None = None,
    ) -> None:
        self.minutes, self.small, self.backbone, self.axes = minutes, small, backbone, axes
        self.steps, self.seed, self.device = steps, seed, device

    @leaving_no_trace()
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """The samples that share a value of `groups` stay on one side, for the model's own score."""
        samples, y = self._samples(X, reset=True), column_or_1d(y, warn=True)
        check_classification_targets(y)
        check_consistent_length(samples, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("Every sample is of one class. Give at least two.")
        names = np.array([str(label) for label in self.classes_], object)
        axes = 0 if self.axes is None and getattr(samples, "ndim", 0) == 2 else self.axes
        data, load = (samples, names[codes]), {"numeric": False, "axes": axes, "group": groups}
        backbone = "auto" if self.backbone else None
        request = Request(
            steps=self.steps,
            backbone=backbone,
            seed=self.seed,
            device=self.device,
            load=load,
            draws=False,
        )
        options = FitOptions(
            minutes=self.minutes,
            small=self.small,
            backbone=self.backbone,
            device=self.device,
            draws=False,
        )
        with scratch_folder() as folder:
            run_probe(data, folder, request)
            self.model_: Model = fit_model(
                folder, read_probe(folder)[1], data, load, options, is_own=True
            )
        self.model_.table = None
        self._order = np.array([self.model_.classes.index(name) for name in names])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return one of `classes_` for each sample. Every class counts alike, however rare."""
        check_is_fitted(self)
        places = self._one_each(X).labels.numpy()
        return self.classes_[self._order.argsort()[places]]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (samples, classes) probabilities, for classes that are as common as in training."""
        check_is_fitted(self)
        values = self._one_each(X).values.double().numpy()[:, self._order]
        return values / values.sum(1, keepdims=True)

    def _one_each(self, X: Any) -> Any:
        samples = self._samples(X, reset=False)
        if len((answers := self.model_.answer(samples).whole()).rows) != len(samples):
            raise InputError(
                "Some of these recordings are long, and get an answer for each window. Use "
                "model_.predict_table."
            )
        return answers

    def _samples(self, X: Any, *, reset: bool) -> Any:
        """Arrays are checked as scikit-learn does. Paths and pictures are passed on."""
        cells = X.iloc[:, 0] if isinstance(X, pd.DataFrame) and X.shape[1] == 1 else X
        first: Any = (
            next(iter(cells), None)
            if isinstance(cells, list | tuple | pd.Series | np.ndarray)
            else None
        )
        if isinstance(first, str | os.PathLike):
            return [os.fspath(path) for path in cells]
        if hasattr(first, "getbands") or (isinstance(cells, list) and np.ndim(first) > 1):
            return list(cells)
        return validate_data(
            self, X, reset=reset, allow_nd=True, ensure_min_samples=4 if reset else 1
        )
