"""Every finding in words."""

import shlex
from dataclasses import dataclass
from functools import singledispatch

from locascope.checks import findings as kinds
from locascope.checks.confounders import LEAST_MEMBERS
from locascope.data.dataset import Dataset
from locascope.evaluation.statistics import Estimate
from locascope.matching.images import MOST_SEARCHED
from locascope.modalities import MODALITIES
from locascope.modalities.modality import distinct_channels
from locascope.support.text import interval_text, listed, score_text
from locascope.variables.detectors.marks import LEAST_IMAGES
from locascope.variables.roles import LEAST_SIDE
from locascope.variables.variable import ROW_ORDER
from locascope.views.cell import place_of

_TITLES = {
    "copies": "Copies",
    "groups": "Groups",
    "marks": "Added marks",
    "background": "Frames and background",
    "rim": "Corners and edges",
    "column": "Other columns",
    "shift": "Shift",
    "metadata": "File properties",
    "color": "Overall colour and brightness",
    "labels": "Labels",
}
_LACKS = {
    "learner": "It needs a learner, and enough {samples} to train one.",
    "skill": "No learner is good enough to doubt a label.",
    "columns": "The data has no other column or folder level.",
    "ids": "No column, folder or part of the names repeats, and the rows are too few to compare.",
    "groups": "No column, folder or part of the names turned out to be a patient or the like.",
    "grouping": "Groups were turned off.",
    "test split": "The data came without a test split.",
    "samples": "There are too few independent {samples} for it to show.",
    "images": f"It needs {LEAST_IMAGES} images of {LEAST_SIDE} px or more.",
    "model's labels": "It needs labels that the model gives.",
    "training split": "The data does not say what the model was trained on.",
    "marked images": "Too few of the tested images can show whether it uses the mark.",
}
_CURES = {
    "marks": "The cure is to remove it from the images, or to mask it in all classes.",
    "frames": "The cure is to crop every class alike.",
    "background": "Masking the background is no cure, since its light stays on the subject.",
    "metadata": "Resizing and compression leave traces that a model can read.",
    "color": "That may be the task itself, or come from how the class was recorded.",
}
_DIFFERENCES = {
    "level": ("darker", "brighter"),
    "contrast": ("lower in contrast", "higher in contrast"),
    "sharpness": ("smoother", "sharper or noisier"),
    "saturation": ("less colourful", "more colourful"),
    "size": ("smaller", "larger"),
}


@dataclass(frozen=True)
class Wording:
    """The `headline` stands alone in a list of checks. The `rest` follows it in full."""

    headline: str
    rest: str = ""
    advice: str = ""

    @property
    def text(self) -> str:
        return sentences(self.headline, self.rest)


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def title_of(found: kinds.Finding, dataset: Dataset) -> str:
    return "Overall level" if found.check == "color" and dataset.axes != 2 else _TITLES[found.check]


def estimate_text(metric: str, estimate: Estimate) -> str:
    return f"{score_text(metric, estimate.value)} ({interval_text(metric, estimate.interval)})"


def _share(share: Estimate | None) -> str:
    assert share
    return f"{share.value:.0%} ({share.interval[0]:.0%} to {share.interval[1]:.0%})"


def _samples(dataset: Dataset) -> str:
    return f"{MODALITIES[dataset.axes].sample}s"


def _change(change: kinds.Change, dataset: Dataset, first: str, second: str) -> str:
    before, after = (score_text(dataset.metric, score) for score in (change.before, change.after))
    low, high = change.lost.interval
    ends = f"{100 * low:+.0f} to {100 * high:+.0f} points"
    ends = ends if dataset.classes else f"{low:+.2f} to {high:+.2f}"
    return f"{before} {first} and {after} {second} (a difference of {ends})"


@singledispatch
def wording_of(found: kinds.Finding, dataset: Dataset) -> Wording:
    raise TypeError(f"A {type(found).__name__} has no wording.")


@wording_of.register
def _not_testable(found: kinds.NotTestable, dataset: Dataset) -> Wording:
    return Wording(_LACKS[found.lacks].format(samples=_samples(dataset)))


@wording_of.register
def _copies(found: kinds.Copies, dataset: Dataset) -> Wording:
    sought = {
        1: "Exact and near copies were sought, and windows that overlap.",
        2: "Resized, recompressed, mirrored, rotated, cropped and padded ones were sought.",
        3: "Exact and near copies of whole volumes were sought.",
    }[dataset.axes]
    if dataset.axes == 2 and len(dataset) > MOST_SEARCHED:
        sought = "Among so many, only upright and mirrored whole copies are sought."
    every = f"{len(dataset):,} {_samples(dataset)}"
    if not found.sets:
        return Wording(f"None of the {every} is a copy of another.", sought)
    return Wording(
        f"{len(found.partners):,} of {every} are copies or near copies, which is too few to move "
        "the score.",
        sought,
    )


@wording_of.register
def _leak(found: kinds.Leak, dataset: Dataset) -> Wording:
    samples, rest = _samples(dataset), []
    how_many = f"{found.leaked:,} of {found.tested:,} test {samples}, or {_share(found.size)},"
    headline = f"{how_many} have a copy or near copy in training."
    if found.check == "groups":
        headline = (
            f"{how_many} share their {listed(map(repr, dataset.grouped_by))} with training "
            f"{samples}, such as {listed(found.values)}."
        )
    if found.is_hypothetical:
        headline = f"The split that was made keeps copies together. In a random one, {headline}"
    if dataset.classes and (conflicts := sum(len(own["classes"]) > 1 for own in found.sets)):
        rest.append(f"In {conflicts:,} sets of copies the labels differ.")
    if found.whole_classes:
        rest.append(f"That is every test {samples[:-1]} of {listed(found.whole_classes)}.")
    if found.change:
        change = _change(found.change, dataset, "with the leak", "without")
        rest.append(f"On such {samples}, one learner scores {change}.")
    advice = (
        "`locascope inspect DATA --leak-free --table FILE.csv` writes a split without this leak."
    )
    if found.by_model:
        scores = (
            f"{estimate_text(dataset.metric, score)} on {count:,} {name} {samples}"
            for name, (count, score) in found.by_model.items()
        )
        rest.append(f"The model scores {' and '.join(scores)}.")
        advice = "Go by the score on the clean ones."
    return Wording(headline, sentences(*rest), advice)


@wording_of.register
def _groups(found: kinds.Groups, dataset: Dataset) -> Wording:
    rows = (
        "Leaving out blocks of neighbouring rows costs no clear 5 points."
        if found.has_rows_tested
        else ""
    )
    if dataset.grouped_by:
        names = listed(map(repr, dataset.grouped_by))
        mixed = found.change and _change(
            found.change, dataset, f"on random {_samples(dataset)}", "on new groups"
        )
        claim = f"One learner would score {mixed}." if mixed else ""
        return Wording(
            f"Each group of {names} lies on one side of the split.", sentences(claim, rows)
        )
    if found.tried:
        names = listed(map(repr, found.tried))
        return Wording(f"Keeping each value of {names} on one side costs no clear 5 points.", rows)
    return Wording(
        rows, "No column or name has ids, so one person's rows far apart would not show."
    )


@wording_of.register
def _row_order(found: kinds.RowOrder, dataset: Dataset) -> Wording:
    change = _change(found.change, dataset, "on rows left out at random", "on blocks of rows")
    return Wording(
        f"Neighbouring rows are alike: one learner scores {change}.",
        "They may be pieces of one recording, or come from one person or one day.",
        f"Say which belong together with --group. If you cannot, --group {shlex.quote(ROW_ORDER)} "
        "tests in blocks, which may still be too high.",
    )


@wording_of.register
def _no_confounder(found: kinds.NoConfounder, dataset: Dataset) -> Wording:
    headline = {
        "marks": f"Nothing that looks added goes with a class, in {found.searched or 0:,} images.",
        "background": "No frame or plain background tells the class.",
        "column": f"No other column tells the label: {listed(found.names)}.",
        "metadata": f"The files' {listed(found.names, 8)} do not tell the class.",
        "color": f"No class stands out by its {_level(dataset)} alone.",
    }[found.check]
    least = max(found.detectable, {"marks": 0.2, "color": 0.25}.get(found.check, 0))
    what = "A sharp mark of one colour" if found.check == "marks" else "Anything of the kind"
    return Wording(headline, f"{what} on {least:.0%} of one class alone would probably have shown.")


def _level(dataset: Dataset) -> str:
    if dataset.axes == 1:
        return "level"
    return "overall colour" if distinct_channels(dataset.thumbnails) > 1 else "brightness"


@wording_of.register
def _confounder(found: kinds.Confounder, dataset: Dataset) -> Wording:
    samples, name, rest = _samples(dataset), found.names[0], ""
    alone = (
        f"{found.accuracy.value:.0%} balanced accuracy, where guessing gives "
        f"{1 / len(set(dataset.strata.tolist())):.0%}"
    )
    alone += "" if dataset.classes else ", over the fifths of the target"
    whose = f"{_share(found.size)} of the {samples} of {listed(found.classes)}"
    others = f", and {found.elsewhere:.0%} of the others" if found.elsewhere else ""
    source = "column" if found.check == "column" else found.option
    headline = {
        "column": f"{name!r} alone gives {alone}.",
        "marks": f"Something that looks added, such as text or a ruler, is on {whose}{others}.",
        "frames": f"A frame, bars or filled corners surround {whose}{others}.",
        "background": f"The background tells the class: the corners alone give {alone}.",
        "metadata": f"The files' {listed(found.names, 6)} can tell the class without a "
        f"{MODALITIES[dataset.axes].element} being seen, for {whose}.",
        "color": f"The {_level(dataset)} alone points to the class for {whose}.",
    }[source]
    if source in ("metadata", "color"):
        rest = f"That alone gives {alone}."
    option = f"--adjust-for {shlex.quote(found.option)}"
    if found.treatment == "restatement":
        return Wording(
            f"{name!r} looks like the label in other words: a code, a finer or coarser class, or a "
            "second opinion.",
            f"It alone gives {alone}, and no score was adjusted for it.",
            f"If it says where or how the {samples} were taken, it is a shortcut: say {option}.",
        )
    advice = {
        "adjusted": "Go by the adjusted score, which allows for it.",
        "inseparable": f"Too few {samples} go against it to say what the score is without it.",
        "ignored": f"No score was adjusted for it. If it will not hold in use, say {option}.",
    }[found.treatment]
    return Wording(headline, rest, sentences(_CURES.get(source), advice))


@wording_of.register
def _weak_value(found: kinds.WeakValue, dataset: Dataset) -> Wording:
    parts, name, advice = [], found.column, "Report the score for each value."
    if found.left_out:
        change = _change(found.left_out, dataset, "as it is", "with each value left out in turn")
        parts.append(
            f"What is learned does not carry over to a new {name!r}: one learner scores {change}."
        )
        advice = (
            f"If the model will meet new values of {name!r}, test on those: --group "
            f"{shlex.quote(name)} keeps each on one side."
        )
    if worst := found.worst:
        score = estimate_text(dataset.metric, Estimate(worst["score"], worst["interval"]))
        parts.append(
            f"The score is {score} where {name!r} is {worst['value']!r}, clearly less than "
            f"elsewhere."
        )
    return Wording(parts[0], sentences(*parts[1:]), advice)


@wording_of.register
def _even_scores(found: kinds.EvenScores, dataset: Dataset) -> Wording:
    rest = f"Only values with {LEAST_MEMBERS} tested {_samples(dataset)} were compared."
    return Wording(f"No value of {listed(found.columns)} scores a clear 10 points less.", rest)


@wording_of.register
def _no_shift(found: kinds.NoShift, dataset: Dataset) -> Wording:
    if found.area is None:
        rest = f"The {_samples(dataset)} themselves were not compared, which needs a learner."
        return Wording("The classes have like shares in both splits.", rest)
    return Wording(
        f"Test and training {_samples(dataset)} are alike.",
        f"A difference that tells them apart {found.area:.0%} of the time would have shown.",
    )


@wording_of.register
def _class_shift(found: kinds.ClassShift, dataset: Dataset) -> Wording:
    shares = listed(
        f"{name} is {train:.0%} of training and {test:.0%} of testing"
        for name, (train, test) in zip(found.classes, found.shares, strict=True)
    )
    advice = "Plain accuracy will mislead. Balanced accuracy, which the probe uses, does not."
    return Wording(f"The classes have other shares in the test split: {shares}.", advice=advice)


@wording_of.register
def _value_shift(found: kinds.ValueShift, dataset: Dataset) -> Wording:
    assert found.size
    samples, rest = _samples(dataset), ""
    words = _DIFFERENCES | ({"level": ("lower", "higher")} if dataset.axes == 1 else {})
    how = listed(words[name][is_higher] for name, is_higher in found.measures)
    if found.scores:
        within, across = (estimate_text(dataset.metric, score) for score in found.scores)
        rest = f"The score is {within} within training, and {across} on the test {samples}."
    return Wording(
        f"Test {samples} can be told from training {samples} {found.size.value:.0%} of the time"
        + (f": they are {how}." if how else "."),
        rest,
        f"If the test {samples} are like those that the model will meet, train on such {samples} "
        f"too.",
    )


@wording_of.register
def _labels(found: kinds.Labels, dataset: Dataset) -> Wording:
    conflicts = f"{found.conflicts:,} pairs of copies have two labels." if found.conflicts else ""
    advice = "`files.csv` ranks them by `doubt`. Look at the first, and mend the labels."
    advice = advice if found.is_found else ""
    if not found.doubts:
        return Wording(conflicts, advice=advice)
    share = f", or {_share(found.size)}," if found.size and found.size.value >= 0.01 else ""
    few = (
        ", which the learner's own mistakes can explain"
        if found.doubtful and not found.is_many
        else ""
    )
    unseen = len(dataset) - len(found.doubts)
    doubtful = (
        f"{found.doubtful:,} of {len(found.doubts):,} {_samples(dataset)}{share} look clearly "
        f"unlike their label{few}."
    )
    skipped = f"The other {unseen:,} were not checked." if unseen else ""
    if conflicts and not found.is_many:
        return Wording(conflicts, sentences(doubtful, skipped), advice)
    return Wording(doubtful, sentences(skipped, conflicts), advice)


@wording_of.register
def _mark_use(found: kinds.MarkUse, dataset: Dataset) -> Wording:
    names = {"masked": "Masking it", "pasted": "Pasting it on other classes"}
    effects = (
        f"{names[name]} changes {_share(own.changed)} of {own.count} answers, against "
        f"{own.control:.0%} for another part of the image."
        for name, own in found.interventions.items()
    )
    return Wording(
        f"The model {'uses' if found.is_found else 'was not seen to use'} something that looks "
        f"added to images of {listed(found.classes)}.",
        sentences(*effects),
        "Remove it from the images, or mask it in all classes, and train again."
        if found.is_found
        else "",
    )


@wording_of.register
def _rim_use(found: kinds.RimUse, dataset: Dataset) -> Wording:
    if found.cell is None:
        rest = f"Each of 16 cells was covered in turn, in {found.tried} images that it gets right."
        return Wording("It needs no part of the rim more than the middle.", rest)
    return Wording(
        f"The model depends on {place_of([found.cell])}: covering it spoils {_share(found.size)} "
        f"of its right answers for {listed(found.classes)}, more than covering any part of the "
        "middle.",
        advice="Look there for a stamp or a label. Remove it from the images, and train again.",
    )
