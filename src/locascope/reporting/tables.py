"""Results as tables of text, for the terminal and the report alike."""

from collections import Counter
from dataclasses import dataclass

from locascope.runs.folder import STATES
from locascope.runs.results import Point, Results
from locascope.support.text import metric_text
from locascope.training.tasks import TASKS

METRIC_TITLES = {
    "accuracy": "test accuracy (%)",
    "mse": "test mean squared error",
    "agreement": "agreement with the unscrambled prediction (%)",
    "r2": "test R²",
}


@dataclass(frozen=True)
class Table:
    """The first column names the rows."""

    title: str
    header: list[str]
    rows: list[list[str]]


def task_title(results: Results, task: str) -> str:
    is_of_images = len(results.manifest.data["shape"]) == 3
    return TASKS[task].title if is_of_images or task != "object" else "Classification"


def metric_scale(metric: str) -> int:
    """Return the factor from a metric to the unit that its title names."""
    return 1 if metric in ("mse", "r2") else 100


def score_table(results: Results, task: str, family: str, *, dashed: bool = False) -> Table:
    """Scrambles by networks: each trained on its own scramble, or with `dashed` on `none`."""
    manifest, metric = results.manifest, results.metrics.get(task, "")
    missing: dict[tuple[str, str], Counter[str]] = {}
    for run in results.runs:
        if run.result is None and run.entry.task == task and run.entry.family in (None, family):
            missing.setdefault((run.entry.network, run.entry.scramble), Counter())[run.state] += 1

    def cell(network: str, scramble: str) -> str:
        trained = "none" if dashed else scramble
        point = results.points.get((task, network, family, trained, scramble))
        by_symmetry = manifest.infers(network, scramble)
        absent = missing.get((network, "none" if by_symmetry else trained), Counter())
        remarks = [f"{count} {state}" for state, count in absent.items()]
        if point is None:
            return ", ".join(remarks) or "not run"
        remarks += ["symmetry"] * (point.source == "symmetry")
        return point_text(metric, point) + (f" ({', '.join(remarks)})" if remarks else "")

    how = "trained on none" if dashed else "trained and tested on each scramble"
    what = METRIC_TITLES.get(metric, "no result yet")
    return Table(
        f"{task_title(results, task)}, {family} family: {what}, {how}",
        ["scramble", *manifest.networks],
        [[s, *(cell(network, s) for network in manifest.networks)] for s in manifest.scrambles],
    )


def point_text(metric: str, point: Point) -> str:
    mean = metric_text(metric, point.mean).rstrip("%")
    if point.deviation is None:
        return mean
    return f"{mean} ± {metric_text(metric, point.deviation).rstrip('%')}"


def state_table(results: Results) -> Table:
    counts: dict[str, Counter[str]] = {}
    for run in results.runs:
        counts.setdefault(f"{run.entry.task} {run.entry.network}", Counter())[run.state] += 1
    rows = [
        [name, *(str(count[state] or "") for state in STATES)] for name, count in counts.items()
    ]
    return Table("Runs", ["", *STATES], rows)


def state_sentence(results: Results) -> str:
    counts = Counter(run.state for run in results.runs)
    others = "".join(f", {counts[state]} {state}" for state in STATES[1:] if counts[state])
    return f"{counts['done']} of {len(results.runs)} runs done{others}."
