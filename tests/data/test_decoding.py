"""What a file states of its colours, length and geometry is what comes back."""

import io
import os
import struct
import subprocess
import sys

import h5py
import hdf5storage
import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
import soundfile
import tifffile
from helpers import noise, save_image
from PIL import Image, ImageCms, ImageDraw

from locascope import InputError, load_data
from locascope.data.decoding.decode import decode

COLOR = (195, 70, 55)


def wide_profile():
    primaries = [0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001]
    return imagecodecs.cms_profile(
        "rgb", whitepoint=[0.3457, 0.3585], primaries=primaries, gamma=1.8
    )


@pytest.mark.parametrize("form", ["a.png", "a.jpg", "a.webp", "a.tif", "palette", "alpha", "deep"])
def test_a_colour_profile_is_applied(tmp_path, form):
    profile, path = wide_profile(), tmp_path / (form if "." in form else "a.png")
    wide = ImageCms.profileToProfile(
        Image.new("RGB", (16, 16), COLOR), ImageCms.createProfile("sRGB"), io.BytesIO(profile)
    )
    assert np.abs(np.asarray(wide, int) - COLOR).max() > 20
    if form == "deep":
        deep = np.asarray(wide) * np.uint16(257)
        tifffile.imwrite(path, deep, extratags=[(34675, 7, len(profile), profile)])
    else:
        picture = {"palette": wide.quantize(), "alpha": wide.convert("RGBA")}.get(form, wide)
        picture.save(path, icc_profile=profile, quality=100)
    assert np.abs(decode(path).values / (257 if form == "deep" else 1) - COLOR).max() < 5


def test_srgb_and_a_faulty_profile_change_nothing(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile in (srgb, b"no profile"):
        path = save_image(tmp_path / "a.png", noise(1)[0], icc_profile=profile)
        assert np.array_equal(decode(path).values, noise(1)[0])


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize(
    ("outline", "fill", "ground"),
    [("white", None, 0), ("#f4f4f4", "white", 0), ("black", None, 255), ("black", "white", 255)],
)
def test_a_drawing_on_transparency_is_seen_in_any_ink(tmp_path, mode, outline, fill, ground):
    picture = Image.new("RGBA", (32, 32))
    ImageDraw.Draw(picture).ellipse((4, 4, 26, 26), fill, outline, 2)
    values = decode(save_image(tmp_path / "a.png", picture.convert(mode))).values
    assert (values[0, 0] == ground).all() and np.ptp(values) > 230


@pytest.mark.parametrize(("rate", "channels"), [(44_100, 1), (48_000, 2), (16_000, 1), (8000, 2)])
@pytest.mark.parametrize("starts_loud", [True, False])
def test_an_mp3_of_varying_rate_without_a_header_is_whole(tmp_path, rate, channels, starts_loud):
    values = np.random.default_rng(0).normal(0, 0.2, (6 * rate, channels))
    values[slice(rate, None) if starts_loud else slice(rate)] = 0
    soundfile.write(
        path := tmp_path / "a.mp3", values, rate, bitrate_mode="VARIABLE", compression_level=0.3
    )
    content = path.read_bytes()
    path.write_bytes(b"ID3\3\0\0\0\0\1\0" + bytes(128) + content[content.index(content[:2], 40) :])
    assert abs(len(decode(path).values) - len(values)) < 3000


def tags(**values):
    (found := pydicom.Dataset()).update(values)
    return found


def save_dicom(path, pixels, storage, shade="MONOCHROME2", **values):
    path.parent.mkdir(parents=True, exist_ok=True)
    scan = tags(SOPClassUID=f"1.2.840.10008.5.1.4.1.1.{storage}", **values)
    scan.set_pixel_data(np.asarray(pixels).astype(np.uint16), shade, 12)
    scan.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("echoes", [1, 2])
def test_the_frames_of_an_enhanced_file_go_by_their_own_place_and_rescale(tmp_path, echoes):
    stated = [(z, echo) for z in (0, 4, 8, 2, 6, 10) for echo in range(echoes)[:: 1 if z else -1]]
    slopes = [(1, 2, 4)[n % 3] for n in range(len(stated))]
    frames = [
        tags(
            PlanePositionSequence=[tags(ImagePositionPatient=[0, 0, z])],
            MREchoSequence=[tags(EffectiveEchoTime=10.0 + echo)],
            PixelValueTransformationSequence=[tags(RescaleSlope=slope, RescaleIntercept=-8)],
        )
        for (z, echo), slope in zip(stated, slopes, strict=True)
    ]
    shared = tags(
        PlaneOrientationSequence=[tags(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[tags(PixelSpacing=[1, 1])],
    )
    stored = [(4 * z + 400 * echo + 8) / s for (z, echo), s in zip(stated, slopes, strict=True)]
    groups = {
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": frames,
    }
    pixels = np.ones((len(stated), 5, 5)) * np.array(stored)[:, None, None]
    found = decode(save_dicom(tmp_path / "a.dcm", pixels, "4.1", Modality="MR", **groups))
    assert np.array_equal(found.values[0, 0], 8 * np.arange(6)[:, None] + 400 * np.arange(echoes))
    assert found.metadata["spacing"] == (1, 1, 2)


def save_series(folder, heights):
    for z in heights:
        place = {"ImagePositionPatient": [0, 0, z], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
        pixels = np.full((5, 5), 10 * z)
        save_dicom(
            folder / f"{z}.dcm", pixels, "2", Modality="CT", SeriesInstanceUID="2.25.1", **place
        )
    return folder


@pytest.mark.parametrize("heights", [[0, 1, 2, 3, 5, 6, 7], [0, 1, 2, 3, 4, 7, 10, 13]])
def test_uneven_slices_keep_their_places(tmp_path, heights):
    found = decode(save_series(tmp_path, heights))
    assert np.allclose(found.values[0, 0, :, 0], 10 * np.arange(heights[-1] + 1), atol=1e-3)
    assert (
        found.metadata["spacing"][2] == 1 and found.metadata["units"] == ("HU",) and found.remarks
    )


def test_a_series_that_lost_many_slices_is_refused(tmp_path):
    with pytest.raises(ValueError, match="missing between 7 and 20 mm"):
        decode(save_series(tmp_path, [*range(8), *range(20, 24)]))


@pytest.mark.parametrize("shade", ["MONOCHROME2", "MONOCHROME1"])
def test_a_radiograph_is_shown_through_its_table(tmp_path, shade):
    table = tags(LUTDescriptor=[1024, 0, 16])
    table.add_new("LUTData", "OW", struct.pack("<1024H", *range(0, 65536, 64)))
    pixels = np.array([[0, 512], [1000, 4000]])
    path = save_dicom(tmp_path / "a.dcm", pixels, "1", shade, Modality="CR", VOILUTSequence=[table])
    wanted = pixels.clip(max=1023) / 1024
    wanted = wanted if shade == "MONOCHROME2" else 1 - wanted
    assert np.allclose(decode(path).shown[..., 0], wanted, atol=0.01)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow no such names.")
@pytest.mark.parametrize("suffix", ["dcm", "mhd", "nrrd"])
def test_a_scan_below_a_name_that_is_not_utf8(tmp_path, suffix):
    (folder := tmp_path / "plain").mkdir()
    values = np.arange(30, dtype=np.int16).reshape(5, 6)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(values), folder / f"a.{suffix}")
    wanted = decode(folder / f"a.{suffix}").values
    folder = folder.rename(tmp_path / os.fsdecode(b"M\xfcller"))
    assert np.array_equal(decode(folder / f"a.{suffix}").values, wanted)


def test_a_cut_dicom_slice_is_refused(tmp_path):
    path = save_dicom(tmp_path / "a.dcm", np.full((64, 64), 900), "2", Modality="CT")
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(ValueError, match="incomplete"):
        decode(path)


def test_a_nifti_slice_without_a_thickness(tmp_path):
    image = nibabel.Nifti1Image(np.arange(30, dtype=np.int16).reshape(5, 6, 1), None)
    image.header.set_sform(np.diag([2, 3, 0, 1]), 1)
    nibabel.save(image, tmp_path / "a.nii")
    found = decode(tmp_path / "a.nii")
    assert found.values.shape == (5, 6, 1) and found.metadata["spacing"] == (2, 3)


def test_the_bands_of_a_tiff_keep_their_names(tmp_path):
    names = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.ones((2, 8, 8), np.uint16), metadata=names)
    assert decode(tmp_path / "a.ome.tif").metadata["names"] == ("DAPI", "GFP")


def test_an_hdf5_file_that_is_open_already(tmp_path):
    with h5py.File(path := tmp_path / "d.h5", "w") as file:
        file["images"], file["labels"] = noise(12), np.arange(12) % 2
    for number, locking in enumerate((None, False)):
        with h5py.File(path, "r", locking=locking):
            assert load_data(path, seed=number).classes == ["0", "1"]


def test_the_variables_of_matlab_7_3_have_one_order_in_every_process(tmp_path):
    fields = {name: np.ones(9) for name in ("pressure", "ecg", "ch10", "ch2", "flow")}
    hdf5storage.savemat(str(tmp_path / "a.mat"), fields, store_python_metadata=False)
    code = (
        "import sys, pathlib; from locascope.data.readers.containers import load_container;"
        "print(*load_container(pathlib.Path(sys.argv[1])))"
    )
    found = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.mat"], text=True)
    assert found.split() == ["ch2", "ch10", "ecg", "flow", "pressure"]


@pytest.mark.parametrize("suffix", ["npz", "h5", "mat"])
def test_only_a_file_that_is_cut_short_is_called_so(tmp_path, suffix):
    arrays, path = {"images": noise(40), "labels": np.arange(40) % 2}, tmp_path / f"d.{suffix}"
    if suffix == "npz":
        np.savez(path, **arrays)
    else:
        hdf5storage.writes(arrays, filename=str(path), matlab_compatible=suffix == "mat")
    path.write_bytes(path.read_bytes()[:4000])
    with pytest.raises(InputError, match="cut short"):
        load_data(path)
    path.write_bytes(b"<html>Please log in</html>" * 40)
    with pytest.raises(InputError, match="Cannot read") as refusal:
        load_data(path)
    assert "cut short" not in str(refusal.value)
