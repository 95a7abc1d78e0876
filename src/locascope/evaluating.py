"""`evaluate`: a saved model's score on labelled data, or on a batch of which a few are labelled."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from locascope.data.account import UNLABELLED
from locascope.data.dataset import Dataset
from locascope.data.decoding.decode import quiet_decoders
from locascope.data.source import Sample
from locascope.evaluation.assessment import Assessment
from locascope.evaluation.evaluate import evaluate as evaluate_outputs
from locascope.evaluation.planning import protocol_for_model
from locascope.evaluation.score import Score
from locascope.model.answers import Answers, answers_to
from locascope.model.conforming import Stated
from locascope.model.estimating import basis_text, labels_to_halve, of_batch
from locascope.model.labelled import Draw, open_labelled
from locascope.model.model import Model, load_model
from locascope.model.page import write_model_page
from locascope.probing.trained import copies_of_training, run_folder
from locascope.reporting.commands import shell_line
from locascope.reporting.concepts import mistakes_text
from locascope.reporting.opening import NextStep, Opening, opening_of
from locascope.reporting.score import with_interval
from locascope.support.errors import InputError
from locascope.support.files import cache_folder, json_digest, make_output_folder
from locascope.support.memory import keeping_freed_memory
from locascope.support.output import check_kind, write_record
from locascope.support.text import METRIC_NAMES, counted, listed
from locascope.support.untouched import leaving_no_trace

_WORTH_ADDING = 0.05  # Of the score, below that of the model's own source.
_FEWEST_MISTAKES, _MOSTLY = 5, 0.6


@dataclass(frozen=True, repr=False)
class Evaluated:
    """Each key of `as_json()` is an attribute too, such as `score`."""

    facts: dict[str, Any]
    opening: Opening
    assessment: Assessment

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("facts", ()):
            raise AttributeError(name)
        return Path(self.facts[name]) if name == "report" else self.facts[name]

    def as_json(self) -> dict[str, Any]:
        return self.facts

    def __repr__(self) -> str:
        return self.opening.summary


@leaving_no_trace()
def evaluate(
    model: Model | str | os.PathLike[str],
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    run: str | os.PathLike[str] | None = None,
    device: str | None = None,
    **load: Any,
) -> Evaluated:
    """Score a model on labelled data. From the labels in `predict`'s table, estimate the batch.

    Args:
        data, load: as for `load_data`, and `orientation` as for `predict`. Of a given split, only
            the test part is scored.
        output: the folder for the report. By default one in the cache.
        run: the folder that the model was fitted from, if it has moved. Copies of its training
            samples are left out.
    """
    path = None if isinstance(model, Model) else Path(model).expanduser()
    model = model if isinstance(model, Model) else load_model(model, device)
    known, folder = model.description.target, run_folder(model, run, path)
    if output is not None:
        check_kind(make_output_folder(output), "evaluation")
    opened = open_labelled(data, load, model.schema, known, only_drawn=True)
    with keeping_freed_memory(), opened as (dataset, draw), quiet_decoders():
        rows, caveats = _testable(model, dataset, folder, is_drawn=draw is not None)
        contents = dataset.contents()
        answers = answers_to(
            model, [Sample(dataset.ids[row], contents[row], None) for row in rows], Stated()
        )
        if long := answers.rows.index[answers.rows.index.duplicated()].nunique():
            caveats.append(
                f"The answer for {counted(long, 'long recording')} is a mean over windows."
            )
        answers = answers.pooled()
        outputs, assessment = _assessed(answers, dataset, rows)
        protocol = protocol_for_model(dataset, rows)
        protocol = replace(protocol, left_out=dict.fromkeys(protocol.left_out, "not in this data"))
        score = evaluate_outputs(replace(protocol, caveats=tuple(caveats)), outputs).score
        score = of_batch(score, assessment, draw, len(dataset) - len(rows)) if draw else score
        step = _next_step(model, score, assessment, _adding(data, load.get("labels"), folder, path))
        opening = _opening(model, score, draw, step, _mistakes(model, answers, assessment))
        facts = _facts(model, score, assessment, draw)
        digest = json_digest([model.method, dataset.fingerprint, facts])[:16]
        report = (
            make_output_folder(output or cache_folder() / "evaluations" / digest) / "report.html"
        )
        facts |= {"summary": opening.summary, "report": str(report)}
        write_record(report.with_name("evaluation.json"), facts)
        title = f"{path.name if path else 'The model'} on {dataset.name}"
        write_model_page(report, title, model, opening, assessment, (dataset, rows))
    return Evaluated(facts, opening, assessment)


def _testable(
    model: Model, dataset: Dataset, folder: Path | None, *, is_drawn: bool
) -> tuple[np.ndarray, list[str]]:
    """Return the rows to score, and what is to be said of them and of the others."""
    is_kept, sample = (dataset.given_splits == "test") | dataset.is_split_made, model.sample_word
    caveats = [] if is_kept.all() else ["Only the test split was scored."]
    present = dataset.target.encoded(dataset.first_labels[is_kept]).sum(0) > 0
    unknown = [
        n
        for n, is_there in zip(dataset.classes, present, strict=False)
        if is_there and n not in model.classes
    ]
    if unknown and not is_drawn and not present[: len(model.classes)].any():
        raise InputError(
            f"The labels of {dataset.name} are {listed(unknown)}, but the model knows "
            f"{listed(model.classes)}. Give them the model's names."
        )
    if unknown:
        caveats.append(f"The model does not know {listed(unknown)}, so it is wrong on those.")
    if not is_drawn and any(e.role == UNLABELLED and e.kind != "time" for e in dataset.account):
        caveats.append(f"It says nothing of the {sample}s that have no label.")
    if (is_copy := copies_of_training(model, dataset, folder)) is None:
        why = "Name the folder that it was fitted from with --run."
        why = why if model.description.training else "It is too old to know them."
        caveats.append(f"Copies of the model's training {sample}s could not be left out. {why}")
        return np.flatnonzero(is_kept), caveats
    if is_copy[is_kept].all():
        raise InputError(
            f"Every {sample} is one that the model was fitted to, or a copy of one. Give new data. "
            f"The held-out answers of the latest fit are in {Path(folder or '') / 'model.html'}."
        )
    if copies := int(is_copy[is_kept].sum()):
        caveats.append(
            f"It leaves out {counted(copies, sample)} that the model was fitted to, "
            "or copies of such."
        )
    return np.flatnonzero(is_kept & ~is_copy), caveats


def _assessed(
    answers: Answers, dataset: Dataset, rows: np.ndarray
) -> tuple[np.ndarray, Assessment]:
    """Also return (rows, K) outputs to score. A class that the model lacks is never its answer."""
    target, extra = dataset.target, len(dataset.target.names) - answers.outputs.shape[1]
    values = torch.nn.functional.pad(answers.values, (0, extra)).numpy()
    decided = answers.labels.numpy()
    if target.kind == "tags":
        decided = np.pad(decided, ((0, 0), (0, extra)))
    outputs = target.encoded(decided) if target.kind == "classes" else values
    labels = dataset.first_labels[rows]
    return outputs, Assessment(target, labels, decided, values, np.ones(len(rows)))


def _mistakes(model: Model, answers: Answers, assessment: Assessment) -> list[str]:
    """Return sentences on what the mistakes share. Both have a row for each scored sample."""
    names, said = assessment.target.names, list[str]()
    if (phrases := model.phrases) and model.classes:
        said += filter(None, [mistakes_text(phrases, answers.features, ~assessment.is_right)])
    if assessment.target.kind != "classes" or len(names) < 3:
        return said
    counts = np.bincount(assessment.decided[~assessment.is_right], minlength=len(names))
    if counts.sum() < _FEWEST_MISTAKES or (share := counts.max() / counts.sum()) < _MOSTLY:
        return said
    return [*said, f"In {share:.0%} of its mistakes it answers “{names[counts.argmax()]}”."]


def _opening(
    model: Model, score: Score, draw: Draw | None, step: NextStep | None, more: Sequence[str]
) -> Opening:
    sample, own = model.sample_word, list[str]()
    opening = opening_of(score, None, [], step, sample=sample, learner=model.description.title)
    if model.score is not None:
        own.append(f"On its own source, its {_said(model.score_details)}.")
    if score.value is None:
        return replace(opening, caveats=[*opening.caveats, *own])
    headline, basis = f"On these {counted(score.tested, sample)}, the model's {_said(score)}.", []
    if draw:
        headline = f"On the batch of {draw.size:,} {sample}s, the model's {_said(score, 'about ')}."
        basis = [basis_text(score, draw)]
    # A model that is out of its depth is often below guessing, which needs no other cause.
    others = opening.caveats[score.value < score.guessing :]
    return replace(opening, headline=headline, caveats=[*basis, *own, *more, *others])


def _said(score: Score, about: str = "") -> str:
    number = with_interval(score.metric, score.value or 0, score.interval)
    return f"{METRIC_NAMES[score.metric]} is {about}{number}"


def _adding(data: Any, labels: Any, folder: Path | None, model: Path | None) -> str:
    """Return the command that fits the model again with this data."""
    paths = data if isinstance(data, list) else [data]
    given = paths if labels is None else [*paths, labels]
    if not all(isinstance(part, str | os.PathLike) for part in given):
        return f"verdict.fit(add=data{'' if labels is None else ', add_labels=labels'})"
    if folder and folder.is_relative_to(Path.cwd()):
        folder = folder.relative_to(Path.cwd())
    words = ["locascope", "fit", str(folder or "FOLDER")]
    words += [word for path in paths for word in ("--add", str(path))]
    words += [] if labels is None else ["--add-labels", str(labels)]
    return shell_line([*words, "-o", f"{model.stem if model else 'model'}-added.safetensors"])


def _next_step(model: Model, score: Score, assessment: Assessment, command: str) -> NextStep | None:
    has_new = len(assessment.target.names) > len(model.description.target.names)
    loss = 0 if model.score is None or score.value is None else model.score - score.value
    if not has_new and loss < _WORTH_ADDING:
        return None
    text = f"Fit the model again with these labelled {model.sample_word}s added"
    if added := model.description.added:
        text += (
            f". A fit starts from the probe's data, so to keep the {added:,} that were added "
            "before, also repeat the last fit's --add and --add-labels"
        )
    return NextStep(f"{text}:", command)


def _facts(model: Model, score: Score, assessment: Assessment, draw: Draw | None) -> dict[str, Any]:
    return {
        "score": score.value,
        "interval": score.interval,
        "metric": score.metric,
        "score_details": asdict(score),
        "stated_score": model.score,
        "accuracy": assessment.accuracy,
        "by_class": assessment.by_class(),
        "calibration_error": assessment.calibration_error,
        "confusion": assessment.confusion.tolist() if assessment.target.kind == "classes" else None,
        "batch_size": draw and draw.size,
        "labels_to_halve": draw and labels_to_halve(draw),
    }
