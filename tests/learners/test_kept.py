"""Nothing is computed twice, and nothing that was kept is taken for something else."""

import itertools

import numpy as np
import pytest
from helpers import probed, save_image, scenes
from PIL import ImageOps

import locascope
from locascope.data import computed, survey
from locascope.data.memo import Memo
from locascope.learners.extraction import Extraction
from locascope.loading import open_dataset
from locascope.support.files import cache_folder


@pytest.fixture
def done(monkeypatch):
    """Each pipeline and file that features were computed for."""
    found, of_rows = [], Extraction.of_rows

    def noted(self, pipelines, rows, *rest):
        found.extend(itertools.product(pipelines, self.dataset.ids[rows]))
        return of_rows(self, pipelines, rows, *rest)

    monkeypatch.setattr(Extraction, "of_rows", noted)
    return found


@pytest.fixture
def photos(tmp_path):
    for number, scene in enumerate(scenes(30, side=16)):
        picture = scene if number % 5 else scene.convert("L")
        save_image(tmp_path / "photos" / "ab"[number % 2] / f"{number}.png", picture)
    return tmp_path / "photos"


def test_inspect_probe_fit_and_an_edited_table_share_a_backbones_features(photos, done):
    table = locascope.inspect(photos).files
    inspected = len(done)
    probed(photos, backbone="auto", steps=1).fit(small=True)
    table.loc[0, "label"], table.loc[1, "split"] = "b", "dropped"
    probed(photos, backbone="auto", steps=1, load={"labels": table})
    of_backbones = [entry for entry in done if entry[0].backbone]
    assert inspected == 30 and len(of_backbones) == len(set(of_backbones)) >= 60


def test_an_edited_label_hardly_changes_which_samples_are_taken():
    images, labels = np.stack(scenes(900, side=8)), np.arange(900) % 3
    before = probed((images, labels), steps=1).predictions.id
    labels[:3] = 2, 0, 1
    after = probed((images, labels), steps=1).predictions.id
    assert len(set(before) - set(after)) <= 6 and before.nunique() == 200


def test_only_changed_files_are_decoded_again(photos, tmp_path, monkeypatch):
    locascope.inspect(photos, quick=True).files.to_csv(table := tmp_path / "t.csv", index=False)
    save_image(photos / "a" / "2.png", scenes(1, seed=1, side=16)[0])
    decoded, decode = [], survey.decode
    monkeypatch.setattr(survey, "decode", lambda file, *a: decoded.append(file) or decode(file, *a))
    found = locascope.load_data(photos, labels=table)
    assert decoded == [str(photos / "a" / "2.png")]
    monkeypatch.setenv("LOCASCOPE_CACHE", str(tmp_path / "empty"))
    fresh = locascope.load_data(photos, labels=table)
    assert found.fingerprint == fresh.fingerprint
    assert found.source.metadata == fresh.source.metadata


def test_the_same_values_at_another_rate_or_range_are_other_samples():
    signals, calls = np.random.default_rng(0).normal(size=(12, 64)), []
    for values, rate in (
        (signals, 100),
        (signals, 100),
        (signals, 50),
        (np.r_[signals, 9 * signals], 100),
    ):
        with open_dataset((values, np.arange(len(values)) % 2), {"rate": rate}) as dataset:
            Memo(dataset, "any").get(np.arange(3), lambda rows: calls.append(len(rows)) or rows)
    assert calls == [3, 3, 3]


def test_what_is_damaged_is_computed_again_and_the_oldest_makes_room(photos, monkeypatch):
    with open_dataset(photos, {}) as dataset:
        rows = np.arange(5)
        Memo(dataset, "any").get(rows, np.square)
        (path,) = Memo(dataset, "any").folder.iterdir()
        path.write_bytes(path.read_bytes()[:-40])
        assert Memo(dataset, "any").get(rows, np.negative).tolist() == [0, -1, -2, -3, -4]
        assert Memo(dataset, "any").get(rows[::-1], np.square).tolist() == [-4, -3, -2, -1, 0]
    monkeypatch.setattr(computed, "MOST_BYTES", 1)
    computed.make_room()
    assert not list((cache_folder() / "computed").glob("*/*.npz"))


def test_copies_within_margins_on_all_sides_are_found():
    originals = scenes(60, side=64)
    framed = [ImageOps.expand(own, 8 + n % 5, "white") for n, own in enumerate(originals[:10])]
    found = locascope.inspect(([*originals, *framed], np.arange(70) % 2), quick=True)
    assert len(found.copies) == 10
