"""Checking a study's settings, and spelling them out as runs."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

from locascope.data.dataset import Outline
from locascope.networks.catalogue import Architecture
from locascope.networks.custom import checked
from locascope.paper.theory import toeplitz
from locascope.runs.job import Job, job_for
from locascope.support.errors import InputError, check_choice, check_number, check_whole, names_in
from locascope.training.recipe import Normalization, Recipe
from locascope.training.tasks import TASKS
from locascope.views.view import FAMILIES, UNCHANGED, View, fixed_names, names_of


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
            View.named(scramble).checked(size)
        if "regression" in self.tasks and not outline.numeric:
            raise InputError(
                f"The task 'regression' needs numeric targets, but {outline.name} has classes. "
                "Choose 'object', or load the labels as numbers with numeric = true."
            )
        tasks = ["regression" if t == "object" and outline.numeric else t for t in self.tasks]
        scrambles = self.scrambles or fixed_names(size)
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
        makers: list[Callable[..., Job]] = []
        for task in (TASKS[name] for name in self.tasks):
            outputs = outline.shape[0] if task.name == "color" else outline.outputs
            for unchecked in self.architectures:
                network = checked(unchecked, outline.shape, outputs)
                rate_factor = network.rate_factor * task.rate_factor
                recipe = self.recipe.resolved(
                    epochs=task.epochs, rate_factor=rate_factor, mean=mean, std=std
                )
                makers += [
                    partial(
                        job_for,
                        network,
                        task=task.name,
                        width=self.widths[network.name],
                        view=view,
                        recipe=recipe,
                        data=fingerprint,
                        rendering=renderings.get(task.name),
                        also_tested=self._other_tests(outline) if view == UNCHANGED else (),
                    )
                    for view in self._trained_under(network)
                ]
        if self.claims:
            known = toeplitz.PAPER_ARM, outline, fingerprint, normalization
            epochs = self.recipe.epochs or TASKS["object"].epochs
            makers.append(partial(toeplitz.arm_job, *known, epochs=epochs))
        return [
            job
            for job in (make(seed=seed) for seed in self.seeds for make in makers)
            if not job.spec.view.is_between or (job.spec.view.family, job.spec.seed) in self.between
        ]

    def _trained_under(self, network: Architecture) -> list[View]:
        views = itertools.starmap(
            View.named, itertools.product(self.scrambles or (), self.families)
        )
        blind = self.symmetry and network.dense
        return list(dict.fromkeys(UNCHANGED if blind and view.family else view for view in views))

    def _other_tests(self, outline: Outline) -> tuple[str, ...]:
        """Test under every fixed scramble, so that adding one to a study retrains nothing."""
        size = outline.shape[1:]
        fixed = (View.named(name, f).key for f in FAMILIES for name in fixed_names(size)[1:])
        views = map(View.named, self.scrambles or ())
        return (*fixed, *names_of({v.kind: 0 for v in views if not v.keeps_everything}, size))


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
