"""Long recordings are read as they were recorded, and cut into windows that leak nothing."""

import edfio
import numpy as np
import pandas as pd
import pytest
import soundfile
import wfdb
from helpers import probed, tones, voices
from scipy.io import savemat

import locascope
from locascope import InputError
from locascope.loading import open_dataset

pytestmark = pytest.mark.usefixtures("server", "no_figures")  # So that no backbone can be had.

RATE = 100


def write(path, values, names=("Fz", "Cz"), events=()):
    """`values` are (L, C), within -4 and 4."""
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = dict(zip(names, np.ascontiguousarray(values.T), strict=True))
    match path.suffix:
        case ".edf" | ".bdf":
            whole, one = (
                (edfio.Edf, edfio.EdfSignal)
                if path.suffix == ".edf"
                else (edfio.Bdf, edfio.BdfSignal)
            )
            signals = [
                one(own, RATE, label=name, physical_range=(-4, 4)) for name, own in columns.items()
            ]
            whole(signals, annotations=[edfio.EdfAnnotation(*event) for event in events]).write(
                path
            )
        case ".hea":
            wfdb.wrsamp(
                path.stem,
                RATE,
                ["mV"] * len(names),
                list(names),
                values,
                fmt=["16"] * len(names),
                write_dir=str(path.parent),
            )
        case ".mat":
            savemat(path, columns | {"fs": RATE})
        case ".csv":
            pd.DataFrame({"time": np.arange(len(values)) / RATE, **columns}).to_csv(
                path, index=False
            )
        case ".txt":
            table = pd.DataFrame({"time (ms)": np.arange(len(values)) * 10, **columns})
            path.write_text(
                "# Made by a logger\n" + table.to_csv(sep=";", decimal=",", index=False)
            )
        case _:
            soundfile.write(path, values, RATE, subtype="FLOAT")


def noise_of(seed, length=3200):
    return np.random.default_rng(seed).uniform(-1, 1, (length, 2))


@pytest.mark.parametrize("suffix", ["edf", "bdf", "hea", "mat", "csv", "txt", "wav"])
def test_every_format_gives_the_same_windows_and_keeps_recordings_whole(tmp_path, suffix):
    for number in range(6):
        write(tmp_path / "ab"[number % 2] / f"r{number}.{suffix}", noise_of(number))
    with open_dataset(tmp_path, {}) as dataset:
        assert (len(dataset), dataset.timing) == (96, (RATE, 200))
        (found,) = dataset.own_values([list(dataset.ids).index(f"b/r3.{suffix}@400-600")])
        assert np.abs(found - noise_of(3)[400:600]).max() < 1e-3
        assert (
            pd.Series(dataset.splits).groupby(dataset.columns["recording"]).nunique() == 1
        ).all()
        assert "6 recordings were cut into 96 windows of 2 s" in " ".join(dataset.notes)


def test_channels_go_by_name_and_the_others_are_named(tmp_path):
    for number in range(4):
        values, path = noise_of(number), tmp_path / "ab"[number % 2] / f"{number}.edf"
        write(
            path,
            *((values, ("Fz", "Cz")) if number else (values[:, [1, 0, 0]], ("Cz", "EOG", "Fz"))),
        )
    with open_dataset(tmp_path, {"window": "500ms"}) as dataset:
        (found,), order = dataset.own_values([len(dataset) - 1]), [1, 0]
        assert np.abs(found - noise_of(3)[-50:, order]).max() < 1e-3
        assert "all recordings have: EOG" in " ".join(dataset.notes)


@pytest.mark.parametrize("ends", [("0", "600", "1000"), ("0", "6", "10.0"), ("0s", "6s", "10s")])
def test_a_table_labels_stretches_and_files_csv_gives_them_back(tmp_path, ends):
    rows = []
    for number in range(6):
        write(tmp_path / "d" / f"{number}.edf", noise_of(number))
        rows += [(f"{number}.edf", *ends[:2], "rest"), (f"{number}.edf", *ends[1:], "work")]
    table = pd.DataFrame(rows, columns=["file", "start", "end", "label"])
    files = locascope.inspect(tmp_path / "d", labels=table, quick=True).files
    own = files.query("file == '2.edf'")
    assert (list(own.start), list(own.label)) == (
        [0, 200, 400, 600, 800],
        ["rest"] * 3 + ["work"] * 2,
    )
    assert locascope.inspect(tmp_path / "d", labels=files, quick=True).files.equals(files)


@pytest.mark.parametrize("form", ["annotations", "hypnogram", "beats", "column", "one table"])
def test_labels_come_from_the_recordings_themselves(tmp_path, form):
    events, parts = [(0, 8, "awake"), (8, 4, "asleep")], []
    for number in range(5):
        table = pd.DataFrame(noise_of(number, 1200), columns=["x", "y"]).assign(
            label=["awake"] * 800 + ["asleep"] * 400
        )
        if form == "beats":
            write(tmp_path / f"r{number}.hea", noise_of(number))
            wfdb.wrann(
                f"r{number}",
                "atr",
                np.arange(100, 800, 100),
                list("NN+NNVV"),
                write_dir=str(tmp_path),
            )
        elif form == "column":
            table.to_csv(tmp_path / f"r{number}.csv", index=False)
        elif form == "one table":
            parts.append(table.assign(subject=number))
            pd.concat(parts).to_csv(tmp_path / "all.csv", index=False)
        else:
            write(
                tmp_path / f"r{number}-PSG.edf",
                noise_of(number),
                events=events if form == "annotations" else (),
            )
        if form == "hypnogram":
            edfio.Edf([], annotations=[edfio.EdfAnnotation(*own) for own in events]).write(
                tmp_path / f"r{number}-Hypnogram.edf"
            )
    files = locascope.inspect(tmp_path, rate=RATE, quick=True).files
    assert sorted(files.label.value_counts()) == [10, 20] and files.group.nunique() == 5
    assert set(files.end - files.start) == {100 if form == "beats" else 200}


def test_people_never_cross_and_the_random_score_is_told(tmp_path):
    for number in range(20):
        values = voices(np.arange(10).repeat(2), 3200)[number][:, None]
        write(
            tmp_path / "ab"[number // 2 % 2] / f"P{number // 2}_night{number % 2}.edf",
            values,
            ["Fz"],
        )
    verdict = probed(tmp_path, steps=1)
    (groups,) = (found for found in verdict.checks if found["kind"] == "groups")
    assert verdict.files.group.nunique() == 10 and verdict.evidence["best"] < 0.8
    assert groups["details"]["score_with_leak"] > 0.95
    table = verdict.fit().predict_table(tmp_path / "a" / "P0_night0.edf")
    assert list(table.start) == list(range(0, 3200, 200))


def test_a_class_that_is_one_recording_cannot_be_told_apart_from_it(tmp_path):
    for name, values in zip("ab", tones(2, 12_000)[0] / 2, strict=True):
        write(tmp_path / name / "all.edf", values[:, None], ["Fz"])
    verdict = probed(tmp_path, steps=1)
    assert verdict.adjusted.score is None and "single recording" in verdict.summary


@pytest.mark.parametrize("has_split", [True, False])
def test_windows_that_overlap_are_copies_even_if_they_are_a_whole_class(has_split):
    whole = np.random.default_rng(0).normal(size=(2, 1400))
    windows = np.lib.stride_tricks.sliding_window_view(whole, 200, 1)[:, ::20].reshape(-1, 200)
    labels, is_test = np.arange(122) // 61, np.arange(122) % 4 == 0
    split = {
        "train": (windows[~is_test], labels[~is_test]),
        "test": (windows[is_test], labels[is_test]),
    }
    verdict = probed(split if has_split else (windows, labels), steps=1, load={"axes": 1})
    assert "duplicates" in {found["kind"] for found in verdict.shortcuts}
    assert verdict.score is None and "separate groups or recordings" in verdict.summary


@pytest.mark.parametrize("suffix", ["edf", "hea", "mat"])
def test_a_cut_file_gets_one_message_or_is_skipped(tmp_path, suffix):
    for number in range(6):
        write(tmp_path / "ab"[number % 2] / f"r{number}.{suffix}", noise_of(number))
    path = tmp_path / "b" / f"r3.{suffix.replace('hea', 'dat')}"
    path.write_bytes(path.read_bytes()[:5001])
    with pytest.raises(InputError, match=r"Cannot read .*r3.*cut short"):
        locascope.load_data(tmp_path)
    assert len(locascope.load_data(tmp_path, skip_unreadable=True).skipped) == 1


def test_a_stretch_beyond_its_recording_and_a_time_without_a_rate_are_refused(tmp_path):
    write(tmp_path / "r.edf", noise_of(0))
    table = pd.DataFrame(
        {"file": "r.edf", "start": [0, 3000], "end": [3000, 9000], "label": ["a", "b"]}
    )
    with pytest.raises(InputError, match="its recording has 3,200"):
        locascope.load_data(tmp_path, labels=table)
    with pytest.raises(InputError, match="Give --rate"):
        locascope.load_data(tones(4, 900), axes=1, window="2s")
    assert locascope.load_data(tones(4, 900), axes=1, window="2s", rate=50).shape == (1, 100)


def test_mp3_is_read_and_a_lossy_copy_is_found(tmp_path):
    from scipy.signal import lfilter

    random = np.random.default_rng(0)
    for number in range(20):
        values = lfilter(
            [1], [1, -1.9, 0.94], random.normal(size=12_000) * random.random(12).repeat(1000)
        )
        (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        for suffix in ("wav", "mp3")[: 1 + (number < 4)]:
            soundfile.write(folder / f"{number}.{suffix}", values / 150, 16_000)
    copies = locascope.inspect(tmp_path, quick=True).copies
    assert sorted(own["ids"][0][2:-4] for own in copies) == list("0123")
