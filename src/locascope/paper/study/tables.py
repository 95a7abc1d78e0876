"""A study's results as tables of text."""

from collections import Counter

from locascope.paper.runs.folder import STATES
from locascope.paper.runs.results import Results
from locascope.paper.training.tasks import TASKS
from locascope.reporting.rows import METRIC_TITLES, point_text
from locascope.reporting.tables import Table


def task_title(results: Results, task: str) -> str:
    is_of_images = len(results.manifest.data["shape"]) == 3
    return TASKS[task].title if is_of_images or task != "object" else "Classification"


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
