"""Folders that each hold the slices of one DICOM series."""

from collections import defaultdict
from pathlib import Path

from locascope.data.decoding.decoded import needed
from locascope.data.readers.listing import suffix_of

_LEAST_SLICES, _LOOKED_AT = 8, 6


def series_among(root: Path, images: list[str], axes: int | None) -> list[str]:
    """Return the folders, if they are volumes. Their files say so, unless `axes` does."""
    folders = defaultdict(list)
    for file in images:
        if suffix_of(file).strip("0123456789") not in ("", "dcm", "dicom", "ima") or axes in (1, 2):
            return []
        folders[file.rpartition("/")[0]].append(file)
    if "" in folders or len(folders) < 4:
        return []
    pydicom = needed("pydicom", "DICOM", "dicom")
    for files in list(folders.values())[:: -(-len(folders) // _LOOKED_AT)]:
        ends = [
            pydicom.dcmread(root / f, stop_before_pixels=True, force=True)
            for f in (files[0], files[-1])
        ]
        first, last = (
            (
                end.get("SeriesInstanceUID"),
                end.get("ImagePositionPatient") or end.get("SliceLocation"),
            )
            for end in ends
        )
        is_stack = len(files) >= _LEAST_SLICES and first[0] == last[0] and first[1] != last[1]
        if int(ends[0].get("NumberOfFrames") or 1) > 1 or not (is_stack or axes == 3):
            return []
    return list(folders)
