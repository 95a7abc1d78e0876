"""Measures of what first-layer filters look like. Each takes (filters, C, H, W)."""

import numpy as np

_SPECTRUM_SIDE = 32
_CENTER_WIDTHS = (0.1, 0.15, 0.2, 0.3)  # As shares of the filter's side.


def orientation(filters: np.ndarray) -> np.ndarray:
    """Return (filters,): one minus the circular variance of the power over directions.

    It is 0 for a filter that answers all directions alike, and nears 1 for a long grating. Each
    channel is measured alone, or random filters would score higher for being grey.
    """
    side = max(_SPECTRUM_SIDE, 2 * max(filters.shape[2:]))
    power = np.abs(np.fft.fft2(filters, (side, side))) ** 2
    frequency = np.fft.fftfreq(side) + 1j * np.fft.fftfreq(side)[:, None]
    disc = (np.abs(frequency) > 0) & (np.abs(frequency) < 0.5)  # Corners would favour diagonals.
    doubled = np.exp(2j * np.angle(frequency[disc]))  # A direction and its opposite are one.
    power = power[:, :, disc]
    return _share(np.abs((power * doubled).sum(2)).sum(1), power.sum((1, 2)))


def center_surround(filters: np.ndarray) -> np.ndarray:
    """Return (filters,): the share of the energy in the best-fitting centred, zero-mean spot."""
    rows, columns = ((np.arange(side) - (side - 1) / 2) / side for side in filters.shape[2:])
    spots = np.stack(
        [np.exp(-(rows[:, None] ** 2 + columns**2) / (2 * width**2)) for width in _CENTER_WIDTHS]
    )
    spots -= spots.mean((1, 2), keepdims=True)
    fits = (np.einsum("nchw,shw->ncs", filters, spots) ** 2).sum(1)
    return _share(_share(fits, (spots**2).sum((1, 2))).max(1), energy(filters))


def color_opponency(filters: np.ndarray) -> np.ndarray:
    """Return (filters,): the share of the weight that cancels between the channels.

    It is 0 for a grey filter or one on a single channel, and 1 for red against green.
    """
    total = np.abs(filters).sum((1, 2, 3))
    return _share(total - np.abs(filters.sum(1)).sum((1, 2)), total)


def energy(filters: np.ndarray) -> np.ndarray:
    return (filters**2).sum((1, 2, 3))


def layer_measures(filters: np.ndarray, initial: np.ndarray) -> dict[str, float]:
    """Average each measure over a layer by energy, since dead filters keep a random shape."""
    filters, initial = filters.astype(np.float64), initial.astype(np.float64)
    weights = _share(energy(filters), energy(filters).sum())
    shapes = (orientation, center_surround, color_opponency)
    moved = _share(energy(filters - initial).sum(), energy(initial).sum())
    return {
        **{measure.__name__: float(weights @ measure(filters)) for measure in shapes},
        "distance": float(np.sqrt(moved)),
    }


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(whole > 0, part, 0) / np.where(whole > 0, whole, 1)
