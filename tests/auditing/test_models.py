"""A model gets what its own library would give it."""

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from helpers import Trap, noise, save_image
from onnx import TensorProto, helper, numpy_helper, save_model
from PIL import Image
from safetensors.torch import save_file
from torch import nn

import locascope
from locascope.auditing.models.loading import open_model

pytestmark = pytest.mark.usefixtures("no_figures", "server")


@pytest.fixture
def gives(tmp_path):
    """Audit a model on photographs, and check its outputs against a function of a picture."""
    for number, pixels in enumerate(noise(4, (70, 90, 3))):
        save_image(tmp_path / "pets" / ("cat", "dog")[number % 2] / f"{number}.png", pixels)

    @torch.no_grad()
    def check(model, theirs, **options):
        audit = locascope.audit(model, tmp_path / "pets", scrambles="none", **options)
        rows = audit.predictions.query("view == 'none'")
        wanted = [theirs(Image.open(tmp_path / "pets" / name))[0] for name in rows.id]
        assert np.allclose(np.stack(rows.outputs), np.stack(wanted), atol=1e-3, rtol=1e-3)
        return audit

    return check


@pytest.mark.parametrize("form", ["safetensors", "checkpoint", "lightning", "one channel"])
def test_fine_tuned_timm_weights(form, tmp_path, gives):
    channels = 1 if form == "one channel" else 3
    options = {"num_classes": 2, "in_chans": channels, "zero_init_last": False}
    network = timm.create_model("resnet18.a1_in1k", **options).eval()
    wrapped = {"checkpoint": nn.DataParallel(network), "lightning": nn.ModuleDict({"net": network})}
    if form in wrapped:
        torch.save(
            {"epoch": 3, "state_dict": wrapped[form].state_dict()}, path := tmp_path / "w.pt"
        )
    else:
        save_file(network.state_dict(), path := tmp_path / "w.safetensors")
    given = {"mean": [0.5], "std": [0.2]} if channels == 1 else {}
    config = timm.data.resolve_model_data_config(network) | {"input_size": 32} | given
    prepare, mode = timm.data.create_transform(**config), "L" if channels == 1 else "RGB"

    def theirs(picture):
        return network(prepare(picture.convert(mode))[None])

    audit = gives("timm:resnet18.a1_in1k", theirs, weights=path, size=32, **given)
    assert "keeps the middle" in " ".join(audit.notes)
    with pytest.raises(locascope.InputError, match="do not fit timm:resnet34"):
        open_model("timm:resnet34", weights=path)


def test_torchvision_weights(tmp_path, gives):
    network = torchvision.models.shufflenet_v2_x0_5(num_classes=2).eval()
    torch.save(network.state_dict(), path := tmp_path / "w.pt")
    prepare = torchvision.models.ShuffleNet_V2_X0_5_Weights.DEFAULT.transforms()
    gives("torchvision:shufflenet_v2_x0_5", lambda x: network(prepare(x)[None]), weights=path)


def test_a_saved_transformers_model_with_its_names(tmp_path, gives):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.ViTConfig(
        image_size=32, patch_size=8, intermediate_size=16, id2label={0: "dog", 1: "cat"}, **sizes
    )
    network = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ConvNextImageProcessor(
        size={"shortest_edge": 32}, image_mean=[0.4, 0.5, 0.6]
    )
    for part in (network, processor):
        part.save_pretrained(tmp_path / "model")
    audit = gives(tmp_path / "model", lambda x: network(**processor(x, return_tensors="pt")).logits)
    assert audit.metric == "accuracy" and "by name" in " ".join(audit.notes)


@pytest.mark.parametrize("shape", [["N", 3, 12, 12], [1, 12, 12, 3]])
def test_an_onnx_file_in_either_layout(shape, tmp_path, gives):
    weight = np.random.default_rng(0).normal(size=(432, 2)).astype(np.float32)
    nodes = [helper.make_node("Flatten", ["x"], ["f"]), helper.make_node("MatMul", "fw", ["y"])]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, sides)]
        for name, sides in (("x", shape), ("y", [shape[0], 2]))
    ]
    graph = helper.make_graph(nodes, "linear", *ends, [numpy_helper.from_array(weight, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    save_model(model, tmp_path / "linear.onnx")

    def theirs(picture):
        pixels = np.asarray(picture.resize((12, 12), Image.Resampling.BILINEAR)) / 255
        return (pixels if shape[-1] == 3 else pixels.transpose(2, 0, 1)).reshape(1, -1) @ weight

    gives(tmp_path / "linear.onnx", theirs)


def test_a_model_without_a_classifier_is_refused():
    with pytest.raises(locascope.InputError, match="classifier"):
        open_model(timm.create_model("test_resnet", num_classes=0))


def test_weights_never_run_code(tmp_path):
    torch.save({"weight": Trap(tmp_path / "sprung")}, tmp_path / "w.pt")
    with pytest.raises(locascope.InputError, match="could run code"):
        open_model(nn.Linear(1, 1), (8, 8), weights=tmp_path / "w.pt")
    assert not (tmp_path / "sprung").exists()
