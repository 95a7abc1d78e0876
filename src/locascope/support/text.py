"""Names, lists, times and sizes as short text."""

from collections.abc import Iterable

METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "mean_average_precision": "mean average precision",
    "r2": "R²",
}


def listed(names: Iterable[object], most: int = 5) -> str:
    """Join the first few names for a message."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def joined(names: Iterable[str]) -> str:
    """Join all the names as a sentence does."""
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def shortened(text: str, longest: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} s"


def size_text(size: float) -> str:
    for unit, length in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size >= length:
            return f"{size / length:.1f} {unit}"
    return f"{size / 1e3:.0f} kB"


def metric_text(metric: str, value: float) -> str:
    return f"{value:.3g}" if metric in ("mse", "r2") else f"{100 * value:.1f}%"


def score_text(metric: str, score: float) -> str:
    return f"{score:.2f}" if metric == "r2" else f"{score:.1%}"


def points_text(metric: str, difference: float) -> str:
    """Name a difference between two scores."""
    if metric == "r2":
        return f"{difference:.2f} of R²"
    return counted(round(100 * difference), "point")


def interval_text(metric: str, ends: Iterable[float]) -> str:
    return " to ".join(score_text(metric, end) for end in ends)


def sides_text(sides: Iterable[int]) -> str:
    return "x".join(map(str, sides))
