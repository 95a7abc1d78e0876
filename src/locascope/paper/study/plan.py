"""Spelling a study out as a plan, with the images of its rendered tasks."""

from locascope.paper.rendering.render import RenderSettings, prepare_rendering
from locascope.paper.runs.plan import Plan, describe_data, normalization_of
from locascope.paper.study.grid import Grid
from locascope.paper.study.splits import StudyData
from locascope.paper.training.tasks import TASKS
from locascope.views.view import View


def plan_study(grid: Grid, loaded: StudyData, render: RenderSettings, device: str | None) -> Plan:
    """Check everything, and only then render what is not in the cache."""
    grid = grid.fitted_to((data := loaded.data).outline)
    rendered = [task for task in grid.tasks if TASKS[task].rendered]
    renderings = {task: prepare_rendering(task, data, render) for task in rendered}
    keys = {task: rendering.key for task, rendering in renderings.items()}
    jobs = grid.jobs(data.outline, data.fingerprint, normalization_of(data), keys)
    datasets = dict.fromkeys((job.data_key for job in jobs), data)
    datasets |= {task: rendering.render(device) for task, rendering in renderings.items()}
    stated = {
        "data": describe_data(data) | loaded.described,
        "tasks": grid.tasks,
        "networks": [network.name for network in grid.architectures],
        "families": grid.families,
        "scrambles": grid.scrambles,
        "by_symmetry": [
            net.name for net in grid.architectures if grid.infers(net, View.named("td1"))
        ],
        "claims": grid.claims,
        "confirms": grid.confirms.scorecard if grid.confirms else [],
        "last_epochs": grid.last_epochs,
        "renderings": {task: rendering.description for task, rendering in renderings.items()},
    }
    return Plan(jobs, datasets, stated)
