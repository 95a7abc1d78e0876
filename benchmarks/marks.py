"""Draw things that people and machines add to images: text, rulers, ink, calipers and stamps."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw

KINDS = ("text", "ruler", "ink", "calipers", "arrow", "stamp")
_COLORS = ((255, 255, 255), (255, 255, 255), (0, 0, 0), (255, 255, 0), (0, 255, 0), (90, 30, 140))


def marker(kind: str, random: np.random.Generator) -> Callable[[Image.Image], Image.Image]:
    """Return what puts one such mark, of one colour and about one size, anywhere on an image."""
    color = (*_COLORS[random.integers(len(_COLORS))], int(random.choice([255, 255, 200])))
    extent = random.uniform(0.08, 0.14)

    def marked(image: Image.Image) -> Image.Image:
        draw = ImageDraw.Draw(image := image.convert("RGB"), "RGBA")
        size = max(extent * random.uniform(0.85, 1.15) * min(image.size), 7)
        width, long = max(round(size / 7), 1), 3 if kind in ("text", "ruler", "calipers") else 1.5
        x, y = random.uniform(0.02, 0.98, 2) * (np.array(image.size) - (long * size, 1.5 * size))
        if kind == "text":
            word = "".join(
                random.choice(list("ABCDEFGHKLMNPRSTX0123456789"), random.integers(3, 6))
            )
            draw.text((x, y), word, color, font_size=1.2 * size, stroke_width=int(size // 25))
        elif kind == "ruler":
            draw.line((x, y, x + 3 * size, y), color, width)
            for tick in range(7):
                left = x + tick * size / 2
                draw.line((left, y, left, y + size / (1 + tick % 2)), color, width)
        elif kind == "ink":
            draw.ellipse((x, y, x + size, y + size * random.uniform(0.8, 1.2)), color)
        elif kind == "calipers":
            for left, top in ((x, y), (x + 2 * size, y + random.uniform(0, 0.5) * size)):
                draw.line((left, top + size / 2, left + size, top + size / 2), color, width)
                draw.line((left + size / 2, top, left + size / 2, top + size), color, width)
        elif kind == "arrow":
            draw.line((x, y, x + 1.5 * size, y + 1.5 * size), color, width)
            draw.polygon(
                [(x, y), (x + 0.8 * size, y + 0.2 * size), (x + 0.2 * size, y + 0.8 * size)], color
            )
        else:
            draw.ellipse((x, y, x + 1.5 * size, y + 1.5 * size), outline=color, width=width)
            draw.text((x + 0.4 * size, y + 0.1 * size), "R", color, font_size=size)
        return image

    return marked
