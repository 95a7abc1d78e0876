"""Putting the parts of a model together, with what it says of itself."""

from torch import Tensor

from locascope.evaluation.evaluate import Evaluation
from locascope.learners import siglip
from locascope.learners.precision import BFLOAT16, FLOAT32
from locascope.modalities import MODALITIES
from locascope.model.description import Description
from locascope.model.fitting import Built
from locascope.model.model import Model
from locascope.model.schema import Schema
from locascope.reporting.learners import title_for
from locascope.reporting.score import confounders_text
from locascope.support.text import METRIC_NAMES, sentences
from locascope.variables.phrases import Phrases
from locascope.version import __version__


def assembled(
    built: Built, schema: Schema, phrases: Phrases | None, run: str, training: str
) -> Model:
    """`schema` is that of the data, and lacks the learner's own sizing."""
    protocol, pipeline, evaluation = built.protocol, built.pipeline, built.evaluation()
    dataset, extraction = protocol.dataset, built.search.extraction
    title = title_for(pipeline, dataset)
    title += " and the class names" if "names" in built.head.arrays else ""
    against = (c.option for c in protocol.covariates if c.factor in built.adjusted_factors)
    adjusted_for, precision = list(dict.fromkeys(against)), extraction.precision
    description = Description(
        title=title,
        pipeline=pipeline,
        schema=schema.read_at(pipeline.shape, pipeline.fit),
        target=dataset.target,
        precision=precision if pipeline.backbone else FLOAT32,
        trained_on=built.trained_on,
        score=evaluation.score,
        method=_method(built, evaluation, title, adjusted_for),
        adjusted_for=adjusted_for,
        adjusted=evaluation.adjusted,
        added=0 if protocol.is_added is None else int(protocol.is_added[protocol.rows].sum()),
        run=run,
        training=training,
        operating_points=built.operating_points,
        phrases=phrases.names if phrases else [],
    )
    arrays = dict(built.arrays)
    if pipeline.backbone == siglip.NAME and precision == BFLOAT16:
        arrays = {name: _as_multiplied(name, array) for name, array in arrays.items()}
    arrays |= {f"head/{name}": array for name, array in built.head.arrays.items()}
    arrays |= {f"familiar/{name}": array for name, array in built.familiarity.arrays.items()}
    arrays |= {f"phrases/{name}": a for name, a in phrases.arrays.items()} if phrases else {}
    return Model(description, arrays).to(extraction.device)


def _as_multiplied(name: str, array: Tensor) -> Tensor:
    """Weights that are rounded before use are kept so, which halves the file at no loss."""
    return array.bfloat16() if name.startswith("backbone/encoder.") and array.ndim == 2 else array


def _method(built: Built, evaluation: Evaluation, title: str, adjusted_for: list[str]) -> str:
    protocol, score = built.protocol, evaluation.score
    samples = f"{MODALITIES[protocol.dataset.kind].sample}s"
    if protocol.is_split_given:
        how = f"on the {score.tested:,} test {samples} that have no leak"
    elif len(protocol.fold_numbers) > 1:
        how = f"in {len(protocol.fold_numbers)} folds, each of which chose its own learner"
    else:
        how = f"on {score.tested:,} {samples} that were held out"
    is_trained = "mean" not in built.head.arrays
    start = title[0].upper() + title[1:] if is_trained else f"Ridge regression on {title}"
    return sentences(
        f"{start} was fitted to {built.trained_on:,} {samples} by locascope {__version__}. Its "
        f"{METRIC_NAMES[score.metric]} was measured {how}, with copies and groups kept on one "
        "side.",
        f"It was fitted against {confounders_text(adjusted_for)}." if adjusted_for else "",
        f"Under the score's weights, the label is independent of {confounders_text(score.without)}."
        if score.without and score.value is not None
        else "",
    )
