"""The names of the scrambles, and which of them an image size has."""

import re

from locascope.errors import InputError, suggestion

FAMILIES = ("tree", "free")


def parse(name: object) -> tuple[str, int]:
    """Split "td2" into ("td", 2). "none" and "full" have level 0."""
    if name in ("none", "full"):
        return str(name), 0
    if isinstance(name, str) and (match := re.fullmatch(r"(td|bu|fresh)([1-9][0-9]*)", name)):
        return match[1], int(match[2])
    usual = conditions(32, 32) + fresh_conditions(32, 32)
    raise InputError(
        f"Unknown scramble {name!r}.{suggestion(name, usual)} Choose from: none, td1, td2, ... "
        "(top-down), bu1, bu2, ... (bottom-up), full, fresh1, fresh2, ... (patches of that many "
        "pixels, shuffled anew for each image)."
    )


def is_fresh(name: str) -> bool:
    return parse(name)[0] == "fresh"


def is_level(name: str) -> bool:
    """Say whether a scramble lies between `none` and `full`."""
    return parse(name)[0] in ("td", "bu")


def has_families(name: str) -> bool:
    """Say whether a scramble differs between `tree` and `free`."""
    return parse(name)[0] not in ("none", "fresh")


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


def fresh_conditions(height: int, width: int) -> list[str]:
    """Return the fresh scrambles of an image size, from the largest patch to single pixels."""
    sides = range(min(height, width, max(height, width) - 1), 0, -1)
    return [f"fresh{side}" for side in sides if height % side == width % side == 0]


def check_available(name: str, height: int, width: int) -> None:
    if is_fresh(name):
        available, reason = fresh_conditions(height, width), "patches must tile the image"
    else:
        available, reason = conditions(height, width), "each level halves both sides"
    if name not in available:
        raise InputError(
            f"Images of {height}x{width} have no scramble {name!r}, since {reason}. "
            f"They have: {', '.join(available)}."
        )


def sort_key(name: str) -> tuple[int, int]:
    """Order scrambles by kind, and within a kind from mild to severe."""
    kind, level = parse(name)
    return ("none", "td", "bu", "full", "fresh").index(kind), -level if kind == "fresh" else level
