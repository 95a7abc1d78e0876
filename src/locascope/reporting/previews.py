"""Pictures and sounds of single files, as many as a page can hold."""

import base64
import importlib.util
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PIL import Image

from locascope.data.dataset import Dataset
from locascope.data.memo import Memo
from locascope.modalities import MODALITIES
from locascope.modalities.modality import usual_size
from locascope.modalities.signals import is_sound
from locascope.support.pictures import to_rgb

MOST_BYTES = 15_000_000
SHARP_SIDE = 512  # About what an enlarged picture fills on a laptop's screen.

_SIDES = (96, 144, 224, 320, 448)
_MOST_SHARP = 128
_BYTES_A_PIXEL = 0.2  # About what a JPEG takes.
# Files without a problem are shown while that is quick: so many, or so many values to decode.
_MOST_OTHERS, _MOST_DECODED = {1: 400, 2: 3000, 3: 400}, 6e8
_SOUND_RATE, _SOUND_SECONDS = 16_000, 10
_BATCH = 100


@dataclass(frozen=True)
class Previews:
    """A JPEG file for some rows, and for sounds an MP3 file too, each in base 64."""

    pictures: dict[int, str] = field(default_factory=dict)
    sounds: dict[int, str] = field(default_factory=dict)

    def add(
        self,
        row: int,
        picture: np.ndarray,
        sound: np.ndarray | None = None,
        rate: float = 0,
        *,
        side: int = SHARP_SIDE,
    ) -> None:
        """Add a uint8 (H, W, 3) picture, shrunk to `side`, and a mono sound of `rate` hertz."""
        (image := Image.fromarray(picture)).thumbnail((side, side))
        self.pictures[row] = _jpeg(image).decode()
        if sound is not None and len(sound) and rate >= 1 and _can_encode_sound():
            self.sounds[row] = _mp3(sound, round(rate)).decode()


def previews_of(dataset: Dataset, wanted: Sequence[int], others: np.ndarray) -> Previews:
    """The `wanted` rows come first, as large as their number allows. `others` fill what is left.

    The first images are sharp however many follow, so that those can be judged when enlarged.
    """
    most = math.sqrt(MOST_BYTES / 2 / _BYTES_A_PIXEL / max(len(wanted), 1))
    side = max([_SIDES[0], *(side for side in _SIDES if side <= most)])
    sharp = _MOST_SHARP if dataset.axes == 2 else 0
    others = others[~np.isin(others, wanted)][: _MOST_OTHERS[dataset.axes]]
    others = others[dataset.sizes[others].prod(1).cumsum() <= _MOST_DECODED]
    previews, spent = Previews(), 0.0
    for rows, longest in (wanted[:sharp], SHARP_SIDE), (wanted[sharp:], side), (others, _SIDES[1]):
        longest = min(longest, max(usual_size(dataset))) if dataset.axes == 2 else longest
        memo = Memo(
            dataset,
            "previews",
            longest,
            _can_play(dataset),
            dataset.axes == 3 and usual_size(dataset),
        )
        for start in range(0, len(rows), _BATCH):
            few = np.asarray(rows[start : start + _BATCH])
            files = memo.get(few, partial(_encoded, dataset, longest))
            for row, (picture, sound) in zip(few.tolist(), files.tolist(), strict=True):
                if (spent := spent + 0.75 * (len(picture) + len(sound))) > MOST_BYTES:
                    return previews
                previews.pictures[row] = picture.decode()
                if sound:
                    previews.sounds[row] = sound.decode()
    return previews


def _encoded(dataset: Dataset, longest: int, rows: np.ndarray) -> np.ndarray:
    """Return (rows, 2) texts in base 64: a JPEG file, and an MP3 file or nothing."""
    sounds = _sounds(dataset, rows) if _can_play(dataset) else [b""] * len(rows)
    pictures = map(_jpeg, _pictures(dataset, rows, longest))
    return np.array(list(zip(pictures, sounds, strict=True)))


def _jpeg(picture: Image.Image) -> bytes:
    picture.save(encoded := io.BytesIO(), "JPEG", quality=75, optimize=True)
    return base64.b64encode(encoded.getvalue())


def _can_play(dataset: Dataset) -> bool:
    return dataset.axes == 1 and is_sound(dataset) and _can_encode_sound()


def _can_encode_sound() -> bool:
    return bool(importlib.util.find_spec("soundfile"))


def _pictures(dataset: Dataset, rows: np.ndarray, side: int) -> list[Image.Image]:
    if dataset.axes == 2:
        squares = to_rgb(dataset.read(rows, (side, side), margin=1).numpy())
        sizes = dataset.sizes[rows] * side // dataset.sizes[rows].max(1, keepdims=True)
        return [
            Image.fromarray(square).resize((width, height), Image.Resampling.BILINEAR)
            for square, (height, width) in zip(squares, sizes.clip(min=1).tolist(), strict=True)
        ]
    pictures = MODALITIES[dataset.axes].pictures(dataset, rows, max(side, _SIDES[1]))
    if dataset.axes == 3:  # The three planes, side by side.
        pictures = [np.concatenate(np.split(picture, 3), 1) for picture in pictures]
    return list(map(Image.fromarray, pictures))


def _sounds(dataset: Dataset, rows: np.ndarray) -> list[bytes]:
    rates = (round(1 / dataset.metadata[row].spacing[0]) for row in rows)
    return [
        _mp3(values[: _SOUND_SECONDS * rate].mean(1, dtype=np.float32), rate)
        for rate, values in zip(rates, dataset.own_values(rows), strict=True)
    ]


def _mp3(mono: np.ndarray, rate: int) -> bytes:
    """Each is made equally loud, since a quiet one could not be judged."""
    import soundfile
    from scipy.signal import resample_poly

    mono = np.nan_to_num(mono[: _SOUND_SECONDS * rate].astype(np.float32))
    mono = resample_poly(mono - mono.mean(), _SOUND_RATE, rate)
    mono *= 0.7 / max(np.abs(mono).max(), 1e-12)
    soundfile.write(encoded := io.BytesIO(), mono, _SOUND_RATE, format="MP3")
    return base64.b64encode(encoded.getvalue())
