"""Set the probe beside what a user would write, each as a whole command with an empty data cache.

    python benchmarks/baseline.py DATA [--repeats 3]

The baseline is eager timm at 224 pixels and scikit-learn's logistic regression, under nine views,
on the images and the split of `load_data`.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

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
    parser.add_argument("--eager", action="store_true", help="Run only the baseline, untimed.")
    arguments = parser.parse_args()
    if arguments.eager:
        return eager(arguments.data)
    times = []
    for _ in range(arguments.repeats):
        baseline = timed([sys.executable, __file__, arguments.data, "--eager"])
        with tempfile.TemporaryDirectory() as folder:
            probe = timed(locascope_command("probe", arguments.data, "-o", folder))
            best = json.loads(Path(folder, "verdict.json").read_text())["evidence"]["best"]
        times.append((baseline.seconds, probe.when("Step 1"), probe.seconds))
        print("Baseline {:.1f} s, first verdict {:.1f} s, last {:.1f} s".format(*times[-1]), end="")
        print(f", at {best:.1%} against {baseline.line('none')}.", flush=True)
    whole, first, last = map(statistics.median, zip(*times, strict=True))
    print(f"In the median, the first took 1/{whole / first:.1f} and the last 1/{whole / last:.1f}.")
    return None


if __name__ == "__main__":
    main()
