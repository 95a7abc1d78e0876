"""What a probe's report opens with."""

from locascope.probing import rules, wording
from locascope.probing.judgement import Judgement
from locascope.probing.record import Record
from locascope.reporting.commands import shell_line
from locascope.reporting.opening import NextStep, Opening, opening_of, remedy_for


def probe_opening(verdict: Judgement, record: Record) -> Opening:
    sample, step = record.data.modality.sample, None
    if record.origin:
        step = remedy_for(record.checks, verdict.adjusted, record.origin, sample)
    is_useful = verdict.score is not None and not verdict.score_details.is_guessing
    if not step and is_useful and any(model.pipeline for model in record.models):
        command = shell_line(["locascope", "fit", str(verdict.folder), "-o", "model.safetensors"])
        step = NextStep("Fit a model to ship. It tries stronger learners than the probe:", command)
    elif not step and verdict.reason:
        step = NextStep(wording.next_step(verdict.reason, record.data.modality))
    chosen = next((row[2] for row in record.chosen if tuple(row[:2]) == rules.TOP), "")
    title = record.titles.get(chosen)
    learner = f"the best learner ({title})" if title else "the best learner"
    return opening_of(
        verdict.score_details, verdict.adjusted, record.checks, step, sample=sample, learner=learner
    )
