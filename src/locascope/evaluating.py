"""`evaluate`: a saved model's score on labelled data, or on a batch of which a few are labelled."""

import math
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from locascope.data.dataset import Dataset
from locascope.data.joining import joined, relabelled
from locascope.evaluation.assessment import Assessment
from locascope.evaluation.evaluate import evaluate as evaluate_outputs
from locascope.evaluation.planning import protocol_for_model
from locascope.evaluation.score import Score
from locascope.evaluation.statistics import wilson
from locascope.loading import open_dataset, reading_like
from locascope.modalities import MODALITIES
from locascope.model.answers import Answers
from locascope.model.model import Model, load_model
from locascope.model.page import write_model_page
from locascope.model.runs import likely_folders
from locascope.model.samples import DatasetRows
from locascope.probing.finding import find_probed
from locascope.probing.record import stored_request
from locascope.probing.stored import TRAINED, read_probe
from locascope.reporting.commands import shell_line
from locascope.reporting.opening import NextStep, Opening, opening_of
from locascope.reporting.score import with_interval
from locascope.support.errors import InputError
from locascope.support.files import cache_folder, json_digest, make_output_folder, read_arrays
from locascope.support.memory import keeping_freed_memory
from locascope.support.output import check_kind, write_record
from locascope.support.progress import say
from locascope.support.text import counted, listed, score_text
from locascope.support.untouched import leaving_no_trace

_MAX_SEARCHED = 10_000  # Training samples, for near copies. Among more, only exact ones are found.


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
    """Score a model on labelled data. From the labels in `predict`'s table, estimate the whole batch.

    Args:
        data, load: as for `load_data`. Of a given split, only the test part is scored.
        output: the folder for the report. By default one in the cache.
        run: the folder that the model was fitted from, if it has moved. Copies of its training
            samples are left out.
    """
    path = None if isinstance(model, Model) else Path(model).expanduser()
    model = model if isinstance(model, Model) else load_model(model, device)
    known, how = model.description.target, model.description.preprocessing
    if output is not None:
        check_kind(make_output_folder(output), "evaluation")
    reading = reading_like(known, how.axes) | {
        k: v for k, v in load.items() if v not in (None, False)
    }
    with keeping_freed_memory(), open_dataset(data, reading, is_partial=True) as opened:
        for omission in opened.omissions:
            say(omission)
        dataset, sample = relabelled(opened, known), MODALITIES[opened.axes].sample
        folder = _run_folder(model, run, path)
        rows, caveats = _testable(dataset, folder)
        answers = model.answer(DatasetRows(dataset, rows)).whole()
        outputs, assessment = _assessed(answers, dataset, rows)
        protocol = replace(protocol_for_model(dataset, rows), caveats=tuple(caveats))
        score = evaluate_outputs(protocol, outputs).score
        if unknown := dataset.classes[len(known.classes) :]:
            score.caveats.append(
                f"The model does not know {listed(unknown)}, so it is wrong on those."
            )
        more = 0
        if dataset.batch_size > len(rows):
            score, more = _of_batch(score, assessment, dataset.batch_size)
        step = _next_step(model, score, data, load, folder)
        opening = _opening(model, score, more, dataset.batch_size, step, sample)
        facts = _facts(model, score, assessment) | {"labels_to_halve": more or None}
        digest = json_digest([model.method, dataset.fingerprint, facts])[:16]
        report = (
            make_output_folder(output or cache_folder() / "evaluations" / digest) / "report.html"
        )
        facts |= {"summary": opening.summary, "report": str(report)}
        write_record(report.with_name("evaluation.json"), facts)
        write_model_page(
            report, f"The model on {dataset.name}", model, opening, assessment, (dataset, rows)
        )
    return Evaluated(facts, opening, assessment)


def _run_folder(
    model: Model, given: str | os.PathLike[str] | None, path: Path | None
) -> Path | None:
    run = model.description.run
    if given is not None:
        if not (Path(given).expanduser() / "probe.json").exists():
            raise InputError(
                f"{given} has no probe.json. Give the folder that the model was fitted from."
            )
        return Path(given).expanduser()
    return (
        next((f for f in likely_folders(run, path) if stored_request(f) == run), None)
        if run
        else None
    )


def _testable(dataset: Dataset, folder: Path | None) -> tuple[np.ndarray, list[str]]:
    """Return the rows to score, and what is to be said of the others."""
    is_kept = (dataset.given_splits == "test") | dataset.is_split_made
    caveats = [] if is_kept.all() else ["Only the test split was scored."]
    if folder is None:
        caveats.append(
            "The folder that the model was fitted from was not found, so copies of its training "
            "samples are not left out. Name it with --run."
        )
        return np.flatnonzero(is_kept), caveats
    if (is_copy := _copies_of_training(dataset, folder) & is_kept).any():
        if (is_copy == is_kept).all():
            raise InputError(
                "Every sample is one that the model was fitted to, or a copy of one. Give new data. "
                f"The model's own held-out answers are in {folder / 'model.html'}."
            )
        caveats.append(
            f"{counted(int(is_copy.sum()), 'sample')} with a copy in training were left out."
        )
    return np.flatnonzero(is_kept & ~is_copy), caveats


def _copies_of_training(dataset: Dataset, folder: Path) -> np.ndarray:
    """Return (N,) bool. Near copies are found too while the probe's data is at hand."""
    trained = set(map(bytes, read_arrays(folder / TRAINED).get("digests", ())))
    is_copy = np.array([bytes(digest) in trained for digest in dataset.digests])
    if is_copy.all() or not 0 < len(trained) <= _MAX_SEARCHED:
        return is_copy
    with suppress(InputError):
        probed = find_probed(folder, read_probe(folder)[1], None, {})
        with open_dataset(probed.data, probed.load, for_scoring=True) as old:
            both = joined(old, dataset)
            was_trained = np.array([bytes(digest) in trained for digest in both.digests])
            is_copy |= both.has_copy_among(was_trained)[len(old) :]
    return is_copy


def _assessed(
    answers: Answers, dataset: Dataset, rows: np.ndarray
) -> tuple[np.ndarray, Assessment]:
    """Also return (rows, K) outputs to score. A class that the model lacks is never its answer."""
    target, extra = dataset.target, len(dataset.target.names) - answers.outputs.shape[1]
    values, decided = (
        torch.nn.functional.pad(answers.values, (0, extra)).numpy(),
        answers.labels.numpy(),
    )
    if target.kind == "tags":
        decided = np.pad(decided, ((0, 0), (0, extra)))
    outputs = target.encoded(decided) if target.kind == "classes" else values
    return outputs, Assessment(
        target, dataset.first_labels[rows], decided, values, np.ones(len(rows))
    )


def _of_batch(score: Score, assessment: Assessment, size: int) -> tuple[Score, int]:
    """Return the score of a batch from a random few of it, and the labels that would halve its interval.

    So few have classes of one or two, so for classes it is the plain accuracy.
    """
    count = len(assessment.labels)
    more = math.ceil(1 / ((1 / count - 1 / size) / 4 + 1 / size)) - count
    if assessment.target.kind != "classes":
        return score, more
    value = float(assessment.is_right.mean())
    interval = wilson(value, count / (1 - count / size))
    guessing = 1 / len(assessment.target.names)
    found = replace(score, metric="accuracy", value=round(value, 4), interval=interval, reason=None)
    return replace(found, left_out={}, guessing=round(guessing, 4)), more


def _opening(
    model: Model, score: Score, more: int, size: int, step: NextStep | None, sample: str
) -> Opening:
    opening = opening_of(score, None, [], step, sample=sample, learner=model.description.title)
    said = []
    if more and score.value is not None:
        said.append(
            f"That is estimated for all {size:,} {sample}s of the batch, from {score.tested:,} labels. "
            f"About {more:,} more would halve the interval: `predict --to-label {score.tested + more}` "
            "chooses them."
        )
    if model.score is not None:
        stated = with_interval(model.score_details.metric, model.score, model.interval)
        said.append(f"On its own source, the model's score is {stated}.")
    return replace(opening, caveats=[*said, *opening.caveats])


def _next_step(
    model: Model, score: Score, data: Any, load: dict[str, Any], folder: Path | None
) -> NextStep | None:
    if model.interval is None or score.interval is None or score.interval[1] >= model.interval[0]:
        return None
    text = (
        f"The model is clearly below the {score_text(score.metric, model.score or 0)} of its own "
        "source. Fit it again with these samples added"
    )
    if not isinstance(data, str | os.PathLike):
        return NextStep(f"{text}: verdict.fit(add=data).")
    labels = ["--add-labels", str(load["labels"])] if load.get("labels") else []
    words = ["locascope", "fit", str(folder or "FOLDER"), "--add", str(data), *labels]
    return NextStep(f"{text}:", shell_line([*words, "-o", "model-2.safetensors"]))


def _facts(model: Model, score: Score, assessment: Assessment) -> dict[str, Any]:
    facts = {
        "score": score.value,
        "interval": score.interval,
        "metric": score.metric,
        "score_details": asdict(score),
        "stated_score": model.score,
        "accuracy": assessment.accuracy,
        "by_class": assessment.by_class(),
        "calibration_error": assessment.calibration_error,
    }
    is_square = assessment.target.kind == "classes"
    return facts | {"confusion": assessment.confusion.tolist() if is_square else None}
