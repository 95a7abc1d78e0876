"""A verdict in plain words, which suit its kind of data."""

import math
from collections.abc import Iterable
from typing import Any

from locascope.learners import dino, mobilenet, resnet
from locascope.learners.pipelines import FILTER_BANK, KERNELS, Pipeline
from locascope.modalities.modality import Modality
from locascope.probing import rules
from locascope.probing.record import DataSummary, Record
from locascope.reporting.learners import learner_title
from locascope.reporting.score import confounders_text
from locascope.support.text import (
    METRIC_NAMES,
    listed,
    score_text,
    sentences,
    sides_text,
)
from locascope.version import __version__
from locascope.views.view import View

_SUMMARIES = {
    "global": (
        "Global: the label rests on {value} alone. Single {element}s, in any order, are nearly "
        "enough."
    ),
    "texture": "Texture: small details tell the label, wherever they are. Shuffled {pieces} of "
    "{scale} are nearly enough.",
    "positional": "Positional: the label rests on what lies where. A plain model of the raw "
    "{element}s does about as well as a convolutional one.",
    "hierarchical": "Hierarchical: the label rests on how parts are arranged. Shuffling them loses "
    "it, and a convolutional model does better than a plain one.",
    "nothing_learned": "Inconclusive: no learner did better than guessing.",
    "too_little_data": "Inconclusive: there are too few independent {sample}s to tell.",
    "too_little_time": (
        "Inconclusive: the steps so far have taken too few of the {sample}s to tell."
    ),
    "shifted": "Inconclusive: the test {sample}s differ from the training {sample}s, and what was "
    "learned does not carry over.",
    "unexplained": "Inconclusive: only the strongest learner beats guessing, so what the label "
    "rests on could not be measured.",
    "contradictory": "Inconclusive: scrambled {sample}s scored higher than whole ones, so the "
    "learners have not found what there is.",
    "unusable_images": "Inconclusive: the {sample}s as they were read hold nothing to learn from.",
    "features": "The samples are rows of features, in no order, so they have no texture or layout "
    "to measure.",
}
_NEXT_STEPS = {
    "nothing_learned": "Check the labels with `locascope inspect`.",
    "too_little_data": (
        "Add {sample}s from new groups, above all to the test split and the rare classes."
    ),
    "too_little_time": "The same command with more --minutes or --steps goes on from here.",
    "shifted": "To ask what the label rests on within training, probe that split alone.",
    "unexplained": "More {sample}s may let the other learners follow.",
    "contradictory": "Go on with more --minutes, or try another --seed.",
    "unusable_images": "Mend what the warning names, and run it again.",
    "features": "To ask what the label rests on, probe the files that the features came from.",
}
_CREDITS = {
    resnet.NAME: "He et al. 2015; Wightman et al. 2021",
    mobilenet.NAME: "Howard et al. 2019",
    dino.NAME: "Oquab et al. 2023",
    FILTER_BANK: "Coates et al. 2011",
    KERNELS: "Dempster et al. 2021",
}


def share_names(modality: Modality, tones: int) -> dict[str, str]:
    return {"color": modality.value(tones), "texture": modality.texture, "layout": modality.layout}


def title_of(pipeline: Pipeline, data: DataSummary) -> str:
    title = learner_title(pipeline, data.modality, data.tones)
    if pipeline.name in (rules.CONV[0], rules.PLAIN[0], rules.SECOND):
        return f"{pipeline.name} ({title})"
    if pipeline.name.endswith(rules.ON_CROPS):
        return f"{title} on full-resolution crops"
    if pipeline.name == "strong" and pipeline.learner == KERNELS:
        return f"more {title}"
    return f"{title} at more pixels" if pipeline.name == "larger" else title


def view_text(view: str, modality: Modality) -> str:
    level, kind = View.named(view).level, View.named(view).kind
    texts = {
        "none": "whole",
        "full": "all values shuffled",
        "fresh": f"{modality.pieces} of {level} {modality.unit}"
        if level > 1
        else f"single {modality.element}s",
        "low": f"reduced to {level} {modality.unit}",
    }
    return texts[kind]


def input_text(model: dict[str, Any], modality: Modality) -> str:
    side, enlarged = model["input_px"], model.get("enlarged_px", 0)
    if (view := View.named(model["scramble"])).kind == "fresh" and view.level > 1:
        return view_text(view.name, modality)
    if 0 < enlarged < side:
        return f"{enlarged} {modality.unit}"
    return f"{side:,} {modality.unit}" + (f", enlarged to {enlarged}" if enlarged > side else "")


def physical_sizes(scale: int | None, size: int | None, data: DataSummary) -> dict[str, Any]:
    """Give the scales in seconds or millimetres, where the files say."""
    if not data.spacing:
        return {}
    is_signal = data.modality.axes == 1
    found = {
        "scale_seconds" if is_signal else "scale_mm": scale and float(f"{scale * data.spacing:.3g}")
    }
    rate = size and float(f"{size / data.side / data.spacing:.3g}")
    return found | (
        {"sample_rate": rate} if is_signal else {"spacing_mm": rate and float(f"{1 / rate:.3g}")}
    )


def scale_text(scale: int, side: int, modality: Modality, sizes: dict[str, Any]) -> str:
    own = f"{scale} {modality.unit}"
    if seconds := sizes.get("scale_seconds"):
        own = f"{seconds:g} s" if seconds >= 1 else f"{1000 * seconds:g} ms"
    elif millimetres := sizes.get("scale_mm"):
        own = f"{millimetres:g} mm"
    return f"{own} (1/{side / scale:.0f} of the {modality.side})"


def summary(outcome: str, sufficient: list[str], scale: int | None, record: Record) -> str:
    """`outcome` is a structure, or the reason for having none."""
    data, modality = record.data, record.data.modality
    patch = (
        scale_text(scale, data.side, modality, physical_sizes(scale, None, data)) if scale else ""
    )
    text = _SUMMARIES[outcome].format(
        **vars(modality), value=modality.value(data.tones), scale=patch
    )
    if outcome in ("global", "texture") and not scale:
        pieces = modality.pieces if outcome == "texture" else f"single {modality.element}s"
        text = (
            f"{outcome.capitalize()}: nearly all that the simpler learners find is in {pieces}, in "
            f"any order. The best learner finds clearly more in whole {modality.sample}s."
        )
    if (
        outcome == "texture"
        and modality.axes == 2
        and scale
        and scale > data.side / 6
        and not record.size_needed
    ):
        text += " Patches that large can show parts of objects."
    if outcome == "texture" and "positional" in sufficient:
        text += (
            f" Position is enough too: a plain model of the raw {modality.element}s does about as "
            "well."
        )
    if outcome in rules.STRUCTURES and record.adjusted and record.adjusted.score is None:
        text += " That may describe the shortcut as much as the label."
    if outcome in rules.STRUCTURES and record.size_needed:
        text += f" It takes fine detail, which resizing to {data.side} {modality.unit} erases."
    return text


def advice(reason: str | None, evidence: dict[str, Any], record: Record) -> str:
    """Say what was measured, and nothing that was not."""
    if reason:
        return next_step(reason, record.data.modality)
    best = (
        f"The best learner is {model['model']} ({input_text(model, record.data.modality)})."
        for model in evidence["models"]
        if model["recommended"]
    )
    return sentences(*best, more_data(record, evidence["metric"]))


def next_step(reason: str, modality: Modality) -> str:
    return _NEXT_STEPS[reason].format(**vars(modality))


def more_data(record: Record, metric: str) -> str:
    if not record.gain:
        return ""
    (gain, low, high), (before, last) = record.gain, record.curve[-2:]
    amount = f"{gain:+.2f} ({low:+.2f} to {high:+.2f})"
    if metric != "r2":
        amount = f"{100 * gain:+.1f} points ({100 * low:+.1f} to {100 * high:+.1f})"
    outlook = "would probably help" if low > 0 and gain >= 0.01 else "may or may not help"
    if last.score > 0.99 or (high < 0.03 and outlook == "may or may not help"):
        outlook = "would add little"
    return (
        f"More data {outlook}: going from {before.train:,} to {last.train:,} training "
        f"{record.data.modality.sample}s changed the score by {amount}."
    )


def scramble_text(evidence: dict[str, Any]) -> str:
    if not (pairs := evidence.get("scramble")):
        return ""
    conv, dense = (
        " to ".join(score_text(evidence["metric"], score) for score in pairs[pipeline[0]])
        for pipeline in (rules.CONV, rules.PLAIN)
    )
    return (
        "When all values are shuffled, in the same way in every sample, a small convolutional "
        f"learner goes from {conv}. A plain (dense) one, which takes no notice of neighbours, goes "
        f"from {dense}."
    )


def close_call(answer: list[str], rival: list[str], modality: Modality, tones: int) -> str:
    """Name the one thing in which the likeliest other answer differs."""
    means = {
        "global": f"{modality.value(tones)} alone",
        "texture": f"{modality.texture} alone",
        "positional": f"a plain model of the raw {modality.element}s",
    }
    name = next(name for name in means if (name in answer) != (name in rival))
    return f"This is a close call: {means[name]} may {'not ' if name in answer else ''}be enough."


def partial(explained: float, record: Record) -> str:
    return (
        f"This breakdown explains only {explained:.0%} of what the best model learns. It comes "
        f"from simpler learners, which can be tested on shuffled {record.data.modality.pieces}."
    )


def method(record: Record, pipelines: Iterable[Pipeline], metric: str, seed: int) -> str:
    data, modality = record.data, record.data.modality
    split = f"on {record.test:,} test {modality.sample}s, after training on {record.train:,}"
    if record.folds > 1:
        split = f"in {record.folds}-fold cross-validation over {record.test:,} {modality.sample}s"
    learners = []
    for pipeline in (
        pipeline
        for pipeline in pipelines
        if rules.is_fair(pipeline.key) or rules.is_for_headline(pipeline.key)
    ):
        credit = _CREDITS.get(pipeline.backbone or pipeline.learner)
        title = title_of(
            Pipeline(
                pipeline.learner, pipeline.learner, pipeline.shape, backbone=pipeline.backbone
            ),
            data,
        )
        learners.append(f"{title} ({credit})" if credit else title)
    options, weights = repeating(record.step, record.precision, record.backbone), ""
    if record.adjusted and record.adjusted.score is not None:
        weights = (
            f"Scores use overlap weights (Li and Li 2019), under which the label is independent of "
            f"{confounders_text(record.adjusted.confounders)}. "
        )
    return (
        f"{modality.sample.capitalize()}s of {sides_text(data.shape[1:])} {modality.unit} were "
        f"scored by {METRIC_NAMES[metric]} {split}, with copies and groups kept on one side. "
        f"Following Deza et al. (2021), each was shown whole and as a bag of {modality.pieces}, "
        f"down to single {modality.element}s. Ridge regression with random Fourier terms was "
        f"fitted to these features: {listed(dict.fromkeys(learners), 12)}. For each view, the "
        f"learner and its penalty were chosen on training {modality.sample}s alone. Only learners "
        f"that see {modality.pieces} "
        "fairly enter the shares; the best score may rest on another, and on more samples. "
        f"{weights}"
        "Intervals are 95%, with the group as the unit. "
        f"All scores are lower bounds. This is step {record.step} of locascope "
        f"{__version__}, which `locascope probe {options} --seed {seed}` repeats, "
        "given the same data and options."
    )


def repeating(step: int, precision: str | None, backbone: str | None) -> str:
    """Return the options that repeat a probe. Only a backbone has a choice of precision."""
    return (
        f"--steps {step} --precision {precision}" if backbone and precision else f"--steps {step}"
    )


def operations_text(count: float) -> str:
    power = min(max(int(math.log10(max(count, 1)) // 3), 1), 4)
    return f"{count / 1000**power:.3g}{' kMGT'[power]}"
