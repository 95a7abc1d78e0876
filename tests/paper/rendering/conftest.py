import shutil

import pytest
from helpers import noise, save_image

from locascope import InputError
from locascope.paper.rendering import compact


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    """The compact model's real encoder, from the Hub or from the user's own cache."""
    try:
        encoder = compact.fetch_encoder()
    except InputError as error:
        pytest.skip(str(error))
    folder = tmp_path_factory.mktemp("encoder")
    shutil.copy(encoder, folder / "model.safetensors")
    return folder


@pytest.fixture
def styles(tmp_path):
    for number, pixels in enumerate(noise(7, (20, 24, 3), seed=3)):
        save_image(tmp_path / "styles" / f"{number}.png", pixels // (1 + number))
    return tmp_path / "styles"
