"""DICOM files, each with its own bits, units, window and padding."""

from pathlib import Path
from typing import IO, Any

import numpy as np

from locascope.data.decoding.decoded import Decoded, needed
from locascope.data.limits import check_pixels
from locascope.data.readers.listing import images_among, list_files
from locascope.data.source import natural_key
from locascope.support.errors import InputError

_COLUMNS = {
    "PatientID": "patient",
    "PatientSex": "sex",
    "InstitutionName": "institution",
    "ManufacturerModelName": "scanner",
    "ViewPosition": "view",
}


def decode(file: IO[bytes]) -> Decoded:
    """The values are in their physical units, with white as the highest. Frames make a volume."""
    return _decoded(needed("pydicom", "DICOM", "dicom").dcmread(file))


def decode_series(folder: Path) -> Decoded:
    """Stack a folder's slices in the order of their positions."""
    pydicom, files = needed("pydicom", "DICOM", "dicom"), images_among(folder, list_files(folder))
    scans = [pydicom.dcmread(folder / file) for file in sorted(files, key=natural_key)]
    if len({scan.get("SeriesInstanceUID") for scan in scans}) not in (1, len(scans)):
        raise ValueError("it holds several series; give each a folder of its own")
    scans.sort(key=_height)
    slices = list(map(_decoded, scans))
    shown = [part.values if part.shown is None else part.shown for part in slices]
    gap = abs(_height(scans[-1]) - _height(scans[0])) / max(len(scans) - 1, 1)
    metadata, values = dict(slices[0].metadata), np.stack([part.values for part in slices])
    metadata["spacing"] = metadata["spacing"] and (round(gap, 4), *metadata["spacing"])
    return Decoded(values, metadata, np.stack(shown), slices[0].columns)


def _height(scan: Any) -> float:
    if position := scan.get("ImagePositionPatient"):
        across = np.array(scan.get("ImageOrientationPatient") or [1, 0, 0, 0, 1, 0], float)
        return float(np.cross(across[:3], across[3:]) @ np.array(position, float))
    return float(scan.get("SliceLocation") or scan.get("InstanceNumber") or 0)


def _decoded(scan: Any) -> Decoded:
    import pydicom

    check_pixels(scan.Rows, scan.Columns)
    scan.setdefault("BitsStored", scan.BitsAllocated)
    decoder = pydicom.pixels.get_decoder(syntax := scan.file_meta.TransferSyntaxUID)
    if not decoder.is_available:
        raise InputError(
            f"Reading DICOM files that are compressed as {syntax.name} needs a plugin: pip install "
            f"python-gdcm. Any of these serves: {'; '.join(decoder.missing_dependencies)}."
        )
    stored = scan.pixel_array
    metadata = {"format": "DICOM", "mode": scan.PhotometricInterpretation, "bits": scan.BitsStored}
    is_flat = int(scan.get("NumberOfFrames") or 1) == 1
    metadata["spacing"] = tuple(map(float, scan.get("PixelSpacing") or ())) * is_flat
    columns = {name: str(scan.get(tag)) for tag, name in _COLUMNS.items() if scan.get(tag)}
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        return Decoded(pydicom.pixels.apply_color_lut(stored, scan), metadata, None, columns)
    if scan.SamplesPerPixel > 1:
        return Decoded(stored, metadata, None, columns)
    values, shown = _grey(pydicom.pixels, scan, stored[..., None])
    return Decoded(values, metadata, shown, columns)


def _grey(pixels: Any, scan: Any, stored: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    lowest = -(2 ** (scan.BitsStored - 1)) if scan.PixelRepresentation else 0
    highest = lowest + 2**scan.BitsStored - 1
    is_negative = scan.PhotometricInterpretation[-1] == "1"
    values = pixels.apply_modality_lut(lowest + highest - stored if is_negative else stored, scan)
    if values.dtype == np.uint8:
        return values, None
    shown = values.astype(np.float32)
    # Hounsfield units mean the same in every file, and a window would only hide some of them.
    is_rescaled = (scan.get("RescaleSlope", 1), scan.get("RescaleIntercept", 0)) != (1, 0)
    has_window = scan.get("VOILUTSequence") or scan.get("WindowWidth")
    if scan.get("Modality") != "CT" and (has_window or not is_rescaled):
        both = np.r_[stored.ravel(), np.array([lowest, highest], stored.dtype)]
        both = pixels.apply_modality_lut(both, scan)
        both = (pixels.apply_voi_lut(both, scan) if has_window else both).astype(np.float32)
        shown = ((both[:-2] - both[-2]) / (both[-1] - both[-2] or 1)).reshape(stored.shape)
        shown = 1 - shown if is_negative else shown
    if (padding := scan.get("PixelPaddingValue")) is not None:
        ends = sorted([padding, scan.get("PixelPaddingRangeLimit", padding)])
        shown[(ends[0] <= stored) & (stored <= ends[1])] = np.nan
    return values, shown
