"""Commands for a user to run next, on the data as it was given."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_ONLY_IN_PYTHON = {"test_share", "seed", "max_train", "max_test"}


@dataclass(frozen=True)
class DataArguments:
    """How the data was named and read. `data` is None if it, or a part of it, was in memory."""

    data: str | None = None
    load: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Any, load: dict[str, Any]) -> "DataArguments":
        plain = {k: v for k, v in load.items() if v is not None and k != "fit"}
        if isinstance(labels := plain.get("labels"), str | os.PathLike):
            plain["labels"] = absolute(labels)
        kept = {
            k: v
            for k, v in plain.items()
            if isinstance(v, str | int | float) or k in ("label", "channel")
        }
        is_path = isinstance(data, str | os.PathLike) and len(kept) == len(plain)
        return cls(absolute(data) if is_path else None, kept)

    @property
    def reviewed(self) -> str:
        """The name for a reviewed table. A browser would not save a second under the same one."""
        earlier = re.search(r"reviewed(?:-(\d+))?\.csv$", str(self.load.get("labels")))
        return f"reviewed-{int(earlier[1] or 1) + 1}.csv" if earlier else "reviewed.csv"

    def command(self, verb: str, *, table: str | None = None, **more: Any) -> str:
        """A `table` in the form of `files.csv` takes the place of the labels."""
        load = {k: v for k, v in self.load.items() if v is not False or k == "numeric"}
        if table:
            load = {k: v for k, v in load.items() if k != "label"} | {"labels": table}
        if self.data is None or _ONLY_IN_PYTHON & load.keys():
            data = "your_data" if self.data is None else repr(self.data)
            saved = more.pop("table_to", None)
            given = ", ".join([data, *(f"{k}={v!r}" for k, v in (load | more).items())])
            ending = f".files.to_csv({saved!r}, index=False)" if saved else ""
            return f"locascope.{verb}({given}){ending}"
        words = ["locascope", verb, self.data]
        for name, value in (load | more).items():
            option = "--table" if name == "table_to" else f"--{name.replace('_', '-')}"
            if isinstance(value, bool):
                words.append(option if value else "--classes")
            else:
                for own in value if isinstance(value, list | tuple) else [value]:
                    words += [option, str(own)]
        return shell_line(words)


def shell_line(words: list[str]) -> str:
    """Quote a command for this system's shell: `cmd.exe` would pass single quotes on."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def absolute(source: str | os.PathLike[str]) -> str:
    """Return a path from the root, or a name such as `cifar10` as it is."""
    path = Path(source).expanduser()
    return str(path.absolute()) if path.exists() else os.fspath(source)
