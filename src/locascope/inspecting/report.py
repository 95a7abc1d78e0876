"""An inspection's contact sheet and page."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from locascope.data.dataset import Dataset
from locascope.data.loaded import Data
from locascope.modalities import MODALITIES
from locascope.modalities.modality import PICTURE_SIDE
from locascope.reporting import checks
from locascope.reporting.accounting import account_table
from locascope.reporting.opening import Opening
from locascope.reporting.page import Section, review_blocks, write_page
from locascope.reporting.tables import Table
from locascope.support.errors import InputError
from locascope.support.pictures import labelled_sheet, save_picture

_SHEET_ROWS, _SHEET_COLUMNS, _MOST_CLASSES = 30, 10, 40


def write_contact_sheet(dataset: Dataset, data: Data, path: Path) -> Path:
    """Draw training samples: a row for each class, or for each range of the target."""
    if path.suffix.casefold() not in (".png", ".jpg", ".jpeg"):
        raise InputError(
            f"The contact sheet is a picture. Give a name that ends in .png, not {path}."
        )
    labels, trained = (
        data.train.labels,
        np.flatnonzero((dataset.splits == "train") & ~dataset.is_dropped),
    )
    if data.classes:
        members = torch.from_numpy(dataset.target.encoded(labels.numpy()))
        shown = members.any(0).nonzero()[:_SHEET_ROWS, 0].tolist()
        groups = [(data.classes[label], members[:, label].nonzero()[:, 0]) for label in shown]
    else:
        fifths = labels[:, 0].argsort().chunk(5)
        groups = [
            (f"{labels[part[0], 0]:.3g} to {labels[part[-1], 0]:.3g}", part) for part in fifths
        ]
    rows = []
    for name, members in groups:
        spread = members[:: max(1, len(members) // _SHEET_COLUMNS)][:_SHEET_COLUMNS].numpy()
        if dataset.axes == 2:  # As networks get them.
            rows.append((name, data.train.images[spread].numpy()))
        else:
            pictures = np.stack(
                MODALITIES[dataset.axes].pictures(dataset, trained[spread], PICTURE_SIDE)
            )
            rows.append((name, np.moveaxis(pictures, -1, 1)))
    save_picture(labelled_sheet(rows), path)
    return path


def label_table(facts: dict[str, Any]) -> Table:
    if not facts["classes"]:
        rows = [
            [name, *(f"{v:.4g}" for v in got.values())] for name, got in facts["targets"].items()
        ]
        return Table("Numeric targets", ["", "least", "mean", "greatest", "deviation"], rows)
    rows = [[name, *map(str, by_split.values())] for name, by_split in facts["counts"].items()]
    title = f"{len(rows)} {facts['label_kind']}"
    if len(rows) > _MOST_CLASSES:
        title += f". These are the first {_MOST_CLASSES}, and --json lists all"
    return Table(title, ["", *next(iter(facts["counts"].values()))], rows[:_MOST_CLASSES])


def write_inspection_page(
    facts: dict[str, Any], opening: Opening, pictures: checks.Pictures, metric: str
) -> None:
    sections: list[Section] = [
        ("", [opening]),
        ("Review the files", review_blocks(Path(facts["report"]).parent)),
        ("Would a score be real?", checks.checklist(facts["checks"])),
        *checks.finding_sections(facts["checks"], pictures),
        ("What tells each class", checks.cue_blocks(facts["checks"], pictures)),
        ("By your other columns", checks.attribute_tables(facts["by_attribute"], metric)),
        (
            "What was understood",
            [
                label_table(facts),
                account_table(facts["account"]),
                [*facts["notes"], *facts["findings"]],
            ],
        ),
    ]
    write_page(Path(facts["report"]), f"What is in {facts['name']}", [s for s in sections if s[1]])
