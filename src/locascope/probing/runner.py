"""Running a probe: each step is measured, judged, stored and shown."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from locascope.checks.catalogue import run_checks
from locascope.checks.context import Context
from locascope.checks.files import files_table, write_own_files
from locascope.data.dataset import Dataset
from locascope.data.download import DownloadError
from locascope.evaluation.evaluate import Evaluation, evaluate_learner
from locascope.evaluation.evidence import PipelineName
from locascope.evaluation.planning import example_rows, is_probed
from locascope.evaluation.predictions import Predictions, write_predictions
from locascope.evaluation.storage import write_protocol
from locascope.learners import dino, mobilenet, resnet
from locascope.learners.backbone import full_name, load_backbone
from locascope.learners.extraction import Extraction
from locascope.learners.pipelines import Pipeline
from locascope.modalities.modality import Backbones
from locascope.paper.networks.catalogue import Architecture
from locascope.probing import networks, rules, tables, wording
from locascope.probing.examples import example_strips
from locascope.probing.judgement import Judgement
from locascope.probing.judging import has_settled, step_line, verdict_from
from locascope.probing.ladder import MOST_COMPARED, Clock, OutOfTimeError, ladder_for
from locascope.probing.measure import Measured, Measurement
from locascope.probing.record import (
    CurvePoint,
    DataSummary,
    Origin,
    Record,
    check_undisturbed,
)
from locascope.probing.stored import PROTOCOL, claim
from locascope.probing.verdict import Verdict
from locascope.reporting.concepts import ConceptReport
from locascope.reporting.records import CheckRecord, records_of
from locascope.reporting.review import Review
from locascope.support.devices import choose_device
from locascope.support.files import write_arrays, write_json
from locascope.support.progress import progress_bar, say
from locascope.variables.concepts import encoded
from locascope.variables.phrases import phrases_with
from locascope.variables.roles import assign_roles, backbone_for
from locascope.views.view import Size

_DESCRIBED = 1000  # Images, in which concepts are looked for.


@dataclass(frozen=True, kw_only=True)
class Setting:
    """All that the steps follow from. `request` is its digest, and `reads` the user's own files."""

    request: str
    folder: Path
    dataset: Dataset
    origin: Origin
    data: DataSummary
    fit: str
    backbone: str
    networks: Sequence[Architecture]
    network_size: Size
    seed: int
    device: str | None
    precision: str
    cautions: list[str]
    has_faults: bool
    reads: list[Path]
    phrases: list[str] | None  # To add to the listed ones. With None, no concept is looked for.


class Runner:
    def __init__(self, setting: Setting) -> None:
        self.setting, self.folder, self.cautions = setting, setting.folder, list(setting.cautions)
        dataset, modality = setting.dataset, setting.data.modality
        for caution in setting.cautions:
            say(caution)
        self.device, self._is_missing = choose_device(setting.device), dict[str, bool]()
        named = "" if setting.backbone in ("auto", "none") else full_name(setting.backbone)
        wanted = Backbones(resnet.NAME, dino.NAME, mobilenet.NAME)
        if setting.backbone != "auto":
            wanted = Backbones(resnet.NAME if named else "", named if named != resnet.NAME else "")
        self.learners = modality.learners(dataset, shape := tuple(setting.data.shape[1:]), wanted)
        backbone = backbone_for(dataset, self.device) if wanted.usual else None
        self.roles = assign_roles(dataset, setting.origin.adjust_for, backbone)
        whole = self.roles.protocol(setting.origin.sampling)
        self.protocol = protocol = whole.take(is_probed(whole))
        first = max(modality.first_count, 3 * len(dataset.classes))
        self.steps = ladder_for(
            len(protocol),
            first,
            self.learners,
            begins_strong=bool(named),
            is_cheap=modality.axes < 2,
        )
        is_used = any(
            pipeline.backbone for pipeline in (*self.learners.local, *self.learners.strong)
        )
        if named and is_used and not self._has(resnet.NAME) and self._has(named):
            self.learners = modality.learners(dataset, shape, Backbones(named))
        self.earlier = claim(self.folder, setting.request, setting.origin)
        write_protocol(self.folder / PROTOCOL, whole)
        examples = example_rows(whole, setting.seed)
        self.extraction = Extraction(
            dataset, protocol.rows, examples, self.device, setting.precision
        )
        self.measurement = Measurement(protocol, self.extraction, self.learners, setting.fit)
        self._curves: dict[tuple[Pipeline, int], tuple[list[CurvePoint], list[float]]] = {}
        self._early_checks: list[CheckRecord] | None = None

    def run(self, steps: int | None, end: float, *, settles: bool, draws: bool) -> Verdict:
        """Do so many `steps`, or go on until the clock reads `end` or the answer `settles`."""
        last, (verdict, record) = min(steps or len(self.steps), len(self.steps)), self.earlier
        history = (
            []
            if record is None
            else [*record.earlier, (record.compared, verdict.sufficient if verdict else [])]
        )
        number, clock, measured = min(len(history), last), Clock(), None
        while number < last and not (
            settles and verdict and record and has_settled(verdict, record)
        ):
            began = time.monotonic()
            if number and clock.end == float("inf"):
                clock.end = end - min(10, (end - began) / 4)
            try:
                measured = self._measured(number + 1, clock)
            except OutOfTimeError:
                say(f"Step {number + 1} would not end in time.")
                break
            number += 1
            if number < last or draws:
                checks = self._checks_without_learners() if number < last else []
                record, evaluation = self._record(measured, number, history)
                record, verdict = self._stored(replace(record, checks=checks), measured, evaluation)
                history.append((record.compared, verdict.sufficient))
                say(step_line(verdict, record))
            if number == 1:  # What is left to do after the last step takes about twice the first.
                clock.end = end - min(2 + 2 * (time.monotonic() - began), (end - began) / 3)
        if measured or not (verdict and record and record.is_checked and record.step == number):
            measured = measured or self._measured(number, Clock())
            verdict = self._finished(measured, *self._record(measured, number, history))
        if self.setting.phrases is not None:
            verdict = replace(verdict, concepts=self._concepts(self.setting.phrases).found)
        if draws:
            from locascope.probing.report import write_probe_report

            return write_probe_report(self.folder)
        return Verdict(**vars(verdict))

    def _concepts(self, added: list[str]) -> ConceptReport:
        dataset, protocol = self.setting.dataset, self.protocol
        rows = protocol.rows[protocol.fitted][: max(_DESCRIBED, 40 * len(dataset.classes))]
        try:
            phrases, features = phrases_with(added)[0], encoded(dataset, rows, self.device)
            report = ConceptReport.of(dataset, rows, features, phrases, added)
        except DownloadError as error:
            report = ConceptReport.lacking(error, added)
            say(report.note)
        report.write(self.folder)
        return report

    def _has(self, backbone: str) -> bool:
        """A backbone is fetched when a step first needs it. Without it the probe goes on."""
        if backbone and backbone not in self._is_missing:
            try:
                load_backbone(backbone, self.device, self.setting.precision)
                self._is_missing[backbone] = False
            except DownloadError as error:
                self._is_missing[backbone] = True
                self.cautions.append(
                    f"{error} The probe went on without it, so its scores are lower than they "
                    "need be."
                )
                say(self.cautions[-1])
        return not self._is_missing.get(backbone)

    def _measured(self, number: int, clock: Clock) -> Measured:
        step, learners = self.steps[number - 1], self.learners
        self.measurement.learners = replace(
            learners,
            local=[pipeline for pipeline in learners.local if self._has(pipeline.backbone)],
            quick=[
                pipeline
                for pipeline in learners.quick
                if step.quick and self._has(pipeline.backbone)
            ],
            strong=[
                pipeline
                for pipeline in learners.strong
                if step.strong and self._has(pipeline.backbone)
            ],
            finer=[
                pipeline
                for pipeline in learners.finer
                if step.finer and self._has(pipeline.backbone)
            ],
        )
        clock.begin(work := self.measurement.work_left(step))
        with progress_bar(f"Step {number}", work) as advance:

            def worked(operations: float) -> None:
                advance(operations)
                clock.advance(operations)

            return self.measurement.measure(step, worked)

    def _record(
        self, measured: Measured, number: int, history: list[tuple[int, list[str]]]
    ) -> tuple[Record, Evaluation]:
        setting, data, whole = self.setting, self.setting.data, measured.usual(rules.WHOLE).protocol
        best, evaluation = measured.usual(rules.TOP), evaluate_learner(measured.joined(rules.TOP))
        pipelines = [own.pipeline for own in measured.tried.values()]
        titles = {pipeline.name: wording.title_of(pipeline, data) for pipeline in pipelines}
        if (key := (best.pipeline, len(best.protocol))) not in self._curves:
            self._curves[key] = tables.learning_curve(self.measurement.fitted(best))
        curve, gain = self._curves[key]
        record = Record(
            request=setting.request,
            data=data,
            step=number,
            steps=len(self.steps),
            train=whole.trained_on,
            test=int(whole.tested.sum()),
            folds=len(whole.fold_numbers),
            method="",
            score=evaluation.score,
            adjusted=evaluation.adjusted,
            compared=len(whole),
            unused=max(min(len(self.protocol), MOST_COMPARED) - len(whole), 0),
            earlier=history[: number - 1],
            backbone=next(
                (
                    pipeline.backbone
                    for pipeline in (best.pipeline, *pipelines[::-1])
                    if pipeline.backbone
                ),
                None,
            ),
            precision=setting.precision,
            titles=titles,
            chosen=[[*name, *measured.usual(name).pipeline.key] for name in measured.chosen],
            models=tables.models_of(measured, self.extraction, titles),
            shortlist=tables.shortlist_of(measured),
            cheapest=tables.cheapest_of(measured, self.extraction),
            curve=curve,
            gain=gain,
            size_needed=self.measurement.size_needed(measured),
            cautions=self.cautions,
            has_faults=setting.has_faults,
            origin=setting.origin,
            lacked=[name for name, is_missing in self._is_missing.items() if is_missing],
        )
        method = wording.method(record, pipelines, setting.dataset.metric, setting.seed)
        return replace(record, method=method), evaluation

    def _checks_without_learners(self) -> list[CheckRecord]:
        if self._early_checks is None:
            dataset = self.setting.dataset
            checked = run_checks(Context(dataset), self.roles)
            self._early_checks, pictures = records_of(checked, dataset, self.roles.detected)
            write_arrays(self.folder / "pictures.npz", pictures)
        return self._early_checks

    def _finished(self, measured: Measured, record: Record, evaluation: Evaluation) -> Judgement:
        """Add what is done once, after the last step: the user's networks and all the checks."""
        setting = self.setting
        dataset = self.setting.dataset
        own = dict[PipelineName, Predictions]()
        quick = next(
            measured.tried[a.key] for a in self.learners.local[::-1] if a.key in measured.tried
        )
        if setting.networks:
            how = setting.network_size, setting.fit, setting.seed, setting.device
            own, failures = networks.trained(setting.networks, quick.protocol, *how, self.folder)
            record = replace(record, cautions=[*record.cautions, *failures])
        # The checks want a doubt for as many labels as a good learner has seen.
        best = measured.usual(rules.TOP)
        twins = (
            t
            for t in measured.tried.values()
            if t.pipeline.backbone == best.pipeline.backbone != ""
        )
        widest = max([best, *twins], key=lambda result: len(result.protocol))
        fitted = self.measurement.fitted
        context = Context(dataset, self.extraction, fitted(quick), fitted(widest))
        checked = run_checks(context, self.roles)
        checks, pictures = records_of(checked, dataset, self.roles.detected)
        strips, examples = example_strips(context, measured, setting.data)
        check_undisturbed(self.folder, record.request)
        pictures |= {f"examples-{row}": strip.pixels for row, strip in enumerate(strips)}
        write_arrays(self.folder / "pictures.npz", pictures)
        table = files_table(self.roles, checked.findings)
        files = write_own_files(self.folder, table, setting.reads).name
        Review(self.roles, checked.findings, table, setting.origin).write(self.folder)
        record = replace(record, checks=checks, is_checked=True, examples=examples)
        record = replace(record, files=files)
        return self._stored(record, measured, evaluation, own)[1]

    def _stored(
        self,
        record: Record,
        measured: Measured,
        evaluation: Evaluation,
        of_networks: Mapping[PipelineName, Predictions] = {},
    ) -> tuple[Record, Judgement]:
        parts = {**tables.predictions_of(measured, evaluation), **of_networks}
        table = tables.table_of(parts, record.step)
        check_undisturbed(self.folder, record.request)
        write_predictions(self.folder, table)
        record.write(self.folder)
        verdict = verdict_from(table, record, self.folder)
        write_json(self.folder / "verdict.json", verdict.as_json())
        return record, verdict
