"""ONNX files take their samples in many ways."""

import numpy as np
import onnx
import pytest
from helpers import noise
from onnx import TensorProto, helper

import locascope


@pytest.mark.parametrize(
    ("kind", "shape", "bands"),
    [
        (TensorProto.UINT8, ["N", 1, 12, 12], 1),
        (TensorProto.FLOAT, ["N", 12, 12], 1),
        (TensorProto.FLOAT, ["N", 144], 1),
        (TensorProto.FLOAT, ["N", 12, 12, 20], 20),
        (TensorProto.FLOAT, None, 1),
        (TensorProto.FLOAT, [1, 1, 12, 12], 1),
    ],
)
@pytest.mark.usefixtures("no_figures")
def test_every_layout_of_an_input(tmp_path, kind, shape, bands):
    """The model sets the first value of a sample against the last."""
    images, labels = noise(60, (12, 12, bands)), np.arange(60) % 2
    images[:, 0, 0, 0], images[:, -1, -1, -1] = 200 - 150 * labels, 125
    nodes = [
        helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Flatten", ["floats"], ["flat"]),
        helper.make_node("Gather", ["flat", "ends"], ["pairs"], axis=1),
        helper.make_node("Squeeze" if shape and shape[0] == 1 else "Identity", ["pairs"], ["y"]),
    ]
    inputs = [helper.make_tensor_value_info("x", kind, shape)]
    outputs = [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    ends = [helper.make_tensor("ends", TensorProto.INT64, [2], [0, -1])]
    graph = helper.make_graph(nodes, "ends", inputs, outputs, ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, tmp_path / "m.onnx")
    result = locascope.audit(tmp_path / "m.onnx", (images, labels), axes=2, scrambles=["full"])
    assert result.metric == "accuracy" and result.scores["tree"]["none"] == 1
