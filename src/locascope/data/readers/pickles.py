"""Reading pickled lists, dicts and arrays without running any code that the file names."""

import pickle
from typing import IO, Any

import numpy as np


class _Inert:
    """Takes the place of a NumPy class, and only records what it is given."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


_STAND_INS = {"_reconstruct", "_frombuffer", "ndarray", "dtype"}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] == "numpy" and name in _STAND_INS:
            return _Inert
        if (module, name) == ("_codecs", "encode"):  # How protocol 2 spells bytes.
            return lambda text, _: text.encode("latin1")
        raise ValueError(f"it asks to run {module}.{name}, and data files may not run code")


def load_plain(file: IO[bytes]) -> Any:
    """Return a pickle's array, or its dict of arrays and built-in values, with text keys."""
    try:
        value = _Unpickler(file, encoding="bytes").load()
        if isinstance(value, dict):
            return {_text(key): _rebuilt(entry) for key, entry in value.items()}
        return _rebuilt(value)
    except (pickle.UnpicklingError, EOFError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"it is damaged or holds more than plain values: {error}") from error


def load_npy(file: IO[bytes]) -> np.ndarray:
    """Read an `.npy` stream. Arrays of objects, as pandas makes of text, are read as values."""
    readers = np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0
    _, _, dtype = readers[np.lib.format.read_magic(file) != (1, 0)](file)
    if dtype.hasobject:
        return load_plain(file)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _rebuilt(value: Any) -> Any:
    if not isinstance(value, _Inert):
        return value
    if value.state is None:
        content, dtype, shape, order = value.arguments[:4]
    else:
        _, shape, dtype, fortran, content = value.state
        order = "F" if fortran else "C"
    if isinstance(content, list):
        if all(isinstance(entry, list | tuple | set) for entry in content):  # Each sample's tags.
            return np.fromiter(map(list, content), object)
        if not all(isinstance(entry, str | bytes | int | float) for entry in content):
            raise ValueError("it holds objects other than texts and numbers")
        return np.array(content).reshape(shape)
    kind = np.dtype(_text(dtype.arguments[0])).newbyteorder(_text(dtype.state[1]))  # type: ignore[arg-type]
    return np.frombuffer(content, kind).reshape(shape, order=order)


def _text(value: Any) -> str:
    return value.decode("latin1") if isinstance(value, bytes) else str(value)
