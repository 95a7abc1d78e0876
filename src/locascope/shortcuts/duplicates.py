"""What copies do to a split, and a split that they cannot leak through."""

from collections import Counter
from typing import Any

import numpy as np

from locascope.shortcuts.copies import Copies
from locascope.shortcuts.finding import Labelled, Shortcut, gallery, share_of
from locascope.support.text import listed

_LEAST_SHARE, _LEAST_COUNT = 0.02, 3  # Of the test images, unless some copy is exact.


def leaked(copies: Copies, is_train: np.ndarray, is_test: np.ndarray) -> np.ndarray:
    """Return (N,) bool: the test images that have a copy among the training images."""
    return is_test & np.isin(copies.groups, copies.groups[is_train])


def copy_groups(data: Labelled, copies: Copies, splits: np.ndarray) -> list[dict[str, Any]]:
    """Describe each set of copies, the largest first. (N,) `splits` are names."""
    ids, members = data.images.ids, dict[int, list[int]]()
    for row in np.unique(copies.pairs).tolist():
        members.setdefault(copies.groups[row], []).append(row)
    return [
        {
            "ids": [ids[row] for row in rows],
            "classes": dict(Counter(data.classes[data.labels[row]] for row in rows)),
            "splits": dict(Counter(splits[rows].tolist())),
        }
        for rows in sorted(members.values(), key=len, reverse=True)
    ]


def duplicate_shortcuts(
    data: Labelled, copies: Copies, splits: np.ndarray, leaks: np.ndarray, *, is_given: bool
) -> list[Shortcut]:
    """`leaks` is (N,) bool, among the images whose split is `test`. It may have been made here."""
    is_test, count = splits == "test", int(leaks.sum())
    concerned = leaks[copies.pairs].any(1)
    is_exact = is_given and (concerned & (copies.agreement == 1)).any()
    if not is_exact and count < max(_LEAST_COUNT, _LEAST_SHARE * is_test.sum()):
        return []
    size, span = share_of(count, is_test.sum())
    own, tested = (
        np.bincount(data.labels[r], minlength=len(data.classes)) for r in (leaks, is_test)
    )
    order = [label for label in np.argsort(-own, kind="stable") if own[label]]
    counts = listed(f"{data.classes[c]} ({own[c]:,} of {tested[c]:,})" for c in order)
    groups = copy_groups(data, copies, splits)
    sentences = [
        f"{'' if is_given else 'In a random split, '}{count:,} of {is_test.sum():,} test images, "
        "or "
        f"{size:.0%} ({span[0]:.0%} to {span[1]:.0%}), have a copy or near copy in training: "
        f"{counts}."
    ]
    if whole := [data.classes[label] for label in order if own[label] == tested[label]]:
        sentences.append(f"That is every test image of {listed(whole)}.")
    if data.named and (conflicts := sum(len(group["classes"]) > 1 for group in groups)):
        sentences.append(f"In {conflicts:,} sets of copies the labels differ.")
    shown = copies.pairs[concerned][np.argsort(-copies.agreement[concerned], kind="stable")]
    shown = shown[:: max(len(shown) // 8, 1)]  # From the closest to the loosest.
    shown = np.where(leaks[shown[:, :1]], shown, shown[:, ::-1])
    advice = (
        "Keep copies on one side: `locascope inspect DATA --leak-free --table FILE.csv` writes "
        "such a split, and `leak_free = true` gives it to a study."
    )
    shortcut = Shortcut(
        kind="duplicates",
        text=" ".join(sentences),
        advice=advice,
        size=size,
        interval=span,
        classes=[data.classes[label] for label in order],
        ids=data.images.take(np.flatnonzero(leaks)).ids,
        details={"groups": groups},
        picture=gallery(data.images, [("test image", shown[:, 0]), ("its copy", shown[:, 1])]),
    )
    return [shortcut]
