"""Columns that say the label again: a code, a finer or coarser class, or a second opinion.

The data cannot tell a code from a ward that has just one class. So no score is adjusted for such a
column unless its heading names a source, but it is named beside the score.
"""

import numpy as np

from locascope.data.dataset import Dataset
from locascope.data.headings import SOURCE_WORDS
from locascope.data.labels import is_number
from locascope.data.paths import FOLDERS, is_from_name
from locascope.data.source import words_of
from locascope.variables.association import training_rows
from locascope.variables.groups import heading_words
from locascope.variables.variable import NEARLY_ALWAYS, Variable, determines, strata_within

_EXACTLY = 0.995  # A measurement may well separate the classes nearly, but a code has only slips.


def spells_label(variable: Variable, dataset: Dataset) -> bool:
    """Say whether it holds the classes' names, or is the class folders under other names."""
    spelt = {tuple(words_of(name)) for name in dataset.classes if not is_number(name) and name[1:]}
    distinct, counts = np.unique(variable.values, return_counts=True)
    if 2 * counts[[tuple(words_of(value)) in spelt for value in distinct]].sum() > len(dataset):
        return True
    return (
        variable.name in FOLDERS
        and not _names_a_source(variable, dataset)
        and determines(variable.codes, dataset.strata)
    )


def restates_label(variable: Variable, dataset: Dataset) -> bool:
    if spells_label(variable, dataset):
        return True
    if variable.name in FOLDERS or _names_a_source(variable, dataset):
        return False
    return _follows_label(variable, dataset, either_way=True)


def fixes_label(variable: Variable, dataset: Dataset) -> bool:
    """Say whether a column alone gives the label away, though it is no group and no class name."""
    return (
        not (variable.name in dataset.grouped_by or is_from_name(variable.name))
        and 2 * (variable.codes.max() + 1) <= len(np.unique(dataset.clusters))
        and not spells_label(variable, dataset)
        and _follows_label(variable, dataset, either_way=False)
    )


def _names_a_source(variable: Variable, dataset: Dataset) -> bool:
    return bool(heading_words(variable.option, dataset.columns[variable.option]) & SOURCE_WORDS)


def _follows_label(variable: Variable, dataset: Dataset, *, either_way: bool) -> bool:
    """Say whether it fixes one of the label's factors, or `either_way` is fixed by one."""
    rows = training_rows(dataset)
    rows = rows[dataset.columns[variable.option][rows] != ""] if variable.column is None else rows
    least = NEARLY_ALWAYS if variable.amounts is None else _EXACTLY
    for number, factor in enumerate(dataset.factors if len(rows) else ()):
        strata, labels = strata_within(variable, factor.codes, rows)[rows], factor.codes[rows]
        if dataset.targets:
            is_fixed = _keeps_order(variable, strata, rows, dataset.labels[rows, number])
        else:
            is_fixed = bool(np.ptp(labels)) and determines(strata, labels, least)
            is_fixed |= either_way and determines(labels, strata, least)
        if is_fixed:
            return True
    return False


def _keeps_order(
    variable: Variable, strata: np.ndarray, rows: np.ndarray, numbers: np.ndarray
) -> bool:
    """Say whether it is a numeric target in other units, or cut into bands."""
    order = numbers.argsort(kind="stable")
    if variable.amounts is None:
        changes = np.count_nonzero(np.diff(strata[order])) - len(np.unique(strata))
        return bool(changes <= (1 - NEARLY_ALWAYS) * len(rows))
    ranks = variable.amounts[rows][order].argsort().argsort()
    return bool(abs(np.corrcoef(ranks, np.arange(len(rows)))[0, 1]) >= _EXACTLY)
