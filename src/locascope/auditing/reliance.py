"""What a model loses when something is taken away, from its table of predictions."""

from typing import Any

import numpy as np
import pandas as pd

from locascope.evaluation.predictions import Predictions
from locascope.evaluation.uncertainty import Resampled, interval
from locascope.modalities.modality import Modality
from locascope.support.text import joined
from locascope.views.cell import GRID
from locascope.views.view import Size, View, names_of

CUES = ("color", "texture", "layout")
CELLS = [View("cell", cell + 1) for cell in range(GRID**2)]
OF_CLASSES = ("accuracy", "agreement")  # The metrics under which an answer is right or wrong.

_LEAST_SKILL = 0.05
_LITTLE = 0.1  # Of the skill.


def words_for(modality: Modality) -> dict[str, str]:
    color = modality.color if modality.axes == 2 else "channel contrast"
    return dict(zip(CUES, (color, modality.texture, modality.layout), strict=True))


def cue_views(size: Size) -> dict[str, View]:
    """Return the view that takes each cue away."""
    grid = [name for name in names_of(["grid"], size) if View.named(name).level <= 6][-1]
    return {"color": View("grey"), "texture": View("smooth"), "layout": View.named(grid)}


def scale_views(size: Size) -> list[View]:
    """Return other grids and some lower resolutions."""
    names = [*names_of(["grid"], size), *names_of(["low"], size)[:3]]
    return [view for view in map(View.named, names) if view not in cue_views(size).values()]


def scores_by_view(table: pd.DataFrame, *, balance: bool = False) -> dict[str, Resampled]:
    """Return the accuracy, agreement or R²."""
    views = table.groupby("view", sort=False)
    return {str(view): Predictions.from_table(rows).score(balance=balance) for view, rows in views}


def chance_of(table: pd.DataFrame, metric: str) -> float:
    """Return what the model's answers would score if they were given to the images at random."""
    unchanged = table[table.view == "none"]
    if metric not in OF_CLASSES:
        return float(unchanged.guessing.iloc[0]) if "guessing" in table else 0
    labels = unchanged.label
    if metric == "accuracy":  # Classes weigh alike, and an answer outside them is never right.
        return float(unchanged.prediction.isin(labels).mean() / max(labels.nunique(), 2))
    return float(np.square(labels.value_counts(normalize=True)).sum())


def losses(table: pd.DataFrame, metric: str) -> dict[str, tuple[float, list[float]]]:
    """Return the share of skill lost under each view, with its interval; or nothing without skill.

    A view that saw only the first few images is set against just those, unchanged.
    """
    chance, counts, found = chance_of(table, metric), table.groupby("view", sort=False).size(), {}
    for count, views in counts.groupby(counts):
        rows = (
            table[table.view.isin(["none", *views.index])].groupby("view", sort=False).head(count)
        )
        scores = scores_by_view(rows, balance=metric == "accuracy")
        skills = {view: score.value - chance for view, score in scores.items()}
        draws = {view: score.draws - chance for view, score in scores.items()}
        if skills["none"] < max(_LEAST_SKILL, 3 * np.std(draws["none"])):
            continue
        for view in views.index:
            lost = round(float(np.clip(1 - skills[view] / skills["none"], 0, 1)), 4)
            drawn = (1 - draws[view] / np.maximum(draws["none"], 1e-9)).clip(0, 1)
            found[view] = lost, interval(drawn, lost)
    return found


def by_cue(table: pd.DataFrame, views: dict[str, str], metric: str) -> dict[str, Any]:
    """Return the `reliance` and its `intervals`. `views` names the one that takes each cue away."""
    lost = losses(table[table.view.isin(["none", *views.values()])], metric)
    found = {cue: lost.get(view, (None, None)) for cue, view in views.items()}
    return {
        "reliance": {cue: share for cue, (share, _) in found.items()},
        "intervals": {cue: span for cue, (_, span) in found.items()},
    }


def reliance_by_class(table: pd.DataFrame, views: dict[str, str], metric: str) -> pd.DataFrame:
    """`views` names the view that takes each cue away."""
    if table.empty or metric not in OF_CLASSES:
        return pd.DataFrame(columns=["class", "images", "score", *CUES])
    scores = table.groupby(["label", "view"]).score.mean().unstack()
    skills = scores - chance_of(table, metric)
    found = {"images": table.groupby("label").id.nunique(), "score": scores["none"]}
    for cue, view in views.items():
        found[cue] = (
            (1 - skills[view] / skills["none"]).clip(0, 1).where(skills["none"] >= _LEAST_SKILL)
        )
    return pd.DataFrame(found).rename_axis("class").reset_index()


def spoiled(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return (cells, M): whether covering a cell spoils a right answer; and (M,) images' rows."""
    scores = table.groupby("view").score
    by_cell = [scores.get_group(view.name).to_numpy() for view in CELLS]
    count = min(map(len, by_cell))  # A cell that was asked for by name has seen more images.
    covered = np.stack([values[:count] for values in by_cell])
    rows = np.flatnonzero(scores.get_group("none").to_numpy()[:count])
    return covered[:, rows] == 0, rows


def conclusion(
    reliance: dict[str, float | None],
    intervals: dict[str, list[float] | None],
    words: dict[str, str],
) -> str:
    known = {cue: share for cue, share in reliance.items() if share is not None}
    if not known:
        return (
            "The model does no better than guessing on these samples. If it is known to work, it "
            "was probably misread: check --size, --mean, --std and --class-names against the notes."
        )
    ordered = sorted(known, key=known.__getitem__, reverse=True)
    lost = [f"{known[cue]:.0%} without {words[cue]}" for cue in ordered]
    first, second = (intervals[cue] or [0, 1] for cue in ordered[:2])
    opening = f"The model relies most on {words[ordered[0]]}."
    if known[ordered[0]] < _LITTLE:
        opening = "No one of {}, {} and {} is vital to the model.".format(*words.values())
    elif first[0] <= second[1]:
        opening = f"The model relies most on {words[ordered[0]]} or {words[ordered[1]]}."
    return f"{opening} Of its lead over guessing, it loses {lost[0]}, {lost[1]} and {lost[2]}."


def against_task(model: dict[str, Any], task: dict[str, Any], words: dict[str, str]) -> str:
    """Name the cues that a model needs clearly more than a learner fitted without them does."""
    if None in task["reliance"].values():
        return "The probe was inconclusive, so what the task needs is open."
    if None in model["reliance"].values():
        return ""
    excess = [
        cue
        for cue in words
        if model["reliance"][cue] - task["reliance"][cue] >= _LITTLE
        and model["intervals"][cue][0] > task["intervals"][cue][1]
    ]
    spare, sentences = [cue for cue in excess if task["reliance"][cue] <= _LITTLE], []
    if len(spare) > 1:
        cues = joined(words[cue] for cue in spare)
        sentences.append(
            f"The task can be solved without any one of {cues}, so this "
            "model needs more than the task does."
        )
        excess = [cue for cue in excess if cue not in spare]
    for cue in excess:
        opening = (
            f"The task can be solved without {words[cue]}"
            if cue in spare
            else f"A learner fitted without {words[cue]} loses {task['reliance'][cue]:.0%}"
        )
        lost = model["reliance"][cue]
        sentences.append(f"{opening}, but this model loses {lost:.0%} of its lead without it.")
    return " ".join(sentences) or "It needs none of the three clearly more than the task does."
