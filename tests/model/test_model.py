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
from models import fitted
from PIL import Image
from safetensors.torch import save_file

import locascope
from locascope import InputError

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
    model, paths = fitted(photos), sorted(photos.glob("*/*"))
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
    for form in ((list(array), list(range(60))), {"x": array, "y": np.zeros(60)}, pd.Series(paths)):
        torch.testing.assert_close(model.predict_proba(form), wanted)
    torch.testing.assert_close(model(tensor.float()), wanted, atol=1e-4, rtol=0)
    table = model.predict_table(photos)
    assert list(table.predicted) == [file.split("/")[0] for file in table.file]
    assert model.score == 1 and model.description.trained_on == 60


def test_a_signal_gets_one_answer_whatever_it_is_loaded_with(sounds):
    model, quiet = fitted(sounds), sorted(sounds.glob("a/*"))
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
    model, signals = fitted(sounds), tones(2, 2000)[0]
    soundfile.write(
        path := tmp_path / "long.wav", np.r_[0.02 * signals[0], 0.22 * signals[1]], 1000
    )
    table = model.predict_table([path, sounds / "a/0.wav"])
    windows = table.dropna()
    assert (windows.start.min(), windows.end.max(), len(table) - len(windows)) == (0, 4000, 1)
    assert set(windows.query("end < 2000").predicted) == {"a"}
    assert set(windows.query("start > 2000").predicted) == {"b"}


def test_a_wrong_sample_gets_one_message(photos, sounds, tmp_path):
    sees, hears = (fitted(folder) for folder in (photos, sounds))
    soundfile.write(tmp_path / "slow.wav", np.zeros(200), 500)
    soundfile.write(tmp_path / "stereo.wav", tones(2, 400)[0].T / 9, 1000)
    (tmp_path / "cut.png").write_bytes((photos / "dark/0.png").read_bytes()[:200])
    for model, sample, message in (
        (sees, sounds / "a/0.wav", "is one signal, but the model was fitted on images"),
        (sees, noise(2, (20, 16, 5)), "has 5 channels"),
        (sees, noise(2, (20, 16, 3)) / 255, "units of its training files"),
        (sees, tmp_path / "cut.png", "Cannot read"),
        (sees, tmp_path / "absent", "There is no file"),
        (sees, [], "no sample"),
        (hears, tmp_path / "slow.wav", "500 Hz, but the model was fitted at 1,000 Hz"),
        (hears, tmp_path / "stereo.wav", "has 2 channels"),
        (hears, tones(2, 400)[0].T / 9, "has 2 channels"),
        (hears, tones(2, 20)[0] / 9, "only 20 values"),
        (hears, tones(2, 400)[0] / 1e5, "units of its training"),
        (hears, soundfile.read(sounds / "b/1.wav", dtype="int16")[0], "units of its training"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict(sample)


def test_a_saved_model_answers_alike_in_a_new_process_without_its_data(sounds, tmp_path):
    model, signals = fitted(sounds), tones(6, 380)[0] / 12
    model.save(tmp_path / "m"), np.save(tmp_path / "x.npy", signals)
    sounds.rename(tmp_path / "gone")
    code = "import locascope as l; print(l.load_model('m').predict_proba('x.npy').tolist())"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    wanted = model.predict_proba(signals)
    assert eval(said) == wanted.tolist()
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model).to("cpu")):
        assert torch.equal(twin.predict_proba(signals), wanted)


def test_a_bad_model_file_gets_one_message_and_a_good_one_is_kept(photos, tmp_path):
    model = fitted(photos)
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
    chances, flags = ["p_=light", "p_dark"], ["familiar", "to_label", "problem"]
    assert list(table) == ["file", "predicted", "probability", *chances, *flags]
    assert set(table.predicted) == {"dark", "'=light"}
    assert command("predict", "model.safetensors", "photos", "--table", "said.csv").exit_code == 2
    audit = locascope.audit("model.safetensors", photos, scrambles="none")
    assert (audit.metric, audit.scores["tree"]["none"]) == ("accuracy", 1)
    photos.rename("moved")
    assert "Say where it is with --data" in command("fit", "out", "--overwrite").stderr
    assert command("fit", "out", "--overwrite", "--data", "moved").exit_code == 0


def test_the_scores_come_true_where_the_shortcut_is_gone():
    verdict, world = probed(confounded(2400, 0.95), steps=1), confounded(3000, 0.5, seed=1)
    adjusted, ordinary = verdict.fit(small=True), verdict.fit(small=True, adjust_for="none")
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


def test_probabilities_hold_for_the_shares_of_training_or_for_those_that_are_stated():
    random, labels = np.random.default_rng(0), (np.arange(4600) % 8 == 0).astype(int)
    levels = random.normal(0, 10, 4600) + 15 * labels
    images = (random.normal(120, 10, (4600, 8, 8)) + levels[:, None, None]).astype(np.uint8)
    model, new, truth = fitted((images[:600], labels[:600])), images[600:], labels[600:]
    assert model.predict_proba(new)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.025)
    even = np.r_[np.flatnonzero(truth), np.flatnonzero(truth == 0)[: truth.sum()]]
    stated = model.predict_proba(new[even], prevalence={"1": 0.5})[:, 1]
    assert (
        stated.mean() == pytest.approx(0.5, abs=0.05)
        and model.predict_proba(new[even])[:, 1].mean() < 0.4
    )
    with pytest.raises(InputError, match="add up to 1.20"):
        model.predict_proba(new, prevalence={"0": 0.6, "1": 0.6})
    sensitive = fitted((images[:600], labels[:600]), sensitivity={"1": 0.95})
    said, (point,) = sensitive.predict(new).numpy(), sensitive.description.operating_points
    assert said[truth == 1].mean() > 0.9 > model.predict(new).numpy()[truth == 1].mean()
    assert (
        point.specificity.interval[0] < 1 - said[truth == 0].mean() < point.specificity.interval[1]
    )


def test_a_callers_autocast_changes_no_answer(photos):
    model = fitted(photos)
    with torch.autocast("cpu", torch.bfloat16):
        within = model.predict_table(photos), model.explain(photos / "dark/0.png")
    assert within[0].equals(model.predict_table(photos))
    assert torch.equal(within[1], model.explain(photos / "dark/0.png"))


def test_inputs_are_taken_a_few_at_a_time(photos, monkeypatch):
    model, taken, seen = fitted(photos), [], []
    extract = model.features
    monkeypatch.setattr(model, "features", lambda few: seen.append(len(taken)) or extract(few))
    model.predict(taken.append(1) or pixels for pixels in noise(2000, (20, 16, 3)))
    assert len(taken) == 2000 and np.diff([0, *seen]).max() < 200


@pytest.mark.parametrize("size", [(48, 64), (200,), (12, 16, 14)])
def test_a_planted_mark_lies_in_the_strongest_region_of_the_explanation(size):
    random, sides = np.random.default_rng(0), np.array(size)
    samples, marks = random.normal(size=(180, *size)).astype(np.float32), []
    for sample in samples[1::2]:
        corner = random.integers(
            0, sides - (extent := np.maximum(sides // (12 if len(size) == 1 else 7), 3)) + 1
        )
        marks.append(tuple(map(slice, corner, corner + extent)))
        sample[marks[-1]] += 5
    model, hits = fitted((samples[:140], np.arange(140) % 2), axes=len(size)), 0
    for sample, mark in zip(samples[141::2], marks[70:], strict=True):
        weights = model.explain(sample)
        assert weights.shape == size
        is_strongest = weights >= weights.flatten().quantile(0.95)
        hits += bool(is_strongest[mark].float().mean() > 0.3)
    assert hits >= 18
    with pytest.raises(InputError, match="one sample"):
        model.explain(samples[:2])
