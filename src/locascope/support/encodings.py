"""The one place where a user's bytes become text."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from locascope.support.errors import InputError
from locascope.support.text import listed

_BLOCK_BYTES = 1 << 18


@dataclass
class Encodings:
    """The one that the user has `given`, and those `guessed` for files that are not Unicode."""

    given: str | None = None
    guessed: dict[str, str] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        files = listed((f"{name} as {encoding}" for name, encoding in self.guessed.items()), 3)
        note = f"Text that is not UTF-8 was read: {files}. If names look wrong, give --encoding."
        return [note] if self.guessed else []


_CURRENT: ContextVar[Encodings | None] = ContextVar("encodings", default=None)


@contextmanager
def reading_text(encodings: Encodings) -> Iterator[None]:
    token = _CURRENT.set(encodings)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def read_user_text(path: Path) -> str:
    """Read a file in whichever encoding an editor or a spreadsheet saved it."""
    return text_of(path.read_bytes(), path.name)


def text_of(content: bytes, name: str) -> str:
    return content.decode(encoding_of(content, name), errors="replace")


def short_text_of(content: bytes) -> str:
    """Read a word or two, which is too little to judge by, as UTF-8 or else as Western text."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        encodings = _CURRENT.get() or Encodings()
        if not encodings.given:
            encodings.guessed["annotations"] = "cp1252"
        return content.decode(encodings.given or "cp1252", errors="replace")


def encoding_of_file(path: Path) -> str:
    """Judge a file of any length by its first block that is not plain ASCII."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(), b"")
        telling = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    return encoding_of(telling, path.name) if telling else "utf-8"


def encoding_of(content: bytes, name: str) -> str:
    import chardet

    encodings = _CURRENT.get() or Encodings()
    # The table that a report saves has this mark, whatever the data's own files are in.
    if encodings.given and not content.startswith(codecs.BOM_UTF8):
        return encodings.given
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(content, encoding_era=era, max_bytes=len(content) + 1)["encoding"]
    encoding = codecs.lookup("utf-8" if found in (None, "ascii") else str(found)).name
    if not encoding.startswith("utf-8"):
        encodings.guessed[name] = encoding
    return encoding


def check_encoding(encoding: object) -> None:
    try:
        b"text".decode(encoding, "replace")  # type: ignore[arg-type]
    except (LookupError, TypeError):
        raise InputError(
            f"There is no encoding {encoding!r}. Give one such as utf-8, cp1252, shift_jis or gbk."
        ) from None
