"""A benchmark's table of results, which is written after every row so that a run can go on."""

from pathlib import Path

import pandas as pd


class Rows:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = pd.read_csv(path).to_dict("records") if path.exists() else []

    def has(self, **key: object) -> bool:
        return any(all(row[name] == value for name, value in key.items()) for row in self.rows)

    def add(self, **row: object) -> None:
        row = {k: round(float(v), 4) if isinstance(v, float) else v for k, v in row.items()}
        print(row, flush=True)
        self.rows.append(row)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.table.to_csv(self.path, index=False)

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)
