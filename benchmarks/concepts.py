"""Are the scenes and styles that go with a class named, and nothing else?

    python benchmarks/concepts.py named DATA...
    python benchmarks/concepts.py styles PACS [--rows FILE.csv]

`named` prints each class's concepts. `styles` draws two to four classes of PACS, in two or three of
its styles. In a `biased` draw each class has one style 90% of the time, in an `even` one every
style as often, and a `shuffled` one is a biased one with random labels. No column names the style.
The biased draws are then scored without the styles: by their phrases, and by the true column.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from adjusted import from_pacs, write_case
from rows import Rows

import locascope

STYLES = {
    "art_painting": "a painting",
    "cartoon": "a cartoon",
    "photo": "a photograph",
    "sketch": "a sketch",
}
DRAWS = {"biased": 10, "even": 20, "shuffled": 10}


def one_draw(pacs: Path, kind: str, number: int, root: Path) -> dict[str, object]:
    random = np.random.default_rng([list(DRAWS).index(kind), number])
    names = sorted(path.name for path in (pacs / "photo").iterdir())
    classes = random.choice(names, count := int(random.integers(2, 5)), replace=False).tolist()
    styles = random.choice(list(STYLES), min(count, 3), replace=False).tolist()
    agreement = 1 / len(styles) if kind == "even" else 0.9
    case = from_pacs(pacs, classes, styles, 200, agreement, random)
    write_case((own for own in case if own[0] == "data"), root, random, has_column=False)
    truth = pd.read_csv(root / "truth.csv")
    if kind == "shuffled":
        truth["label"] = random.permutation(truth.label)
    how = {"steps": 2 if kind == "biased" else 1, "labels": truth[["file", "label"]]}
    found = locascope.probe(root / "data", concepts=True, adjust_for="none", **how).concepts
    named = {(own["class"], own["text"]) for own in found}
    row: dict[str, object] = {
        "concepts": len(found),
        "styles_named": sum(text in STYLES.values() for _, text in named),
    }
    if kind != "biased":
        return row
    usual = truth.groupby("label").site.agg(lambda own: STYLES[own.mode()[0]])
    phrases = [f"text:{STYLES[style]}" for style in styles if style != "photo"]
    return row | {
        "classes": count,
        "own_style_named": len(named & set(usual.items())),
        "by_phrase": locascope.probe(root / "data", adjust_for=phrases, **how).score,
        "by_column": locascope.probe(root / "data", steps=2, labels=truth, adjust_for="site").score,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["named", "styles"])
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--rows", type=Path)
    given = parser.parse_args()
    rows = Rows(given.rows or Path(f"runs/concepts-{given.what}.csv"))
    if given.what == "named":
        for data in given.data:
            name = data.parent.name if data.name == "data" else data.name
            for own in locascope.probe(data, steps=1, concepts=True).concepts:
                rows.add(data=name, **{k: own[k] for k in ("class", "text", "size", "elsewhere")})
        return
    for kind, count in DRAWS.items():
        for number in (n for n in range(count) if not rows.has(kind=kind, draw=n)):
            with tempfile.TemporaryDirectory() as root:
                rows.add(
                    kind=kind, draw=number, **one_draw(given.data[0], kind, number, Path(root))
                )


if __name__ == "__main__":
    main()
