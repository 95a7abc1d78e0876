import json

import pytest
from helpers import save_npz, tiny_data

import locascope
from locascope.paper.runs import execute
from locascope.paper.theory.experiment import run_experiment


def toeplitz(data, output, **options):
    return run_experiment("toeplitz", output, data=data, **options)


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def test_the_command_writes_the_norms_from_initialisation_on(command, tmp_path):
    save_npz(tmp_path / "data.npz", tiny_data(train=64, test=8))
    outcome = command("theory", "toeplitz", "--data", "data.npz", "--epochs", 2, "-o", "out")
    assert outcome.exit_code == 0 and "weight decay 0.0005, seed 0" in outcome.output
    summary = summary_of(folder := tmp_path / "out")
    assert summary["local_weights"] == 72_900 and 3_900 < summary["added_weights"] < 4_300
    plain, decayed, penalised = summary["runs"]
    assert summary["added_norm"] == plain["added_norm"] and len(plain["added_norm"]) == 3
    for control in (decayed, penalised):
        for key in ("added_norm", "local_norm"):
            assert control[key][0] == plain[key][0] and control[key][-1] < plain[key][-1]
    assert len((folder / "results.csv").read_text().splitlines()) == 4

    drawn = {name: (folder / name).read_bytes() for name in ("report.html", "figures/toeplitz.png")}
    for name in drawn:
        (folder / name).unlink()
    assert command("report", "out").exit_code == 0
    assert drawn == {name: (folder / name).read_bytes() for name in drawn}
    refused = command("theory", "functions", "-o", "out")
    assert refused.exit_code == 2 and "holds the toeplitz experiment" in refused.output
    assert "locascope theory" in command("probe", "data.npz", "-o", "out").output


def test_an_interrupted_run_keeps_its_earlier_norms(tmp_path, monkeypatch):
    data = tiny_data(side=10)
    toeplitz(data, tmp_path / "whole", epochs=3, seeds=1)
    train = execute.train

    def interrupted(*arguments):
        for at in train(*arguments):
            yield at
            if at.epoch == 2:
                raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(execute, "train", interrupted)
        patched.setattr(execute.Settings, "__getattribute__", _checkpoint_at_once)
        with pytest.raises(KeyboardInterrupt):
            toeplitz(data, tmp_path / "resumed", epochs=3, seeds=1)
    assert len(list(tmp_path.glob("resumed/runs/*/checkpoint.safetensors"))) == 1
    toeplitz(data, tmp_path / "resumed", epochs=3, seeds=1)
    assert summary_of(tmp_path / "resumed") == summary_of(tmp_path / "whole")


def _checkpoint_at_once(settings, name):
    return 0 if name == "checkpoint_seconds" else object.__getattribute__(settings, name)


def test_bad_input_is_refused_before_a_folder_is_made(tmp_path):
    with pytest.raises(locascope.InputError, match="at least 9 pixels"):
        toeplitz(tiny_data(side=8), tmp_path / "out", epochs=1, seeds=1)
    with pytest.raises(locascope.InputError, match="epochs must be"):
        toeplitz(tiny_data(side=10), tmp_path / "out", epochs=0, seeds=1)
    assert not (tmp_path / "out").exists()
