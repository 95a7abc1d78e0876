"""Time `locascope predict` beside a plain float32 loop in transformers, from files to a table.

    python benchmarks/predicting.py MODEL PHOTOS

MODEL is one that `fit` made on SigLIP 2. Both run as whole commands, so starting them counts.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from commands import locascope_command, timed


def plain_loop(files: list[Path], table: Path) -> None:
    import pandas as pd
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor, SiglipVisionModel

    name = "google/siglip2-base-patch16-224"
    network = SiglipVisionModel.from_pretrained(name).eval()
    prepare, head, answers = AutoImageProcessor.from_pretrained(name), torch.nn.Linear(768, 6), []
    with torch.inference_mode():
        for start in range(0, len(files), 32):
            images = [Image.open(file).convert("RGB") for file in files[start : start + 32]]
            features = network(**prepare(images, return_tensors="pt")).pooler_output
            answers += head(features).argmax(1).tolist()
    pd.DataFrame({"file": files, "predicted": answers}).to_csv(table, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("photos", type=Path)
    parser.add_argument("--plain", type=Path, help="Run only the loop, and write this table.")
    given = parser.parse_args()
    files = sorted(given.photos.rglob("*.jpg"))
    if given.plain:
        return plain_loop(files, given.plain)
    with tempfile.TemporaryDirectory() as folder:
        arguments = [given.model, str(given.photos)]
        ours = timed(locascope_command("predict", *arguments, "--table", f"{folder}/ours.csv"))
        plain = timed([sys.executable, __file__, *arguments, "--plain", f"{folder}/plain.csv"])
    print(
        f"{len(files)} photographs: {ours.seconds:.1f} s, and {plain.seconds:.1f} s in the plain "
        f"loop. That is {plain.seconds / ours.seconds:.2f} times as many a second."
    )
    return None


if __name__ == "__main__":
    main()
