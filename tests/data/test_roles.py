"""Every column, channel, row and second is used in a named role, or left out for a named reason."""

import datetime
import json
import random

import edfio
import numpy as np
import pandas as pd
import pytest
import soundfile
import wfdb
from helpers import noise, probed, save_classes, save_image
from scipy.io import savemat

from locascope import InputError, load_data
from locascope.data.recordings.formats import open_recording
from locascope.data.source import window_ends
from locascope.loading import open_dataset
from locascope.reporting.accounting import account_rows, account_table

RATE, LENGTH = 100, 3200
CHANNELS = [
    ["acc_x", "acc_y", "acc_z"],
    ["x", "y", "z"],
    ["X", "Y"],
    ["gyro y", "target_speed", "class_a_voltage"],
    ["ECG [mV]", "Resp (a.u.)"],
    ["T", "left_trigger", "event_rate"],
    ["Fp1", "t3", "y"],
]


def signal(seed, channels=2, length=LENGTH):
    return np.random.default_rng(seed).normal(size=(length, channels)).round(3)


def read(source, **options):
    with open_dataset(source, options) as dataset:
        return dataset, list(dataset.own_values(range(len(dataset))))


def names_in(dataset, *kinds, used=None):
    rows = [
        row for row in account_rows(dataset) if row["kind"] in kinds and used in (None, row["used"])
    ]
    return [name for row in rows for name in row["names"]]


def amount(dataset, kind, used=None):
    return sum(
        r["count"] for r in account_rows(dataset) if r["kind"] == kind and used in (None, r["used"])
    )


def pulses(code, length=LENGTH):
    return np.where(np.arange(length) % 100 < 5, code, 0)


CLOCKS = {
    "time": lambda steps: steps / RATE,
    "Time (ms)": lambda steps: steps * 10,
    "time_us": lambda steps: steps * 10_000,
    "timestamp": lambda steps: pd.Timestamp("2024-03-01") + pd.to_timedelta(steps * 10, "ms"),
    "Zeit": lambda steps: steps / RATE,
}
EXTRAS = {
    "subject": lambda number, steps: number + 0 * steps,
    "Trigger": lambda number, steps: pulses(number % 2 + 1),
    "DIG1": lambda number, steps: pulses(5 * (number % 2 + 1)),
    "condition": lambda number, steps: number % 2 + 0 * steps,
    "sample": lambda number, steps: steps % 256,
    "device": lambda number, steps: ["left wrist"] * len(steps),
    "note": lambda number, steps: [""] * len(steps),
}


@pytest.mark.parametrize("seed", range(48))
def test_recordings_under_varied_headings_come_back_whole(tmp_path, seed):
    rng, steps = random.Random(seed), np.arange(LENGTH)
    channels, clock = rng.choice(CHANNELS), rng.choice(list(CLOCKS))
    labels_in = rng.choice(["folders", "table", "label", "activity"])
    extras = rng.sample(
        [name for name in EXTRAS if labels_in != "activity" or name not in ("DIG1", "condition")],
        rng.randint(0, 3),
    )
    names = rng.choice([["walk", "run"], ["None", "NA"], ["1.1", "1.10"], ["0", "1"]])
    delimiter, decimal = rng.choice([(",", "."), (";", ","), ("\t", ".")])
    title, ending = (
        rng.choice(["", "# Logger 2.1\n", "Session of 1 March\n\n"]),
        rng.choice(["", "", delimiter]),
    )
    for number in range(6):
        columns = dict(zip(channels, signal(number, len(channels)).T, strict=True))
        columns |= {name: EXTRAS[name](number, steps) for name in extras}
        if labels_in in ("label", "activity"):
            columns[labels_in] = np.array(names)[(steps // 800 + number) % 2]
        order = rng.sample(list(columns), len(columns))
        table = pd.DataFrame(
            {clock: CLOCKS[clock](steps), **{name: columns[name] for name in order}}
        )
        header, *lines = table.to_csv(sep=delimiter, decimal=decimal, index=False).splitlines()
        (folder := tmp_path / "d" / (names[number % 2] if labels_in == "folders" else "")).mkdir(
            parents=True, exist_ok=True
        )
        (folder / f"r{number}.csv").write_text(
            title + "\n".join([header, *(line + ending for line in lines)])
        )
    # Nothing but its heading or the user can say that 1.1 and 1.10 are no measurements.
    options = {"label": labels_in} if (labels_in, names[0]) == ("activity", "1.1") else {}
    if labels_in == "table":
        ends, scale = rng.choice(
            [
                (("start", "end"), 1),
                (("start", "end"), RATE),
                (("onset_ms", "offset_ms"), 1000),
                (("Start (s)", "Stop (s)"), 1),
            ]
        )
        rows = [
            (f"r{n}.csv", 8 * k * scale, 8 * (k + 1) * scale, names[(k + n) % 2])
            for n in range(6)
            for k in range(4)
        ]
        options["labels"] = pd.DataFrame(rows, columns=["file", *ends, "label"])
    dataset, values = read(tmp_path / "d", **options)
    found = dataset.metadata[0].names
    assert (
        sorted(found) == sorted(channels) and dataset.timing == (RATE, 200) and len(dataset) == 96
    )
    for name, label, window in zip(dataset.ids, dataset.labels, values, strict=True):
        number, (start, end) = int(name.partition(".csv")[0][-1]), window_ends(name)
        assert np.allclose(
            window, signal(number, len(channels))[start:end, list(map(channels.index, found))]
        )
        assert (
            dataset.classes[label]
            == names[(number + (labels_in != "folders") * (start // 800)) % 2]
        )
    assert set(names_in(dataset, "columns", "channels")) >= {clock, *columns}
    assert amount(dataset, "time", used=True) == amount(dataset, "time") == 6 * LENGTH / RATE


HEADINGS = {
    "counted": lambda n: f"t{n}",
    "before a stimulus": lambda n: f"{4 * n - 80}ms",
    "signed": lambda n: f"t{n - 20:+}",
    "seconds": lambda n: f"{(n - 20) / 250:g}",
    "two units": lambda n: f"{25 * n}ms" if n < 40 else f"{n / 40:g}s",
    "dashed": lambda n: f"ch-{n + 1}",
    "an axis": lambda n: f"y_{n}",
    "falling": lambda n: f"{4000 - 3.7 * n - n % 2:.1f}",
    "one name": lambda n: "value",
    "named": lambda n: f"{'fghijk'[n // 10]}{'klmnopqrst'[n % 10]}_y",
}
BESIDE = {
    "subject": lambda rows: rows // 4,
    "id": lambda rows: 100 + rows,
    "Patient ID": lambda rows: [f"P{row // 2}" for row in rows],
    "split": lambda rows: np.where(rows % 5, "train", "test"),
    "recorded": lambda rows: [f"2024-03-01 10:{row:02}" for row in rows],
}


@pytest.mark.parametrize("seed", range(60))
def test_rows_under_varied_headings_come_back_whole(tmp_path, seed):
    rng, rows = random.Random(seed), np.arange(40)
    kind = list(HEADINGS)[seed % len(HEADINGS)]
    headings, values = list(map(HEADINGS[kind], range(60))), signal(seed, 60, 40)
    names = rng.choice([["walk", "run"], ["None", "NA"], ["01", "1"], ["-1", "1"]])
    others = {name: BESIDE[name](rows) for name in rng.sample(list(BESIDE), rng.randint(0, 3))}
    label = rng.choice(["label", "Class", "activity", "true label"])
    others[label] = np.array(names)[rows % 2]
    table = pd.DataFrame(values, columns=headings)
    if kind in ("counted", "before a stimulus", "dashed") and seed % 3 == 0:
        table = table.sort_index(axis=1)
    for name in rng.sample(list(others), len(others)):
        table.insert(rng.choice([0, table.shape[1]]), name, others[name])
    delimiter, decimal = rng.choice([(",", "."), (";", ","), ("\t", ".")])
    table.to_csv(tmp_path / "t.csv", sep=delimiter, decimal=decimal, index=rng.random() < 0.3)
    for source in (tmp_path / "t.csv", table):
        dataset, found = read(source)
        assert np.allclose(np.stack(found)[..., 0], values)
        assert dataset.target.texts(dataset.labels).tolist() == list(others[label])
        assert set(names_in(dataset, "columns")) >= set(table) and amount(dataset, "rows") == 40


def table_of(headings, **columns):
    return pd.DataFrame(signal(0, len(headings), 40), columns=headings).assign(**columns)


def test_rows_that_can_be_read_in_two_ways_stop_and_name_the_option(tmp_path):
    counted, kinds = [f"t{n}" for n in range(30)], np.arange(40) % 2
    for table in (
        table_of(counted, walker=np.arange(40) // 4, activity=kinds),
        table_of(counted, subject=np.arange(40) // 4),
    ):
        with pytest.raises(InputError, match="--label"):
            load_data(table)
    table_of(counted, a=np.arange(40) // 4, b=kinds).to_csv(
        tmp_path / "t.csv", header=False, index=False
    )
    with pytest.raises(InputError, match="31, 32. Choose with --label"):
        load_data(tmp_path / "t.csv")
    assert load_data(tmp_path / "t.csv", label="32").shape == (1, 30)
    two = table_of(
        [*(f"ecg_{n}" for n in range(40)), *(f"resp_{n}" for n in range(20))], label=kinds
    )
    with pytest.raises(InputError, match="different lengths.*--channel ecg"):
        load_data(two)
    assert load_data(two, channel="resp").shape == (1, 20)
    assert load_data(two, channel=["ecg", "resp"]).shape == (1, 60)
    with pytest.raises(InputError, match="'#DIV/0!' in column t7"):
        load_data(table_of(counted, label=kinds).astype(object).assign(t7=["#DIV/0!", *[0.5] * 39]))


def test_an_id_is_not_regressed_and_a_table_gives_labels_to_rows_without_any(tmp_path):
    table = table_of([f"t{n}" for n in range(30)], id=range(40), glucose=signal(1, 1, 40)[:, 0])
    assert load_data(table).targets == ["glucose"]
    table.drop(columns="glucose").to_csv(tmp_path / "new.csv", index=False)
    labels = pd.DataFrame({"file": [f"new.csv[{n}]" for n in range(30)], "label": list("ab") * 15})
    data = load_data(tmp_path / "new.csv", labels=labels)
    assert data.shape == (1, 30) and amount(data.source, "samples", used=False) == 10


def test_channels_of_a_table_keep_their_names(tmp_path):
    side_by_side = table_of(
        [f"acc_{axis}_{n}" for axis in "xyz" for n in range(20)], label=list("ab") * 20
    )
    in_cells = pd.DataFrame(
        {f"acc_{axis}": list(signal(n, 20, 40)) for n, axis in enumerate("xyz")}
    )
    in_cells.assign(label=list("ab") * 20).to_parquet(tmp_path / "t.parquet")
    for source in (side_by_side, tmp_path / "t.parquet"):
        assert load_data(source).source.metadata[0].names == ("acc_x", "acc_y", "acc_z")


def save_edf(path, channels, rate=RATE, unit="uV", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pairs = channels.items() if isinstance(channels, dict) else channels
    signals = [
        edfio.EdfSignal(np.array(x, float), rate, label=name, physical_dimension=unit)
        for name, x in pairs
    ]
    edfio.Edf(signals, **options).write(path)
    return path


def save_recording(path, channels):
    path.parent.mkdir(parents=True, exist_ok=True)
    values, count = np.stack(list(channels.values()), 1).astype(float), len(channels)
    if path.suffix == ".edf":
        save_edf(path, channels)
    elif path.suffix == ".hea":
        scale = {"fmt": ["16"] * count, "adc_gain": [200] * count, "baseline": [0] * count}
        wfdb.wrsamp(
            path.stem, RATE, ["mV"] * count, list(channels), values, write_dir=path.parent, **scale
        )
    elif path.suffix == ".mat":
        savemat(
            path,
            {"heart_rate": 72, **{k.replace(" ", ""): v for k, v in channels.items()}, "fs": RATE},
        )
    else:
        pd.DataFrame({"time": np.arange(len(values)) / RATE, **channels}).to_csv(path, index=False)


@pytest.mark.parametrize("suffix", ["edf", "hea", "mat", "csv"])
@pytest.mark.parametrize("name", ["STATUS", "Trigger", "STI 014", "Photodiode", "label"])
def test_a_trigger_is_left_out_and_a_slow_sensor_is_not(tmp_path, capsys, suffix, name):
    for number in range(4):
        oxygen = 95 + (np.arange(LENGTH) // 300 + number) % 3
        channels = {"Cz": signal(number)[:, 0], name: pulses(number % 2 + 1), "SpO2": oxygen}
        save_recording(tmp_path / "ab"[number % 2] / f"r{number}.{suffix}", channels)
    data = load_data(tmp_path)
    assert data.source.metadata[0].names == ("Cz", "SpO2") and data.source.timing.rate == RATE
    assert name[:3] in capsys.readouterr().err
    if name == "Photodiode":
        assert load_data(tmp_path, channel=["cz", name]).source.metadata[0].names == ("Cz", name)


def test_channels_go_by_name_in_any_case_and_unit_and_none_stands_in(tmp_path):
    for number in range(10):
        values, is_odd = signal(number), number == 3
        channels = (
            [("eeg", values[:, 0] / 1000), ("eeg", values[:, 1] / 1000)]
            if is_odd
            else [("EEG", x) for x in values.T]
        )
        save_edf(
            tmp_path / "ab"[number % 2] / f"{number}.edf", channels, unit="mV" if is_odd else "uV"
        )
    dataset, values = read(tmp_path)
    assert (dataset.metadata[0].names, dataset.metadata[-1].units) == (
        ("EEG", "EEG #2"),
        ("uV", "uV"),
    )
    assert np.allclose(values[list(dataset.ids).index("b/3.edf@0-200")], signal(3)[:200], atol=0.01)
    save_edf(tmp_path / "b" / "3.edf", {"V5": signal(3)[:, 0], "V2": signal(3)[:, 1]})
    dataset, _ = read(tmp_path)
    assert dataset.channels == 2 and names_in(dataset, "samples", used=False) == ["b/3.edf"]
    for number in (1, 5, 7):
        save_edf(
            tmp_path / "b" / f"{number}.edf",
            {"V5": signal(number)[:, 0], "V2": signal(number)[:, 1]},
        )
    with pytest.raises(InputError, match="share too few channels.*--channel"):
        load_data(tmp_path)
    assert len(read(tmp_path, channel=["1", "2"])[0]) == 160


@pytest.mark.parametrize(
    ("headings", "first", "second"),
    [
        (("start", "end"), (0, 16), (16, 32)),
        (("start", "end"), (0.0, 1600.0), (1600.0, 3200.0)),
        (("start", "end"), ("0:00", "0:16"), ("00:00:16", "00:00:32.0")),
        (("onset", "duration"), (0, 16), (16, 16)),
        (("start_time", "end_time"), (0, 16), (16, 32)),
        (("from (ms)", "to (ms)"), (0, 16000), (16000, 32000)),
    ],
)
def test_stretches_in_any_unit(tmp_path, headings, first, second):
    for number in range(4):
        save_edf(tmp_path / f"{number}.edf", {"Cz": signal(number)[:, 0]})
    rows = [
        (f"{n}.edf", *ends, label)
        for n in range(4)
        for ends, label in ((first, "a"), (second, "b"))
    ]
    dataset, _ = read(tmp_path, labels=pd.DataFrame(rows, columns=["file", *headings, "label"]))
    assert dataset.labels.tolist() == ([0] * 8 + [1] * 8) * 4


@pytest.mark.parametrize(
    ("headings", "ends", "message"),
    [
        (("start", "end"), (0, 2000, 4000), "could count values or be in ms.*start_ms"),
        (("start", "end"), (0, 1, 2), "could count values or be in s"),
        (("von", "bis"), (0, 2, 4), "differ in bis, von.*start and end"),
    ],
)
def test_stretches_that_could_be_in_two_units_stop(tmp_path, headings, ends, message):
    for number in range(4):
        soundfile.write(tmp_path / f"{number}.wav", signal(number, 1, 40_000) / 5, 8000)
    rows = [(f"{n}.wav", *ends[k : k + 2], "ab"[k]) for n in range(4) for k in range(2)]
    with pytest.raises(InputError, match=message):
        load_data(tmp_path, labels=pd.DataFrame(rows, columns=["file", *headings, "label"]))


def test_a_long_table_is_cut_where_its_series_change(tmp_path):
    steps = np.arange(240 * 50)
    table = pd.DataFrame(
        {"series_id": steps // 50, "t": steps % 50 / 50, "a": signal(0, 1, len(steps))[:, 0]}
    )
    table.assign(label=np.where(steps // 500 % 2, "up", "down")).to_csv(
        tmp_path / "all.csv", index=False
    )
    dataset, _ = read(tmp_path / "all.csv")
    assert (len(dataset), dataset.channels, dataset.timing) == (240, 1, (50, 50))


def test_what_loggers_write(tmp_path):
    lines = [
        f"{n / RATE},{'ERR' if n == 9 else x},{'zu' if n < 29_000 else 'geöffnet'}"
        for n, x in enumerate(signal(0, 1, 30_000)[:, 0])
    ]
    (tmp_path / "r.csv").write_text("\n".join(["time,force,label", "s,N,-", *lines]), "cp1252")
    dataset, values = read(tmp_path / "r.csv")
    assert dataset.classes == ["geöffnet", "zu"] and dataset.metadata[0].units == ("N",)
    assert np.isnan(values[0][9, 0]) and "a cell is no number" in " ".join(dataset.omissions)


def test_a_recording_by_the_hour(tmp_path):
    for number in range(4):
        (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        times = pd.date_range("2024-01-01", periods=2000, freq="h")
        pd.DataFrame({"time": times, "load": signal(number, 1, 2000)[:, 0]}).to_csv(
            folder / f"{number}.csv", index=False
        )
    assert load_data(tmp_path).shape == (1, 128)


def test_annotations_count_from_the_start_of_their_own_file_and_may_be_latin_1(tmp_path):
    notes = [edfio.EdfAnnotation(0, 8, "zu"), edfio.EdfAnnotation(8, 8, "ge_ffnet")]
    for number in range(3):
        options = {
            "starttime": datetime.time(23, 59, 50),
            "data_record_duration": 0.1,
            "annotations": [],
        }
        save_edf(tmp_path / f"PSG_{number}.edf", {"Cz": signal(number)[:, 0]}, **options)
        edfio.Edf([], annotations=notes, starttime=datetime.time(0, 0, 2)).write(
            path := tmp_path / f"Hypnogram_{number}.edf"
        )
        path.write_bytes(path.read_bytes().replace(b"ge_ffnet", "geöffnet".encode("latin-1")))
    dataset, _ = read(tmp_path)
    assert dataset.classes == ["geöffnet", "zu"]
    assert (dataset.ids[0], dataset.labels[:8].tolist()) == (
        "PSG_0.edf@1200-1400",
        [1] * 4 + [0] * 4,
    )
    assert amount(dataset, "time", used=False) == 3 * 16


def test_an_edf_with_a_gap_is_not_called_cut_short(tmp_path):
    path = save_edf(tmp_path / "a.edf", {"Cz": signal(0)[:, 0]}, annotations=[])
    path.write_bytes(path.read_bytes().replace(b"+31\x14\x14", b"+91\x14\x14"))
    with pytest.raises(InputError, match="gaps in time") as refusal:
        open_recording(str(path))
    assert "cut short" not in str(refusal.value)


def test_wfdb_channels_and_annotations_have_rates_of_their_own(tmp_path):
    fast, slow = np.sin(np.arange(4000) * np.pi / 2), np.linspace(0, 1, 1000)
    scale = {
        "fmt": ["16"] * 2,
        "adc_gain": [1000] * 2,
        "baseline": [0] * 2,
        "samps_per_frame": [4, 1],
    }
    wfdb.wrsamp(
        "r",
        125,
        ["mV", "mmHg"],
        ["ECG", "ABP"],
        e_p_signal=[fast, slow],
        write_dir=tmp_path,
        **scale,
    )
    notes = {"aux_note": ["(N", "", "(AFIB"], "fs": 1000}
    wfdb.wrann("r", "atr", np.array([0, 2000, 4000]), ["+", "V", "+"], write_dir=tmp_path, **notes)
    found = open_recording(str(tmp_path / "r.hea"))
    assert (found.rate, found.length, found.units) == (500, 4000, ["mV", "mmHg"])
    assert np.allclose(found.read(5, 3990), np.c_[fast, np.arange(4000) / 3996][5:3990], atol=2e-3)
    assert found.annotations == {
        "beats": [(1000, 1000, "V")],
        "rhythms": [(0, 2000, "N"), (2000, 4000, "AFIB")],
    }
    assert read(tmp_path, label="rhythms", window=200)[0].classes == ["AFIB", "N"]


@pytest.mark.parametrize("has_layout", [False, True])
def test_a_wfdb_record_in_segments_is_one_recording(tmp_path, has_layout):
    for number in range(4):
        folder, name = tmp_path / "ab"[number % 2], f"r{number}"
        for part in range(2):
            save_recording(
                folder / f"{name}_{part}.hea", {"II": signal(number)[1600 * part :, 0][:1600]}
            )
        segments = [f"{name}_0 1600", f"{name}_1 1600"]
        if has_layout:
            segments = [f"{name}_layout 0", *segments, "~ 400"]
            (folder / f"{name}_layout.hea").write_text(
                f"{name}_layout 1 {RATE} 0\n~ 0 200/mV 16 0 0 0 0 II\n"
            )
        first = f"{name}/{len(segments)} 1 {RATE} {3200 + 400 * has_layout}"
        (folder / f"{name}.hea").write_text("\n".join([first, *segments, ""]))
    dataset, values = read(tmp_path)
    assert len(dataset) == 64 and len(set(dataset.columns["recording"])) == 4
    assert np.allclose(np.concatenate(values[:16])[:, 0], signal(0)[:, 0], atol=0.01)


def test_a_sound_that_cannot_seek_is_read_in_stretches(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.sin(np.arange(32_000) / 5) / 2, 8000, "GSM610")
    found = open_recording(str(tmp_path / "a.wav")).read(16_000, 17_000)
    assert np.array_equal(found[:, 0], soundfile.read(tmp_path / "a.wav", 32_000)[0][16_000:17_000])


@pytest.mark.parametrize(
    ("suffix", "rate"),
    [
        ("wav", 1),
        ("wav", 50),
        ("wav", 2 * 10**9),
        ("mat", 1e12),
        ("mat", np.nan),
        ("mat", -5),
        ("mat", 0.01),
    ],
)
def test_an_absurd_rate_is_refused_by_name(tmp_path, suffix, rate):
    for number in range(6):
        (path := tmp_path / "ab"[number % 2] / f"r{number}.{suffix}").parent.mkdir(exist_ok=True)
        claimed, values = rate if number == 3 else 8000, signal(number, 1, 4000) / 5
        if suffix == "wav":
            soundfile.write(path, values, claimed)
        else:
            savemat(path, {"x": values, "fs": claimed})
    with pytest.raises(InputError, match=r"r3\..*claims a rate"):
        load_data(tmp_path)
    assert len(load_data(tmp_path, skip_unreadable=True).skipped) == 1


def test_channels_of_a_ts_file_at_two_rates_line_up(tmp_path):
    lines = [
        ":".join(
            [
                *(",".join(map(str, np.sin(n + np.arange(size) / size * 9))) for size in (128, 64)),
                "ab"[n % 2],
            ]
        )
        for n in range(20)
    ]
    (tmp_path / "d.ts").write_text("\n".join(["@classLabel true a b", "@data", *lines]))
    dataset, values = read(tmp_path / "d.ts")
    assert (
        np.abs(np.diff(values[0][:-1])).max() < 0.01 and "differ in length" in dataset.omissions[0]
    )


def test_the_account_of_a_folder_has_every_file_and_survives_the_cache(tmp_path):
    root = save_classes(tmp_path / "d", each=10)
    save_image(root / "cat" / "0_mask.png", noise(1)[0])
    save_image(root / "no_label" / "x.png", noise(1)[0])
    (root / "dog" / "99.png").write_text("no image")
    (root / "README.md").write_text("Pets")
    rows = [f"{n}.png,{n % 2},P{n // 2}" for n in range(20)]
    (root / "about.csv").write_text("\n".join(["file,device_class,patient", *rows]))
    first, again = (load_data(root, skip_unreadable=True).source for _ in range(2))
    assert first.classes == ["cat", "dog"] and account_rows(first) == account_rows(again)
    assert amount(first, "files") == sum(path.is_file() for path in root.rglob("*"))
    assert (amount(first, "samples", used=True), amount(first, "samples")) == (20, 21)
    table = account_table(json.loads(json.dumps(account_rows(first))))
    assert ["Files", "1", "Left out, as masks", "cat/0_mask.png"] in table.rows


def test_a_recording_that_is_too_short_is_named(tmp_path):
    for number, (name, length) in enumerate(
        [*((f"r{n}", LENGTH) for n in range(4)), ("split_squat", LENGTH), ("short", 30)]
    ):
        save_recording(
            tmp_path / "ab"[number % 2] / f"{name}.csv", {"a": signal(number, 1, length)[:, 0]}
        )
    dataset, _ = read(tmp_path)
    assert "a/split_squat.csv" in dataset.columns["recording"] and "b/short.csv" in " ".join(
        dataset.omissions
    )


def test_one_odd_first_row_changes_neither_the_header_nor_the_kind_of_label(tmp_path):
    table = pd.DataFrame({"time": np.arange(800) / RATE, "a": signal(0, 1, 800)[:, 0]})
    table = table.astype(object).assign(label=np.repeat(["walk", "run"] * 2, 200))
    table.loc[0, ["time", "label"]] = "start", "Walk"
    table.to_csv(tmp_path / "r.csv", index=False)
    dataset, _ = read(tmp_path / "r.csv")
    assert (dataset.target.kind, dataset.classes) == ("classes", ["run", "walk"])
    assert dataset.metadata[0].names == ("a",)


@pytest.mark.usefixtures("server", "no_figures")
def test_a_model_of_named_channels_answers_for_a_table_of_them(tmp_path):
    headings = [f"acc_{axis}_{n}" for axis in "xy" for n in range(20)]
    table = table_of(headings, id=range(40), label=list("ab") * 20)
    table.to_csv(tmp_path / "t.csv", index=False)
    table.drop(columns="label").to_csv(tmp_path / "new.csv", index=False)
    model = probed(tmp_path / "t.csv", steps=1).fit()
    assert (
        model.predict(tmp_path / "new.csv").tolist() == model.predict(tmp_path / "t.csv").tolist()
    )
