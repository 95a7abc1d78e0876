"""How a network is trained."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from locascope.support.errors import InputError, check_choice, check_flag, check_number, check_whole

PAPER_MEAN = (0.485, 0.456, 0.406)
PAPER_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults are the paper's Appendix A.

    Attributes:
        epochs: by default 100, and 40 for colour.
        learning_rate: by default 0.1 x the network's factor x the task's; 0.001 with AdamW.
        optimizer: `sgd` or `adamw`.
        schedule: `halving` (at 25% and at 50% of the epochs), `cosine` or `constant`.
        warmup: the share of the steps over which the rate first rises from zero.
        augment: false switches off both the crop and the flip.
        crop_area: the least and the greatest share of the image that a crop covers.
        mean, std: for each channel, on a scale of 0 to 1. By default the paper's for CIFAR and
            the training split's for other data.
        balance: weigh every class equally in the loss.
        precision: `float32`, `bfloat16`, or `auto`: bfloat16 for classification by the paper's
            networks where the hardware has it.
        fast: false takes the plain PyTorch path, which computes the same thing.
    """

    epochs: int | None = None
    batch_size: int = 64
    learning_rate: float | None = None
    optimizer: str = "sgd"
    momentum: float = 0.9
    nesterov: bool = True
    weight_decay: float = 5e-4
    schedule: str = "halving"
    warmup: float = 0.0
    augment: bool = True
    crop_area: tuple[float, float] = (0.7, 1.0)
    flip: bool = True
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    balance: bool = False
    precision: str = "auto"
    fast: bool = True

    def __post_init__(self) -> None:
        # Values are stored in one type each, since 1 and 1.0 must name the same run.
        def store(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        for name in ("epochs", "batch_size"):
            if (value := getattr(self, name)) is not None or name == "batch_size":
                check_whole(name, value, least=1)
                store(name, int(value))
        if self.learning_rate is not None:
            check_number("learning_rate", self.learning_rate, low=0, strict=True)
            store("learning_rate", float(self.learning_rate))
        for name, high in (("momentum", 1), ("weight_decay", math.inf), ("warmup", 1)):
            check_number(name, getattr(self, name), low=0, high=high)
            store(name, float(getattr(self, name)))
        for name in ("nesterov", "augment", "flip", "balance", "fast"):
            check_flag(name, getattr(self, name))
        check_choice("optimizer", self.optimizer, ("sgd", "adamw"))
        check_choice("schedule", self.schedule, ("halving", "cosine", "constant"))
        check_choice("precision", self.precision, ("auto", "float32", "bfloat16"))
        store("crop_area", _numbers("crop_area", self.crop_area, low=0, high=1, strict=True))
        if len(self.crop_area) != 2 or self.crop_area[0] > self.crop_area[1]:
            raise InputError(f"crop_area must be [least, greatest], not {list(self.crop_area)}.")
        if self.mean is not None:
            store("mean", _numbers("mean", self.mean, low=0, high=1))
        if self.std is not None:
            store("std", _numbers("std", self.std, low=0, high=1, strict=True))

    def resolved(
        self, *, epochs: int, rate_factor: float, mean: Sequence[float], std: Sequence[float]
    ) -> "Recipe":
        """Fill in what was left to the task, the network and the data."""
        default_rate = round(0.1 * rate_factor, 12) if self.optimizer == "sgd" else 1e-3
        for name, given in (("mean", self.mean), ("std", self.std)):
            if given is not None and len(given) not in (1, len(mean)):
                raise InputError(
                    f"The recipe's {name} has {len(given)} values, but the images have "
                    f"{len(mean)} channels. Give one for each channel, or leave it out."
                )
        return replace(
            self,
            epochs=self.epochs or epochs,
            learning_rate=self.learning_rate or default_rate,
            mean=self.mean or tuple(mean),
            std=self.std or tuple(std),
        )

    def rate_at(self, epoch: int, step: int, steps_per_epoch: int) -> float:
        """Return the learning rate of a resolved recipe. Epochs and steps count from 0."""
        assert self.epochs and self.learning_rate
        done, total = epoch * steps_per_epoch + step, self.epochs * steps_per_epoch
        factor = min(1.0, (done + 1) / (self.warmup * total)) if self.warmup else 1.0
        if self.schedule == "halving":
            factor *= 0.5 ** ((4 * epoch >= self.epochs) + (2 * epoch >= self.epochs))
        elif self.schedule == "cosine":
            factor *= (1 + math.cos(math.pi * done / total)) / 2
        return self.learning_rate * factor


def _numbers(name: str, values: Any, **limits: Any) -> tuple[float, ...]:
    values = values.tolist() if hasattr(values, "tolist") else values
    values = values if isinstance(values, list | tuple) and values else [values]
    for value in values:
        check_number(f"Each entry of {name}", value, **limits)
    return tuple(float(value) for value in values)
