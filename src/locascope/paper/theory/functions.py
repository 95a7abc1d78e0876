"""Figure 1 and the theorems of section 1: which network approximates which kind of function?"""

import itertools
from dataclasses import replace

from locascope.paper.runs.job import job_for
from locascope.paper.runs.plan import Plan
from locascope.paper.theory import targets
from locascope.paper.theory.approximators import approximators
from locascope.paper.theory.functions_report import report as report
from locascope.paper.training.recipe import Recipe
from locascope.views.view import View

# Each setting is varied while the others stay at the base.
BASE = {"parameters": 8_192, "samples": targets.TRAIN, "variables": 16}
SWEEPS = {
    "parameters": (512, 2_048, 8_192, 32_768),
    "samples": (256, 1_024, 4_096, 16_384),
    "variables": (8, 16, 32, 64),
}

_RECIPE = Recipe(
    batch_size=128,
    optimizer="adamw",
    learning_rate=0.01,
    weight_decay=0,
    schedule="cosine",
    warmup=0.05,
    augment=False,
    mean=(targets.MEAN,),
    std=(targets.STD,),
    precision="float32",
)


def plan(data: object, epochs: int, seeds: int) -> Plan:
    """Every network on every kind of function. Each seed draws its own functions."""
    varied = (BASE | {name: value} for name, values in SWEEPS.items() for value in values)
    cells = list({tuple(cell.values()): cell for cell in varied}.values())
    jobs, datasets = [], {}
    for seed, kind, cell in itertools.product(range(seeds), targets.KINDS, cells):
        drawn = kind, cell["variables"], cell["samples"], seed
        if (key := "-".join(map(str, drawn))) not in datasets:
            datasets[key] = targets.function_data(*drawn)
        jobs += [
            job_for(
                network,
                task="regression",
                topic=kind,
                settings=cell,
                parameters=cell["parameters"],
                view=View.named(order),
                seed=seed,
                recipe=replace(_RECIPE, epochs=epochs),
                data=datasets[key].fingerprint,
                data_key=key,
            )
            for network in approximators(cell["parameters"])
            for order in ("none", "full")
        ]
    return Plan(jobs, datasets)
