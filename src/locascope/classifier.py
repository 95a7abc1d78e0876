"""`Classifier`: locascope as a scikit-learn estimator."""

import os
from typing import Any, Self

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from locascope.model.answers import Answers
from locascope.model.model import Model
from locascope.probing.fitting import FitOptions, fit_model
from locascope.probing.probe import Request, run_probe
from locascope.probing.stored import read_probe
from locascope.support.errors import InputError
from locascope.support.files import scratch_folder
from locascope.support.progress import quietly
from locascope.support.untouched import leaving_no_trace

_FEWEST = 4


class Classifier(ClassifierMixin, BaseEstimator):
    """It probes the samples, fits the best model that the time allows, and answers in your labels.

    `X` is a list of paths or of PIL images, an array of images, signals or volumes, or a matrix
    with a row of features, such as an embedding, for each sample.

    Args:
        minutes, small, backbone, device: as for `Verdict.fit`.
        axes: 1 if the rows of a matrix are signals. For other arrays as in `load_data`.
        steps, seed: of the probe.
        verbose: say what is tried.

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
        verbose: bool = False,
    ) -> None:
        self.minutes, self.small, self.backbone, self.axes = minutes, small, backbone, axes
        self.steps, self.seed, self.device, self.verbose = steps, seed, device, verbose

    @leaving_no_trace()
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Samples that share a value of `groups` stay on one side, for the model's own score."""
        if y is None:
            raise InputError("Classifier requires y to be passed, but the target y is None.")
        samples, y = self._samples(X, reset=True), column_or_1d(y, warn=True)
        check_classification_targets(y)
        check_consistent_length(samples, y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("Every sample is of one class. Give at least two.")
        is_matrix = isinstance(samples, np.ndarray) and samples.ndim == 2
        axes = 0 if self.axes is None and is_matrix else self.axes
        # Named by a list, the labels are spelt exactly so, and stay in this order.
        data = {"x": samples, "y": codes, "classes": list(map(str, classes))}
        load, backbone = {"axes": axes, "group": groups}, self.backbone not in (None, "none")
        shared: dict[str, Any] = {"device": self.device, "draws": False}
        request = Request(
            steps=self.steps,
            backbone="auto" if backbone else None,
            seed=self.seed,
            load=load,
            **shared,
        )
        options = FitOptions(
            minutes=self.minutes, small=self.small, backbone=self.backbone, **shared
        )
        with scratch_folder() as folder, quietly(not self.verbose):
            run_probe(data, folder, request)
            model = fit_model(folder, read_probe(folder)[1], data, load, options, is_own=True)
        model.table = None  # It was in the folder.
        self.model_: Model = model
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return one of `classes_` for each sample. Every class counts alike, however rare."""
        places = self._answers(X).labels.numpy()
        return self.classes_[places]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (samples, classes) probabilities, for classes as common as in training."""
        values = self._answers(X).values.double().numpy()
        return values / values.sum(1, keepdims=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _answers(self, X: Any) -> Answers:
        """A long recording gets one answer, from the mean over its windows."""
        check_is_fitted(self)
        samples = self._samples(X, reset=False)
        answers = self.model_.answer(samples).pooled()
        if len(answers.rows) != len(samples):
            raise InputError("Each entry of X must be one sample. For folders, use model_.predict.")
        return answers

    def _samples(self, X: Any, *, reset: bool) -> Any:
        """Matrices are checked as scikit-learn does. Other samples may have any size."""
        is_column = isinstance(X, pd.DataFrame | np.ndarray) and X.shape[1:] == (1,)
        cells = np.asarray(X)[:, 0] if is_column else X
        is_listed = isinstance(cells, list | tuple | pd.Series) or getattr(cells, "ndim", 0) == 1
        first: Any = next(iter(cells), None) if is_listed else None
        if isinstance(first, str | os.PathLike):
            return [os.fspath(path) for path in cells]
        if isinstance(first, Image.Image) or np.ndim(first) > 1:
            return list(cells)
        if isinstance(first, np.ndarray) and self.axes == 1:  # Signals of several lengths.
            return list(cells)
        if len(getattr(X, "shape", ())) > 2:
            return np.asarray(X)
        return validate_data(self, X, reset=reset, ensure_min_samples=_FEWEST if reset else 1)
