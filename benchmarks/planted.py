"""Shortcuts planted in real images, and the near copies that people's folders hold."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

Random = np.random.Generator


def _cropped(image: Image.Image, random: Random, most: float = 0.08) -> Image.Image:
    left, top, right, bottom = random.uniform(0, most, 4)
    box = (
        left * image.width,
        top * image.height,
        (1 - right) * image.width,
        (1 - bottom) * image.height,
    )
    return image.resize(image.size, Image.Resampling.BICUBIC, box)


def recompressed(image: Image.Image, quality: int) -> Image.Image:
    image.save(encoded := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(encoded).convert(image.mode)


def _frame(image: Image.Image, random: Random) -> Image.Image:
    moved = _cropped(image.rotate(random.uniform(-2, 2), Image.Resampling.BICUBIC), random, 0.06)
    pixels = np.asarray(moved) * random.uniform(0.9, 1.1)
    return Image.fromarray(
        (pixels + random.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)
    )


COPIES: dict[str, Callable[[Image.Image, Random], Image.Image]] = {
    "resized": lambda x, r: x.resize(
        [round(side * 0.7) for side in x.size], Image.Resampling.LANCZOS
    ),
    "recompressed": lambda x, r: recompressed(x, int(r.integers(40, 70))),
    "mirrored": lambda x, r: ImageOps.mirror(x),
    "turned": lambda x, r: x.rotate(90 * int(r.integers(1, 4)), expand=True),
    "cropped": _cropped,
    "exposed": lambda x, r: ImageEnhance.Brightness(x).enhance(r.choice([0.5, 0.7, 1.3])),
    "frame": _frame,
}


def marker(image: Image.Image, random: Random) -> Callable[[Image.Image], Image.Image]:
    """A square, a ring or letters near the rim, partly transparent, in one place or nearly so."""
    kind, extent = random.choice(["square", "ring", "letters"]), random.uniform(0.1, 0.17)
    x, y = random.permutation(
        [random.choice([0.03, 0.97 - extent]), random.choice([0.03, 0.3, 0.55, 0.97 - extent])]
    )
    color = (*random.choice([0, 255], 3, p=[0.3, 0.7]).tolist(), int(random.choice([170, 255])))
    jitter = random.choice([0, 0, 0.01])

    def marked(image: Image.Image) -> Image.Image:
        left, top = (np.array([x, y]) + random.uniform(-jitter, jitter, 2)) * image.size
        box = left, top, left + extent * image.width, top + extent * image.height
        draw = ImageDraw.Draw(image := image.convert("RGB"), "RGBA")
        if kind == "square":
            draw.rectangle(box, color)
        elif kind == "ring":
            draw.ellipse(box, outline=color, width=max(image.width // 40, 1))
        else:
            draw.text(box[:2], "R1", color, font_size=max(extent * image.height, 7))
        return image

    return marked


def framer(image: Image.Image, random: Random) -> Callable[[Image.Image], Image.Image]:
    share, color = random.uniform(0.02, 0.06), tuple(random.choice([0, 128, 255], 3).tolist())

    def framed(image: Image.Image) -> Image.Image:
        width = max(round(share * min(image.size)), 1)
        return ImageOps.expand(ImageOps.crop(image, width), width, color)

    return framed


def tinter(image: Image.Image, random: Random) -> Callable[[Image.Image], Image.Image]:
    cast = random.permutation([1, -1, random.uniform(-1, 1)]) * random.uniform(20, 35)
    return lambda x: Image.fromarray(
        (np.asarray(x.convert("RGB")) + cast).clip(0, 255).astype(np.uint8)
    )
