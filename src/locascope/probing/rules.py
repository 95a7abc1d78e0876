"""The rules that turn skills into a verdict. They are the same for all data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from locascope.evaluation.evidence import Evidence, PipelineName
from locascope.learners.pipelines import (
    BAND_POWERS,
    ENVELOPE,
    EXTREMES,
    FILTER_BANK,
    FILTER_PAIRS,
    HEADLINE,
    HISTOGRAM,
    KERNELS,
    PIXELS,
    PRETRAINED,
)
from locascope.views.view import View

NEARLY_ALL = 0.9  # Of the best skill.
OF_HEADLINE = 0.87
LEAST_SKILL = 0.05
LEAST_STANDARD_ERRORS = 4
WIDEST_INTERVAL = 0.6  # Of a share.
TEXTURE_REACH = 1 / 4  # Patches up to this part of the image's side show texture, not layout.

STRUCTURES = ("global", "texture", "positional", "hierarchical")
ON_CROPS = " on crops"
# These see loose patches as well as whole samples, or measure nothing but the arrangement. Any
# other learner's lead on whole samples would pass for layout.
FAIR = (HISTOGRAM, EXTREMES, PIXELS, FILTER_BANK, KERNELS, FILTER_PAIRS, PRETRAINED)
SPECTRAL = (BAND_POWERS, ENVELOPE)
SECOND = "second opinion"
CONV, CONV_SCRAMBLED = ("convolutional", "none"), ("convolutional", "full")
PLAIN, PLAIN_SCRAMBLED = ("dense", "none"), ("dense", "full")

# These stand for whichever learner was chosen.
BEST = "best"
WHOLE, DENSE, TOP = (BEST, "none"), ("best dense", "none"), ("best overall", "none")
# With confounders, the chosen learner is also fitted as usual, and scored with and without weights.
ORDINARY, AS_IT_IS = ("ordinary", "none"), ("ordinary, unweighted", "none")
OURS = {
    *FAIR,
    *HEADLINE,
    *SPECTRAL,
    SECOND,
    ORDINARY[0],
    AS_IT_IS[0],
    *(pipeline[0] for pipeline in (CONV, PLAIN, WHOLE, DENSE, TOP)),
}


def candidates(pipelines: Iterable[PipelineName]) -> dict[PipelineName, list[PipelineName]]:
    """Say who competes for each view. A view holds all that a smaller one of its kind does."""
    pipelines = list(pipelines)
    views = {pipeline: View.named(pipeline[1]) for pipeline in pipelines if is_fair(pipeline)}
    found = {
        (BEST, top.name): [
            a for a, v in views.items() if v.kind == top.kind and v.level <= top.level
        ]
        for top in views.values()
        if top.level
    }
    found[DENSE] = [pipeline for pipeline in views if pipeline[0] == PIXELS]
    return found | {WHOLE: list(views), TOP: [*views, *filter(is_for_headline, pipelines)]}


def is_for_headline(pipeline: PipelineName) -> bool:
    """Such a learner may give the best score, and has no part in the shares."""
    return pipeline[0] in (*HEADLINE, *SPECTRAL) or pipeline == CONV


def is_fair(pipeline: PipelineName) -> bool:
    return pipeline[0].removesuffix(ON_CROPS) in FAIR


def quarter_of(pipelines: Iterable[PipelineName], side: int) -> str:
    """Return the view of the largest patches that count as texture."""
    sides = (level for level in levels(pipelines, "fresh") if level <= TEXTURE_REACH * side)
    return f"fresh{max(sides, default=1)}"


def levels(pipelines: Iterable[PipelineName], kind: str) -> dict[int, PipelineName]:
    """Return the best learner under each view of a kind, from the smallest level up."""
    views = {View.named(pipeline[1]): pipeline for pipeline in pipelines if pipeline[0] == BEST}
    return dict(
        sorted((view.level, pipeline) for view, pipeline in views.items() if view.kind == kind)
    )


@dataclass(frozen=True)
class Breakdown:
    """Each field is (N,), for N sets of skills. A size is 0 where none suffices."""

    shares: dict[str, np.ndarray]
    suffices: np.ndarray  # (N, 3), for the first three structures.
    structure: np.ndarray
    scale_px: np.ndarray
    size_px: np.ndarray


def breakdown(skills: Mapping[PipelineName, np.ndarray], side: int) -> Breakdown:
    """`side` is the shorter side of the images."""
    best = skills[WHOLE].clip(min=1e-9)

    def kept(pipelines: Iterable[PipelineName]) -> np.ndarray:
        return np.maximum.accumulate(
            [(skills[pipeline] / best).clip(0, 1) for pipeline in pipelines]
        )

    def holds(pipelines: Iterable[PipelineName]) -> np.ndarray:
        """A size is advice, so it must keep most of the headline's skill as well."""
        return np.maximum.accumulate(
            [skills[own] for own in pipelines]
        ) >= OF_HEADLINE * skills.get(TOP, best)

    patches, sizes = levels(skills, "fresh"), levels(skills, "low") | {side: WHOLE}
    by_patch = kept(patches.values())
    color = by_patch[0]
    local = by_patch[max(sum(p <= TEXTURE_REACH * side for p in patches) - 1, 0)]
    suffices = np.stack([color, local, *kept([DENSE])]) >= NEARLY_ALL
    return Breakdown(
        shares={"color": color, "texture": local - color, "layout": 1 - local},
        suffices=suffices.T,
        structure=np.select(list(suffices), STRUCTURES[:3], STRUCTURES[3]),
        scale_px=np.select(
            list((by_patch >= NEARLY_ALL) & holds(patches.values())), list(patches), 0
        ),
        size_px=np.select(
            list((kept(sizes.values()) >= NEARLY_ALL) & holds(sizes.values())), list(sizes), 0
        ),
    )


def is_above(evidence: Evidence, pipeline: PipelineName, other: PipelineName | None = None) -> bool:
    """Say whether a pipeline is clearly better than another, or than guessing."""
    gap = evidence.skills[pipeline] - (evidence.skills[other] if other else 0)
    draws = evidence.draws[pipeline] - (evidence.draws[other] if other else 0)
    return gap >= max(LEAST_SKILL, LEAST_STANDARD_ERRORS * draws.std())


def other_breakdowns(evidence: Evidence, side: int) -> list[Breakdown]:
    """Read the shares by each learner that also saw patches, and is better on whole samples."""
    skills, quarter, breakdowns = evidence.skills, quarter_of(evidence.skills, side), []
    for name in (
        pipeline[0]
        for pipeline in skills
        if pipeline[1] == quarter and pipeline[0] in OURS - {BEST}
    ):
        if skills.get((name, "none"), 0) > max(skills[WHOLE], 0):
            # Patches show at least what any other learner finds in them.
            patches = max((name, quarter), (BEST, quarter), key=skills.__getitem__)
            own = {WHOLE: evidence.draws[name, "none"], (BEST, quarter): evidence.draws[patches]}
            breakdowns.append(breakdown(evidence.draws | own, side))
    return breakdowns


def contradicts_itself(evidence: Evidence) -> bool:
    """Less cannot tell more. If it seems to, the learners on whole samples have not learned."""
    return any(
        is_above(evidence, pipeline, WHOLE)
        for pipeline in evidence.skills
        if is_fair(pipeline) and pipeline[1] != "none"
    )
