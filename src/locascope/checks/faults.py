"""Samples that nothing can be learned from."""

from locascope.data.dataset import Dataset


def blank_samples(dataset: Dataset) -> list[str]:
    """Return a warning if many samples hold one value only."""
    step = -(-len(dataset) // 2000)
    few = dataset.thumbnails[::step].flatten(2)
    rows = step * (few.amax(2) == few.amin(2)).all(1).nonzero()[:, 0].numpy()
    # A fine grain is flat in a thumbnail too.
    tried = [
        (values == values[(0,) * dataset.axes]).all() for values in dataset.own_values(rows[:8])
    ]
    if not tried or (share := len(rows) / len(few) * sum(tried) / len(tried)) < 0.01:
        return []
    return [
        f"{share:.0%} of the samples are constant, with one value throughout, such as "
        f"{dataset.ids[rows[tried.index(True)]]}. Check how they were saved."
    ]
