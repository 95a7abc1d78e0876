import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import torchvision
from helpers import save_npz, tiny_data, tiny_study

from locascope import InputError, load_data
from locascope.paper.rendering import render
from locascope.paper.rendering.export import render_to
from locascope.paper.rendering.render import Renderer, RenderSettings, prepare_rendering
from locascope.support.files import cache_folder

kinds = pytest.mark.parametrize("kind", render.KINDS)
DATA = tiny_data(train=12, test=6)


@pytest.fixture
def settings(encoder_folder, styles):
    return RenderSettings(styles=styles, weights=encoder_folder)


def test_train_and_test_take_different_paintings(settings):
    renderer = Renderer(prepare_rendering("stylized", DATA, settings), torch.device("cpu"))
    train, test = ({renderer.painting(split, i) for i in range(200)} for split in ("train", "test"))
    assert (len(train), len(test), train & test) == (5, 2, set())


@kinds
def test_an_image_depends_on_its_index_and_the_seed_not_on_the_batch(settings, kind):
    def rendered(indices, batch, seed=0):
        renderer = Renderer(
            prepare_rendering(kind, DATA, replace(settings, seed=seed)), torch.device("cpu")
        )
        renderer.batch = batch
        return renderer.render(kind, "train", indices).int()

    whole = rendered(range(12), 12)
    assert (whole[5:] - rendered(range(5, 12), 3)).abs().max() <= 1
    assert (whole - rendered(range(12), 12, seed=1)).abs().max() > 10


@kinds
def test_rendering_resumes_and_is_cached_by_content(settings, kind, monkeypatch, tmp_path):
    monkeypatch.setattr(render, "PART_IMAGES", 4)
    whole = prepare_rendering(kind, DATA, settings).render().fingerprint
    shutil.rmtree(cache_folder() / "rendered")
    starts, original = [], Renderer.render

    def counted(self, kind, split, indices):
        starts.append(indices.start)
        if len(starts) == 3:
            raise KeyboardInterrupt
        return original(self, kind, split, indices)

    monkeypatch.setattr(Renderer, "render", counted)
    with pytest.raises(KeyboardInterrupt):
        prepare_rendering(kind, DATA, settings).render()
    assert prepare_rendering(kind, DATA, settings).render().fingerprint == whole
    moved = replace(settings, styles=shutil.make_archive(tmp_path / "art", "zip", settings.styles))
    assert prepare_rendering(kind, replace(DATA, name="other"), moved).render().fingerprint == whole
    assert starts == [0, 4, 8, 8, 0, 4]


def test_both_outputs_hold_every_image_for_other_tools(settings, tmp_path):
    data = replace(DATA, val=DATA.test.sample(3), classes=["../up", "a/b", ".x"])
    preview = render_to(tmp_path / "out.npz", "stylized", data, settings)
    render_to(tmp_path / "tree", "stylized", data, settings)
    assert preview.stat().st_size > 1000
    with np.load(tmp_path / "out.npz") as arrays:
        assert [len(arrays[f"x_{name}"]) for name in data.splits] == [12, 3, 6]
        assert json.loads(arrays["rendering"].item())["model"] == "compact"
        folder = torchvision.datasets.ImageFolder(tmp_path / "tree" / "train")
        assert {image.tobytes() for image, _ in folder} == {x.tobytes() for x in arrays["x_train"]}
    assert len(folder.classes) == 3
    assert load_data(tmp_path / "out.npz").classes == data.classes
    with pytest.raises(InputError, match="holds other files"):
        render_to(tmp_path / "tree", "texture", data, settings)


def test_an_unreadable_painting_is_named(settings):
    (settings.styles / "0.png").write_bytes(b"junk")
    with pytest.raises(InputError, match=r"style .*0\.png"):
        prepare_rendering("stylized", tiny_data(), settings).render()


def test_one_command_runs_all_four_tasks(settings, command, tmp_path):
    save_npz(tmp_path / "d.npz", DATA)
    (tmp_path / "s.toml").write_text(
        'tasks = ["object", "stylized", "texture", "color"]\nnetworks = "three-conv"\n'
        'scrambles = "td1"\n[recipe]\nepochs = 1'
    )
    done = command(
        "run",
        "s.toml",
        "--data",
        "d.npz",
        "--styles",
        settings.styles,
        "--weights",
        settings.weights,
    )
    assert done.exit_code == 0
    page = (tmp_path / "runs/s/report.html").read_text()
    assert page.count("Performance as scrambling grows") == 2 * 4  # As caption and as alt text.
    assert "texture images were rendered by the compact" in page


@pytest.mark.usefixtures("no_figures")
def test_another_rendering_is_another_run(encoder_folder, tmp_path):
    def run(seed):
        rendering = {"weights": encoder_folder, "seed": seed}
        study = tiny_study(
            data=DATA, tasks="texture", networks="three-conv", scrambles="td1", render=rendering
        )
        return study.run(tmp_path).runs[0]

    first, second = run(0), run(1)
    assert first.entry.name != second.entry.name
    assert first.result["train_loss"] != second.result["train_loss"]
