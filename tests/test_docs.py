"""The examples in the docs run, and their links lead somewhere."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import save_classes

import locascope
from locascope import Study

ROOT = Path(__file__).parents[1]
TODAY = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# What the released docs showed must keep working. Never edit these to suit a change.
RELEASED = sorted(ROOT.glob("tests/fixtures/released-examples/*.md"))
pages = pytest.mark.parametrize("page", TODAY + RELEASED, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pages
@pytest.mark.usefixtures("no_figures")
def test_examples_run(page, tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    save_classes(tmp_path / "photos")
    for number, sound in enumerate(np.random.default_rng(0).uniform(-1, 1, (12, 400))):
        (folder := tmp_path / "recordings" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{number}.wav", sound, 8000)
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), {})
    for text in blocks(page, "toml"):
        (path := tmp_path / "study.toml").write_text(text)
        assert Study.from_file(path).grid.tasks


@pytest.mark.parametrize("page", TODAY, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pages
def test_commands_use_options_that_exist(page, command):
    text = "".join(page.read_text().split("```")[1::2]).replace("\\\n", " ")
    for name, rest in re.findall(
        r"^(?:\S*/)?locascope ((?:theory )?[a-z]+)(.*)", text, re.MULTILINE
    ):
        usage = command(*name.split(), "--help")
        assert usage.exit_code == 0
        offered = re.findall(r"--[a-z-]+", usage.stdout)
        assert set(re.findall(r" (--[a-z-]+)", rest)) <= set(offered)


@pytest.mark.parametrize("name", [name for name in locascope.__all__ if name != "__version__"])
def test_the_api_page_has_every_name_with_its_arguments(name):
    text = (ROOT / "docs" / "api.md").read_text()
    assert f"`{name}" in text
    if listed := re.search(rf"`{name}\((.*?)\)`", text, re.DOTALL):
        arguments = re.findall(r"(?:^|,)\s*\**([a-z_]+)", listed[1])
        assert arguments == list(inspect.signature(getattr(locascope, name)).parameters)
