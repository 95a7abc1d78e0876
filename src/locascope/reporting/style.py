"""The look of every figure, and saving one."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from locascope.support.files import replacing

# Okabe and Ito's palette, without its faint yellow. Markers repeat what the colours say.
BLUE, ORANGE, GREEN, VERMILION, PINK, SKY, BLACK, GREY = COLORS = (
    *("#0072B2", "#E69F00", "#009E73", "#D55E00"),
    *("#CC79A7", "#56B4E9", "#000000", "#7F7F7F"),
)
_MARKERS = "osD^vPX*h"
_USUAL_ORDER = ("vgg11", "shallow-fc", "three-conv", "wide-net", "deep-net", "resnet", "vit")

_SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 170,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "text.parse_math": False,  # A name with two dollar signs is still a name.
}


@contextmanager
def house_style() -> Iterator[None]:
    with mpl.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        mpl.rcdefaults()
        mpl.rcParams.update(_SETTINGS)
        yield


def looks_of(networks: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return each network's colour and marker. The usual ones have the same in every figure."""
    places = {name: _USUAL_ORDER.index(name) for name in networks if name in _USUAL_ORDER}
    free = (
        place for place in range(len(networks) + len(_USUAL_ORDER)) if place not in places.values()
    )
    places |= dict(zip([name for name in networks if name not in places], free, strict=False))
    return {
        name: {"color": COLORS[place % len(COLORS)], "marker": _MARKERS[place % len(_MARKERS)]}
        for name, place in places.items()
    }


def save_figure(figure: Figure, folder: Path, name: str) -> bytes:
    """Write `figures/NAME.png` and `.pdf`, and return the PNG."""
    for kind, metadata in (("pdf", {"CreationDate": None}), ("png", None)):
        figure.savefig(drawn := io.BytesIO(), format=kind, metadata=metadata)
        figure.set_layout_engine("none")  # The second format keeps the first one's layout.
        with replacing(folder / "figures" / f"{name}.{kind}") as temporary:
            temporary.write_bytes(drawn.getvalue())
    return drawn.getvalue()


def use_log_scale(axes: Axes) -> None:
    """Label a logarithmic y axis with plain numbers, since math text is switched off."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 4 * low:
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        axes.yaxis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,))
        )
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(ticker.NullLocator())
