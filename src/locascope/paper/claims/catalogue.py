"""The paper's twelve claims. A change to a test or a margin here is a change to what is claimed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from locascope.paper.claims.comparisons import Comparison, Contrast, Quantity

# In points of accuracy.
BEATS = 0.5  # The least lead that counts, so that a tie can fail.
SAME = 2.0  # "Unaffected" and "matched".
ROUGHLY = 5.0
SLIGHTLY = 10.0  # The largest lead that is still slight.

LARGER = math.log(1.05)  # For errors and losses.
MORE_ORIENTED = 0.05
BARELY_MOVED = 0.1
NOT_PRUNED = math.log(0.95)

VGG, THREE, SHALLOW, WIDE, DEEP = "vgg11", "three-conv", "shallow-fc", "wide-net", "deep-net"
DENSE, CONVOLUTIONAL = (SHALLOW, WIDE, DEEP), (VGG, THREE)
MILD, SEVERE = ("td1", "td2", "bu1", "bu2"), ("td3", "td4", "bu3", "bu4")


@dataclass(frozen=True)
class Claim:
    id: str
    text: str
    comparisons: list[Comparison]


def _of(kind: str, task: str, network: str, *scrambles: str) -> Contrast:
    """The mean over scrambles, each trained and tested on itself. By default `none`."""
    return Contrast.mean_of(Quantity(kind, task, network, s, s) for s in scrambles or ["none"])


def _lead(task: str, network: str, other: str, *scrambles: str) -> Contrast:
    return _of("accuracy", task, network, *scrambles) - _of("accuracy", task, other, *scrambles)


def _beats(task: str, network: str, others: Iterable[str]) -> list[Comparison]:
    return [
        Comparison(f"{network} minus {other} on none", _lead(task, network, other), "points", BEATS)
        for other in others
    ]


def _unaffected(task: str, networks: Iterable[str]) -> list[Comparison]:
    return [
        Comparison(
            f"{network}: {name} minus none",
            _of("accuracy", task, network, *scrambles) - _of("accuracy", task, network),
            *("points", -SAME, SAME),
            graded=name != "full",
        )
        for network in networks
        for name, scrambles in (("full", ["full"]), ("levels 1 to 4", MILD + SEVERE))
    ]


def _lead_vanishes(task: str) -> list[Comparison]:
    def lead(*scrambles: str) -> Contrast:
        return _lead(task, VGG, SHALLOW, *scrambles)

    title = f"lead of {VGG} over {SHALLOW}"
    return [
        Comparison(f"{title}: none minus full", lead("none") - lead("full"), "points", BEATS),
        Comparison(
            f"{title}: levels 1, 2 minus 3, 4",
            *(lead(*MILD) - lead(*SEVERE), "points", BEATS),
            graded=True,
        ),
        *(
            Comparison(
                f"{VGG} minus {same_size} on full",
                *(_lead(task, VGG, same_size, "full"), "points", -SAME, SAME),
            )
            for same_size in (WIDE, DEEP)
        ),
        *_unaffected(task, DENSE),
    ]


def _bears_bottom_up_better(dense: str) -> Comparison:
    def tested_on(network: str, chain: str) -> Contrast:
        levels = (f"{chain}{level}" for level in range(1, 5))
        return Contrast.mean_of(Quantity("accuracy", "object", network, "none", s) for s in levels)

    own, vgg = (tested_on(network, "bu") - tested_on(network, "td") for network in (dense, VGG))
    return Comparison(f"bottom-up minus top-down: {dense} minus {VGG}", own - vgg, "points", BEATS)


def _roughly_matches(dense: str) -> Comparison:
    (ahead,) = _beats("object", THREE, [dense])
    return replace(ahead, low=-ROUGHLY, high=ROUGHLY)


def _errs_more(network: str, other: str, scramble: str = "none") -> Comparison:
    ratio = _of("error", "color", network, scramble) - _of("error", "color", other, scramble)
    return Comparison(f"error of {network} over {other} on {scramble}", ratio, "ratio", LARGER)


def _approaches_on_color() -> list[Comparison]:
    none, full = (_errs_more(VGG, SHALLOW, scramble) for scramble in ("none", "full"))
    title = "that ratio on none over that on full"
    graded = _of("error", "color", VGG, *MILD) - _of("error", "color", VGG, *SEVERE)
    return [
        none,
        Comparison(title, none.contrast - full.contrast, "ratio", LARGER),
        replace(full, low=-LARGER),  # Approaching is not overtaking.
        Comparison(f"error of {VGG}: levels 1, 2 over 3, 4", graded, "ratio", LARGER, graded=True),
    ]


def _learns_more_slowly() -> list[Comparison]:
    def loss(*scrambles: str) -> Contrast:
        return _of("loss", "object", VGG, *scrambles)

    title = f"mean training loss of {VGG}"
    return [
        Comparison(f"{title}: full over none", loss("full") - loss("none"), "ratio", LARGER),
        Comparison(
            f"{title}: levels 3, 4 over 1, 2",
            *(loss(*SEVERE) - loss(*MILD), "ratio", LARGER),
            graded=True,
        ),
    ]


def _filters(network: str) -> list[Comparison]:
    initial = _of("initial orientation", "object", network)
    none, full = (_of("orientation", "object", network, name) for name in ("none", "full"))
    title, moved = f"orientation of {network}", _of("distance", "color", network, "none", "full")
    return [
        Comparison(f"{title}: none minus initial", none - initial, "index", MORE_ORIENTED),
        Comparison(f"{title}: none minus full", none - full, "index", MORE_ORIENTED),
        Comparison(f"{title}: full minus initial", full - initial, "index", high=MORE_ORIENTED),
        Comparison(f"distance of {network}, on colour", moved, "index", high=BARELY_MOVED),
    ]


def _added_weights_grow() -> list[Comparison]:
    whole, last = (_of(kind, "object", "toeplitz") for kind in ("growth", "last growth"))
    return [
        Comparison("not pruned: final norm over initial", whole, "ratio", NOT_PRUNED),
        Comparison("grown: final norm over initial", whole, "ratio", 0),
        Comparison("still growing: final norm over the epoch before", last, "ratio", 0),
    ]


CLAIMS = [
    Claim(
        "4.1A",
        "On unscrambled objects VGG11 beats every dense network, those of its size too",
        _beats("object", VGG, DENSE),
    ),
    Claim(
        "4.1B",
        "Its lead shrinks with scrambling until the networks of its size match it at full; "
        "dense networks are unaffected",
        _lead_vanishes("object"),
    ),
    Claim(
        "4.1B-ood",
        "Trained on none, dense networks bear bottom-up scrambling better than top-down, "
        "relative to VGG11",
        [_bears_bottom_up_better(dense) for dense in DENSE],
    ),
    Claim(
        "4.1C",
        "ThreeConvNet roughly matches the dense networks",
        [_roughly_matches(dense) for dense in DENSE],
    ),
    Claim(
        "4.1.1",
        "4.1A and 4.1B hold on stylized objects, where ThreeConvNet beats the dense networks",
        [
            *_beats("stylized", VGG, DENSE),
            *_lead_vanishes("stylized"),
            *_beats("stylized", THREE, DENSE),
        ],
    ),
    Claim(
        "4.2A",
        "On textures VGG11 is slightly ahead of the shallow network, and scrambling barely matters",
        [
            replace(_beats("texture", VGG, [SHALLOW])[0], high=SLIGHTLY),
            *_unaffected("texture", CONVOLUTIONAL + DENSE),
        ],
    ),
    Claim(
        "4.2B",
        "Both convolutional networks beat the dense ones on textures; ThreeConvNet is best",
        [*_beats("texture", VGG, DENSE), *_beats("texture", THREE, (*DENSE, VGG))],
    ),
    Claim(
        "4.3A",
        "On colour the shallow network beats VGG11, which approaches it as scrambling grows",
        _approaches_on_color(),
    ),
    Claim(
        "4.3B",
        "Wide-Net has the least colour error; Deep-Net and ThreeConvNet the most",
        [
            *(_errs_more(other, WIDE) for other in (SHALLOW, VGG, DEEP, THREE)),
            *(_errs_more(worst, other) for worst in (DEEP, THREE) for other in (SHALLOW, VGG)),
        ],
    ),
    Claim(
        "B.1",
        "VGG11's training loss falls more slowly the more the images are scrambled",
        _learns_more_slowly(),
    ),
    Claim(
        "C",
        "First-layer filters are oriented on none and not on full, and barely move on colour",
        [part for network in CONVOLUTIONAL for part in _filters(network)],
    ),
    Claim(
        "D",
        "SGD does not prune added non-local weights: their norm grows",
        _added_weights_grow(),
    ),
]
