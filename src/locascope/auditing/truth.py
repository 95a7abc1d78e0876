"""Which of a model's outputs is the right one for each image."""

from typing import NamedTuple

import numpy as np

from locascope.data.loaded import Data
from locascope.learners.trained import Model
from locascope.support.errors import InputError


class Truth(NamedTuple):
    """The metric, each image's right output (N,), each output's name, and how that was settled."""

    metric: str
    outputs: np.ndarray
    names: np.ndarray
    remark: str


def truth_of(model: Model, tested: Data, logits: np.ndarray, metric: str | None) -> Truth:
    """`logits` are for the unchanged images."""
    said, names = logits.argmax(1), model.output_names(logits.shape[1])
    orders = _orders(model, tested.classes, len(names), is_asked=metric == "accuracy")
    if metric == "accuracy" and not orders:
        raise InputError(
            f"The labels are not among the {len(names)} classes of {model.name}, so there is no "
            "accuracy. Give the model a `classes` list of names, or leave --metric out."
        )
    if metric == "agreement" or not orders:
        why = "As asked," if metric else "The labels are not the model's classes, so"
        return Truth(
            "agreement", said, names, f"{why} it is compared with its own unscrambled prediction."
        )
    labels = tested.test.labels.numpy()
    fits = {how: np.mean(np.array(order)[labels] == said) for how, order in orders.items()}
    remark = how = max(fits, key=fits.__getitem__)
    if len({tuple(order) for order in orders.values()}) > 1:
        remark += (
            f" That fits its answers best ({fits[how]:.0%}, against {min(fits.values()):.0%} in "
            "another order). Give the model a `classes` list to settle it."
        )
    names[orders[how]] = tested.classes
    return Truth("accuracy", np.array(orders[how])[labels], names, remark)


def _orders(
    model: Model, classes: list[str], outputs: int, *, is_asked: bool
) -> dict[str, list[int]]:
    """Return the plausible outputs for the classes, each under the sentence that explains it."""
    if not classes:
        return {}
    if (matched := model.outputs_for(classes)) is not None:
        return {"Its classes were matched to the labels by name.": matched}
    orders, fits = {}, len(classes) == outputs
    if all(name.isdecimal() and int(name) < outputs for name in classes) and (is_asked or fits):
        orders["The labels were taken as the numbers of its outputs."] = list(map(int, classes))
    if fits and (is_asked or orders or model.known_classes is None):
        orders["Its outputs were taken as the classes, in order."] = list(range(outputs))
        as_text = np.argsort(np.argsort(classes)).tolist()
        orders[
            "Its outputs were taken as the classes in alphabetical order, as ImageFolder has them."
        ] = as_text
    return orders
