"""Rendered data in forms that other tools read, and a sheet to look at first."""

import json
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from locascope.data.loaded import Data, refuse_tags
from locascope.paper.rendering.render import Renderer, Rendering, RenderSettings, prepare_rendering
from locascope.paper.rendering.styles import find_paintings, read_paintings
from locascope.support.devices import choose_device
from locascope.support.errors import InputError
from locascope.support.files import (
    foreign_file,
    make_output_folder,
    write_arrays,
    write_csv,
    write_json,
)
from locascope.support.pictures import labelled_sheet, save_picture
from locascope.support.progress import progress_bar

_PREVIEW_IMAGES = 12
_MARKER = ".render.json"


def render_to(
    output: Path, kind: str, data: Data, settings: RenderSettings, device: str | None = None
) -> Path:
    """Write an `.npz` file or a tree of class folders, and return the preview's path beside it."""
    is_npz = output.suffix.casefold() == ".npz"
    _check_destination(output, data, None)  # Before any download.
    rendering = prepare_rendering(kind, data, settings)
    _check_destination(output, data, rendering.key)
    beside = make_output_folder(output.absolute().parent)
    preview = beside / f"{output.stem if is_npz else output.absolute().name}-preview.png"
    shown = rendering
    if rendering.paintings is None and settings.styles is not None:
        shown = replace(rendering, paintings=find_paintings(settings.styles))
    _write_preview(Renderer(shown, choose_device(device)), preview)
    rendered = rendering.render(device)
    if is_npz:
        _write_npz(rendered, rendering, output)
    else:
        write_json(output / _MARKER, rendering.description)
        _write_folders(rendered, output)
    return preview


def _check_destination(output: Path, data: Data, key: str | None) -> None:
    """A folder must be new, empty or an earlier copy of the same rendering, so nothing mixes."""
    refuse_tags(data.target, "Rendering")
    if output.suffix.casefold() == ".npz":
        if output.is_dir():
            raise InputError(f"{output} is a folder. Choose another name for the file.")
        if output.exists() and not _is_rendered(output):
            raise foreign_file(output)
        return
    if output.is_file():
        raise InputError(f"{output} is a file. Give a new folder, or a name that ends in .npz.")
    if data.shape[0] not in (1, 3):
        raise InputError("PNG files hold 1 or 3 channels. Give an output that ends in .npz.")
    marker = output / _MARKER
    is_ours = marker.is_file() and (key or "") in marker.read_text()
    if output.is_dir() and any(output.iterdir()) and not is_ours:
        raise InputError(f"{output} holds other files. Give a new or an empty folder.")


def _is_rendered(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as packed:
        return "rendering.npy" in packed.namelist()
    return False


def _write_preview(renderer: Renderer, path: Path) -> None:
    """Rows: image, style, stylized, reconstruction, texture. Style and stylized need paintings."""
    data = renderer.rendering.data
    count = min(_PREVIEW_IMAGES, len(data.train))
    indices = np.linspace(0, len(data.train) - 1, count).astype(int).tolist()

    def row(kind: str) -> torch.Tensor:
        return torch.cat([renderer.render(kind, "train", range(i, i + 1)) for i in indices])

    rows = {"image": data.train.images[indices]}
    if renderer.rendering.paintings is not None:
        paths = [renderer.painting("train", index) for index in indices]
        paintings = read_paintings(paths, (data.shape[1], data.shape[2]))
        rows["style"] = (paintings * 255).round().clamp(0, 255).byte()
        rows["stylized"] = row("stylized")
    rows |= {kind: row(kind) for kind in ("reconstruction", "texture")}
    save_picture(labelled_sheet([(name, images.numpy()) for name, images in rows.items()]), path)


def _write_npz(data: Data, rendering: Rendering, path: Path) -> None:
    arrays: dict[str, np.ndarray] = {"rendering": np.array(json.dumps(rendering.description))}
    for name, split in data.splits.items():
        arrays[f"x_{name}"] = split.images.numpy().transpose(0, 2, 3, 1)
        arrays[f"y_{name}"] = split.labels.numpy()
    if data.classes:
        arrays["classes"] = np.array(data.classes)
    write_arrays(path, arrays, compressed=False)


def _write_folders(data: Data, root: Path) -> None:
    folders, rows = _folder_names(data.classes), []
    with progress_bar("Writing images", sum(map(len, data.splits.values()))) as advance:
        for name, split in data.splits.items():
            for index, label in enumerate(split.labels.tolist()):
                folder = f"{name}/{folders[label]}" if data.classes else name
                (root / folder).mkdir(parents=True, exist_ok=True)
                pixels = split.images[index].permute(1, 2, 0).squeeze(2).numpy()
                Image.fromarray(pixels).save(unfinished := root / ".unfinished.png")
                unfinished.replace(root / (file := f"{folder}/{index:06}.png"))
                if not data.classes:
                    rows.append((file, name, *label))
                advance(1)
    if rows:
        write_csv(root / "labels.csv", ("file", "split", *data.targets), rows)


def _folder_names(classes: list[str]) -> list[str]:
    """Make each class a name that every file system takes and that no other class has."""
    names = [re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$|^$', "_", name[:80]) for name in classes]
    if len({name.casefold() for name in names}) < len(names):
        return [f"{index}-{name}" for index, name in enumerate(names)]
    return names
