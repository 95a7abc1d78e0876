import csv
import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from helpers import noise, save_classes, tiny_data
from PIL import Image
from torch import nn

import locascope
from locascope.auditing.models.loading import open_model
from locascope.auditing.reliance import chance_of

pytestmark = pytest.mark.usefixtures("server")  # So that no backbone can be had.


class Brightness(nn.Module):
    """Tells `tiny_data`'s classes by their mean, which no scramble changes."""

    def forward(self, images):
        return -(images.mean((1, 2, 3))[:, None] - torch.tensor([0.25, 0.485, 0.72])).abs()


class Corner(nn.Module):
    def forward(self, images):
        return images[:, :, 0, 0]


def test_accuracy_where_the_labels_are_the_models_classes(tmp_path):
    outcome = locascope.audit(Brightness(), tiny_data(), tmp_path, size=8, family=["tree", "free"])
    assert (outcome.metric, outcome.images) == ("accuracy", 48)
    assert outcome.scores["free"] == dict.fromkeys(["none", "td1", "td2", "bu1", "bu2", "full"], 1)
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert (len(rows), {row["train_scramble"] for row in rows}) == (12, {"none"})
    assert locascope.Audit.load(tmp_path) == outcome


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    ("classes", "score"), [(["c", "b", "a"], 1 / 3), (np.array(["c", "b", "a"]), 1 / 3), (3, 1)]
)
def test_classes_are_matched_by_name_not_by_place(classes, score):
    (model := Brightness()).classes = classes
    outcome = locascope.audit(model, tiny_data(), size=8, scrambles="full")
    assert outcome.scores["tree"]["none"] == pytest.approx(score)


@pytest.mark.usefixtures("no_figures")
def test_a_cell_that_is_asked_for_is_tested_on_all_images():
    outcome = locascope.audit(Brightness(), tiny_data(test=120), size=8, scrambles="cell3")
    counts = outcome.predictions.view.value_counts()
    assert (counts["cell3"], counts["cell4"]) == (120, 96)


def test_answers_outside_the_classes_lower_what_guessing_scores():
    table = pd.DataFrame({"view": "none", "label": list("aabb"), "prediction": list("abxy")})
    shuffles = itertools.permutations(table.prediction)
    expected = np.mean([table.label == np.array(said) for said in shuffles])
    assert chance_of(table, "accuracy") == expected == 0.25


def test_agreement_otherwise():
    data = replace(tiny_data(), classes=list("abcd"))
    outcome = locascope.audit(Corner(), data, size=8, scrambles="full")
    before, after = (
        x[:, :, 0, 0].argmax(1)
        for x in (data.test.images, locascope.Scramble("full", 8)(data.test.images))
    )
    assert outcome.metric == "agreement"
    assert outcome.scores["tree"] == {"none": 1, "full": (before == after).double().mean().item()}
    with pytest.raises(locascope.InputError, match="no accuracy"):
        locascope.audit(Corner(), data, size=8, scrambles="full", metric="accuracy")


@pytest.mark.parametrize("shape", [(64, 64, 3), (300, 451, 3), (500, 333, 3)])
@pytest.mark.parametrize("mode", ["center", "squash", "border"])
def test_preprocessing_is_timms(shape, mode):
    network, (pixels,) = timm.create_model("resnet18.a1_in1k"), noise(1, shape)
    network.pretrained_cfg["crop_mode"] = mode
    theirs = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    subject = open_model(network, None, None, None)
    mean, std = subject.normalization
    ours = (np.asarray(subject.fit(Image.fromarray(pixels))) / 255 - mean) / std
    assert np.allclose(ours.transpose(2, 0, 1), theirs(Image.fromarray(pixels)), atol=1e-5)


def test_imagenet_classes_go_by_synset_or_name():
    subject = open_model(timm.create_model("resnet18.a1_in1k"), None, None, None)
    assert subject.outputs_for(["n01440764", "Golden_Retriever"]) == [0, 207]
    assert subject.outputs_for(["tench", "forest"]) is None
    assert subject.outputs_for(["crane"]) is None  # A bird and a machine.


def test_the_command_takes_a_file_and_says_what_it_lacks(command, tmp_path):
    save_classes(tmp_path / "pets")
    (tmp_path / "net.py").write_text(
        "from torch import nn\nbuild = lambda: nn.Sequential(nn.Flatten(), nn.Linear(192, 5))"
    )
    refused = command("audit", "net.py:build", "pets", "--size", 16)
    assert refused.exit_code == 2 and "failed on a float32 batch" in refused.stderr
    assert "agreement" in command("audit", "net.py:build", "pets", "--size", 8, "-o", "out").stdout
    (tmp_path / "out" / "report.html").unlink()
    assert command("report", "out").exit_code == 0
    assert (tmp_path / "out" / "report.html").exists()


def test_classes_are_those_of_all_the_data_and_not_of_the_sample():
    test = tiny_data().test
    outcome = locascope.audit(
        Brightness(),
        (test.images, test.labels),
        size=8,
        scrambles="full",
        max_images=2,
        mean=np.zeros(3),
    )
    assert (outcome.metric, outcome.scores["tree"]["full"]) == ("accuracy", 1)


def test_audits_without_a_folder_do_not_replace_each_other():
    first, second = (
        locascope.audit(Brightness(), tiny_data(), size=8, scrambles="full", mean=[mean])
        for mean in (0, 0.3)
    )
    assert first.scores != second.scores
    assert locascope.Audit.load(str(first.folder)) == first


@pytest.mark.parametrize("content", ["{", "[]", '{"format": 1, "locascope": ""}'])
def test_a_damaged_record_is_one_message(content, command, tmp_path):
    (tmp_path / "audit.json").write_text(content)
    outcome = command("report", ".")
    assert outcome.exit_code == 2 and "audit.json is damaged" in outcome.output
