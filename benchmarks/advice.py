"""Rewrite files at the sample rate or size that a probe calls enough, and probe them again.

    python benchmarks/advice.py DATA... [--steps N] [-o FILE.csv]

Each DATA is a folder of sounds or images. The second probe gets the first one's labels and groups.
`kept` is the share of the headline's skill, or its lead over guessing, that is left.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
import soundfile
from PIL import Image
from scipy.signal import resample_poly

import locascope


def rewrite(path: Path, to: Path, verdict: locascope.Verdict) -> Path:
    """Without loss, so that nothing but the rate or the size changes."""
    if rate := verdict.evidence.get("sample_rate"):
        values, own_rate = soundfile.read(path)
        values = resample_poly(values, round(rate), own_rate)
        soundfile.write(to := to.with_suffix(".wav"), values, round(rate), "FLOAT")
    else:
        small = Image.open(path).convert("RGB").resize((verdict.size_px,) * 2, Image.BICUBIC)
        small.save(to := to.with_suffix(".png"))
    return to


def followed(data: Path, steps: int | None, scratch: Path) -> dict[str, object]:
    before = locascope.probe(data, scratch / "before", steps=steps)
    row = {"data": data.name, "score": before.evidence["best"], "size_px": before.size_px}
    row["sample_rate"] = before.evidence.get("sample_rate")
    if before.size_px is None:  # No advice was given.
        return row
    (root := scratch / "rewritten").mkdir()
    table = before.files.filter(["file", "label", "group"]).dropna(axis=1, how="all")
    table["file"] = [
        rewrite(data / file, root / str(number), before).name
        for number, file in enumerate(table.file)
    ]
    table.replace("", None).dropna(axis=1, how="all").to_csv(root / "labels.csv", index=False)
    after = locascope.probe(root, scratch / "after", steps=steps)
    chance, score = 1 / table.label.nunique(), after.evidence["best"]
    kept = (score - chance) / (before.evidence["best"] - chance)
    return row | {"score_after": score, "kept": round(kept, 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--steps", type=int)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/advice.csv"))
    given, rows = parser.parse_args(), []
    for data in given.data:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(followed(data, given.steps, Path(scratch)))
        print(rows[-1], flush=True)
        given.output.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(rows).to_csv(given.output, index=False)


if __name__ == "__main__":
    main()
