import numpy as np
import torch
from helpers import save_classes, tiny_data
from PIL import Image
from torch import nn

import locascope
from locascope.data.samples import decoded_again
from locascope.probing.plan import Plan
from locascope.probing.probe import Request, run_probe


def test_a_row_of_a_probe_or_an_audit_leads_back_to_its_file(tmp_path):
    root = save_classes(tmp_path / "pets", each=20)
    network = nn.Sequential(nn.Flatten(), nn.Linear(192, 2))
    verdict = run_probe(root, None, Request(backbone=None), Plan(size=(8, 8), train=40, epochs=1))
    for outcome in (verdict, audit := locascope.audit(network, root, size=8, scrambles="full")):
        table = outcome.predictions
        assert all((root / file).is_file() for file in table.id)
        assert list(table.label) == [file.split("/")[0] for file in table.id]
        assert list(table.score) == list(table.label == table.prediction)
        assert set(outcome.by_class["class"]) == {"cat", "dog"}
    row = audit.predictions.iloc[7]
    pixels = torch.tensor(np.array(Image.open(root / row.id))).permute(2, 0, 1) / 255
    assert row.prediction == ["cat", "dog"][network(pixels[None]).argmax()]


def test_files_are_decoded_again_at_another_size_and_arrays_are_not(tmp_path):
    whole = locascope.load_data(source := save_classes(tmp_path / "pets"), size=8)
    wanted = {i: x for s in whole.splits.values() for i, x in zip(s.ids, s.images, strict=True)}
    locascope.load_data(source, size=4)
    small = locascope.load_data(source, size=4, max_train=3)  # From the cache.
    again = decoded_again(small, small.train, 8)
    assert torch.equal(again, torch.stack([wanted[name] for name in small.train.ids]))
    data = tiny_data()
    assert torch.equal(decoded_again(data, data.test, 16), data.test.images)


def test_data_made_by_hand_has_ids_that_survive_sampling():
    data = tiny_data()
    part = data.sample(5, 5).test
    rows = [int(name.removeprefix("test[").rstrip("]")) for name in part.ids]
    assert torch.equal(data.test.images[rows], part.images)
