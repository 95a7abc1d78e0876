"""What the scripts of the review and of the labelling both read: `Content` in `types.d.ts`."""

import gzip
import json
from typing import Any

import pandas as pd

from locascope.checks.files import cells_of
from locascope.data.target import SEPARATOR, Target
from locascope.reporting.previews import Previews
from locascope.support.files import inert, json_digest


def packed(
    table: pd.DataFrame, target: Target, previews: Previews, *, identity: Any, **more: Any
) -> bytes:
    """Return compressed JSON. Pages of one `identity` share what the user did in the browser."""
    content = {
        "dataset": json_digest(identity)[:32],
        "header": list(map(inert, table.columns)),
        "rows": [[str(inert(cell)) for cell in row] for row in cells_of(table)],
        "kind": target.kind,
        "classes": list(map(inert, target.classes)),
        "pictures": previews.pictures,
        "sounds": previews.sounds,
    }
    return gzip.compress(json.dumps(content | more).encode(), 1, mtime=0)


def quoted(label: str, target: Target) -> str:
    """Return a label's cell as it stands in a sentence."""
    if target.kind == "tags":
        label = label.replace(SEPARATOR, ", ") or "no tag"
    return f"“{label}”"
