"""The image and text encoder that `fit` tries: transformers' SigLIP 2 (Tschannen et al. 2025)."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from locascope.data.computed import computed_once
from locascope.data.download import fetch_hub_file, fetch_weights
from locascope.learners.precision import BFLOAT16, FLOAT32
from locascope.learners.speed import quicken_linear
from locascope.support.devices import has_bfloat16
from locascope.support.progress import progress_bar

NAME = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
SIDE, PREFIX = 224, "vision_model."
LOGIT_SCALE = 112.7  # What it multiplies a cosine by.

_TOKENS, _VOCABULARY = 64, "embeddings.token_embedding.weight"
_TEMPLATES = ("a photo of a {}.", "a picture of {}.", "{}")
_CPU = torch.device("cpu")
_MAX_TEMPLATED = 100  # Classes. More get one template each, to save time.


def operations(height: int, width: int) -> float:
    """Return the multiply-adds for one image."""
    return 1.76e10


class Stages(nn.Module):
    """Turns normalised (N, 3, 224, 224) into one map of one place: the embedding, of length 1."""

    def __init__(self, weights: dict[str, Tensor], precision: str) -> None:
        from transformers import SiglipVisionConfig, SiglipVisionModel

        super().__init__()
        self.model = _tower(SiglipVisionModel, SiglipVisionConfig(), weights, precision)

    def forward(self, images: Tensor) -> list[Tensor]:
        return [functional.normalize(self.model(images).pooler_output)[..., None, None]]


def _tower(kind: Any, config: Any, weights: dict[str, Tensor], precision: str) -> Any:
    config._attn_implementation = "eager"  # On a CPU, the fused kernel is slower in bfloat16.
    with torch.device("meta"):
        model = kind(config)
    tower = getattr(model, "vision_model", getattr(model, "text_model", model))
    tower.load_state_dict({name: array.float() for name, array in weights.items()}, assign=True)
    places = tower.embeddings.position_ids.shape[1]
    tower.embeddings.position_ids = torch.arange(places)[None]
    quicken_linear(tower.encoder, precision)
    return model.eval().requires_grad_(False)


def embed_phrases(phrases: Sequence[str]) -> Tensor:
    """Return (phrases, 768) of length 1. Raises `DownloadError` if the encoder cannot be had."""
    recipe = [NAME, list(phrases)]
    return torch.from_numpy(computed_once("phrases", recipe, lambda: _embedded(phrases))["vectors"])


def embed_names(classes: Sequence[str]) -> Tensor:
    """Return (classes, 768) of length 1, for names such as `golden_retriever` or `SeaLake`."""
    names = [" ".join(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)).strip() for name in classes]
    templates = _TEMPLATES[: 1 if len(names) > _MAX_TEMPLATED else None]
    vectors = embed_phrases([template.format(name) for name in names for template in templates])
    return functional.normalize(vectors.unflatten(0, (len(names), -1)).mean(1))


@torch.no_grad()
def _embedded(phrases: Sequence[str]) -> dict[str, np.ndarray]:
    from tokenizers import Tokenizer
    from transformers import SiglipTextConfig, SiglipTextModel

    tokenizer = Tokenizer.from_file(str(fetch_hub_file(NAME, REVISION, "tokenizer.json")))
    tokenizer.enable_padding(length=_TOKENS, pad_id=0)
    tokenizer.enable_truncation(_TOKENS)
    tokens = torch.tensor(
        [text.ids for text in tokenizer.encode_batch([p.lower() for p in phrases])]
    )
    used, tokens = tokens.unique(return_inverse=True)
    with safe_open(fetch_weights(NAME, REVISION), "pt") as file:
        names = [name for name in file.keys() if name.startswith("text_model.")]  # noqa: SIM118
        weights = {name.partition(".")[2]: file.get_tensor(name) for name in names}
        weights[_VOCABULARY] = weights[_VOCABULARY][used]  # The whole takes most of a gigabyte.
    unnumbered: dict[str, Any] = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"))
    config, is_quick = SiglipTextConfig(vocab_size=len(used), **unnumbered), has_bfloat16(_CPU)
    model = _tower(SiglipTextModel, config, weights, BFLOAT16 if is_quick else FLOAT32)
    vectors = []
    with progress_bar("Preparing phrases", len(tokens)) as advance:
        for few in tokens.split(32):
            vectors.append(functional.normalize(model(few).pooler_output))
            advance(len(few))
    return {"vectors": torch.cat(vectors).numpy()}
