import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from helpers import numbers_in, save_npz, tiny_data

from locascope import Local, Study

PATIENCE = 120  # Seconds until something counts as hung.

# Wide enough for the folded head, and both kinds of kernel, with several windows in an epoch.
STUDY = """
data = "d.npz"
networks = ["vgg11", "shallow-fc"]
scrambles = ["td1", "fresh4"]
width = {vgg11 = 0.125, shallow-fc = 0.05}
[load]
size = 16
[recipe]
epochs = 3
batch_size = 16
precision = "float32"
"""


class Trial:
    """A study on disk, and the numbers that it gives uninterrupted, on one thread."""

    def __init__(self, folder):
        save_npz(folder / "d.npz", tiny_data(train=640))
        (path := folder / "study.toml").write_text(STUDY)
        self.path, self.study = path, Study.from_file(path)
        self.study.run(folder / "whole", engine=Local(workers=1, threads=1), device="cpu")
        self.expected = numbers_in(folder / "whole")
        assert len(self.expected) == 4

    @contextmanager
    def start(self, output, *options):
        command = [sys.executable, "-m", "locascope", "run", self.path, "-o", output]
        command += ["--threads", "1", "--device", "cpu", "--checkpoint-minutes", "0", *options]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=output.parent) as process:
            try:
                yield process
                process.wait(PATIENCE)
            finally:
                process.kill()

    @staticmethod
    def wait_for(find, seconds=PATIENCE):
        deadline = time.monotonic() + seconds
        while not (found := find()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.01)
        return found


@pytest.fixture(scope="session")
def trial(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCASCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        return Trial(tmp_path_factory.mktemp("trial"))
