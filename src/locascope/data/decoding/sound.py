"""Sound, at its true length."""

import io
import re
import struct
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

from locascope.data.decoding.decoded import Decoded
from locascope.data.limits import check_pixels, check_rate

SIGNATURES = (b"fLaC", b"OggS", b"RF64", b"ID3", b"FORM")

_UNKNOWN_LENGTH = 2**63 - 1  # As libsndfile gives it.
_LEAST_RATE = 10
# Of MPEG layer III, by the index in a frame's header: for MPEG 1, and for MPEG 2 and 2.5.
_KILOBITS = (
    (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
)
_ROOMY_FRAME = 0x90  # A bit rate at which a frame has room for a Xing header.


def decode(file: IO[bytes]) -> Decoded:
    with open_sound(file) as sound:
        check_pixels(sound.frames, sound.channels)
        metadata = {"format": sound.format, "mode": sound.subtype}
        values = sound.read(sound.frames, dtype="float32", always_2d=True)
        return Decoded(values, metadata | {"spacing": (1 / sound.samplerate,)})


def open_sound(source: Path | IO[bytes]) -> Any:
    """Return a `soundfile.SoundFile` whose length and rate can be trusted."""
    import soundfile

    sound = soundfile.SoundFile(source)
    try:
        check_rate(sound.samplerate, _LEAST_RATE)
        if sound.frames == _UNKNOWN_LENGTH:
            raise ValueError("it was streamed, and states no length; encode it again into a file")
    except ValueError:
        sound.close()
        raise
    if sound.subtype != "MPEG_LAYER_III":
        return sound
    rate = sound.samplerate
    sound.close()
    with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
        counted = _with_frame_count(file, rate)
        file.seek(0)
    return soundfile.SoundFile(io.BytesIO(counted) if counted else source)


def _with_frame_count(file: IO[bytes], rate: int) -> bytes | None:
    """Return an MP3 with a Xing header in front, if its bit rate varies and it has none.

    libsndfile would guess its length from the first frame, and stop reading there.
    """
    file.seek(0)
    tag, start = file.read(10), 0
    if tag.startswith(b"ID3"):  # Its size has seven bits to a byte.
        start = 10 + sum(byte << 7 * place for place, byte in enumerate(tag[:5:-1]))
    file.seek(start)
    head = file.read(2048)
    if (first := head.find(b"\xff")) < 0 or re.search(b"Xing|Info", head[first : first + 42]):
        return None
    content, place, sizes = head[first:] + file.read(), 0, []
    is_first_version = rate >= 32_000

    def frame_size(flags: int) -> int:
        kilobits = _KILOBITS[not is_first_version][flags >> 4]
        return (144_000 if is_first_version else 72_000) * kilobits // rate

    while content[place : place + 2] == content[:2] and place + 4 < len(content):
        if not (size := frame_size(content[place + 2])):
            break
        sizes.append(size)
        place += size + (content[place + 2] >> 1 & 1)
    # What follows the frames may be a tag. If that is much, they were lost track of.
    if len(set(sizes)) < 2 or content.count(content[:2], place) > len(sizes) / 10 + 10:
        return None
    is_mono = content[3] >> 6 == 3
    side = (17 if is_mono else 32) if is_first_version else (9 if is_mono else 17)
    header = bytes([0xFF, content[1] | 1, _ROOMY_FRAME | content[2] & 0x0C, content[3]])
    xing = (
        header + bytes(side) + b"Xing" + struct.pack(">II", 1, len(sizes) - (place > len(content)))
    )
    return xing.ljust(frame_size(_ROOMY_FRAME), b"\0") + content
