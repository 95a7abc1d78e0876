"""The `.ts` files of the UCR and UEA archives, and signals whose channels differ in length."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from locascope.data.account import used
from locascope.data.source import Sample, Source
from locascope.support.encodings import read_user_text
from locascope.support.errors import InputError


def read_ts(splits: Mapping[Path, str | None], *, needs_labels: bool = True) -> Source:
    """Each line has its channels and then its label, with colons between."""
    samples, kind = [], "classes"
    for path, split in splits.items():
        head, _, body = re.sub("(?i)@data", "@data", read_user_text(path)).partition("\n@data")
        has_labels = re.search(r"(?i)label\s+true", head)
        if re.search(r"(?i)@timestamps\s+true", head) or (needs_labels and not has_labels):
            raise InputError(
                f"{path} has time stamps or no labels. Give evenly sampled, labelled series."
            )
        kind = "numbers" if re.search(r"(?i)@targetlabel\s+true", head) else kind
        lines = [line for line in map(str.strip, body.splitlines()) if line[:1] not in "#%"]
        for row, line in enumerate(lines):
            *channels, label = map(str.strip, (line if has_labels else f"{line}:").split(":"))
            try:
                content: object = [
                    np.array(x.replace("?", "nan").split(","), np.float32)[:, None]
                    for x in channels
                ] or ValueError("it has no values")
            except ValueError as error:
                content = error
            samples.append(Sample(f"{path.name}[{row}]", content, [label.strip("?")], split))
    lengths = [np.array(list(map(len, s.content))) for s in samples if isinstance(s.content, list)]
    # Lengths that keep their ratios in every sample are those of several rates over one time.
    shares = {tuple((each / each.max()).round(1)) for each in lengths}
    is_uneven, has_rates = (
        any(np.ptp(each) for each in lengths),
        len(shares) == 1 and min(min(shares)) < 1,
    )
    samples = [
        s._replace(content=trimmed(side_by_side(s.content, stretches=has_rates)))
        if isinstance(s.content, list)
        else s
        for s in samples
    ]
    how = "stretched, as taken at a lower rate" if has_rates else "padded at their ends"
    warnings = (
        [f"The channels differ in length, and the shorter ones were {how}."] if is_uneven else []
    )
    return Source(
        samples=samples,
        kind=kind,
        account=used("rows", "as samples", len(samples)),
        warnings=warnings,
    )


def side_by_side(channels: Sequence[np.ndarray], *, stretches: bool = False) -> np.ndarray:
    """Join (L, ..., C) arrays along C. Shorter signals are padded with gaps, or stretched."""
    longest = max(map(len, channels))

    def whole(values: np.ndarray) -> np.ndarray:
        if stretches:
            places = np.arange(longest) * len(values) / longest
            return np.interp(places, range(len(values)), values[:, 0])[:, None].astype(np.float32)
        return np.pad(values, ((0, longest - len(values)), (0, 0)), constant_values=np.nan)

    return np.concatenate([x if len(x) == longest else whole(x) for x in channels], -1)


def trimmed(values: np.ndarray) -> np.ndarray:
    """A signal that is shorter than the others ends in missing values."""
    if values.ndim > 2 or not np.isnan(values[-1]).all():
        return values
    return values[: max(np.flatnonzero(~np.isnan(values).all(1)), default=0) + 1]
