"""The rules that turn skills into a verdict. They are the same for all data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from locascope.evaluation.bootstrap import ArmName, Evidence
from locascope.learners.arms import (
    FILTER_BANK,
    FILTER_PAIRS,
    HISTOGRAM,
    KERNELS,
    PIXELS,
    PRETRAINED,
    PROJECTIONS,
    SPECTROGRAM,
)
from locascope.views.view import View

NEARLY_ALL = 0.9  # Of the best skill.
LEAST_SKILL = 0.05
LEAST_STANDARD_ERRORS = 4
WIDEST_INTERVAL = 0.6  # Of a share.
TEXTURE_REACH = 1 / 4  # Patches up to this part of the image's side show texture, not layout.

STRUCTURES = ("global", "texture", "positional", "hierarchical")
ON_CROPS = " on crops"
# These see loose patches as well as whole samples, or measure nothing but the arrangement. Any
# other learner's lead on whole samples would pass for layout.
FAIR = (HISTOGRAM, PIXELS, FILTER_BANK, KERNELS, FILTER_PAIRS, PRETRAINED)
HEADLINE = ("quick", "strong", "larger", SPECTROGRAM, PROJECTIONS)
SECOND = "second opinion"
CONV, CONV_SCRAMBLED = ("convolutional", "none"), ("convolutional", "full")
PLAIN, PLAIN_SCRAMBLED = ("dense", "none"), ("dense", "full")

# These stand for whichever learner was chosen.
BEST = "best"
WHOLE, DENSE, TOP = (BEST, "none"), ("best dense", "none"), ("best overall", "none")
OURS = {*FAIR, *HEADLINE, SECOND, *(arm[0] for arm in (CONV, PLAIN, WHOLE, DENSE, TOP))}


def candidates(arms: Iterable[ArmName]) -> dict[ArmName, list[ArmName]]:
    """Say who competes for each view. A view holds all that a smaller one of its kind does."""
    arms = list(arms)
    views = {arm: View.named(arm[1]) for arm in arms if is_fair(arm)}
    found = {
        (BEST, top.name): [
            a for a, v in views.items() if v.kind == top.kind and v.level <= top.level
        ]
        for top in views.values()
        if top.level
    }
    found[DENSE] = [arm for arm in views if arm[0] == PIXELS]
    return found | {WHOLE: list(views), TOP: [*views, *filter(is_for_headline, arms)]}


def is_for_headline(arm: ArmName) -> bool:
    """Such a learner may give the best score, and has no part in the shares."""
    return arm[0] in HEADLINE or arm == CONV


def is_fair(arm: ArmName) -> bool:
    return arm[0].removesuffix(ON_CROPS) in FAIR


def quarter_of(arms: Iterable[ArmName], side: int) -> str:
    """Return the view of the largest patches that count as texture."""
    return f"fresh{max((p for p in levels(arms, 'fresh') if p <= TEXTURE_REACH * side), default=1)}"


def levels(arms: Iterable[ArmName], kind: str) -> dict[int, ArmName]:
    """Return the best learner's arms under the views of a kind, from the smallest level up."""
    views = {View.named(arm[1]): arm for arm in arms if arm[0] == BEST}
    return dict(sorted((view.level, arm) for view, arm in views.items() if view.kind == kind))


@dataclass(frozen=True)
class Reading:
    """Each field is (N,), for N sets of skills. A size is 0 where none suffices."""

    shares: dict[str, np.ndarray]
    suffices: np.ndarray  # (N, 3), for the first three structures.
    structure: np.ndarray
    scale_px: np.ndarray
    size_px: np.ndarray


def read(skills: Mapping[ArmName, np.ndarray], side: int) -> Reading:
    """`side` is the shorter side of the images."""
    best = skills[WHOLE].clip(min=1e-9)

    def kept(arms: Iterable[ArmName]) -> np.ndarray:
        return np.maximum.accumulate([(skills[arm] / best).clip(0, 1) for arm in arms])

    patches, sizes = levels(skills, "fresh"), levels(skills, "low") | {side: WHOLE}
    by_patch = kept(patches.values())
    color, local = (
        by_patch[0],
        by_patch[max(sum(p <= TEXTURE_REACH * side for p in patches) - 1, 0)],
    )
    suffices = np.stack([color, local, *kept([DENSE])]) >= NEARLY_ALL
    return Reading(
        shares={"color": color, "texture": local - color, "layout": 1 - local},
        suffices=suffices.T,
        structure=np.select(list(suffices), STRUCTURES[:3], STRUCTURES[3]),
        scale_px=np.select(list(by_patch >= NEARLY_ALL), list(patches), 0),
        size_px=np.select(list(kept(sizes.values()) >= NEARLY_ALL), list(sizes), 0),
    )


def is_above(evidence: Evidence, arm: ArmName, other: ArmName | None = None) -> bool:
    """Say whether an arm is clearly better than another, or than guessing."""
    gap = evidence.skills[arm] - (evidence.skills[other] if other else 0)
    draws = evidence.draws[arm] - (evidence.draws[other] if other else 0)
    return gap >= max(LEAST_SKILL, LEAST_STANDARD_ERRORS * draws.std())


def other_readings(evidence: Evidence, side: int) -> list[Reading]:
    """Read the shares by each learner that also saw patches, and is better on whole samples."""
    skills, quarter, readings = evidence.skills, quarter_of(evidence.skills, side), []
    for name in (arm[0] for arm in skills if arm[1] == quarter and arm[0] in OURS - {BEST}):
        if skills.get((name, "none"), 0) > max(skills[WHOLE], 0):
            # Patches show at least what any other learner finds in them.
            patches = max((name, quarter), (BEST, quarter), key=skills.__getitem__)
            own = {WHOLE: evidence.draws[name, "none"], (BEST, quarter): evidence.draws[patches]}
            readings.append(read(evidence.draws | own, side))
    return readings


def contradicts_itself(evidence: Evidence) -> bool:
    """Less cannot tell more. If it seems to, the learners on whole samples have not learned."""
    return any(
        is_above(evidence, arm, WHOLE)
        for arm in evidence.skills
        if is_fair(arm) and arm[1] != "none"
    )
