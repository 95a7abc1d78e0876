import numpy as np
import pytest
from helpers import scenes
from marks import marker
from PIL import Image, ImageDraw, ImageOps
from planted import framer

from locascope.loading import open_dataset
from locascope.variables.detectors.frames import has_frame
from locascope.variables.detectors.marks import search


def opened(images):
    """Three classes take turns."""
    return open_dataset((np.stack(images), np.arange(len(images)) % 3), {})


def marks_in(images):
    with opened(images) as dataset:
        return search(dataset, np.arange(len(dataset)), None).marks


def frames_in(images):
    with opened(images) as dataset:
        return has_frame(dataset, np.arange(len(dataset)))


@pytest.fixture(scope="module")
def ruled():
    """600 images with a ruler on half of class 1, and a search of the first 240."""
    draw, is_marked = marker("ruler", np.random.default_rng(1)), np.arange(600) % 6 == 1
    images = [draw(x) if is_marked[n] else x for n, x in enumerate(scenes(600, side=64))]
    with opened(images) as dataset:
        yield dataset, is_marked, search(dataset, np.arange(240), None)


def test_a_mark_is_located_in_images_that_were_not_searched(ruled):
    dataset, is_marked, found = ruled
    (mark,) = found.marks
    has_it, centres = mark.locate(dataset, np.arange(240, 600))
    assert found.searched == 240 and centres.shape == (360, 2)
    assert has_it[is_marked[240:]].mean() > 0.85 and has_it[~is_marked[240:]].mean() <= 0.01
    assert [len(each) for each in mark.locate(dataset, np.arange(0))] == [0, 0]


def test_the_gallery_shows_the_mark(ruled):
    dataset, is_marked, found = ruled
    (cue,) = (cue for cue in found.cues if cue.label == 1)
    assert is_marked[cue.rows].mean() > 0.9 and cue.share == len(cue.rows) / 80
    np.testing.assert_array_equal(found.marks[0].strip(dataset, cue.rows), cue.strip)


def test_a_bright_saturated_flower_is_no_mark():
    random, images = np.random.default_rng(0), [np.array(x) for x in scenes(240, side=64)]
    for image in images[1::3]:
        down, across = np.mgrid[:64, :64] - random.uniform(20, 44, (2, 1, 1))
        radius = np.hypot(down, across) / random.uniform(13, 18)
        petals = np.cos(random.integers(9, 14) * np.arctan2(down, across) + 7 * random.random())
        flower = (0.85 + 0.15 * petals[..., None]) * [255, 215, 0]
        flower[radius < 0.4] = 60, 30, 10
        image[radius < 0.9 + 0.1 * petals] = flower[radius < 0.9 + 0.1 * petals]
    assert not marks_in(images)


def test_small_shapes_on_a_blank_ground_are_no_marks():
    random, images = np.random.default_rng(0), [Image.new("L", (64, 64), 40) for _ in range(150)]
    for n, image in enumerate(images):
        circle = *random.uniform(12, 52, 2), random.uniform(7, 10)
        ImageDraw.Draw(image).regular_polygon(circle, (3, 4, 20)[n % 3], fill=255)
    assert not marks_in(images)


@pytest.mark.parametrize("kind", ["frame", "bars", "black corners", "white corners"])
def test_every_image_with_a_frame_is_flagged_and_no_other(kind):
    random, is_framed = np.random.default_rng(0), np.arange(150) % 4 == 1
    change = {
        "frame": framer(None, random),
        "bars": lambda x: ImageOps.pad(x.resize((64, 44)), x.size),
        "black corners": lambda x: x.rotate(random.uniform(8, 80), Image.Resampling.BILINEAR),
        "white corners": lambda x: x.rotate(random.uniform(8, 80), fillcolor="white"),
    }[kind]
    flags = frames_in([change(x) if is_framed[n] else x for n, x in enumerate(scenes(150, 0, 64))])
    assert flags[is_framed].mean() > 0.9 and not flags[~is_framed].any()


def test_stripes_a_plain_sky_and_a_subject_on_a_plain_ground_are_no_frames():
    images, is_disc = [], np.hypot(*np.mgrid[-32:32, -32:32]) < 29
    for n, image in enumerate(scenes(30, side=64)):
        rows = np.arange(64)[:, None, None]
        is_picture = ((rows + 4) // 8 % 2, rows > 20, is_disc[..., None])[n % 3]
        images.append(np.where(is_picture, image, 255).astype(np.uint8))
    assert not frames_in(images).any()
