"""Every finding in words."""

import shlex
from dataclasses import dataclass
from functools import singledispatch

from locascope.checks import findings as kinds
from locascope.data.dataset import Dataset
from locascope.data.paths import column_text
from locascope.evaluation.adjusted import MIN_MEMBERS
from locascope.evaluation.statistics import Estimate
from locascope.modalities import MODALITIES
from locascope.modalities.modality import distinct_channels
from locascope.reporting.learners import a_learner
from locascope.support.text import counted, interval_text, joined, listed, score_text, sentences
from locascope.variables.detectors.marks import LEAST_IMAGES
from locascope.variables.roles import LEAST_SIDE
from locascope.views.cell import place_of

_TITLES = {
    "copies": "Copies",
    "groups": "Groups",
    "marks": "Added marks",
    "background": "Frames and background",
    "rim": "Corners and edges",
    "column": "Other columns",
    "shift": "Test unlike training",
    "metadata": "File properties",
    "color": "Overall colour and brightness",
    "labels": "Labels",
    "tags": "Tags that go together",
    "text": "Your phrases",
}
_LACKS = {
    "learner": "No learner was trained, since that was not asked for or the {samples} are too few.",
    "skill": "No learner does well enough on this data to doubt a label.",
    "columns": "The data has no other column or folder level.",
    "ids": "Nothing says which {samples} come from one person, video or the like.",
    "groups": "No column, folder or part of the names turned out to be a patient or the like.",
    "grouping": "Groups were turned off.",
    "test split": "The data came without a test split.",
    "samples": "There are too few independent {samples} for it to show.",
    "images": f"It needs at least {LEAST_IMAGES} images of {LEAST_SIDE} px or more.",
    "model's labels": "The model's classes are not the data's, so it cannot be scored.",
    "training split": "The data does not say what the model was trained on.",
    "marked images": "Too few of the tested images can show whether the model uses the mark.",
}
_CURES = {
    "marks": "If you can, remove it from the images, or cover that place in all classes.",
    "frames": "If you can, crop every class alike.",
    "background": "Masking the background does not help, since its light stays on the subject.",
    "metadata": "Converting the files does not help, since a model can see the traces.",
    "color": "That may be what the class looks like, or come from how it was recorded.",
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


def title_of(found: kinds.Finding, dataset: Dataset) -> str:
    return "Overall level" if found.check == "color" and dataset.axes != 2 else _TITLES[found.check]


def estimate_text(metric: str, estimate: Estimate) -> str:
    return f"{score_text(metric, estimate.value)} ({interval_text(metric, estimate.interval)})"


def _share(share: Estimate | None) -> str:
    assert share
    return f"{share.value:.0%} ({share.interval[0]:.0%} to {share.interval[1]:.0%})"


def _samples(dataset: Dataset) -> str:
    return f"{MODALITIES[dataset.kind].sample}s"


def _change(change: kinds.Change, dataset: Dataset, first: str, second: str) -> str:
    before, after = (score_text(dataset.metric, score) for score in (change.before, change.after))
    return f"{a_learner(change.learner, dataset)} scores {before} {first} and {after} {second}"


@singledispatch
def wording_of(found: kinds.Finding, dataset: Dataset) -> Wording:
    raise TypeError(f"A {type(found).__name__} has no wording.")


@wording_of.register
def _not_testable(found: kinds.NotTestable, dataset: Dataset) -> Wording:
    return Wording(_LACKS[found.lacks].format(samples=_samples(dataset)))


@wording_of.register
def _copies(found: kinds.Copies, dataset: Dataset) -> Wording:
    sought = {
        1: "The search covers exact and near copies, and windows that overlap.",
        2: "The search covers resized, recompressed, mirrored, rotated, cropped and padded copies.",
        3: "The search covers exact and near copies of whole volumes.",
    }[dataset.axes]
    every = f"{len(dataset):,} {_samples(dataset)}"
    if not found.sets:
        return Wording(f"None of the {every} is a copy of another.", sought)
    return Wording(
        f"{len(found.partners):,} of {every} are copies or near copies, but hardly any test "
        f"{_samples(dataset)[:-1]} has one in training.",
        sought,
    )


@wording_of.register
def _leak(found: kinds.Leak, dataset: Dataset) -> Wording:
    samples, rest = _samples(dataset), []
    how_many = f"{found.leaked:,} of {found.tested:,} test {samples}"
    how_many += f" ({found.leaked / found.tested:.0%})"
    headline = f"{how_many} have a copy or near copy in training."
    if found.check == "groups":
        headline = (
            f"{how_many} share {listed(map(column_text, dataset.grouped_by))} with training "
            f"{samples}, such as {listed(found.values)}."
        )
    advice = (
        "For a split without this leak, run locascope inspect with --leak-free --table split.csv."
    )
    if found.is_hypothetical:
        headline = (
            f"{len(found.partners):,} {samples} have a copy or near copy. In a random split, "
            f"{found.leaked / found.tested:.0%} of the test {samples} would have one in training."
        )
        advice = "The split in files.csv keeps copies together. Use it for models of your own."
    if dataset.classes and (conflicts := sum(len(own["classes"]) > 1 for own in found.sets)):
        rest.append(f"In {counted(conflicts, 'set')} of copies the labels differ.")
    if found.whole_classes:
        headline += f" This concerns every test {samples[:-1]} of {listed(found.whole_classes)}."
    if found.change and found.change.is_clear:
        change = _change(found.change, dataset, "with the leak", "without")
        rest.append(f"On such {samples}, {change}.")
    elif found.change:
        rest.append("Whether that raises the score could not be shown.")
    if found.by_model:
        scores = (
            f"{estimate_text(dataset.metric, score)} on {count:,} {name} {samples}"
            for name, (count, score) in found.by_model.items()
        )
        rest.append(f"The model scores {' and '.join(scores)}.")
        advice = "The score above is on the clean ones."
    return Wording(headline, sentences(*rest), advice)


@wording_of.register
def _groups(found: kinds.Groups, dataset: Dataset) -> Wording:
    if not dataset.grouped_by:
        names = listed(map(column_text, found.tried))
        return Wording(f"The score holds on new values of {names}, so no group is needed.")
    names = listed(map(column_text, dataset.grouped_by))
    return Wording(
        f"{_samples(dataset).capitalize()} that share {names} are kept on one side of the split.",
        _at_random(found.change, dataset, "on new groups"),
    )


def _at_random(change: kinds.Change | None, dataset: Dataset, apart: str) -> str:
    if not (change and change.is_clear):
        return ""
    return f"That matters: {_change(change, dataset, 'in a random split', apart)}."


@wording_of.register
def _row_order(found: kinds.RowOrder, dataset: Dataset) -> Wording:
    has_names = not any(name.endswith("]") for name in dataset.ids[:1])
    which = "Files with neighbouring names" if has_names else "Neighbouring rows"
    return Wording(
        f"{which} look alike, so a random split would claim too much.",
        sentences(
            "They may be pieces of one recording, or come from one person or one day. Long "
            "stretches of them were kept together.",
            _at_random(found.change, dataset, "on new stretches"),
        ),
        "Say which belong together with --group.",
    )


@wording_of.register
def _no_confounder(found: kinds.NoConfounder, dataset: Dataset) -> Wording:
    headline = {
        "marks": f"No text, ruler or stamp goes with a class, in {found.searched or 0:,} images.",
        "background": "No frame or plain background tells the class.",
        "column": f"No other column tells the label: {listed(found.names)}.",
        "metadata": "The files' size, format and other properties do not tell the class.",
        "text": f"No class clearly goes with {listed(map(column_text, found.names))}.",
        "color": f"No class stands out by its {_level(dataset)} alone.",
    }[found.check]
    if found.check == "color":  # How often it is found depends on its strength, not its share.
        return Wording(headline, "A shift within the samples' own range can be missed.")
    least = max(found.detectable, 0.2 if found.check == "marks" else 0)
    what = "A sharp mark of one colour" if found.check == "marks" else "Such a shortcut"
    return Wording(
        headline, f"{what} would probably have been found if {least:.0%} of one class had it."
    )


def _level(dataset: Dataset) -> str:
    if dataset.axes == 1:
        return "level"
    return "overall colour" if distinct_channels(dataset.thumbnails) > 1 else "brightness"


@wording_of.register
def _confounder(found: kinds.Confounder, dataset: Dataset) -> Wording:
    samples, name, rest = _samples(dataset), found.names[0], ""
    alone = (
        f"{found.accuracy.value:.0%} balanced accuracy, where guessing gives {found.guessing:.0%}"
    )
    alone += "" if dataset.classes else ", over the fifths of the target"
    assert found.size
    whose = f"{found.size.value:.0%} of the {samples} of {listed(found.classes)}"
    others = f", and {found.elsewhere:.0%} of the others" if found.elsewhere >= 0.005 else ""
    told = "the class" if dataset.classes else "the target"
    if dataset.target.kind == "tags":
        told = f"the tag {found.classes[-1].removeprefix('not ')}"
    source = found.check if found.check in ("column", "text") else found.option
    headline = {
        "column": f"{told[0].upper()}{told[1:]} can be told from {column_text(name)} alone: that "
        f"gives {alone}.",
        "marks": f"Something that looks added, such as text or a ruler, is on {whose}{others}.",
        "text": f"The phrase {column_text(name)} describes {whose}{others}.",
        "frames": f"A frame, bars or filled corners surround {whose}{others}.",
        "background": f"The background tells {told}: the corners alone give {alone}.",
        "metadata": f"The files' {joined(found.names)} can tell {told} without a "
        f"{MODALITIES[dataset.kind].element} being seen.",
        "color": f"The {_level(dataset)} alone tells the class of {whose}.",
    }[source]
    if source in ("metadata", "color"):
        rest = f"That alone gives {alone}."
    if source == "metadata":
        rest += f" It holds for {whose}."
    option = f"--adjust-for {shlex.quote(found.option)}"
    if found.treatment == "restatement":
        return Wording(
            f"{name!r} looks like the label in other words: a code, a finer or coarser class, or a "
            "second opinion.",
            f"It alone gives {alone}, and no score was adjusted for it.",
            f"If it says where or how the {samples} were taken, it is a shortcut: add {option}.",
        )
    advice = {
        "adjusted": "The score is measured without its help.",
        "inseparable": f"Too few {samples} are exceptions to say what the score is without it.",
        "ignored": f"No score was adjusted for it. If new data will differ in this, add {option}.",
    }[found.treatment]
    return Wording(headline, rest, sentences(_CURES.get(source), advice))


@wording_of.register
def _weak_value(found: kinds.WeakValue, dataset: Dataset) -> Wording:
    parts, name, advice = [], found.column, "Report the score for each value."
    if found.left_out:
        change = _change(found.left_out, dataset, "as it is", "with each value left out in turn")
        parts.append(f"What is learned does not carry over to a new {name!r}: {change}.")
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
def _through_tag(found: kinds.ThroughTag, dataset: Dataset) -> Wording:
    if not found.size:
        rest = f"{counted(found.pairs, 'pair')} go together, and occur apart often enough to test."
        return Wording("No tag was seen to be found through another.", rest)
    tag, samples = found.classes[0], _samples(dataset)
    return Wording(
        f"The tag {tag} is partly found through {found.other}: its average precision is "
        f"{found.usual:.1%}, but {estimate_text(dataset.metric, found.size)} where {found.other} "
        "is absent.",
        f"{found.share:.0%} of the {samples} with {tag} have {found.other} too. Both scores are "
        f"for {tag} at its usual share.",
        f"If {tag} must be found without {found.other}, collect more such {samples}.",
    )


@wording_of.register
def _even_scores(found: kinds.EvenScores, dataset: Dataset) -> Wording:
    rest = f"Only values with {MIN_MEMBERS} tested {_samples(dataset)} were compared."
    return Wording(f"The model does about as well on every value of {listed(found.columns)}.", rest)


@wording_of.register
def _no_shift(found: kinds.NoShift, dataset: Dataset) -> Wording:
    if found.area is None:
        rest = f"The {_samples(dataset)} themselves were not compared, which needs a learner."
        return Wording("Each class has about the same share of both splits.", rest)
    return Wording(
        f"Test and training {_samples(dataset)} are alike.",
        f"It would have been reported if a learner could tell them apart {found.area:.0%} of the "
        "time or more.",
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
def _labels(found: kinds.DoubtfulLabels, dataset: Dataset) -> Wording:
    samples, conflicts = _samples(dataset), ""
    if found.conflicting:
        conflicts = f"{len(found.conflicting):,} {samples} have a copy with another label."
    advice = "The report lists the files to relabel or drop." if found.is_found else ""
    if not found.doubts:
        return Wording(conflicts, advice=advice)
    count, checked = len(found.doubtful), f"{len(found.doubts):,} {samples}"
    learner, unseen = a_learner(found.learner, dataset), len(dataset) - len(found.doubts)
    skipped = f"The other {unseen:,} were not checked." if unseen else ""
    if found.failing:
        skipped = sentences(
            skipped,
            f"No label is doubted among {found.failing:,} on which the learner itself fails, such "
            "as exceptions to a shortcut or a test split that is unlike training.",
        )
    if found.is_many:
        headline = f"{count:,} of {checked} look clearly unlike their label, to {learner}."
        return Wording(headline, sentences(skipped, conflicts), advice)
    few = f"None of {checked} looks clearly unlike its label, to {learner}."
    if count:
        few = (
            f"Of {checked}, {learner} doubts the label of {count:,}, which is no more than its "
            "own mistakes would explain."
        )
    if conflicts:
        return Wording(conflicts, sentences(few, skipped), advice)
    return Wording(few, skipped)


@wording_of.register
def _mark_use(found: kinds.MarkUse, dataset: Dataset) -> Wording:
    names = {"masked": "Masking it", "pasted": "Pasting it on other classes"}
    effects = (
        f"{names[name]} changes {_share(own.changed)} of {own.count} answers, against "
        f"{own.control:.0%} if the same is done with another part of the image."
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
        return Wording("The model needs no corner or edge more than the middle.", rest)
    return Wording(
        f"The model depends on {place_of([found.cell])}: covering it spoils {_share(found.size)} "
        f"of its right answers for {listed(found.classes)}, more than covering any part of the "
        "middle.",
        advice="Look there for a stamp or a label. Remove it from the images, and train again.",
    )
