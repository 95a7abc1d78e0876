"""The experiments by name, with their defaults. Nothing here needs torch.

Each is the module of its name in this folder, which has `plan(data, epochs, seeds) -> Plan`, and
`report(results) -> Table`, which writes the folder's report.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Experiment:
    about: str
    epochs: int
    seeds: int
    data: str | None = None  # None if it generates its own. Those train one run on each core.


EXPERIMENTS = {
    "toeplitz": Experiment(
        about="Appendix D: see whether SGD prunes non-local weights.",
        epochs=4,
        seeds=1,
        data="cifar10",
    ),
    "functions": Experiment(
        about="Figure 1: fit global, order-1 and binary-tree functions with three networks.",
        epochs=16,
        seeds=2,
    ),
}
