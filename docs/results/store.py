"""Keep a study's results here in a few small files, or turn those back into an output folder.

    python docs/results/store.py pack runs/paper-cpu
    python docs/results/store.py unpack runs/paper-cpu

The folder's name says which study is meant. No images and no weights beyond the first layer's are
kept. An unpacked folder can be redrawn by `locascope report` and continued by `locascope run`.
"""

import argparse
import json
import shutil
from pathlib import Path

from safetensors.numpy import load_file, save_file

from locascope import Results
from locascope.paper.claims.scorecard import score
from locascope.paper.filters.report import read_filters
from locascope.paper.runs.folder import RunFolder
from locascope.reporting.rows import Row
from locascope.support.files import write_csv, write_json

HERE = Path(__file__).parent


def pack(folder: Path, store: Path) -> None:
    results = Results.load(folder)
    store.mkdir(exist_ok=True)
    results.manifest.write(store)
    write_csv(store / "results.csv", Row._fields, results.rows)  # The folder's may lag behind.
    if results.manifest.claims:
        write_json(store / "claims.json", score(results))
    with (store / "runs.jsonl").open("w") as rows:
        for run in results.runs:
            if run.state in ("done", "diverged"):
                stem = "result" if run.result else "failure"
                files = {"spec": run.folder.read("spec"), stem: run.folder.read(stem)}
                files[stem].pop("traceback", None)
                print(json.dumps({"name": run.entry.name, **files}), file=rows)
    filters = {
        f"{layer.entry.name}/{when}": getattr(layer, when)
        for layer in read_filters(results)
        for when in ("initial", "final")
    }
    save_file(filters, store / "filters.safetensors")


def unpack(folder: Path, store: Path) -> None:
    """Add the stored runs to `folder`, and leave what it has already as it is."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "study.json").exists():
        shutil.copy(store / "study.json", folder)
    filters = load_file(store / "filters.safetensors")
    for files in map(json.loads, (store / "runs.jsonl").read_text().splitlines()):
        run = RunFolder.of(folder, name := files.pop("name"))
        if run.path.exists():
            continue
        for stem, record in files.items():
            run.write(stem, record)
        if f"{name}/final" in filters:
            save_file({key: filters[f"{name}/{key}"] for key in ("initial", "final")}, run.filters)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("action", choices=["pack", "unpack"])
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    if given.action == "unpack" and not (HERE / given.folder.name / "runs.jsonl").exists():
        stored = ", ".join(sorted(path.parent.name for path in HERE.glob("*/runs.jsonl")))
        parser.error(f"name the folder after one of the stored studies: {stored}")
    {"pack": pack, "unpack": unpack}[given.action](given.folder, HERE / given.folder.name)
