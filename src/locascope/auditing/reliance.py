"""What a model loses when something is taken away, from its table of predictions."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from locascope.data.loaded import Split
from locascope.evaluation.bootstrap import bootstrap, interval
from locascope.shortcuts.finding import ALARM_RATE, Shortcut, share_of
from locascope.support.pictures import labelled_sheet, small_copies
from locascope.support.text import listed
from locascope.views.cell import GRID, MIDDLE, RIM, place_of
from locascope.views.view import Size, View, names_of

WORDS = {"color": "colour", "texture": "texture", "layout": "layout"}
CELLS = [View("cell", cell + 1) for cell in range(GRID**2)]

_LEAST_SKILL = 0.05
_LITTLE = 0.1  # Of the skill.
_LEAST_CHANGED = 0.15  # Of a class's answers, beyond what covering the middle changes.


def cue_views(size: Size) -> dict[str, View]:
    """Return the view that takes each cue away."""
    grid = [name for name in names_of(["grid"], size) if View.named(name).level <= 6][-1]
    return {"color": View("grey"), "texture": View("smooth"), "layout": View.named(grid)}


def scale_views(size: Size) -> list[View]:
    """Return other grids and some lower resolutions."""
    names = [*names_of(["grid"], size), *names_of(["low"], size)[:3]]
    return [view for view in map(View.named, names) if view not in cue_views(size).values()]


def chance_of(table: pd.DataFrame, metric: str) -> float:
    """Return what the model's answers would score if they were given to the images at random."""
    unchanged = table[table.view == "none"]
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
        evidence = bootstrap(rows, balanced=metric == "accuracy")
        skills = {arm[1]: evidence.score(skill) - chance for arm, skill in evidence.skills.items()}
        draws = {arm[1]: evidence.score(values) - chance for arm, values in evidence.draws.items()}  # type: ignore[arg-type]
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
    if table.empty:
        return pd.DataFrame(columns=["class", "images", "score", *WORDS])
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


def region_shortcuts(table: pd.DataFrame, images: Split) -> list[Shortcut]:
    """Report a cell of the rim that the model needs more than any of the middle."""
    changed, rows = spoiled(table)
    labels = table.label[table.view == "none"].to_numpy()[rows]
    groups = {name: labels == name for name in np.unique(labels)} | {"": np.ones(len(rows), bool)}
    best: dict[str, int] = {}
    for name, members in groups.items():
        counts, size = changed[:, members].sum(1), int(members.sum())
        cell, middle = RIM[counts[RIM].argmax()], counts[MIDDLE].max()
        chance = stats.hypergeom.sf(counts[cell] - 1, 2 * size, size, counts[cell] + middle)
        if (
            counts[cell] - middle >= _LEAST_CHANGED * size
            and chance * len(RIM) * len(groups) < 10 * ALARM_RATE
        ):
            best[name] = cell
    if not best:
        return []
    cell = next(iter(best.values()))
    classes = [name for name in best if name and best[name] == cell] or list(
        np.unique(labels[changed[cell]])
    )
    concerned = np.isin(labels, classes)
    hit = images.take(rows[concerned & changed[cell]])
    share, span = share_of(len(hit), concerned.sum())
    shown = [("as it is", hit.images[:8]), ("answer lost", CELLS[cell](hit.images[:8]))]
    shortcut = Shortcut(
        kind="region",
        text=(
            f"The model depends on {place_of([cell])}: covering it spoils {share:.0%} "
            f"({span[0]:.0%} to {span[1]:.0%}) of its right answers for {listed(classes)}, more "
            "than covering any part of the middle."
        ),
        advice="Look there for a stamp or a label. Remove it from the images, and train again.",
        size=share,
        interval=span,
        classes=list(map(str, classes)),
        ids=hit.ids,
        details={"cells": [cell]},
        picture=np.asarray(labelled_sheet([(name, small_copies(x.numpy())) for name, x in shown])),
    )
    return [shortcut]


def conclusion(reliance: dict[str, float | None], intervals: dict[str, list[float] | None]) -> str:
    known = {cue: share for cue, share in reliance.items() if share is not None}
    if not known:
        return "The model does not clearly beat guessing here, so it has no skill to lose."
    ordered = sorted(known, key=known.__getitem__, reverse=True)
    lost = [f"{known[cue]:.0%} without {WORDS[cue]}" for cue in ordered]
    first, second = (intervals[cue] or [0, 1] for cue in ordered[:2])
    opening = f"The model relies most on {WORDS[ordered[0]]}."
    if known[ordered[0]] < _LITTLE:
        opening = "No one of colour, texture and layout is vital to the model."
    elif first[0] <= second[1]:
        opening = f"The model relies most on {WORDS[ordered[0]]} or {WORDS[ordered[1]]}."
    return f"{opening} Of its skill, it loses {lost[0]}, {lost[1]} and {lost[2]}."


def against_task(model: dict[str, Any], task: dict[str, Any]) -> str:
    """Name the cues that a model needs clearly more than a learner fitted without them does."""
    if None in task["reliance"].values():
        return "The probe's learners do not clearly beat guessing, so what the task needs is open."
    if None in model["reliance"].values():
        return ""
    excess = [
        cue
        for cue in WORDS
        if model["reliance"][cue] - task["reliance"][cue] >= _LITTLE
        and model["intervals"][cue][0] > task["intervals"][cue][1]
    ]
    spare, sentences = [cue for cue in excess if task["reliance"][cue] <= _LITTLE], []
    if len(spare) > 1:
        *first, last = (WORDS[cue] for cue in spare)
        sentences.append(
            f"The task can be solved without any one of {', '.join(first)} and {last}, so this "
            "model needs more than the task does."
        )
        excess = [cue for cue in excess if cue not in spare]
    for cue in excess:
        opening = (
            f"The task can be solved without {WORDS[cue]}"
            if cue in spare
            else f"A learner fitted without {WORDS[cue]} loses {task['reliance'][cue]:.0%}"
        )
        lost = model["reliance"][cue]
        sentences.append(f"{opening}, but this model loses {lost:.0%} of its skill without it.")
    return " ".join(sentences) or "It needs no cue clearly more than the task does."
