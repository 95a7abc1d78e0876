import hashlib

import numpy as np
import pytest
import torch
from helpers import noise
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from torchvision import transforms

from locascope import InputError, Scramble
from locascope.views.view import FAMILIES, fixed_names

families = pytest.mark.parametrize("family", FAMILIES)


def origins(name, family, size=32):
    """Return the row and the column that each scrambled pixel came from."""
    permutation = Scramble(name, size, family).permutation.view(size, size)
    return permutation // size, permutation % size


def test_32_pixels_have_the_papers_ten_conditions():
    levels = [f"{kind}{level}" for kind in ("td", "bu") for level in range(1, 5)]
    assert fixed_names((32, 32)) == ["none", *levels, "full"]


@pytest.mark.parametrize(
    ("family", "size", "digest"),
    [
        ("tree", (32, 32), "63bb5364b1068ee4"),
        ("tree", (28, 28), "7499debaf8c13768"),
        ("tree", (32, 64), "7df84d7cd75b57d7"),
        ("tree", (224, 224), "6191352ae26c0321"),
        ("free", (32, 32), "e63d1b0c5f2794b3"),
        ("free", (28, 28), "57c8317d342f178b"),
        ("free", (32, 64), "c28ac7cb6f939570"),
        ("free", (224, 224), "a520f8cdaa438771"),
    ],
)
def test_maps_are_pinned(family, size, digest):
    maps = [Scramble(name, size, family).permutation.tolist() for name in fixed_names(size)]
    assert hashlib.sha256(repr(maps).encode()).hexdigest()[:16] == digest


@given(st.integers(2, 48), st.integers(2, 48), st.sampled_from(FAMILIES))
def test_every_map_is_a_bijection_with_an_inverse(height, width, family):
    images = torch.rand(2, 3, height, width)
    for name in fixed_names((height, width)):
        scramble = Scramble(name, (height, width), family)
        identity = list(range(height * width))
        assert sorted(scramble.permutation.tolist()) == identity
        assert (scramble.permutation.tolist() == identity) == (name == "none")
        moved = scramble(images)
        assert torch.equal(moved.flatten(-2), images.flatten(-2)[..., scramble.permutation])
        assert torch.equal(scramble.inverse(moved), images)


@families
@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_top_down_keeps_blocks_whole(family, level):
    side, inside = 32 >> level, torch.arange(32) % (32 >> level)
    rows, columns = origins(f"td{level}", family)
    for corners in (rows - inside[:, None], columns - inside):
        blocks = corners.view(-1, side, 32 // side, side)
        assert (blocks == blocks[:, :1, :, :1]).all()
        assert not (corners % side).any()


@families
@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_bottom_up_keeps_pixels_in_their_block(family, level):
    rows, columns = origins(f"bu{level}", family)
    own = torch.arange(32) >> level
    assert (rows >> level == own[:, None]).all()
    assert (columns >> level == own).all()


@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_both_tree_chains_end_in_full(level):
    """The top K levels after the bottom 5 - K are all five."""
    image = torch.arange(1024).view(32, 32)
    both = Scramble(f"td{level}")(Scramble(f"bu{5 - level}")(image))
    assert torch.equal(both, Scramble("full")(image))


@pytest.mark.parametrize(("family", "together"), [("tree", True), ("free", False)])
def test_only_tree_keeps_blocks_together_at_full(family, together):
    blocks = (origins("full", family)[0] // 4).view(8, 4, 8, 4)
    assert bool((blocks == blocks[:, :1, :, :1]).all()) == together


def test_no_tree_node_is_left_as_it_was():
    rows, columns = origins("bu1", "tree")
    unmoved = (rows * 32 + columns == torch.arange(1024).view(32, 32)).view(16, 2, 16, 2)
    assert not unmoved.all(3).all(1).any()


def test_a_missing_level_names_those_there_are():
    with pytest.raises(InputError, match="none, td1, td2, bu1, bu2, full"):
        Scramble("td3", 28)
    with pytest.raises(InputError, match="fresh14, fresh7, fresh4, fresh2, fresh1"):
        Scramble("fresh8", 28)
    with pytest.raises(InputError, match="Did you mean 'full'"):
        Scramble("ful")


def test_channels_last_images_are_refused():
    with pytest.raises(InputError, match="channels first"):
        Scramble("td1")(torch.zeros(32, 32, 3))


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "1", "RGBA"])
def test_it_goes_before_or_after_to_tensor(mode):
    picture, scramble = (
        Image.fromarray(noise(1, (32, 64, 3))[0]).convert(mode),
        Scramble("bu2", (32, 64)),
    )
    before = transforms.Compose([scramble, transforms.ToTensor()])(picture)
    assert torch.equal(before, transforms.Compose([transforms.ToTensor(), scramble])(picture))


def test_it_follows_the_images_to_their_device():
    assert Scramble("td2")(torch.empty(2, 3, 32, 32, device="meta")).device.type == "meta"


@pytest.mark.parametrize("patch", [1, 2, 4])
def test_fresh_shuffles_whole_patches_anew_for_each_image(patch):
    image = torch.arange(3 * 8 * 16).view(3, 8, 16)

    def patches(values):
        return (
            values.unfold(1, patch, patch)
            .unfold(2, patch, patch)
            .permute(1, 2, 0, 3, 4)
            .flatten(0, 1)
            .tolist()
        )

    generator = torch.Generator().manual_seed(0)
    first, second = Scramble(f"fresh{patch}", (8, 16))(
        image.expand(2, -1, -1, -1), generator=generator
    )
    assert not torch.equal(first, second)
    assert sorted(patches(first)) == sorted(patches(second)) == patches(image)


def test_fresh_orders_are_uniform():
    images = torch.arange(4).view(1, 1, 2, 2).expand(4800, -1, -1, -1)
    moved = Scramble("fresh1", 2)(images, generator=torch.Generator().manual_seed(0))
    counts = np.unique(moved.flatten(1), axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.001


def test_fresh_has_no_inverse():
    with pytest.raises(InputError, match="no one permutation"):
        Scramble("fresh4").inverse(torch.zeros(32, 32))
