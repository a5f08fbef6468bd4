import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.benchmarks import BENCHMARKS
from tqa_lib.qa.datasets.catalog import open_tqa
from tqa_lib.qa.datasets.download import download


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A loopback server whose reply a test can change, and an empty cache."""
    site = SimpleNamespace(body=b"x" * 1000, status=200, kind="application/zip", cut=0, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests += 1
            self.send_response(site.status)
            self.send_header("Content-Type", site.kind)
            self.send_header("Content-Length", str(len(site.body) + site.cut))
            self.end_headers()
            self.wfile.write(site.body)

        def log_message(self, *args):
            pass

    monkeypatch.setenv("TQA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site.url = f"http://127.0.0.1:{server.server_port}"
        site.folder = tmp_path / "cache/downloads"
        yield site
        server.shutdown()


def kept(site):
    return [file.name for file in site.folder.iterdir() if file.suffix != ".lock"]


@pytest.mark.parametrize(("family", "packing"), [("TQA", "zip"), ("RACE", "gztar")])
def test_a_keyword_downloads_once_with_progress(
    site, tmp_path, monkeypatch, capsys, family, packing
):
    benchmark = BENCHMARKS[family]
    archive = tmp_path / shutil.make_archive(tmp_path / "set", packing, benchmark.sample)
    site.body = archive.read_bytes()
    monkeypatch.setitem(BENCHMARKS, family, replace(benchmark, url=f"{site.url}/{archive.name}"))
    first, second = open_tqa(family.lower()), open_tqa(f" {family}")
    assert (first.family, first.path, site.requests) == (family, site.folder / archive.name, 1)
    assert first == second
    printed = capsys.readouterr()
    assert "100%" in printed.err and not printed.out


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"cut": 500}, "closed after 1,000 of 1,500 bytes"),
        ({"status": 404}, "Not Found"),
        ({"kind": "text/html"}, "web page"),
        ({"cut": 10**18}, "more than is free"),
    ],
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(site, fault, cause):
    healthy = dict(vars(site))
    vars(site).update(fault)
    with pytest.raises(InputError, match=cause):
        download(site.url, "set.zip")
    assert kept(site) == []
    vars(site).update(healthy)
    assert download(site.url, "set.zip").read_bytes() == site.body


def test_what_a_killed_download_left_is_cleared(site):
    site.folder.mkdir(parents=True)
    (site.folder / ".set.zip.0123abcd.part").write_bytes(b"half")
    download(site.url, "set.zip")
    assert kept(site) == ["set.zip"]
