"""Models and a probe of format 5. Never regenerate them: every later version must open them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from locascope import Verdict, load_model

pytestmark = pytest.mark.usefixtures("no_figures")
STORED = Path(__file__).parent / "fixtures" / "format-5"


@pytest.mark.parametrize("path", sorted(STORED.glob("models/*")), ids=lambda path: path.stem)
def test_a_saved_model_gives_the_answers_that_it_gave(path):
    with np.load(STORED / "answers.npz") as stored:
        samples, answers, familiar = (stored[path.stem + end] for end in ("", " said", " familiar"))
    model = load_model(path, "cpu")
    said = model.predict_proba(samples) if model.classes else model.predict(samples)
    assert np.abs(said.numpy() - answers).max() < 0.02 * answers.std(0).max()
    assert list(model.predict_table(samples).familiar) == list(familiar)


def test_a_probe_gives_its_score_again_and_its_model(tmp_path):
    stored = shutil.copytree(STORED, tmp_path / "stored")
    before = json.loads((stored / "probe" / "verdict.json").read_text())
    verdict = Verdict.load(stored / "probe")
    assert [verdict.score, *verdict.interval] == [before["score"], *before["interval"]]
    model = verdict.fit(stored / "signals.csv")
    assert model.adjusted.confounders == ["site"]
    assert model.score == pytest.approx(verdict.score, abs=0.05)
