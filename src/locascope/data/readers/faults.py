"""Saying why a file cannot be read, with no claim that is not known to be true."""

import re
import zipfile
from pathlib import Path

from locascope.support.errors import describe

CUT_SHORT = "it is cut short"

# How HDF5, SciPy, NumPy, gzip and edfio say that a file ends before its header says it should.
_ENDS_EARLY = re.compile(
    r"truncated|could not read bytes|greater than file size|Failed to read all data|EOF: reading|"
    r"ended before the end-of-stream|Incomplete data record"
)
_MATLAB_HEADER_BYTES = 128


def cause_of(error: Exception, path: Path) -> str:
    """Return a clause that follows "Cannot read FILE: "."""
    head = b""
    if path.is_file() and not isinstance(error, PermissionError):
        with path.open("rb") as file:
            if not (head := file.read(_MATLAB_HEADER_BYTES)):
                return "the file is empty"
    if (
        _ENDS_EARLY.search(str(error))
        or (head.startswith(b"MATLAB") and len(head) < _MATLAB_HEADER_BYTES)
        or (head.startswith(b"PK\3\4") and not zipfile.is_zipfile(path))
    ):
        return CUT_SHORT
    return (str(error) if type(error) is ValueError else describe(error)).rstrip(".")
