import hashlib
import io
import json
import tarfile

import pytest
import torch
from helpers import Trap, noise, png_bytes, tiny_data
from safetensors.torch import load_file
from torch.nn import functional
from train_decoder import train_decoder

from locascope import InputError
from locascope.paper.rendering import adain, compact, published
from locascope.paper.rendering.render import RenderSettings, prepare_rendering
from locascope.paper.rendering.styles import REVISION, find_paintings, read_paintings

# The published files' layout: each convolution's index and its channels.
ENCODER = {
    0: 3,
    2: 64,
    5: 64,
    9: 128,
    12: 128,
    16: 256,
    19: 256,
    22: 256,
    25: 256,
    29: 512,
    32: 512,
}
DECODER = {1: 256, 5: 256, 8: 256, 11: 256, 14: 128, 18: 128, 21: 64, 25: 64, 28: 3}


@pytest.fixture(scope="module")
def published_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adain")
    torch.manual_seed(0)
    for name, layout, channels in (
        ("vgg_normalised.pth", ENCODER, 3),
        ("decoder.pth", DECODER, 512),
    ):
        state = {}
        for index, produced in layout.items():
            weight = torch.empty(produced, channels, *[3 if index else 1] * 2)
            state[f"{index}.weight"] = torch.nn.init.kaiming_normal_(weight)
            state[f"{index}.bias"], channels = 0.1 * torch.randn(produced), produced
        torch.save(state, folder / name, _use_new_zipfile_serialization=False)
    return folder


@pytest.fixture(scope="module")
def model(encoder_folder):
    return compact.CompactModel(encoder_folder / "model.safetensors").requires_grad_(False)


def test_the_published_model_computes_what_its_layout_says(published_files):
    def convolve(maps, state, index):
        maps = functional.pad(maps, [1 if index else 0] * 4, "reflect")
        return functional.conv2d(maps, state[f"{index}.weight"], state[f"{index}.bias"])

    paths = [published_files / name for name in published.SHA256]
    (encoder, decoder), maps = map(torch.load, paths), torch.rand(1, 3, 20, 28)
    model = published.PublishedModel(*paths)
    ours = model.decode(model.encode(maps))
    for index in list(ENCODER)[:-1]:
        maps = convolve(maps, encoder, index).relu() if index else convolve(maps, encoder, 0)
        maps = functional.max_pool2d(maps, 2, ceil_mode=True) if index + 2 in (7, 14, 27) else maps
    for index in DECODER:
        maps = convolve(maps, decoder, index).relu() if index < 28 else convolve(maps, decoder, 28)
        maps = functional.interpolate(maps, scale_factor=2) if index + 2 in (3, 16, 23) else maps
    torch.testing.assert_close(ours, maps)
    assert model.working_size((32, 32)) == (224, 224)


def test_the_published_weights_are_downloaded_checked_and_used(
    published_files, server, monkeypatch
):
    monkeypatch.setattr(published, "_SHORT_SIDE", 16)
    data, settings = tiny_data(train=2, test=1), RenderSettings(model="vgg19")
    server.routes = {name: [(published_files / name).read_bytes()] for name in published.SHA256}
    with pytest.raises(InputError, match="fail the checksum.*--weights"):
        prepare_rendering("texture", data, settings)
    for name, (body,) in server.routes.items():
        monkeypatch.setitem(published.SHA256, name, hashlib.sha256(body).hexdigest())
    rendering = prepare_rendering("texture", data, settings)
    assert rendering.render().train.images.shape == (2, 3, 8, 8)
    local = RenderSettings(model="vgg19", weights=published_files)
    assert prepare_rendering("texture", data, local).key == rendering.key


def test_code_in_a_weights_file_is_never_run(tmp_path):
    torch.save({"0.weight": Trap(tmp_path / "sprung")}, path := tmp_path / "decoder.pth")
    with pytest.raises(InputError, match="only tensors"):
        published.PublishedModel(path, path)
    assert not (tmp_path / "sprung").exists()


def test_adain_gives_the_styles_mean_and_unbiased_deviation():
    content, style = torch.randn(2, 4, 5, 5), 3 * torch.randn(2, 4, 3, 6) + 1
    (result,) = adain.restyled([content], adain.style_of([style]))
    for measure in (torch.mean, torch.std):
        torch.testing.assert_close(
            measure(result, (2, 3)), measure(style, (2, 3)), rtol=0, atol=1e-3
        )


def test_recolouring_gives_the_mean_and_covariance():
    images = torch.einsum("ij,njhw->nihw", torch.rand(3, 3), torch.rand(4, 3, 8, 8))
    for ours, theirs in zip(adain.recolored(torch.randn(4, 3, 8, 8), images), images, strict=True):
        torch.testing.assert_close(ours.mean((1, 2)), theirs.mean((1, 2)))
        torch.testing.assert_close(ours.flatten(1).cov(), theirs.flatten(1).cov())


def test_the_compact_encoder_is_timms_resnet_but_for_its_padding(model, encoder_folder):
    import timm

    theirs = timm.create_model("resnet18").eval()
    theirs.load_state_dict(load_file(encoder_folder / "model.safetensors"))
    for layer in theirs.modules():
        layer.padding_mode = "reflect"
    images = torch.rand(2, 3, 32, 32)
    mean, std = (torch.tensor(theirs.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    stem = theirs.act1(theirs.bn1(theirs.conv1((images - mean) / std)))
    expected = [stem, first := theirs.layer1(theirs.maxpool(stem)), theirs.layer2[0](first)]
    torch.testing.assert_close(model.encoder(images), expected, rtol=1e-3, atol=1e-3)
    assert compact.DECODER.stat().st_size < 3e6


def test_textures_keep_colour_and_direction_and_lose_layout(model):
    torch.manual_seed(0)
    rows = functional.interpolate(torch.rand(8, 1, 12, 2), (32, 32), mode="bicubic")
    lying = (0.2 + 0.5 * rows) * torch.tensor([1.0, 0.8, 0.5])[:, None, None]
    images = torch.cat([lying, lying.mT])
    textures = adain.texturize(model, images, torch.randn(16, 3, 32, 32))
    torch.testing.assert_close(textures.mean((2, 3)), images.mean((2, 3)), rtol=0, atol=0.005)
    torch.testing.assert_close(textures.std((2, 3)), images.std((2, 3)), rtol=0.03, atol=0)
    down, across = (textures.diff(dim=axis).square().mean((1, 2, 3)) for axis in (2, 3))
    assert (down > across).tolist() == [True] * 8 + [False] * 8
    centred = ((x - x.mean((2, 3), keepdim=True)).flatten(1) for x in (textures, images))
    assert torch.cosine_similarity(*centred).mean().abs() < 0.15


@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 28, 28), (3, 2, 2), (2, 5, 17), (7, 16, 16)])
def test_flat_grey_and_tiny_images_give_no_nan(model, shape):
    grey = torch.rand(1, *shape[1:]).expand(shape)
    images = torch.stack([torch.zeros(shape), torch.ones(shape), grey])
    flat_style = adain.style_of(model.encode(torch.zeros(3, 3, 32, 32)))
    textures = adain.texturize(model, images, torch.randn(images.shape))
    for outputs in (adain.stylize(model, images, flat_style), textures):
        assert outputs.shape == images.shape
        assert outputs.isfinite().all()
    torch.testing.assert_close(textures[:2], images[:2])


def test_training_the_decoder_improves_it(encoder_folder, styles):
    images = (
        255 * functional.interpolate(torch.rand(8, 3, 2, 2), (16, 16), mode="bilinear")
    ).byte()
    paintings, errors = read_paintings(find_paintings(styles).train, (32, 32)), []
    for steps in (2, 30):
        trained = train_decoder(images, paintings, encoder_folder / "model.safetensors", steps)
        errors.append((adain.stylize(trained, images / 255, None) - images / 255).abs().mean())
    assert errors[1] < 0.8 * errors[0]


def test_the_default_paintings_come_from_the_hub_once(server):
    with pytest.raises(InputError, match="--styles"):
        find_paintings(None)
    with tarfile.open(fileobj=(shard := io.BytesIO()), mode="w") as packed:
        for number, pixels in enumerate(noise(6)):
            for name, body in (
                (f"{number}.png", png_bytes(pixels)),
                (f"{number}.txt", b"a caption"),
            ):
                (member := tarfile.TarInfo(name)).size = len(body)
                packed.addfile(member, io.BytesIO(body))
    listing = json.dumps([{"path": "README.md"}, {"path": "00001.tar"}, {"path": "00000.tar"}])
    server.routes = {f"tree/{REVISION}": [listing.encode()], "00000.tar": [shard.getvalue()]}
    paintings = find_paintings(None)
    server.routes = {}
    assert find_paintings(None) == paintings
    assert (len(paintings.train), len(paintings.test)) == (4, 2)
