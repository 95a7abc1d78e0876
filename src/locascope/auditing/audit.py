"""Testing a trained model with one thing after another taken from its samples."""

import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from locascope.auditing import findings, reliance
from locascope.auditing.comparison import Others
from locascope.auditing.evaluation import Evaluation, evaluation_of
from locascope.auditing.marks import check_marks
from locascope.auditing.models.loading import open_model
from locascope.auditing.result import Audit
from locascope.auditing.shape_bias import conflicts_in, shape_bias
from locascope.checks.catalogue import Checked
from locascope.checks.context import Context
from locascope.checks.files import files_table
from locascope.data.loaded import Normalization
from locascope.data.options import working_size
from locascope.evaluation.predictions import write_predictions
from locascope.loading import open_dataset
from locascope.reporting.commands import DataArguments
from locascope.reporting.opening import NextStep, remedy_for
from locascope.reporting.records import records_of, shortcuts_among
from locascope.reporting.review import REVIEW, Review
from locascope.support.devices import choose_device
from locascope.support.errors import InputError, check_choice, check_number, check_whole, names_in
from locascope.support.files import cache_folder, json_digest, make_output_folder, write_arrays
from locascope.support.memory import keeping_freed_memory
from locascope.support.output import check_kind
from locascope.support.progress import progress_bar, say
from locascope.support.text import listed
from locascope.support.untouched import leaving_no_trace
from locascope.variables.roles import asked_for, assign_roles, backbone_for
from locascope.views.view import FAMILIES, UNCHANGED, View, fixed_names, in_order

_FEW_BLOCKS = 3  # For a first conclusion, for the other scales and for the cells.
_TO_PROBE = "See what the data itself offers, and whether another model would do better:"
_LAST_SECONDS = 10  # For the checks and the report.


@leaving_no_trace()
def audit(
    model: Any,
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    scrambles: str | Sequence[str] | None = None,
    family: str | Sequence[str] = "tree",
    max_images: int = 500,
    size: int | tuple[int, ...] | str | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    metric: str | None = None,
    device: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    class_names: Sequence[str] | None = None,
    minutes: float | None = None,
    cue_conflict: str | os.PathLike[str] | None = None,
    compare: Any = (),
    adjust_for: str | Sequence[str] | None = None,
    model_rate: float | None = None,
    precision: str = "auto",
    **load: Any,
) -> Audit:
    """Say what a model that is already trained relies on. The conclusion is stored and shown first.

    Args:
        model: `timm:NAME`, `torchvision:NAME`, `hf:OWNER/NAME`, a `save_pretrained` folder, an ONNX
            file, an `nn.Module`, a function from a batch to outputs, or a factory of either.
        data: anything that `load_data` takes. A torch `Dataset`'s tensors are passed as they are.
        output: the folder for the report. By default one in the cache.
        size: the model's input. Library models know theirs.
        mean, std: its normalisation: on a scale of 0 to 1 for 8-bit images, and otherwise in the
            files' own units. By default its library's, or the one that fits the labels.
        metric: by default `accuracy` or `r2` where the model gives the labels, and otherwise
            `agreement` with its own answer on the unchanged sample.
        weights: a safetensors file, a state dict or a checkpoint to load into the model.
        class_names: what its outputs stand for, in order.
        minutes: test on as many samples, up to `max_images`, as fit into this time.
        cue_conflict: the folder of Geirhos' images, for an ImageNet model's shape bias.
        compare: a probe of the same data and audits of other models, or their folders.
        adjust_for: as for `probe`: the confounders that the `adjusted` score is without.
        model_rate: the sample rate in hertz that a model of signals takes, if it does not say.
        precision: with `auto`, a library's model sees altered samples in bfloat16 where that is
            faster and hardly changes its outputs. With `float32` it does not.
        load: more arguments for `load_data`.
    """
    began = time.monotonic()
    check_whole("max_images", max_images, least=1)
    check_choice("precision", precision, ("auto", "float32"))
    if metric is not None:
        check_choice("metric", metric, ("accuracy", "agreement"))
    if minutes is not None:
        check_number("minutes", minutes, low=0, strict=True)
    families, chosen = names_in("family", family, FAMILIES), choose_device(device)
    given, names = _normalization(mean, std), class_names
    names = names.split(",") if isinstance(names, str) else names
    conflicts = conflicts_in(Path(cue_conflict).expanduser()) if cue_conflict else []
    if output:
        check_kind(make_output_folder(output), "audit")
    opened = open_dataset(data, load, may_download=True, for_scoring=True)
    with keeping_freed_memory(), opened as dataset:
        others, confounders = Others.of(compare or (), dataset), asked_for(adjust_for, dataset)
        sides = working_size(size, dataset.axes)
        trained = open_model(model, sides, weights, names, chosen, dataset.axes, dataset.channels)
        if model_rate is not None:
            check_number("model_rate", model_rate, low=0, strict=True)
            if dataset.axes > 1 or not dataset.timing.rate:
                raise InputError(
                    "--model-rate is for signals whose own rate is known. Give --rate too."
                )
            trained = replace(trained, rate=model_rate)
        if names is not None and dataset.classes and trained.outputs_for(dataset.classes) is None:
            raise InputError(
                "--class-names must name each of the data's classes once: "
                f"{listed(dataset.classes)}."
            )
        evaluation = evaluation_of(
            trained, data, dataset, max_images, sides, given, metric, precision
        )
        seen = evaluation.inputs.size
        asked = fixed_names(seen) if scrambles is None else names_in("scramble", scrambles)
        scrambled = [View.named(n, f).checked(seen) for f in families for n in in_order(asked)]
        bias, remark = shape_bias(evaluation, conflicts) if conflicts else (None, "")
        first = evaluation.model.outputs(
            evaluation.interpretation.scaling(evaluation.inputs.read(evaluation.rows[:2]))
        )
        # Named by its content, so that no other audit takes its place.
        identity = [trained.name, dataset.fingerprint, evaluation.notes, first.tolist(), max_images]
        identity += [minutes, [view.key for view in scrambled], others.folders, remark, confounders]
        folder = make_output_folder(
            output or cache_folder() / "audits" / json_digest(identity)[:16]
        )

        (folder / REVIEW).unlink(missing_ok=True)  # It may be of another audit.

        def stored(**fields: Any) -> Audit:
            outcome = _outcome(evaluation, folder, families, in_order(["none", *asked]), remark)
            return replace(outcome, shape_bias=bias, **fields).write()

        end = began + 60 * minutes - _LAST_SECONDS if minutes else math.inf
        _test_all(evaluation, scrambled, end, stored)
        roles = assign_roles(dataset, confounders, backbone_for(dataset, chosen))
        of_columns, by_attribute = findings.check_columns(evaluation, roles)
        found = [*findings.check_leaks(evaluation), *of_columns, *check_marks(evaluation, roles)]
        found += findings.check_tags(evaluation)
        checked = Checked.of([*found, *findings.check_cells(evaluation)], by_attribute)
        checks, pictures = records_of(checked, dataset)
        write_arrays(folder / "pictures.npz", pictures)
        scored = findings.scored(evaluation, roles)
        adjusted, sample = scored.adjusted if scored else None, Context(dataset).modality.sample
        arguments, table = DataArguments.of(data, load), files_table(roles, checked.findings)
        review = Review(roles, checked.findings, table, arguments, findings.mistakes(evaluation))
        review.write(folder, shows_all=False)
        outcome = stored(
            score_details=scored.score if scored else None,
            next_step=remedy_for(checks, adjusted, arguments, sample)
            or NextStep(_TO_PROBE, arguments.command("probe")),
            checks=checks,
            shortcuts=shortcuts_among(checks),
            by_attribute=by_attribute,
            adjusted=adjusted,
            compared=others.entries(chosen),
        )
    from locascope.auditing.report import write_audit_report

    write_audit_report(outcome)
    return outcome


def _test_all(
    evaluation: Evaluation, scrambled: list[View], end: float, stored: Callable[[], Audit]
) -> None:
    """The cues come first. But if the time has an `end`, each block gets every view in turn."""
    size, blocks = evaluation.inputs.size, range(len(evaluation.blocks))
    cues, few = [UNCHANGED, *reliance.cue_views(size).values()], reliance.scale_views(size)
    few += reliance.CELLS * (
        len(size) == 2 and evaluation.interpretation.metric in reliance.OF_CLASSES
    )

    def others(block: int) -> list[View]:
        return list(dict.fromkeys([*cues, *scrambled, *few * (block < _FEW_BLOCKS)]))

    with progress_bar("Testing", sum(len(others(block)) for block in blocks)) as advance:
        for block in blocks if end == math.inf else ():
            evaluation.test(block, cues)
            advance(len(cues))
            if block + 1 in (_FEW_BLOCKS, len(blocks)):
                outcome = stored()
                say(f"On {outcome.images:,} {outcome.modality.sample}s: {outcome.summary}")
        for block in blocks:
            began = time.monotonic()
            evaluation.test(block, others(block))
            advance(len(others(block)) - len(cues) * (end == math.inf))
            now = time.monotonic()
            if now + (now - began) * len(others(block + 1)) / len(others(block)) > end:
                break


def _outcome(
    evaluation: Evaluation, folder: Path, families: list[str], scrambles: list[str], remark: str
) -> Audit:
    """Store the predictions so far, and return what follows from them."""
    table = evaluation.table()
    metric = evaluation.interpretation.metric
    size = evaluation.inputs.size
    write_predictions(folder, table)
    write_arrays(
        folder / "samples.npz",
        {"audit": evaluation.inputs.shown(evaluation.inputs.read(evaluation.blocks[0])[:1])},
    )
    means, count = reliance.scores_by_view(table), len(evaluation.tested)
    keys = {
        family: {name: View.named(name, family).key for name in scrambles} for family in families
    }
    notes = [
        evaluation.notes[0].format(count=count),
        *evaluation.notes[1:],
        *filter(None, [remark]),
    ]
    if metric == "agreement":
        commonest = np.bincount(evaluation.truth).max() / count
        notes.append(f"Always giving its commonest answer would agree {commonest:.1%} of the time.")
    cues = {cue: view.name for cue, view in reliance.cue_views(size).items()}
    return Audit(
        folder,
        evaluation.model.name,
        evaluation.dataset.name,
        metric,
        count,
        {
            f: {n: means[key].value for n, key in own.items() if key in means}
            for f, own in keys.items()
        },
        notes,
        **reliance.by_cue(table, cues, metric),
        size=list(size),
    )


def _normalization(mean: Any, std: Any) -> Normalization | None:
    if mean is None and std is None:
        return None
    means, deviations = (np.ravel(v).tolist() if v is not None else None for v in (mean, std))
    for value in means or ():
        check_number("Each entry of mean", value, low=-math.inf)
    for value in deviations or ():
        check_number("Each entry of std", value, low=0, strict=True)
    return tuple(means or ()), tuple(deviations or ())
