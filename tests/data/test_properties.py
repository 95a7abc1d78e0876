"""What a dataset yields does not depend on things that are not the task."""

from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch
from helpers import noise, probed, save_image
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import locascope
from locascope.data.fitting import fitted, rounded
from locascope.data.values import ValueMap
from locascope.loading import open_dataset

seeds = st.integers(0, 1000)
few = settings(max_examples=8)


def everything(data):
    """Return the images and labels by id."""
    return {
        name: (image.tolist(), label.tolist())
        for split in data.splits.values()
        for name, image, label in zip(split.ids, split.images, split.labels, strict=True)
    }


@given(seeds, st.sampled_from([1e-6, 1, 300]), st.sampled_from([-9999, 65535, 1e30, np.nan]))
def test_no_outlier_or_other_band_flattens_a_band(seed, scale, outlier):
    random = np.random.default_rng(seed)
    values = random.normal(size=(20_000, 2)) * [scale, 0.01] + [5 * scale, 0.3]
    spoiled = values.copy()
    spoiled[random.random(20_000) < random.choice([1e-4, 0.05]), 0] = outlier
    levels = ValueMap.of([spoiled])(np.sort(values, 0))
    assert (np.diff(levels, axis=0) >= 0).all() and 0 <= levels.min() < levels.max() <= 255
    assert levels.std(0).min() > 10


@given(seeds, st.sampled_from([np.int16, np.uint16]))
def test_the_table_for_16_bits_is_the_map_itself(seed, kind):
    values = np.random.default_rng(seed).normal(0, 900, (2000, 2)).astype(int).astype(kind)
    value_map = ValueMap.of([values])
    assert np.allclose(value_map(values), value_map(values.astype(float)), atol=1e-4)


@given(seeds, st.tuples(*[st.integers(2, 70)] * 4))
def test_resizing_is_pillows(seed, sides):
    values = np.float32(noise(1, (*sides[:2], 1), seed)[0])
    wanted = Image.fromarray(values[..., 0]).resize(sides[:1:-1], Image.Resampling.BILINEAR)
    assert np.allclose(fitted(values, sides[2:])[0], wanted, atol=0.01)


@few
@given(seeds, st.sampled_from(["lesion_id", "accession", "Patient ID"]), st.integers(2, 6))
def test_repeated_ids_are_groups_and_a_site_is_none(seed, heading, each):
    random = np.random.default_rng(seed)
    owners = random.permutation(30).repeat(each)
    table = pd.DataFrame({"image": list(noise(len(owners), seed=seed)), "label": owners % 3})
    table[heading], table["site"] = [f"x{owner}" for owner in owners], owners % 2

    def straddling(column, **options):
        data = locascope.load_data(table, None, **options)
        sides = pd.Series(data.source.splits).groupby(table[column]).nunique()
        return (sides > 1).sum()

    assert straddling(heading) == 0 < straddling(heading, group="none")
    assert straddling("site") == 2


@few
@given(seeds, st.sampled_from([9999, -999]))
def test_a_code_among_ages_is_set_aside_by_name(seed, code):
    ages = np.random.default_rng(seed).uniform(20, 80, 100).round(1)
    ages[:4] = code
    data = locascope.load_data((noise(100, seed=seed), ages), None)
    assert len(everything(data)) == 96 and str(code) in " ".join(data.notes)


def test_several_labels_to_an_image_are_tags_and_one_can_be_set_against_the_rest():
    random, names = np.random.default_rng(0), ["rust", "scab", "rot", "mildew"]
    cells = ["|".join(random.choice(names, random.integers(1, 4), False)) for _ in range(80)]
    table = pd.DataFrame({"image": list(noise(80)), "label": cells})
    dataset = locascope.load_data(table).source
    assert list(dataset.target.texts(dataset.labels)) == [
        "|".join(sorted(c.split("|"))) for c in cells
    ]
    data = locascope.load_data(table, label="scab")
    having = [label for _, label in everything(data).values()].count(data.classes.index("scab"))
    assert len(data.classes) == 2 and having == sum("scab" in cell for cell in cells)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("form")


@few
@given(seed=seeds, top=st.sampled_from([255, 4000]))
def test_every_form_of_the_same_images_gives_the_same_data(folders, seed, top):
    kind, labels, root = np.min_scalar_type(top), np.arange(24) % 2, folders()
    images = np.random.default_rng(seed).integers(top, size=(24, 12, 12), dtype=kind)
    np.savez(root / "a.npz", images=images, labels=labels)
    scipy.io.savemat(root / "a.mat", {"images": images, "labels": labels})
    with h5py.File(root / "a.h5", "w") as file:
        file["images"], file["labels"] = images, labels
    table = pd.DataFrame(images.reshape(24, -1)).add_prefix("pixel").assign(label=labels)
    table.to_csv(root / "a.csv", index=False)
    for number, image in enumerate(images):
        save_image(root / "a" / str(labels[number]) / f"{number}.png", image)
    found = [
        sorted(everything(locascope.load_data(source, None)).values())
        for source in [(images, labels), table, *root.iterdir()]
    ]
    assert len(found) == 7 and all(each == found[0] for each in found)


@pytest.mark.usefixtures("no_figures", "server")
def test_every_command_has_the_same_values_split_and_ids(tmp_path):
    images = np.random.default_rng(0).integers(900, 1200, (120, 8, 8), np.uint16)
    images[5, 0, 0] = 65535
    for number, image in enumerate(images):
        save_image(tmp_path / "ab"[number % 2] / f"{number}.png", image)
    data = locascope.load_data(tmp_path, 8)
    part = everything(locascope.load_data(tmp_path, 8, max_train=10, max_test=6))
    assert part.items() <= everything(data).items()
    assert locascope.load_data(tmp_path, 32).test.ids == data.test.ids

    inspection = locascope.inspect(tmp_path, size=8, quick=True)
    verdict = probed(tmp_path, steps=1, load={"test_share": 0.2})
    assert inspection.fingerprint == data.fingerprint
    assert set(verdict.predictions.id) == set(data.test.ids)
    for files in (inspection.files, verdict.files):
        assert set(files.query("split == 'test'").file) == set(data.test.ids)

    audit = locascope.audit(lambda x: x[:, 0, 0], tmp_path, scrambles="none", max_images=30)
    for row in audit.predictions.query("view == 'none'").itertuples():
        assert torch.equal(
            *map(torch.tensor, (row.outputs, np.float32(images[int(row.id[2:-4]), 0])))
        )


@pytest.mark.parametrize("shape", [(32, 32, 3), (32, 32, 5), (16, 16, 16, 1), (128, 2)])
@pytest.mark.parametrize(("side", "fit"), [(12, "resize"), (40, "resize"), (9, "pick")])
def test_samples_that_are_their_own_thumbnails_read_as_from_the_source(shape, side, fit):
    samples, size = noise(12, shape), (side,) * len(shape[:-1])
    with open_dataset((samples, np.arange(12) % 2), {"axes": len(size)}) as dataset:
        found = replace(dataset, contents=None).read(np.arange(12), size, fit)
    wanted = np.stack([fitted(sample, size, fit) for sample in samples])
    np.testing.assert_array_equal(found, rounded(wanted) if len(size) > 1 else wanted)
