"""All of a model but its arrays, as its file's header holds it."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from locascope.data.target import Target
from locascope.evaluation.adjusted import Adjusted
from locascope.evaluation.score import Score
from locascope.evaluation.statistics import Estimate
from locascope.learners.pipelines import Pipeline
from locascope.model.calibration import OperatingPoint
from locascope.model.schema import Schema


@dataclass(frozen=True, kw_only=True)
class Description:
    """Attributes:
    precision: what its backbone was fitted and scored in.
    adjusted_for: the confounders that it was fitted against.
    run, training: digests of the probe that it was fitted from, and of the samples.
    added: how many of its samples `fit --add` brought.
    phrases: those of which it knows how common they were in training.
    """

    title: str
    pipeline: Pipeline
    schema: Schema
    target: Target
    precision: str
    trained_on: int
    score: Score
    method: str
    adjusted_for: list[str]
    adjusted: Adjusted | None
    operating_points: list[OperatingPoint] = field(default_factory=list)
    added: int = 0
    run: str = ""
    training: str = ""
    phrases: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        """The values of the user's columns, such as a site's name, stay out."""
        adjusted = self.adjusted and replace(self.adjusted, worst_group_name=None, collect=[])
        fields = asdict(replace(self, adjusted=adjusted))
        return fields | {"target": [self.target.kind, self.target.names]}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Description":
        typed: dict[str, Any] = {
            "pipeline": Pipeline.from_json(fields["pipeline"]),
            "schema": Schema.from_json(fields["schema"]),
            "target": Target.of(*fields["target"]),
            "score": Score.from_json(fields["score"]),
            "adjusted": fields["adjusted"] and Adjusted(**fields["adjusted"]),
            "operating_points": [
                OperatingPoint(
                    **point | {k: Estimate(**point[k]) for k in ("sensitivity", "specificity")}
                )
                for point in fields.get("operating_points", ())
            ],
        }
        return cls(**fields | typed)
