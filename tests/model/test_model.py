"""A fitted model takes samples as people have them, and gives each the same answer anywhere."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from helpers import confounded, noise, probed, save_image, tones, voices
from PIL import Image
from safetensors.torch import save_file

import locascope
from locascope import InputError
from locascope.learners.nystroem import fit_on_centres
from locascope.learners.ridge import Kernel, Problem
from locascope.model import fitting

pytestmark = pytest.mark.usefixtures("server", "no_figures")  # So that no backbone can be had.


@pytest.fixture
def photos(tmp_path):
    for row, pixels in enumerate(noise(60, (20, 16, 3)) // 2):
        save_image(
            tmp_path / "photos" / ("dark", "=light")[row % 2] / f"{row}.png",
            pixels + np.uint8(row % 2 * 40),
        )
    return tmp_path / "photos"


@pytest.fixture
def sounds(tmp_path):
    """One class is far louder, so that it alone would get another map of values."""
    signals, labels = tones(60, 400)
    for row, values in enumerate(signals * (0.02 + 0.2 * labels[:, None])):
        (folder := tmp_path / "sounds" / "ab"[labels[row]]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{row}.wav", values[: 400 - row], 1000)
    return tmp_path / "sounds"


def test_every_form_of_an_image_gets_one_answer(photos):
    model, paths = probed(photos, steps=1).fit(), sorted(photos.glob("*/*"))
    wanted = model.predict_proba(paths)
    pictures = [Image.open(path).convert("RGB") for path in paths]
    array = np.stack(pictures)
    tensor = torch.from_numpy(array).permute(0, 3, 1, 2)
    labelled = torch.utils.data.TensorDataset(tensor, torch.zeros(60))
    opaque = np.pad(array, [(0, 0)] * 3 + [(0, 1)], constant_values=255)
    forms = [pictures, array, list(array), opaque, tensor, tensor.float(), map(str, paths)]
    forms += [(array, np.zeros(60)), labelled, torch.utils.data.DataLoader(labelled, 25)]
    for form in (*forms, pd.DataFrame({"file": paths})):
        torch.testing.assert_close(model.predict_proba(form), wanted)
    for one in (paths[7], pictures[7], array[7], tensor[7]):
        torch.testing.assert_close(model.predict_proba(one), wanted[7:8], atol=1e-4, rtol=0)
    torch.testing.assert_close(model(tensor.float()), wanted, atol=1e-4, rtol=0)
    table = model.predict_table(photos)
    assert list(table.predicted) == [file.split("/")[0] for file in table.file]
    assert model.score == 1 and model.description.trained_on == 60


def test_a_signal_gets_one_answer_whatever_it_is_loaded_with(sounds):
    model, quiet = probed(sounds, steps=1).fit(), sorted(sounds.glob("a/*"))
    raw = [soundfile.read(path)[0] for path in quiet]
    torch.testing.assert_close(
        model.predict_proba(raw), model.predict_proba(quiet), atol=1e-3, rtol=0
    )
    table = pd.DataFrame({"file": list(map(str, quiet)), "label": np.arange(30) % 2})
    alone, together = locascope.load_data(table), locascope.load_data(sounds)
    assert alone.source.value_map != together.source.value_map
    for images in (alone.train.images, alone.test.images[1:3], alone.sample(5, 5).train):
        assert not model.predict(images).any()
    assert torch.equal(model.predict(together.test.images), together.test.labels)
    again = probed(together, steps=1).fit(together)
    assert not again.predict(raw).any() and again.description.trained_on == len(together.train)


def test_a_long_recording_gets_an_answer_for_each_window(sounds, tmp_path):
    model, signals = probed(sounds, steps=1).fit(), tones(2, 2000)[0]
    soundfile.write(
        path := tmp_path / "long.wav", np.r_[0.02 * signals[0], 0.22 * signals[1]], 1000
    )
    table = model.predict_table([path, sounds / "a/0.wav"])
    windows = table.dropna()
    assert (windows.start.min(), windows.end.max(), len(table) - len(windows)) == (0, 4000, 1)
    assert set(windows.query("end < 2000").predicted) == {"a"}
    assert set(windows.query("start > 2000").predicted) == {"b"}


def test_a_wrong_sample_gets_one_message(photos, sounds, tmp_path):
    sees, hears = (probed(folder, steps=1).fit() for folder in (photos, sounds))
    soundfile.write(tmp_path / "fast.wav", np.zeros(800), 2000)
    soundfile.write(tmp_path / "stereo.wav", tones(2, 400)[0].T / 9, 1000)
    (tmp_path / "cut.png").write_bytes((photos / "dark/0.png").read_bytes()[:200])
    for model, sample, message in (
        (sees, sounds / "a/0.wav", "is one signal, but the model was fitted on images"),
        (sees, noise(2, (20, 16, 5)), "has 5 channels"),
        (sees, noise(2, (20, 16, 3)) / 255, "units of its training files"),
        (sees, tmp_path / "cut.png", "Cannot read"),
        (sees, tmp_path / "absent", "There is no file"),
        (sees, [], "no sample"),
        (hears, tmp_path / "fast.wav", "2,000 Hz, but the model was fitted at 1,000 Hz"),
        (hears, tmp_path / "stereo.wav", "has 2 channels"),
        (hears, tones(2, 400)[0].T / 9, "has 2 channels"),
        (hears, tones(2, 20)[0] / 9, "only 20 values"),
        (hears, tones(2, 400)[0] / 1e5, "units of its training"),
        (hears, soundfile.read(sounds / "b/1.wav", dtype="int16")[0], "units of its training"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict(sample)


def test_a_saved_model_answers_alike_in_a_new_process_without_its_data(sounds, tmp_path):
    model, signals = probed(sounds, steps=1).fit(), tones(6, 380)[0] / 12
    model.save(tmp_path / "m"), np.save(tmp_path / "x.npy", signals)
    sounds.rename(tmp_path / "gone")
    code = "import locascope as l; print(l.load_model('m').predict_proba('x.npy').tolist())"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    wanted = model.predict_proba(signals)
    assert eval(said) == wanted.tolist()
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model).to("cpu")):
        assert torch.equal(twin.predict_proba(signals), wanted)


def test_a_bad_model_file_gets_one_message_and_a_good_one_is_kept(photos, tmp_path):
    model = probed(photos, steps=1).fit()
    whole = model.save(path := tmp_path / "m.safetensors").read_bytes()
    with pytest.raises(InputError, match="there already"):
        model.save(path)
    save_file({"weight": torch.zeros(1)}, tmp_path / "other")
    for content, message in (
        (whole[:-100], "cut short"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "damaged"),
        (pickle.dumps({}), "no safetensors file"),
        ((tmp_path / "other").read_bytes(), "no model of locascope's"),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            locascope.load_model(path)
    assert model.save(path, overwrite=True).read_bytes()[-1000:] == whole[-1000:]


def test_the_commands(photos, command, tmp_path):
    command("probe", "photos", "--steps", 1, "--backbone", "none", "-o", "out")
    assert "fitted on 60 images" in command("fit", "out").stdout
    assert "there already" in command("fit", "out").stderr
    assert command("predict", "model.safetensors", "photos", "--table", "said.csv").exit_code == 0
    table = pd.read_csv(tmp_path / "said.csv")
    assert list(table) == ["file", "predicted", "probability"] and set(table.predicted) == {
        "dark",
        "'=light",
    }
    assert command("predict", "model.safetensors", "photos", "--table", "said.csv").exit_code == 2
    audit = locascope.audit("model.safetensors", photos, scrambles="none")
    assert (audit.metric, audit.scores["tree"]["none"]) == ("accuracy", 1)
    photos.rename("moved")
    assert "There is no file or folder" in command("fit", "out", "--overwrite").stderr
    assert command("fit", "out", "--overwrite", "--data", "moved").exit_code == 0


def test_the_scores_come_true_where_the_shortcut_is_gone():
    verdict, world = probed(confounded(2400, 0.95), steps=1), confounded(3000, 0.5, seed=1)
    adjusted, ordinary = verdict.fit(), verdict.fit(adjust_for="none")
    assert (adjusted.adjusted_for, ordinary.adjusted_for) == (["site"], [])
    truths = [
        (model.predict(world).numpy() == world.label).mean() for model in (adjusted, ordinary)
    ]
    assert truths[0] > truths[1] + 0.1 and ordinary.score > 0.94
    for said in (verdict.adjusted, adjusted.adjusted):
        assert said.interval[0] < truths[0] < said.interval[1]
        assert said.ordinary == pytest.approx(truths[1], abs=0.05)
    confidence, labels = adjusted.predict_proba(world).max(1)
    assert confidence.mean() == pytest.approx((labels.numpy() == world.label).mean(), abs=0.05)
    assert verdict.files.doubt.notna().all() and verdict.files.weight.max() > 5


def test_groups_that_were_given_in_memory_are_kept():
    people = np.arange(240) % 20
    signals, labels = voices(people), people % 2
    assert (
        probed((signals, labels), steps=1, load={"group": people}).fit((signals, labels)).score
        < 0.75
    )


def test_a_given_test_split_is_never_fitted_to_and_numeric_targets_keep_their_units():
    images = noise(150) // 4 + np.uint8(np.arange(150) % 50 * 3)[:, None, None, None]
    targets = 1000 + images.mean((1, 2, 3))
    model = probed(
        {"train": (images[:100], targets[:100]), "test": (images[100:], targets[100:])}
    ).fit()
    assert model.description.trained_on == 100 and "on the 50 test images" in model.method
    assert np.abs(model.predict(images[100:])[:, 0].numpy() - targets[100:]).mean() < 3


def test_with_every_sample_as_a_centre_the_large_fit_is_the_exact_one():
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(200, 6, generator=generator)
    weights = 0.5 + torch.rand(200, generator=generator)
    targets = features[:, :2].sin() + 0.3 * torch.randn(200, 2, generator=generator)
    kernel, folds = Kernel.of(features), torch.arange(200) % 5
    for propensities in (None, features[:, 2:4]):
        large = fit_on_centres(kernel, features, targets, weights, folds, propensities)
        exact = Problem(kernel(), targets, weights, folds.numpy(), propensities).fit(large.penalty)
        torch.testing.assert_close(large(kernel()), exact(kernel()), atol=0.02, rtol=0)


def test_past_the_kernels_limit_all_samples_still_count(monkeypatch):
    verdict = probed(confounded(900, 0.9), steps=1)
    exact = verdict.fit()
    monkeypatch.setattr(fitting, "MOST_EXACT", 400), monkeypatch.setattr(fitting, "CENTRES", 300)
    large = verdict.fit()
    assert len(large.get_buffer("head/centres")) == 300 and large.description.trained_on == 900
    assert large.score == pytest.approx(exact.score, abs=0.05)
