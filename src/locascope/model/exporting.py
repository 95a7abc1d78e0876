"""A model as one ONNX graph, from values in the files' own units to its answers.

torch exports the learner for one sample, and a loop runs that over the batch. The schema's steps
come before it, and the file's metadata holds the schema itself.
"""

import json
import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from locascope.model.graph import whole_graph
from locascope.model.schema import COMMON_AXES, Schema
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
    schema, target = model.schema, model.description.target
    names = ["probabilities", "predicted"] if target.classes else ["targets"]
    names += ["familiar"] if model.familiarity else []
    samples, head, familiarity = _trial_samples(schema), model.head, model.familiarity

    def learner(prepared: Tensor) -> list[Tensor]:
        features = model.extractor(prepared)
        outputs = head.outputs(features)
        found = [head.answers(outputs), *([head.labels(outputs)] if target.classes else [])]
        return [*found, *([familiarity.excess(features) <= 0] if familiarity else [])]

    learner(model.blank(1))  # What it caches could not be computed while it is traced.
    wanted = head.answers(model.unchecked(torch.from_numpy(samples))).numpy()
    about: dict[str, Any] = {
        "classes": target.classes,
        "targets": target.targets,
        "kind": target.kind,
    }
    about |= {"size": schema.size, "rate": schema.rate, "schema": schema.as_json()}
    about |= {"score": model.score, "interval": model.interval}
    try:
        exported = whole_graph(_traced(learner, schema), schema, names)
        onnx.helper.set_model_props(exported, {KEY: json.dumps(about)})
        content = exported.SerializeToString()
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        turned = (
            {"orientation": np.array(list(COMMON_AXES[: schema.axes]))}
            if schema.were_turned
            else {}
        )
        found = session.run(None, {"samples": samples, **turned})[0]
    except Exception as error:  # The exporter's and the runtime's errors share no base class.
        raise InputError(
            f"This model cannot be written as ONNX ({describe(error.__cause__ or error)}). Save it "
            "as safetensors, or fit it with another --backbone."
        ) from error
    scale = 1 if target.classes else np.abs(wanted).max() + 1e-9
    if not (gap := np.abs(found - wanted).max() / scale) <= _TOLERANCE:
        raise InputError(
            f"The ONNX graph differs from the model by {gap:.2g}, so it was not written. Save the "
            "model as safetensors."
        )
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def _trial_samples(schema: Schema) -> np.ndarray:
    """Return (6, C, *size) made-up samples in the files' units, from grainy to smooth."""
    from scipy.ndimage import gaussian_filter

    random, samples = np.random.default_rng(0), []
    for blur in (0, 0.5, 1, 2, 4, 8):
        noise = gaussian_filter(
            random.normal(size=(*schema.size, schema.channels)), [blur] * schema.axes + [0]
        )
        levels = (128 + 40 * noise / noise.std()).clip(0, 255)
        samples.append(schema.value_map.inverse(levels) if schema.value_map else levels.round())
    return np.moveaxis(np.stack(samples), -1, 1).astype(np.float32, order="C")


def _traced(learner: Callable[[Tensor], list[Tensor]], schema: Schema) -> Any:
    import onnx_ir.passes.common

    class OneSample(nn.Module):
        def forward(self, prepared: Tensor) -> tuple[Tensor, ...]:
            return tuple(answers[0] for answers in learner(prepared[None]))

    example = torch.zeros(schema.channels, *schema.sizings[-1][0])
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # The exporter remarks on its own internals.
        logger.setLevel(logging.ERROR)
        try:
            program = torch.onnx.export(
                OneSample().eval(),
                (example,),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
                custom_translation_table={torch.ops.aten._adaptive_avg_pool3d.default: _pooled},
            )
        finally:
            logger.setLevel(level)
    assert program
    # The exporter notes where each node came from, with this machine's paths.
    onnx_ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto


def _pooled(maps: Any, sides: Sequence[int]) -> Any:
    """The exporter lacks adaptive pooling of (N, C, D, H, W). It is a product along each axis."""
    import onnxscript

    op: Any = onnxscript.opset20
    for length, side in reversed(list(zip(maps.shape[2:], sides, strict=True))):
        places, cells = np.arange(length)[:, None], np.arange(side)
        is_in = (cells * length // side <= places) & (places < -(-(cells + 1) * length // side))
        weights = op.Constant(value_floats=(is_in / is_in.sum(0)).ravel().tolist())
        maps = op.Transpose(
            op.MatMul(maps, op.Reshape(weights, [length, side])), perm=[0, 1, 4, 2, 3]
        )
    return maps
