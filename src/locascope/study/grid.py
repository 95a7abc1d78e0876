"""Checking a study's settings, and spelling them out as runs."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from locascope.data.dataset import Outline
from locascope.errors import InputError, check_choice, check_number, check_whole, names_in
from locascope.networks.catalogue import Architecture
from locascope.networks.custom import checked
from locascope.runs.job import Job
from locascope.runs.spec import RunSpec, key_of_test
from locascope.scrambling import conditions
from locascope.tasks.catalogue import TASKS
from locascope.theory import toeplitz
from locascope.training.recipe import Normalization, Recipe


@dataclass(frozen=True, kw_only=True)
class Between:
    """The keys of a study's `[between]` table: what the levels `tdK` and `buK` are run with.

    Attributes:
        seeds: how many of the study's seeds, from the first on. By default all.
        family: one of the study's families. By default all.
    """

    seeds: int | None = None
    family: str | None = None

    def within(self, families: list[str], seeds: list[int]) -> set[tuple[str | None, int]]:
        """Return the pairs of family and seed that remain."""
        if self.seeds is not None:
            check_whole("The seeds under [between]", self.seeds, least=1)
        if self.family is not None:
            check_choice("family under [between]", self.family, families)
        kept = [self.family] if self.family else families
        return set(itertools.product(kept, seeds[: self.seeds]))


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Each axis of a study as a checked list. `scrambles` is None until the size is known."""

    tasks: list[str]
    architectures: list[Architecture]
    scrambles: list[str] | None
    families: list[str]
    seeds: list[int]
    between: set[tuple[str | None, int]]  # The families and seeds of the levels `tdK` and `buK`.
    widths: dict[str, float]
    recipe: Recipe
    symmetry: bool
    claims: bool

    def fitted_to(self, outline: Outline) -> "Grid":
        """Settle what depends on the data: the scrambles that it has, and its kind of label."""
        size = outline.shape[1:]
        for scramble in self.scrambles or ():
            conditions.check_available(scramble, *size)
        if "regression" in self.tasks and not outline.numeric:
            raise InputError(
                f"The task 'regression' needs numeric targets, but {outline.name} has classes. "
                "Choose 'object', or load the labels as numbers with numeric = true."
            )
        tasks = ["regression" if t == "object" and outline.numeric else t for t in self.tasks]
        scrambles = self.scrambles or conditions.conditions(*size)
        return replace(self, tasks=list(dict.fromkeys(tasks)), scrambles=scrambles)

    def jobs(
        self,
        outline: Outline,
        fingerprint: str,
        normalization: Normalization,
        renderings: Mapping[str, str],
    ) -> list[Job]:
        """List the runs seed by seed, so that a study stopped early has whole curves."""
        mean, std = normalization
        first_seed: list[Job] = []
        for task in (TASKS[name] for name in self.tasks):
            outputs = outline.shape[0] if task.name == "color" else outline.outputs
            for unchecked in self.architectures:
                network = checked(unchecked, outline.shape, outputs)
                rate_factor = network.rate_factor * task.rate_factor
                recipe = self.recipe.resolved(
                    epochs=task.epochs, rate_factor=rate_factor, mean=mean, std=std
                )
                for family, scramble in self._trained_under(network):
                    spec = RunSpec(
                        task=task.name,
                        network=network.name,
                        width=self.widths[network.name],
                        family=family,
                        scramble=scramble,
                        seed=0,
                        recipe=recipe,
                        data=fingerprint,
                        code=network.identity,
                        rendering=renderings.get(task.name),
                        also_tested=self._other_tests(outline) if scramble == "none" else (),
                    )
                    first_seed.append(Job(spec, network))
        if self.claims:
            known, epochs = (outline, fingerprint, normalization), self.recipe.epochs
            epochs = epochs or TASKS["object"].epochs
            first_seed.append(toeplitz.job_for(toeplitz.PAPER_ARM, *known, epochs=epochs, seed=0))
        pairs = itertools.product(self.seeds, first_seed)
        return [
            replace(job, spec=replace(job.spec, seed=seed))
            for seed, job in pairs
            if not conditions.is_level(job.spec.scramble) or (job.spec.family, seed) in self.between
        ]

    def _trained_under(self, network: Architecture) -> list[tuple[str | None, str]]:
        pairs: list[tuple[str | None, str]] = []
        for scramble in self.scrambles or ():
            if not conditions.has_families(scramble):
                pairs.append((None, scramble))
            elif self.symmetry and network.dense:
                pairs.append((None, "none"))
            else:
                pairs += [(family, scramble) for family in self.families]
        return list(dict.fromkeys(pairs))

    def _other_tests(self, outline: Outline) -> tuple[str, ...]:
        """Test under every fixed scramble, so that adding one to a study retrains nothing."""
        size = outline.shape[1:]
        fixed = itertools.product(conditions.FAMILIES, conditions.conditions(*size)[1:])
        any_fresh = any(map(conditions.is_fresh, self.scrambles or ()))
        fresh = conditions.fresh_conditions(*size) if any_fresh else []
        return (*itertools.starmap(key_of_test, fixed), *fresh)


def seeds_in(seeds: Any) -> list[int]:
    if isinstance(seeds, Integral | float | str):
        check_whole("seeds", seeds, least=1)
        return list(range(int(seeds)))
    chosen = names_in("seed", seeds)
    for seed in chosen:
        check_whole("Each seed", seed, least=0)
    return [int(seed) for seed in chosen]


def check_claims(architectures: list[Architecture], *, symmetry: bool) -> None:
    if symmetry:
        raise InputError(
            "symmetry assumes what the paper's claims test: that dense networks are unaffected "
            "by scrambling. Set symmetry or claims to false."
        )
    if (name := toeplitz.PAPER_ARM.name) in (network.name for network in architectures):
        raise InputError(f"With claims, {name!r} names Appendix D's network. Rename yours.")


def widths_in(width: Any, architectures: list[Architecture]) -> dict[str, float]:
    names = [architecture.name for architecture in architectures]
    given = width if isinstance(width, Mapping) else dict.fromkeys(names, width)
    for name, factor in given.items():
        check_choice("network under width", name, names)
        check_number("width", factor, low=0, strict=True)
    # A width that changes nothing must not change a run's identity either.
    return {
        network.name: max(float(given.get(network.name, 1)), network.least_width)
        if network.code_digest is None
        else 1.0
        for network in architectures
    }
