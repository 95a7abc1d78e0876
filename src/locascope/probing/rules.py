"""The rules that turn skills into a verdict. They are the same for all data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from locascope.findings.bootstrap import ArmName, Evidence
from locascope.learners.small_networks import BUILT_IN, SMALL_CONV, SMALL_DENSE
from locascope.probing.arms import FILTER_BANK, HISTOGRAM, PIXELS, PRETRAINED
from locascope.views.view import View

NEARLY_ALL = 0.9  # Of the best skill.
LEAST_SKILL = 0.05
LEAST_STANDARD_ERRORS = 4
LEAST_TEST_IMAGES = 30
WIDEST_INTERVAL = 0.6  # Of a share.
TEXTURE_REACH = 1 / 4  # Patches up to this part of the image's side show texture, not layout.

STRUCTURES = ("global", "texture", "positional", "hierarchical")
LEARNERS = (HISTOGRAM, PIXELS, FILTER_BANK, PRETRAINED, *BUILT_IN)
CONV, CONV_SCRAMBLED = (SMALL_CONV.name, "none"), (SMALL_CONV.name, "full")
MORE = (f"{PRETRAINED}, more images", "none")

# These stand for whichever learner was chosen.
BEST = "best"
WHOLE, DENSE, TOP = (BEST, "none"), ("best dense", "none"), ("best overall", "none")


def candidates(arms: Iterable[ArmName]) -> dict[ArmName, list[ArmName]]:
    """Say who competes for each view. A view holds all that a smaller one of its kind does."""
    arms = list(arms)
    views = {arm: View.named(arm[1]) for arm in arms if arm[0] in LEARNERS}
    found = {
        (BEST, top.name): [
            a for a, v in views.items() if v.kind == top.kind and v.level <= top.level
        ]
        for top in views.values()
        if top.level
    }
    found[DENSE] = [arm for arm in views if arm[0] in (PIXELS, SMALL_DENSE.name)]
    return found | {WHOLE: list(views), TOP: [*views, *[MORE] * (MORE in arms)]}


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


def contradicts_itself(evidence: Evidence) -> bool:
    """Less cannot tell more. If it seems to, the learners on whole images have not learned."""
    arms = [arm for arm in evidence.skills if arm[0] in LEARNERS]
    plain = max((arm for arm in arms if arm[1] == "none"), key=evidence.skills.__getitem__)
    beats_all = CONV_SCRAMBLED in arms and is_above(evidence, CONV_SCRAMBLED, plain)
    return beats_all or any(is_above(evidence, arm, WHOLE) for arm in arms if arm[1] != "none")
