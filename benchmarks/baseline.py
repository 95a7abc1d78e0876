"""Set the probe beside what a user would write, each as a whole command with an empty data cache.

    python benchmarks/baseline.py DATA [--repeats 3] [--precision P]

The baseline is eager timm at 224 pixels and scikit-learn's logistic regression, under nine views,
on the images and the split of `load_data`. The probe is then run again, with three labels edited.

To stand in for a processor without AVX-512, give `--precision float32` and set
ATEN_CPU_CAPABILITY=avx2, ONEDNN_MAX_CPU_ISA=AVX2 and MKL_ENABLE_INSTRUCTIONS=AVX2.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
from commands import locascope_command, timed

VIEWS = ["none", "fresh112", "fresh56", "fresh28", "low128", "low64", "low32", "low16", "low8"]


def eager(source: str) -> None:
    import timm
    import torch
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    import locascope
    from locascope.learners.resnet import IMAGENET_MEAN, IMAGENET_STD
    from locascope.views.view import View

    torch.set_grad_enabled(False)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    mean, std = 255 * torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
    data = locascope.load_data(source, 224)
    for view in map(View.named, VIEWS):
        train, test = (
            torch.cat([network((view(few.float()) - mean) / std) for few in split.images.split(32)])
            for split in (data.train, data.test)
        )
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        said = model.fit(train.numpy(), data.train.labels.numpy()).predict(test.numpy())
        print(f"{view.name}: {balanced_accuracy_score(data.test.labels, said):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--eager", action="store_true", help="Run only the baseline, untimed.")
    arguments = parser.parse_args()
    if arguments.eager:
        return eager(arguments.data)
    times = []
    for _ in range(arguments.repeats):
        baseline = timed([sys.executable, __file__, arguments.data, "--eager"])
        with tempfile.TemporaryDirectory() as folder:
            cache, table = {"LOCASCOPE_CACHE": f"{folder}/cache"}, f"{folder}/edited.csv"
            command = locascope_command("probe", arguments.data, "--precision", arguments.precision)
            probe = timed([*command, "-o", f"{folder}/first"], **cache)
            best = json.loads(Path(folder, "first/verdict.json").read_text())["evidence"]["best"]
            files = pd.read_csv(f"{folder}/first/files.csv")
            doubted = files.doubt.nlargest(3).index
            files.loc[doubted, "label"] = files.suggested[doubted]
            files.to_csv(table, index=False)
            again = timed([*command, "-o", f"{folder}/again", "--labels", table], **cache)
        times.append((baseline.seconds, probe.when("Step 1"), probe.seconds, again.seconds))
        line = "Baseline {:.1f} s, first verdict {:.1f} s, last {:.1f} s, again {:.1f} s"
        print(
            f"{line.format(*times[-1])}, at {best:.1%} against {baseline.line('none')}.", flush=True
        )
    whole, _, last, repeated = map(statistics.median, zip(*times, strict=True))
    print(f"In the median {last / whole:.2f} of the baseline, then {repeated / last:.2f} of that.")
    return None


if __name__ == "__main__":
    main()
