"""Which model `fit` chooses, with a stand-in for the encoder."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import noise, probed
from torch import nn
from torch.nn.functional import normalize

from locascope.learners import siglip
from locascope.learners.backbone import Backbone
from locascope.model import candidates
from locascope.probing.fitting import FitOptions, fit_model
from locascope.probing.stored import read_probe

pytestmark = pytest.mark.usefixtures("server")
LABELS = np.arange(120) % 2


class Colours(nn.Module):
    """It sees an image's mean colour, or nothing of it."""

    def __init__(self, sees):
        super().__init__()
        self.sees = sees

    def forward(self, images):
        means = images.mean((2, 3)) if self.sees else (1e3 * images[:, :, 0, 0]).sin()
        return [normalize(means + 1)[..., None, None]]


def fit_with(monkeypatch, *, sees=True, names=((1, 0, 0), (1, 0, 0)), **options):
    images = noise(120) // 2
    images[np.arange(120), ..., LABELS] += 100
    network, cpu = Colours(sees), torch.device("cpu")
    encoder = Backbone(siglip.NAME, network, cpu, lambda *size: 1, (0.5,) * 3, (0.5,) * 3)
    for module in ("learners.pipelines", "model.candidates"):
        monkeypatch.setattr(f"locascope.{module}.load_backbone", lambda *given: encoder)
    monkeypatch.setattr("locascope.model.fitting.weights_of", lambda name: {})
    monkeypatch.setattr(siglip, "embed_names", lambda classes: torch.tensor(names).float())
    data = images, np.array(["red", "green"])[LABELS]
    folder = probed(data, steps=1).folder
    record = read_probe(folder)[1]
    record = replace(record, origin=replace(record.origin, has_backbones=True))
    how = FitOptions(draws=False, device="cpu", **options)
    return fit_model(folder, record, data, {}, how, is_own=True)


@pytest.mark.parametrize(
    ("sees", "options", "is_encoder"),
    [
        (True, {}, True),
        (False, {}, False),
        (True, {"small": True}, False),
        (True, {"backbone": None}, False),
    ],
)
def test_a_tie_goes_to_the_encoder(sees, options, is_encoder, monkeypatch):
    model = fit_with(monkeypatch, sees=sees, **options)
    assert ("SigLIP" in model.description.title) == is_encoder and model.score == 1


@pytest.mark.parametrize("mean_it", [True, False])
def test_the_class_names_join_in_only_if_they_do_well_alone(mean_it, monkeypatch):
    green_then_red = ((0, 1, 0), (1, 0, 0))
    model = fit_with(monkeypatch, names=green_then_red[:: 1 if mean_it else -1])
    assert ("class names" in model.description.title) == mean_it and model.score == 1


def test_an_interrupt_keeps_the_best_so_far(monkeypatch, capsys):
    def interrupted(self, is_last):
        raise KeyboardInterrupt

    monkeypatch.setattr(candidates.Search, "try_encoder", interrupted)
    assert fit_with(monkeypatch).score == 1 and "best model so far" in capsys.readouterr().err


def test_offline_it_says_so_and_goes_on(capsys):
    data = noise(40) // 2 + (100 * LABELS[:40, None, None, None]).astype(np.uint8), LABELS[:40]
    model = probed(data, steps=1, backbone="auto").fit()
    assert model.score == 1 and "The fit goes on without it" in capsys.readouterr().err


@pytest.mark.parametrize(("skill", "wanted"), [(0.6, "network"), (0.93, "larger"), (0.99, None)])
def test_on_large_data_the_time_goes_where_it_helps(skill, wanted, monkeypatch):
    tried, try_probed = [], candidates.Search.try_probed

    def without_backbones(self, pipelines, share):
        tried.extend(pipeline.name for pipeline in pipelines)
        try_probed(self, [pipeline for pipeline in pipelines if not pipeline.backbone], share)

    monkeypatch.setattr(candidates.Search, "try_probed", without_backbones)
    monkeypatch.setattr(candidates.CrossValidated, "skill", skill)
    monkeypatch.setattr("locascope.model.fitting._ENCODER_PACE", 100)
    monkeypatch.setattr("locascope.model.network_candidate._MIN_SAMPLES", {"pretrained": 10})
    monkeypatch.setattr("locascope.model.network_candidate._affordable", offline(tried))
    fit_with(monkeypatch)
    assert {"network", "larger"} & set(tried) == {wanted} - {None}


def offline(tried):
    def network(*arguments):
        tried.append("network")
        raise candidates.DownloadError("Offline.")

    return network
