"""Independent random streams, each named by what it is for."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def derive_seed(*purpose: object) -> int:
    digest = hashlib.sha256("/".join(map(str, purpose)).encode()).digest()
    return int.from_bytes(digest[:8], "little") >> 1


def generator_for(*purpose: object) -> torch.Generator:
    """Return a CPU generator, so that every device gets the same draws."""
    return torch.Generator().manual_seed(derive_seed(*purpose))


@contextmanager
def seeded(*purpose: object, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's global generators (initialisation, dropout) and restore them afterwards."""
    seed = derive_seed(*purpose)
    accelerators = [] if device is None or device.type == "cpu" else [device]
    kind = accelerators[0].type if accelerators else "cuda"
    with torch.random.fork_rng(accelerators, device_type=kind):
        torch.default_generator.manual_seed(seed)
        if accelerators and kind == "cuda":  # torch.cuda.manual_seed would seed the current GPU.
            torch.cuda.default_generators[accelerators[0].index].manual_seed(seed)
        elif accelerators:
            torch.get_device_module(kind).manual_seed(seed)
        yield
