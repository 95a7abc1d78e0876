import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from typer.testing import CliRunner

from locascope.cli.app import app
from locascope.data import named
from locascope.learners.backbone import load_backbone
from locascope.paper.rendering import published

if "PYTEST_XDIST_WORKER" in os.environ:  # Each worker has one core, and so have its commands.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LOCASCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes longer than training a tiny study, so most tests leave it out."""
    monkeypatch.setattr("locascope.paper.study.page.save_figure", lambda *arguments: b"")
    for name in ("curves_figure", "legend_figure", "losses_figure", "image_grid"):
        monkeypatch.setattr(f"locascope.paper.study.page.{name}", lambda *a, **k: None)
    for package in ("probing", "auditing"):
        monkeypatch.setattr(f"locascope.{package}.report.save_figure", lambda *arguments: b"")
    monkeypatch.setattr("locascope.auditing.report.legend_figure", lambda *arguments: None)
    for name in ("filters_figure", "save_figure"):
        monkeypatch.setattr(f"locascope.paper.filters.report.{name}", lambda *a: b"")


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("LOCASCOPE_TEST_DATA")):
        pytest.skip("LOCASCOPE_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def server(monkeypatch, tmp_path_factory):
    """A local stand-in for every download site. `routes` maps the end of a path to its answers.

    An answer is a body, or (status, body, claimed length, headers). The last answer repeats.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            site.requests.append(path)
            answers = next((a for end, a in site.routes.items() if path.endswith(end)), None)
            answers = answers or [(404, b"", 0, {})]
            answer = answers.pop(0) if len(answers) > 1 else answers[0]
            if isinstance(answer, bytes):
                answer = 200, answer, len(answer), {}
            status, body, length, headers = answer
            self.send_response(status)
            for name, value in {"Content-Length": length, **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.routes, site.requests, site.url = {}, [], f"http://127.0.0.1:{site.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", site.url)
        hub = str(tmp_path_factory.mktemp("hub"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", hub)
        load_backbone.cache_clear()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(named, "ARCHIVE_SITE", site.url)
        monkeypatch.setattr(published, "SITE", site.url)
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()
