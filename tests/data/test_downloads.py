import hashlib
import shutil
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from adsh_cli.data.built_in.catalog import CATALOG
from adsh_cli.data.prepare import open_dataset, prepare_data
from tests.data.samples import stored_files, write_cifar10_binary


@pytest.fixture
def archive(tmp_path):
    return Path(shutil.make_archive(tmp_path / "cifar", "gztar", write_cifar10_binary(tmp_path / "copy")))


@pytest.fixture
def download_from(archive, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def point_at(port, behaviour):
        url = f"http://127.0.0.1:{port}/{behaviour}/cifar-10-binary.tar.gz"
        downloads = {url: hashlib.md5(archive.read_bytes()).hexdigest()}
        monkeypatch.setitem(CATALOG, "cifar10", replace(CATALOG["cifar10"], downloads=downloads))

    return point_at


@pytest.fixture
def port(archive):
    content = archive.read_bytes()
    bodies = {"whole": content, "cut": content[:100_000], "altered": content[::-1]}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = bodies.get(self.path.split("/")[1])
            if body is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.server_port
        server.shutdown()


def test_a_missing_built_in_is_downloaded_with_progress(archive, port, download_from, workspace, tmp_path):
    download_from(port, "whole")
    reports = []
    data = open_dataset("cifar10", workspace.data, lambda *report: reports.append(report))
    assert data.fingerprint == prepare_data("cifar10", tmp_path / "other", archive).fingerprint
    assert ("Downloading cifar-10-binary.tar.gz", archive.stat().st_size, archive.stat().st_size) in reports
    assert stored_files(workspace.data / "scratch") == []


@pytest.mark.parametrize(
    ("behaviour", "message"), [("cut", "broke off after 100,000 bytes"), ("altered", "checksum"), ("gone", "404")]
)
def test_a_failed_download_stores_nothing(behaviour, message, port, download_from, workspace, adsh):
    download_from(port, behaviour)
    outcome = adsh("prepare-data", "cifar10")
    assert (outcome.status, message in outcome.err, "--from" in outcome.err) == (1, True, True)
    assert stored_files(workspace.data) == []


def test_no_network_names_the_way_round(download_from, adsh):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        download_from(closed.getsockname()[1], "whole")
    outcome = adsh("prepare-data", "cifar10")
    assert (outcome.status, "no network" in outcome.err, "--from" in outcome.err) == (1, True, True)
