"""Models of timm, torchvision and transformers, each with its library's own preprocessing."""

import copy
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from locascope.auditing.models.model import AuditedModel
from locascope.auditing.models.weights import Weights, belonging_to, load_into
from locascope.learners import resnet
from locascope.learners.speed import fold_batch_norms
from locascope.support.apple import avoid_mps_faults
from locascope.support.devices import has_bfloat16
from locascope.support.errors import InputError, describe
from locascope.support.factories import create_timm
from locascope.views.view import Size


def from_module(network: Any, name: str, size: Size | None, device: torch.device) -> AuditedModel:
    """The network is put on the device for good. One of timm's says what it takes."""
    if device.type == "mps":
        if any(own.dtype == torch.float64 for own in network.state_dict().values()):
            network.float()  # Apple's GPUs have no float64.
        avoid_mps_faults(network)
    network.to(device).eval()
    dtype = next((p.dtype for p in network.parameters() if p.is_floating_point()), torch.float32)
    kinds = nn.Conv1d, nn.Conv2d, nn.Conv3d
    channels = next((m.in_channels for m in network.modules() if isinstance(m, kinds)), None)
    model = AuditedModel(
        name=name,
        run=lambda batch: network(batch.to(device, dtype)),
        channels=channels,
        known_classes=names_on(network),
    )
    if "input_size" not in (own := getattr(network, "pretrained_cfg", None) or {}):
        return model
    from timm.data import (
        ImageNetInfo,
        create_transform,
        infer_imagenet_subset,
        resolve_model_data_config,
    )

    if getattr(network, "num_classes", 1) == 0:
        raise _no_classifier(name)
    config = resolve_model_data_config(network)
    built_for = getattr(getattr(network, "patch_embed", None), "img_size", None)
    size = size or tuple(built_for or config["input_size"][1:])
    geometry = create_transform(**config | {"input_size": (channels, *size)}, normalize=False)
    del geometry.transforms[-1]  # It stays a picture.
    known = model.known_classes or [[str(name)] for name in own.get("label_names") or ()]
    if not known and (subset := infer_imagenet_subset(network)):
        info = ImageNetInfo(subset)
        pairs = zip(info.label_names(), info.label_descriptions(), strict=True)
        known = [[lemmas, synset, *lemmas.split(", ")] for synset, lemmas in pairs]
    normalization = (config["mean"], config["std"]) if len(config["mean"]) == channels else None
    return replace(
        model, size=size, normalization=normalization, fit=geometry, known_classes=known or None
    )


def from_timm(
    name: str, size: Size | None, weights: Weights | None, device: torch.device
) -> AuditedModel:
    short = name[5:].removeprefix("timm/")
    options: dict[str, Any] = {"img_size": size} if size else {}
    with _loading(name):
        network = create_timm(short, pretrained=weights is None, **options)
        if weights is not None:
            network = create_timm(
                short, **_sizes_of(network, belonging_to(network, weights)) | options
            )
            load_into(network, weights, name)
    model = from_module(network, name, size, device)
    if not re.fullmatch(r"resnet18(\.\w+)?", short):
        return _with_bfloat16(model, device)
    quick = _tuned_resnet(network, device, torch.bfloat16) if has_bfloat16(device) else None
    return replace(model, run=_tuned_resnet(network, device, torch.float32), run_quickly=quick)


def _tuned_resnet(
    network: Any, device: torch.device, dtype: torch.dtype
) -> Callable[[Tensor], Tensor]:
    """Run timm's ResNet-18 as the probe does. On a CPU, a few images at a time fit the cache."""
    fold_batch_norms(stages := resnet.Stages(copy.deepcopy(network)))
    stages.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def run(batch: Tensor) -> Tensor:
        images = batch.to(device, dtype, memory_format=torch.channels_last)
        parts = images.split(16 if images.is_cpu else len(images))
        means = (stages(few, depth=4)[-1].mean((2, 3), dtype=torch.float32) for few in parts)
        return network.fc(torch.cat(list(means)))

    return run


def _with_bfloat16(model: AuditedModel, device: torch.device) -> AuditedModel:
    def run(batch: Tensor) -> Any:
        with torch.autocast(device.type, torch.bfloat16):
            return model.run(batch)

    return replace(model, run_quickly=run) if has_bfloat16(device) else model


def _sizes_of(network: Any, weights: Weights) -> dict[str, int]:
    """Return the options that size timm's first and last layer and its positions to the weights."""
    first, head = (
        weights.get(f"{np.ravel(network.pretrained_cfg[layer])[0]}.weight")
        for layer in ("first_conv", "classifier")
    )
    sizes = {"num_classes": 0 if head is None else len(head)}
    if first is not None:
        sizes["in_chans"] = first.shape[1]
    if first is not None and (positions := weights.get("pos_embed")) is not None:
        sizes["img_size"] = math.isqrt(positions.shape[1]) * first.shape[2]
    return sizes


def from_torchvision(
    name: str, size: Size | None, weights: Weights | None, device: torch.device
) -> AuditedModel:
    short, _, version = name.removeprefix("torchvision:").partition(".")
    with _loading(name):
        from torchvision import models, transforms

        published = models.get_model_weights(short)[version.upper() or "DEFAULT"]
        network = models.get_model(short, weights=None if weights else published)
        if weights is not None:
            head = [key for key in network.state_dict() if key.endswith("weight")][-1]
            outputs = len(belonging_to(network, weights).get(head, published.meta["categories"]))
            load_into(network := models.get_model(short, num_classes=outputs), weights, name)
    preset = published.transforms()
    size = size or (preset.crop_size[0],) * 2
    enlarged = round(max(size) * preset.resize_size[0] / preset.crop_size[0])
    return replace(
        _with_bfloat16(from_module(network, name, size, device), device),
        size=size,
        normalization=(preset.mean, preset.std),
        fit=transforms.Compose(
            [transforms.Resize(enlarged, preset.interpolation), transforms.CenterCrop(size)]
        ),
        known_classes=[[category] for category in published.meta["categories"]],
    )


def from_transformers(name: str, weights: Weights | None, device: torch.device) -> AuditedModel:
    place = name.removeprefix("hf:") if name.startswith("hf:") else Path(name).expanduser()
    with _loading(name):
        from transformers import MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING as OF_SOUND
        from transformers import AutoConfig, AutoImageProcessor, AutoModelForImageClassification

        if type(AutoConfig.from_pretrained(place, trust_remote_code=False)) in OF_SOUND:
            return _of_sound(place, name, weights, device)
        processor = AutoImageProcessor.from_pretrained(place, trust_remote_code=False)
        network, loading = AutoModelForImageClassification.from_pretrained(
            place, trust_remote_code=False, output_loading_info=True
        )
        if weights is not None:  # The library renames keys as it loads them.
            weights = belonging_to(network, weights)
            head = [key for key in network.state_dict() if key.endswith("weight")][-1]
            if head in weights and len(weights[head]) != network.config.num_labels:
                network.config.num_labels = len(weights[head])
            network, loading = type(network).from_pretrained(
                None, config=network.config, state_dict=weights, output_loading_info=True
            )
    if loading["missing_keys"] and weights is not None:
        raise InputError(f"The weights do not fit {name}. Name the model that they are of.")
    if loading["missing_keys"] or not network.config.num_labels:
        raise _no_classifier(name)

    def processed(picture: Image.Image) -> np.ndarray:
        values = processor(picture.convert("RGB"), return_tensors="pt")["pixel_values"]
        return values[0].permute(1, 2, 0).numpy()

    # Whatever its settings are called, black and white show how it scales each channel.
    black, white = (processed(Image.new("RGB", (256, 256), color)) for color in ("black", "white"))
    low, span = black.mean((0, 1), float), (white - black).mean((0, 1), float)
    names = [network.config.id2label[output] for output in range(network.config.num_labels)]
    return replace(
        from_module(network.float(), name, None, device),
        size=black.shape[:2],
        normalization=((-low / span).tolist(), (1 / span).tolist()),
        fit=lambda picture: (255 * (processed(picture) - low) / span).astype(np.float32),
        fits_floats=False,
        known_classes=None if names[0] == "LABEL_0" else [[n, *n.split(", ")] for n in names],
    )


def _of_sound(
    place: Path | str, name: str, weights: Weights | None, device: torch.device
) -> AuditedModel:
    from transformers import AutoFeatureExtractor, AutoModelForAudioClassification

    extractor = AutoFeatureExtractor.from_pretrained(place, trust_remote_code=False)
    network, loading = AutoModelForAudioClassification.from_pretrained(
        place, trust_remote_code=False, output_loading_info=True
    )
    if weights is not None:
        load_into(network, weights, name)
    elif any("classifier" in key for key in loading["missing_keys"]):
        raise _no_classifier(name)
    network, rate = network.float().to(device).eval(), extractor.sampling_rate

    def run(batch: Tensor) -> Any:
        inputs = extractor(list(batch.mean(1).numpy()), sampling_rate=rate, return_tensors="pt")
        return network(**inputs.to(device))

    names = [network.config.id2label[output] for output in range(network.config.num_labels)]
    known = None if names[0] == "LABEL_0" else [[own] for own in names]
    return AuditedModel(name=name, run=run, known_classes=known, takes_own_units=True, rate=rate)


def names_on(model: Any) -> list[list[str]] | None:
    names = getattr(model, "classes", None)
    is_listed = isinstance(names, list | tuple | np.ndarray) and len(names)  # Not a count of them.
    return [[str(name)] for name in names] if is_listed else None  # type: ignore[union-attr]


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The libraries' errors share no base class.
        raise InputError(
            f"{name} could not be loaded ({describe(error)}). Check its name and the connection."
            + " A folder needs the processor's save_pretrained too." * Path(name).is_dir()
        ) from error


def _no_classifier(name: str) -> InputError:
    return InputError(
        f"{name} has no trained classifier, so it gives features and no answers. Give --weights "
        "with a head, or see what its features offer with `locascope probe --backbone`."
    )
