"""`Study`: every combination of tasks, networks, scrambles and seeds."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from locascope.loading import load_data
from locascope.paper.claims.confirmation import FirstStudy
from locascope.paper.networks.custom import Network, architectures_in
from locascope.paper.rendering.render import RenderSettings
from locascope.paper.runs.engines.launch import engine_of, launch
from locascope.paper.runs.engines.local import Local
from locascope.paper.runs.engines.work import Engine
from locascope.paper.runs.job import Settings
from locascope.paper.runs.results import Results
from locascope.paper.study import grid
from locascope.paper.study.files import check_keys, read_study_file
from locascope.paper.study.plan import plan_study
from locascope.paper.study.report import write_study_report
from locascope.paper.study.splits import StudyData, study_data
from locascope.paper.training.recipe import Recipe
from locascope.paper.training.tasks import TASKS
from locascope.support.devices import choose_device
from locascope.support.errors import InputError, check_flag, check_number, check_whole, names_in
from locascope.support.files import make_output_folder
from locascope.support.output import check_kind
from locascope.support.ownership import check_replaceable
from locascope.support.text import listed
from locascope.support.untouched import leaving_no_trace
from locascope.views.view import FAMILIES, in_order

PAPER_NETWORKS = ("vgg11", "shallow-fc", "wide-net", "deep-net", "three-conv")


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """A grid of runs. Its fields are the keys of a study file.

    Attributes:
        data: a `Data`, or anything that `load_data` takes.
        load: more arguments for `load_data`, such as `size`.
        networks: names or factories, or a mapping from names of your choice to those.
        scrambles: by default every fixed scramble that the image size has.
        family: `tree`, `free` or a list of both.
        seeds: how many, or which.
        width: the factor on the hidden layers of catalogue networks, or one for each by name.
        recipe: a `Recipe` or its fields.
        render: `model`, `styles`, `weights` and `seed`, for the stylized and texture tasks.
        between: fewer `seeds`, one `family` or `symmetry`, for the levels `tdK` and `buK`.
        symmetry: let a dense network's `none` run stand for every fixed scramble.
        leak_free: change a given split so that no copy or group crosses it.
        claims: also run the paper's Appendix D, and test the paper's claims on the results.
        confirm: the folder of such a study. Only the runs that its undecided comparisons need are
            trained, and their evidence takes the place of the first.
        last_epochs: score a run by the mean of so many, which is steadier than the last alone.
    """

    data: Any = "cifar10"
    load: Mapping[str, Any] = field(default_factory=dict)
    tasks: str | Sequence[str] = ("object",)
    networks: Network | Sequence[Network] | Mapping[str, Network] = PAPER_NETWORKS
    scrambles: str | Sequence[str] | None = None
    family: str | Sequence[str] = "tree"
    seeds: int | Iterable[int] = 1
    width: float | Mapping[str, float] = 1.0
    recipe: Recipe | Mapping[str, Any] = field(default_factory=Recipe)
    render: Mapping[str, Any] = field(default_factory=dict)
    between: Mapping[str, Any] = field(default_factory=dict)
    symmetry: bool = False
    claims: bool = False
    leak_free: bool = False
    confirm: str | os.PathLike[str] | None = None
    last_epochs: int = 1

    def __post_init__(self) -> None:
        check_keys("load", self.load, load_data)
        check_keys("render", self.render, RenderSettings)
        check_keys("between", self.between, grid.Between)
        _ = self.grid, RenderSettings(**self.render)

    @classmethod
    def from_file(cls, study: str | os.PathLike[str], **changes: Any) -> "Study":
        """Read a TOML file or a preset such as `paper`. `changes` replace its keys."""
        return cls(**read_study_file(study, cls) | changes)

    @cached_property
    def grid(self) -> grid.Grid:
        check_flag("symmetry", self.symmetry)
        check_flag("claims", self.claims)
        check_flag("leak_free", self.leak_free)
        if not isinstance(recipe := self.recipe, Recipe):
            check_keys("recipe", recipe, Recipe)
            recipe = Recipe(**recipe)
        architectures = architectures_in(self.networks)
        check_whole("last_epochs", self.last_epochs, least=1)
        first = None if self.confirm is None else FirstStudy.read(self.confirm)
        if claims := self.claims or first is not None:
            grid.check_claims(architectures, symmetry=self.symmetry)
        scrambles = None
        if self.scrambles is not None:
            scrambles = in_order(names_in("scramble", self.scrambles))
        families = names_in("family", self.family, FAMILIES)
        seeds = grid.seeds_in(self.seeds)
        if first and (used := sorted(first.seeds.intersection(seeds))):
            raise InputError(
                f"The study in {self.confirm} has used the seeds {listed(used)}. List new ones, "
                f"such as seeds = {[max(first.seeds) + step for step in (1, 2, 3)]}."
            )
        tasks, between = names_in("task", self.tasks, TASKS), grid.Between(**self.between)
        return grid.Grid(
            tasks=tasks,
            architectures=architectures,
            scrambles=scrambles,
            families=families,
            seeds=seeds,
            between=between.within(tasks, families, seeds),
            widths=grid.widths_in(self.width, architectures),
            recipe=recipe,
            symmetry=self.symmetry,
            symmetry_between=between.symmetry,
            claims=claims,
            confirms=first,
            last_epochs=self.last_epochs,
        )

    def loaded(self, output: str | os.PathLike[str]) -> StudyData:
        return study_data(
            self.data, dict(self.load), Path(output).expanduser(), leak_free=self.leak_free
        )

    @leaving_no_trace()
    def run(
        self,
        output: str | os.PathLike[str],
        *,
        engine: str | Engine = "local",
        device: str | None = None,
        keep_weights: bool = False,
        checkpoint_minutes: float = 5,
    ) -> Results:
        """Train what `output` does not hold yet, and write the results and the report there.

        A run that fails or diverges stops no other, and is listed in `Results.failed`.

        Args:
            engine: `local`, `slurm` or `ray`, or a `Local`, `Slurm` or `Ray` with options.
            device: by default CUDA, MPS or the CPU, whichever is first at hand.
            keep_weights: leave each run's final weights in its folder.
        """
        check_number("checkpoint_minutes", checkpoint_minutes, low=0)
        chosen = engine_of(engine)
        if isinstance(chosen, Local):
            choose_device(device)
        render_device = device if isinstance(chosen, Local) else None
        check_kind(Path(output).expanduser(), "study")
        check_replaceable(Path(output).expanduser(), "study", ["claims.json"] * self.grid.claims)
        plan = plan_study(
            self.grid, self.loaded(output), RenderSettings(**self.render), render_device
        )
        folder = make_output_folder(output)
        settings = Settings(
            device=device, keep_weights=keep_weights, checkpoint_seconds=60 * checkpoint_minutes
        )
        launch(plan, folder, chosen, settings)
        write_study_report(folder)  # Of the latest study there, which may be another command's.
        return Results.of(folder, plan.manifest)
