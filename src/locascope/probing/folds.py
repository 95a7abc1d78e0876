"""Which images train and which test. No group is ever on both sides of a split made here."""

import numpy as np

from locascope.data.splitting import Fold, parted

FOLDS = 5
MOST_FOLDED = 1500  # With more images, one third is test enough.


def folds_for(labels: np.ndarray, groups: np.ndarray, test_share: float | None) -> list[Fold]:
    """Cross-validate few images. Of many, or with a `test_share`, set one part aside."""
    if test_share is None and len(labels) <= MOST_FOLDED:
        return parted(labels, groups, FOLDS)
    return parted(labels, groups, max(round(1 / test_share), 2) if test_share else 3)[:1]
