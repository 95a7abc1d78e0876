"""Which of some phrases describe an image, by its features from the image and text encoder."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.data.source import words_of
from locascope.learners import siglip

# In logits, by which a phrase describes an image better than "a photo" does: in one image, and in
# the usual one of those that have it.
_MIN_LEAD, _CLEAR_LEAD = 1.0, 3.0
_SAME = 0.97  # The cosine between phrases that mean the same.
_SMALL_WORDS = {"a", "an", "the", "on", "in", "at", "with", "of", "it"}
_ANY = -1


class Seen(NamedTuple):
    """(N, C) for each concept: whether an image `has` it, whether it `could`, and the `lead`.

    The `margin` is over the best of its rivals.
    """

    has: np.ndarray
    could: np.ndarray
    lead: np.ndarray
    margin: np.ndarray

    def is_clear(self, rows: Any = slice(None)) -> np.ndarray:
        """Return (C,) bool. Some phrase is always the best, but only a true one is far ahead."""
        has = self.has[rows]
        return 2 * (has & (self.lead[rows] >= _CLEAR_LEAD)).sum(0) > has.sum(0)


@dataclass(frozen=True)
class Phrases:
    """C concepts with their `names`. Those without one only stand for having none of the others.

    Arrays:
        vectors, owners: (V, F) embeddings of the phrases, and (V,) the concept of each.
        kinds: (C,) numbers that the concepts which exclude each other share. The first is generic.
        subjects: (C,) the concept that an image must have for this one to apply, or -1.
        head_starts: (C,) added to the lead. An ordinary case holds as soon as no rival does, and a
            concept without rivals needs more.
        is_unknown: (C,) whether it is a kind of image that the encoder cannot describe.
        shares: (2, C) in some data, if counted: how many have each, and whether that is clear.
    """

    names: list[str]
    arrays: Mapping[str, Tensor]

    def seen_in(self, features: Tensor) -> Seen:
        """`features` are (N, F), of length 1."""
        owners, kinds, subjects = (self.arrays[k].numpy() for k in ("owners", "kinds", "subjects"))
        logits = (siglip.LOGIT_SCALE * features.float() @ self.arrays["vectors"].float().T).numpy()
        best = np.stack([logits[:, owners == own].max(1) for own in range(len(kinds))], 1)
        generic = logits[:, kinds[owners] == 0].mean(1, keepdims=True)
        lead, margin = best - generic + self.arrays["head_starts"].numpy(), np.zeros(best.shape)
        for kind in np.unique(kinds):
            rivals = np.c_[best[:, kinds == kind], generic]  # So that a concept alone has one too.
            rivals[:, -1] += _MIN_LEAD if rivals.shape[1] == 2 else -np.inf
            second, first = np.split(np.sort(rivals)[:, -2:], 2, 1)
            margin[:, kinds == kind] = (rivals - np.where(rivals == first, second, first))[:, :-1]
        could = (margin[:, subjects] >= 0) | (subjects == _ANY)
        return Seen((margin >= 0) & could & (lead >= _MIN_LEAD), could, lead, margin)

    @property
    def is_named(self) -> np.ndarray:
        return np.array(self.names) != ""

    def knows(self, seen: Seen) -> bool:
        """Say whether most of the images are of a kind that the encoder can describe."""
        return bool(seen.has[:, self.arrays["is_unknown"].numpy()].any(1).mean() < 0.5)

    def counted_in(self, features: Tensor) -> "Phrases":
        """Add the `shares` among (N, F)."""
        seen = self.seen_in(features)
        is_trusted = self.is_named & (self.arrays["is_unknown"].numpy() | self.knows(seen))
        shares = np.stack([seen.has.mean(0), seen.is_clear() & is_trusted])
        return Phrases(self.names, {**self.arrays, "shares": torch.tensor(shares).float()})

    def likeness(self, vectors: Tensor) -> np.ndarray:
        """Return (M, C): the cosine from each of (M, F) to the nearest phrase of each concept."""
        cosines, owners = (
            (vectors @ self.arrays["vectors"].float().T).numpy(),
            self.arrays["owners"],
        )
        return np.stack([cosines[:, owners.numpy() == c].max(1) for c in range(len(self.names))], 1)


class _Listed(NamedTuple):
    name: str
    variants: list[str]
    template: str
    kind: int
    subject: int = _ANY
    head_start: float = 0
    is_unknown: bool = False


def phrases_with(texts: Sequence[str] = ()) -> tuple[Phrases, list[int]]:
    """Return the listed phrases with these, and each one's concept, which may be a listed one.

    Raises `DownloadError` if the encoder cannot be had. Its embeddings are kept in the cache.
    """
    concepts = list(_listed())
    vectors = siglip.embed_phrases([c.template.format(v) for c in concepts for v in c.variants])
    templates, places = dict.fromkeys(concept.template for concept in concepts), []
    for text in texts:
        if (place := _by_its_words(text, concepts)) is None:
            own = siglip.embed_phrases([template.format(text) for template in templates])
            likeness = (phrases := _phrases(concepts, vectors)).likeness(own).max(0)
            if (likeness := likeness * phrases.is_named)[place := int(likeness.argmax())] < _SAME:
                place, kind = len(concepts), concepts[-1].kind + 1
                concepts.append(_Listed(text, [text], "", kind, head_start=-_MIN_LEAD))
                vectors = torch.cat([vectors, functional.normalize(own.mean(0, keepdim=True))])
        places.append(place)
    return _phrases(concepts, vectors), places


def _by_its_words(text: str, concepts: list[_Listed]) -> int | None:
    """Find the shortest phrase with all its words, as `an animal with dark fur` for `dark fur`."""
    wanted = set(words_of(text)) - _SMALL_WORDS
    found = [
        (len(words), place)
        for place, concept in enumerate(concepts)
        for variant in (concept.name, *concept.variants)
        if concept.name and set() < wanted <= (words := set(words_of(variant)) - _SMALL_WORDS)
    ]
    return min(found)[1] if found else None


def _phrases(concepts: list[_Listed], vectors: Tensor) -> Phrases:
    names, variants, _, *columns = zip(*concepts, strict=True)
    keys = "kinds", "subjects", "head_starts", "is_unknown"
    owners = torch.repeat_interleave(torch.tensor(list(map(len, variants))))
    arrays = {"vectors": vectors.half(), "owners": owners}
    return Phrases(list(names), arrays | dict(zip(keys, map(torch.tensor, columns), strict=True)))


@cache
def _listed() -> tuple[_Listed, ...]:
    kinds = tomllib.loads((resources.files(__package__) / "phrases.toml").read_text("utf-8"))
    concepts = list[_Listed]()
    for number, (title, kind) in enumerate(kinds.items()):
        subject = [own.variants for own in concepts].index([kind["of"]]) if "of" in kind else _ANY
        new = partial(_Listed, template=kind["template"], kind=number, subject=subject)
        for usual in [[text] for text in kind["usual"]] if title == "subject" else [kind["usual"]]:
            concepts.append(
                new(kind.get("ordinary", ""), usual, head_start=10.0 * ("ordinary" in kind))
            )
        for phrase in (*kind.get("phrases", ()), *(unknown := kind.get("unknown", ()))):
            name = kind.get("called", "{}").format((variants := phrase.split(" / "))[0])
            concepts.append(new(name, variants, is_unknown=phrase in unknown))
    return tuple(concepts)
