"""What `predict` says of a batch: whether it is like the training data, and what to do next."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from locascope.data.decoding.decoded import Decoded
from locascope.data.parallel import in_parallel
from locascope.data.source import Sample
from locascope.modalities.signals import frame_at
from locascope.model.answers import TO_LABEL, Answers
from locascope.model.conforming import Stated
from locascope.model.familiarity import FAMILIAR_SHARE
from locascope.model.model import Model
from locascope.model.pictures import picture_of
from locascope.model.samples import as_input, by_recording, pieces
from locascope.reporting.commands import shell_line
from locascope.reporting.concepts import shift_text
from locascope.reporting.labelling import labelling_block, rows_to_show
from locascope.reporting.opening import NextStep, Opening
from locascope.reporting.page import Section, write_page
from locascope.reporting.previews import Previews
from locascope.reporting.score import with_interval
from locascope.support.files import cache_folder, json_digest, make_output_folder
from locascope.support.output import write_record
from locascope.support.text import METRIC_NAMES, counted, listed

LABELLED = "labelled.csv"

_FEWEST = 20  # Samples, below which a batch that seems alike may well not be.
_MOST_PROBLEMS, _MOST_PATHS = 50, 3


@dataclass(frozen=True)
class Batch:
    """The `inputs` that a model was given, and how the command named them and the model."""

    inputs: Sequence[Sample]
    stated: Stated
    paths: Sequence[str]
    model_path: Path

    @property
    def evaluation(self) -> str:
        """The command that scores the model, once some of the batch is labelled."""
        paths = self.paths if len(self.paths) <= _MOST_PATHS else ["DATA..."]
        stated = [w for k, v in asdict(self.stated).items() if v for w in (f"--{k}", str(v))]
        words = ["locascope", "evaluate", str(self.model_path), *paths, "--labels", LABELLED]
        return shell_line([*words, *stated])


def report_on(
    model: Model, answers: Answers, table: pd.DataFrame, batch: Batch, output: Path | None
) -> tuple[Opening, Path]:
    """Write `prediction.json` and the page, by default into the cache. Also return its path."""
    opening, check = _opening(model, answers, table, batch), answers.batch
    facts = {
        "inputs": len(table),
        "unanswered": len(table) - len(answers.answered),
        "is_like_training": check and check.is_alike,
        "unfamiliar": check and check.unfamiliar,
        "stated_score": model.score,
        "stated_interval": model.interval,
        "summary": opening.summary,
    }
    # A larger draw goes to the same place, since Firefox keeps a page's labels under its path.
    said = table.drop(columns="to_label").to_csv()
    digest = json_digest([model.method, str(Path.cwd()), batch.evaluation, said])[:16]
    folder = make_output_folder(output or cache_folder() / "predictions" / digest)
    write_record(folder / "prediction.json", facts)
    sections: list[Section] = [("", [opening])]
    if len(answers.answered):
        excess = np.zeros(0) if answers.excess is None else answers.excess
        unfamiliar = answers.answered[np.argsort(-excess)[: np.sum(excess > 0)]]
        previews = _previews(model, answers, batch, rows_to_show(table, answers.target, unfamiliar))
        first = answers.to_label(min(TO_LABEL, (table.to_label == "yes").sum()))
        block = labelling_block(
            table,
            answers.target,
            unfamiliar,
            previews,
            file=LABELLED,
            command=batch.evaluation,
            drawn_first=answers.answered[first],
        )
        sections.append(("Label some, and look at the answers", [block]))
    if len(problems := table.problem[table.problem != ""]):
        more = [f"And {rest:,} more."] if (rest := len(problems) - _MOST_PROBLEMS) > 0 else []
        sections.append(("Without an answer", [[*problems[:_MOST_PROBLEMS], *more]]))
    title = f"The answers of {batch.model_path.name} for {listed(batch.paths, _MOST_PATHS)}"
    write_page(folder / "report.html", title, [*sections, ("The model", [model.method])])
    return opening, folder / "report.html"


def _opening(model: Model, answers: Answers, table: pd.DataFrame, batch: Batch) -> Opening:
    sample, drawn, step = model.sample_word, int((table.to_label == "yes").sum()), None
    if not len(answers.answered):
        return Opening(headline=f"No {sample} could be answered.", problems=[], next_step=None)
    headline, is_alike = _likeness(answers, sample)
    if drawn >= _FEWEST:
        reason = "To be sure" if is_alike else "To find out how good the answers are"
        step = NextStep(
            f"{reason}, label the {drawn:,} {sample}s that were drawn in the report, save the "
            "table, and run:",
            batch.evaluation,
        )
    said = [_whether_score_applies(model, is_alike), *_differences(model, answers)]
    return Opening(headline=headline, caveats=said, problems=[], next_step=step)


def _likeness(answers: Answers, sample: str) -> tuple[str, bool | None]:
    """Also say whether the batch is like the training data, if that can be told."""
    if not (check := answers.batch):
        return "This model is too old to tell whether data is like its own. Fit it again.", None
    if check.count == 1:
        is_alike = not check.unfamiliar
        text = f"This {sample} is {'like' if is_alike else 'unlike'} the training data."
        return text, None if is_alike else False
    are = "is" if check.unfamiliar == 1 else "are"
    counts = f"{check.unfamiliar:,} of the {counted(check.count, sample)} {are} unfamiliar"
    usual = f"where about {1 - FAMILIAR_SHARE:.0%} is usual"
    if check.is_alike and check.count < _FEWEST:
        return f"{counts}. They are too few to tell whether the source is another.", None
    if check.is_alike:
        return f"This batch is like the training data: {counts}, {usual}.", True
    if check.unfamiliar > 3 * (1 - FAMILIAR_SHARE) * check.count:
        return f"This batch is unlike the training data: {counts}, {usual}.", False
    text = f"Few of its {check.count:,} {sample}s stand out alone, but all differ in one way"
    return f"This batch is unlike the training data. {text}.", False


def _whether_score_applies(model: Model, is_alike: bool | None) -> str:
    if model.score is None:
        return "The model has no sound score of its own."
    metric = model.score_details.metric
    score = f"{METRIC_NAMES[metric]} of {with_interval(metric, model.score, model.interval)}"
    if is_alike is None:
        return f"The model's {score} holds only for data from its own source."
    if is_alike:
        return f"So the model's {score} should apply."
    return (
        f"So the model's {score} does not apply. Its answers may be wrong however sure they seem."
    )


def _differences(model: Model, answers: Answers) -> list[str]:
    """Return sentences on how the batch differs from the training data."""
    if not answers.batch or answers.batch.is_alike:
        return []
    in_words = shift_text(phrases, answers.features) if (phrases := model.phrases) else ""
    return [text for text in (in_words, _commonest_answer(model, answers)) if text]


def _commonest_answer(model: Model, answers: Answers) -> str:
    if answers.target.kind != "classes":
        return ""
    shares = np.bincount(answers.labels, minlength=len(model.classes)) / len(answers.labels)
    usual, top = answers.head.arrays["shares"].numpy(), shares.argmax()
    if len(answers.labels) < _FEWEST or shares[top] < min(
        2 * usual[top], (1 + usual[top]) / 2 + 0.15
    ):
        return ""
    return (
        f"It answers “{model.classes[top]}” for {shares[top]:.0%} of them, and that class was "
        f"{usual[top]:.0%} of its training data."
    )


def _previews(model: Model, answers: Answers, batch: Batch, sides: dict[int, int]) -> Previews:
    """Read these rows of the table again. `sides` has the size of each one's picture."""
    schema, previews, shown = model.schema, Previews(), sorted(sides)
    rows = answers.rows.iloc[shown].reindex(columns=["start", "end"])
    inputs = [as_input(batch.inputs[place], start, end) for place, start, end in rows.itertuples()]

    def add(row: int, sample: Decoded) -> None:
        picture = picture_of(schema.levels(sample), schema, sides[row])
        sound = sample.values.mean(1) if frame_at(schema.rate) else None
        rate = 1 / sample.metadata["spacing"][0] if schema.rate else 0
        previews.add(row, picture, sound, rate, side=sides[row])

    def read(together: list[tuple[int, Sample]]) -> None:
        sharp = replace(schema, decoded_side=sides[shown[together[0][0]]] // 2)
        for piece, sample in pieces(together, sharp, batch.stated):
            if sample is not None:
                add(shown[piece.place], sample)

    list(in_parallel(read, list(by_recording(inputs))))
    return previews
