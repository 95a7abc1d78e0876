"""A model as one ONNX graph, from values in the files' own units to its answers.

torch exports the learner for one sample, and a loop runs that over the batch. The map of values
and the resizing come before it, written as ONNX's own operators so that any size is taken.
"""

import json
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from locascope.data.fitting import cropped_places
from locascope.data.values import ValueMap
from locascope.model.preprocessing import Preprocessing
from locascope.model.storage import KEY
from locascope.support.errors import InputError, describe
from locascope.support.files import replacing

if TYPE_CHECKING:
    from locascope.model.model import Model

_OPSET, _TOLERANCE = 20, 0.01


def write_onnx(path: Path, model: "Model") -> None:
    """`model` is on the CPU, in float32."""
    try:
        import onnx
        import onnxruntime
        import onnxscript  # noqa: F401 - torch's exporter needs it.
    except ImportError as error:
        raise InputError("Exporting needs: pip install 'locascope[onnx]'.") from error
    how, target = model.description.preprocessing, model.description.target
    names = ["probabilities", "predicted"] if target.classes else ["targets"]
    names += ["familiar"] if model.familiarity else []
    samples, head, familiarity = _trial_samples(how), model.head, model.familiarity

    def learner(prepared: Tensor) -> list[Tensor]:
        features = model.extractor(prepared)
        outputs = head.outputs(features)
        found = [head.answers(outputs), *([head.labels(outputs)] if target.classes else [])]
        return [*found, *([familiarity.excess(features) <= 0] if familiarity else [])]

    # This also fills what the learner caches.
    wanted = head.answers(model.unchecked(torch.from_numpy(samples))).numpy()
    about: dict[str, Any] = {
        "classes": target.classes,
        "targets": target.targets,
        "kind": target.kind,
    }
    about |= {"size": how.size, "rate": how.timing.rate if how.timing else 0}
    about |= {"score": model.score, "interval": model.interval}
    try:
        exported = _whole(_traced(learner, how), how, names)
        onnx.helper.set_model_props(exported, {KEY: json.dumps(about)})
        content = exported.SerializeToString()
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        found = session.run(None, {"samples": samples})[0]
    except Exception as error:  # The exporter's and the runtime's errors share no base class.
        raise InputError(
            f"This model cannot be written as ONNX ({describe(error)}). Save it as safetensors, or "
            "fit without --backbone: each of locascope's own learners can be exported."
        ) from error
    scale = 1 if target.classes else np.abs(wanted).max() + 1e-9
    if not (gap := np.abs(found - wanted).max() / scale) <= _TOLERANCE:
        raise InputError(
            f"The ONNX graph differs from the model by {gap:.2g}, so it was not written. Save the "
            "model as safetensors."
        )
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def _trial_samples(how: Preprocessing) -> np.ndarray:
    """Return (6, C, *size) made-up samples in the files' units, from grainy to smooth."""
    from scipy.ndimage import gaussian_filter

    random, samples = np.random.default_rng(0), []
    for blur in (0, 0.5, 1, 2, 4, 8):
        noise = gaussian_filter(
            random.normal(size=(*how.size, how.channels)), [blur] * how.axes + [0]
        )
        levels = (128 + 40 * noise / noise.std()).clip(0, 255)
        samples.append(how.value_map.inverse(levels) if how.value_map else levels.round())
    return np.moveaxis(np.stack(samples), -1, 1).astype(np.float32, order="C")


def _traced(learner: Callable[[Tensor], list[Tensor]], how: Preprocessing) -> Any:
    import onnx_ir.passes.common

    class OneSample(nn.Module):
        def forward(self, prepared: Tensor) -> tuple[Tensor, ...]:
            return tuple(answers[0] for answers in learner(prepared[None]))

    example = torch.zeros(how.channels, *how.sizings[-1][0])
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # The exporter remarks on its own internals.
        logger.setLevel(logging.ERROR)
        try:
            program = torch.onnx.export(
                OneSample().eval(), (example,), opset_version=_OPSET, dynamo=True, verbose=False
            )
        finally:
            logger.setLevel(level)
    assert program
    # The exporter notes where each node came from, with this machine's paths.
    onnx_ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto


class _Graph:
    """Nodes of ONNX. An input is the name of an earlier output, or an array for a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        from onnx import helper, numpy_helper

        names = [
            own
            if isinstance(own, str)
            else self("Constant", value=numpy_helper.from_array(np.asarray(own)))
            for own in inputs
        ]
        output = f"preprocessing_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output


def _whole(learner: Any, how: Preprocessing, names: list[str]) -> Any:
    from onnx import TensorProto, helper

    op, values, body = _Graph(), "samples", learner.graph
    if how.value_map:
        values = _mapped(op, values, how.value_map, how)
    size: tuple[int, ...] | None = None  # While it can be any.
    if how.timing and how.timing.rate:
        values, size = _cut_or_padded(op, values, how.timing.length), (how.timing.length,)
    is_cropped = how.sizings[0][1] != "resize" and size is None
    for shape, fit in how.sizings:
        if fit != "resize":
            for axis, kept in enumerate(cropped_places(size or how.size, shape, fit), 2):
                values = op("Gather", values, kept, axis=axis)
        values, size = _resized(op, values, shape), shape
    op.nodes.append(helper.make_node("Scan", [values], names, body=body, num_scan_inputs=1))
    sides = (
        how.size
        if is_cropped
        else [["length"], ["height", "width"], ["depth", "height", "width"]][how.axes - 1]
    )
    kinds = [output.type.tensor_type for output in body.output]
    ends = (
        [helper.make_tensor_value_info("samples", TensorProto.FLOAT, ["N", how.channels, *sides])],
        [
            helper.make_tensor_value_info(
                name, kind.elem_type, ["N", *(side.dim_value for side in kind.shape.dim)]
            )
            for name, kind in zip(names, kinds, strict=True)
        ],
    )
    return helper.make_model(
        helper.make_graph(op.nodes, "locascope", *ends),
        opset_imports=learner.opset_import,
        ir_version=learner.ir_version,
        functions=learner.functions,
    )


def _mapped(op: _Graph, values: str, value_map: ValueMap, how: Preprocessing) -> str:
    """Interpolate between each band's knots, which a binary search finds. A gap gets level 0."""
    width = 1 << (max(map(len, value_map.values)) - 1).bit_length()
    knots, levels, slopes = np.zeros((3, how.channels, width))
    for band in range(how.channels):
        own, heights = (
            table[min(band, len(table) - 1)] for table in (value_map.values, value_map.levels)
        )
        knots[band] = np.pad(own, (0, width - len(own)), "edge")
        levels[band] = np.pad(heights, (0, width - len(own)), "edge")
        slopes[band, : len(own) - 1] = np.diff(heights) / np.diff(own)
    by_band = (how.channels, *[1] * how.axes)
    exact = op("Max", op("Cast", values, to=11), knots[:, 0].reshape(by_band))  # In float64.
    place: Any = width * np.arange(how.channels).reshape(by_band)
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
