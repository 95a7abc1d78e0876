"""The rest of the suite runs on one thread, where torch's batched LU has no fault."""

import subprocess
import sys

SCRIPT = """
import numpy as np, torch
from locascope.learners.ridge import Design, DualRidge, PrimalRidge

torch.set_num_threads(2)
torch.manual_seed(0)
features, targets, groups = torch.randn(1200, 8), torch.randn(1200, 3), np.arange(1200) // 300
kernel = (design := Design.of(features)).kernel(rows := np.arange(1200))
others = kernel[300:, 300:].double().numpy() + 0.1 * np.eye(900)
wanted = kernel[:300, 300:].numpy() @ np.linalg.solve(others, targets[300:].numpy())
for kind in (DualRidge, PrimalRidge):
    found = kind(design, rows, torch.ones(1200), 0.1).held_out(targets, groups)
    assert np.abs(found[:300].numpy() - wanted).max() < 0.01
"""


def test_large_groups_are_left_out_on_several_threads():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=120)
