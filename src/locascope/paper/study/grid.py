"""Checking a study's settings, and spelling them out as runs."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

from locascope.data.loaded import Normalization, Outline
from locascope.paper.claims.confirmation import FirstStudy
from locascope.paper.networks.catalogue import Architecture
from locascope.paper.networks.custom import checked
from locascope.paper.runs.job import Job, job_for
from locascope.paper.theory import toeplitz
from locascope.paper.training.recipe import Recipe
from locascope.paper.training.tasks import TASKS
from locascope.support.errors import (
    InputError,
    check_choice,
    check_flag,
    check_number,
    check_whole,
    names_in,
)
from locascope.views.view import FAMILIES, UNCHANGED, View, fixed_names, names_of

Cell = tuple[str, str | None, int]  # A task, a family and a seed.


@dataclass(frozen=True, kw_only=True)
class Between:
    """The keys of a study's `[between]` table: what the levels `tdK` and `buK` are run with.

    Attributes:
        seeds: how many of the study's seeds, from the first on, or that for each task by name.
            By default all.
        family: one of the study's families. By default all.
        symmetry: let a dense network's `none` run stand for these levels.
    """

    seeds: int | Mapping[str, int] | None = None
    family: str | None = None
    symmetry: bool = False

    def within(self, tasks: list[str], families: list[str], seeds: list[int]) -> set[Cell]:
        """Return the tasks, families and seeds that remain."""
        check_flag("symmetry under [between]", self.symmetry)
        counts = self.seeds if isinstance(self.seeds, Mapping) else dict.fromkeys(tasks, self.seeds)
        for task, count in counts.items():
            check_choice("task under [between]", task, TASKS)
            check_whole("The seeds under [between]", 1 if count is None else count, least=1)
        if self.family is not None:
            check_choice("family under [between]", self.family, families)
        kept = [self.family] if self.family else families
        # `object` is called `regression` where the labels turn out to be numbers.
        counts = {"regression": counts.get("object"), **counts}
        return {(t, f, seed) for t in TASKS for f in kept for seed in seeds[: counts.get(t)]}


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Each axis of a study as a checked list. `scrambles` is None until the size is known."""

    tasks: list[str]
    architectures: list[Architecture]
    scrambles: list[str] | None
    families: list[str]
    seeds: list[int]
    between: set[Cell]  # Where the levels `tdK` and `buK` are run.
    widths: dict[str, float]
    recipe: Recipe
    symmetry: bool
    symmetry_between: bool
    claims: bool
    confirms: FirstStudy | None
    last_epochs: int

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
        recipe = self.recipe
        if len(size) != 2:
            if rendered := [task for task in tasks if TASKS[task].rendered]:
                raise InputError(f"The task {rendered[0]!r} needs images. Choose 'object'.")
            recipe = replace(recipe, augment=False)  # A flip or a stretch can change their labels.
        return replace(self, tasks=list(dict.fromkeys(tasks)), scrambles=scrambles, recipe=recipe)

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
        jobs = [
            job
            for job in (make(seed=seed) for seed in self.seeds for make in makers)
            if not job.spec.view.is_between
            or (job.spec.task, job.spec.view.family, job.spec.seed) in self.between
        ]
        if self.confirms and not (jobs := [j for j in jobs if self.confirms.needs(j.entry)]):
            raise InputError(
                "This study has none of the runs that the first left open. Give it the first "
                "one's tasks, networks and scrambles."
            )
        return jobs

    def _trained_under(self, network: Architecture) -> list[View]:
        views = itertools.starmap(
            View.named, itertools.product(self.scrambles or (), self.families)
        )
        return list(dict.fromkeys(UNCHANGED if self.infers(network, v) else v for v in views))

    def infers(self, network: Architecture, view: View) -> bool:
        """Say whether the network's `none` run stands for one under this view."""
        is_spared = self.symmetry or (self.symmetry_between and view.is_between)
        return bool(network.dense and view.family and is_spared)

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
            "by scrambling. Set symmetry or claims to false, or move symmetry under [between]."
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
