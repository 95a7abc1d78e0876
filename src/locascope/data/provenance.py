"""How the tensors of `load_data` were made, so that a model can read any of them rightly.

Their levels follow from all the samples that were loaded together. The record is kept beside a
tensor's storage, where every slice of it finds it and nothing that is saved holds it.
"""

from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from locascope.data.decoding.decoded import Decoded
from locascope.data.fitting import Timing
from locascope.data.recordings.naming import units_of
from locascope.data.source import LOADED
from locascope.data.survey import FileMetadata
from locascope.data.values import ValueMap

_RECORDS = WeakIdKeyDictionary()


@dataclass(frozen=True)
class Provenance:
    """`metadata` is that of the first sample, for the channels' names and units."""

    value_map: ValueMap | None
    timing: Timing | None
    fit: str
    metadata: FileMetadata

    def restored(self, found: Decoded, value_map: ValueMap | None) -> Decoded:
        """Give uint8 (*axes, C) levels back their units, unless they are those of this map."""
        values, known = found.values, self.metadata
        metadata: dict[str, Any] = {"names": known.names, "units": units_of(known._asdict())}
        # They are on the common axes already.
        metadata["turn"] = tuple(range(1, len(known.turn) + 1))
        if self.timing and self.timing.rate:
            metadata["spacing"] = (self.timing.length / self.timing.rate / len(values),)
        if self.value_map and self.value_map != value_map:
            values = self.value_map.inverse(values)
        return Decoded(values, metadata | {"format": LOADED})


def record(images: Tensor, provenance: Provenance | None) -> Tensor:
    _RECORDS[images.untyped_storage()] = provenance
    return images


def provenance_of(images: Tensor) -> Provenance | None:
    return _RECORDS.get(images.untyped_storage())
