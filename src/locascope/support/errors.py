"""The error for bad input, and the checks that raise it."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """Something the user gave is wrong. The message names the cause and the mend."""

    exit_status = 2


def suggestion(name: object, options: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the option nearest to `name`, or nothing."""
    by_folded = {option.casefold(): option for option in options}
    close = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def check_choice(kind: str, name: object, options: Iterable[str]) -> None:
    options = list(options)
    if name not in options:
        raise InputError(
            f"Unknown {kind} {name!r}.{suggestion(name, options)} "
            f"Choose from: {', '.join(options)}."
        )


def check_whole(name: str, value: Any, *, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_number(
    name: str, value: Any, *, low: float = -math.inf, high: float = math.inf, strict: bool = False
) -> None:
    """Require a finite number from `low` to `high`; `strict` excludes `low` itself."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a number, not {value!r}.")
    if not low <= float(value) <= high or (strict and value == low):
        lower = f"above {low:g}" if strict else f"at least {low:g}"
        upper = f" and at most {high:g}" if high < math.inf else ""
        raise InputError(f"{name} must be {lower}{upper}, not {value!r}.")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")


def describe(error: BaseException) -> str:
    """Return an exception's type and the first line of its message."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def names_in(kind: str, values: Any, options: Iterable[str] | None = None) -> list[Any]:
    """Return one value or several as a list without repeats."""
    several = isinstance(values, Iterable) and not isinstance(values, str) and not callable(values)
    listed = list(values) if several else [values]
    if not listed:
        raise InputError(f"At least one {kind} is needed. Name one, or leave the setting out.")
    for value in listed if options is not None else ():
        check_choice(kind, value, options or ())
    return [value for index, value in enumerate(listed) if value not in listed[:index]]
