"""A schema as ONNX's own operators, so that an exported model takes samples of any size."""

from typing import Any

import numpy as np

from locascope.data.fitting import cropped_places
from locascope.data.values import ValueMap
from locascope.model.conforming import DIRECTIONS
from locascope.model.schema import Schema

_SIDES = {1: ["length"], 2: ["height", "width"], 3: ["depth", "height", "width"]}


class _Graph:
    """Nodes of ONNX. An input is the name of an earlier output, or an array for a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Return the name of the last of its `outputs`."""
        from onnx import helper, numpy_helper

        names = [
            own
            if isinstance(own, str)
            else self("Constant", value=numpy_helper.from_array(np.asarray(own)))
            for own in inputs
        ]
        made = [f"schema_{len(self.nodes)}_{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(operator, names, made, **attributes))
        return made[-1]


def whole_graph(learner: Any, schema: Schema, names: list[str]) -> Any:
    """`learner` is the ONNX model for one prepared sample, and `names` are those of its outputs."""
    from onnx import TensorProto, helper

    op, values, body = _Graph(), "samples", learner.graph
    size: tuple[int, ...] | None = None  # While it can be any.
    has_one_size = (schema.sizings[0][1] != "resize" and not schema.rate) or schema.are_features
    sides: Any = schema.size if has_one_size and not schema.were_turned else _SIDES[schema.axes]
    inputs = [
        helper.make_tensor_value_info(values, TensorProto.FLOAT, ["N", schema.channels, *sides])
    ]
    if schema.were_turned:
        inputs.append(
            helper.make_tensor_value_info("orientation", TensorProto.STRING, [schema.axes])
        )
        values = _turned(op, values, "orientation", schema.axes)
        values = op("Reshape", values, np.array([0, 0, *schema.size])) if has_one_size else values
    if schema.are_features:
        values = _standardised(op, values, *schema.ends)
    elif schema.value_map:
        values = _mapped(op, values, schema.value_map, schema)
    if schema.rate:
        values, size = _cut_or_padded(op, values, schema.size[0]), schema.size
    for shape, fit in schema.sizings:
        if fit != "resize":
            for axis, kept in enumerate(cropped_places(size or schema.size, shape, fit), 2):
                values = op("Gather", values, kept, axis=axis)
        values, size = _resized(op, values, shape), shape
    op.nodes.append(helper.make_node("Scan", [values], names, body=body, num_scan_inputs=1))
    kinds = [output.type.tensor_type for output in body.output]
    outputs = [
        helper.make_tensor_value_info(
            name, kind.elem_type, ["N", *(side.dim_value for side in kind.shape.dim)]
        )
        for name, kind in zip(names, kinds, strict=True)
    ]
    return helper.make_model(
        helper.make_graph(op.nodes, "locascope", inputs, outputs),
        opset_imports=learner.opset_import,
        ir_version=learner.ir_version,
        functions=learner.functions,
    )


def _turned(op: _Graph, values: str, letters: str, axes: int) -> str:
    """Bring (N, C, *axes) to the common axes. A transposition cannot depend on an input, so each
    value is fetched from its place. A letter that is no direction makes the graph fail."""
    one, zero = np.array(1), np.array(0)
    matches = op(
        "Equal", op("Unsqueeze", letters, np.array([1])), np.array([list(DIRECTIONS)], object)
    )
    directions = op("Gather", op("Reshape", op("NonZero", matches), np.array([2, axes])), one)
    order = op("TopK", op("Mod", directions, np.array(3)), np.array([axes]), largest=0, outputs=2)
    sides = op("Shape", values, start=2)
    later = op("Where", np.triu(np.ones((axes, axes), bool), 1), sides, one)
    strides, places = op("ReduceProd", later, np.array([1]), keepdims=0), op("Identity", zero)
    for ours in range(axes):
        theirs = op("Gather", order, np.array(ours))
        side, stride, direction = (
            op("Gather", each, theirs) for each in (sides, strides, directions)
        )
        steps = op("Range", zero, side, one)
        backwards = op("Sub", op("Sub", side, one), steps)
        steps = op("Where", op("Less", direction, np.array(3)), steps, backwards)
        places = op("Add", op("Unsqueeze", places, np.array([-1])), op("Mul", steps, stride))
    return op("Gather", op("Reshape", values, np.array([0, 0, -1])), places, axis=2)


def _standardised(op: _Graph, values: str, low: np.ndarray, high: np.ndarray) -> str:
    levels = op("Mul", op("Sub", op("Cast", values, to=11), low), 255 / (high - low))
    clipped = op("Clip", op("Cast", levels, to=1), np.float32(0), np.float32(255))
    return op("Where", op("IsNaN", values), np.float32(127.5), clipped)


def _mapped(op: _Graph, values: str, value_map: ValueMap, schema: Schema) -> str:
    """Interpolate between each band's knots, which a binary search finds. A gap gets level 0."""
    width = 1 << (max(map(len, value_map.values)) - 1).bit_length()
    knots, levels, slopes = np.zeros((3, schema.channels, width))
    for band in range(schema.channels):
        own, heights = (
            table[min(band, len(table) - 1)] for table in (value_map.values, value_map.levels)
        )
        knots[band] = np.pad(own, (0, width - len(own)), "edge")
        levels[band] = np.pad(heights, (0, width - len(own)), "edge")
        slopes[band, : len(own) - 1] = np.diff(heights) / np.diff(own)
    by_band = (schema.channels, *[1] * schema.axes)
    exact = op("Max", op("Cast", values, to=11), knots[:, 0].reshape(by_band))  # In float64.
    place: Any = width * np.arange(schema.channels).reshape(by_band)
    for step in width >> np.arange(1, width.bit_length()):
        further = op("Add", place, step)
        is_passed = op("GreaterOrEqual", exact, op("Gather", knots.ravel(), further))
        place = op("Where", is_passed, further, place)
    knot, level, slope = (op("Gather", table.ravel(), place) for table in (knots, levels, slopes))
    found = op("Cast", op("Add", level, op("Mul", slope, op("Sub", exact, knot))), to=1)
    return op("Where", op("IsNaN", values), np.float32(0), found)


def _cut_or_padded(op: _Graph, signals: str, length: int) -> str:
    """Keep the middle of a longer signal, and fill a shorter one up with its mean."""
    zero, axis, wanted = np.array([0]), np.array([2]), np.array([length])
    excess = op("Sub", op("Shape", signals, start=2), wanted)
    start, mean = op("Div", op("Max", excess, zero), np.array([2])), op("ReduceMean", signals, axis)
    kept = op("Slice", op("Sub", signals, mean), start, op("Add", start, wanted), axis)
    pads = op("Concat", zero, op("Max", op("Neg", excess), zero), axis=0)
    return op("Add", op("Pad", kept, pads, "", axis), mean)


def _resized(op: _Graph, values: str, shape: tuple[int, ...]) -> str:
    """Resize one axis at a time, as a picture of one column, and round all but signals."""
    for axis, side in reversed(list(enumerate(shape, 2))):
        before, after = op("Shape", values, end=axis), np.array(shape[axis - 1 :], np.int64)
        count = op("ReduceProd", before)
        lines = op("Reshape", values, op("Concat", count, np.array([1, -1, after.prod()]), axis=0))
        sizes = op("Concat", count, np.array([1, side, after.prod()]), axis=0)
        lines = op("Resize", lines, "", "", sizes, mode="linear", antialias=1, exclude_outside=1)
        values = op("Reshape", lines, op("Concat", before, np.array([side]), after, axis=0))
    if len(shape) == 1:
        return values
    return op(
        "Clip", op("Floor", op("Add", values, np.float32(0.501))), np.float32(0), np.float32(255)
    )
