import nibabel
import numpy as np
import pytest
import soundfile
import tifffile
import torch
from generated_axes import GENERATORS, arrays_of
from helpers import noise, probed, tiny_study, tones

import locascope
from locascope.demo.generators import Design

pytestmark = pytest.mark.usefixtures("server")  # So that no backbone can be had.


@pytest.mark.parametrize(
    ("generator", "axes"),
    [*((name, 1) for name in ("level", "pitch", "place", "order", "unrelated")), ("grain", 3)],
)
def test_a_known_structure_is_named(generator, axes):
    size, count = (128, 600) if axes == 1 else (16, 150)
    design = Design(generator=generator, size=size, classes=2, images=count)
    verdict = probed(arrays_of(design, axes, 0), load={"axes": axes}, steps=1)
    assert verdict.structure == GENERATORS[generator][0]
    assert "image" not in repr(verdict) + verdict.method


def test_sounds_of_any_rate_length_and_format_have_their_scale_in_seconds(tmp_path):
    random = np.random.default_rng(0)
    for number in range(80):
        rate, speaker = random.choice([8000, 16000]), ("ann", "bo", "cy", "di")[number // 20]
        times = np.arange(int(random.uniform(0.1, 0.12) * rate)) / rate
        tone = np.sin(
            2 * np.pi * (random.uniform(300, 400) * (1 + number % 2) * times + random.random())
        )
        (folder := tmp_path / "sounds" / ("low", "high")[number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        name = f"{speaker}_{number}.{random.choice(['wav', 'flac', 'ogg'])}"
        soundfile.write(folder / name, 0.4 * tone + 0.05 * random.normal(size=len(times)), rate)
    verdict = probed(tmp_path / "sounds", draws=True)
    assert verdict.structure == "texture" and verdict.evidence["best"] > 0.95
    assert verdict.evidence["scale_seconds"] <= 0.03 and verdict.evidence["sample_rate"] <= 8000
    assert {row["value"] for row in verdict.by_attribute} == {"ann", "bo", "cy", "di"}


def test_the_archives_text_forms_with_gaps_and_unequal_lengths(tmp_path):
    series = np.random.default_rng(0).normal(size=(12, 30)).round(3)
    for suffix in ("tsv", "ts"):
        (root := tmp_path / suffix).mkdir()
        for split, rows in (("TRAIN", series[:8]), ("TEST", series[8:])):
            lines = ["@problemName set", "@classLabel true 1 2", "@data"] * (suffix == "ts")
            for number, row in enumerate(rows):
                cells, label = list(map(str, row[: 30 - number])), str(1 + number % 2)
                cells[3] = "?" if suffix == "ts" else "NaN"
                padded = "\t".join([label, *cells, *["NaN"] * number])
                lines.append(f"{','.join(cells)}:{label}" if suffix == "ts" else padded)
            (root / f"set_{split}.{suffix}").write_text("\n".join(lines))
    first, second = (locascope.load_data(tmp_path / suffix, 24) for suffix in ("tsv", "ts"))
    assert (first.shape, len(first.train), first.classes) == ((1, 24), 8, ["1", "2"])
    assert first.fingerprint == second.fingerprint


def test_overlapping_windows_of_one_recording_stay_on_one_side():
    recordings = np.random.default_rng(0).normal(size=(20, 1000)).cumsum(1)
    windows = np.lib.stride_tricks.sliding_window_view(recordings, 256, 1)[:, ::100]
    owners = np.arange(20).repeat(windows.shape[1])
    files = locascope.inspect((windows.reshape(-1, 256), owners % 2), axes=1, quick=True).files
    assert (files.split.groupby(owners).nunique() == 1).all() and files.group.nunique() == 20


def test_volumes_as_nifti_as_tiff_stacks_and_as_arrays(tmp_path):
    volumes, labels = noise(8, (12, 12, 12)), np.arange(8) % 2
    for number, volume in enumerate(volumes):
        for kind in ("nii", "tif"):
            (tmp_path / kind / str(labels[number])).mkdir(parents=True, exist_ok=True)
        stem = f"{labels[number]}/{number}"
        nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), tmp_path / f"nii/{stem}.nii.gz")
        tifffile.imwrite(
            tmp_path / f"tif/{stem}.tif", volume, metadata={"axes": "ZYX"}, imagej=True
        )
    with pytest.raises(locascope.InputError, match="--axes"):
        locascope.load_data((volumes, labels))
    for source, axes in (
        (tmp_path / "nii", None),
        (tmp_path / "tif", None),
        ((volumes, labels), 3),
    ):
        data = locascope.load_data(source, None, axes=axes)
        sums = torch.cat([data.train.images, data.test.images]).flatten(1).sum(1)
        assert data.shape == (1, 12, 12, 12)
        assert sorted(sums.tolist()) == sorted(volumes.sum((1, 2, 3)).tolist())


@pytest.mark.parametrize("family", ["tree", "free"])
@pytest.mark.parametrize("size", [(64,), (8, 8, 16)])
def test_a_scramble_moves_every_value_one_to_one(size, family):
    scramble, samples = locascope.Scramble("full", size, family), torch.rand(2, 3, *size)
    moved = scramble(samples)
    assert torch.equal(moved.flatten(2), samples.flatten(2)[..., scramble.permutation])
    assert torch.equal(scramble.inverse(moved), samples) and not torch.equal(moved, samples)


@pytest.mark.parametrize(("axes", "size"), [(1, 64), (3, 8)])
def test_a_study_trains_both_kinds_of_network(axes, size, tmp_path):
    data = arrays_of(Design(generator="level", size=size, classes=2, images=200), axes, 0)
    recipe = {"epochs": 6, "batch_size": 16}
    study = tiny_study(data=data, load={"axes": axes, "size": size}, recipe=recipe, width=0.01)
    results = study.run(tmp_path)
    assert results.table.query("train_scramble == test_scramble").value.min() > 0.7
    assert (tmp_path / "figures/curves-object.png").exists()


def test_a_small_bright_spot_anywhere_needs_no_layout():
    random, volumes = np.random.default_rng(0), noise(60, (24, 24, 24)) // 4
    for volume in volumes[1::2]:
        volume[tuple(random.integers(24, size=3))] = 255
    verdict = probed((volumes, np.arange(60) % 2), steps=1, load={"axes": 3})
    assert (verdict.structure, verdict.evidence["best"]) == ("global", 1)


def test_a_tone_in_one_of_many_channels_is_found():
    (tone, labels), random = tones(120, 128), np.random.default_rng(1)
    signals = random.normal(size=(40, 10)) @ random.normal(size=(120, 10, 128)) / 3
    signals[:, 5] = tone
    verdict = probed((signals, labels), steps=1, load={"axes": 1})
    assert verdict.evidence["best"] > 0.9 and verdict.reason != "too_little_data"


def test_a_model_of_sound_gets_its_own_rate(tmp_path):
    for number, values in enumerate(tones(40, 1200, noise=0)[0] / 2):
        (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        soundfile.write(folder / f"{number}.wav", values, 2000)

    def pitch(batch):  # At twice the rate, the classes turn by 0.15 and 0.45 in a step.
        assert batch.shape[1:] == (1, 2400)
        return batch.diff().std(2) / batch.std(2) - 0.3

    audit = locascope.audit(pitch, tmp_path, model_rate=4000, scrambles="none", class_names="a,b")
    assert audit.scores["tree"]["none"] == 1 and "at 4,000 Hz" in " ".join(audit.notes)
