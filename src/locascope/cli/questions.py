"""`demo`, `probe` and `audit`."""

import json
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from locascope.cli.options import (
    AdjustFor,
    AsJson,
    DataArgument,
    Device,
    FailOn,
    Fit,
    Output,
    default_output,
    failing_on,
    with_reading_options,
)
from locascope.cli.printing import show, show_failures, show_opening, show_table

if TYPE_CHECKING:
    from locascope.auditing.result import Audit
    from locascope.probing.verdict import Verdict


def demo(output: Output = None, device: Device = None) -> None:
    """See it work on generated images, offline, in under three minutes."""
    from locascope.demo.run import run_demo

    outcome = run_demo(output or default_output("demo"), device)
    for table in outcome.tables:
        show_table(table)
    show_failures(outcome.results)
    show(f"\nReport: {outcome.results.report}")
    if outcome.results.failed:
        raise typer.Exit(1)


@with_reading_options
def probe(
    data: DataArgument,
    output: Output = None,
    minutes: Annotated[
        float | None,
        typer.Option(
            help="Go as far as this time allows. By default until the answer settles, within 5."
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help="Do exactly so many, to repeat a verdict.")
    ] = None,
    size: Annotated[
        str, typer.Option(help="The side to work at, HEIGHTxWIDTH, native, or auto.")
    ] = "auto",
    backbone: Annotated[
        str, typer.Option(help="A timm model to take the place of the strong one, or none.")
    ] = "auto",
    fit: Fit = "resize",
    network: Annotated[
        list[str] | None,
        typer.Option(help="Add a network to the curves: a name, timm:NAME or file.py:factory."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides the samples taken and the folds.")] = 0,
    device: Device = None,
    precision: Annotated[
        str, typer.Option(help="Of the backbones: float32, bfloat16, float16, int8 or auto.")
    ] = "auto",
    concepts: Annotated[
        bool,
        typer.Option("--concepts", help="Also look for scenes and styles that go with a class."),
    ] = False,
    phrase: Annotated[
        list[str] | None, typer.Option(help="One more concept to look for. Repeat it.")
    ] = None,
    as_json: AsJson = False,
    fail_on: FailOn = None,
    adjust_for: AdjustFor = None,
    **reading: Any,
) -> None:
    """Say whether a task rests on colour, texture, layout or a shortcut."""
    began, judge = time.monotonic(), failing_on(fail_on)
    from locascope.paper.runs.results import Results
    from locascope.probing.probe import Request, run_probe

    request = Request(
        minutes,
        steps,
        size,
        backbone,
        network or (),
        seed,
        device,
        {"fit": fit, **reading},
        adjust_for,
        precision,
        phrase or concepts,
        began,
    )
    verdict = run_probe(data, output or default_output("probe", data), request)
    if as_json:
        print(json.dumps(verdict.as_json(), indent=1))
    else:
        show_verdict(verdict)
    if network and Results.load(verdict.folder).failed:
        raise typer.Exit(1)
    judge(verdict.checks)


@with_reading_options
def audit(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help=(
                "timm:NAME, torchvision:NAME, hf:OWNER/NAME or its folder, FILE.onnx, a file "
                "that `fit` wrote, or file.py:factory."
            ),
        ),
    ],
    data: DataArgument,
    output: Output = None,
    scramble: Annotated[
        list[str] | None, typer.Option(help="Repeat it for several. By default all fixed ones.")
    ] = None,
    family: Annotated[list[str] | None, typer.Option(help="tree (the default) or free.")] = None,
    max_images: Annotated[int, typer.Option(help="Test on a random subset of this many.")] = 500,
    size: Annotated[str | None, typer.Option(help="The model's input size, if not known.")] = None,
    mean: Annotated[str | None, typer.Option(help="Its normalisation, as 0.5,0.5,0.5.")] = None,
    std: Annotated[str | None, typer.Option(help="Likewise.")] = None,
    metric: Annotated[
        str | None, typer.Option(help="accuracy or agreement. By default the labels decide.")
    ] = None,
    weights: Annotated[str | None, typer.Option(help="A safetensors file or a checkpoint.")] = None,
    class_names: Annotated[
        str | None, typer.Option(help="What its outputs stand for, in order, as normal,defect.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Test as many images as fit this.")] = None,
    cue_conflict: Annotated[
        str | None, typer.Option(metavar="DIR", help="Geirhos' images, for the shape bias.")
    ] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="A probe of this data, or another audit. Repeat it."),
    ] = None,
    model_rate: Annotated[
        float | None, typer.Option(help="In hertz, for a model of signals.")
    ] = None,
    precision: Annotated[
        str, typer.Option(help="auto runs altered images in bfloat16 if it can; float32 never.")
    ] = "auto",
    device: Device = None,
    fail_on: FailOn = None,
    adjust_for: AdjustFor = None,
    **reading: Any,
) -> None:
    """Say what a model that is already trained relies on."""
    judge = failing_on(fail_on)
    from locascope.auditing.audit import audit as run_audit

    outcome = run_audit(
        model,
        data,
        output or default_output("audit", model, *filter(None, [weights]), data),
        scrambles=scramble,
        family=family or "tree",
        max_images=max_images,
        size=size,
        mean=_numbers("--mean", mean),
        std=_numbers("--std", std),
        metric=metric,
        weights=weights,
        class_names=class_names,
        minutes=minutes,
        cue_conflict=cue_conflict,
        compare=compare,
        model_rate=model_rate,
        precision=precision,
        device=device,
        adjust_for=adjust_for,
        **reading,
    )
    show_audit(outcome)
    judge(outcome.checks)


def _numbers(option: str, text: str | None) -> list[float] | None:
    from locascope.support.errors import InputError

    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between, not {text!r}.") from None


def show_verdict(verdict: "Verdict") -> None:
    from locascope.probing.wording import share_names
    from locascope.reporting.concepts import FILES, ConceptReport

    names = share_names(verdict.modality, verdict.evidence["tones"])
    shares = [
        f"{names[name]} {share:.0%}" for name, share in verdict.shares.items() if share is not None
    ]
    rests_on = f"What was learned rests on {', '.join(shares)}." if shares else ""
    more = [f"{verdict.structure_text} {rests_on}", verdict.advice if not verdict.reason else ""]
    concepts = ConceptReport.read(verdict.folder)
    if (verdict.folder / FILES[0]).exists():
        more.insert(0, concepts.summary or concepts.note)
    show_opening(verdict.opening, more, {"Report": verdict.report})


def show_audit(outcome: "Audit") -> None:
    losses = ", ".join(f"{lost} without {what}" for what, lost, _ in outcome.loss_table().rows[:4])
    more = [outcome.conclusion if outcome.score_details else ""]
    more.append(f"Of its lead over guessing it loses {losses}." if losses else "")
    show_opening(outcome.opening, more, {"Report": outcome.report})
