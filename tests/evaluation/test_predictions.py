import numpy as np
import torch
from helpers import probed, save_classes, tiny_data
from PIL import Image
from torch import nn

import locascope


def test_a_row_of_a_probe_or_an_audit_leads_back_to_its_file(tmp_path):
    root = save_classes(tmp_path / "pets", each=20)
    network = nn.Sequential(nn.Flatten(), nn.Linear(192, 2))
    verdict = probed(root)
    for outcome in (verdict, audit := locascope.audit(network, root, size=8, scrambles="full")):
        table = outcome.predictions
        assert all((root / file).is_file() for file in table.id)
        assert list(table.label) == [file.split("/")[0] for file in table.id]
        assert list(table.score) == list(table.label == table.prediction)
        assert set(outcome.by_class["class"]) == {"cat", "dog"}
    row = audit.predictions.iloc[7]
    pixels = torch.tensor(np.array(Image.open(root / row.id))).permute(2, 0, 1) / 255
    assert row.prediction == ["cat", "dog"][network(pixels[None]).argmax()]


def test_data_made_by_hand_has_ids_that_survive_sampling():
    data = tiny_data()
    part = data.sample(5, 5).test
    rows = [int(name.removeprefix("test[").rstrip("]")) for name in part.ids]
    assert torch.equal(data.test.images[rows], part.images)
