"""Whatever form a sample comes in, it gets the right answer or a refusal, in a row of its own."""

import zipfile

import h5py
import nibabel
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.io
import SimpleITK
import soundfile
import tifffile
import torch
from helpers import noise, parquet_bytes, save_image, scenes, table_of, tones
from models import fitted, rhythm, write_edf, write_steps

import locascope
from locascope import InputError
from locascope.loading import open_dataset

pytestmark = pytest.mark.usefixtures("server")
NAMES = ["C3", "Cz", "C4"]


def own_path(model, data, **load):
    """Return the ids, and the probabilities of the samples as fitting read them."""
    with open_dataset(data, load) as dataset:
        pipeline = model.description.pipeline
        samples = dataset.read(np.arange(len(dataset)), pipeline.shape, pipeline.fit)
        return list(dataset.ids), model.head.answers(model.outputs(model.features(samples)))


def spread(values, names):
    headings = [f"{name}_{step}" for name in names for step in range(values.shape[1])]
    return pd.DataFrame(values.transpose(0, 2, 1).reshape(len(values), -1), columns=headings)


def each(write, suffix):
    def written(folder, batch, names, rate, unit):
        folder.mkdir()
        for row, values in enumerate(batch):
            write(folder / f"{row}{suffix}", values, names, rate, unit)
        return folder

    return written


def one(write, name):
    def written(folder, batch, names, rate, unit):
        folder.mkdir()
        write(folder / name, batch, names)
        return folder / name

    return written


def write_hdf5(path, batch, names):
    with h5py.File(path, "w") as file:
        file["signals"], file["channels"] = batch, names


def write_ts(path, batch, names):
    lines = (":".join(",".join(map(str, channel)) for channel in values.T) for values in batch)
    path.write_text("@classLabel false\n@data\n" + "\n".join(lines))


def write_wfdb(path, values, names, rate, unit):
    gain = 30_000 / np.abs(values).max()
    (values * gain).round().astype("<i2").tofile(path.with_suffix(".dat"))
    lines = [f"{path.stem}.dat 16 {gain:f}/{unit} 16 0 0 0 0 {name}" for name in names]
    path.write_text("\n".join([f"{path.stem} {len(names)} {rate} {len(values)}", *lines, ""]))


# Each way to write a batch of signals, and which of names, rate and units it can state.
SIGNAL_FORMS = {
    "EDF": (each(write_edf, ".edf"), "nru"),
    "WFDB": (each(write_wfdb, ".hea"), "nru"),
    "steps": (
        each(lambda p, x, n, r, u: write_steps(p, x, [f"{c} [{u}]" for c in n], r), ".csv"),
        "nru",
    ),
    "bare steps": (each(lambda p, x, n, r, u: write_steps(p, x, n, r), ".csv"), "nr"),
    "MATLAB": (
        each(
            lambda p, x, n, r, u: scipy.io.savemat(p, {**dict(zip(n, x.T, strict=True)), "fs": r}),
            ".mat",
        ),
        "nr",
    ),
    "npy files": (each(lambda p, x, *_: np.save(p, x), ".npy"), ""),
    "npy": (one(lambda p, x, n: np.save(p, x.transpose(0, 2, 1)), "new.npy"), ""),
    "npz": (one(lambda p, x, n: np.savez(p, x=x, channels=n), "new.npz"), "n"),
    "MATLAB, samples last": (one(lambda p, x, n: scipy.io.savemat(p, {"x": x.T}), "new.mat"), ""),
    "HDF5": (one(write_hdf5, "new.h5"), "n"),
    "ts": (one(write_ts, "new.ts"), ""),
    "rows": (one(lambda p, x, n: spread(x, n).to_csv(p, index=False), "new.csv"), "n"),
    "Parquet": (one(lambda p, x, n: spread(x, n).to_parquet(p), "new.parquet"), "n"),
    "DataFrame": (lambda folder, x, n, *_: spread(x, n), "n"),
    "cells": (
        lambda folder, x, n, *_: pd.DataFrame({c: list(x[..., k]) for k, c in enumerate(n)}),
        "n",
    ),
    "dict": (lambda folder, x, n, *_: {"signals": x, "channels": n}, "n"),
    "tensor": (lambda folder, x, *_: torch.tensor(x).mT, ""),
    "list": (lambda folder, x, *_: list(x), ""),
}


@pytest.fixture
def eeg(tmp_path):
    for row in range(12):
        write_edf(
            tmp_path / "eeg" / "ab"[row % 2] / f"{row}.edf", rhythm(row % 2, row, seconds=16), NAMES
        )
    return tmp_path / "eeg"


def test_every_form_of_a_signal_gets_the_same_answers_or_a_refusal(eeg, tmp_path):
    model, random = fitted(eeg), np.random.default_rng(0)
    ids, own = own_path(model, eeg)
    table = model.predict_table(eeg)
    assert [f"{r.file}@{r.start}-{r.end}" for r in table.itertuples()] == ids
    torch.testing.assert_close(model.predict_proba(eeg), own, atol=1e-4, rtol=0)
    wanted = model.predict_proba([rhythm(row % 2, 50 + row) for row in range(4)]).numpy()
    assert list(wanted.argmax(1)) == [0, 1, 0, 1]
    for form, (write, states) in SIGNAL_FORMS.items():
        for trial in range(5):
            # Channels without names cannot be told apart, so those keep their order.
            order = random.permutation(3) if "n" in states else np.arange(3)
            names = [random.choice([str.lower, str.upper, str])(NAMES[place]) for place in order]
            rate, (unit, factor) = 100, ("uV", 1)
            if trial in (1, 2):
                rate = (int(random.choice([128, 250, 400])), 50)[trial - 1]
            if trial == 3:
                unit, factor = [("mV", 1e-3), ("V", 1e-6), ("nV", 1e3)][random.integers(3)]
            if trial == 4:
                names[0] = "ECG"
            if (trial == 1 and "r" not in states) or (trial == 4 and "n" not in states):
                continue
            batch = np.stack([rhythm(row % 2, 50 + row, rate)[:, order] for row in range(4)])
            data = write(tmp_path / f"{form} {trial}", factor * batch, names, rate, unit)
            must_answer = trial < 2 or (trial == 3 and "u" in states)
            try:
                table = model.predict_table(data)
            except InputError:
                assert not must_answer, (form, trial)
                continue
            assert set(table.problem == "") == {must_answer}, (form, trial)
            if must_answer:
                assert np.abs(table[["p_a", "p_b"]] - wanted).max(axis=None) < 0.03, (form, trial)
    fast = rhythm(1, 51, 250)
    assert np.abs(model.predict_proba(fast, rate=250).numpy() - wanted[1]).max() < 0.03


def test_every_form_of_a_picture_gets_the_same_answers_or_a_refusal(tmp_path):
    images, labels = noise(66, (16, 16, 3)) // 2, np.arange(66) % 2
    images[1::2, :, :, 0] += 12
    model, new = fitted((images[:60], labels[:60])), images[60:]
    wanted, smooth = model.predict_proba(new), np.stack(scenes(6, side=16))
    for suffix in ("png", "bmp", "tif", "ppm"):
        for row, pixels in enumerate(new):
            save_image(tmp_path / suffix / f"{row}.{suffix}", pixels)
    with zipfile.ZipFile(tmp_path / "new.zip", "w") as packed:
        for path in sorted(tmp_path.glob("png/*")):
            packed.write(path, path.name)
    np.savez(tmp_path / "new.npz", x_test=new), np.save(tmp_path / "new.npy", new)
    scipy.io.savemat(tmp_path / "new.mat", {"images": np.moveaxis(new, 0, -1)})
    (tmp_path / "hub").mkdir()
    (tmp_path / "hub/test.parquet").write_bytes(parquet_bytes(new, [-1] * 6, ["a", "b"]))
    (tmp_path / "list.txt").write_text("".join(f"png/{row}.png\n" for row in range(6)))
    pd.DataFrame({"id": range(6), "site": "A"}).to_csv(tmp_path / "bmp/ids.csv", index=False)
    names = (
        "png bmp tif ppm new.zip new.npz new.npy new.mat hub hub/test.parquet list.txt bmp/ids.csv"
    )
    forms = [tmp_path / name for name in names.split()]
    forms += [pd.DataFrame({"image": list(new)}), new.astype(float), new.astype(np.int64)]
    for form in forms:
        torch.testing.assert_close(model.predict_proba(form), wanted, msg=str(form))
    flat = pd.DataFrame(smooth.reshape(6, -1)).add_prefix("pixel")
    flat.to_csv(tmp_path / "flat.csv", index=False)
    cell = pd.DataFrame({"pixels": [" ".join(map(str, row)) for row in flat.to_numpy()]})
    cell.to_csv(tmp_path / "cell.csv", index=False)
    for form in (flat, flat.to_numpy(), tmp_path / "flat.csv", tmp_path / "cell.csv"):
        torch.testing.assert_close(model.predict_proba(form), model.predict_proba(smooth))
    for scaled in (
        new / 255,
        new / 127.5 - 1,
        (new / 255 - 0.13) / 0.31,
        new * np.uint16(257),
        new > 60,
    ):
        assert model.predict_table(scaled).problem.str.contains("units of its training").all()


@pytest.mark.parametrize("side", [32, 100])
def test_a_large_jpeg_is_decoded_as_fitting_decoded_it(tmp_path, side):
    for row, picture in enumerate(scenes(16, side=560)):
        grain = noise(1, (560, 560, 3), row)[0] // (4 + 4 * (row % 2))
        save_image(tmp_path / "d" / "ab"[row % 2] / f"{row}.jpg", np.asarray(picture) // 2 + grain)
    verdict = locascope.probe(tmp_path / "d", steps=1, size=side, backbone=None)
    model = verdict.fit(small=True)
    assert 0 < model.schema.decoded_side <= 280 or model.description.pipeline.fit != "resize"
    assert torch.equal(model.predict_proba(tmp_path / "d"), own_path(model, tmp_path / "d")[1])


def test_deep_values_are_refused_in_other_units_even_in_one_channel():
    random, labels = np.random.default_rng(0), np.arange(80) % 2
    images = random.normal(1000, 50, (80, 12, 12)) + 40 * labels[:, None, None]
    model = fitted((images, labels))
    assert model.predict(images).tolist() == list(labels)
    for wrong in (images / 1000, images - 1000, images * 3, (images / 8).astype(np.uint8)):
        assert model.predict_table(wrong).problem.str.contains("units of its training").all()
    signals = np.stack([rhythm(label, row) for row, label in enumerate(labels)])
    model = fitted((signals, labels))
    for factor in (9.81, 0.01):
        assert (
            model.predict_table(signals * [1, factor, 1]).problem.str.contains("channel 2")
        ).all()


def test_colour_is_turned_to_grey_for_a_model_of_grey():
    pictures = scenes(40, side=16)
    grey = np.stack([picture.convert("L") for picture in pictures])
    model = fitted((grey, grey.mean((1, 2)) > np.median(grey.mean((1, 2)))))
    assert (model.predict_proba(pictures) - model.predict_proba(grey)).abs().max() < 0.02


def test_bands_and_columns_are_found_by_name(tmp_path):
    def bands(path, pixels, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        about = {"axes": "CYX", "Channel": {"Name": names}}
        tifffile.imwrite(path, pixels, ome=True, metadata=about, photometric="minisblack")
        return path

    images = noise(40, (2, 12, 12)).astype(np.uint16)
    images[1::2, 0] += 60
    for row, pixels in enumerate(images):
        bands(tmp_path / "d" / "ab"[row % 2] / f"{row}.tif", pixels, ["DAPI", "GFP"])
    model = fitted(tmp_path / "d")
    swapped = bands(tmp_path / "swapped.tif", images[1, ::-1], ["gfp", "dapi"])
    assert torch.equal(model.predict_proba(swapped), model.predict_proba(tmp_path / "d/b/1.tif"))
    with pytest.raises(
        InputError, match="channels DAPI, RFP, but the model was fitted on DAPI, GFP"
    ):
        model.predict(bands(tmp_path / "other.tif", images[1], ["DAPI", "RFP"]))

    signals, labels = tones(60, 20)
    table = pd.DataFrame(signals, columns=[f"mean_{letter}" for letter in "abcdefghijklmnopqrst"])
    model = fitted(table.assign(label=labels))
    shuffled = table.iloc[:1, ::-1].assign(weight=3.5)
    torch.testing.assert_close(model.predict_proba(shuffled), model.predict_proba(signals[:1]))
    with pytest.raises(InputError, match="lacks mean_c"):
        model.predict(table.drop(columns="mean_c").assign(weight=3.5))


def test_a_scans_array_needs_its_orientation(tmp_path):
    volumes, labels = np.random.default_rng(0).normal(100, 10, (40, 10, 12, 14)), np.arange(40) % 2
    for volume, label in zip(volumes, labels, strict=True):
        volume[slice(3) if label else slice(-3, None), :6, :5] += 60
    affine = np.array([[0, -1, 0, 0], [0, 0, 1, 0], [-1, 0, 0, 0], [0, 0, 0, 1.0]])
    paths = [tmp_path / "d" / "ab"[label] / f"{row}.nii" for row, label in enumerate(labels)]
    for path, volume in zip(paths, volumes, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(volume.astype(np.float32), affine), path)
    model, codes = fitted(tmp_path / "d"), "".join(nibabel.aff2axcodes(affine))
    wanted = model.predict_proba(paths[:6])
    assert wanted.argmax(1).tolist() == [0, 1] * 3
    with pytest.raises(InputError, match="states no orientation"):
        model.predict(volumes[:6])
    with pytest.raises(InputError, match="a letter for each axis"):
        model.predict(volumes[:6], orientation="LRS")
    session = onnxruntime.InferenceSession(model.export(tmp_path / "m.onnx"))
    from_itk = np.stack([SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(p)) for p in paths[:6]])
    for arrays, letters in ((volumes[:6], codes), (from_itk, codes[::-1])):
        torch.testing.assert_close(model.predict_proba(arrays, orientation=letters), wanted)
        given = {"samples": np.float32(arrays[:, None]), "orientation": np.array(list(letters))}
        assert np.abs(session.run(None, given)[0] - wanted.numpy()).max() < 0.01
    with pytest.raises(ValueError, match="orientation"):
        session.run(None, {"samples": given["samples"]})
    assert (
        model.explain(paths[1]).shape
        == model.explain(volumes[1], orientation=codes).shape
        == (10, 12, 14)
    )
    loaded = locascope.load_data(tmp_path / "d", None)
    assert torch.equal(model.predict(loaded.test), loaded.test.labels)
    audit = locascope.audit(tmp_path / "m.onnx", tmp_path / "d", scrambles="none")
    assert audit.scores["tree"]["none"] == 1
    with pytest.raises(InputError, match="arrays of an unknown orientation"):
        fitted((volumes, labels), axes=3).predict(paths[0])


def test_a_model_of_events_answers_for_events_or_not_at_all(tmp_path):
    random, around = np.random.default_rng(0), np.arange(-50, 50)
    for row in range(6):
        values, labels = random.normal(0, 3, (4000, 1)), random.integers(0, 2, 18)
        onsets = (np.arange(1, 19) * 2 + random.uniform(0, 0.9, 18)).round(2)
        for onset, label in zip(onsets, labels, strict=True):
            values[round(100 * onset) + around, 0] += 20 * np.exp(
                -(((around + 20 - 40 * label) / 5) ** 2)
            )
        events = list(zip(onsets, np.array(["early", "late"])[labels], strict=True))
        write_edf(tmp_path / "d" / f"{row}.edf", values, ["Cz"], events=events)
    model = fitted(tmp_path / "d")
    torch.testing.assert_close(
        model.predict_proba(tmp_path / "d"), own_path(model, tmp_path / "d")[1]
    )
    unnamed = write_edf(
        tmp_path / "new.edf", values, ["Cz"], events=[(onset, "?") for onset in onsets]
    )
    bare = write_edf(tmp_path / "bare.edf", values, ["Cz"])
    pd.DataFrame({"file": bare.name, "onset": onsets, "duration": 0}).to_csv(
        tmp_path / "t.csv", index=False
    )
    assert (
        model.predict(unnamed).tolist()
        == model.predict(tmp_path / "t.csv").tolist()
        == list(labels)
    )
    with pytest.raises(InputError, match="marks no events"):
        model.predict(bare)
    (
        write_edf(tmp_path / "whole/early/0.edf", values, ["Cz"]),
        write_edf(tmp_path / "whole/late/1.edf", -values, ["Cz"]),
    )
    with pytest.raises(InputError, match="Label each event"):
        locascope.evaluate(model, tmp_path / "whole")


def test_tables_of_stretches_and_of_channels_are_predicted_without_their_labels(tmp_path):
    rows = [(f"r{row}.csv", 6 * n, 6 * n + 6, n % 2) for row in range(6) for n in range(4)]
    for row in range(6):
        values = np.concatenate([rhythm(n % 2, 9 * row + n, seconds=6) for n in range(4)])
        write_steps(tmp_path / "d" / f"r{row}.csv", values, NAMES)
    table = pd.DataFrame(rows, columns=["file", "start_s", "end_s", "label"])
    table.to_csv(tmp_path / "d/labels.csv", index=False)
    model = fitted(tmp_path / "d")
    table.drop(columns="label")[::-1].to_csv(tmp_path / "d/new.csv", index=False)
    assert model.predict(tmp_path / "d").tolist() == list(table.label.repeat(3))
    assert model.predict(tmp_path / "d/new.csv").tolist() == list(table.label[::-1].repeat(3))

    signals, labels = tones(60, 40)
    both = np.stack([signals, signals[::-1]], 1).reshape(120, 40)
    table = table_of(both, id=np.arange(120) // 2, channel=["a", "b"] * 60)
    model = fitted(table.assign(label=labels.repeat(2)))
    assert model.predict(table.iloc[np.arange(120) ^ 1]).tolist() == list(labels)


def test_nothing_of_a_long_clip_goes_unheard(tmp_path):
    def clip(path, length, call_at, seed):
        path.parent.mkdir(parents=True, exist_ok=True)
        values = np.random.default_rng(seed).normal(0, 0.02, length)
        if call_at is not None:
            values[call_at:][:100] += 0.3 * np.sin(np.arange(100))
        soundfile.write(path, values, 1000)
        return path

    for row in range(60):
        length = 3200 if row < 2 else 400
        clip(
            tmp_path / "d" / "ab"[row % 2] / f"{row}.wav",
            length,
            length // 2 - 190 + 4 * row if row % 2 else None,
            row,
        )
    model = fitted(tmp_path / "d")
    for length in (700, 2400, 4000):
        table = model.predict_table(clip(tmp_path / "new.wav", length, 10, 99))
        assert (
            table.predicted[0] == "b"
            and set(table.predicted[1:]) == {"a"}
            and table.end.max() == length
        )


def test_every_input_has_its_row_and_the_others_go_on(eeg, command, tmp_path):
    model, new = fitted(eeg), tmp_path / "new"
    write_edf(new / "1.edf", rhythm(0, 90), NAMES), write_steps(new / "2.csv", rhythm(1, 91), NAMES)
    write_edf(new / "3.edf", rhythm(0, 92, seconds=20), ["C3", "Cz", "ECG"])
    write_steps(new / "4.csv", rhythm(0, 93, seconds=0.4), NAMES)
    write_edf(new / "5.edf", rhythm(0, 94), NAMES, unit="degC")
    (new / "6.csv").touch(), (new / "7.edf").write_bytes((new / "1.edf").read_bytes()[:1500])
    write_steps(new / "labels_10.csv", rhythm(1, 95), NAMES), (new / "README.txt").write_text("Hi")
    table = model.predict_table(new)
    assert list(table.file) == [
        "1.edf",
        "2.csv",
        "3.edf",
        "4.csv",
        "5.edf",
        "6.csv",
        "7.edf",
        "labels_10.csv",
    ]
    assert list(table.predicted.fillna("")) == ["a", "b", "", "", "", "", "", "b"]
    causes = "ECG, but", "only 40 values", "is in degC", "is empty", "cut short"
    assert all(cause in said for cause, said in zip(causes, table.problem[2:7], strict=True))
    for refusing in (model.predict, model.predict_proba):
        with pytest.raises(InputError, match="3.edf has the channels .* 4 more"):
            refusing(new)
    listed = model.predict_table([new / "1.edf", "x" * 300, new / "1.edf", object(), new / "2.csv"])
    assert list(listed.problem == "") == [True, False, True, False, True]
    model.save("m.safetensors")
    done = command("predict", "m.safetensors", "new", "--table", "t.csv")
    assert done.exit_code == 1 and "3 answers to t.csv. 5 of the 8" in done.stdout.splitlines()[-1]
    assert len(pd.read_csv("t.csv")) == 8
    done = command("predict", "m.safetensors", "new/6.csv")
    assert done.exit_code == 1 and "0 answers" in done.stdout.splitlines()[-1]


def test_blank_and_faulty_rows_and_masks_keep_their_places(tmp_path):
    signals, labels = tones(66, 32)
    model, rows = (
        fitted(table_of(signals[:60], label=labels[:60])),
        table_of(signals[60:]).astype(object),
    )
    rows.iloc[1], rows.iloc[3, 7] = np.nan, "oops"
    rows.to_csv(tmp_path / "new.csv", index=False)
    for data in (tmp_path / "new.csv", rows):
        table = model.predict_table(data)
        assert list(table.predicted.fillna("")) == ["0", "", "0", "", "0", "1"]
        assert "'oops' in column t7" in table.problem[3] and table.file[5].endswith("[5]")
    np.savetxt(tmp_path / "bare.csv", signals[60:], delimiter=",")
    np.savetxt(tmp_path / "labelled.csv", np.c_[labels[60:], signals[60:]], delimiter=",")
    np.savetxt(tmp_path / "one class.csv", np.c_[np.ones(6), signals[60:]], delimiter=",")
    for name in ("bare.csv", "labelled.csv"):
        assert model.predict(tmp_path / name).tolist() == list(labels[60:])
    with pytest.raises(InputError, match="33 columns"):
        model.predict(tmp_path / "one class.csv")

    model, mask = (
        fitted((noise(40, (16, 16, 3)), np.arange(40) % 2)),
        np.pad(np.full((8, 8), 255, np.uint8), 12),
    )
    for name, pixels in zip(
        ("anna", "anna_mask", "scan", "scan_mask"), [*noise(3), mask], strict=True
    ):
        save_image(tmp_path / "photos" / f"{name}.png", pixels)
    table = model.predict_table(tmp_path / "photos")
    assert list(table.problem == "") == [True, True, True, False] and "mask" in table.problem[3]


def test_a_model_of_clips_of_many_lengths_answers_for_a_somewhat_shorter_one(tmp_path):
    signals, labels = tones(41, 1500)
    for row in range(40):
        (folder := tmp_path / "clips" / "ab"[labels[row]]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{row}.wav", signals[row, : 1000 + 12 * row] / 4, 1000)
    table = fitted(tmp_path / "clips").predict_table([signals[40, :n] / 4 for n in (600, 400)])
    assert table.predicted[0] == "a" and "far shorter" in table.problem[1]


@pytest.mark.parametrize("is_sorted", [True, False])
def test_a_narrow_table_is_features_if_that_is_said(is_sorted, tmp_path):
    labels = np.arange(120) // 60 if is_sorted else np.arange(120) % 2
    values = np.random.default_rng(0).normal(size=(120, 4))
    values[:, 2] += 9 * labels
    table = pd.DataFrame(values, columns=["length", "width", "weight", "depth"])
    table.assign(label=labels).to_csv(tmp_path / "old.csv", index=False)
    (tmp_path / "new").mkdir()
    table.iloc[:, ::-1].to_csv(tmp_path / "new/rows.csv", index=False)
    with pytest.raises(InputError, match="say --axes 0"):
        locascope.load_data(tmp_path / "old.csv")
    model = fitted(tmp_path / "old.csv", axes=0)
    for new in ("new/rows.csv", "new"):
        assert model.predict(tmp_path / new).tolist() == labels.tolist()


def test_a_recording_with_one_stretch_of_each_class_is_still_a_recording(tmp_path):
    labels = np.arange(9000) // 4500
    waves = np.sin(np.arange(9000) / (5 + 9 * labels))[:, None]
    values = waves + np.random.default_rng(0).normal(0, 0.3, (9000, 3))
    table = pd.DataFrame(values, columns=["ax", "ay", "az"]).assign(label=labels)
    table.to_csv(tmp_path / "walk.csv", index=False)
    assert locascope.load_data(tmp_path / "walk.csv").train.images.shape[1:] == (3, 2048)


def test_a_unit_may_be_spelt_otherwise_but_time_may_not_run_backwards(tmp_path):
    def write(path, row, unit="m/s^2", step=1):
        path.parent.mkdir(parents=True, exist_ok=True)
        values = tones(12, 400)[0][row].round(3)
        table = pd.DataFrame({"time": np.arange(400) / 100, f"acc ({unit})": values})
        table[::step].to_csv(path, index=False)
        return path

    for row in range(12):
        write(tmp_path / "old" / "ab"[row % 2] / f"{row}.csv", row)
    model = fitted(tmp_path / "old")
    wanted = model.predict_proba(write(tmp_path / "same.csv", 1))
    for number, unit in enumerate(["m/s2", "m/s\u00b2"]):
        assert model.predict_proba(write(tmp_path / f"{number}.csv", 1, unit)).equal(wanted)
    with pytest.raises(InputError, match="backwards in time"):
        model.predict(write(tmp_path / "backwards.csv", 1, step=-1))
    write(tmp_path / "old/a/backwards.csv", 0, step=-1)
    with pytest.raises(InputError, match=r"backwards\.csv.*backwards in time"):
        locascope.load_data(tmp_path / "old")
