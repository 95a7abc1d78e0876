"""No command harms a user's file, and no damage to locascope's own gives a traceback."""

import errno
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import noise, numbers_in, save_classes, save_image, save_npz, tiny_data

import locascope
from locascope.cli.printing import show
from locascope.support import files

STUDY = """data = "d.npz"
networks = ["shallow-fc"]
scrambles = ["none"]
width = 0.001
load = { size = 8 }
recipe = { epochs = 1 }
"""
FOLDER_COMMANDS = {
    "run": ["run", "s.toml"],
    "probe": ["probe", "d.npz", "--backbone", "none"],
    "audit": ["audit", "net.py:build", "d.npz", "--size", 8, "--scramble", "full"],
    "theory": ["theory", "toeplitz", "--data", "d.npz", "--epochs", 1],
}


@pytest.fixture
def home(tmp_path, command, no_figures, monkeypatch, server):
    save_npz(tmp_path / "d.npz", tiny_data(train=36, test=30))
    (tmp_path / "s.toml").write_text(STUDY)
    (tmp_path / "net.py").write_text(
        "from torch import nn\nbuild = lambda: nn.Sequential(nn.Flatten(), nn.Linear(192, 3))"
    )
    for module in ("auditing.report", "paper.theory.toeplitz_report"):
        monkeypatch.setattr(f"locascope.{module}.save_figure", lambda *given: b"")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_empty_table_does_not_make_a_folder_ours(home, command):
    (home / "mine").mkdir()
    (home / "mine/results.csv").touch()
    (own := home / "mine/predictions.parquet").write_text("mine")
    assert command("probe", "d.npz", "-o", "mine").exit_code == 2
    assert own.read_text() == "mine"


def test_foreign_files_and_inputs_survive_every_command(home, command):
    save_classes(home / "pets")
    save_image(home / "mine.png", noise(1)[0])
    shutil.copy(home / "d.npz", home / "other.npz")
    refused = [
        ["render", "texture", "d.npz", "-o", "d.npz"],
        ["inspect", "pets", "-o", "pets/cat/0.png"],
        ["inspect", "pets", "-o", "mine.png"],
        ["inspect", "pets", "--table", "results.csv"],
        ["scramble", "pets/cat/0.png", "-o", "mine.png"],
        ["scramble", "mine.png", "-o", "mine.png"],
        ["render", "texture", "d.npz", "-o", "other.npz"],
        ["render", "texture", "d.npz", "-o", "pets"],
    ]
    for name in ("results.csv", "report.html", "samples.npz", "figures/scrambles.png"):
        (path := home / name.replace("/", "-").replace(".", "-") / name).parent.mkdir(parents=True)
        path.write_text("mine")
        folder = path.relative_to(home).parts[0]
        refused += [[*words, "-o", folder] for words in (*FOLDER_COMMANDS.values(), ["demo"])]
    (home / "results.csv").write_text("mine")
    (home / "kept").mkdir()
    (home / "kept/claims.json").write_text('[{"id": 1, "claim": "whiplash"}]')
    before = contents(home)
    for words in refused:
        assert command(*words).exit_code == 2, words
    assert command("run", "s.toml", "-o", "kept").exit_code == 0
    for words in (["inspect", "pets", "--quick", "--sheet"], ["scramble", "mine.png", "-o"]):
        assert [command(*words, "ours.png").exit_code for _ in range(2)] == [0, 0]
    assert before.items() <= contents(home).items()
    (home / "kept/report.html").write_text("<p>mine")
    assert (
        command("report", "kept").exit_code == 2
        and (home / "kept/report.html").read_text() == "<p>mine"
    )


def test_an_output_inside_the_data_is_no_class_and_namesakes_get_their_own_folders(home, command):
    for seed, parent in enumerate("ab"):
        root = save_classes(home / parent / "images", seed=seed)
        assert (
            command("audit", "net.py:build", root, "--size", 8, "--scramble", "full").exit_code == 0
        )
    assert len(list(home.glob("runs/audit-*"))) == 2
    before = locascope.load_data(root).fingerprint
    command("run", "s.toml", "-o", root / "out")
    save_image(root / "out/figures/curves-object.png", noise(1)[0])
    assert locascope.load_data(root).fingerprint == before


def stored_numbers(folder):
    found = {"runs": numbers_in(folder), "rows": (folder / "results.csv").read_text()}
    return found | {
        path.name: json.loads(path.read_text())["shares"] for path in folder.glob("verdict.json")
    }


@pytest.mark.parametrize("kind", ["run", "probe", "audit"])
def test_each_stored_file_cut_emptied_and_deleted(home, command, kind, monkeypatch):
    (home / "net.py").write_text(
        f"import torch\n{(home / 'net.py').read_text()}\nbuild = lambda b=build: "
        "(torch.manual_seed(0), b())[1]"
    )
    words = [*FOLDER_COMMANDS[kind], "-o", "out"]
    assert command(*words).exit_code == 0
    wanted, whole = (
        stored_numbers(out := home / "out"),
        contents(home / "out") | contents(files.cache_folder() / "data"),
    )
    runs = sorted(out.glob("runs/*"))
    for path, content in whole.items():
        for damaged in () if path.parent in runs[1:] else (content[: len(content) // 2], b"", None):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            redrawn = command("report", "out")
            if redrawn.exit_code:
                assert len(redrawn.stderr.splitlines()) == 1, (path, redrawn.stderr)
            if redrawn.exit_code or out not in path.parents or path.name == "result.json":
                assert command(*words).exit_code == 0, path
            assert stored_numbers(out) == wanted, path
            for other, original in whole.items():
                other.write_bytes(original)


@pytest.mark.parametrize("name", ["test_labels.npy", "scores.npz"])
def test_a_damaged_probe_of_format_1_is_named_and_redone(tmp_path, command, no_figures, name):
    stored = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", tmp_path / "old")
    for path in sorted((stored / "probe").rglob(name))[:2]:
        path.write_bytes(b"")
    assert "probe" in command("report", stored / "probe").stderr
    assert locascope.probe(stored / "data.npz", stored / "probe", backbone=None).step > 0


def test_zeroed_pixels_in_the_cache_are_noticed(tmp_path):
    wanted = locascope.load_data(save_classes(tmp_path)).fingerprint
    paths = list(files.cache_folder().glob("data/**/*.npy"))
    assert paths
    for path in paths:
        path.write_bytes(path.read_bytes()[:-500] + bytes(500))
    assert locascope.load_data(tmp_path).fingerprint == wanted


@pytest.mark.skipif(os.name != "posix", reason="only there can a process be asked for")
def test_what_a_killed_load_left_is_swept(tmp_path):
    code = (
        "import os; from locascope.support.files import *; (s := scratch_folder()).__enter__(); "
        "os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert len(list(files.cache_folder().glob(".scratch-*"))) == 1
    with files.scratch_folder() as living:
        locascope.load_data(save_classes(tmp_path))
        assert list(files.cache_folder().glob(".scratch-*")) == [living]


def test_a_disk_error_names_its_path(tmp_path):
    with pytest.raises(OSError, match=r"a\.csv"), files.replacing(tmp_path / "a.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_name_that_the_terminal_cannot_show(monkeypatch):
    monkeypatch.setattr(
        sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii", write_through=True)
    )
    show("猫")
    assert written.getvalue().strip() == rb"\u732b"


def test_a_first_call_leaves_random_and_the_environment_alone(tmp_path):
    code = """
import os, random, sys
import locascope
before = random.getstate(), dict(os.environ)
recipe = {"epochs": 1}
study = locascope.Study(data=sys.argv[1], networks="three-conv", scrambles="none", recipe=recipe)
study.run(sys.argv[2])
assert before == (random.getstate(), dict(os.environ))
"""
    subprocess.run(
        [sys.executable, "-c", code, save_classes(tmp_path / "d"), tmp_path / "out"], check=True
    )
