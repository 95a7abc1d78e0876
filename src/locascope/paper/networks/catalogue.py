"""Networks by name."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace

from torch import Tensor, nn

from locascope.paper.networks import convolutional, dense, local, modern
from locascope.paper.networks.convolutional import Shape
from locascope.support.errors import InputError, check_choice, check_number, check_whole
from locascope.support.seeds import seeded

Watch = Callable[[Mapping[str, Tensor]], dict[str, float]]  # From the weights by name.


@dataclass(frozen=True)
class Architecture:
    """A way to build a network, and what a study must know about it."""

    name: str
    build: Callable[[Shape, int, float], nn.Module]  # From image shape, outputs and width.
    rate_factor: float = 1.0  # Appendix A's lr_network_adjustment.
    dense: bool = False  # Blind to the order of the pixels, by construction.
    has_fast_path: bool = False  # A plain chain of layers, of the kinds that `training.fast` knows.
    only_images: bool = False
    least_width: float = 0.0  # A network that is tiny already is never narrowed.
    code_digest: str | None = None  # For a user's network: what tells it from an edited one.
    alias_of: str | None = None  # The catalogue's name for it, if the user gave it another.
    watch: Watch | None = None  # What to record at initialisation and after each epoch.

    @property
    def identity(self) -> str | None:
        """What tells it from another network of the same name."""
        return self.code_digest or self.alias_of

    def check_takes(self, shape: Shape) -> None:
        if self.only_images and len(shape) != 3:
            others = [name for name, network in CATALOGUE.items() if not network.only_images]
            raise InputError(f"{self.name} takes only images. Choose from: {', '.join(others)}.")

    def renamed(self, name: str) -> "Architecture":
        return replace(self, name=name, alias_of=None if name == self.name else self.name)


CATALOGUE = {
    architecture.name: architecture
    for architecture in (
        Architecture("vgg11", convolutional.vgg11, has_fast_path=True),
        Architecture("three-conv", convolutional.three_conv, has_fast_path=True, least_width=1.0),
        Architecture(
            "shallow-fc", dense.shallow_fc, rate_factor=0.5, dense=True, has_fast_path=True
        ),
        Architecture("wide-net", dense.wide_net, rate_factor=0.5, dense=True, has_fast_path=True),
        Architecture("deep-net", dense.deep_net, rate_factor=0.5, dense=True, has_fast_path=True),
        Architecture("resnet", modern.resnet, only_images=True),
        Architecture("vit", modern.vit, only_images=True),
        Architecture("local-net", local.local_net, only_images=True),
        Architecture("shared-net", local.shared_net, only_images=True),
    )
}


def find_architecture(network: str | Architecture) -> Architecture:
    if isinstance(network, Architecture):
        return network
    check_choice("network", network, CATALOGUE)
    return CATALOGUE[network]


def build_network(
    name: str | Architecture,
    image_shape: Shape = (3, 32, 32),
    outputs: int = 10,
    *,
    width: float = 1.0,
    seed: int | None = None,
) -> nn.Module:
    """Return a new network from (N, *image_shape) samples to (N, outputs).

    `width` scales every hidden layer. With a `seed`, the weights are those that a study's runs
    with that seed start from, and torch's global random state is left alone.
    """
    architecture = find_architecture(name)
    if not isinstance(image_shape, tuple | list) or not 2 <= len(image_shape) <= 4:
        raise InputError(f"image_shape must be the channels and 1 to 3 sides, not {image_shape!r}.")
    architecture.check_takes(image_shape)
    for length in image_shape:
        check_whole("Each entry of image_shape", length, least=1)
    check_whole("outputs", outputs, least=1)
    check_number("width", width, low=0, strict=True)
    with nullcontext() if seed is None else seeded("weights", seed):
        return architecture.build(tuple(image_shape), outputs, max(width, architecture.least_width))
