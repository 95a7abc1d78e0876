"""A right model is never blamed, however it takes its inputs and gives its answers."""

import numpy as np
import pytest
import torch
from helpers import noise, scenes
from torch.utils.data import TensorDataset

import locascope

pytestmark = pytest.mark.usefixtures("no_figures", "server")

LABELS = np.arange(160) % 2
IMAGES = noise(160) // 4 + np.uint8(60 + 40 * LABELS)[:, None, None, None]


def margin(batch):
    return batch.flatten(1).mean(1) - 112 / 255


def logits(batch):
    return torch.stack([-margin(batch), margin(batch)], 1)


def audited(model, data=(IMAGES, LABELS), **options):
    return locascope.audit(model, data, scrambles="none", **options)


@pytest.mark.parametrize(
    "model",
    [
        logits,
        lambda x: logits(x).softmax(1),
        lambda x: margin(x).sigmoid()[:, None],
        lambda x: (x.flatten(1), logits(x)),
        lambda x: {"features": x.flatten(1), "scores": logits(x)},
        lambda x: (margin(x) > 0).long().tolist(),
    ],
    ids=["logits", "probabilities", "sigmoid", "tuple", "dict", "classes"],
)
def test_every_kind_of_output(model):
    audit = audited(model)
    assert (audit.metric, audit.images, audit.scores["tree"]["none"]) == ("accuracy", 160, 1)


@pytest.mark.parametrize(
    "model", [lambda x: -logits(x), lambda x: logits(x / 255), lambda x: logits(x / 2 + 0.5)]
)
def test_an_order_or_a_normalisation_is_settled_on_images_that_are_not_scored(model):
    audit = audited(model)
    assert audit.scores["tree"]["none"] == 1 and audit.images < 160
    assert "samples that are not scored" in " ".join(audit.notes)


def test_named_outputs_are_taken_at_their_word():
    named = IMAGES, np.array(["normal", "defect"])[LABELS]
    for names, score in ((["normal", "defect"], 1), (["defect", "normal"], 0)):
        audit = audited(logits, named, class_names=names, mean=[0], std=[1])
        assert (audit.scores["tree"]["none"], audit.images) == (score, 160)


def test_a_regression():
    targets = IMAGES.mean((1, 2, 3))
    audit = audited(lambda x: 255 * x.mean((1, 2, 3)), (IMAGES, targets))
    assert (audit.metric, audit.scores["tree"]["none"]) == ("r2", pytest.approx(1, abs=1e-4))


@pytest.mark.parametrize("shape", [(2, 40), (3, 8, 8), (1, 8, 8, 8)])
@pytest.mark.parametrize("form", ["dataset", "deep"])
def test_a_model_gets_its_users_own_values(form, shape):
    values = np.float32(noise(160, shape) + 900.0 * LABELS.reshape(-1, *[1] * len(shape)) - 500)
    data = TensorDataset(torch.tensor(values), torch.tensor(LABELS))
    seen = set()

    def model(batch):
        seen.update(sample.tobytes() for sample in batch.numpy())
        return batch.flatten(1).mean(1)

    audit = audited(model, data if form == "dataset" else (values, LABELS), axes=len(shape) - 1)
    assert audit.scores["tree"]["none"] == 1 and seen >= {sample.tobytes() for sample in values}


def test_leaked_and_clean_images_are_scored_apart():
    images, labels = np.stack(scenes(120, side=32)), np.arange(120) % 2
    known = torch.tensor(images[:60]).permute(0, 3, 1, 2).flatten(1) / 255

    def by_heart(batch):
        return torch.tensor(labels)[torch.cdist(batch.flatten(1), known).argmin(1)]

    splits = {"train": (images[:60], labels[:60]), "test": (images[30:], labels[30:])}
    (leak,) = (s for s in audited(by_heart, splits).shortcuts if s["kind"] == "duplicates")
    leaked, clean = leak["details"]["leaked"], leak["details"]["clean"]
    assert (leaked["count"], leaked["score"], clean["count"]) == (30, 1, 60)
    assert clean["score"] < 0.7
