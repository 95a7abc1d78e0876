"""How well and how quickly `inspect` finds copies.

    python benchmarks/copies.py busi BUSI dataset_comment_list.csv
    python benchmarks/copies.py cifair CIFAR10 duplicates_cifar10.csv [--sheet FILE.png]
    python benchmarks/copies.py planted CIFAR10 --files 10000 [--rivals]
    python benchmarks/copies.py scale CIFAR10 --files 1000000
    python benchmarks/copies.py quick PHOTOS

`--sheet` draws a random sample of the other flagged test images, each with the training image of
its set that is most like it.

`planted` writes that many JPEG files, of which 700 are near copies of others. Past CIFAR-10's own
images it blends two. `--rivals` needs cleanvision and imagededup. `scale` is the same at 32 px, in
one array file, with `--quick`. Blends would be near copies of each other, so its further images are
CIFAR-10's with random phases.

`quick` sets the CPU time of `--quick` beside that of imagededup's
pHash, without the imports, three times in turns.
"""

import argparse
import json
import os
import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from commands import locascope_command, timed
from PIL import Image
from planted import COPIES

import locascope

_PLANTED, _SAMPLED = 700, 60


def inspected(source: str, *options: str) -> dict:
    run = timed(locascope_command("inspect", source, "--json", *options))
    print(f"locascope inspect: {run.seconds:.0f} s, {run.gigabytes:.2f} GB.")
    lines = [line for _, line in run.lines]
    return json.loads("\n".join(lines[lines.index("{") :]))


def busi(source: str, table: str) -> None:
    """The list names each set of copies in one cell, joined by ampersands."""
    cells = pd.read_csv(table, sep=";").Filename
    known = {name for cell in cells if "&" in cell for name in cell.strip("{}").split("&")}
    found = {Path(name).stem for group in inspected(source)["copies"] for name in group["ids"]}
    print(f"{len(found & known)} of {len(known)} copies found, and {len(found - known)} others.")


def cifair(source: str, table: str, sheet: str | None) -> None:
    facts, data = inspected(source), locascope.load_data(source)
    sets = {name: number for number, group in enumerate(facts["copies"]) for name in group["ids"]}
    train, test, known = data.train.ids, data.test.ids, pd.read_csv(table)
    found = [
        sets.get(test[a], -1) == sets.get(train[b])
        for a, b in zip(known.TestID, known.TrainID, strict=True)
    ]
    print(
        f"{sum(found)} of {len(found)} pairs found; {len(facts['leaked']) / len(test):.2%} of the "
        "test images flagged."
    )
    if sheet:
        others = sorted(set(facts["leaked"]) - {test[row] for row in known.TestID})
        print(f"{len(others)} flagged test images are not in the table.")
        chosen = np.random.default_rng(0).choice(others, _SAMPLED, replace=False)
        pairs = [(name, facts["copies"][sets[name]]["ids"]) for name in chosen]
        draw_pairs(data, pairs).save(sheet)


def draw_pairs(data: locascope.Data, pairs: list[tuple[str, list[str]]]) -> Image.Image:
    """Six pairs to a row. Each of `pairs` is a test image's id with those of its set."""
    test, train = (dict(zip(s.ids, s.images, strict=True)) for s in (data.test, data.train))
    sheet = Image.new("RGB", (6 * 270, len(pairs) // 6 * 140), "white")
    for number, (name, members) in enumerate(pairs):
        partners = [train[member] for member in members if member in train]
        nearest = min(partners, key=lambda other: (other - test[name].float()).abs().mean())
        pair = np.concatenate([test[name], nearest], 2).transpose(1, 2, 0)
        sheet.paste(Image.fromarray(pair).resize((256, 128)), (number % 6 * 270, number // 6 * 140))
    return sheet


def write_files(source: str, count: int, root: Path) -> dict[tuple[str, str], str]:
    """Return the kind of each planted pair."""
    data, random, pairs = locascope.load_data(source), np.random.default_rng(0), {}
    images = np.concatenate([data.train.images, data.test.images]).transpose(0, 2, 3, 1)
    for number in range(count - _PLANTED):
        pixels = images[number % len(images)]
        if number >= len(images):
            pixels = sum(images[row] // 2 for row in random.integers(len(images), size=2))
        (folder := root / "ab"[number % 2]).mkdir(exist_ok=True)
        (image := Image.fromarray(pixels).resize((64, 64))).save(
            folder / f"{number}.jpg", quality=92
        )
        if number < _PLANTED:
            kind = list(COPIES)[number % len(COPIES)]
            COPIES[kind](image, random).save(folder / f"{number}c.jpg", quality=92)
            pairs[f"{number}.jpg", f"{number}c.jpg"] = kind
    return pairs


def report(tool: str, groups: Iterable[Iterable[str]], pairs: dict[tuple[str, str], str]) -> None:
    names = [{Path(name).name for name in group} for group in groups]
    sets_of = defaultdict(set)
    for number, group in enumerate(names):
        for name in group:
            sets_of[name].add(number)
    hits = Counter(kind for (a, b), kind in pairs.items() if sets_of[a] & sets_of[b])
    others = len(set().union(*names) - {name for pair in pairs for name in pair})
    print(
        f"{tool}: {hits.total() / len(pairs):.1%} found, {dict(hits)}; {others} other files "
        "flagged."
    )


def rivals(root: Path, pairs: dict[tuple[str, str], str]) -> None:
    from cleanvision import Imagelab
    from imagededup.methods import PHash

    began, lab = time.monotonic(), Imagelab(str(root), verbose=False)
    lab.find_issues({"near_duplicates": {}, "exact_duplicates": {}}, verbose=False)
    sets = [*lab.info["near_duplicates"]["sets"], *lab.info["exact_duplicates"]["sets"]]
    report(f"CleanVision, {time.monotonic() - began:.0f} s", sets, pairs)
    began = time.monotonic()
    found = PHash(verbose=False).find_duplicates(str(root), recursive=True)
    sets = [[name, *others] for name, others in found.items() if others]
    report(f"imagededup's PHash, {time.monotonic() - began:.0f} s", sets, pairs)


def scale(source: str, count: int, folder: Path) -> None:
    data, random, pairs = locascope.load_data(source), np.random.default_rng(0), {}
    own = np.concatenate([data.train.images, data.test.images]).transpose(0, 2, 3, 1)
    images = np.resize(own, (count, *own.shape[1:]))
    for start in range(len(own), count, 1000):
        few = images[start : start + 1000]
        phases = np.fft.rfft2(random.normal(size=(len(few), 32, 32, 1)), axes=(1, 2))
        phases[:, 0, 0] = 1  # The mean colour stays.
        spectra = np.fft.rfft2(few, axes=(1, 2)) * phases / np.abs(phases)
        few[:] = np.fft.irfft2(spectra, axes=(1, 2)).clip(0, 255)
    for number in range(_PLANTED):
        kind, large = (
            list(COPIES)[number % len(COPIES)],
            Image.fromarray(own[number]).resize((64, 64)),
        )
        images[count - 1 - number] = COPIES[kind](large, random).resize((32, 32))
        pairs[str(number), str(count - 1 - number)] = kind
    np.savez(path := folder / "images.npz", x=images, y=np.arange(count) % 2)
    del images
    sets = (group["ids"] for group in inspected(str(path), "--quick")["copies"])
    report("locascope", ([re.findall(r"\d+", name)[-1] for name in ids] for ids in sets), pairs)


def quick(source: str) -> None:
    from imagededup.methods import PHash

    def spent(name: str, find: Callable[[], int]) -> None:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["LOCASCOPE_CACHE"], before = cache, sum(os.times()[:4])
            flagged = find()
            print(f"{name}: {sum(os.times()[:4]) - before:.1f} s of CPU, {flagged} files flagged.")

    def by_hash() -> int:
        return sum(map(bool, PHash(verbose=False).find_duplicates(source, recursive=True).values()))

    few = np.random.default_rng(0).integers(256, size=(80, 8, 8, 3), dtype=np.uint8)
    locascope.inspect((few, np.arange(80) % 2), quick=True)  # That does the imports.
    for _ in range(3):
        spent("pHash", by_hash)
        spent(
            "locascope",
            lambda: sum(len(own["ids"]) for own in locascope.inspect(source, quick=True).copies),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=["busi", "cifair", "planted", "scale", "quick"])
    parser.add_argument("data")
    parser.add_argument("table", nargs="?")
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--sheet")
    parser.add_argument("--rivals", action="store_true")
    arguments = parser.parse_args()
    if arguments.check == "busi":
        return busi(arguments.data, arguments.table)
    if arguments.check == "cifair":
        return cifair(arguments.data, arguments.table, arguments.sheet)
    if arguments.check == "quick":
        return quick(arguments.data)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.check == "scale":
            return scale(arguments.data, arguments.files, Path(folder))
        pairs = write_files(arguments.data, arguments.files, Path(folder))
        report("locascope", (group["ids"] for group in inspected(folder)["copies"]), pairs)
        if arguments.rivals:
            rivals(Path(folder), pairs)


if __name__ == "__main__":
    main()
