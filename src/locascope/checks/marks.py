"""What tells each class, as a gallery, and an alarm for what looks added to the images."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from locascope.checks.comparing import Change, scores_of
from locascope.checks.cues import Cue, PatchEncoder, boxes_at, centres_of, crops_at, find_cues
from locascope.checks.finding import CLEAR, NOT_TESTABLE, SHOWN, Context, Finding, Fitted
from locascope.checks.ink import Ink, Strokes, find_marks, inked_matches
from locascope.evaluation.folds import assign_folds
from locascope.evaluation.statistics import fisher
from locascope.learners.backbone import Backbone, in_color
from locascope.modalities.modality import PICTURE_SIDE, usual_size
from locascope.support.pictures import Strip, strip_of, to_rgb
from locascope.views.low import resized

MARK_SHARE = 0.4  # Of the side, around a mark's best match.
LEAST_IMAGES = 40

_MOST_IMAGES, _SIDE, _INK_SIDE = 600, 128, 256
_MOST_CHANCE, _MOST_SHOWN = 0.01, 12


@dataclass(frozen=True)
class Mark:
    """All that it takes to find a mark in other images."""

    ink: Ink
    template: Tensor
    threshold: float
    encoder: PatchEncoder

    def located(self, images: Tensor, picked: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Return (N,) whether each image has it, and (N, 2) where it is likeliest."""
        patches = self.encoder(images)[0]
        weights = Strokes.of(picked, _SIDE // 8).weights(self.ink)
        matches, places = inked_matches(patches, weights, self.template)
        return matches > self.threshold, centres_of(places, patches.shape[1])

    def arrays(self) -> dict[str, np.ndarray]:
        tensors = {
            "template": self.template,
            "mean": self.encoder.mean,
            "whitening": self.encoder.whitening,
        }
        numbers = np.array(
            [bool(self.encoder.backbone), self.threshold, self.ink.tolerance, *self.ink.color]
        )
        return {name: value.numpy() for name, value in tensors.items()} | {"numbers": numbers}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], backbone: Backbone | None) -> "Mark":
        template, mean, whitening = (
            torch.from_numpy(arrays[k]) for k in ("template", "mean", "whitening")
        )
        has_backbone, threshold, tolerance, *color = arrays["numbers"].tolist()
        return cls(
            Ink(tuple(color), tolerance),
            template,
            threshold,
            PatchEncoder(backbone if has_backbone else None, _SIDE, mean, whitening),
        )


def readings(context: Context, rows: np.ndarray) -> tuple[Tensor, Tensor]:
    """Return the images in 1 or 3 channels, twice: smoothly resized, and with pixels picked."""
    dataset, extraction = context.dataset, context.extraction
    own = min(max(min(usual_size(dataset)), 16), _INK_SIDE)
    shape = context.quick.pipeline.shape if context.quick else (min(own, _SIDE),) * 2
    smooth = extraction.read(rows, shape) if extraction else dataset.read(rows, shape)
    as_color, picked = in_color(smooth[:64].float()), dataset.read(rows, (own, own), "pick")
    return tuple(  # type: ignore[return-value]
        torch.cat([as_color(few.float()).clamp(0, 255).byte() for few in images.split(32)])
        for images in (smooth, picked)
    )


def marks_among(context: Context, rows: np.ndarray) -> list[tuple[Mark, np.ndarray]]:
    """Return each mark that goes with a class, and those of the rows that have it."""
    rows = rows[_unlike(context, rows[:_MOST_IMAGES])]
    images, picked = readings(context, rows)
    encoder, labels = (
        PatchEncoder.of(context.backbone, _SIDE, images[:32]),
        context.dataset.strata[rows],
    )
    return [
        (
            Mark(ink, cue.template, cue.threshold, encoder),
            rows[cue.found & np.isin(labels, _marked_classes(cue, labels))],
        )
        for ink, cue in find_marks(encoder(images)[0], picked, labels)[:2]
    ]


def _unlike(context: Context, rows: np.ndarray) -> np.ndarray:
    """Return the places of those that copy no earlier one. Copies would confirm each other."""
    return np.sort(np.unique(context.dataset.copies.sets[rows], return_index=True)[1])


def check_marks(context: Context) -> list[Finding]:
    if context.quick is None or len(context.quick.subset) < LEAST_IMAGES:
        return [
            Finding(kind="region", outcome=NOT_TESTABLE, text="It needs a learner and 40 images.")
        ]
    subset, _ = context.quick.first(_MOST_IMAGES)
    places = _unlike(context, subset.rows)
    rows = subset.rows[places]
    labels, (images, picked) = (
        context.dataset.strata[rows],
        (x[places] for x in readings(context, subset.rows)),
    )
    encoder = PatchEncoder.of(context.backbone, _SIDE, images[:32])
    patches, unusual = encoder(images)
    marks = find_marks(patches, picked, labels)[:2]
    held = assign_folds(labels, context.units[rows], 2, np.random.default_rng(0)) == 1
    cues = [cue for _, cue in marks]
    cues += [cue for cue in find_cues(patches, unusual, labels, held) if cue.chance < _MOST_CHANCE]
    shown = list({cue.label: cue for cue in cues[::-1]}.values())[::-1]
    shown = sorted(
        [*cues[: len(marks)], *(c for c in shown if not any(c is m for _, m in marks))][
            :_MOST_SHOWN
        ],
        key=lambda c: c.label,
    )

    def strip(cue: Cue, label: int) -> Strip:
        best = np.flatnonzero(cue.found & (labels == label))
        best = best[np.argsort(-cue.matches[best], kind="stable")[:SHOWN]]
        crops = crops_at(picked[best], centres_of(cue.places[best], patches.shape[1]), 0.3).float()
        crops = resized(crops, (PICTURE_SIDE, PICTURE_SIDE)).clamp(0, 255).byte()
        return Strip(context.classes[label], strip_of(list(to_rgb(crops.numpy()))))

    findings = []
    for ink, cue in marks:
        classes = _marked_classes(cue, labels)
        change = _masked(context, context.quick, places, cue, patches)
        text = (
            "Something that looks added, such as text, a ruler or ink, is on {share}, and on "
            f"{cue.found[cue.others].mean():.0%} of the others. One learner scores "
            f"{change.text('as they are', 'with it masked in every class')}."
        )
        fields: dict[str, Any] = {
            "advice": "Remove it from the images, or mask it in all classes, and probe again.",
            "cost": change.lost,
            "details": {
                "score": change.before,
                "score_masked": change.after,
                "difference": change.interval,
            },
            "scores": dict(zip(rows.tolist(), cue.matches.tolist(), strict=True)),
            "pictures": [strip(cue, label) for label in classes[:3]],
            "arrays": Mark(ink, cue.template, cue.threshold, encoder).arrays(),
        }
        findings.append(context.flagging(rows, cue.found, classes, text, kind="region", **fields))
    text = f"Nothing that looks added goes with a class, in {len(rows):,} images."
    findings = findings or [Finding(kind="region", outcome=CLEAR, text=text)]
    described = [
        {
            "class": context.classes[cue.label],
            "share": round(float(cue.found[labels == cue.label].mean()), 4),
            "ids": context.dataset.ids[rows[cue.found & (labels == cue.label)]].tolist(),
        }
        for cue in shown
    ]
    gallery = [strip(cue, cue.label) for cue in shown]
    return [
        replace(findings[0], details=findings[0].details | {"cues": described}, gallery=gallery),
        *findings[1:],
    ]


def covered(images: Tensor, centres: np.ndarray, share: float = MARK_SHARE) -> Tensor:
    """Cover a box around each (N, 2) centre with the box's own median colour."""
    images = images.clone()
    for image, box in zip(images, boxes_at(images.shape[2:], centres, share), strict=True):
        image[:, *box] = image[:, *box].flatten(1).median(1).values[:, None, None]
    return images


def _marked_classes(cue: Cue, labels: np.ndarray) -> list[int]:
    others = cue.found[cue.others].sum(), cue.others.sum()
    hits, counts = np.bincount(labels, cue.found), np.bincount(labels)
    marked = [
        c
        for c in np.flatnonzero(hits)
        if c == cue.label or fisher(hits[c], counts[c], *others) < 0.01
    ]
    return sorted(map(int, marked), key=lambda label: -hits[label] / counts[label])


def _masked(
    context: Context, fitted: Fitted, places: np.ndarray, cue: Cue, patches: Tensor
) -> Change:
    """Unmarked images are covered too, in like places, so that the cover tells nothing."""
    assert context.extraction
    subset, extract = fitted.subset.take(places), context.extraction.extractor(fitted.pipeline)
    random = np.random.default_rng(0)
    centres = centres_of(cue.places, patches.shape[1])
    centres[~cue.found] = random.choice(centres[cue.found], (~cue.found).sum())
    images = covered(
        context.extraction.read(fitted.subset.rows[: places[-1] + 1], fitted.pipeline.shape)[
            places
        ],
        centres,
    )
    masked = torch.cat([extract(few) for few in images.split(32)])
    outputs = (subset.fit(features).outputs for features in (fitted.features[places], masked))
    return Change.of(subset, *(scores_of(subset, found) for found in outputs))
