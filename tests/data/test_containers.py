"""MATLAB, HDF5, sound and the archives of time series, against the libraries that write them."""

import edfio
import h5py
import hdf5storage
import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import wfdb
from helpers import noise, scenes
from scipy.io import savemat

from locascope import InputError, load_data
from locascope.data.decoding.decode import decode
from locascope.data.recordings.formats import open_recording

VERSIONS = {
    "5": savemat,
    "7.3": lambda path, fields: hdf5storage.savemat(str(path), fields, store_python_metadata=False),
}
LABELS = np.arange(40) % 2


def cells(values):
    return np.array(list(values), object)


def whole(data):
    return torch.cat([data.train.images, data.test.images])


def alike(data, images):
    return {x.numpy().tobytes() for x in whole(data).movedim(1, -1)} == {
        x.tobytes() for x in images
    }


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ({"labels": cells(["cat", "dog"] * 20)}, ["cat", "dog"]),
        ({"labels": "AB" * 20}, ["A", "B"]),
        ({"labels": LABELS + 1.0, "classes": cells(["cat", "dog"])}, ["cat", "dog"]),
        ({"labels": np.eye(2)[LABELS].T}, ["0", "1"]),
    ],
)
def test_matlab_keeps_its_samples_last_and_its_names_in_cells(tmp_path, version, labels, classes):
    images, patients = noise(40, (40, 40, 3)), cells(f"P{n // 4}" for n in range(40))
    VERSIONS[version](
        tmp_path / "d.mat", {"images": np.moveaxis(images, 0, -1), "patient": patients} | labels
    )
    data = load_data(tmp_path / "d.mat", None)
    assert data.classes == classes and alike(data, images)
    assert "'patient'" in " ".join(data.notes)


@pytest.mark.parametrize("axis", [0, -1])
def test_where_both_ends_fit_the_samples_are_found_by_their_content(tmp_path, axis):
    images = np.stack([picture.convert("L") for picture in scenes(40, side=40)])
    savemat(tmp_path / "d.mat", {"images": np.moveaxis(images, 0, axis), "labels": LABELS})
    assert alike(load_data(tmp_path / "d.mat", None), images)


def test_logical_images_version_4_and_a_cut_file(tmp_path):
    savemat(path := tmp_path / "d.mat", {"images": noise(40, (9, 9)) > 127, "labels": LABELS})
    assert whole(load_data(path, None)).unique().tolist() == [0, 255]
    savemat(path, {"x": np.random.default_rng(0).normal(size=(40, 50)), "y": LABELS}, format="4")
    assert load_data(path).shape == (1, 50)
    savemat(path, {"x": noise(40), "y": LABELS})
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(InputError, match="cut short"):
        load_data(path)


def test_hdf5_links_and_names_that_are_not_ascii(tmp_path):
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file["a"], file["b"] = noise(40), np.array(["Zürich".encode(), b"Bern"] * 20)
        file["images"], file["labels"], file["circle"] = (
            h5py.SoftLink("/a"),
            file["b"],
            h5py.SoftLink("/none"),
        )
    assert load_data(tmp_path / "d.h5").classes == ["Bern", "Zürich"]


def test_columns_that_were_sorted_as_text_are_read_by_their_numbers():
    table = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(40, 30)))
        .add_prefix("t")
        .assign(label=LABELS)
    )
    assert load_data(table.sort_index(axis=1)).fingerprint == load_data(table).fingerprint


def test_all_pixels_in_one_cell(tmp_path):
    images = noise(40, (6, 6, 1))
    pixels, usage = (
        [" ".join(map(str, x.ravel())) for x in images],
        ["Training"] * 30 + ["PublicTest"] * 10,
    )
    pd.DataFrame({"emotion": LABELS, "pixels": pixels, "Usage": usage}).to_csv(
        tmp_path / "f.csv", index=False
    )
    data = load_data(tmp_path / "f.csv", None)
    assert alike(data, images) and data.test.labels.tolist() == LABELS[30:].tolist()


@pytest.mark.parametrize("suffix", ["ts", "arff"])
def test_what_a_header_declares_beats_any_guess(tmp_path, suffix):
    signals, labels = np.random.default_rng(0).normal(size=(30, 20)), ["0.5", "1.5", "2.5"] * 10
    if suffix == "ts":
        head, between = ["@classLabel true 0.5 1.5 2.5"], " : "
    else:
        head = ["@relation r", *(f"@attribute att{n} numeric" for n in range(20))]
        head, between = [*head, "@attribute target {0.5,1.5,2.5}"], ","
    rows = [", ".join(map(str, x)) + between + y for x, y in zip(signals, labels, strict=True)]
    (path := tmp_path / f"d.{suffix}").write_text("\n".join([*head, "@data", *rows]))
    data = load_data(path)
    assert (data.classes, data.shape) == (labels[:3], (1, 20))


@pytest.mark.parametrize(
    ("kind", "codec"), [("WAV", "GSM610"), ("NIST", "PCM_16"), ("W64", "PCM_16")]
)
def test_all_that_libsndfile_reads_under_the_name_wav(tmp_path, kind, codec):
    tone = 0.5 * np.sin(np.arange(3200) / 5)
    soundfile.write(tmp_path / "a.wav", tone, 8000, codec, format=kind)
    assert np.corrcoef(decode(tmp_path / "a.wav").values[:3200, 0], tone)[0, 1] > 0.9


def test_a_stream_without_a_length_and_an_empty_sound_say_so(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        soundfile.write(tmp_path / name / "1.flac", np.ones(999) / 2, 8000)
    content = bytearray((tmp_path / "b/1.flac").read_bytes())
    content[22:26] = bytes(4)
    (tmp_path / "b/1.flac").write_bytes(content)
    with pytest.raises(InputError, match="states no length"):
        load_data(tmp_path)
    soundfile.write(tmp_path / "a/0.wav", np.zeros(0), 8000)
    with pytest.raises(InputError, match="holds no values"):
        load_data(tmp_path)


def as_edf(kind, signal):
    def save(path, x):
        ends = {"physical_range": (-1, 1), "physical_dimension": "mV"}
        kind([signal(own, 128, label=f"c{n}", **ends) for n, own in enumerate(x.T)]).write(path)

    return save


def as_wfdb(fmt, gain):
    def save(path, x):
        scale = {"fmt": [fmt] * 2, "adc_gain": [gain] * 2, "baseline": [17] * 2}
        wfdb.wrsamp(path.stem, 128, ["mV"] * 2, ["a", "b"], x, write_dir=path.parent, **scale)

    return save


def as_text(**options):
    def save(path, x):
        frame = pd.DataFrame({"time": np.arange(len(x)) / 128, "a": x[:, 0], "b": x[:, 1]})
        frame.to_csv(path, index=False, **options)

    return save


def as_sound(codec):
    return lambda path, x: soundfile.write(path, x, 128, codec)


RECORDINGS = {
    **{
        f"{codec}.wav": as_sound(codec)
        for codec in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")
    },
    **{f"a.{suffix}": as_sound("PCM_16") for suffix in ("flac", "aiff", "au", "caf")},
    "a.edf": as_edf(edfio.Edf, edfio.EdfSignal),
    "a.bdf": as_edf(edfio.Bdf, edfio.BdfSignal),
    "a.hea": as_wfdb("16", 20_000),
    "b.hea": as_wfdb("212", 2000),
    "a.csv": as_text(),
    "b.csv": as_text(sep=";", decimal=","),
    "a.tsv": as_text(sep="\t", encoding="utf-16"),
    "a.npy": np.save,
    "b.npy": lambda path, x: np.save(path, x.T.astype(np.float32)),
    "a.mat": lambda path, x: savemat(path, {"ecg": x.T, "fs": 128}),
    "b.mat": lambda path, x: VERSIONS["7.3"](path, {"record": {"ecg": x, "fs": 128.0}}),
    "c.mat": lambda path, x: savemat(path, {"ecg": x}, format="4"),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", RECORDINGS)
def test_a_signal_comes_back_the_same_from_every_container(tmp_path, name, seed):
    random = np.random.default_rng(seed)
    signal = random.uniform(-0.9, 0.9, (128 * random.integers(3, 9), 2))
    RECORDINGS[name](tmp_path / name, signal)
    found = open_recording(
        str(tmp_path / name), 128 if name in ("a.npy", "b.npy", "c.mat") else None
    )
    assert (found.rate, found.length) == (128, len(signal))
    assert np.abs(found.read(0, found.length) - signal).max() < 3e-4
