"""Tensors on disk, as safetensors, which hold no code."""

import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from locascope.paper.training.loop import TrainState
from locascope.support.files import replacing


class DamagedCheckpointError(Exception):
    pass


@dataclass(frozen=True)
class Checkpoint:
    """All randomness is derived from the seed and the position, so none needs to be stored."""

    state: dict[str, Tensor]
    position: TrainState
    seconds: float
    environments: list[dict[str, Any]]

    def save(self, path: Path) -> None:
        state = _storable(self.state)
        record = json.dumps([asdict(self.position), self.seconds, self.environments])
        save_tensors(path, state, {"record": record, "crc32": _checksum(state, record)})

    @classmethod
    def load(cls, path: Path) -> "Checkpoint | None":
        try:
            with safe_open(path, "pt") as file:
                metadata, names = file.metadata(), file.keys()
                state = {name: file.get_tensor(name) for name in names}
            if _checksum(state, metadata["record"]) != metadata["crc32"]:
                raise DamagedCheckpointError("its checksum is wrong")
        except FileNotFoundError:
            return None
        except (SafetensorError, KeyError, TypeError) as error:
            raise DamagedCheckpointError("it is cut short or overwritten") from error
        position, seconds, environments = json.loads(metadata["record"])
        position.pop("test_scores", None)  # Format 1 has them. They are computed again.
        fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in position.items()}
        return cls(state, TrainState(**fields), seconds, environments)


def save_tensors(
    path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    with replacing(path) as temporary:
        try:
            save_file(_storable(tensors), temporary, metadata)
        except SafetensorError as error:
            raise OSError(str(error)) from error
        temporary.chmod(path.parent.stat().st_mode & 0o666)  # safetensors makes it private.


def _storable(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return them contiguous on the CPU, with copies of those that are tied to another."""
    stored, seen = {}, set()
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        stored[name] = tensor.clone() if storage in seen else tensor
        seen.add(storage)
    return stored


def _checksum(state: dict[str, Tensor], record: str) -> str:
    crc = zlib.crc32(record.encode())
    for name, tensor in sorted(state.items()):
        crc = zlib.crc32(f"{name} {tensor.shape}".encode(), crc)
        crc = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, crc)
    return str(crc)
