"""Quick models, and the files that they are fitted on."""

from dataclasses import fields

import edfio
import numpy as np
import pandas as pd
from helpers import probed

from locascope.probing.fitting import FitOptions, fit_model
from locascope.probing.stored import read_probe


def fitted(data, output=None, **options):
    """Probe and fit, with no download and no page. `options` are those of `fit` or of loading."""
    own = {f.name: options.pop(f.name) for f in fields(FitOptions) if f.name in options}
    folder = probed(data, output, steps=1, load=options).folder
    how = FitOptions(draws=False, device="cpu", **own)
    return fit_model(folder, read_probe(folder)[1], data, options, how, is_own=True)


def rhythm(label, seed, rate=100, seconds=2):
    """Return (L, 3) waves, with a strong one on the channel `label`. Any rate gives the same."""
    random, times = np.random.default_rng(seed), np.arange(round(rate * seconds)) / rate
    pitches, phases = random.uniform(1, 20, (3, 6, 1)), random.uniform(0, 7, (3, 6, 1))
    values = 4 * np.sin(2 * np.pi * pitches * times + phases).sum(1).T
    values[:, label] += 20 * np.sin(2 * np.pi * 8 * times + phases[0, 0])
    return values


def write_edf(path, values, names, rate=100, unit="uV", events=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    signals = [
        edfio.EdfSignal(channel, rate, label=name, physical_dimension=unit)
        for name, channel in zip(names, values.T, strict=True)
    ]
    notes = [edfio.EdfAnnotation(onset, None, text) for onset, text in events]
    edfio.Edf(signals, annotations=notes or None).write(path)
    return path


def write_steps(path, values, names, rate=100):
    """Write a table with a row for each time step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(values, columns=names)
    table.insert(0, "time", np.arange(len(values)) / rate)
    table.to_csv(path, index=False)
    return path
