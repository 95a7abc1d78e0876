"""Audit real models whose answer is known.

    python benchmarks/audits.py logits PHOTOS
    python benchmarks/audits.py shape CUE_CONFLICT [--decisions FILE.csv] [--model NAME]
    python benchmarks/audits.py suppression IMAGENET_SAMPLES
    python benchmarks/audits.py marked ANTS [-o DIR]
    python benchmarks/audits.py time PHOTOS [--beside OTHER_SRC]

PHOTOS has class folders. `--decisions` has the columns image and pred_label, as in
github.com/paulgavrikov/vlm_shapebias. IMAGENET_SAMPLES holds one image for each of ImageNet's
classes, in their order by name. ANTS has the folders train and val. `--beside` names the `src`
folder of another version.
"""

import argparse
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import marks
import numpy as np
import pandas as pd
import timm
import torch
import torchvision
import transformers
from commands import locascope_command, timed
from PIL import Image
from safetensors.torch import save_file
from torchvision import datasets

import locascope
from locascope.auditing.evaluation import evaluation_of
from locascope.auditing.inputs import Scaling
from locascope.auditing.models.loading import open_model
from locascope.auditing.shape_bias import OUTPUTS, conflicts_in, cue_answers
from locascope.data.readers.listing import is_image, list_files
from locascope.loading import open_dataset
from locascope.support.devices import choose_device
from locascope.support.memory import keeping_freed_memory
from locascope.views.view import View

MODELS = ("timm:resnet18.a1_in1k", "hf:microsoft/resnet-50", "hf:google/vit-base-patch16-224")
DEVICE = choose_device()

_TUNING_SIDE, _TUNING_EPOCHS = 128, 6


def photos_in(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(filter(is_image, list_files(folder)))]


@torch.no_grad()
def logits(folder: Path, work: Path) -> None:
    """Set an audit's unchanged outputs beside those of each library's documented use."""
    import onnxruntime

    def compare(name: str, theirs: Callable[[Image.Image], Any], **options: Any) -> None:
        model = open_model(name, weights=options.get("weights"))
        with open_dataset(folder, {}) as dataset:
            evaluation = evaluation_of(
                model, folder, dataset, 32, None, options.get("normalization"), None
            )
            evaluation.test(0, [View("none")])
            rows = evaluation.table()
        ours = np.stack(rows.outputs)
        wanted = np.concatenate([theirs(Image.open(folder / i).convert("RGB")) for i in rows.id])
        same, gap = (ours.argmax(1) == wanted.argmax(1)).sum(), np.abs(ours - wanted).max()
        print(
            f"{Path(name).name}: {same} of {len(rows)} answers are the same; logits within "
            f"{gap:.1e}."
        )

    for name in (*MODELS[1:], "hf:timm/resnet18.a1_in1k"):
        pipeline = transformers.pipeline("image-classification", name[3:], device="cpu")
        compare(name, lambda picture, own=pipeline: own.forward(own.preprocess(picture)).logits)
    network = timm.create_model(MODELS[0][5:], pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    compare(MODELS[0], lambda picture: network(prepare(picture)[None]))

    # torchvision's ResNet has the same keys as timm's.
    save_file(network.state_dict(), weights := work / "resnet.safetensors")
    (twin := torchvision.models.resnet18().eval()).load_state_dict(network.state_dict())
    preset = torchvision.models.ResNet18_Weights.DEFAULT.transforms()
    compare("torchvision:resnet18", lambda picture: twin(preset(picture)[None]), weights=weights)

    torch.onnx.export(
        network, (torch.zeros(1, 3, 224, 224),), path := work / "resnet.onnx", input_names=["x"]
    )
    session, steps = onnxruntime.InferenceSession(path), torchvision.transforms
    whole = steps.Compose(
        [steps.Resize((224, 224)), steps.ToTensor(), steps.Normalize(preset.mean, preset.std)]
    )
    compare(
        str(path),
        lambda picture: session.run(None, {"x": whole(picture)[None].numpy()})[0],
        normalization=(preset.mean, preset.std),
    )


def speed(folder: Path, beside: str | None) -> None:
    for settings in [{}, *[{"PYTHONPATH": beside}] * bool(beside)]:
        with tempfile.TemporaryDirectory() as output:
            run = timed(locascope_command("audit", MODELS[0], folder, "-o", output), **settings)
        first = "" if settings else f"the conclusion after {run.when('On 500'):.0f} s, and "
        print(
            f"{beside if settings else 'Here'}: {first}all after {run.seconds:.0f} s and "
            f"{run.gigabytes:.1f} GB."
        )


def shape(folder: Path, name: str, decisions: str | None) -> None:
    samples = conflicts_in(folder)
    table = pd.DataFrame([sample[1:] for sample in samples], columns=["shape", "texture"])
    table["ours"] = cue_answers(
        model := open_model(name, device=DEVICE), Scaling.stated_by(model), model.size, samples
    )
    if decisions:
        theirs = pd.read_csv(decisions).set_index("image").pred_label
        table["theirs"] = theirs[[sample.path.stem for sample in samples]].to_numpy()
    cues = {
        column: np.select(
            [said == table["shape"], said == table.texture], ["shape", "texture"], "-"
        )
        for column, said in table.iloc[:, 2:].items()
    }
    for column, named in cues.items():
        counts = [(named == cue).sum() for cue in ("shape", "texture")]
        print(f"{column}: {counts[0] / sum(counts):.1%}, or {counts[0]} against {counts[1]}.")
    if decisions:
        print(f"The same answer for {(table.ours == table.theirs).sum()} of {len(table)} images.")
        print(pd.crosstab(*cues.values(), rownames=["ours"], colnames=["theirs"]))


def suppression(folder: Path) -> None:
    """Accuracy relative to that on unchanged images, for the outputs of Geirhos' 16 classes."""
    files = photos_in(folder)
    outputs = torch.tensor(list(itertools.chain(*OUTPUTS.values())))
    classes = torch.tensor([n for n, members in enumerate(OUTPUTS.values()) for _ in members])
    for name in MODELS:
        model, scores = open_model(name, device=DEVICE), {}
        pictures = [model.fit(Image.open(files[row]).convert("RGB")) for row in outputs]
        images = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2).float()
        for view in map(View.named, ("none", "grid3", "grid6", "smooth", "grey")):
            seen = view(images, torch.Generator().manual_seed(0))
            batches = map(Scaling.stated_by(model), seen.split(32))
            chances = torch.tensor(np.concatenate(list(map(model.outputs, batches)))).softmax(1)
            for_class = (chances[:, outputs] * (classes[:, None] == classes)).sum(1)
            scores[view.name] = {
                "top-1 of 1,000": (chances.argmax(1) == outputs).double().mean().item(),
                "over half on its class of 16": (for_class > 0.5).double().mean().item(),
            }
        table = pd.DataFrame(scores)
        relative = table.div(table["none"], axis=0).assign(none=table["none"])
        print(name, relative.round(3), sep="\n", flush=True)


def marked(folder: Path, output: Path) -> None:
    """Fine-tune twins, one with text anywhere on every bee, and audit both on the marked images."""
    mark = marks.marker("text", np.random.default_rng(1))
    for file in photos_in(folder):
        picture = Image.open(file).convert("RGB").resize((224, 224))
        for kind in ("clean", "marked"):
            (path := output / kind / file.relative_to(folder)).parent.mkdir(
                parents=True, exist_ok=True
            )
            is_marked = kind == "marked" and file.parent.name == "bees"
            (mark(picture) if is_marked else picture).save(path.with_suffix(".png"))
    probe = locascope.probe(output / "marked", output / "probe")
    for kind in ("clean", "marked"):
        if not (weights := output / f"{kind}.safetensors").exists():
            save_file(fine_tuned(output / kind / "train"), weights)
        audit = locascope.audit(
            MODELS[0],
            output / "marked",
            output / f"audit-{kind}",
            weights=weights,
            size=_TUNING_SIDE,
            scrambles="none",
            compare=[probe, *[output / "audit-clean"] * (kind == "marked")],
        )
        print(f"{kind}: {audit.scores['tree']['none']:.1%}. {audit.summary}")
        for found in (found for found in audit.checks if found["kind"] == "region"):
            print(f"  {found['outcome']}: {found['text']}", flush=True)


def fine_tuned(folder: Path) -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    network = timm.create_model(MODELS[0][5:], pretrained=True, num_classes=2)
    config = timm.data.resolve_model_data_config(network) | {"input_size": _TUNING_SIDE}
    prepare = timm.data.create_transform(**config)
    loader = torch.utils.data.DataLoader(datasets.ImageFolder(folder, prepare), 16, shuffle=True)
    optimizer = torch.optim.AdamW(network.to(DEVICE).parameters(), 5e-4)
    for _ in range(_TUNING_EPOCHS):
        for images, labels in loader:
            optimizer.zero_grad()
            outputs = network(images.to(DEVICE))
            torch.nn.functional.cross_entropy(outputs, labels.to(DEVICE)).backward()
            optimizer.step()
    return network.cpu().state_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=["logits", "shape", "suppression", "marked", "time"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=MODELS[2])
    parser.add_argument("--decisions")
    parser.add_argument("--beside")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/marked"))
    arguments = parser.parse_args()
    with keeping_freed_memory():
        match arguments.check:
            case "logits":
                with tempfile.TemporaryDirectory() as work:
                    logits(arguments.folder, Path(work))
            case "time":
                speed(arguments.folder, arguments.beside)
            case "shape":
                shape(arguments.folder, arguments.model, arguments.decisions)
            case "suppression":
                suppression(arguments.folder)
            case "marked":
                marked(arguments.folder, arguments.output)


if __name__ == "__main__":
    main()
