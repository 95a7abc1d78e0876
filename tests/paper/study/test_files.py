from pathlib import Path

import pytest
from helpers import save_npz, tiny_data

from locascope import InputError, Study


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("netwroks = ['vgg11']", "Did you mean 'networks'"),
        ("seed = 3", "Did you mean 'seeds'"),
        ("networks = ['vgg']", "Did you mean 'vgg11'"),
        ("tasks = ['colour']", "Did you mean 'color'"),
        ("scrambles = ['td-2']", "Did you mean 'td2'"),
        ("scrambles = []", "At least one scramble"),
        ("family = 'trees'", "Did you mean 'tree'"),
        ("seeds = 0", "at least 1"),
        ("seeds = true", "whole number"),
        ("data = 3", "in quotes"),
        ("width = {vgg = 0.5}", "Did you mean 'vgg11'"),
        ("epochs = 3", r"belongs under \[recipe\]"),
        ("size = 64", r"belongs under \[load\]"),
        ("[recipe]\nseeds = 3", "above every table"),
        ("[recipe]\nepoch = 3", "Did you mean 'epochs'"),
        ("[load]\nsizes = 3", "Did you mean 'size'"),
        ("[render]\nmodel = 'vgg'", "Did you mean 'vgg19'"),
        ('data = "C:\\Users\\me"', "single quotes"),
        ("", "is empty"),
    ],
)
def test_a_fault_is_named_with_its_mend(tmp_path, text, message):
    (path := tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Study.from_file(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_paths_are_relative_to_the_file_in_any_encoding(tmp_path, encoding):
    save_npz(tmp_path / "données.npz", tiny_data())
    (path := tmp_path / "study.toml").write_bytes('data = "données.npz"\r\n'.encode(encoding))
    assert len(Study.from_file(path).loaded(tmp_path / "out").data.train) == 96


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[3] / "examples").glob("*.toml")), ids=str
)
def test_the_examples_are_valid(path):
    assert Study.from_file(path).grid.architectures
