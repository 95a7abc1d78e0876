"""What a sample must be for a model, and the way from its file's own units to the learner."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from locascope.data.dataset import READ_MARGIN, Dataset
from locascope.data.decoding.decoded import Decoded
from locascope.data.fitting import Timing, as_learned, retimed
from locascope.data.loaded import Data
from locascope.data.options import Expected, Shape
from locascope.data.provenance import provenance_of
from locascope.data.readers.columns import Role
from locascope.data.recordings.naming import units_of
from locascope.data.survey import MARGIN, THUMBNAILS, least_side, levels_of
from locascope.data.values import FeatureMap, ValueMap
from locascope.modalities import MODALITIES
from locascope.modalities.modality import Modality, usual_size

COMMON_AXES = "RAS"  # A scan's axes run to the right, the front and the top.

# Of the shortest signal in training, below which one is refused: if all were about equally long,
# and if they were not, so that the model has met padding.
_SHORT = 2 / 3, 1 / 2
# Times the common length, up to which a clip is taken whole. The second is if training had such.
_LONG = 1.25, 1.5
_MEASURED_VALUES = 1 << 24


class UnfitError(ValueError):
    """A sound sample that the model cannot take. The message follows its name."""


class UnfitValuesError(UnfitError):
    """It is only these values that do not fit, and other windows of the recording may."""


@dataclass(frozen=True, kw_only=True)
class Schema(Expected):
    """It is fixed in training, so a sample's answer does not depend on what comes with it.

    It holds no path, no sample, and of the user's columns only the headings of the values.

    Attributes:
        units: of each channel, or empty where the files stated none.
        color: `sRGB` or `grey`, for pictures of 8 bits.
        orientation: of the axes. It is empty if the samples stated none, and None if that is not
            known. If the files `were_turned`, an array could be on their axes or on these.
        rates: the least and the most of signals. `lengths` are the least that is taken, and the
            most that is taken whole, at the common rate. If it `has_one_length`, only that is.
        events: as in the `Source`.
        faintest: for each channel, the least range of values within a sample, if that is known.
        takes_levels: bytes stand for the map's whole range, as those of a picture do.
        has_byte_units: the files held bytes that were values, and not yet levels, as scans do.
        decoded_side: down to which a large JPEG is decoded, or 0 for whole.
        sizings: each shape that a sample is brought to in turn, and how.
    """

    units: tuple[str, ...] = ()
    color: str = ""
    orientation: str | None = None
    were_turned: bool = False
    rates: tuple[float, float] = (0, 0)
    lengths: tuple[int, int] = (0, 0)
    has_one_length: bool = False
    events: str = ""
    faintest: tuple[float, ...] = ()
    takes_levels: bool
    has_byte_units: bool = False
    decoded_side: int = 0
    sizings: tuple[tuple[Shape, str], ...] = ()

    @classmethod
    def of(cls, dataset: Dataset, loaded: Data | None = None) -> "Schema":
        """A `Data`, which the dataset was opened from, holds levels at some size.

        A new sample is then first brought to those.
        """
        if loaded is not None and loaded.source is not None:
            how = provenance_of(loaded.train.images)
            sizing = loaded.shape[1:], how.fit if how else "resize"
            schema = cls.of(loaded.source)
            side = least_side(sizing, MARGIN)
            return replace(schema, sizings=(sizing,), decoded_side=side, takes_levels=True)
        known, value_map = list(dict.fromkeys(dataset.metadata)), dataset.value_map
        is_picture = dataset.axes == 2 and not value_map
        color = {1: "grey", 3: "sRGB"}.get(dataset.channels, "") if is_picture else ""
        turns, units = {m.turn for m in known}, {units_of(m._asdict()) for m in known}
        has_bytes = [m.bits == 8 for m in known]
        schema = cls(
            channels=dataset.channels,
            size=usual_size(dataset),
            names=_names_in(dataset),
            takes_one_channel=color == "sRGB" or any(m.channels == 1 for m in known),
            columns=tuple(dataset.value_columns),
            units=units.pop() if len(units) == 1 else (),
            color=color,
            orientation=COMMON_AXES if all(turns) else None if any(turns) else "",
            were_turned=all(turns)
            and any(turn != tuple(range(1, len(turn) + 1)) for turn in turns),
            value_map=value_map,
            faintest=_faintest(dataset),
            takes_levels=not value_map or value_map.is_usual or len(set(has_bytes)) > 1,
            has_byte_units=bool(value_map and all(has_bytes)),
        )
        return _of_signals(schema, dataset) if dataset.axes == 1 else schema

    def read_at(self, shape: Shape, fit: str) -> "Schema":
        """Add the learner's own sizing. A JPEG is decoded for it just as `Dataset.read` does."""
        margin = MARGIN if (shape, fit) == (THUMBNAILS[self.axes], "resize") else READ_MARGIN
        side = self.decoded_side if self.sizings else least_side((shape, fit), margin)
        return replace(self, sizings=(*self.sizings, (shape, fit)), decoded_side=side)

    def as_json(self) -> dict[str, Any]:
        """Its `range` has the lowest and the highest value, of each channel or of all."""
        return asdict(self) | {"range": self.ends.T.tolist()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Schema":
        def frozen(value: Any) -> Any:
            return tuple(map(frozen, value)) if isinstance(value, list) else value

        known = {f.name: frozen(stored[f.name]) for f in fields(cls) if f.name in stored}
        known["value_map"] = ValueMap.from_json(stored["value_map"])
        return cls(**known)

    @property
    def modality(self) -> Modality:
        return MODALITIES[0 if self.are_features else self.axes]

    @property
    def ends(self) -> np.ndarray:
        """(2, bands): the lowest and the highest value in training."""
        return self.value_map.ends if self.value_map else np.array([[0.0], [255.0]])

    def levels(self, sample: Decoded) -> np.ndarray:
        """Return (*axes, C) from 0 to 255. A signal of a known rate is cut or padded."""
        levels = levels_of(sample, self.value_map)
        if self.rate and (spacing := sample.metadata.get("spacing")):
            return retimed(levels, 1 / spacing[0], Timing(self.rate, self.size[0]))
        return levels

    def sized(self, levels: np.ndarray) -> np.ndarray:
        """Turn (*axes, C) levels into the (C, *shape) that the learner takes."""
        for shape, fit in self.sizings:
            levels = np.moveaxis(as_learned(levels, shape, fit, self.channels), 0, -1)
        return np.moveaxis(levels, -1, 0)


def _names_in(dataset: Dataset) -> tuple[str, ...]:
    """Names that differ from file to file, or that only count all there is, say nothing."""
    if len({metadata.names for metadata in dataset.metadata}) > 1:
        return ()
    if not "".join(found := dataset.metadata[0].names).isdecimal():
        return found
    has_others = any(
        name not in found and (name.isdecimal() or entry.kind == "channels")
        for entry in dataset.account
        if entry.kind in ("channels", "columns") and entry.role != Role.TIME.value
        for name in entry.names
    )
    is_counting = found == tuple(str(n + 1) for n in range(len(found)))
    return found if has_others or not is_counting else ()


def _faintest(dataset: Dataset) -> tuple[float, ...]:
    """A thumbnail has no wider range than its sample, but would average a signal away."""
    if not (value_map := dataset.value_map):
        return ()
    if dataset.axes == 1:
        length = dataset.timing.length
        step = -(-len(dataset) * dataset.channels * length // _MEASURED_VALUES)
        levels = dataset.read(np.arange(len(dataset))[::step], (length,)).numpy()
    else:
        levels = dataset.thumbnails.flatten(2).numpy()
    if isinstance(value_map, FeatureMap):
        spans = np.ptp(value_map.inverse(levels.transpose(0, 2, 1)), axis=1)
    else:
        spans = value_map.inverse(levels.max(2)) - value_map.inverse(levels.min(2))
    least = np.where(spans > 0, spans, np.inf).min(0)
    return tuple(float(f"{span:.2g}") if span < np.inf else 0.0 for span in least)


def _of_signals(schema: Schema, dataset: Dataset) -> Schema:
    timing, lengths, rates = dataset.timing, dataset.sizes[:, 0], np.zeros(1)
    most = _LONG[1] * lengths.max()  # Without a rate they are stretched, which loses nothing.
    if timing.rate:
        rates = np.array([round(1 / metadata.spacing[0], 3) for metadata in dataset.metadata])
        lengths = lengths * timing.rate / rates
        most = np.clip(lengths.max(), *np.multiply(_LONG, timing.length))
    return replace(
        schema,
        size=(timing.length,),
        rate=timing.rate,
        rates=(float(rates.min()), float(rates.max())),
        lengths=(
            round(_SHORT[bool(lengths.max() > _LONG[0] * lengths.min())] * lengths.min()),
            timing.length if dataset.is_windowed else round(most),
        ),
        has_one_length=not timing.rate and not np.ptp(lengths),
        is_windowed=dataset.is_windowed,
        events=dataset.events,
    )
