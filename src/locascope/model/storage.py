"""A model as one safetensors file: its arrays, and JSON in the header. Reading runs no code."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from locascope.migration.models import migrated
from locascope.support.errors import InputError
from locascope.support.files import make_output_folder, replacing
from locascope.support.output import FORMAT
from locascope.version import __version__

KEY = "locascope"


def new_file(path: str | os.PathLike[str], *, overwrite: bool) -> Path:
    """Check, before any work, that a file can be written without loss."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} is there already. Choose another name, or say --overwrite (overwrite=True)."
        )
    make_output_folder(path.parent)
    return path


def write_model(path: Path, description: dict[str, Any], arrays: dict[str, Tensor]) -> None:
    arrays = {
        name: own.cpu().clone(memory_format=torch.contiguous_format) for name, own in arrays.items()
    }
    text = json.dumps({"format": FORMAT, "version": __version__, "model": description})
    with replacing(path) as temporary:
        # The library's own writer would make a file that only its owner can read.
        temporary.write_bytes(save(arrays, {KEY: text, "crc32": _checksum(text, arrays)}))


def read_model(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give one that `locascope fit` wrote.")
    if path.suffix == ".onnx":
        raise InputError(f"{path} is for ONNX Runtime. Give the model's .safetensors file.")
    try:
        with safe_open(path, "pt") as file:
            header, names = file.metadata() or {}, file.keys()
            # Copied, so that the model outlives a change to its file.
            arrays = {name: file.get_tensor(name).clone() for name in names if KEY in header}
    except SafetensorError as error:
        raise InputError(
            f"{path} is cut short, or is no safetensors file. Copy it again, or give one that "
            "`locascope fit` wrote."
        ) from error
    if KEY not in header:
        raise InputError(
            f"{path} holds weights, but no model of locascope's. Give one that `locascope fit` "
            "wrote. To audit other weights, name their network and give them as --weights."
        )
    if header.get("crc32") != _checksum(header[KEY], arrays):
        raise InputError(f"{path} is damaged. Copy it again, or fit the model anew.")
    if (stored := json.loads(header[KEY]))["format"] > FORMAT:
        raise InputError(
            f"{path} was written by locascope {stored['version']}, and this is {__version__}. "
            f"Upgrade it."
        )
    return (stored["model"], arrays) if stored["format"] > 4 else migrated(stored["model"], arrays)


def _checksum(text: str, arrays: dict[str, Tensor]) -> str:
    crc = zlib.crc32(text.encode())
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].reshape(-1).view(torch.uint8).numpy().data, crc)
    return f"{crc:08x}"
