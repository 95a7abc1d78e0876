"""The pictures that a probe keeps, so that its report can be drawn without the data."""

import numpy as np
import pandas as pd

from locascope.data.dataset import drawing_order
from locascope.data.faults import tones_of
from locascope.data.splitting import Fold
from locascope.probing import rules
from locascope.probing.arms import patch_sides
from locascope.shortcuts.finding import Labelled, gallery
from locascope.support.pictures import labelled_sheet, small_copies
from locascope.support.seeds import generator_for
from locascope.support.text import color_word
from locascope.views.view import Size, View

MAPPED_CLASSES = 7


def example_pictures(
    data: Labelled, table: pd.DataFrame, folds: list[Fold], size: Size
) -> tuple[dict[str, np.ndarray], dict[str, list[str]]]:
    """Return the pictures by name, and the ids of the test images in the sheet `examples`."""
    images, sides = data.images.images, patch_sides(size)
    firsts = np.sort(np.unique(data.labels, return_index=True)[1])
    firsts = firsts[np.argsort(data.labels[firsts])][:MAPPED_CLASSES]
    pictures = {"classes": small_copies(images[firsts].numpy()), "mapped": data.labels[firsts]}
    whole = images[firsts[:2], :3]
    seen = [whole]
    for side in reversed(sides):
        tiled = whole[..., : size[0] // side * side, : size[1] // side * side]
        seen.append(whole.clone())
        seen[-1][..., : tiled.shape[2], : tiled.shape[3]] = View("fresh", side)(
            tiled, generator_for(side)
        )
    pictures["views"] = np.asarray(
        labelled_sheet([("", small_copies(views)) for views in np.stack(seen, 1)])
    )
    if not data.named:
        return pictures, {}

    rows = np.concatenate([fold.test for fold in folds])
    by_arm = table.groupby(["learner", "view"]).score
    local = max(side for side in sides if side <= rules.TEXTURE_REACH * min(size))
    color, patches, everything = (
        by_arm.get_group((rules.BEST, view)).to_numpy() > 0
        for view in ("fresh1", f"fresh{local}", "none")
    )
    word = color_word(tones_of(images))
    kinds = {
        f"{word} is enough": color & patches & everything,
        "needs the whole image": everything & ~patches & ~color,
        "missed": ~everything,
    }
    chosen = {
        name: rows[kind][
            drawing_order(data.images.labels[rows[kind]], 0, balanced=True)[:8].numpy()
        ]
        for name, kind in kinds.items()
    }
    if any(map(len, chosen.values())):
        pictures["examples"] = gallery(data.images, list(chosen.items()))
    return pictures, {name: data.images.take(found).ids for name, found in chosen.items()}
