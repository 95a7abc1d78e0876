"""A second study of what a first one left undecided."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from locascope.paper.claims.catalogue import CLAIMS
from locascope.paper.claims.comparisons import joint_outcome
from locascope.paper.runs.manifest import Entry, Manifest
from locascope.support.errors import InputError
from locascope.support.files import read_json
from locascope.support.output import reading_record

Scorecard = list[dict[str, Any]]  # As in `claims.json`.


@dataclass(frozen=True)
class FirstStudy:
    scorecard: Scorecard
    seeds: frozenset[int]
    open_runs: frozenset[tuple[str, str, str]]  # Task, network and scramble.

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> "FirstStudy":
        folder = Path(folder).expanduser()
        seeds = frozenset(run.seed for run in Manifest.read(folder).runs)
        with reading_record(path := folder / "claims.json", "Confirm a study with claims = true."):
            scorecard = read_json(path)
            undecided = {
                (claim["id"], part["test"])
                for claim in scorecard
                for part in claim["evidence"]
                if claim["outcome"] == part["outcome"] == "undecided"
            }
        runs = frozenset(
            (quantity.task, quantity.network, quantity.trained)
            for claim in CLAIMS
            for comparison in claim.comparisons
            if (claim.id, comparison.title) in undecided
            for _, quantity in comparison.contrast.terms
        )
        if not runs:
            raise InputError(f"The study in {folder} left nothing undecided. Leave confirm out.")
        return cls(scorecard, seeds, runs)

    def needs(self, run: Entry) -> bool:
        return (run.task, run.network, run.scramble) in self.open_runs


def confirmed(first: Scorecard, second: Scorecard) -> Scorecard:
    """Put the second study's evidence in place of what was undecided. The two are never pooled."""
    claims = []
    for old, new in zip(first, second, strict=True):
        again = {(part["family"], part["test"]): part for part in new["evidence"]}
        evidence = [
            again[key] | {"study": 2}
            if old["outcome"] == part["outcome"] == "undecided"
            and (key := (part["family"], part["test"])) in again
            else part | {"study": 1}
            for part in old["evidence"]
        ]
        families = {
            family: joint_outcome(part["outcome"] for part in evidence if part["family"] == family)
            for family in old["families"]
        }
        outcome = next(iter(families.values()))
        claims.append(old | {"outcome": outcome, "families": families, "evidence": evidence})
    return claims
