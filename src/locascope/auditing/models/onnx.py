"""A model in an ONNX file."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor

from locascope.auditing.models.model import AuditedModel, with_decisions
from locascope.model.schema import COMMON_AXES
from locascope.model.storage import KEY
from locascope.support.errors import InputError, describe

_MOST_CHANNELS = 16


def from_onnx(path: Path, axes: int, bands: int) -> AuditedModel:
    """The data's number of `axes` and of `bands` tell how its input is laid out."""
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(f"{path.name} needs: pip install 'locascope[onnx]'.") from error
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Torch works between.
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no base class.
        raise InputError(f"Cannot read {path} ({describe(error)}). Export it again.") from error
    about = json.loads(session.get_modelmeta().custom_metadata_map.get(KEY, "null"))
    inputs, others = session.get_inputs(), {}
    if about and inputs[1:]:  # One of ours, of scans. The audit has those on the common axes.
        others = {inputs.pop().name: np.array(list(COMMON_AXES[:axes]))}
    if len(inputs) != 1:
        raise InputError(f"{path.name} has {len(inputs)} inputs. Export it with the samples alone.")
    count, *sides = (side if isinstance(side, int) else None for side in inputs[0].shape or [None])
    kind = inputs[0].type.removeprefix("tensor(").removesuffix(")")
    dtype, names = np.dtype("float32" if kind == "float" else kind), session.get_outputs()

    def run(batch: Tensor) -> dict[str, np.ndarray]:
        """A file may take only batches of the size that it was exported with."""
        if dtype.kind in "iu":
            batch = batch.round().clamp(np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**31))
        values, step = batch.numpy().astype(dtype, copy=False), count or len(batch)
        filled = values[np.arange(-(-len(values) // step) * step) % len(values)]
        parts = [
            session.run(None, {inputs[0].name: few, **others})
            for few in np.split(filled, len(filled) // step)
        ]
        if step == 1:  # The axis of the batch may have been squeezed away.
            parts = [[np.reshape(array, (1, -1)) for array in part] for part in parts]
        return {
            output.name: np.concatenate(arrays)[: len(values)]
            for output, *arrays in zip(names, *parts, strict=True)
            if np.shape(arrays[0])[:1] == (step,)
        }

    layout, channels, size = _layout_of(sides, axes, bands)
    known = tuple(side for side in size if side)
    own = known if known and len(known) == len(size) else None
    model = AuditedModel(
        name=path.name,
        run=run,
        size=own,
        channels=channels,
        layout=layout,
        takes_own_units=dtype.kind in "iu",
    )
    if not about:
        return model
    classes = [[name] for name in about["classes"]] or None

    def run_ours(batch: Tensor) -> np.ndarray:
        values, *others = run(batch).values()
        return with_decisions(about["kind"], values, others[0]) if others else values

    return replace(
        model,
        run=run_ours,
        known_classes=classes,
        takes_own_units=True,
        own_size=tuple(about["size"]),
        rate=about["rate"],
    )


def _layout_of(
    sides: list[int | None], axes: int, bands: int
) -> tuple[str, int | None, list[int | None]]:
    """Return the layout, the channels and the size of an input with these sides after the batch."""
    if not sides:
        return "channels first", None, []
    if len(sides) == axes:
        return "no axis for channels", 1, sides
    if len(sides) == 1:
        return "flat", None, []
    first, last = sides[0] or np.inf, sides[-1] or np.inf
    if first != bands and (last == bands or last < min(first, _MOST_CHANNELS + 1)):
        return "channels last", sides[-1], sides[:-1]
    return "channels first", sides[0], sides[1:]
