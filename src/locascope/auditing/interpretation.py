"""How a model is to be read: its normalisation, and what its outputs say.

What it does not state is settled on samples that are then not scored.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from locascope.auditing.inputs import BLOCK, Inputs, Scaling
from locascope.auditing.models.model import AuditedModel
from locascope.data.dataset import Dataset
from locascope.data.labels import is_number
from locascope.data.target import Tags
from locascope.evaluation.statistics import sign_test
from locascope.support.errors import InputError

_CHANCE, _LEAST_GAIN, _PLAINLY_RIGHT = 0.05, 0.05, 0.95


@dataclass(frozen=True, kw_only=True)
class Interpretation:
    """`metric` is `accuracy`, `agreement`, `mean_average_precision` or `r2`.

    Attributes:
        is_by_name: the `order` comes from the names of its classes, and so is certain.
        order: the output that stands for each class.
        threshold: what a single output exceeds for the second of two classes, or for a tag.
        line: the slope and the intercept that bring each number into its target's units.
    """

    metric: str
    scaling: Scaling
    remark: str
    order: Sequence[int] = ()
    is_by_name: bool = False
    threshold: float = 0
    line: tuple[np.ndarray, np.ndarray] | None = field(default=None, compare=False)

    def answers(self, outputs: np.ndarray) -> np.ndarray:
        """Turn (N, K) outputs into the (N,) that win, or into (N, K) for targets and tags."""
        if self.metric == Tags.metric:
            return outputs[:, self.order] - self.threshold + 0.5  # A tag is given above a half.
        if self.metric == "r2":
            return (
                outputs.astype(float)
                if self.line is None
                else outputs * self.line[0] + self.line[1]
            )
        if outputs.shape[1] > 1:
            return outputs.argmax(1)
        return (
            outputs[:, 0] > self.threshold if outputs.dtype.kind == "f" else outputs[:, 0]
        ).astype(int)

    def truth(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        """Return the right answers, in the same form. Agreement has none."""
        if self.metric == "r2":
            return numbers_of(dataset)[rows]
        labels = dataset.labels[rows]
        return labels if self.metric == Tags.metric else np.asarray(self.order)[labels]

    def encoded(self, dataset: Dataset, rows: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Return the answers for these rows as (rows, K) outputs for the data's own target."""
        if self.metric != "accuracy":
            return answers
        outputs = 1.0 * (answers[:, None] == np.asarray(self.order))
        # An answer that is none of the classes must not pass for the first of them.
        outputs[np.arange(len(rows)), dataset.first_labels[rows]] -= 0.5
        return outputs


def numbers_of(dataset: Dataset) -> np.ndarray:
    """Return (N, K) targets, also where whole numbers were taken for classes."""
    if dataset.classes:
        return np.array(dataset.classes, float)[dataset.labels][:, None]
    return dataset.labels.astype(float)


def settle(
    model: AuditedModel,
    inputs: Inputs,
    scalings: list[Scaling],
    rows: np.ndarray,
    metric: str | None,
) -> tuple[Interpretation, bool]:
    """Return the likeliest reading unless another is clearly better, and whether one was."""
    dataset, options = inputs.dataset, list[tuple[Interpretation, np.ndarray]]()
    blocks = np.split(rows, range(BLOCK, len(rows), BLOCK))
    for scaling in scalings:
        outputs = model.outputs(scaling(inputs.read(blocks[0])))
        usual = _usual_readings(model, dataset, outputs, scaling, metric)
        is_stated = len(scalings) == 1 and usual[0].is_by_name
        if usual[0].metric == "agreement" or is_stated:
            return usual[0], False
        more = (model.outputs(scaling(inputs.read(block))) for block in blocks[1:])
        outputs = np.concatenate([outputs, *more])
        options += [(own, _hits(own, own.answers(outputs), dataset, rows)) for own in usual]
        options += _fitted_readings(usual[0], outputs, dataset, rows)
        if options[0][1].mean() >= _PLAINLY_RIGHT:
            break
    (first, usual_hits), (best, hits) = options[0], max(options, key=lambda o: o[1].mean().round(2))
    wins, losses = int((hits > usual_hits).sum()), int((hits < usual_hits).sum())
    guessing = 0 if best.metric == "r2" else 1 / len(dataset.classes)
    if (
        hits.mean() < max(usual_hits.mean() + _LEAST_GAIN, guessing + 0.2 * (1 - guessing))
        or sign_test(wins, losses) > _CHANCE
    ):
        return first, False
    options_named = ["--mean and --std"] * (best.scaling != first.scaling)
    options_named += ["--class-names"] * (list(best.order) != list(first.order))
    evidence = (
        f" This reading was chosen on {len(rows)} samples that are not scored, where it had "
        f"{hits.mean():.2f} against {usual_hits.mean():.2f} for the usual one."
    )
    hint = f" To state it, give {' and '.join(options_named)}." * bool(options_named)
    return replace(best, remark=best.remark + evidence + hint), True


def _usual_readings(
    model: AuditedModel, dataset: Dataset, outputs: np.ndarray, scaling: Scaling, metric: str | None
) -> list[Interpretation]:
    classes, width, is_float = dataset.classes, outputs.shape[1], outputs.dtype.kind == "f"
    has_tags, targets = dataset.target.kind == "tags", len(dataset.targets)
    targets = targets or (len(classes) > 2 and not has_tags and all(map(is_number, classes)))
    if width == targets and (is_float or not classes) and metric is None:
        return [
            Interpretation(
                metric="r2", scaling=scaling, remark="Its outputs were taken as the targets."
            )
        ]
    count = (
        width if width > 1 or has_tags else 2 if is_float else max(len(classes), outputs.max() + 1)
    )
    is_probability = (width == 1 or has_tags) and outputs.min() >= 0 and outputs.max() <= 1
    if len(model.known_classes or ()) != count:
        model = replace(model, known_classes=None)
    orders = _orders(model, classes, count, is_asked=metric == "accuracy")
    if metric == "accuracy" and not orders:
        raise InputError(
            f"The labels are not among the {count} classes of {model.name}, so there is no "
            "accuracy. Name its outputs with --class-names, or leave --metric out."
        )
    why = "As asked," if metric else "The labels are not the model's classes, so"
    remark = f"{why} it is compared with its own answer on the unchanged sample."
    own = Interpretation(
        metric="agreement", scaling=scaling, remark=remark, threshold=is_probability / 2
    )
    if metric == "agreement" or not orders:
        return [own]
    own = replace(own, is_by_name=model.outputs_for(classes) is not None)
    scored = Tags.metric if has_tags else "accuracy"
    return [replace(own, metric=scored, remark=how, order=order) for how, order in orders.items()]


def _orders(
    model: AuditedModel, classes: list[str], outputs: int, *, is_asked: bool
) -> dict[str, list[int]]:
    """Return the usual outputs for the classes, each under the sentence that explains it."""
    if not classes:
        return {}
    if (matched := model.outputs_for(classes)) is not None:
        return {"Its classes were matched to the labels by name.": matched}
    orders, fits = {}, len(classes) == outputs
    if all(name.isdecimal() and int(name) < outputs for name in classes) and (is_asked or fits):
        orders["The labels were taken as the numbers of its outputs."] = list(map(int, classes))
    if fits and (is_asked or orders or model.known_classes is None):
        orders["Its outputs were taken as the classes, in order."] = list(range(outputs))
        as_text = (
            "Its outputs were taken as the classes in alphabetical order, as ImageFolder has them."
        )
        orders[as_text] = np.argsort(np.argsort(classes)).tolist()
    return orders


def _hits(
    reading: Interpretation, answers: np.ndarray, dataset: Dataset, rows: np.ndarray
) -> np.ndarray:
    """Return (N,) numbers whose mean is the score."""
    truth = reading.truth(dataset, rows)
    if reading.metric == Tags.metric:  # Each sample's F1, which stands in for the score.
        given = dataset.target.decided(answers)
        return 1 - (given != truth).sum(1) / (given.sum(1) + truth.sum(1)).clip(min=1)
    if reading.metric != "r2":
        return (answers == truth).astype(float)
    return 1 - (np.square(answers - truth) / numbers_of(dataset).var(0).clip(min=1e-12)).mean(1)


def _fitted_readings(
    usual: Interpretation, outputs: np.ndarray, dataset: Dataset, rows: np.ndarray
) -> Iterator[tuple[Interpretation, np.ndarray]]:
    """Yield the best order or units of all. Each half of the rows scores what the other chose."""
    answers, halves = usual.answers(outputs), np.arange(len(rows)) % 2 == 0
    # A model that is of any use as it stands has its targets' units.
    is_useful = usual.metric == "r2" and _hits(usual, answers, dataset, rows).mean() > 0
    if usual.is_by_name or is_useful or len(rows) < 4 or usual.metric == Tags.metric:
        return

    def fitted_on(part: np.ndarray) -> Interpretation:
        if usual.metric == "r2":
            said, truth = answers[part], usual.truth(dataset, rows[part])
            slope = ((said - said.mean(0)) * truth).mean(0) / said.var(0).clip(min=1e-12)
            remark = (
                "Its outputs were rescaled to the targets' units, as if it had learned them "
                "standardised."
            )
            return replace(usual, remark=remark, line=(slope, truth.mean(0) - slope * said.mean(0)))
        from scipy.optimize import linear_sum_assignment

        counts = np.zeros((len(dataset.classes), max(*usual.order, answers.max()) + 1))
        np.add.at(counts, (dataset.labels[rows[part]], answers[part]), 1)
        counts[range(len(counts)), usual.order] += 0.5  # What no sample decides stays as usual.
        order = linear_sum_assignment(counts, maximize=True)[1]
        names = ", ".join(np.array(dataset.classes)[order.argsort()][:12])
        remark = f"Its outputs were taken as {names}{' and so on' * (len(order) > 12)}."
        return replace(usual, remark=remark, order=order.tolist())

    hits = np.zeros(len(rows))
    for half in (halves, ~halves):
        other = fitted_on(~half)
        hits[half] = _hits(other, other.answers(outputs[half]), dataset, rows[half])
    yield fitted_on(np.ones(len(rows), bool)), hits
