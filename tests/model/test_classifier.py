"""The estimator, and rows of features."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from helpers import noise, probed, save_image, tones
from sklearn.metrics import accuracy_score
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import locascope
from locascope import Classifier, InputError

pytestmark = pytest.mark.usefixtures("server")


def embeddings(count, width=1200):
    """The columns differ widely in scale, and a few small ones tell the class."""
    random, labels = np.random.default_rng(0), np.arange(count) % 3
    rows = random.normal(size=(count, 4)) @ random.normal(size=(4, width)) + random.normal(
        size=width
    )
    telling = random.permutation(width)[:60]
    rows[:, telling] = np.eye(3)[labels].repeat(20, 1) + random.normal(0, 0.5, (count, 60))
    scales = np.exp(random.normal(0, 1, width))
    scales[telling] = 1e-3
    return rows * scales, labels


@pytest.mark.filterwarnings(
    "ignore:invalid value encountered in cast"
)  # Its own, on an infinite y.
def test_it_passes_the_checks_of_scikit_learn():
    results = check_estimator(Classifier(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_it_answers_in_the_users_own_labels(tmp_path):
    images, labels = noise(40) // 2, np.arange(40) % 2
    images[1::2] += 60
    paths = [save_image(tmp_path / f"{row}.png", pixels) for row, pixels in enumerate(images)]
    for samples, names in (
        (images, [2, 1]),
        (pd.Series(paths), ["10", "9"]),
        (paths, [True, False]),
    ):
        wanted = np.array(names)[labels]
        model = Classifier(backbone=None, steps=1).fit(samples, wanted)
        assert accuracy_score(wanted, model.predict(samples)) == 1
        assert list(model.classes_[model.predict_proba(samples).argmax(1)]) == list(wanted)
    with pytest.raises(InputError, match="one sample"):
        model.predict([tmp_path])


def test_signals_cross_validate_and_a_long_one_gets_one_answer(tmp_path):
    signals, labels = tones(61, 100)
    assert cross_val_score(Classifier(axes=1, steps=1), signals, labels, cv=2).min() > 0.9
    paths = [tmp_path / f"{row}.wav" for row in range(61)]
    for path, values in zip(paths, [*signals[:60], tones(1, 900)[0][0]], strict=True):
        soundfile.write(path, values / 4, 500)
    assert list(Classifier(steps=1).fit(paths[:50], labels[:50]).predict(paths[50:])) == list(
        labels[50:]
    )


def test_a_probe_takes_a_matrix_of_embeddings_as_features():
    rows, labels = embeddings(210)
    verdict = locascope.probe((rows[:150], labels[:150]))
    assert verdict.reason == "features" and verdict.score > 0.9 and "signal" not in verdict.summary
    assert "--axes 1" in " ".join(verdict.warnings) and verdict.report.exists()
    model = verdict.fit()
    assert (model.predict(rows[150:]).numpy() == labels[150:]).mean() > 0.9
    with pytest.raises(InputError, match="1,199 values"):
        model.predict(rows[:, 1:])
    assert probed((rows[:150], labels[:150]), steps=1, load={"axes": 1}).reason != "features"


@pytest.mark.parametrize("kind", ["white", "tones", "spikes", "evoked"])
def test_noisy_signals_stay_signals(kind):
    random, labels = np.random.default_rng(0), np.arange(100) % 2
    added = {
        "white": 0,
        "tones": tones(100, 128, noise=2)[0],
        "spikes": 8 * np.eye(128)[random.integers(128, size=100)],
        "evoked": np.exp(-(((np.arange(128) - 60) / 4) ** 2)),
    }
    assert not locascope.load_data(
        (random.normal(size=(100, 128)) + added[kind], labels)
    ).source.are_features
