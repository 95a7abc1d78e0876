"""Rendering a whole dataset, once, into a cache that is named by content."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from locascope.data import store
from locascope.data.limits import check_room
from locascope.data.loaded import Data, Split
from locascope.paper.rendering import adain, compact, published
from locascope.paper.rendering.styles import Paintings, find_paintings, read_paintings
from locascope.support.devices import choose_device, exact_cudnn
from locascope.support.errors import InputError, check_choice, check_whole
from locascope.support.files import cache_folder, file_digest, json_digest, replacing, write_text
from locascope.support.memory import keeping_freed_memory
from locascope.support.progress import progress_bar, say
from locascope.support.seeds import derive_seed, generator_for

KINDS = ("stylized", "texture")
PART_IMAGES = 512  # What an interruption can cost.

_METHOD = 1  # Raise it whenever the same inputs would render to something else.
_BATCH_PIXELS = 32 * 64 * 64


@dataclass(frozen=True, kw_only=True)
class RenderSettings:
    """The keys of a study's `[render]` table.

    Attributes:
        model: `compact`, or `vgg19` for the published AdaIN model.
        styles: a folder or archive of paintings; by default a public-domain collection.
        weights: a folder with the model's downloadable files, for use offline.
        seed: decides each image's painting and noise.
    """

    model: str = "compact"
    styles: str | os.PathLike[str] | None = None
    weights: str | os.PathLike[str] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("render model", self.model, ("compact", "vgg19"))
        check_whole("The render seed", self.seed, least=0)


class Renderer:
    """Renders any images of a dataset. An image's painting and noise depend on its index alone."""

    def __init__(self, rendering: "Rendering", device: torch.device) -> None:
        kind = compact.CompactModel if rendering.model == "compact" else published.PublishedModel
        self.model = kind(*rendering.weight_files).to(device).eval()
        self.rendering, self.device = rendering, device
        height, width = rendering.data.shape[1:]
        self.working_size = self.model.working_size((height, width))
        scale = 16 if device.type == "cuda" else 1
        self.batch = max(1, scale * _BATCH_PIXELS // (self.working_size[0] * self.working_size[1]))
        self._styles: dict[Path, adain.Style] = {}

    def painting(self, split: str, index: int) -> Path:
        assert self.rendering.paintings is not None
        pool = self.rendering.paintings.for_split(split)
        return pool[derive_seed("painting", self.rendering.seed, split, index) % len(pool)]

    def noise(self, split: str, indices: range) -> Tensor:
        """Return standard normal (N, C, H, W)."""
        generators = (generator_for("noise", self.rendering.seed, split, i) for i in indices)
        return torch.stack(
            [torch.randn(self.rendering.data.shape, generator=g) for g in generators]
        )

    @torch.no_grad()
    @exact_cudnn()
    def render(self, kind: str, split: str, indices: range) -> Tensor:
        """Return uint8 (N, C, H, W). `kind` may also be `reconstruction`."""
        source, batches = self.rendering.data.splits[split].images, []
        for start in indices[:: self.batch]:
            some = range(start, min(start + self.batch, indices.stop))
            images = source[some.start : some.stop].to(self.device) / 255
            if kind == "texture":
                outputs = adain.texturize(
                    self.model, images, self.noise(split, some).to(self.device)
                )
            else:
                style = self._style(split, some) if kind == "stylized" else None
                outputs = adain.stylize(self.model, images, style)
            if not outputs.isfinite().all():
                raise InputError(
                    f"The model gave values that are not finite for {split} images {some.start} "
                    f"to {some.stop - 1}. Check its weights."
                )
            batches.append((outputs * 255).round().byte().cpu())
        return torch.cat(batches).contiguous()

    def _style(self, split: str, indices: range) -> adain.Style:
        paths = [self.painting(split, index) for index in indices]
        for path in set(paths) - self._styles.keys():
            painting = read_paintings([path], self.working_size).to(self.device)
            self._styles[path] = adain.style_of(self.model.encode(painting))
        return [torch.cat(level) for level in zip(*map(self._styles.get, paths), strict=True)]


@dataclass(frozen=True)
class Rendering:
    """One kind of rendering of one dataset, with all its inputs at hand."""

    kind: str
    data: Data
    model: str
    weight_files: tuple[Path, Path]
    paintings: Paintings | None
    seed: int

    @cached_property
    def description(self) -> dict[str, Any]:
        """What results record about how their images were made."""
        described = {
            "kind": self.kind,
            "method": _METHOD,
            "model": self.model,
            "weights_sha256": [file_digest(file) for file in self.weight_files],
            "seed": self.seed,
            "data": self.data.fingerprint,
        }
        if self.paintings is not None:
            counts = {"train": len(self.paintings.train), "test": len(self.paintings.test)}
            described["paintings"] = counts | {"sha256": self.paintings.digest}
        return described | {"key": json_digest(described)[:24]}

    @property
    def key(self) -> str:
        return self.description["key"]

    def render(self, device: str | None = None) -> Data:
        """Return the rendered dataset, rendering only what the cache lacks."""
        renderer = cache(lambda: Renderer(self, choose_device(device)))
        splits = {
            name: replace(split, images=self._images(name, split, renderer))
            for name, split in self.data.splits.items()
        }
        note = f"Rendered as {self.kind} images by the {self.model} model, with seed {self.seed}."
        return replace(self.data, **splits, notes=(*self.data.notes, note))  # type: ignore[arg-type]

    def _images(self, name: str, split: Split, renderer: Callable[[], Renderer]) -> Tensor:
        # The dataset's fingerprint does not cover the validation images.
        own = f"val-{split.digest[:16]}" if name == "val" else name
        path = cache_folder() / "rendered" / self.key / f"{own}.npy"
        with suppress(OSError, ValueError, EOFError):
            if path.with_suffix(".crc").read_text() == str(store.checksum(path)):
                return torch.from_numpy(store.mapped(path))
        (parts := path.with_suffix(".parts")).mkdir(parents=True, exist_ok=True)
        check_room(parts, 2 * split.images.numel())
        say(f"Rendering {len(split):,} {name} images as {self.kind}.")
        with keeping_freed_memory():
            store.write_images(path, split.images.shape, self._parts(name, parts, renderer))
        write_text(path.with_suffix(".crc"), str(store.checksum(path)))
        shutil.rmtree(parts, ignore_errors=True)
        return torch.from_numpy(store.mapped(path))

    def _parts(self, name: str, folder: Path, renderer: Callable[[], Renderer]) -> Iterator[bytes]:
        count = len(self.data.splits[name])
        with progress_bar(f"Rendering {self.kind} {name} images", count) as advance:
            for start in range(0, count, PART_IMAGES):
                indices, path = range(count)[start : start + PART_IMAGES], folder / f"{start}.npy"
                try:
                    images = np.load(path)
                except (OSError, ValueError, EOFError):
                    images = renderer().render(self.kind, name, indices).numpy()
                    with replacing(path) as temporary:
                        np.save(temporary, images)
                yield images.tobytes()
                advance(len(indices))


def prepare_rendering(kind: str, data: Data, settings: RenderSettings) -> Rendering:
    """Fetch and check the weights and paintings, and render nothing yet."""
    check_choice("kind of rendering", kind, KINDS)
    paintings = find_paintings(settings.styles) if kind == "stylized" else None
    return Rendering(kind, data, settings.model, _weight_files(settings), paintings, settings.seed)


def _weight_files(settings: RenderSettings) -> tuple[Path, Path]:
    def local(name: str) -> Path:
        if not (path := Path(settings.weights or "").expanduser() / name).is_file():
            raise InputError(f"There is no {path}. Give the folder that holds {name} as weights.")
        return path

    if settings.model == "vgg19":
        encoder, decoder = map(
            local if settings.weights else published.fetch_weights, published.SHA256
        )
        return encoder, decoder
    if settings.weights is None:
        return compact.fetch_encoder(), compact.DECODER
    if file_digest(encoder := local("model.safetensors")) != compact.ENCODER_SHA256:
        raise InputError(f"{encoder} is not the file of {compact.ENCODER_NAME}. Fetch that one.")
    return encoder, compact.DECODER
