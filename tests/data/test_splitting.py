import numpy as np
from helpers import noise, tiny_data
from hypothesis import given
from hypothesis import strategies as st

from locascope import load_data
from locascope.data.splitting import choose_test, clusters_of


def test_the_split_is_stratified_seeded_and_blind_to_order():
    images, labels = noise(130), np.repeat([0, 1, 2], [100, 28, 2])

    def tested(order=slice(None), **options):
        test = load_data((images[order], labels[order]), None, **options).test
        assert test.labels.bincount().tolist() == [20, 6, 1]
        return {image.numpy().tobytes() for image in test.images}

    assert tested() == tested(slice(None, None, -1)) != tested(seed=1)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30), st.integers(0, 40)), max_size=60))
def test_no_copy_and_no_group_straddles_the_split(rows):
    labels, copies, groups = np.array([*rows, (0, 98, 98), (0, 99, 99)]).T
    digests = [bytes([copy]) for copy in copies]
    in_test = choose_test(
        labels, digests, clusters_of(len(labels), copies, groups), share=0.2, seed=0
    )
    assert 0 < in_test.sum() < len(in_test)
    for clusters in (copies, groups):
        assert not set(clusters[in_test]) & set(clusters[~in_test])


def test_duplicate_images_are_found_by_their_pixels():
    data = load_data((np.tile(noise(20), (3, 1, 1, 1)), np.arange(60) % 2), None)
    assert len(data.train.images.unique(dim=0)) + len(data.test.images.unique(dim=0)) == 20


def test_numeric_targets_are_split_across_their_range():
    data = load_data((noise(100), np.linspace(0, 1, 100)), None)
    assert np.histogram(data.test.labels, 5, (0, 1))[0].tolist() == [4] * 5


def test_subsets_keep_the_classes_in_proportion_or_equal():
    train = tiny_data(train=120).train
    train.labels[:60] = 0
    assert train.sample(30).labels.bincount().tolist() == [20, 5, 5]
    assert train.sample(30, balanced=True).labels.bincount().tolist() == [10, 10, 10]
