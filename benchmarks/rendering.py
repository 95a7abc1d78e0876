"""Measure whether stylized and texture images do their jobs.

python benchmarks/rendering.py DATA --styles PAINTINGS
"""

import argparse
import tempfile

import torch
from torch import Tensor

import locascope
from locascope.data.loaded import Data
from locascope.paper.rendering import adain
from locascope.paper.rendering.render import Renderer, RenderSettings, prepare_rendering

BINS = 6
TESTED = 1000


def histogram_accuracy(data: Data) -> float:
    """Fit a logistic regression to the square roots of joint colour histograms."""

    def histograms(images: Tensor) -> Tensor:
        parts = []
        for part in images.split(5000):
            red, green, blue = (part.flatten(2).long() * BINS // 256).unbind(1)
            cells = (red * BINS + green) * BINS + blue
            parts.append(
                torch.zeros(len(part), BINS**3).scatter_add_(1, cells, torch.ones(cells.shape))
            )
        return (torch.cat(parts) / images[0, 0].numel()).sqrt()

    torch.manual_seed(0)
    train, layer = histograms(data.train.images), torch.nn.Linear(BINS**3, len(data.classes))
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=150, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = torch.nn.functional.cross_entropy(layer(train), data.train.labels)
        value.backward()
        return value

    optimizer.step(loss)
    return layer(histograms(data.test.images)).argmax(1).eq(data.test.labels).double().mean().item()


def convolutional_accuracy(data: Data) -> float:
    study = locascope.Study(
        data=data, networks="three-conv", scrambles="none", recipe={"epochs": 3}
    )
    with tempfile.TemporaryDirectory() as folder:
        return study.run(folder).table.value.item()


def covariances(images: Tensor) -> Tensor:
    return torch.stack([image.flatten(1).cov() for image in images])


def correlations(first: Tensor, second: Tensor) -> Tensor:
    """Return the correlation along the last axis."""
    centred = (values - values.mean(-1, keepdim=True) for values in (first, second))
    return torch.cosine_similarity(*centred, dim=-1)


def grain(images: Tensor) -> Tensor:
    """Return (3, N): how fine the detail is, and how far it leans to the rows or to a diagonal."""
    grey = images.mean(1)
    down, across = (values.flatten(1) for values in torch.gradient(grey, dim=(1, 2)))
    energy = (down**2 + across**2).mean(1)
    fineness = (energy / grey.flatten(1).var(1)).log()
    return torch.stack(
        [fineness, (down**2 - across**2).mean(1) / energy, (down * across).mean(1) / energy]
    )


@torch.no_grad()
def texture_measures(renderer: Renderer, sources: Tensor, images: Tensor) -> dict[str, float]:
    def statistics(values: Tensor) -> Tensor:
        parts = (
            adain.style_of(adain.features_of(renderer.model, part)) for part in values.split(50)
        )
        return torch.cat([torch.cat([level.flatten(1) for level in part], 1) for part in parts])

    def relative(ours: Tensor, theirs: Tensor) -> float:
        return (
            ((ours - theirs).flatten(1).norm(dim=1) / theirs.flatten(1).norm(dim=1)).median().item()
        )

    fineness, rows, diagonal = correlations(grain(images), grain(sources)).tolist()
    layouts = (values.mean(1).flatten(1) for values in (images, sources))
    mean_error = (images.mean((2, 3)) - sources.mean((2, 3))).abs().mean().item()
    return {
        "Error of the mean colour, in levels of 255": 255 * mean_error,
        "Relative error of the colour covariance, median": relative(
            covariances(images), covariances(sources)
        ),
        "Relative error of the feature statistics, median": relative(
            statistics(images), statistics(sources)
        ),
        "Fineness of the grain, correlation over images": fineness,
        "Horizontal against vertical, correlation over images": rows,
        "One diagonal against the other, correlation over images": diagonal,
        "Layout: correlation of the pixels, mean": correlations(*layouts).mean().item(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--styles")
    arguments = parser.parse_args()
    data, settings = locascope.load_data(arguments.data), RenderSettings(styles=arguments.styles)
    stylized, texture = (
        prepare_rendering(kind, data, settings) for kind in ("stylized", "texture")
    )
    textures = texture.render()
    print("| Test accuracy (%) | Colour histogram | `three-conv`, 3 epochs |\n|---|--:|--:|")
    for name, images in {
        "original": data,
        "stylized": stylized.render(),
        "texture": textures,
    }.items():
        scores = (
            f"{100 * score(images):.1f}" for score in (histogram_accuracy, convolutional_accuracy)
        )
        print(f"| {name} | {' | '.join(scores)} |", flush=True)

    renderer, sources = Renderer(texture, torch.device("cpu")), data.test.images[:TESTED] / 255
    noise = adain.recolored(renderer.noise("test", range(len(sources))), sources).clamp(0, 1)
    before = texture_measures(renderer, sources, noise)
    after = texture_measures(renderer, sources, textures.test.images[:TESTED] / 255)
    print("\n| Against the source image | Recoloured noise | Texture |\n|---|--:|--:|")
    for name, value in after.items():
        print(f"| {name} | {before[name]:.3f} | {value:.3f} |")


if __name__ == "__main__":
    main()
