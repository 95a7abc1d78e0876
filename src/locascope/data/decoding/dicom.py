"""DICOM: a picture, a file of many frames, or a folder of slices."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from locascope.data.decoding import scans, stacks
from locascope.data.decoding.decoded import Decoded, needed
from locascope.data.readers.listing import images_among, list_files
from locascope.data.source import natural_key, plain_text

SERIES, POSITION, LOCATION = "0020|000e", "0020|0032", "0020|1041"

_COLUMNS = {
    "0010|0020": "patient",
    "0010|0040": "sex",
    "0008|0080": "institution",
    "0008|1090": "scanner",
    "0018|5101": "view",
}
_MODALITY, _DESCRIPTION, _NUMBER = "0008|0060", "0008|103e", "0020|0013"
_PHOTOMETRIC, _SPACING, _BITS, _IS_SIGNED = "0028|0004", "0028|0030", "0028|0101", "0028|0103"
_PADDING, _PADDING_END, _INTERCEPT, _SLOPE = "0028|0120", "0028|0121", "0028|1052", "0028|1053"
_WINDOW_CENTER, _WINDOW_WIDTH = "0028|1050", "0028|1051"
_RESCALE_TYPE, _UNITS = "0028|1054", "0054|1001"
_TOMOGRAPHY = ("CT", "MR", "PT", "NM")
# The classes of outlines, plans, reports and other objects that exports put beside the images.
_NO_IMAGE = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(481\.([2-9]|\d\d)|88|11\.|66|104)")
_SCOUT_SHARE = 1 / 4  # Of the slices in a folder's longest series.


def read_file(path: Path) -> Any:
    return scans.read_itk(path, "GDCM")


def text_of(image: Any, tag: str) -> str:
    return plain_text(image.GetMetaData(tag)).strip("\0 ") if image.HasMetaDataKey(tag) else ""


def decode(path: Path) -> Decoded:
    """The values are in their physical units, with white as the highest. Frames make a volume."""
    scan = _scan_of(image := read_file(path))
    if scan.values.shape[2] > 1:
        return scans.decoded(stacks.from_frames(scan, _header(path)))
    values, spacing = scan.values[:, :, 0].swapaxes(0, 1), _numbers(image, _SPACING)
    metadata = {**scan.metadata, "spacing": tuple(spacing)}
    is_tomography = text_of(image, _MODALITY) in _TOMOGRAPHY
    if values.shape[-1] > 1 or (values.dtype == np.uint8 and not is_tomography):
        return Decoded(values, metadata, None, scan.columns)
    shown = scans.without_padding(values := scans.unpacked(values), scan.padding)
    if not is_tomography:
        shown = _windowed(values if shown is None else shown, image, path)
    return Decoded(values, metadata, shown, scan.columns)


def read_series(folder: Path) -> scans.Scan:
    """Several series, or passes over the same positions, become channels. Scouts are left out."""
    images, left_out = {}, []
    for file in sorted(images_among(folder, list_files(folder)), key=natural_key):
        with (folder / file).open("rb") as opened:
            if _NO_IMAGE.search(opened.read(256)):
                left_out.append(file)
                continue
        try:
            images[file] = read_file(folder / file)
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from error
    # Some anonymisers give every slice a series of its own.
    is_scattered = len({text_of(image, SERIES) for image in images.values()}) == len(images)
    series_files = defaultdict(list)
    for file, image in images.items():
        series = "" if is_scattered else text_of(image, SERIES)
        series_files[series, image.GetSize(), *np.round(image.GetDirection(), 2)].append(file)
    least, named = _SCOUT_SHARE * max(map(len, series_files.values()), default=0), {}
    for files in series_files.values():
        if len(files) <= least:
            left_out += files
        elif (name := text_of(images[files[0]], _DESCRIPTION)) in named:
            raise ValueError("it holds several series of one name; give each a folder of its own")
        else:
            named[name] = _stacked([images[file] for file in files])
    if not named:
        raise ValueError("it holds no slices")
    scan = scans.as_channels(dict(sorted(named.items()))) if len(named) > 1 else named.popitem()[1]
    return replace(scan, left_out=[f"{folder.name}/{file}" for file in left_out])


def _stacked(images: list[Any]) -> scans.Scan:
    slices = []
    for place, image in enumerate(sorted(images, key=lambda image: _numbers(image, _NUMBER))):
        height = np.dot(image.GetDirection()[2::3], image.GetOrigin())
        height = height if text_of(image, POSITION) else (*_numbers(image, LOCATION), place)[0]
        slices.append((height, _scan_of(image)))
    return stacks.stacked(slices)


def _header(path: Path) -> Any:
    """SimpleITK gives no tag that lies inside a sequence."""
    return needed("pydicom", "DICOM", "dicom").dcmread(path, stop_before_pixels=True, force=True)


def _scan_of(image: Any) -> scans.Scan:
    bits = int((*_numbers(image, _BITS), 16)[0])
    metadata: dict[str, Any] = {
        "format": "DICOM",
        "mode": text_of(image, _PHOTOMETRIC),
        "bits": bits,
    }
    unit = text_of(image, _UNITS) or text_of(image, _RESCALE_TYPE)
    if (unit := unit or ("HU" if text_of(image, _MODALITY) == "CT" else "US")) != "US":
        metadata["units"] = (unit,) * image.GetNumberOfComponentsPerPixel()  # US is unspecified.
    columns = {name: text for tag, name in _COLUMNS.items() if (text := text_of(image, tag))}
    ends = np.array(_numbers(image, _PADDING) + _numbers(image, _PADDING_END))
    if metadata["mode"] == "MONOCHROME1":  # SimpleITK has turned the values round.
        ends = _stored_range(image).sum() - ends
    ends = _rescaled(ends, image)
    padding = (ends.min(), ends.max()) if len(ends) else None
    return replace(scans.from_itk(image, metadata), columns=columns, padding=padding)


def _windowed(values: np.ndarray, image: Any, path: Path) -> np.ndarray:
    """A radiograph has no physical unit, so its window, table or range becomes 0 to 1."""
    ends = _rescaled(_stored_range(image), image)
    is_inverted = text_of(image, _PHOTOMETRIC) == "MONOCHROME1"
    if (center := _numbers(image, _WINDOW_CENTER)) and (width := _numbers(image, _WINDOW_WIDTH)):
        window = center[0] + np.array([-0.5, 0.5]) * width[0]
        ends = ends.sum() - window if is_inverted else window
    elif (header := _header(path)).get("VOILUTSequence"):
        from pydicom.pixels import apply_voi

        stored = np.nan_to_num(ends.sum() - values if is_inverted else values).astype(np.int32)
        shown = apply_voi(stored, header) / (2 ** header.VOILUTSequence[0].LUTDescriptor[2] - 1)
        shown = np.where(np.isnan(values), np.nan, 1 - shown if is_inverted else shown)
        return shown.clip(0, 1).astype(np.float32)
    return ((values - ends.min()) / (np.ptp(ends) or 1)).clip(0, 1).astype(np.float32)


def _stored_range(image: Any) -> np.ndarray:
    count = 2 ** (*_numbers(image, _BITS), 16)[0]
    return np.array([0, count - 1]) - (count / 2 if text_of(image, _IS_SIGNED) == "1" else 0)


def _rescaled(stored: np.ndarray, image: Any) -> np.ndarray:
    return stored * (*_numbers(image, _SLOPE), 1)[0] + (*_numbers(image, _INTERCEPT), 0)[0]


def _numbers(image: Any, tag: str) -> list[float]:
    with suppress(ValueError):  # A tag may be missing or empty.
        return [float(part) for part in text_of(image, tag).split("\\")]
    return []
