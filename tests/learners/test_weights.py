"""Fetching a backbone's weights from a server that misbehaves."""

import numpy as np
import pytest
from safetensors.numpy import save

from locascope.data.download import DownloadError, fetch_weights

COMMIT, WEIGHTS = "a" * 40, save({"weight": np.ones(99, np.float32)})


def test_a_cut_file_in_the_cache_is_fetched_again(server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/")
    headers = {"ETag": '"1"', "X-Repo-Commit": COMMIT}
    server.routes = {"model.safetensors": [(200, WEIGHTS, len(WEIGHTS), headers)]}
    fetch_weights("me/net", COMMIT).write_bytes(WEIGHTS[:-9])
    assert fetch_weights("me/net", COMMIT).read_bytes() == WEIGHTS
    assert not any(path.startswith("//") for path in server.requests)


@pytest.mark.parametrize("status", [404, 503])
def test_a_failure_is_told_at_once_with_its_status(server, status):
    server.routes = {"model.safetensors": [(status, b"", 0, {})]}
    with pytest.raises(DownloadError, match=f"status {status}"):
        fetch_weights("me/net", COMMIT)
    assert sum("safetensors" in path for path in server.requests) == 1
