"""Finding the image that a table's cell names."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

from locascope.data.readers.listing import images_among, is_image, is_scan, list_files
from locascope.data.source import plain_text, split_named


class Finder:
    """Accepts backslashes, missing extensions or folders, and another machine's paths."""

    def __init__(self, root: Path, images: list[str] | None = None) -> None:
        self.root, self._images = root, images

    def matches(self, cell: str, table: Path) -> list[str]:
        """Return the paths that fit best: none, one, or several if the cell is ambiguous."""
        cell = cell.replace("\\", "/")
        if "?d=" in cell or "://" in cell or cell.startswith("/data/upload/"):
            cell = unquote(cell.rpartition("?d=")[2].partition("?")[0])
        if is_image(cell):
            for base in (
                (table.parent, self.root)
                if table.is_relative_to(self.root)
                else (self.root, table.parent)
            ):
                if os.path.isfile(path := os.path.join(base, cell)):  # noqa: PTH113, PTH118
                    return [os.path.normpath(path)]
        wanted = plain_text(cell).split("/")
        name = wanted[-1].casefold()
        nested = self._by_name.get("/".join(wanted[-2:]).casefold())
        files = (
            nested
            or self._by_name.get(name)
            or (name.isdecimal() and self._by_name.get(f"#{int(name)}"))
            or self._uploaded(name)
        )
        split = split_named(table.stem) or split_named(table.parent.name)
        if files and (split == "train" or "train" in map(split_named, wanted[:-1])):
            # A missing training image must not be replaced by its namesake among the test images.
            files = [file for file in files if split_named(file.rpartition("/")[0]) != "test"]
        if len(files) > 1:
            fits = [_fit(plain_text(file).split("/"), wanted, split, table) for file in files]
            best = max(fits)
            files = [file for file, fit in zip(files, fits, strict=True) if fit == best]
        return [os.path.normpath(f"{self.root}/{file}") for file in files]

    def _uploaded(self, name: str) -> list[str]:
        """Label Studio puts a prefix before the name of each upload, and takes odd signs out."""
        if not (match := re.fullmatch("[0-9a-f]{8}-(.+)", name)):
            return []
        return self._by_name.get(match[1]) or self._by_safe_name.get(match[1], [])

    @cached_property
    def _by_safe_name(self) -> dict[str, list[str]]:
        return {re.sub(r"[^-\w.]", "", k.replace(" ", "_")): v for k, v in self._by_name.items()}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        images = self._images
        images = images_among(self.root, list_files(self.root)) if images is None else images
        counts = Counter(file.rpartition("/")[0] for file in images)
        below = Counter(above for folder in counts for above in _with_parents(folder))
        for file in images:
            if counts[folder := file.rpartition("/")[0]] == 1:  # A case's folder names its scan.
                for above in _with_parents(folder):
                    if below[above] == 1 and (is_scan(file) or not is_image(file)):
                        name = plain_text(above).rpartition("/")[2].casefold()
                        index.setdefault(name, []).append(file)
            folder, name = ["", *plain_text(file).casefold().split("/")][-2:]
            stem = name.removesuffix(".gz").rpartition(".")[0]
            number = f"#{int(stem or name)}" if (stem or name).isdecimal() else ""
            for key in filter(None, (name, stem, number)):
                index.setdefault(key, []).append(file)
                index.setdefault(f"{folder}/{key}", []).append(file)
        return {key: list(dict.fromkeys(files)) for key, files in index.items()}


def _with_parents(folder: str) -> Iterator[str]:
    return accumulate(folder.split("/"), lambda above, name: f"{above}/{name}")


def _fit(parts: list[str], wanted: list[str], split: str | None, table: Path) -> tuple[int, ...]:
    shared = 0
    for have, want in zip(parts[-2::-1], wanted[-2::-1], strict=False):
        if have.casefold() != want.casefold():
            break
        shared += 1
    in_split = split is not None and split in map(split_named, parts[:-1])
    is_its_own = any(table.stem.endswith(part) or table.parent.name == part for part in parts[:-1])
    return shared, in_split, is_its_own, parts[-1].startswith(wanted[-1])
