"""What is stored never outlives what it followed from, and `files.csv` can be given back."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import soundfile
from helpers import noise, probed, table_of, tones

import locascope


def test_mended_headers_give_a_new_verdict(tmp_path):
    seen = []
    for spacings in ((1, 1), (2, 3)):
        for row, volume in enumerate(noise(60, (8, 8, 8))):
            (folder := tmp_path / "data" / "ab"[row % 2]).mkdir(parents=True, exist_ok=True)
            image = nibabel.Nifti1Image(volume, np.diag([spacings[row % 2]] * 3 + [1.0]))
            nibabel.save(image, folder / f"{row}.nii")
        seen.append(
            [s["kind"] for s in probed(tmp_path / "data", tmp_path / "out", steps=1).shortcuts]
        )
    assert seen == [[], ["metadata"]]


def test_the_unedited_table_gives_the_same_answer_and_an_edited_split_is_kept(tmp_path):
    signals, labels = tones(120, noise=3)
    for row, values in enumerate(signals):
        (folder := tmp_path / "data" / "ab"[labels[row]]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{row}.wav", values / 16, 1000)
    first = probed(tmp_path / "data", tmp_path / "out", steps=1)
    again = probed(tmp_path / "data", steps=1, load={"labels": tmp_path / "out/files.csv"})
    assert again.evidence["scores"] == first.evidence["scores"] and again.files.equals(first.files)
    edited = first.files.assign(split=np.where(np.arange(120) % 3, "train", "test"))
    assert probed(tmp_path / "data", steps=1, load={"labels": edited}).evidence["test"] == 40


@pytest.mark.parametrize("form", ["csv", "npz", "memory"])
def test_the_table_edits_data_that_holds_its_own_labels(tmp_path, form):
    (signals, labels), weights = tones(60), np.arange(60) % 7
    source = table_of(signals, label=labels, weight=weights)
    if form == "csv":
        source.to_csv(source := tmp_path / "data.csv", index=False)
    elif form == "npz":
        np.savez(source := tmp_path / "data.npz", x=signals, y=labels, weight=weights)
    files = locascope.inspect(source, quick=True, axes=1).files
    files.loc[0, "label"] = "1"
    files.drop(index=[5, 6]).to_csv(tmp_path / "edited.csv", index=False)
    again = locascope.inspect(source, quick=True, axes=1, labels=tmp_path / "edited.csv").files
    kept = ["file", "label", "weight (given)"]
    pd.testing.assert_frame_equal(
        again[kept], files.drop(index=[5, 6])[kept].reset_index(drop=True)
    )


def test_a_cell_that_was_not_checked_says_so():
    data = noise(60, (32, 32, 3)), np.arange(60) % 2
    files = locascope.inspect(data, quick=True).files
    assert set(files.has_mark) == set(files.has_frame) == {"not checked"}
    assert set(files.unchecked) == {"labels"}


def test_a_check_that_could_not_have_seen_anything_is_not_clear():
    table = table_of(tones(10)[0], label=np.arange(10) % 2, site=np.arange(10) // 5)
    outcomes = {
        found["kind"]: found["outcome"] for found in locascope.inspect(table, quick=True).checks
    }
    assert outcomes["attribute"] == outcomes["metadata"] == "not testable"
