import sys
from types import SimpleNamespace

import torch
from helpers import tiny_data, tiny_study

import locascope
from locascope.views.view import KINDS, Kind


def test_a_new_view_is_one_module_and_one_line_and_sees_raw_values(tmp_path, monkeypatch):
    seen = []

    def apply(images, view, generator):
        seen.append((images.min().item(), images.max().item()))
        return torch.zeros_like(images)

    monkeypatch.setitem(sys.modules, "locascope.views.black", SimpleNamespace(apply=apply))
    monkeypatch.setitem(KINDS, "black", Kind("all black", "black"))
    study = tiny_study(networks="shallow-fc", scrambles=["none", "black"])
    table = study.run(tmp_path / "study").table
    assert list(table[table.test_scramble == "black"].value.round(3)) == [0.333, 0.333]
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, 3))
    audit = locascope.audit(network, tiny_data(), size=8, mean=[0.5], scrambles="black")
    assert audit.predictions.query("view == 'black'").prediction.nunique() == 1
    assert min(low for low, _ in seen) >= 0 and min(high for _, high in seen) > 100
