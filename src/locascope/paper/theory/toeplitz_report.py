"""Appendix D's `summary.json`, its Figure 18 and its report."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from locascope.paper.runs.results import Results
from locascope.paper.study.page import method_blocks, overview, write_rows
from locascope.paper.theory.toeplitz_network import L1, WEIGHT_DECAY
from locascope.reporting.page import Block, Picture, Section, write_page
from locascope.reporting.rows import METRIC_TITLES, metric_scale
from locascope.reporting.style import BLUE, GREEN, ORANGE, house_style, save_figure
from locascope.reporting.tables import Table
from locascope.support.files import write_json
from locascope.support.text import metric_text

Record = dict[str, Any]

_ARMS = {
    "toeplitz": ("plain SGD", {"color": BLUE, "marker": "o"}),
    "toeplitz-decay": (f"weight decay {WEIGHT_DECAY:g}", {"color": ORANGE, "marker": "s"}),
    "toeplitz-l1": (f"L1 penalty {L1:g}", {"color": GREEN, "marker": "D"}),
}


def report(results: Results) -> Table:
    write_rows(results)
    records = records_of(results)
    plain = next((record for record in records if record["network"] == "toeplitz"), {})
    write_json(results.folder / "summary.json", plain | {"runs": records})
    sections: list[Section] = [
        ("", [*overview(results), *toeplitz_blocks(results)]),
        ("Method", method_blocks(results)),
    ]
    write_page(results.report, "Does SGD prune non-local weights?", sections)
    return norm_table(results)


def records_of(results: Results) -> list[Record]:
    """Describe the first layer of each finished run. The norms begin at initialisation."""
    records = []
    for run in results.runs:
        if run.result and (watched := run.result.get("watched")):
            record = {"network": run.entry.network, "seed": run.entry.seed}
            record |= {key: watched[0][key] for key in ("local_weights", "added_weights")}
            record |= {key: [at[key] for at in watched] for key in ("added_norm", "local_norm")}
            records.append(record | {key: run.result[key] for key in ("metric", "test_metric")})
    return records


def toeplitz_blocks(results: Results) -> list[Block]:
    if not (records := records_of(results)):
        return []
    with house_style():
        png = save_figure(_figure(records), results.folder, "toeplitz")
    return [
        "Four convolutions are written out as matrices with untied entries, and each zero becomes "
        f"a weight with probability 0.05%. In the first layer, {records[0]['added_weights']:,} "
        f"such non-local weights join the {records[0]['local_weights']:,} local ones. If training "
        "favoured locality, the norm of the added weights would fall and that of the local ones "
        "would not.",
        Picture(png, "The first layer in training, with a line for each seed (Figure 18)."),
        norm_table(results),
    ]


def norm_table(results: Results) -> Table:
    def change(norms: list[float]) -> str:
        growth = f" ({norms[-1] / norms[0] - 1:+.2%})" if norms[0] else ""
        return f"{norms[0]:.3f} to {norms[-1]:.3f}{growth}"

    rows = [
        [
            f"{_ARMS[record['network']][0]}, seed {record['seed']}",
            *(change(record[key]) for key in ("added_norm", "local_norm")),
            metric_text(record["metric"], record["test_metric"][-1]),
        ]
        for record in records_of(results)
    ]
    header = ["", "added weights", "local weights", "test result"]
    return Table("Norms in the first layer, from initialisation to the last epoch", header, rows)


def _figure(records: list[Record]) -> Figure:
    figure, metric = Figure((8.4, 3.1)), records[0]["metric"]
    added, local, score = figure.subplots(1, 3, sharex=True)
    lines = {}
    for record in records:
        title, look = _ARMS[record["network"]]
        style: Any = look | {"markevery": max(1, len(record["test_metric"]) // 10)}
        (lines[title],) = added.plot(record["added_norm"], **style)
        local.plot(record["local_norm"], **style)
        scores = np.array(record["test_metric"]) * metric_scale(metric)
        score.plot(range(1, len(scores) + 1), scores, **style)
    titles = "norm of the added weights", "norm of the local weights", METRIC_TITLES[metric]
    for axes, title in zip((added, local, score), titles, strict=True):
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
        axes.ticklabel_format(axis="y", useOffset=False)
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=len(lines))
    return figure
