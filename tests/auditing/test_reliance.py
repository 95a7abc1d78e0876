import itertools

import numpy as np
import pytest
import torch
from cues import Reader, every_cue
from helpers import noise, save_image
from torch import nn

import locascope
from locascope.auditing.shape_bias import OUTPUTS
from locascope.views.view import View

pytestmark = pytest.mark.usefixtures("no_figures", "server")


@pytest.mark.parametrize("cue", ["color", "texture", "layout"])
def test_a_model_built_on_one_cue_is_found_to_rely_on_it(cue):
    audit = locascope.audit(Reader(cue), every_cue(), size=48, scrambles="none")
    assert audit.reliance[cue] > 0.7 > 0.2 > max(v for k, v in audit.reliance.items() if k != cue)
    assert audit.intervals[cue][0] <= audit.reliance[cue] <= audit.intervals[cue][1]
    assert f"most on {cue.replace('color', 'colour')}." in audit.summary and audit.shortcuts == []
    assert audit.by_class[cue].max() > 0.7 and locascope.Audit.load(audit.folder) == audit
    assert "no test split" in audit.notes[0]


def test_a_model_that_reads_a_mark_is_caught_and_one_that_ignores_it_is_not():
    images, labels = every_cue(marked=True)
    caught, clean = (
        locascope.audit(Reader(cue), (images, labels), size=48, scrambles="none")
        for cue in ("mark", "color")
    )
    added, found = caught.shortcuts
    assert added["details"]["masked"]["changed"] == 1
    assert "top right corner" in found["text"] and (found["classes"], len(found["ids"])) == (
        ["1"],
        48,
    )
    assert clean.shortcuts == []


def test_smoothing_is_a_bilateral_filter():
    image = torch.from_numpy(noise(1, (3, 9, 9))[0]).float()
    near = [
        (y, x) for y, x in itertools.product(range(2, 7), repeat=2) if np.hypot(y - 4, x - 4) <= 2
    ]
    weights = torch.tensor(
        [
            np.exp(
                -(((image[:, y, x] - image[:, 4, 4]).abs().sum().item() / 170) ** 2) / 2
                - (np.hypot(y - 4, x - 4) / 75) ** 2 / 2
            )
            for y, x in near
        ]
    ).float()
    wanted = torch.stack([image[:, y, x] for y, x in near], 1) @ weights / weights.sum()
    torch.testing.assert_close(View("smooth")(image[None])[0, :, 4, 4], wanted)


@pytest.mark.parametrize("order", [sorted, list])
def test_outputs_in_text_order_or_in_number_order(tmp_path, order):
    levels = 10 + 20 * torch.arange(12)
    for name, level in zip(order(map(str, range(1, 13))), levels.tolist(), strict=True):
        for number, grain in enumerate(noise(6, seed=level) // 64):
            save_image(tmp_path / name / f"{number}.png", grain + level)

    class Nearest(nn.Module):
        def forward(self, images):
            return -(255 * images.mean((1, 2, 3))[:, None] - levels).abs()

    audit = locascope.audit(Nearest(), tmp_path, size=8, scrambles="none")
    assert audit.scores["tree"]["none"] == 1
    assert ("ImageFolder" in " ".join(audit.notes)) == (order is sorted)


def test_shape_bias_counts_only_answers_that_name_a_cue(tmp_path):
    for name in ("cat1-dog1", "cat2-oven1", "cat3-bear1", "dog1-cat1", "cat1-cat2", "dog1-oven1"):
        save_image(tmp_path / "cues" / f"{name}.png", noise(1)[0])

    class Cat(nn.Module):
        def forward(self, images):
            return 9 * torch.eye(1000)[[283] * len(images)]

    audit = locascope.audit(
        Cat(), every_cue(4), size=8, scrambles="none", cue_conflict=tmp_path / "cues"
    )
    assert audit.shape_bias == 0.75 and sum(map(len, OUTPUTS.values())) == 207


def test_a_budget_takes_fewer_images_and_hidden_labels_none():
    images, labels = every_cue()
    arrays = {
        "x_val": images[:60],
        "y_val": labels[:60],
        "x_test": images[60:],
        "y_test": -torch.ones(36),
    }
    audit = locascope.audit(Reader("color"), arrays, size=48, scrambles="none", minutes=1e-6)
    assert audit.images == 32 and "The test split has no labels" in " ".join(audit.notes)
