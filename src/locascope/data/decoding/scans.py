"""Scans, in physical units and on common anatomical axes, whichever way they were stored.

SimpleITK reads DICOM, NRRD and MetaImage. nibabel reads NIfTI, and does all the geometry.
"""

import locale
import math
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from locascope.data.decoding.decoded import Decoded, needed
from locascope.data.limits import check_pixels

_MILLIMETRES = {"meter": 1000, "micron": 0.001}
_ITK_FORMATS = {".nrrd": "Nrrd", ".nhdr": "Nrrd", ".mha": "Meta", ".mhd": "Meta"}


@dataclass(frozen=True)
class Scan:
    """(i, j, k, C) `values`, and the `affine` from those to millimetres right, front and up.

    If `is_reversed`, its format's usual loader gives the axes as (k, j, i). `padding` is the range
    of the values that stand for no data.
    """

    values: np.ndarray
    affine: np.ndarray
    metadata: Mapping[str, Any]
    is_reversed: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    padding: tuple[float, float] | None = None
    left_out: Sequence[str] = ()
    remarks: Sequence[str] = ()


def read_scan(path: Path) -> Scan:
    if kind := _ITK_FORMATS.get(path.suffix.casefold()):
        return from_itk(read_itk(path, kind), {"format": kind.upper()})
    image = needed("nibabel", "NIfTI", "nifti").load(path, mmap=False)
    check_pixels(image.shape[0], math.prod(image.shape[1:]))
    values = np.asarray(image.dataobj)
    if values.dtype.names:  # The type RGB24.
        values = structured_to_unstructured(values)
    unit = getattr(image.header, "get_xyzt_units", lambda: ["mm"])()[0]  # Analyze states none.
    affine = np.diag([*[_MILLIMETRES.get(unit, 1)] * 3, 1]) @ image.affine
    if not affine[:3, 2].any():  # A single slice need not say how thick it is.
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    return Scan(values.reshape(*(*image.shape, 1, 1)[:3], -1), affine, {"format": "NIfTI"})


def read_itk(path: Path, kind: str) -> Any:
    itk = needed("SimpleITK", "DICOM, NRRD and MetaImage", "dicom")
    itk.ProcessObject.SetGlobalWarningDisplay(False)
    reader = itk.ImageFileReader()
    reader.SetImageIO(f"{kind}ImageIO")
    try:
        with _name_for_itk(path) as name:
            reader.SetFileName(name)
            reader.ReadImageInformation()
            check_pixels(reader.GetSize()[0], math.prod(reader.GetSize()[1:]))
            return reader.Execute()
    except RuntimeError as error:  # Its messages are about its own source code.
        raise ValueError("it is incomplete or damaged, or holds no image") from error


@contextmanager
def _name_for_itk(path: Path) -> Iterator[str]:
    """SimpleITK aborts on a name that is not UTF-8, and on Windows needs a locale that is."""
    if os.name == "nt" and not str(path).isascii():
        with suppress(locale.Error):
            locale.setlocale(locale.LC_CTYPE, ".UTF-8")
    if os.name == "nt" or not re.search("[\udc80-\udcff]", str(path)):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        # A header may keep its values in another file beside it.
        for other in path.parent.iterdir() if path.suffix.casefold() in (".nhdr", ".mhd") else ():
            Path(folder, other.name).symlink_to(other.absolute())
        (link := Path(folder, ".scan")).symlink_to(path.absolute())
        yield str(link)


def from_itk(image: Any, metadata: Mapping[str, Any]) -> Scan:
    from SimpleITK import GetArrayFromImage

    axes, size = image.GetDimension(), image.GetSize()
    values = GetArrayFromImage(image).reshape(*size[::-1], -1).transpose(*range(axes)[::-1], axes)
    affine, kept = np.eye(4), min(axes, 3)
    steps = np.reshape(image.GetDirection(), (axes, axes)) * image.GetSpacing()
    affine[:kept, :kept], affine[:kept, 3] = steps[:kept, :kept], image.GetOrigin()[:kept]
    affine[:2] *= -1  # ITK counts to the left and the back.
    return Scan(values.reshape(*(*size, 1)[:3], -1), affine, metadata, is_reversed=True)


def as_channels(scans: Mapping[str, Scan]) -> Scan:
    """Join the named contrasts of one case, on the grid of the first."""
    from nibabel import Nifti1Image
    from nibabel.processing import resample_from_to

    first, parts = next(iter(scans.values())), []
    grid = first.values.shape[:3], first.affine
    for name, scan in scans.items():
        if scan.values.shape[:3] == grid[0] and np.allclose(scan.affine, grid[1], atol=1e-3):
            parts.append(scan.values)
            continue
        for band in np.moveaxis(scan.values.astype(np.float32), -1, 0):
            moved = resample_from_to(Nifti1Image(band, scan.affine), grid, order=1, cval=np.nan)
            if np.isnan(values := moved.get_fdata(dtype=np.float32)).all():
                raise ValueError(f"{name} and {next(iter(scans))} show different places")
            parts.append(values[..., None])
    names, units = list[str](), tuple[str, ...]()
    for name, scan in scans.items():
        count = scan.values.shape[3]
        names += [name] if count == 1 else [f"{name} #{n + 1}" for n in range(count)]
        units += scan.metadata.get("units") or ("",) * count
    return replace(
        first,
        values=np.concatenate(parts, -1),
        metadata={**first.metadata, "names": tuple(names), "units": units if any(units) else ()},
        remarks=[remark for scan in scans.values() for remark in scan.remarks],
        left_out=[file for scan in scans.values() for file in scan.left_out],
    )


def decoded(scan: Scan) -> Decoded:
    """Turn it to the common axes. A single slice becomes an image."""
    nibabel = needed("nibabel", "NIfTI and other scan", "nifti")
    turns = nibabel.io_orientation(scan.affine)
    values, spacing = nibabel.apply_orientation(scan.values, turns), np.empty(3)
    spacing[turns[:, 0].astype(int)] = np.linalg.norm(scan.affine[:3, :3], axis=0)
    kept = [axis for axis in range(3) if values.shape[axis] > 1]
    if len(kept) < 2:
        raise ValueError("it holds a single line of values")
    values = values.reshape(*(values.shape[axis] for axis in kept), -1)
    turn = [int(way) * (kept.index(axis) + 1) for axis, way in turns if axis in kept]
    metadata = {
        "bits": 8 * scan.values.itemsize,
        **scan.metadata,
        "spacing": tuple(spacing[kept].round(5).tolist()),
        "turn": tuple(turn[::-1] if scan.is_reversed else turn),
    }
    is_color = values.dtype == np.uint8 and values.shape[-1] == 3 and "names" not in metadata
    values = values if is_color else unpacked(values)
    shown = without_padding(values, scan.padding)
    return Decoded(values, metadata, shown, scan.columns, scan.left_out, scan.remarks)


def turned_back(values: np.ndarray, turn: Sequence[int]) -> np.ndarray:
    """Give (*axes, C) the axes that its format's usual loader would. See `FileMetadata.turn`."""
    flipped = tuple(place for place, axis in enumerate(turn) if axis < 0)
    order = [abs(axis) - 1 for axis in turn]
    return np.flip(values.transpose(*order, -1), flipped).copy() if turn else values


def unpacked(values: np.ndarray) -> np.ndarray:
    """The stored type is only packing, so equal values get one type: int16, or else float32."""
    if values.dtype.kind not in "buif":
        return values
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int16, copy=False)
    return whole if np.array_equal(whole, values) else values.astype(np.float32, copy=False)


def without_padding(values: np.ndarray, padding: tuple[float, float] | None) -> np.ndarray | None:
    if padding is None:
        return None
    is_padding = (padding[0] <= values) & (values <= padding[1])
    return np.where(is_padding, np.float32(np.nan), values)
