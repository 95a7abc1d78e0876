"""Plant a shortcut in real images, follow the probe's advice, and see whether its score comes true.

    python benchmarks/adjusted.py CIFAR10 EUROSAT PACS --draw 1 [--cases 20] [-o FILE.csv]
    python benchmarks/adjusted.py --folders DIR... [-o FILE.csv]

Each case has biased data, in which a nuisance goes with the label 80% to 97% of the time, and a
world of other images in which every class has every nuisance equally often. The truth is what the
models of `fit --small` score in that world. The method was settled on cars against trucks, on dogs
against horses and on all seven classes of PACS, which no draw has. With --folders, each DIR holds
`data/`, `world/` and `world.csv`, whose columns are `file`, `label` and `site`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter
from rows import Rows

import locascope
from locascope.loading import open_dataset

KINDS = ("site", "background", "scanner", "pacs", "pacs")

_SIDE, _EACH, _IN_WORLD = 96, 500, 300
_DEVELOPED_ON = ({"automobile", "truck"}, {"dog", "horse"})

Case = Iterator[tuple[str, str, str, Image.Image, int]]  # Part, class, nuisance, image and quality.


def with_nuisance(
    kind: str, image: Image.Image, is_on: bool, random: np.random.Generator, grounds: list
) -> tuple[Image.Image, int]:
    """Return the image and its JPEG quality."""
    if kind == "background":
        ground = Image.open(random.choice(grounds[is_on])).resize((_SIDE, _SIDE), Image.BICUBIC)
        ground.paste(image.resize((64, 64), Image.BICUBIC), tuple(random.integers(12, 21, 2)))
        return ground, 95
    if is_on and kind == "scanner":
        return image.resize((64, 64), Image.BICUBIC), 25
    image = image.resize((_SIDE, _SIDE), Image.BICUBIC)
    if is_on:  # A site with a softer lens, warmer light and more noise.
        soft = np.asarray(image.filter(ImageFilter.GaussianBlur(1.2))) * (1.06, 1, 0.9)
        image = Image.fromarray(np.uint8(random.normal(soft, 6).clip(0, 255)))
    return image, 95


def planted(
    kind: str, agreement: float, random: np.random.Generator, cifar: str, eurosat: Path
) -> Case:
    grounds = [sorted((eurosat / name).iterdir()) for name in ("Forest", "Residential")]
    with open_dataset(cifar, {}) as dataset:
        chosen = _new_classes(dataset.classes, 2, random)
        for side, name in enumerate(chosen):
            rows = random.permutation(np.flatnonzero(dataset.labels == dataset.classes.index(name)))
            for rank, pixels in enumerate(dataset.own_values(rows[: _EACH + _IN_WORLD])):
                is_on = bool(rank % 2 if rank >= _EACH else side ^ (rank >= agreement * _EACH))
                changed = with_nuisance(kind, Image.fromarray(pixels), is_on, random, grounds)
                yield "data" if rank < _EACH else "world", name, "AB"[is_on], *changed


def from_pacs(
    root: Path,
    classes: list[str],
    domains: list[str],
    each: int,
    agreement: float,
    random: np.random.Generator,
) -> Case:
    """Each class has a usual domain. Up to 100 other images of each domain are its world."""
    for number, name in enumerate(classes):
        pools = [random.permutation(sorted((root / own / name).iterdir())) for own in domains]
        home = number % len(domains)
        usual = min(round(each * agreement), len(pools[home]) - 40)
        others = round(usual * (1 - agreement) / agreement / (len(domains) - 1))
        for place, (domain, pool) in enumerate(zip(domains, pools, strict=True)):
            count = usual if place == home else others
            for rank, path in enumerate(pool[: count + 100]):
                yield "data" if rank < count else "world", name, domain, Image.open(path), 95


def _new_classes(names: list[str], count: int, random: np.random.Generator) -> list[str]:
    while set(chosen := random.choice(names, count, replace=False).tolist()) in _DEVELOPED_ON:
        pass
    return chosen


def write_case(case: Case, root: Path, random: np.random.Generator, *, has_column: bool) -> None:
    rows, images = [], list(case)
    for number, place in enumerate(random.permutation(len(images))):
        part, label, site, image, quality = images[place]
        (root / part).mkdir(parents=True, exist_ok=True)
        image.convert("RGB").save(root / part / f"{number}.jpg", quality=quality)
        rows.append((part, f"{number}.jpg", label, site))
    table = pd.DataFrame(rows, columns=["part", "file", "label", "site"]).set_index("part")
    table[table.index == "world"].to_csv(root / "world.csv", index=False)
    table.loc["data"].to_csv(root / "truth.csv", index=False)
    table.loc["data"].iloc[:, : 2 + has_column].to_csv(root / "data/labels.csv", index=False)


def measured(root: Path, steps: int) -> dict[str, object]:
    world, truth = (pd.read_csv(root / f"{name}.csv", dtype=str) for name in ("world", "truth"))
    with tempfile.TemporaryDirectory() as folder:
        verdict = locascope.probe(root / "data", folder, steps=steps)
        files = verdict.files.merge(truth[["file", "site"]], on="file", suffixes=(" (read)", ""))
        is_counter = files.site != files.groupby("label").site.transform(lambda s: s.mode()[0])
        row: dict[str, object] = {
            "classes": " ".join(sorted(set(world.label))),
            "images": len(truth),
            "structure": verdict.structure,
            "as_it_is": verdict.evidence["best"],
            "counter_suggested": round(is_counter[files.suggested != ""].mean(), 3),
        }
        models = {
            "true": verdict.fit(small=True),
            "true_ordinary": verdict.fit(small=True, adjust_for="none"),
        }
        row |= {"learner": models["true"].description.title, "probe_score": verdict.score}
        if adjusted := models["true"].adjusted:
            low, high = models["true"].interval or (None, None)
            row |= {"confounders": " ".join(adjusted.confounders), "score": models["true"].score}
            row |= {"low": low, "high": high, "ordinary": adjusted.ordinary}
        for name, model in models.items():
            places = model.predict([root / "world" / file for file in world.file])
            is_right = world.label == np.array(model.classes)[places]
            cells = is_right.groupby([world.label, world.site]).mean()
            row |= {name: round(cells.mean(), 4), f"{name}_worst": round(cells.min(), 4)}
    return row


def drawn(given: argparse.Namespace, number: int, root: Path) -> dict[str, object]:
    (cifar, eurosat, pacs), kind = given.data, KINDS[number % len(KINDS)]
    random = np.random.default_rng([given.draw, number])
    agreement = float(random.choice([0.8, 0.85, 0.9, 0.95, 0.97]))
    if kind == "pacs":
        domains = sorted(path.name for path in Path(pacs).iterdir())
        classes = sorted(path.name for path in Path(pacs, domains[0]).iterdir())
        count = int(random.integers(2, 5))
        domains = random.choice(domains, min(count, 3), replace=False).tolist()
        case = from_pacs(
            Path(pacs), _new_classes(classes, count, random), domains, 280, agreement, random
        )
    else:
        case = planted(kind, agreement, random, cifar, Path(eurosat))
    write_case(case, root, random, has_column=kind in ("site", "pacs"))
    return {"draw": given.draw, "case": number, "kind": kind, "agreement": agreement}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="*")
    parser.add_argument("--folders", nargs="+", type=Path, default=[])
    parser.add_argument("--draw", type=int, default=1)
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/adjusted.csv"))
    given = parser.parse_args()
    rows = Rows(given.output)
    for number in range(len(given.folders) or given.cases):
        if not given.folders and rows.has(draw=given.draw, case=number):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            root = given.folders[number] if given.folders else Path(scratch)
            about = {"kind": root.name} if given.folders else drawn(given, number, root)
            rows.add(**about, **measured(root, given.steps))
    scored = rows.table.dropna(subset="score")
    print(
        f"{len(scored)} of {len(rows.table)} have a score. It is off by "
        f"{100 * (scored.score - scored.true).abs().mean():.1f} points on average, and the "
        f"ordinary model's by {100 * (scored.ordinary - scored.true_ordinary).abs().mean():.1f}. "
        f"The interval holds the truth {scored.true.between(scored.low, scored.high).sum()} times."
    )


if __name__ == "__main__":
    main()
