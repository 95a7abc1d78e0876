"""Section 1's theorem: does knowing the hierarchy lift the curse of dimensionality?"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache

from locascope.paper.networks.catalogue import Architecture
from locascope.paper.runs.job import job_for
from locascope.paper.runs.plan import Plan
from locascope.paper.theory.grammar import Grammar
from locascope.paper.theory.hierarchy_report import report as report
from locascope.paper.theory.parsers import PARSERS
from locascope.paper.training.recipe import Recipe
from locascope.views.view import View

COMPARED = (Grammar(4, 2), Grammar(4, 3), Grammar(4, 4))  # Every network, as the strings grow.
EXHAUSTED = (Grammar(3, 3), Grammar(5, 3))  # So few strings that the shallow network can learn.
COLLAPSED = (Grammar(8, 2), Grammar(6, 3), Grammar(8, 3))  # The convolutional one, for its law.

_EPOCH = 4_096  # Fewer samples are repeated.
_MOST_SAMPLES = 41_000

_RECIPE = Recipe(
    batch_size=128,
    optimizer="adamw",
    schedule="cosine",
    warmup=0.05,
    augment=False,
    precision="float32",
)


def _cases() -> Iterator[tuple[Grammar, Architecture, str]]:
    convolutional, *_, shallow = PARSERS
    for grammar in COMPARED:
        for network in PARSERS:
            yield grammar, network, "none"
            if not network.dense and grammar.length > 4:  # Of four symbols, `full` parts no pair.
                yield grammar, network, "full"
    yield from ((grammar, convolutional, "none") for grammar in (*EXHAUSTED, *COLLAPSED))
    yield from ((grammar, shallow, "none") for grammar in EXHAUSTED)


def _sample_counts(grammar: Grammar, *, knows_the_tree: bool) -> list[int]:
    """Double from around the law's figure: a few times, or else as far as is affordable."""
    doublings = range(-2, 4) if knows_the_tree else range(9)
    counts = [int(grammar.predicted * 2.0**k) for k in doublings]
    most = _MOST_SAMPLES // 2 if knows_the_tree else _MOST_SAMPLES
    return sorted({min(count, grammar.most_samples) for count in counts if count <= most})


def plan(data: object, epochs: int, seeds: int) -> Plan:
    """Each seed draws its own grammars."""
    jobs, datasets, drawn = [], {}, cache(Grammar.data)
    *_, deep, shallow = PARSERS
    for seed in range(seeds):
        for grammar, network, scramble in _cases():
            share, knows_the_tree = 1 / grammar.symbols, not network.dense and scramble == "none"
            # Without the tree, fitting the samples takes longer, and decay would prevent it.
            recipe = replace(
                _RECIPE,
                epochs=epochs * (1 if knows_the_tree else 3 if network is deep else 2),
                weight_decay=0 if network is shallow else 0.1,
                learning_rate=0.01 * network.rate_factor,
                mean=(share,),
                std=((share * (1 - share)) ** 0.5,),
            )
            for samples in _sample_counts(grammar, knows_the_tree=knows_the_tree):
                settings = asdict(grammar) | {"samples": samples}
                key = "-".join(map(str, (*settings.values(), seed)))
                datasets[key] = drawn(grammar, samples, seed, epoch=_EPOCH)
                job = job_for(
                    network,
                    task="object",
                    topic="grammar",
                    settings=settings,
                    view=View.named(scramble),
                    seed=seed,
                    recipe=recipe,
                    data=datasets[key].fingerprint,
                    data_key=key,
                )
                jobs.append(job)
    return Plan(jobs, datasets, {"by_symmetry": [each.name for each in PARSERS if each.dense]})
