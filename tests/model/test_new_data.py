"""From a batch of another source to its score, and to a model that knows it."""

import json
import shutil
from math import comb

import nibabel
import numpy as np
import pandas as pd
import pytest
from helpers import noise, probed, save_image, scenes, tones
from models import fitted, rhythm, write_edf, write_steps

import locascope
from locascope import InputError
from locascope.model.estimating import accuracy_interval
from locascope.model.labelled import Draw

pytestmark = pytest.mark.usefixtures("server", "no_figures")


@pytest.fixture(autouse=True)
def no_curves(monkeypatch):
    """Drawing them takes longer than all else here. The test in the browser has them."""
    monkeypatch.setattr("locascope.reporting.assessment._figure", lambda assessment: "")


def shades(folder, count, seed=0, lift=0):
    """Write pictures whose red tells the class. A `lift` makes the pale ones seem red."""
    labels = np.array(["pale", "red"])[np.arange(count) % 2]
    for row, pixels in enumerate(noise(count, (12, 12, 3), seed) // 3):
        pixels += np.uint8([40 * (row % 2) + lift, lift, 0])
        save_image(folder / (labels[row] if folder.name == "old" else "") / f"{row}.png", pixels)
    return {f"{row}.png": label for row, label in enumerate(labels)}


def labelled(table, truth, rows=None):
    rows = table.to_label == "yes" if rows is None else rows
    return table.assign(label=table.file.map(truth).where(rows, ""))


def test_the_whole_loop_by_its_commands(command, tmp_path):
    shades(tmp_path / "old", 80), shades(tmp_path / "same", 60, seed=1)
    truth = shades(tmp_path / "new", 200, seed=2, lift=60)
    probed("old", "run", steps=1), command("fit", "run")
    said = " ".join(
        command("predict", "model.safetensors", "same", "--table", "s.csv").stdout.split()
    )
    assert "is like the training data" in said and "should apply" in said
    done = command("predict", "model.safetensors", "new", "--table", "t.csv", "-o", "said")
    assert "unlike the training data" in done.stdout and "does not apply" in " ".join(
        done.stdout.split()
    )
    assert not json.loads((tmp_path / "said/prediction.json").read_text())["is_like_training"]
    table = labelled(pd.read_csv("t.csv", keep_default_na=False), truth)
    table.to_csv("labelled.csv", index=False, sep=";")  # As a spreadsheet may save it.
    true = (table.predicted == table.file.map(truth)).mean()

    def following(output):
        return next(line for line in output.splitlines() if line.startswith("  locascope")).split()[
            1:
        ]

    found = json.loads(command(*following(done.stdout), "--json").stdout)
    assert (found["metric"], found["batch_size"], found["labels_to_halve"]) == ("accuracy", 200, 60)
    assert (
        found["interval"][0] < true < found["interval"][1] < 0.8
        and np.sum(found["confusion"]) == 40
    )
    added = command(*following(command(*following(done.stdout)).stdout))
    assert "the added data (accuracy, 40 samples)" in added.stdout
    pd.DataFrame(truth.items(), columns=["file", "label"]).to_csv("all.csv", index=False)
    after = locascope.evaluate("model-added.safetensors", "new", labels="all.csv")
    assert after.score > 0.95 and after.score_details["tested"] == 160
    assert locascope.evaluate("model.safetensors", "new", labels="all.csv").accuracy == true
    assert locascope.load_model("model-added.safetensors").predict("same").tolist() == [0, 1] * 30


def test_a_second_source_is_added_beside_the_first(command, tmp_path):
    shades(tmp_path / "old", 60)
    probed("old", "run", steps=1)
    for seed, (name, lift) in enumerate([("b", 60), ("c", 125)], 1):
        truth = shades(tmp_path / name, 30, seed, lift)
        pd.DataFrame(truth.items(), columns=["file", "label"]).to_csv(f"{name}.csv", index=False)
    shades(tmp_path / "d/old", 10, seed=3)
    first = locascope.Verdict.load("run").fit(add="b", add_labels="b.csv")
    wrong = pd.read_csv("c.csv").assign(label=["red", "pale"] * 15)
    assert "keep the 30 that" in locascope.evaluate(first, "c", labels=wrong).opening.next_step.text
    sources = ["--add", "b", "--add-labels", "b.csv", "--add", "c", "--add-labels", "c.csv"]
    done = command("fit", "run", *sources, "--add", "d/old", "--add-labels", "none")
    assert "the added data (accuracy, 70 samples)" in done.stdout
    model = locascope.load_model("model.safetensors")
    assert (model.description.trained_on, model.description.added) == (130, 70)
    assert model.predict("b").tolist() == model.predict("c").tolist() == [0, 1] * 15
    with pytest.raises(InputError, match="one --add-labels for each --add"):
        locascope.Verdict.load("run").fit(add=["b", "c", "d/old"], add_labels=["b.csv", "c.csv"])


def test_a_file_that_predict_does_not_take_is_named(command, tmp_path):
    shades(tmp_path / "old", 40), shades(tmp_path / "new", 3)
    fitted(tmp_path / "old").save("model.safetensors")
    for name in ("IMG_7", "8.cr2", "0.xml", "README.md"):
        shutil.copy("new/0.png", f"new/{name}")
    said = " ".join(command("predict", "model.safetensors", "new").stderr.split())
    assert "Passed over 2 files, as no samples of the model's kind: 8.cr2, IMG_7." in said


def test_a_batch_is_estimated_only_from_the_rows_that_were_drawn(tmp_path):
    shades(tmp_path / "old", 60)
    model, truth = fitted(tmp_path / "old"), shades(new := tmp_path / "new", 120, seed=2, lift=60)
    table = model.predict_table(new)
    is_drawn, is_right = table.to_label == "yes", table.predicted == table.file.map(truth)

    def estimate(rows):
        return locascope.evaluate(model, new, labels=labelled(table, truth, rows))

    drawn, with_easy = estimate(is_drawn), estimate(is_drawn | is_right)
    assert drawn.score == with_easy.score == is_right[
        is_drawn
    ].mean() and "your own choice" in repr(with_easy)
    assert estimate(~is_drawn & is_right).score is None
    skipping = estimate(is_drawn & is_right)
    assert skipping.interval[0] <= drawn.interval[0] < is_right.mean() < 0.8
    whole = estimate(is_drawn | True)
    assert (whole.metric, whole.batch_size, whole.accuracy) == (
        "balanced_accuracy",
        None,
        round(is_right.mean(), 4),
    )
    with pytest.raises(InputError, match="no label yet"):
        locascope.evaluate(model, new, labels=table)
    with pytest.raises(InputError, match="as `predict` was given it"):
        locascope.evaluate(model, tmp_path / "old", labels=labelled(table, truth))


@pytest.mark.parametrize("size", [41, 60, 225, 700])
def test_a_batchs_interval_holds_whatever_its_accuracy(size):
    ends = np.array([accuracy_interval(right, Draw(size, 40, 0, 0)) for right in range(41)])
    for right in range(size + 1):
        holds = (ends[:, 0] <= round(right / size, 4)) & (round(right / size, 4) <= ends[:, 1])
        draws = (comb(right, n) * comb(size - right, 40 - n) for n in np.flatnonzero(holds))
        assert sum(draws) / comb(size, 40) >= 0.95


def test_copies_of_training_are_left_out_wherever_the_run_has_moved(tmp_path, monkeypatch):
    pictures = scenes(72)
    for row, picture in enumerate(pictures):
        save_image(
            tmp_path / ("old" if row < 40 else "new") / "ab"[row % 2] / f"{row}.png", picture
        )
    save_image(tmp_path / "new/a/same.png", pictures[0])
    save_image(tmp_path / "new/b/near.jpg", pictures[1].resize((64, 64)), quality=90)
    model = fitted(tmp_path / "old", tmp_path / "run")
    assert locascope.evaluate(model, tmp_path / "new").score_details["tested"] == 32
    with pytest.raises(InputError, match="Give new data"):
        locascope.evaluate(model, tmp_path / "old")
    shutil.move(tmp_path / "run", tmp_path / "moved")
    assert "--run" in repr(locascope.evaluate(model, tmp_path / "new"))
    assert (
        locascope.evaluate(model, tmp_path / "new", run=tmp_path / "moved").score_details["tested"]
        == 32
    )
    (
        (tmp_path / "new/a").rename(tmp_path / "new/cat"),
        (tmp_path / "new/b").rename(tmp_path / "new/dog"),
    )
    with pytest.raises(InputError, match="the model knows a, b"):
        locascope.evaluate(model, tmp_path / "new")


def test_recordings_are_scored_and_added_in_the_models_channels_units_and_windows(tmp_path):
    names = ["C3", "Cz", "C4"]
    for row in range(12):
        write_edf(
            tmp_path / "old" / "ab"[row % 2] / f"{row}.edf", rhythm(row % 2, row, seconds=16), names
        )
    for row in range(9):
        values = np.c_[
            rhythm(row % 3, 50 + row, 200, seconds=13)[:, ::-1] / 1000, np.arange(2600) % 7
        ]
        path = tmp_path / "new" / ["A", "b", "c"][row % 3] / f"{row}.edf"
        write_edf(path, values, ["c4", "cz", "c3", "ECG"], 200, "mV")
    model = fitted(tmp_path / "old")
    found = locascope.evaluate(model, tmp_path / "new")
    assert [row["recall"] for row in found.by_class] == [1, 1, 0] and "does not know c" in repr(
        found
    )
    assert found.score_details["tested"] == 9 * 6
    table = model.predict_table(tmp_path / "new")
    table = labelled(table, lambda file: file[0].lower())
    found = locascope.evaluate(model, tmp_path / "new", labels=table)
    assert found.score == (table.label == table.predicted).sum() / 40 and found.batch_size == 9 * 7
    added = fitted(tmp_path / "old", add=tmp_path / "new", add_labels=table)
    assert added.classes == ["a", "b", "c"] and added.description.trained_on == 96 + 40
    assert added.predict([rhythm(label, 99) for label in range(3)]).tolist() == [0, 1, 2]
    for row in range(4):
        write_steps(
            tmp_path / "other" / "ab"[row % 2] / f"{row}.csv",
            rhythm(0, row, seconds=8),
            ["gx", "gy", "C4"],
        )
    for refusing in (
        lambda data: locascope.evaluate(model, data),
        lambda data: fitted(tmp_path / "old", add=data),
    ):
        with pytest.raises(
            InputError, match="has the channels gx, gy, C4, but the model was fitted on C3"
        ):
            refusing(tmp_path / "other")


@pytest.mark.parametrize("kind", ["tags", "number", "numbers"])
def test_tags_and_numbers_go_round_the_loop(kind, command, tmp_path):
    def written(folder, count, seed):
        levels = np.random.default_rng(seed).integers(0, 120, (count, 3), dtype=np.uint8)
        for row, pixels in enumerate(noise(count, seed=seed) // 4 + levels[:, None, None]):
            save_image(tmp_path / folder / f"{row}.png", pixels)
        columns = {
            "tags": {
                "label": ["|".join(np.array(["r", "g"])[row[:2] > 60]) or "|" for row in levels]
            },
            "number": {"label": levels[:, 0] + 0.5},
            "numbers": {"start": levels[:, 0] + 0.5, "green": levels[:, 1] + 0.5},
        }
        return pd.DataFrame({"file": [f"{row}.png" for row in range(count)], **columns[kind]})

    old, new = written("old", 100, 0), written("new", 70, 1)
    old.to_csv(tmp_path / "old.csv", index=False)
    load = {"labels": "old.csv", "label": list(old)[1:]}
    probed("old", "run", steps=1, load=load), command("fit", "run")
    assert command("predict", "model.safetensors", "new", "--table", "t.csv").exit_code == 0
    table = pd.read_csv("t.csv", keep_default_na=False)
    for name in list(new)[1:]:
        table[name] = new[name].where(table.to_label == "yes", "")
    table.to_csv("labelled.csv", index=False)
    done = command("evaluate", "model.safetensors", "new", "--labels", "labelled.csv", "-o", "out")
    found = json.loads((tmp_path / "out/evaluation.json").read_text())
    assert "On the batch of 70 images" in done.stdout and found["score"] > 0.9
    assert (
        found["score_details"]["tested"] == 40 and len(found["by_class"]) == (kind != "number") + 1
    )
    more = ["--sensitivity", "r=0.9"] if kind == "tags" else []
    done = command(
        "fit", "run", "--add", "new", "--add-labels", "labelled.csv", "--overwrite", *more
    )
    assert (
        "fitted on 140 images" in " ".join(done.stdout.split()) and "the added data" in done.stdout
    )
    assert locascope.load_model("model.safetensors").explain("new/0.png").shape == (8, 8)


def test_scans_in_another_orientation_go_round_the_loop(command, tmp_path):
    volumes = np.random.default_rng(0).normal(100, 10, (70, 10, 10, 10)).astype(np.float32)
    volumes[1::2, :3, :5, :5] += 60
    volumes[::2, -3:, :5, :5] += 60
    for row, volume in enumerate(volumes):
        way = 1 if row < 40 else -1
        (folder := tmp_path / ("old" if row < 40 else "new") / "ab"[row % 2]).mkdir(
            parents=True, exist_ok=True
        )
        nibabel.save(
            nibabel.Nifti1Image(volume[::way], np.diag([way, 1, 1, 1.0])), folder / f"{row}.nii"
        )
    probed("old", "run", steps=1), command("fit", "run")
    assert command("predict", "model.safetensors", "new", "-o", "said").exit_code == 0
    assert locascope.evaluate("model.safetensors", "new").score == 1
    arrays = volumes[40:, ::-1], np.array(list("ab") * 15)
    assert locascope.evaluate("model.safetensors", arrays, orientation="LAS").score == 1
    assert "fitted on 70 volumes" in " ".join(
        command("fit", "run", "--add", "new", "--overwrite").stdout.split()
    )


def test_data_in_memory_and_loaded_data_are_scored_and_added():
    signals, labels = tones(160, 100, noise=0.3)
    first, second = (signals[:100], labels[:100]), (1.5 * signals[100:], labels[100:])
    assert locascope.evaluate(fitted(first), second).score == 1
    loaded = locascope.load_data(first, size=50)
    model = fitted(loaded)
    assert (
        locascope.evaluate(model, locascope.load_data(second)).score
        == locascope.evaluate(model, second).score
        == 1
    )
    added = fitted(loaded, add=second)
    assert added.description.trained_on == len(loaded.train) + 60 and added.predict(
        second[0]
    ).tolist() == list(second[1])
    with pytest.raises(InputError, match="already"):
        fitted(first, add=first)
