"""Training the compact model's decoder. See docs/rendering.md for the command."""

import argparse
import math
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from locascope.loading import load_data
from locascope.paper.rendering.adain import Style, features_of, recolored, restyled, style_of
from locascope.paper.rendering.compact import CompactModel, fetch_encoder
from locascope.paper.rendering.styles import find_paintings, read_paintings
from locascope.support.progress import progress_bar, say
from locascope.support.seeds import seeded

_BATCH = 4
_RATE = 2e-3
_WEIGHTS = {
    "rebuild": 4.0,
    "content": 1.0,
    "style": 2.0,
    "texture": 4.0,
    "grain": 1.0,
    "direction": 2.0,
}


def train_decoder(images: Tensor, paintings: Tensor, encoder: Path, steps: int) -> CompactModel:
    """Learn from uint8 (N, 3, H, W) images and float (M, 3, 2H, 2W) paintings."""
    with seeded("decoder"):
        model = CompactModel(encoder, decoder=None)
        with torch.no_grad():
            levels = features_of(model, images[:512] / 255)
            for scale, level in zip(model.decoder.scales(), levels, strict=True):
                size = level.square().mean((0, 2, 3)).sqrt()
                scale.copy_(size.clamp(min=0.3 * size.median())[:, None, None])
            turned = (paintings, paintings.mT.flip(2), paintings.flip(1))  # Thrice the styles.
            styles = style_of(model.encode(torch.cat(turned)))
        optimizer = torch.optim.Adam(model.decoder.parameters(), _RATE, betas=(0.9, 0.99))
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, _RATE, total_steps=steps, pct_start=0.05, cycle_momentum=False
        )
        with progress_bar("Training the decoder", steps) as advance:
            for step in range(steps):
                batch = images[torch.randint(len(images), (_BATCH,))] / 255
                chosen = torch.randint(len(styles[0]), (_BATCH,))
                losses = _losses(model, batch, [level[chosen] for level in styles])
                optimizer.zero_grad()
                torch.stack(
                    [_WEIGHTS[name] * loss for name, loss in losses.items()]
                ).sum().backward()
                torch.nn.utils.clip_grad_norm_(model.decoder.parameters(), 5.0)
                optimizer.step()
                schedule.step()
                if step % 250 == 0:
                    say(f"step {step}: " + ", ".join(f"{k} {v:.3f}" for k, v in losses.items()))
                advance(1)
    return model


def _losses(model: CompactModel, images: Tensor, painted: Style) -> dict[str, Tensor]:
    with torch.no_grad():
        own = features_of(model, images)
        noise = features_of(model, recolored(torch.randn_like(images), images))
        inputs = restyled(own, painted), restyled(noise, style_of(own)), [x[:2] for x in own]
    outputs = model.decode([torch.cat(level) for level in zip(*inputs, strict=True)])
    stylized, textures, rebuilt = outputs.split(len(images))
    seen = features_of(model, torch.cat([stylized, textures]).clamp(0, 1))
    as_stylized, as_texture = zip(*(level.split(len(images)) for level in seen), strict=True)
    outside = (outputs - outputs.clamp(0, 1)).abs().mean()
    band_errors = _band_energies(textures) - _band_energies(images)
    return {
        "rebuild": functional.l1_loss(rebuilt, images[:2]) + outside,
        "content": functional.mse_loss(as_stylized[-1], inputs[0][-1]),
        "style": _style_distance(style_of(list(as_stylized)), painted),
        "texture": _style_distance(style_of(list(as_texture)), style_of(own)),
        "grain": band_errors.abs().mean(),
        "direction": (band_errors - band_errors.mean(2, keepdim=True)).mean(1).abs().mean(),
    }


def _style_distance(first: Style, second: Style) -> Tensor:
    return torch.stack(list(map(functional.mse_loss, first, second))).sum()


def _band_energies(images: Tensor) -> Tensor:
    """Return (N, 4, 4): the log amplitude of the brightness at four scales in four directions.

    Feature statistics alone are met by near-isotropic noise. This term asks for the grain.
    """
    height, width = images.shape[2:]
    grey = images.mean(1)
    window = (
        torch.hann_window(height + 2, False)[1:-1, None] * torch.hann_window(width + 2, False)[1:-1]
    ).sqrt()
    spectrum = torch.fft.fft2((grey - grey.mean((1, 2), keepdim=True)) * window, norm="ortho")
    down, across = torch.fft.fftfreq(height)[:, None], torch.fft.fftfreq(width)
    octave, angle = torch.hypot(down, across).clamp(min=1e-6).log2(), torch.atan2(down, across)
    bands = torch.stack(
        [
            (-2 * (octave - centre) ** 2).exp() * (angle - turn * math.pi / 4).cos() ** 6
            for centre in (-1.3, -2.1, -2.9, -3.7)
            for turn in range(4)
        ]
    ).flatten(1)
    power = torch.view_as_real(spectrum).square().sum(-1).flatten(1)
    return (power @ (bands / bands.sum(1, keepdim=True)).T + 1e-5).log().view(-1, 4, 4) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the compact model's decoder.")
    parser.add_argument("data", help="colour images; only the training split is used")
    parser.add_argument("--styles", help="paintings; only those of the training split are used")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    images = load_data(arguments.data, size=32).train.images
    paintings = read_paintings(find_paintings(arguments.styles).train, (64, 64))
    model = train_decoder(images, paintings, fetch_encoder(), arguments.steps)
    weights = {name: value.contiguous() for name, value in model.decoder.state_dict().items()}
    save_file(weights, arguments.output)


if __name__ == "__main__":
    main()
