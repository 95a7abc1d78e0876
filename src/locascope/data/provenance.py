"""How the tensors of `load_data` were made, so that a model can read any of them rightly.

Their levels follow from all the samples that were loaded together. The record is kept beside a
tensor's storage, where every slice of it finds it and nothing that is saved holds it.
"""

from dataclasses import dataclass

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from locascope.data.fitting import Timing
from locascope.data.values import ValueMap

_RECORDS = WeakIdKeyDictionary()


@dataclass(frozen=True)
class Provenance:
    value_map: ValueMap | None
    timing: Timing | None
    fit: str


def record(images: Tensor, provenance: Provenance | None) -> Tensor:
    _RECORDS[images.untyped_storage()] = provenance
    return images


def provenance_of(images: Tensor) -> Provenance | None:
    return _RECORDS.get(images.untyped_storage())
