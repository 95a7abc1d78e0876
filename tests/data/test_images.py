import struct
import zlib

import numpy as np
import pytest
import tifffile
import torch
from helpers import noise, save_classes, save_image
from PIL import Image

from locascope import InputError, load_data
from locascope.data.decoding.decode import decode


def loaded(root, pictures, **options):
    """Save the pictures as one class's training images, and return them as they were loaded."""
    for name, save in pictures.items():
        for split, label in (("train", "a"), ("test", "b")):
            (folder := root / split / label).mkdir(parents=True, exist_ok=True)
            save(folder / name)
    return load_data(root, **{"size": None} | options).train.images


def png_of_16_bit_color(pixels):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 16, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )


def test_mixed_modes_in_one_folder(tmp_path):
    red = Image.new("RGB", (8, 8), (255, 0, 0))
    pictures = {
        "1.png": Image.new("L", (8, 8), 90).save,
        "2.GIF": red.convert("P").save,
        "3.PNG": Image.new("RGBA", (8, 8), (255, 0, 0, 128)).save,
        "4.TIFF": red.convert("CMYK").save,
        "5.JPG": red.convert("CMYK").save,
        "6.png": Image.fromarray(np.full((8, 8), 257 * 40, np.uint16)).save,
        "7.png": Image.new("LA", (8, 8), (0, 0)).save,
        "8.bmp": Image.new("1", (8, 8), 1).save,
    }
    expected = [
        [90] * 3,
        [255, 0, 0],
        [255, 127, 127],
        [255, 0, 0],
        [255, 0, 0],
        [40] * 3,
        [255] * 3,
        [255] * 3,
    ]
    assert np.abs(loaded(tmp_path, pictures)[:, :, 0, 0].numpy() - np.array(expected)).max() <= 1


@pytest.mark.parametrize("top", [4095, 65535])
@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "lzw.tif", "color.png", "bands.tif"])
def test_deep_images_keep_their_range(tmp_path, name, top):
    ramp = np.linspace(0, top, 64).round().astype(np.uint16).reshape(8, 8)
    save = {
        "lzw.tif": lambda path: Image.fromarray(ramp).save(path, compression="tiff_lzw"),
        "color.png": lambda path: path.write_bytes(png_of_16_bit_color(np.dstack([ramp] * 3))),
        "bands.tif": lambda path: tifffile.imwrite(
            path, np.dstack([ramp] * 5), photometric="minisblack", planarconfig="contig"
        ),
    }.get(name, Image.fromarray(ramp).save)
    (image,) = loaded(tmp_path, {name: save})
    assert len(image) == {"color.png": 3, "bands.tif": 5}.get(name, 1)
    assert (image - torch.from_numpy(ramp / top * 255)).abs().max() <= 0.51


def test_deep_images_share_one_scale(tmp_path):
    pictures = {
        f"{v}.png": Image.fromarray(np.full((4, 4), v, np.uint16)).save for v in (10000, 50000)
    }
    assert loaded(tmp_path, pictures)[:, 0, 0, 0].tolist() == [39, 195]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_alike_by_both_decoders(tmp_path, orientation):
    pixels, exif = noise(1, (4, 6))[0], Image.Exif()
    exif[0x0112] = orientation
    turned = [
        pixels,
        pixels[:, ::-1],
        pixels[::-1, ::-1],
        pixels[::-1],
        pixels.T,
        pixels.T[:, ::-1],
        pixels.T[::-1, ::-1],
        pixels.T[::-1],
    ]
    tifffile.imwrite(
        tmp_path / "a.tif", pixels.astype(np.uint16), extratags=[(274, "H", 1, orientation)]
    )
    for path in (save_image(tmp_path / "a.png", pixels, exif=exif), tmp_path / "a.tif"):
        assert np.array_equal(decode(path).values[..., 0], turned[orientation - 1])


def test_real_photographs_come_out_upright(real_data):
    photos = [
        decode(path).values.astype(float)
        for path in sorted((real_data / "formats/exif-orientation").glob("*.jpg"))
    ]
    assert len(photos) >= 8
    assert all(np.median(np.abs(photo - photos[0])) < 8 for photo in photos)


def test_the_png_suite_decodes_as_pillow_shows_it(real_data):
    paths = sorted((real_data / "formats/pngsuite").glob("*.png"))
    assert len(paths) > 20
    for path in paths:
        pixels = decode(path).values
        assert len(np.unique(pixels)) > 1, path.name
        with Image.open(path) as picture:
            if picture.mode == "RGB" and not picture.has_transparency_data:
                assert np.array_equal(pixels >> 8 if pixels.dtype == np.uint16 else pixels, picture)


def test_resizing_erases_fine_texture_cropping_keeps_it_and_the_notes_say_which(tmp_path):
    checks = (np.indices((64, 64)).sum(0) % 2 * 255).astype(np.uint8)
    pictures = {"a.png": Image.fromarray(checks).save}
    assert loaded(tmp_path, pictures, size=16).float().std() < 2
    assert np.array_equal(
        loaded(tmp_path, pictures, size=16, fit="crop")[0, 0], checks[24:40, 24:40]
    )
    assert "Resized from 64x64 to 16x16" in load_data(tmp_path, 16).notes[0]
    assert "Cropped from 64x64" in load_data(tmp_path, 16, fit="crop").notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda whole: b"", "empty"),
        (lambda whole: b"<html>", "not an image"),
        (lambda whole: whole[:90], "truncated"),
    ],
)
def test_an_unreadable_image_stops_the_load_unless_skipped(tmp_path, capsys, content, cause):
    path = save_classes(tmp_path) / "dog" / "7.png"
    path.write_bytes(content(path.read_bytes()))
    with pytest.raises(InputError, match=f"dog/7.png: .*{cause}.*--skip-unreadable"):
        load_data(tmp_path)
    for _ in ("decoded", "cached"):
        data = load_data(tmp_path, skip_unreadable=True)
        assert len(data.train) + len(data.test) == 9
        assert "Skipped dog/7.png" in capsys.readouterr().err


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    header = struct.pack(">IIBBBBB", 40_000, 40_000, 8, 0, 0, 0, 0)
    path = save_classes(tmp_path) / "dog" / "7.png"
    whole = path.read_bytes()
    path.write_bytes(
        whole[:16] + header + struct.pack(">I", zlib.crc32(b"IHDR" + header)) + whole[33:]
    )
    with pytest.raises(InputError, match="over the limit of 256,000,000 pixels"):
        load_data(tmp_path)
