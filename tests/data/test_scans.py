"""Scans come out alike however they were stored, and a case's folder is one sample."""

import itertools

import nibabel
import numpy as np
import pandas as pd
import pydicom
import pytest
import SimpleITK
import torch
from helpers import probed
from scipy.ndimage import gaussian_filter

import locascope
from locascope import InputError, load_data
from locascope.data.decoding.decode import decode

TURNS = list(
    itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3))
)
TO_LPS = np.diag([-1, -1, 1, 1])


def body(seed=0, shape=(9, 10, 11)):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1)
    return (50 + 40 * values / np.abs(values).max()).round()


def stored_as(volume, spacing, turn):
    """Return the same body on other axes, with the affine that says so."""
    affine = np.diag([*spacing, 1.0])
    for axis in np.flatnonzero(np.array(turn[1]) < 0):
        affine[axis, 3] = spacing[axis] * (volume.shape[axis] - 1)
        volume, affine[axis, axis] = np.flip(volume, axis), -spacing[axis]
    return volume.transpose(turn[0]), affine[:, [*turn[0], 3]]


def tags(**values):
    (found := pydicom.Dataset()).update(values)
    return found


def save_dicom(path, pixels, storage="4", **values):
    path.parent.mkdir(parents=True, exist_ok=True)
    scan = tags(SOPClassUID=f"1.2.840.10008.5.1.4.1.1.{storage}", **{"Modality": "MR"} | values)
    scan.set_pixel_data(np.ascontiguousarray(pixels).astype(np.uint16), "MONOCHROME2", 16)
    scan.save_as(path, enforce_file_format=True)
    return path


def geometry(affine):
    lps = TO_LPS @ affine
    steps = np.linalg.norm(lps[:3, :3], axis=0)
    return lps, (lps[:3, :2] / steps[:2]).T.ravel().tolist(), steps[1::-1].tolist()


def series(path, volume, affine=None, uid="2.25.1", prefix="", **values):
    """Its files are shuffled, and each has a slope and a window of its own."""
    lps, directions, spacing = geometry(np.eye(4) if affine is None else affine)
    for name, k in enumerate(np.random.default_rng(0).permutation(volume.shape[2])):
        slope = (1, 0.5, 0.25)[k % 3]
        save_dicom(
            path / f"{prefix}{name}.dcm",
            (volume[:, :, k].T + 7) / slope,
            SeriesInstanceUID=uid,
            ImagePositionPatient=(lps @ [0, 0, k, 1])[:3].tolist(),
            ImageOrientationPatient=directions,
            PixelSpacing=spacing,
            RescaleSlope=slope,
            RescaleIntercept=-7,
            WindowCenter=40 + int(k),
            WindowWidth=50,
            **values,
        )
    return path


def enhanced(path, volume, affine):
    lps, directions, spacing = geometry(affine)
    shared = tags(
        PlaneOrientationSequence=[tags(ImageOrientationPatient=directions)],
        PixelMeasuresSequence=[tags(PixelSpacing=spacing)],
        PixelValueTransformationSequence=[tags(RescaleSlope=0.5, RescaleIntercept=-1024)],
    )
    frames = [
        tags(PlanePositionSequence=[tags(ImagePositionPatient=(lps @ [0, 0, k, 1])[:3].tolist())])
        for k in range(volume.shape[2])
    ]
    groups = {
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": frames,
    }
    return save_dicom(
        path.with_suffix(".dcm"), 2 * (volume.T + 1024), "2.1", Modality="CT", **groups
    )


def nifti(
    path, volume, affine=None, suffix=".nii.gz", kind=nibabel.Nifti1Image, dtype="i2", slope=1
):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = kind((volume / slope).astype(dtype), np.eye(4) if affine is None else affine)
    if slope != 1:
        image.header.set_slope_inter(slope, 0)
    nibabel.save(image, path := path.with_name(path.name + suffix))
    return path.with_suffix(".hdr") if suffix == ".img" else path


def by_itk(suffix):
    def save(path, volume, affine):
        image = SimpleITK.ReadImage(nifti(path, volume, affine, dtype="f4"))
        SimpleITK.WriteImage(image, path := path.with_suffix(suffix))
        return path

    return save


CONTAINERS = {
    "series": series,
    "enhanced": enhanced,
    "int16": nifti,
    "uint8": lambda *a: nifti(*a, ".nii", dtype="u1"),
    "uint8 with a slope": lambda *a: nifti(*a, dtype="u1", slope=0.5),
    "float64 in NIfTI-2": lambda *a: nifti(*a, kind=nibabel.Nifti2Image, dtype="f8"),
    "pair": lambda *a: nifti(*a, ".img", nibabel.Nifti1Pair, "u2"),
    **{suffix: by_itk(suffix) for suffix in (".nrrd", ".nhdr", ".mha", ".mhd")},
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_volume_comes_back_the_same_from_every_container_and_orientation(tmp_path, container):
    volume, spacing = body(), (0.5, 1.25, 3.0)
    for number, turn in enumerate(TURNS):
        found = decode(
            CONTAINERS[container](tmp_path / f"s{number}", *stored_as(volume, spacing, turn))
        )
        assert found.values.dtype == np.int16 and found.shown is None
        assert np.array_equal(found.values[..., 0], volume), turn
        assert found.metadata["spacing"] == spacing


def test_the_stored_type_does_not_change_the_levels(tmp_path):
    for number in range(8):
        nifti(
            tmp_path / "ab"[number % 2] / str(number),
            body(number // 2),
            dtype=("u1", "i2")[number % 2],
        )
    data = load_data(tmp_path, None)
    images = torch.cat([data.train.images, data.test.images])
    assert len(images.unique(dim=0)) == 4


@pytest.mark.parametrize("container", ["uint8", "int16", "enhanced", ".nrrd", ".mha"])
def test_a_cut_scan_is_refused(tmp_path, container):
    for number in range(4):
        (folder := tmp_path / "d" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        path = CONTAINERS[container](tmp_path / f"s{number}", body(number), np.eye(4))
        path = path.rename(folder / path.name)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="Cannot read b/s3"):
        load_data(tmp_path / "d")


def test_single_slices_colour_and_dicom_without_a_preamble(tmp_path):
    for axis in range(3):
        assert decode(
            nifti(tmp_path / str(axis), np.expand_dims(body()[0], axis))
        ).values.shape == (10, 11, 1)
    colors = np.ones((4, 5, 6), [(band, "u1") for band in "RGB"])
    nibabel.save(nibabel.Nifti1Image(colors, np.eye(4)), tmp_path / "rgb.nii")
    assert decode(tmp_path / "rgb.nii").values.shape == (4, 5, 6, 3)
    whole = (path := save_dicom(tmp_path / "a.dcm", body()[0])).read_bytes()
    path.write_bytes(whole[132:])
    for content in (path, whole):
        assert np.array_equal(decode(content).values[..., 0], body()[0])


def test_radiographs_are_shown_in_their_windows_and_without_their_padding(tmp_path):
    (pixels := np.full((8, 8), 300))[0] = 5
    window = {"WindowCenter": 200, "WindowWidth": 400, "PixelPaddingValue": 5}
    shown = decode(save_dicom(tmp_path / "a.dcm", pixels, "1", Modality="CR", **window)).shown
    assert np.isnan(shown[0]).all() and (shown[1:] == 0.75).all()


def test_scouts_outlines_and_echoes_in_an_export(tmp_path, capsys):
    sagittal = stored_as(body(), (1, 1, 1), ((1, 2, 0), (1, 1, 1)))
    for number in range(6):
        folder = tmp_path / "ab"[number % 2] / f"scan{number}"
        volume = body(number, (9, 10, 7 if number == 5 else 11))
        series(folder, volume, InstanceNumber=1)
        series(folder, 2 * volume, prefix="echo", InstanceNumber=2)
        series(folder, sagittal[0][..., :1], sagittal[1], prefix="x")  # In the same series.
        save_dicom(folder / "outline.dcm", volume[0], "481.3")
    series(tmp_path / "a" / "scan9", body()[..., :2])
    found = decode(tmp_path / "a" / "scan0")
    assert np.array_equal(found.values, np.stack([body(), 2 * body()], -1))
    data, said = load_data(tmp_path, 8), " ".join(capsys.readouterr().err.split())
    assert (len(data.train) + len(data.test), data.shape) == (6, (2, 8, 8, 8))
    assert "a/scan9" in said and "scan0/outline.dcm, scan0/x0.dcm" in said


def save_cases(root, mask="seg", place=lambda name, label: name, count=8):
    rows = [(f"Case_{'XY'[n % 3 > 0]}_{n:03}", ("low", "high")[n % 2]) for n in range(count)]
    for number, (name, label) in enumerate(rows):
        folder, volume = root / place(name, label), body(number, (16, 16, 16))
        nifti(folder / f"{name}_t1", volume + 20 * (number % 2))
        nifti(folder / f"{name}_t2", *stored_as(100 - volume, (1, 1, 1), TURNS[number % 30 + 9]))
        nifti(
            folder / f"{name}_{mask}",
            2 * (np.indices(volume.shape).sum(0) < 15 + number),
            dtype="u1",
        )
    return pd.DataFrame(rows, columns=["case_id", "grade"])


@pytest.mark.parametrize("mask", ["seg", "lesion"])
@pytest.mark.parametrize("labels", ["folders", "table", "table as the data"])
def test_a_case_is_one_sample_with_its_contrasts_as_channels(tmp_path, capsys, mask, labels):
    root = tmp_path / "cases"
    if labels == "folders":
        save_cases(root, mask, lambda name, label: f"{label}/{name}")
    else:
        save_cases(root, mask, lambda name, _: f"{name}/anat").to_csv(root / "t.csv", index=False)
    data = load_data(root / "t.csv" if "data" in labels else root, None)
    assert (data.classes, data.shape) == (["high", "low"], (2, 16, 16, 16))
    assert len(data.train) + len(data.test) == 8
    assert "8 masks" in capsys.readouterr().err
    assert np.corrcoef(data.train.images[0].flatten(1))[0, 1] < -0.9  # They lie on one grid.


def test_cases_are_no_classes_and_a_missing_contrast_is_named(tmp_path):
    table = save_cases(root := tmp_path / "cases")
    with pytest.raises(InputError, match="--labels"):
        load_data(root)
    next(root.glob("*3/*t2*")).unlink()
    with pytest.raises(InputError, match="003.*it lacks t2"):
        load_data(root, labels=table)


def test_numbered_scans_in_class_folders_stay_samples(tmp_path):
    for label, number in itertools.product("abcd", range(3)):
        nifti(tmp_path / label / f"scan{number}", body(ord(label) + 7 * number))
    assert load_data(tmp_path).classes == list("abcd")


def test_a_model_of_cases_answers_for_a_case_and_for_a_folder_of_them(tmp_path):
    save_cases(root := tmp_path / "cases", place=lambda name, label: f"{label}/{name}", count=60)
    model = probed(root, tmp_path / "out", steps=1).fit()
    assert model.predict(root / "high").tolist() == [0] * 30
    assert model.predict(next((root / "low").iterdir())).tolist() == [1]


def test_a_model_of_byte_scans_takes_their_arrays_in_their_units(tmp_path):
    volumes = [(body(n) / 4 + 8 * (n % 2)).astype(np.uint8) for n in range(60)]
    paths = [
        nifti(tmp_path / "d" / "ab"[n % 2] / str(n), v, dtype="u1") for n, v in enumerate(volumes)
    ]
    model = probed(tmp_path / "d", tmp_path / "out", steps=1).fit()
    assert np.allclose(model.predict_proba(volumes[:4]), model.predict_proba(paths[:4]), atol=1e-4)


@pytest.mark.parametrize("container", ["int16", ".nrrd", "series"])
@pytest.mark.usefixtures("no_figures")
def test_an_audited_model_gets_scans_as_their_usual_loader_gives_them(tmp_path, container):
    turn = ((2, 0, 1), (-1, 1, -1)) if container != "series" else ((2, 0, 1), (-1, -1, 1))
    for number in range(40):
        (volume := body(number))[:4] += 99 * (number % 2)
        (folder := tmp_path / "d" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        path = CONTAINERS[container](
            tmp_path / "made" / f"s{number}", *stored_as(volume, (1, 1, 1), turn)
        )
        path = path.rename(folder / path.name)
    files = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else path
    loaded = (
        nibabel.load(path).get_fdata()
        if container == "int16"
        else SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(files, SimpleITK.sitkFloat32))
    )
    where = torch.from_numpy(loaded > 100)

    def model(batch):
        contrast = batch[:, 0, where].mean(1) - batch[:, 0, ~where].mean(1)
        return torch.stack([torch.full_like(contrast, 50), contrast], 1)

    result = locascope.audit(model, tmp_path / "d", mean=[0], std=[1], scrambles=["full"])
    assert result.metric == "accuracy" and result.scores["tree"]["none"] == 1
    assert "not turned to common axes" in " ".join(result.notes)
