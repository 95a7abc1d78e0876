"""Joining slices, from the files of a DICOM series or the frames of one file, into a volume."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from locascope.data.decoding.scans import Scan

Slice = tuple[float, Scan]  # Its height along the stack in millimetres, and (i, j, 1, C) values.

_UNEVEN = 0.1  # Of the mean step between slices, by which another may differ.
_WIDEST_GAP = 2.5  # Times the steps beside it. One lost slice is bridged, and more are not.
_MOST_ADDED = 4  # Times the number of slices.


def stacked(slices: Iterable[Slice]) -> Scan:
    """Slices at one height, such as two echoes, become channels in the order given."""
    by_height = defaultdict(list)
    for height, scan in slices:
        by_height[round(height, 2)].append(scan)
    rows = [by_height[height] for height in sorted(by_height)]
    if len(set(map(len, rows))) > 1:
        raise ValueError("some of its positions have more slices than others")
    if len(rows) < 2:
        raise ValueError("all its slices are at one position; --axes 2 takes them as images")
    values = np.concatenate([np.concatenate([s.values for s in row], 3) for row in rows], 2)
    values, remarks = _evenly_spaced(values, np.array(sorted(by_height)))
    first, last, affine = rows[0][0], rows[-1][0], rows[0][0].affine.copy()
    if (step := (last.affine[:3, 3] - affine[:3, 3]) / (values.shape[2] - 1)).any():
        affine[:3, 2] = step
    metadata = {**first.metadata, "units": first.metadata.get("units", ()) * len(rows[0])}
    return replace(first, values=values, affine=affine, metadata=metadata, remarks=remarks)


def _evenly_spaced(values: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Interpolate (i, j, k, C) between its slices, at the finest of their steps."""
    steps = np.diff(heights)
    if np.abs(steps - steps.mean()).max() <= _UNEVEN * steps.mean() + 0.02:
        return values, []
    beside = np.maximum(np.r_[0, steps[:-1]], np.r_[steps[1:], 0])
    if len(gaps := np.flatnonzero(steps > _WIDEST_GAP * beside)):
        raise ValueError(
            f"its slices are missing between {heights[gaps[0]]:g} and {heights[gaps[0] + 1]:g} mm"
        )
    count = min(round(steps.sum() / steps.min()), _MOST_ADDED * len(steps)) + 1
    places = np.interp(np.linspace(heights[0], heights[-1], count), heights, range(len(heights)))
    below = places.astype(int).clip(max=len(steps) - 1)
    share = (places - below).astype(np.float32)[:, None]
    even = values[:, :, below] * (1 - share) + values[:, :, below + 1] * share
    return even, ["had unevenly spaced slices, and new ones were interpolated"]


def from_frames(scan: Scan, header: Any) -> Scan:
    """Give each frame the rescale and the place that an enhanced file's pydicom `header` states.

    SimpleITK keeps the frames in the file's order, and rescales them all as the first.
    """
    frames = header.get("PerFrameFunctionalGroupsSequence") or []
    if len(frames) != scan.values.shape[2]:
        return scan
    shared = (header.get("SharedFunctionalGroupsSequence") or [{}])[0]

    def stated(group: str, tag: str, default: Any = None) -> list[Any]:
        items = ((shared.get(group) or frame.get(group) or [{}])[0] for frame in frames)
        return [default if item.get(tag) is None else item.get(tag) for item in items]

    slopes, intercepts = (
        np.array(stated("PixelValueTransformationSequence", tag, default), float)[:, None]
        for tag, default in (("RescaleSlope", 1), ("RescaleIntercept", 0))
    )
    if np.ptp(slopes) or np.ptp(intercepts):
        stored = np.rint((scan.values - intercepts[0]) / slopes[0])
        scan = replace(scan, values=(stored * slopes + intercepts).astype(np.float32))
    positions = stated("PlanePositionSequence", "ImagePositionPatient")
    if any(position is None for position in positions):
        return scan
    directions = stated("PlaneOrientationSequence", "ImageOrientationPatient", [0] * 6)
    if np.ptp(np.array(directions, float), axis=0).max() > 0.01:
        raise ValueError("its frames lie in several directions, as those of a scout do")
    origins = np.array(positions, float) * [-1, -1, 1]  # DICOM counts to the left and the back.
    normal = np.cross(scan.affine[:3, 0], scan.affine[:3, 1])
    heights = origins @ normal / np.linalg.norm(normal)
    if np.ptp(heights) < 0.01:  # A film of one slice.
        return scan
    indices = stated("FrameContentSequence", "DimensionIndexValues", 0)
    echoes = stated("MREchoSequence", "EffectiveEchoTime", 0)
    slices = []
    for k in sorted(range(len(frames)), key=lambda k: (echoes[k], *np.ravel(indices[k]))):
        affine = scan.affine.copy()
        affine[:3, 3] = origins[k]
        slices.append((heights[k], replace(scan, values=scan.values[:, :, [k]], affine=affine)))
    return stacked(slices)
