"""The rows, the figure and the report of the experiment on the Random Hierarchy Model."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from locascope.paper.runs.results import Results
from locascope.paper.study.page import environment_facts, state_blocks
from locascope.paper.study.tables import state_sentence
from locascope.paper.theory.grammar import Grammar
from locascope.paper.theory.needs import LEARNED, Case, Curve, Need, curves_in, need_of
from locascope.reporting.page import Block, Picture, Section, write_page
from locascope.reporting.style import GREY, house_style, looks_of, save_figure
from locascope.reporting.tables import Table
from locascope.support.files import write_csv

_FEW_STRINGS = 10**6
_SCRAMBLED: dict[str, Any] = {"linestyle": "--", "markerfacecolor": "white"}


def report(results: Results) -> Table:
    rows, curves = results.table, curves_in(results)
    write_csv(results.folder / "results.csv", list(rows), rows.itertuples(index=False))
    needs = {case: need_of(found) for case, found in curves.items()}
    table = _table(needs)
    blocks: list[Block] = [
        "A class is written as a pair of symbols, each of those as a pair, and so on for L levels. "
        "Each of v symbols has v pairs that mean it. The published law says that a convolutional "
        "network needs about v^(L+1) samples, a power of the string's length, and a shallow one a "
        f"share of all strings, whose number is exponential in it. {state_sentence(results)}",
        *state_blocks(results),
    ]
    if curves:
        with house_style():
            figure = _figure(curves, needs, results.manifest.networks)
            png = save_figure(figure, results.folder, "hierarchy")
        caption = "Means over seeds. Bars are 95% intervals, and an arrow marks a lower bound."
        blocks += [Picture(png, caption), table]
    method = [
        "Each seed draws its own grammar, strings and weights. No test string is trained on.",
        "A network has learned once its error is a tenth of guessing's.",
        "A lower bound counts only runs that fitted their samples, to a tenth of guessing's loss.",
        "Dense networks are trained in order only, since by symmetry scrambling changes nothing.",
        *environment_facts(results),
    ]
    sections: list[Section] = [("", blocks), ("Method", [method])]
    write_page(results.report, "Does hierarchy beat the curse of dimensionality?", sections)
    return table


def _title(grammar: Grammar) -> str:
    return f"{grammar.symbols} symbols, length {grammar.length}"


def _table(needs: dict[Case, Need]) -> Table:
    rows = [
        [
            f"{_title(grammar)}: {network}{', scrambled' * (scramble != 'none')}",
            *(str(need), f"{grammar.predicted:,}", f"{grammar.strings:,}"),
        ]
        for (grammar, network, scramble), need in sorted(needs.items(), key=lambda x: x[0][0])
    ]
    header = ["", "samples needed", "v^(L+1)", "all strings"]
    return Table("Samples needed for a tenth of guessing's error, with 95% intervals", header, rows)


def _figure(curves: dict[Case, list[Curve]], needs: dict[Case, Need], names: list[str]) -> Figure:
    figure, looks = Figure((8.4, 6.8)), looks_of(names)
    upper, lower = figure.subfigures(2, squeeze=False).flat
    plain, collapsed = upper.subplots(1, 2, sharey=True)
    _draw_curves(plain, collapsed, curves)
    upper.legend(*plain.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    by_length, by_strings = lower.subplots(1, 2, sharey=True)
    _draw_lengths(by_length, needs, looks)
    _draw_shares(by_strings, needs, looks)
    handles = [Line2D([], [], label=name, **look) for name, look in looks.items()]  # type: ignore[arg-type]
    handles.append(Line2D([], [], color=GREY, label="scrambled", marker="o", **_SCRAMBLED))
    lower.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def _draw_curves(plain: Axes, collapsed: Axes, curves: dict[Case, list[Curve]]) -> None:
    found = {g: c for (g, *rest), c in sorted(curves.items()) if rest == ["convolutional", "none"]}
    looks: dict[str, Any] = looks_of(list(map(_title, found)))
    for (grammar, seeds), look in zip(found.items(), looks.values(), strict=True):
        samples = np.array(sorted(set(seeds[0]).intersection(*seeds)))
        errors = [np.mean([curve[count] for curve in seeds]) for count in samples]
        plain.plot(samples, errors, label=_title(grammar), **look)
        collapsed.plot(samples / grammar.predicted, errors, **look)
    for axes in (plain, collapsed):
        axes.axhline(LEARNED, color=GREY, linewidth=0.7)
        axes.set_xscale("log")
        _label_plainly(axes.xaxis)
    collapsed.xaxis.set_major_locator(ticker.LogLocator(2))
    plain.set(title="The convolutional network learns", xlabel="samples")
    plain.set_ylabel("test error, as a share of guessing's")
    collapsed.set(title="The same curves, scaled by the law", xlabel="samples / v^(L+1)")


def _draw_lengths(axes: Axes, needs: dict[Case, Need], looks: dict[str, Any]) -> None:
    ((symbols, _),) = Counter(grammar.symbols for grammar, *_ in needs).most_common(1)
    chosen = {case: need for case, need in sorted(needs.items()) if case[0].symbols == symbols}
    lines = sorted({case[1:] for case in chosen})
    for number, line in enumerate(lines):
        aside = 1.025 ** (number - len(lines) / 2)  # So that equal bounds do not hide each other.
        found = {case[0].length * aside: need for case, need in chosen.items() if case[1:] == line}
        _draw_needs(axes, found, looks[line[0]] | (_SCRAMBLED if line[1] != "none" else {}))
    lengths = sorted({case[0].length for case in chosen})
    axes.set(xscale="log", yscale="log", title=f"Longer strings of {symbols} symbols")
    axes.set(xlabel="length", ylabel="samples needed")
    axes.set_xticks(lengths, list(map(str, lengths)))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    _label_plainly(axes.yaxis)


def _draw_shares(axes: Axes, needs: dict[Case, Need], looks: dict[str, Any]) -> None:
    shallow = {grammar for grammar, network, _ in needs if network == "shallow"}
    grammars = sorted((g for g in shallow if g.strings <= _FEW_STRINGS), key=lambda g: g.strings)
    for name in ("convolutional", "shallow"):
        found = {g.strings: needs[case] for g in grammars if (case := (g, name, "none")) in needs}
        _draw_needs(axes, found, looks.get(name, {}) | {"linestyle": ""})
    counts = [grammar.strings for grammar in grammars]
    axes.plot(counts, counts, color=GREY, linewidth=0.7)
    for count in counts[1:2]:
        axes.annotate("all strings ", (count, count), ha="right", va="bottom", color=GREY, size=8)
    axes.set(xscale="log", title="The share of all strings", xlabel="possible strings")
    _label_plainly(axes.xaxis)


def _draw_needs(axes: Axes, needs: dict[Any, Need], look: dict[str, Any]) -> None:
    # No line leads to a bound, since its slope would mean nothing.
    axes.plot(list(needs), [np.nan if n.is_bound else n.samples for n in needs.values()], **look)
    for x, need in needs.items():
        low, high = need.samples / need.factor, need.samples * (need.factor + need.is_bound)
        axes.vlines(x, low, high, color=look["color"], linewidth=0.8)
        if need.is_bound:
            axes.plot(x, low, **look)
            axes.plot(x, high, marker=(3, 0, 0), markersize=5, color=look["color"])


def _label_plainly(axis: Any) -> None:
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_locator(ticker.NullLocator())
