"""What a probe's report opens with."""

import shlex

from locascope.evaluation.folds import LEAST_TESTED
from locascope.evaluation.statistics import Estimate
from locascope.probing import rules, wording
from locascope.probing.judgement import Judgement
from locascope.probing.record import Record
from locascope.reporting.opening import (
    Opening,
    Scores,
    Step,
    around_leaks,
    opening_of,
    steps_to_mend,
)


def probe_opening(verdict: Judgement, record: Record, *, can_fit: bool) -> Opening:
    evidence, sample = verdict.evidence, record.data.modality.sample
    steps = steps_to_mend(record.checks, record.origin, record.to_review) if record.origin else []
    if can_fit:
        command = ["locascope", "fit", str(verdict.folder), "-o", "model.safetensors"]
        which = "the data as it is now" if steps else "all the data"
        steps.append(Step(f"Fit the recommended model to {which}:", shlex.join(command)))
    elif verdict.reason:
        steps.append(Step(wording.next_step(verdict.reason, record.data.modality)))
    if record.test < LEAST_TESTED:
        why = f"There are too few test {sample}s to measure a score."
        return opening_of(why, record.checks, steps, sample)
    best = Estimate(evidence["best"], evidence["best_interval"])
    chosen = next((row[2] for row in record.chosen if tuple(row[:2]) == rules.TOP), "")
    scores = Scores(
        learner=f"the best learner ({title})"
        if (title := record.titles.get(chosen))
        else "the best learner",
        metric=evidence["metric"],
        without_leak=best,
        adjusted=verdict.adjusted,
        guessing=evidence["baseline"],
    )
    return opening_of(around_leaks(scores, record.checks), record.checks, steps, sample)
