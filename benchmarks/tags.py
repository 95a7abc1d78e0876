"""Time a probe of the same images with five classes, five tags and a hundred tags.

    python benchmarks/tags.py IMAGES TABLE.csv [--count 1000]

TABLE has a file's name and then a column for each tag. An image's class is its first tag. To make a
hundred tags, each is dealt at random into twenty.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from commands import locascope_command, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images")
    parser.add_argument("table")
    parser.add_argument("--count", type=int, default=1000)
    given = parser.parse_args()
    tags = pd.read_csv(given.table, index_col=0).sample(given.count, random_state=0)
    parts = np.random.default_rng(0).integers(20, size=tags.shape)
    many = {
        f"{name} {part}": tags[name] * (parts[:, place] == part)
        for place, name in enumerate(tags)
        for part in range(20)
    }
    tables = {"classes": tags.idxmax(axis=1).rename("label"), "tags": tags}
    for name, table in (tables | {"many tags": pd.DataFrame(many)}).items():
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder, "labels.csv"))
            options = "--labels", path, "--steps", 3, "-o", Path(folder, "run")
            run = timed(locascope_command("probe", given.images, *options))
        print(f"{name}: {run.seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
