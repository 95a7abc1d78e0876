"""Set the probe beside what a user would write, and its backbone beside eager timm.

    python benchmarks/baseline.py DATA [--minutes 5]

The baseline is eager timm at 224 pixels and scikit-learn's logistic regression, under the views
that the probe gives its backbone, on the images and the split of `load_data`.
"""

import argparse
import tempfile
import time
import timeit
from collections.abc import Callable

import timm
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import locascope
from locascope.learners.backbone import DEFAULT, load_backbone
from locascope.learners.resnet import IMAGENET_MEAN, IMAGENET_STD
from locascope.training.memory import keeping_freed_memory
from locascope.views.view import View

VIEWS = [
    "none",
    "fresh112",
    "fresh56",
    "fresh28",
    "low128",
    "low64",
    "low32",
    "low16",
    "low8",
]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--minutes", type=float, default=5, help="0 leaves the probe out")
    arguments = parser.parse_args()
    network = timm.create_model(
        DEFAULT.removeprefix("timm/"), pretrained=True, num_classes=0
    ).eval()
    mean, std = 255 * torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]

    def quickest(work: Callable, images: torch.Tensor) -> float:
        return 1000 * min(timeit.repeat(lambda: work(images), number=1, repeat=3)) / len(images)

    tuned = load_backbone(DEFAULT, torch.device("cpu"))
    for side in (128, 224):
        images = 255 * torch.rand(32, 3, side, side)
        eager = quickest(network, images)
        with keeping_freed_memory():
            ours = quickest(tuned.features, images)
        print(
            f"{side} px: eager {eager:.1f} ms an image, tuned {ours:.1f}, or {eager / ours:.2f}x."
        )

    began, data = time.monotonic(), locascope.load_data(arguments.data, 224)
    for view in map(View.named, VIEWS):
        train, test = (
            torch.cat([network((view(few.float()) - mean) / std) for few in split.images.split(32)])
            for split in (data.train, data.test)
        )
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        said = model.fit(train.numpy(), data.train.labels.numpy()).predict(test.numpy())
        print(f"{view.name}: {balanced_accuracy_score(data.test.labels, said):.1%}", flush=True)
    print(f"The baseline took {time.monotonic() - began:.0f} s.")

    if not arguments.minutes:
        return
    with tempfile.TemporaryDirectory() as folder, torch.enable_grad():
        began = time.monotonic()
        verdict = locascope.probe(arguments.data, folder, minutes=arguments.minutes)
    print(
        f"The probe took {time.monotonic() - began:.0f} s: {verdict.evidence['best']:.1%}. "
        f"{verdict.summary}"
    )


if __name__ == "__main__":
    main()
