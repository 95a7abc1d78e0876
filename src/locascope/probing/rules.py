"""The rules that turn skills into a verdict. They are the same for all data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from locascope.findings.bootstrap import ArmName, Evidence
from locascope.probing.networks import BUILT_IN, PATCH_NET, SMALL_CONV, SMALL_DENSE
from locascope.views.view import View

NEARLY_ALL = 0.9  # Of the best skill.
MOSTLY_COLOR = 0.8  # The share from which colour may be a shortcut.
LEAST_SKILL = 0.05
LEAST_STANDARD_ERRORS = 4
LEAST_TEST_IMAGES = 30
WIDEST_INTERVAL = 0.6  # Of a share.
TEXTURE_REACH = 1 / 4  # Patches up to this part of the image's side show texture, not layout.

STRUCTURES = ("global", "texture", "positional", "hierarchical")
CONV, CONV_SCRAMBLED, DENSE = (
    (SMALL_CONV.name, "none"),
    (SMALL_CONV.name, "full"),
    (SMALL_DENSE.name, "none"),
)


@dataclass(frozen=True)
class Reading:
    """Each field is (N,), for N sets of skills."""

    best: np.ndarray
    shares: dict[str, np.ndarray]
    structure: np.ndarray
    scale_px: np.ndarray  # 0 where no patch suffices.


def read(skills: Mapping[ArmName, np.ndarray], side: int) -> Reading:
    """`side` is the shorter side of the images."""
    patches = {
        View.named(s).level: skill for (network, s), skill in skills.items() if network == PATCH_NET
    }
    sides = sorted(patches)
    # A larger view holds all that a smaller one does, so each is worth the best up to it.
    reached = np.maximum.accumulate([patches[patch].clip(min=0) for patch in sides])
    best = np.max([reached[-1], skills[CONV], skills[CONV_SCRAMBLED], skills[DENSE]], axis=0)
    kept = reached / best.clip(min=1e-9)
    color, local = kept[0], kept[max(sum(patch <= TEXTURE_REACH * side for patch in sides) - 1, 0)]
    suffices = [color >= NEARLY_ALL, local >= NEARLY_ALL, skills[DENSE] >= NEARLY_ALL * best]
    return Reading(
        best=best,
        shares={"color": color, "texture": local - color, "layout": 1 - local},
        structure=np.select(suffices, STRUCTURES[:3], STRUCTURES[3]),
        scale_px=np.select(list(kept >= NEARLY_ALL), sides, 0),
    )


def learned_something(evidence: Evidence) -> bool:
    built_in = (arm for arm in evidence.skills if arm[0] in BUILT_IN)
    return evidence.test_images >= LEAST_TEST_IMAGES and any(
        evidence.skills[arm] >= max(LEAST_SKILL, LEAST_STANDARD_ERRORS * evidence.draws[arm].std())
        for arm in built_in
    )
