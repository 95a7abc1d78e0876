import numpy as np
import pytest
import torch
from cues import Reader, every_cue
from helpers import noise, probed
from torch import nn

import locascope
from locascope.auditing.reliance import against_task, words_for
from locascope.modalities import MODALITIES

pytestmark = pytest.mark.usefixtures("server")  # So that no backbone can be had.


@pytest.mark.parametrize("cue", ["color", "texture", "layout"])
def test_a_network_trained_where_one_cue_tells_is_found_to_rely_on_it(cue):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten()
    network = nn.Sequential(*layers, nn.BatchNorm1d(32), nn.Linear(32, 2))
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for step in range(60):
        images, labels = every_cue(16, only=cue, seed=1 + step)
        optimizer.zero_grad()
        nn.functional.cross_entropy(network((images / 255 - 0.5) / 0.1), labels).backward()
        optimizer.step()
    options = {"size": 48, "mean": [0.5], "std": [0.1], "scrambles": "none"}
    audit = locascope.audit(network, every_cue(only=cue), **options)
    assert audit.reliance[cue] > 0.7 > 0.25 > max(v for k, v in audit.reliance.items() if k != cue)


def test_models_stand_beside_their_task(tmp_path):
    data, options = every_cue(), {"size": 48, "scrambles": "none"}
    verdict = probed(data, tmp_path / "probe", steps=1)
    first = locascope.audit(Reader("color"), data, compare=verdict, **options)
    assert "can be solved without colour, but this model loses 100% of its lead" in first.summary
    assert first.summary.count("can be solved") == 1

    second = locascope.audit(Reader("layout"), data, compare=[first.folder], **options)
    assert second.compared == [*first.compared, first.entry]
    assert "can be solved without layout" in second.summary
    assert locascope.Audit.load(second.folder) == second
    assert (second.folder / "figures/reliance.png").exists()

    other = data[0], torch.arange(96) % 3
    with pytest.raises(locascope.InputError, match="other images or labels"):
        locascope.audit(Reader("color"), other, compare=verdict, **options)
    alike = data[0], 1 - data[1]
    for earlier in (verdict, first):
        with pytest.raises(locascope.InputError, match="of other images"):
            locascope.audit(Reader("color"), alike, compare=earlier, **options)
    with pytest.raises(locascope.InputError, match="is no probe or audit"):
        locascope.audit(Reader("color"), data, compare=tmp_path, **options)


@pytest.mark.usefixtures("no_figures")
def test_no_conclusion_is_drawn_from_an_inconclusive_probe():
    data = noise(80, (48, 48, 3)), np.arange(80) % 2
    audit = locascope.audit(Reader("color"), data, compare=probed(data, steps=1), scrambles="none")
    assert "The probe was inconclusive" in audit.summary and "can be solved" not in audit.summary


def test_cues_that_the_task_can_spare_share_one_sentence():
    def losing(*shares):
        reliance = dict(zip(("color", "texture", "layout"), shares, strict=True))
        return {"reliance": reliance, "intervals": {c: [s, s] for c, s in reliance.items()}}

    assert against_task(losing(0.3, 0.9, 0.8), losing(0, 0.4, 0.05), words_for(MODALITIES[2])) == (
        "The task can be solved without any one of colour and layout, so this model needs more "
        "than the task does. A learner fitted without texture loses 40%, but this model loses 90% "
        "of its lead without it."
    )
