"""A verdict in plain words."""

from typing import Any

from locascope.findings.bootstrap import Evidence
from locascope.probing.plan import Budget
from locascope.probing.rules import CONV, CONV_SCRAMBLED, DENSE

SHARE_NAMES = {"color": "colour", "texture": "texture", "layout": "layout"}
METRIC_NAMES = {"balanced_accuracy": "balanced accuracy", "r2": "R²"}

_SUMMARIES = {
    "global": "Global: the label rests on colour. The histogram of pixel values is nearly enough.",
    "texture": "Texture: patches of {scale} pixels, in any order, are nearly enough.",
    "positional": "Positional: it matters where things are, but a dense network does about as well "
    "as a convolutional one.",
    "hierarchical": "Hierarchical: the arrangement of parts matters, and convolution helps.",
    "nothing_learned": "Inconclusive: no network learned more than guessing does.",
    "too_little_data": "Inconclusive: there are too few images to tell.",
    "too_little_time": "Inconclusive: the time was too short to tell.",
}
_ADVICE = {
    "global": "Try a colour histogram with a linear model or boosted trees first. A deep network "
    "should have to beat that.",
    "texture": "Try a shallow convolutional network with global pooling and a receptive field of "
    "about {scale} pixels. Small crops should lose little.",
    "positional": "Try a dense network or a small convolutional one that keeps position. Avoid "
    "global pooling, and large shifts as augmentation.",
    "hierarchical": "Try a deep convolutional network, such as a ResNet, whose receptive field "
    "covers the image.",
    "nothing_learned": "Check the labels with `locascope inspect`. If the signal is fine detail, "
    "try a larger --size or --fit crop. It may also be beyond small networks.",
    "too_little_data": "Add images, above all to the test split and to the rare classes.",
    "too_little_time": "Run it again with more --minutes, or with a smaller --size.",
}


def score_text(metric: str, score: float) -> str:
    return f"{score:.2f}" if metric == "r2" else f"{score:.1%}"


def summary(outcome: str, scale: int | None) -> str:
    """`outcome` is a structure, or the reason for having none."""
    return _SUMMARIES[outcome].format(scale=scale)


def advice(outcome: str, scale: int | None, evidence: Evidence) -> str:
    conv, scrambled, dense, baseline = (
        score_text(evidence.metric, round(evidence.score(skill), 4))
        for skill in (*(evidence.skills[arm] for arm in (CONV, CONV_SCRAMBLED, DENSE)), 0)
    )
    return (
        f"{_ADVICE[outcome].format(scale=scale)} A small convolutional network reached "
        f"{conv} {METRIC_NAMES[evidence.metric]}, and {scrambled} once a fixed scramble took "
        f"locality away. A dense one reached {dense}, and guessing gives {baseline}."
    )


def color_warning(share: float) -> str:
    return (
        f"Colour alone gives {share:.0%} of what was learned. That is often a shortcut in the "
        "data, such as lighting, staining, season or camera. Check that it will hold where the "
        "model is used."
    )


def close_call(structure: str, rival: str, confidence: float) -> str:
    return (
        f"This is a close call: {confidence:.0%} of resamplings say {structure}, and most of the "
        f"others say {rival}. Go by the shares."
    )


def method(budget: Budget, data: dict[str, Any], metric: str) -> str:
    _, height, width = data["shape"]
    return (
        f"Measured at {height}x{width} pixels by {METRIC_NAMES[metric]} on {budget.test:,} test "
        f"images, with small networks trained on {budget.train:,} images for {budget.epochs} "
        f"epochs, {budget.seeds} seeds each, without augmentation. Their scores are lower bounds: "
        "a larger network, longer training or a higher resolution may find more."
    )
