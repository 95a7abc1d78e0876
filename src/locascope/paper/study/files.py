"""Study files and presets."""

import inspect
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from locascope.data.named import OUTLINES
from locascope.loading import load_data
from locascope.paper.rendering.render import RenderSettings
from locascope.paper.training.recipe import Recipe
from locascope.support.encodings import read_user_text
from locascope.support.errors import InputError, check_choice, suggestion

PRESETS = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("presets/*.toml"))}

_TABLES: dict[str, Callable[..., Any]] = {
    "recipe": Recipe,
    "load": load_data,
    "render": RenderSettings,
}


def read_study_file(study: str | os.PathLike[str], schema: Callable[..., Any]) -> dict[str, Any]:
    """Return the keyword arguments for `schema`, with paths made relative to the file."""
    path = PRESETS.get(study, Path(study)) if isinstance(study, str) else Path(study)
    if not (path := path.expanduser()).is_file():
        nearby = [file.name for file in path.parent.glob("*.toml")]
        raise InputError(
            f"There is no study file {str(study)!r}.{suggestion(path.name, [*PRESETS, *nearby])} "
            f"Give a TOML file or a preset: {', '.join(PRESETS)}."
        )
    text = read_user_text(path)
    try:
        settings = tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except tomllib.TOMLDecodeError as error:
        hint = " Write Windows paths in 'single quotes'." if "\\" in text else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from error
    if not settings:
        raise InputError(f'{path} is empty. Give it at least a line such as data = "cifar10".')
    _check_places(settings, schema)
    return _with_paths_from(path.parent, settings)


def check_keys(table: str, settings: Any, function: Callable[..., Any]) -> None:
    if not isinstance(settings, Mapping):
        raise InputError(f"{table} must be a table of settings, not {settings!r}.")
    for key in settings:
        check_choice(f"{table} key", key, _keys_of(function))


def _keys_of(function: Callable[..., Any]) -> list[str]:
    return [name for name in inspect.signature(function).parameters if name != "source"]


def _check_places(settings: dict[str, Any], schema: Callable[..., Any]) -> None:
    top = _keys_of(schema)
    for table, function in _TABLES.items():
        own, inside = _keys_of(function), settings.get(table)
        for key in settings:
            if key not in top and key in own and f"{key}s" not in top:
                raise InputError(f"The key {key!r} belongs under [{table}]. Move it there.")
        for key in inside if isinstance(inside, dict) else ():
            if key not in own and key in top:
                raise InputError(f"The key {key!r} is under [{table}]. Move it above every table.")
    check_keys("study", settings, schema)


def _with_paths_from(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    def beside(path: Any) -> Any:
        if not isinstance(path, str):
            raise InputError(f"Expected a name or a path in quotes, not {path!r}.")
        there = folder / Path(path).expanduser()
        return path if Path(path).exists() and not there.exists() else str(there)

    def network(name: Any) -> Any:
        file, _, factory = name.rpartition(":") if isinstance(name, str) else ("", "", "")
        return f"{beside(file)}:{factory}" if file.endswith(".py") else name

    data = settings.get("data", "cifar10")
    if not (isinstance(data, str) and (data in OUTLINES or data.startswith("hf:"))):
        settings["data"] = beside(data)
    if "confirm" in settings:
        settings["confirm"] = beside(settings["confirm"])
    for table, key in (("load", "labels"), ("render", "styles"), ("render", "weights")):
        if isinstance(settings.get(table), dict) and key in settings[table]:
            settings[table][key] = beside(settings[table][key])
    match settings.get("networks"):
        case list(names):
            settings["networks"] = [network(name) for name in names]
        case dict(names):
            settings["networks"] = {title: network(name) for title, name in names.items()}
        case str(name):
            settings["networks"] = network(name)
    return settings
