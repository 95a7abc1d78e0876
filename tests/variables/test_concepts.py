"""Concepts, with a stand-in for the encoder that sees just what it is told."""

import numpy as np
import pytest
import torch
from helpers import noise, probed
from torch.nn.functional import one_hot

import locascope
from locascope.reporting.concepts import mistakes_text, shift_text
from locascope.variables.phrases import phrases_with

pytestmark = pytest.mark.usefixtures("server", "no_figures")
PLACES = np.array(["a photo taken underwater.", "a photo taken in a kitchen."])


PLACE_OF = {}


def embed(phrases):
    """No phrase is like any other."""
    return one_hot(
        torch.tensor([PLACE_OF.setdefault(p, len(PLACE_OF)) for p in phrases]), 600
    ).float()


@pytest.fixture(autouse=True)
def phrases(monkeypatch):
    monkeypatch.setattr("locascope.learners.siglip.embed_phrases", embed)
    return phrases_with()[0]


def seeing(monkeypatch, captions, strength=1):
    features = strength * embed(captions)
    for module in ("probing.runner", "variables.concepts"):
        monkeypatch.setattr(f"locascope.{module}.encoded", lambda _, rows, device: features[rows])


def task(agreement, count=240, names=("cat", "dog")):
    """The place brightens an image, and the class does nothing."""
    labels = np.arange(count) % 2
    places = labels ^ (np.random.default_rng(0).permutation(count) >= agreement * count)
    images = noise(count) // 2 + (100 * places[:, None, None, None]).astype(np.uint8)
    return (images, np.array(names)[labels]), places


def test_a_place_that_goes_with_a_class_is_named_shown_and_only_suggested(monkeypatch):
    data, places = task(0.9)
    seeing(monkeypatch, PLACES[places])
    verdict = probed(data, steps=1, concepts=True, draws=True)
    first, second = verdict.concepts
    assert (first["class"], first["text"], second["text"]) == ("cat", "underwater", "in a kitchen")
    assert first["size"] == pytest.approx(1 - places[::2].mean(), abs=1e-3)
    assert len(first["ids"]) == (places[::2] == 0).sum() and len(first["counter_examples"]) == 24
    assert locascope.Verdict.load(verdict.folder).concepts == verdict.concepts
    page = verdict.report.read_text()
    assert first["sentence"] in page and "cat without it" in page and verdict.score > 0.85


@pytest.mark.parametrize(
    ("agreement", "strength", "names"),
    [(0.5, 1, ("cat", "dog")), (0.9, 0.02, ("cat", "dog")), (0.9, 1, ("Underwater", "kitchens"))],
    ids=["even", "only the best of bad phrases", "the class itself"],
)
def test_what_is_no_concept(agreement, strength, names, monkeypatch):
    data, places = task(agreement, names=names)
    seeing(monkeypatch, PLACES[places], strength)
    assert probed(data, steps=1, concepts=True).concepts == []


def test_the_report_says_when_they_were_not_looked_at_or_not_testable(monkeypatch):
    data, _ = task(0.9, 60)
    assert "were not looked at" in probed(data, steps=1, draws=True).report.read_text()
    seeing(monkeypatch, ["an MRI scan of something."] * 60)
    assert "are not testable" in probed(data, steps=1, concepts=True, draws=True).report.read_text()


def test_a_phrase_is_a_confounder_like_any_other(monkeypatch):
    data, places = task(0.8, 400)
    seeing(monkeypatch, PLACES[places])
    verdict = probed(data, steps=1, adjust_for="text:kitchen")
    assert verdict.evidence["best"] > 0.7 > 0.6 > verdict.score
    as_usual = probed(data, steps=1, adjust_for="none").score
    assert verdict.adjusted.as_it_is == pytest.approx(as_usual, abs=0.04)
    assert verdict.adjusted.confounders == ["text:kitchen"] and "“kitchen”" in verdict.summary
    data, places = task(1)
    seeing(monkeypatch, PLACES[places])
    verdict = probed(data, steps=1, adjust_for="text:kitchen")
    assert verdict.score is None and "images of cat with “kitchen”" in verdict.summary


def test_a_user_can_add_a_phrase(monkeypatch):
    data, places = task(0.9)
    seeing(monkeypatch, np.array(["a photo of a unicycle.", "nothing"])[places])
    (concept,) = probed(data, steps=1, concepts=["a unicycle"]).concepts
    assert (concept["class"], concept["text"]) == ("cat", "a unicycle")


def test_a_batch_and_its_mistakes_are_put_in_the_same_words(phrases):
    counted, places = phrases.counted_in(embed(PLACES[[0] * 50])), np.arange(200) % 2
    assert shift_text(counted, embed(PLACES[[0] * 50])) == ""
    text = shift_text(counted, features := embed(PLACES[places]))
    assert "More of these images are “in a kitchen” (50%" in text and "Fewer are “underw" in text
    assert "“in a kitchen”" in mistakes_text(phrases, features, places == 1)
    assert mistakes_text(phrases, features, np.arange(200) < 100) == ""
