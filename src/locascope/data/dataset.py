"""The one dataset that every command works on: a table of samples, and a way to read them."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from locascope.data.account import Entry
from locascope.data.computed import computed_once
from locascope.data.decoding.decode import decode, quiet_decoders
from locascope.data.decoding.decoded import Decoded
from locascope.data.fitting import Timing, as_learned, retimed
from locascope.data.options import LoadOptions, Shape
from locascope.data.parallel import in_parallel
from locascope.data.source import ROW_ORDER
from locascope.data.splitting import choose_test, clusters_of, joined_by_copies
from locascope.data.survey import FileMetadata, Sizing, least_side, levels_of
from locascope.data.target import Factor, Target
from locascope.data.values import FeatureMap, ValueMap
from locascope.matching import series
from locascope.matching.copies import Copies
from locascope.matching.images import near_copies
from locascope.support.errors import InputError, describe
from locascope.support.files import json_digest, read_arrays, write_arrays
from locascope.support.progress import progress_bar

READ_MARGIN = 2

_HELD_BYTES = 256 << 20

Columns = Mapping[str, np.ndarray]  # (N,) texts each, empty where a sample has no value.


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Every array has a row for each sample, in the order of the source.

    Attributes:
        labels: in the form that the `target` describes.
        first_labels, is_dropped: what a review changed. A sample is tested under its first label,
            and a dropped one is only tested.
        given_splits: `train`, `val` or `test`; all `train` if the source has no test split.
        is_split_ours: the given split is one that locascope made, and wrote into a table.
        is_windowed: the samples are windows, with the column `recording` and their ends in `ids`.
        events, value_columns: as in its `Source`.
        columns: the user's other columns, and what the paths say.
        grouped_by, group_notes: the columns whose values stay on one side, and why.
        caveats: what follows from those for any score.
        digests: (N, 20) bytes, equal for equal values.
        value_map: how values deeper than 8 bits become levels, if there are any.
        notes, left_out, skipped: what was done, what is in no row, and each unreadable file.
        account: what became of every file, row, column, channel and second.
        thumbnails: uint8 (N, C, *shape), small.
        decoded: the same at a sizing that was asked for when it was opened.
        contents: returns what each sample is decoded from.
        folder: its place in the cache, if it has one.
    """

    name: str
    options: LoadOptions
    ids: np.ndarray
    labels: np.ndarray
    target: Target
    first_labels: np.ndarray
    is_dropped: np.ndarray
    given_splits: np.ndarray
    columns: Columns
    is_split_ours: bool = False
    is_windowed: bool = False
    events: str = ""
    value_columns: Sequence[str] = ()
    grouped_by: list[str] = field(default_factory=list)
    group_notes: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    metadata: list[FileMetadata]
    digests: np.ndarray
    value_map: ValueMap | None
    notes: list[str]
    left_out: list[str]
    skipped: list[str]
    account: list[Entry] = field(default_factory=list)
    known_as: str | None
    thumbnails: Tensor = field(repr=False)
    contents: Callable[[], Sequence[Any]] = field(repr=False)
    decoded: Mapping[Sizing, np.ndarray] = field(default_factory=dict, repr=False)
    folder: Path | None = None
    _held: dict[int, Decoded] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def has_test_split(self) -> bool:
        return "test" in self.given_splits

    @property
    def is_split_made(self) -> bool:
        return self.is_split_ours or not self.has_test_split

    @cached_property
    def splits(self) -> np.ndarray:
        """The given split, or a stratified one that no group or copy crosses.

        A test sample that bridges to a copy in training is set aside, as `val`.
        """

        def made() -> dict[str, np.ndarray]:
            hashes, options = [bytes(digest[:16]) for digest in self.digests], self.options
            is_test = choose_test(
                self.strata, hashes, self.clusters, options.test_share, options.seed
            )
            leaks = is_test & self.has_copy_among(~is_test)
            return {"splits": np.select([leaks, is_test], ["val", "test"], "train")}

        name = f"split-{hashlib.sha256(self.groups.tobytes()).hexdigest()[:16]}"
        return self.given_splits if self.has_test_split else self.kept(name, made)["splits"]

    @property
    def omissions(self) -> list[str]:
        """What every command must say."""
        return [*self.left_out, *(f"Skipped {line}." for line in self.skipped)]

    @property
    def axes(self) -> int:
        return self.thumbnails.ndim - 2

    @property
    def are_features(self) -> bool:
        """Say whether each sample is a row of features, whose one axis is in no order."""
        return isinstance(self.value_map, FeatureMap)

    @property
    def kind(self) -> int:
        """Its key in `MODALITIES`: the number of axes along which neighbours mean something."""
        return 0 if self.are_features else self.axes

    @property
    def channels(self) -> int:
        return self.thumbnails.shape[1]

    @cached_property
    def sizes(self) -> np.ndarray:
        """(N, axes): each file's own."""
        return np.array([metadata.size for metadata in self.metadata])

    @cached_property
    def timing(self) -> Timing:
        """Of signals. Those that state no rate are stretched to one length, as images are."""
        if not all(metadata.spacing for metadata in self.metadata):
            return Timing(0, int(np.median(self.sizes)))
        spacings = np.array([metadata.spacing[0] for metadata in self.metadata])
        rate = float(1 / np.quantile(spacings, 0.5, method="lower"))
        rate = round(rate) if rate >= 1 else rate
        return Timing(rate, round(np.quantile(self.sizes[:, 0] * spacings, 0.95) * rate))

    @property
    def classes(self) -> list[str]:
        return self.target.classes

    @property
    def targets(self) -> list[str]:
        return self.target.targets

    @property
    def metric(self) -> str:
        return self.target.metric

    @cached_property
    def factors(self) -> list[Factor]:
        return self.target.factors(self.first_labels)

    @cached_property
    def stratification(self) -> Factor:
        return self.target.strata(self.first_labels)

    @property
    def strata(self) -> np.ndarray:
        """(N,) numbers that splits and folds spread evenly, such as the classes."""
        return self.stratification.codes

    @property
    def stratum_names(self) -> list[str]:
        return self.stratification.levels

    @cached_property
    def groups(self) -> np.ndarray:
        """(N,) numbers that the samples of a group share."""
        names = [ROW_ORDER] if self.has_guessed_stretches else self.grouped_by
        return clusters_of(len(self), *(self.columns[name] for name in names))

    @property
    def has_guessed_stretches(self) -> bool:
        """Such stretches of rows hold the other groups, and end where a given split does."""
        return ROW_ORDER in self.grouped_by and not (self.options.group or self.is_windowed)

    @cached_property
    def as_stated(self) -> "Dataset":
        """The same without guessed stretches. They shape the folds, but are no sign of a leak."""
        if not self.has_guessed_stretches:
            return self
        return replace(self, grouped_by=[name for name in self.grouped_by if name != ROW_ORDER])

    @cached_property
    def clusters(self) -> np.ndarray:
        """(N,) numbers that are shared within groups, and among copies but for long chains."""
        same = self.copies.where(self.copies.agreement >= self._same_values).sets
        units = self.groups if self.grouped_by else same
        copies = self.copies
        if self.has_guessed_stretches and not self.is_split_made:  # Leaks would chain them all.
            copies = copies.where(np.equal(*self.given_splits[copies.pairs.T]))
        return joined_by_copies(units, copies, self.strata)

    def has_copy_among(self, flags: np.ndarray) -> np.ndarray:
        """Return (N,) bool: the samples that are, or are a copy of, one that (N,) bool flags."""
        exact = self.exact_copies.sets
        ends = exact[self.copies.pairs]
        return np.isin(exact, np.r_[exact[flags], ends[np.isin(ends, exact[flags]).any(1)].ravel()])

    @property
    def _same_values(self) -> float:
        """Signals that agree so well are pieces of one recording, however many they are."""
        return series.SAME_VALUES if self.axes == 1 else 1

    @cached_property
    def exact_copies(self) -> Copies:
        return Copies.exact(list(map(bytes, self.digests)))

    @cached_property
    def copies(self) -> Copies:
        """Exact and near copies. Near ones that make up most of a class are just how it looks."""

        def searched() -> dict[str, np.ndarray]:
            order = np.lexsort(self.digests.T)  # So that the files' names change nothing.
            among = self.exact_copies, order, self.thumbnails
            with progress_bar("Looking for copies", None):
                if self.axes == 2:
                    found = near_copies(*among, self.sizes, self.read)
                elif self.axes == 3:
                    found = series.whole_copies(*among, (32, 32, 32), self.read)
                else:
                    found = series.whole_copies(*among, (min(self.timing.length, 1024),), self.read)
                    found = series.encoded_again(found, order, self.timing.length, self.read)
                    found = series.overlapping(found, order, self.timing.length, self.read)
            return {"pairs": found.pairs, "agreement": found.agreement}

        if self.are_features:  # Rows that correlate are alike, and no copies.
            return self.exact_copies
        # They do not depend on the labels, so an edited table finds them again.
        content = hashlib.sha256(self.digests.tobytes() + self.sizes.tobytes()).hexdigest()
        recipe = [
            content,
            self.value_map and asdict(self.value_map),
            self.axes == 1 and self.timing,
        ]
        copies = Copies(**computed_once("copies", recipe, searched), count=len(self))
        classes = self.strata.max() + 1
        cells, counts = np.unique(copies.sets * classes + self.strata, return_counts=True)
        is_look = counts > np.bincount(self.strata)[cells % classes].clip(min=20) / 2
        of_looks = np.isin(copies.sets[copies.pairs[:, 0]], cells[is_look] // classes)
        return copies.where((copies.agreement >= self._same_values) | ~of_looks)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the values, labels, groups and options, whatever split was made of them."""
        return self.fingerprint_with(self.groups)

    def fingerprint_with(self, groups: np.ndarray) -> str:
        arrays = self.digests, self.labels, groups, self.given_splits
        parts = [hashlib.sha256(array.tobytes()).hexdigest() for array in arrays]
        return json_digest([parts, self.classes, self.options.test_share, self.options.seed])

    @property
    def all_notes(self) -> list[str]:
        return [*self.notes, *self.group_notes]

    def read(
        self, rows: Any, shape: Shape | None, fit: str = "resize", margin: int = READ_MARGIN
    ) -> Tensor:
        """Return (rows, C, *shape) from 0 to 255: uint8, but float32 for signals.

        A JPEG is decoded at `margin` times that size or more.
        """
        if self.axes > 1 and (shape, fit) == (self.thumbnails.shape[2:], "resize"):
            return torch.from_numpy(self.thumbnails.numpy()[rows])
        if (
            self.axes == 1
            and shape == (self.timing.length,)
            and fit == "resize"
            and self._signals is not None
        ):
            return torch.from_numpy(self._signals.numpy()[rows])
        return self._read(rows, (shape, fit), margin)

    @cached_property
    def _signals(self) -> Tensor | None:
        """Short ones are held, since reading each costs more than learning from it."""
        is_small = len(self) * self.channels * self.timing.length <= 1 << 25
        return (
            self._read(range(len(self)), ((self.timing.length,), "resize"), 0) if is_small else None
        )

    @cached_property
    def _thumbnails_are_whole(self) -> bool:
        """Then the source, which may be one array of gigabytes, need not be opened again."""
        return not self.value_map and bool((self.sizes == self.thumbnails.shape[2:]).all())

    def _read(self, rows: Any, sizing: Sizing, margin: int) -> Tensor:
        def one(row: int) -> np.ndarray:
            if self._thumbnails_are_whole:
                levels = np.moveaxis(self.thumbnails.numpy()[row], 0, -1)
            else:
                levels = levels_of(self._decoded(row, least_side(sizing, margin)), self.value_map)
            if self.axes == 1 and self.timing.rate and sizing[0]:
                levels = retimed(levels, 1 / self.metadata[row].spacing[0], self.timing)
            return as_learned(levels, *sizing, self.channels)

        if not self._thumbnails_are_whole:
            self.contents()  # Once, before the threads ask for it.
        with quiet_decoders():
            return torch.from_numpy(np.stack(list(in_parallel(one, list(rows)))))

    def own_values(self, rows: Any) -> Iterator[np.ndarray]:
        """Yield (*axes, C) as each file has them, in its own size and units."""
        with quiet_decoders():
            yield from (self._decoded(row, 0).values for row in rows)

    def kept(self, name: str, make: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """Return the arrays that `make` gives, from the cache if they are there."""
        if self.folder is None:
            return make()
        if not (arrays := read_arrays(path := self.folder / f"{name}.npz")):
            write_arrays(path, arrays := make())
        return arrays

    def _decoded(self, row: int, least: int) -> Decoded:
        """Steps come back to the first samples, so those that are decoded whole are held."""
        content = self.contents()[row]
        is_whole = min(self.metadata[row].size) < 2 * least or not least
        if is_whole and row in self._held:
            return self._held[row]
        try:
            found = decode(content, least, self.options.axes)
        except Exception as error:  # It could be read before.
            raise InputError(
                f"{self.ids[row]} can no longer be read ({describe(error)}). Leave the data as it "
                "is while locascope works on it."
            ) from error
        if is_whole and (len(self._held) + 1) * max(found.values.nbytes, 1 << 16) < _HELD_BYTES:
            self._held[row] = found
        return found
