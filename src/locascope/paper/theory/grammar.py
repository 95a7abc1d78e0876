"""The Random Hierarchy Model (Cagnetta et al., Physical Review X 14, 031001), as datasets.

A class is written as a pair of symbols, each of those as a pair, and so on. Every symbol has
several pairs that mean it. Here there are as many classes and synonyms as symbols, so every pair
means something and every string has exactly one class.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from locascope.data.loaded import Data, Split
from locascope.support.seeds import generator_for

_MOST_TESTED = 2_048
_MOST_DRAWN = 1 << 17


@dataclass(frozen=True, order=True)
class Grammar:
    symbols: int
    levels: int

    @property
    def length(self) -> int:
        return 2**self.levels

    @property
    def strings(self) -> int:
        return self.symbols**self.length

    @property
    def predicted(self) -> int:
        """The published law for a convolutional network's samples: classes x synonyms^levels."""
        return self.symbols ** (self.levels + 1)

    @property
    def tested(self) -> int:
        return min(_MOST_TESTED, self.strings // 8)

    @property
    def most_samples(self) -> int:
        return min(self.strings, _MOST_DRAWN // 2) - self.tested

    def meanings(self, seed: int) -> Tensor:
        """Return (levels, symbols, symbols): what each pair means, from the bottom level up."""
        generator = generator_for("meanings", self.symbols, self.levels, seed)
        orders = [torch.randperm(self.symbols**2, generator=generator) for _ in range(self.levels)]
        return (torch.stack(orders) % self.symbols).view(self.levels, self.symbols, self.symbols)

    def classes_of(self, strings: Tensor, seed: int) -> Tensor:
        """Turn (N, length) symbols into (N,) classes."""
        for meaning in self.meanings(seed):
            strings = meaning[strings[:, 0::2], strings[:, 1::2]]
        return strings[:, 0]

    def distinct_strings(self, seed: int) -> Tensor:
        """Return (tested + most_samples, length), drawn uniformly."""
        generator = generator_for("strings", self.symbols, self.levels, seed)
        if self.strings <= _MOST_DRAWN:
            numbers = torch.arange(self.strings)
        else:
            numbers = torch.randint(self.strings, (_MOST_DRAWN,), generator=generator).unique()
        order = torch.randperm(len(numbers), generator=generator)
        numbers = numbers[order[: self.tested + self.most_samples], None]
        return numbers // self.symbols ** torch.arange(self.length) % self.symbols

    def data(self, samples: int, seed: int, *, epoch: int) -> Data:
        """Return one-hot (N, symbols, 1, length) images. Few samples repeat to fill an `epoch`."""
        strings = self.distinct_strings(seed)[: self.tested + samples]
        images = 255 * functional.one_hot(strings, self.symbols).byte().mT[:, :, None]
        whole = Split(images.contiguous(), self.classes_of(strings, seed))
        return Data(
            name=f"strings of {self.length} from {self.symbols} symbols",
            train=whole.take(self.tested + torch.arange(max(epoch, samples)) % samples),
            test=whole.take(torch.arange(self.tested)),
            classes=[str(label) for label in range(self.symbols)],
        )
