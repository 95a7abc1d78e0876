"""Layouts of public datasets in which the labels are easily taken from the wrong place."""

import shutil

import numpy as np
import pytest
import tifffile
import torchvision
from helpers import noise, save_classes, save_image

from locascope import InputError, load_data
from locascope.data.decoding.decode import decode


def lay_out(root, folders, **tables):
    """Write four images, 0.png to 3.png, into each folder, and tables from words with commas."""
    for seed, folder in enumerate(folders):
        for number, pixels in enumerate(noise(4, seed=seed)):
            save_image(root / folder / f"{number}.png", pixels)
    for name, text in tables.items():
        (root / f"{name}.csv").write_text("\n".join(text.split()))
    return root


def counts(data):
    return data.classes, len(data.train), len(data.test)


TRAIN = "id,site,label 0,n,a 1,s,b 2,n,a 3,s,b"


def test_a_sample_submission_is_not_the_labels(tmp_path):
    lay_out(
        tmp_path, ["train/a", "train/b", "test"], sample_submission="file,species 0.png,a 1.png,a"
    )
    assert counts(load_data(tmp_path)) == (["a", "b"], 6, 2)


@pytest.mark.parametrize("options", [{}, {"label": "label"}])
def test_an_unlabelled_test_table_lends_no_column(tmp_path, options):
    lay_out(tmp_path, ["train", "test"], train=TRAIN, test="id,site 0,n 1,s")
    assert counts(load_data(tmp_path, **options)) == (["a", "b"], 2, 2)


def test_one_hot_columns_go_by_name(tmp_path):
    lay_out(
        tmp_path, ["train", "test"], train="id,a,b 0,1,0 1,0,1 2,1,0", test="id,b,a 0,1,0 3,1,0"
    )
    assert load_data(tmp_path).test.labels.tolist() == [1, 1]


def test_folders_of_images_and_masks_are_not_classes(tmp_path):
    table = "image,disease images/0.png,flu images/1.png,no images/2.png,flu images/3.png,no"
    assert load_data(lay_out(tmp_path, ["images", "masks"], meta=table)).classes == ["flu", "no"]


def test_a_missing_image_is_not_replaced_by_its_namesake(tmp_path):
    (lay_out(tmp_path, ["train", "test"], train=TRAIN) / "train" / "2.png").unlink()
    with pytest.raises(InputError, match="line 4.*no such image"):
        load_data(tmp_path)


def test_split_folders_count_for_a_regression_and_classes_called_valid_do_not(tmp_path):
    def table(folders, label):
        rows = (f"{f}/{n}.png,{label(f, n)}" for f in folders for n in range(4))
        return lay_out(tmp_path / folders[0], folders, labels=" ".join(["file,label", *rows]))

    assert counts(load_data(table(["train", "test"], lambda f, n: len(f) + n / 7))) == ([], 4, 4)
    assert counts(load_data(table(["valid", "invalid"], lambda f, n: f))) == (
        ["invalid", "valid"],
        6,
        2,
    )


def test_splits_in_a_wrapper_beside_other_images(tmp_path):
    lay_out(
        tmp_path, [*(f"set/set/{s}/{c}" for s in ("train", "valid") for c in "ab"), "test/test"]
    )
    assert counts(load_data(tmp_path)) == (["a", "b"], 8, 8)


def test_a_readme_or_a_preview_changes_nothing(tmp_path):
    lay_out(tmp_path / "hub/data/train", ["."], metadata=TRAIN)
    lay_out(tmp_path / "hub/data/test", ["."], metadata=TRAIN)
    (tmp_path / "hub/README.md").write_text("Pets")
    assert counts(load_data(tmp_path / "hub")) == (["a", "b"], 4, 4)
    save_image(tmp_path / "arrays/preview.png", noise(1)[0])
    np.savez(tmp_path / "arrays/d.npz", images=noise(10), labels=np.arange(10) % 2)
    assert counts(load_data(tmp_path / "arrays")) == (["0", "1"], 8, 2)


def test_several_archives_are_classes_or_are_refused(tmp_path):
    for name in "ab":
        shutil.make_archive(tmp_path / "flat" / name, "zip", lay_out(tmp_path / name, ["."]))
        shutil.make_archive(tmp_path / "deep" / name, "zip", lay_out(tmp_path / "x", ["c", "d"]))
    assert load_data(tmp_path / "flat").classes == ["a", "b"]
    with pytest.raises(InputError, match="Unpack them into one"):
        load_data(tmp_path / "deep")


@pytest.mark.parametrize("options", [{"group": "patient"}, {"label": "kind"}])
def test_an_option_that_cannot_apply_is_refused(tmp_path, options):
    with pytest.raises(InputError, match="table"):
        load_data(save_classes(tmp_path), **options)


def test_groups_apply_to_a_dict():
    data = load_data({"images": noise(20), "labels": np.arange(20) % 2}, group=np.arange(20) // 10)
    assert len(data.test) == 10


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"labels": np.array([[1, 2], [0, 0]] * 2), "classes": ["a", "b"]}, "not 0 or 1"),
        ({"labels": np.array(["a", np.nan, "b", "a"], object)}, r"images\[1\]"),
        ({"labels": ["a"] * 4}, "Every sample has the label"),
    ],
)
def test_labels_that_are_not_one_class_each(arrays, message):
    with pytest.raises(InputError, match=message):
        load_data({"images": noise(4), **arrays})


def test_rows_with_several_classes_or_none_are_tags():
    marks = np.array([[1, 1], [0, 0]] * 2)
    data = load_data({"images": noise(4), "labels": marks, "classes": ["a", "b"]})
    assert data.has_tags and data.classes == ["a", "b"] and (data.source.labels == marks).all()


def test_an_ambiguous_comma_is_not_guessed(tmp_path):
    lay_out(tmp_path, ["."], labels='file,price 0,950 1,"1,200" 2,10 3,20')
    with pytest.raises(InputError, match="line 3: the comma in '1,200'"):
        load_data(tmp_path)


def test_a_damaged_file_inside_a_torch_dataset(tmp_path):
    (save_classes(tmp_path) / "dog" / "7.png").write_bytes(b"junk")
    with pytest.raises(InputError, match=r"data\[7\].*7\.png"):
        load_data(dataset := torchvision.datasets.ImageFolder(tmp_path))
    assert len(load_data(dataset, skip_unreadable=True).skipped) == 1


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_tiff_bands_tagged_as_alpha_or_written_one_by_one(tmp_path, dtype):
    bands = noise(1, (8, 8, 4))[0].astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", bands, photometric="rgb")
    with tifffile.TiffWriter(tmp_path / "b.tif") as tiff:
        for band in bands.transpose(2, 0, 1):
            tiff.write(band)
    assert all(np.array_equal(decode(tmp_path / name).values, bands) for name in ("a.tif", "b.tif"))
