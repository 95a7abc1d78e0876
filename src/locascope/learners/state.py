"""The arrays that an extractor draws from its examples."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from torch import Tensor


@dataclass(frozen=True)
class State:
    """A saved model holds these `arrays` in place of the examples, and is then `frozen`."""

    arrays: dict[str, Tensor] = field(default_factory=dict)
    frozen: bool = False

    def kept(self, name: str, make: Callable[[], Iterable[Tensor]]) -> list[Tensor]:
        """Return the arrays of this name, and `make` them the first time."""
        if f"{name} 0" not in self.arrays and not self.frozen:
            # Laid out as a file holds them, since the order of a sum decides its last digit.
            self.arrays.update({f"{name} {n}": own.contiguous() for n, own in enumerate(make())})
        found = [self.arrays[f"{name} 0"]]
        while (key := f"{name} {len(found)}") in self.arrays:
            found.append(self.arrays[key])
        return found
