"""Models and a probe of format 4. Never regenerate them: every later version must open them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from locascope import Verdict, load_model

pytestmark = pytest.mark.usefixtures("no_figures")
STORED = Path(__file__).parent / "fixtures" / "format-4"


@pytest.mark.parametrize("path", sorted(STORED.glob("models/*")), ids=lambda path: path.stem)
def test_a_saved_model_gives_the_answers_that_it_gave(path):
    with np.load(STORED / "answers.npz") as stored:
        samples, answers = stored[path.stem], stored[f"{path.stem} answers"]
    said = load_model(path, "cpu").predict_proba(samples).numpy()
    # Relative to how far they are from a guess, since some of these models know little.
    assert np.abs(said - answers).max() < 0.02 * np.abs(answers - 0.5).max()


def test_a_probe_gives_its_adjusted_score_again_and_its_model(tmp_path):
    stored = shutil.copytree(STORED, tmp_path / "stored")
    before = json.loads((stored / "probe" / "verdict.json").read_text())["adjusted"]
    verdict = Verdict.load(stored / "probe")
    for name in ("score", "ordinary", "worst_group"):
        assert getattr(verdict.adjusted, name) == pytest.approx(before[name], abs=1e-3)
    assert verdict.fit(stored / "signals.csv").adjusted_for == ["site"]


def test_a_model_is_as_readable_by_others_as_any_new_file(tmp_path):
    (usual := tmp_path / "usual").touch()
    saved = load_model(STORED / "models" / "pixels.safetensors").save(tmp_path / "m.safetensors")
    assert saved.stat().st_mode == usual.stat().st_mode
