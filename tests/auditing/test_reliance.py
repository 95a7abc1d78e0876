import itertools

import numpy as np
import pytest
import timm
import torch
import transformers
from cues import Reader, every_cue
from helpers import Trap, noise, save_classes, save_image
from locascope.learners.loading import load_model
from PIL import Image
from safetensors.torch import save_file
from torch import nn

import locascope
from locascope.auditing.shape_bias import OUTPUTS
from locascope.views.view import View

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def no_audit_figures(monkeypatch):
    monkeypatch.setattr("locascope.auditing.report.save_figure", lambda *given: b"")
    monkeypatch.setattr("locascope.auditing.report.legend_figure", lambda *given: None)


@pytest.mark.parametrize("cue", ["color", "texture", "layout"])
def test_a_model_built_on_one_cue_is_found_to_rely_on_it(cue):
    audit = locascope.audit(Reader(cue), every_cue(), size=48, scrambles="none")
    assert audit.reliance[cue] > 0.7 > 0.2 > max(v for k, v in audit.reliance.items() if k != cue)
    assert audit.intervals[cue][0] <= audit.reliance[cue] <= audit.intervals[cue][1]
    assert f"most on {cue.replace('color', 'colour')}." in audit.summary and audit.shortcuts == []
    assert audit.by_class[cue].max() > 0.7 and locascope.Audit.load(audit.folder) == audit
    assert (
        "No normalisation is known" in " ".join(audit.notes) and "no test split" in audit.notes[0]
    )


def test_a_model_that_reads_a_mark_is_caught_and_one_that_ignores_it_is_not():
    images, labels = every_cue(marked=True)
    caught, clean = (
        locascope.audit(Reader(cue), (images, labels), size=48, scrambles="none")
        for cue in ("mark", "color")
    )
    (found,) = caught.shortcuts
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
    torch.testing.assert_close(View("smooth")(image)[:, 4, 4], wanted)


@pytest.mark.parametrize("order", [sorted, list])
def test_outputs_in_text_order_or_in_number_order(tmp_path, order):
    levels = 10 + 20 * torch.arange(12)
    for name, level in zip(order(map(str, range(1, 13))), levels.tolist(), strict=True):
        save_image(tmp_path / name / "0.png", np.full((8, 8, 3), level, np.uint8))

    class Nearest(nn.Module):
        def forward(self, images):
            return -(255 * images.mean((1, 2, 3))[:, None] - levels).abs()

    audit = locascope.audit(Nearest(), tmp_path, size=8, scrambles="none")
    assert audit.scores["tree"]["none"] == 1
    assert ("ImageFolder" in " ".join(audit.notes)) == (order is sorted)


@pytest.mark.parametrize("form", ["safetensors", "checkpoint"])
def test_fine_tuned_timm_weights_give_timms_logits(tmp_path, form):
    network = timm.create_model("resnet18.a1_in1k", num_classes=3, zero_init_last=False).eval()
    if form == "safetensors":
        save_file(network.state_dict(), path := tmp_path / "w.safetensors")
    else:
        torch.save(
            {"epoch": 3, "state_dict": nn.DataParallel(network).state_dict()},
            path := tmp_path / "w.pt",
        )
    model, (pixels,) = load_model("timm:resnet18.a1_in1k", weights=path), noise(1, (250, 300, 3))
    theirs = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    ours = model.logits(torch.tensor(model.fitted(pixels))[None], CPU)
    torch.testing.assert_close(
        ours, network(theirs(Image.fromarray(pixels))[None]), atol=1e-3, rtol=1e-3
    )
    assert model.known_classes is None
    with pytest.raises(locascope.InputError, match="do not fit timm:resnet34"):
        load_model("timm:resnet34", weights=path)


def test_weights_never_run_code(tmp_path):
    torch.save({"weight": Trap(tmp_path / "sprung")}, tmp_path / "w.pt")
    with pytest.raises(locascope.InputError, match="could run code"):
        load_model(nn.Linear(1, 1), 8, weights=tmp_path / "w.pt")
    assert not (tmp_path / "sprung").exists()


def test_a_saved_transformers_model_gives_its_own_logits_and_names(tmp_path):
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 16,
    }
    config = transformers.ViTConfig(
        image_size=32, patch_size=8, id2label={0: "dog", 1: "cat"}, **sizes
    )
    network = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ConvNextImageProcessor(
        size={"shortest_edge": 32}, image_mean=[0.4, 0.5, 0.6]
    )
    for part in (network, processor):
        part.save_pretrained(tmp_path / "model")
    model, (pixels,) = load_model(tmp_path / "model"), noise(1, (50, 70, 3))
    theirs = network(**processor(Image.fromarray(pixels), return_tensors="pt")).logits
    torch.testing.assert_close(
        model.logits(torch.tensor(model.fitted(pixels))[None], CPU), theirs, atol=1e-4, rtol=1e-4
    )
    audit = locascope.audit(tmp_path / "model", save_classes(tmp_path / "pets"), scrambles="none")
    assert audit.metric == "accuracy" and "by name" in " ".join(audit.notes)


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
    assert (audit.images, audit.notes[0]) == (32, "Tested on 32 images of the val split.")
