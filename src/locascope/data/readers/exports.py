"""What Label Studio and CVAT export, as the rows of a table.

A label is a list in JSON, so that no space in a name is ever cut. An empty cell is no label.
"""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from locascope.data.source import split_named
from locascope.data.tag_cells import chosen_in, entries_of
from locascope.support.encodings import read_user_text

# What Label Studio adds to the data and the answers.
BOOKKEEPING = (
    "annotation_id",
    "annotator",
    "id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
)
CLASS_LIST = "synsets.txt"

Record = dict[str, Any]


def is_label_studios(header: Iterable[str]) -> bool:
    return {"annotation_id", "annotator"} <= set(header)


def records_in(whole: Any) -> list[Record] | None:
    """Return those of Label Studio's JSON, or of Datumaro's as CVAT writes it. Else None."""
    if isinstance(whole, dict) and {"categories", "items"} <= whole.keys():
        names = [label["name"] for label in whole["categories"]["label"]["labels"]]
        return [
            _tagged(
                item["id"],
                [names[a["label_id"]] for a in item["annotations"] if a["type"] == "label"],
            )
            for item in whole["items"]
        ]
    if (
        isinstance(whole, list)
        and whole
        and all(isinstance(task, dict) and isinstance(task.get("data"), dict) for task in whole)
    ):
        return [record for task in whole for record in _answers(task)]
    return None


def _answers(task: Record) -> list[Record]:
    """Return a record for each annotation that was not skipped, as the export to CSV has."""
    records, data = [], task["data"] | {"annotation_id": "", "annotator": ""}
    for annotation in task.get("annotations") or task.get("completions") or []:
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            continue
        by = annotation.get("completed_by", "")
        record = data | {
            "annotation_id": annotation.get("id", 0),
            "annotator": by.get("id") if isinstance(by, dict) else by,
        }
        answers: dict[str, list[Any]] = {}
        for result in annotation.get("result") or []:
            if (kind := result.get("type")) in ("choices", "taxonomy", "rating", "number"):
                value = result["value"]
                found = chosen_in(value) if kind in ("choices", "taxonomy") else [value[kind]]
                answers.setdefault(result["from_name"], []).extend(found)
        records.append(
            record
            | {
                name: found[0] if len(found) == 1 else {"choices": found}
                for name, found in answers.items()
            }
        )
    return records or [data]


def cvat_records(path: Path) -> list[Record]:
    """Read the tags of "CVAT for images", or the numbers of its ImageNet export without images."""
    if path.suffix.casefold() != ".xml":
        names = read_user_text(path.with_name(CLASS_LIST)).splitlines()
        lines = (line.strip() for line in read_user_text(path).splitlines())
        parts = (re.fullmatch(r'"?(.*?)"?((?: \d+)*)', line) for line in lines if line)
        return [_tagged(m[1], [names[int(n)] for n in m[2].split()]) for m in parts if m]
    with path.open("rb") as file:
        if b"<annotations" not in file.read(1024):
            raise ValueError("it is no export of CVAT")
    images = ElementTree.parse(path).getroot().findall("image")
    has_split = all(split_named(image.get("subset", "")) for image in images)
    records = []
    for image in images:
        name, subset = image.get("name", ""), image.get("subset")
        record = _tagged(
            f"{subset}/{name}" if subset else name,
            [tag.get("label", "") for tag in image.findall("tag")],
        )
        records.append(record | {"split": subset} if has_split else record)
    return records


def _tagged(file: str, tags: list[str]) -> Record:
    return {"file": file, "label": tags or None}


def as_lists(cells: Sequence[str], are_annotated: Sequence[bool]) -> list[str]:
    """Rewrite a column of answers. Where several may be chosen, choosing none is an answer too."""
    answers = [
        entries_of(cell, needs_quotes=True) or ((cell,) if cell.strip("[]") else ())
        for cell in cells
    ]
    has_several = any(len(answer) > 1 for answer in answers)
    return [
        json.dumps(sorted(answer), ensure_ascii=False)
        if answer or (has_several and is_annotated)
        else ""
        for answer, is_annotated in zip(answers, are_annotated, strict=True)
    ]
