"""The names of the scrambles, and which of them an image size has."""

import re

from locascope.errors import InputError, suggestion

FAMILIES = ("tree", "free")


def parse(name: object) -> tuple[str, int]:
    """Split "td2" into ("td", 2). "none" and "full" have level 0."""
    if name in ("none", "full"):
        return str(name), 0
    if isinstance(name, str) and (match := re.fullmatch(r"(td|bu)([1-9][0-9]*)", name)):
        return match[1], int(match[2])
    raise InputError(
        f"Unknown scramble {name!r}.{suggestion(name, conditions(32, 32))} Choose from: none, "
        "td1, td2, ... (top-down), bu1, bu2, ... (bottom-up), full."
    )


def halvings(height: int, width: int) -> int:
    """Return how often both sides can be halved exactly."""
    count = 0
    while height % 2 == 0 and width % 2 == 0:
        height, width, count = height // 2, width // 2, count + 1
    return count


def conditions(height: int, width: int) -> list[str]:
    """Return the fixed scrambles of an image size: the paper's ten at 32x32."""
    depth = halvings(height, width)
    if height == width == 2**depth:
        depth -= 1  # The last level of either chain is "full".
    levels = range(1, depth + 1)
    return ["none", *(f"td{k}" for k in levels), *(f"bu{k}" for k in levels), "full"]


def check_available(name: str, height: int, width: int) -> None:
    parse(name)
    if name not in (available := conditions(height, width)):
        raise InputError(
            f"Images of {height}x{width} have no scramble {name!r}, since each level halves both "
            f"sides. They have: {', '.join(available)}."
        )


def sort_key(name: str) -> tuple[int, int]:
    kind, level = parse(name)
    return ("none", "td", "bu", "full").index(kind), level
