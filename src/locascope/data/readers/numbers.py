"""Numbers as spreadsheets show them: with decimal commas, and with thousands set apart."""

import re
from pathlib import Path

from locascope.support.errors import InputError

# What sets thousands apart, and what marks decimals.
_CONVENTIONS = (
    (",", "."),
    (".", ","),
    ("[ \u00a0\u202f\u2009]", "."),
    ("[ \u00a0\u202f\u2009]", ","),
    ("['\u2019]", "."),
)
_COMMA_NUMBER = re.compile(r"[+-]?[0-9]+,[0-9]+")


def plain_numbers(
    cells: dict[int, str], path: Path, delimiter: str, numeric: bool | None
) -> dict[int, str]:
    """Rewrite a column, by line, if one convention makes numbers of it all. Else leave it."""
    if numeric is False or not any(
        re.search(r"\d[^\w.+-]\d|\.\d{3}\.", cell) for cell in cells.values()
    ):
        return cells
    readings = []
    for apart, point in _CONVENTIONS:
        apart = re.escape(apart) if len(apart) == 1 else apart
        form = re.compile(rf"[+-]?([1-9]\d{{0,2}}({apart}\d{{3}})+|\d+)({re.escape(point)}\d+)?")
        if all(map(form.fullmatch, cells.values())):
            plain = {
                line: re.sub(apart, "", cell).replace(point, ".") for line, cell in cells.items()
            }
            readings += [plain] * (plain not in readings)
    if not readings and any(re.fullmatch(r"\d+(,\d+){2,}", cell) for cell in cells.values()):
        return cells  # Lists of numbered tags.
    commas = [(line, cell) for line, cell in cells.items() if _COMMA_NUMBER.fullmatch(cell)]
    are_decimals = delimiter == ";" or (len(readings) < 2 and (numeric or delimiter != ","))
    if len(readings) == 1 and (not commas or "." not in readings[0][commas[0][0]] or are_decimals):
        return readings[0]
    if commas and not are_decimals:
        raise InputError(
            f"{path}, line {commas[0][0]}: the comma in {commas[0][1]!r} could mark decimals, "
            "thousands or a list. Write numbers like 1200.5, or say --classes or --tags."
        )
    return cells | {line: cell.replace(",", ".") for line, cell in commas}
