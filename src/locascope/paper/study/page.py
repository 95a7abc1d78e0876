"""A study's `results.csv`, figures and `report.html`."""

from collections.abc import Sequence

from locascope.modalities import MODALITIES
from locascope.paper.runs.results import Results
from locascope.paper.study.losses import losses_figure
from locascope.paper.study.tables import score_table, state_sentence, task_title
from locascope.reporting.curves import curves_figure
from locascope.reporting.legend import image_grid, legend_figure
from locascope.reporting.page import Block, Notice, Picture, Section, write_page
from locascope.reporting.rows import Row
from locascope.reporting.style import house_style, save_figure
from locascope.reporting.tables import Table
from locascope.support.files import read_arrays, write_csv
from locascope.support.text import listed, sides_text

_MOST_FAILURES = 20


def write_report(
    results: Results, lead: Sequence[Section] = (), appendices: Sequence[Section] = ()
) -> None:
    """Redraw everything from the runs that are finished, and mark those that are not."""
    write_rows(results)
    with house_style():
        sections: list[Section] = [("", overview(results)), *lead]
        sections += [
            (task_title(results, task), _task_blocks(results, task))
            for task in results.manifest.tasks
        ]
        sections += appendices
        sections += [("The scrambles", _legend_blocks(results)), ("Method", method_blocks(results))]
    sections = [(heading, blocks) for heading, blocks in sections if blocks]
    write_page(results.report, f"Scrambling study of {results.manifest.data['name']}", sections)


def write_rows(results: Results) -> None:
    write_csv(results.folder / "results.csv", Row._fields, results.rows)


def overview(results: Results) -> list[Block]:
    data = results.manifest.data
    channels, *sides = data["shape"]
    modality = MODALITIES[len(sides)]
    labels = f"{len(data['classes'])} classes" if data["classes"] else "numeric targets"
    sizes = (
        f"{data['train']:,} training and {data['test']:,} test {modality.sample}s of "
        f"{sides_text(sides)} {modality.element}s, {channels} channel{'s' * (channels > 1)} and "
        f"{labels}. {state_sentence(results)}"
    )
    return [*map(Notice, data.get("leaks", ())), sizes, *state_blocks(results)]


def state_blocks(results: Results) -> list[Block]:
    blocks: list[Block] = []
    if any(run.state != "done" for run in results.runs):
        blocks.append(Notice("Runs that are not done are in no mean."))
    failures = [f"{run.entry.title} {run.state}: {run.cause}" for run in results.failed]
    if len(failures) > _MOST_FAILURES:
        failures[_MOST_FAILURES:] = [f"and {len(failures) - _MOST_FAILURES} more."]
    return [*blocks, failures]


def method_blocks(results: Results) -> list[Block]:
    data, rows = results.manifest.data, {}
    for run in results.runs:
        key = f"{run.entry.task}, {run.entry.network}"
        if run.result is None:
            continue
        environments = run.result["environments"]
        if key not in rows and (spec := run.folder.read("spec")):
            recipe = spec["recipe"]
            augmentation = "crop and flip" if recipe["flip"] else "crop"
            rows[key] = [
                *(key, f"{run.result['parameters']:,}", str(recipe["epochs"])),
                *(f"{recipe['optimizer']} {recipe['learning_rate']:g}", recipe["schedule"]),
                *(augmentation if recipe["augment"] else "none", environments[-1]["precision"]),
            ]
    header = ["", "parameters", "epochs", "optimiser", "schedule", "augmentation", "precision"]
    names = "Classes" if data["classes"] else "Targets"
    facts = [f"{names}: {listed(data['classes'] or data['targets'], 30)}.", *data["notes"]]
    for task, rendering in results.manifest.renderings.items():
        facts.append(f"The {task} images were rendered by the {rendering['model']} AdaIN model.")
    facts += environment_facts(results)
    return [facts, *([Table("Training", header, list(rows.values()))] if rows else [])]


def environment_facts(results: Results) -> list[str]:
    used = [each for run in results.runs if run.result for each in run.result["environments"]]
    devices = {f"Trained on {each['device']}, with torch {each['torch']}." for each in used}
    epochs = results.manifest.last_epochs
    scored = f"the mean of its last {epochs} epochs" if epochs > 1 else "its last epoch"
    return [*sorted(devices), f"A run is scored by {scored}. Nothing was chosen on the test data."]


def _task_blocks(results: Results, task: str) -> list[Block]:
    manifest, folder = results.manifest, results.folder
    blocks: list[Block] = []
    if task in results.metrics:
        points = results.comparable_points(task)
        figure = curves_figure(
            {key[1:]: point for key, point in points.items()},
            title=task_title(results, task),
            metric=results.metrics[task],
            networks=manifest.networks,
            families=manifest.families,
            scrambles=manifest.scrambles,
            chance=1 / len(manifest.data["classes"])
            if results.metrics[task] == "accuracy"
            else None,
        )
        seeds = max(point.seeds for point in points.values())
        spread = f"Means over {seeds} seeds; bars show their standard deviation."
        caption = f"Performance as scrambling grows. {spread if seeds > 1 else 'One seed.'}"
        if any(point.seeds > seeds for key, point in results.points.items() if key[0] == task):
            caption += " Seeds that ran at only some points are in the tables alone."
        blocks.append(Picture(save_figure(figure, folder, f"curves-{task}"), caption))
    for family in manifest.families:
        blocks.append(score_table(results, task, family))
        if "none" in manifest.scrambles and len(manifest.scrambles) > 1:
            blocks.append(score_table(results, task, family, dashed=True))
        if (losses := losses_figure(results, task, family)) is not None:
            png = save_figure(losses, folder, f"losses-{task}-{family}")
            blocks.append(Picture(png, "Learning under each scramble, as the mean over seeds."))
    return blocks


def _legend_blocks(results: Results) -> list[Block]:
    manifest, samples = results.manifest, read_arrays(results.folder / "samples.npz")
    blocks: list[Block] = [
        "tdK moves large blocks and keeps each whole. buK moves pixels only within small blocks. "
        "full moves everything. The tree family swaps the parts of each halved block, and the free "
        "family shuffles without that bond. These maps are the same for every image. freshK "
        "shuffles K-pixel patches anew for each image, which destroys information."
    ]
    if manifest.tasks[0] in samples:
        image = max(samples[manifest.tasks[0]], key=lambda image: image.std())
        figure = legend_figure(image, manifest.scrambles, manifest.families)
        caption = "Each scramble, on a sample and on a map that colours each place by its origin."
        blocks.append(Picture(save_figure(figure, results.folder, "scrambles"), caption))
    if samples and manifest.renderings:
        png = save_figure(image_grid(samples), results.folder, "tasks")
        blocks.append(Picture(png, "The same training images as each task shows them."))
    return blocks
