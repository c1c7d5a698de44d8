import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from scevae_cli.data import download as module
from scevae_cli.data.download import DownloadError, download

CONTENT = np.random.default_rng(0).bytes(1_000_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Each request takes the next of `server.script`, whose last entry repeats."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(module, "PAUSES", (0, 0, 0))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/moved":
                self.send_response(302)
                self.send_header("Location", "/file")
                return self.end_headers()
            start = int(self.headers.get("Range", "0").strip("bytes=-"))
            httpd.starts.append(start)
            httpd.encodings.add(self.headers["Accept-Encoding"])
            self.answer(start, **httpd.script[min(len(httpd.starts), len(httpd.script)) - 1])

        def answer(self, start, status=None, content=CONTENT, drop_after=None, ranges=True):
            start *= ranges
            if status or start >= len(content):
                return self.send_error(status or 416)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            self.wfile.write(content[start:][:drop_after])

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        url, path = f"http://127.0.0.1:{httpd.server_port}/moved", tmp_path / "file"

        def fetch(*script):
            httpd.script, httpd.starts, httpd.encodings = script, [], set()
            return download(url, SHA256, path).read_bytes()

        httpd.fetch = fetch
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def stored(folder):
    return [path.read_bytes() for path in folder.iterdir() if path.stat().st_size]


def test_it_resumes_for_as_long_as_each_attempt_gets_further(server, tmp_path):
    assert server.fetch({"drop_after": 2**17}) == CONTENT
    assert server.starts == list(range(0, len(CONTENT), 2**17))
    assert server.encodings == {"identity"}
    assert stored(tmp_path) == [CONTENT]
    assert server.fetch({"status": 404}) == CONTENT
    assert not server.starts


def test_a_server_that_ignores_the_range_starts_the_file_again(server):
    assert server.fetch({"drop_after": 2**18}, {"ranges": False}) == CONTENT
    assert server.starts == [0, 2**18]


def test_it_gives_up_without_progress_and_the_next_run_resumes(server, tmp_path):
    with pytest.raises(DownloadError, match=r"connection failed.*resumes after 262,144 bytes"):
        server.fetch({"drop_after": 2**18, "ranges": False})
    assert len(server.starts) == 4
    assert not (tmp_path / "file").exists()
    assert server.fetch({}) == CONTENT
    assert server.starts == [2**18]


def test_only_a_passing_refusal_is_retried(server):
    with pytest.raises(DownloadError, match="answered 404"):
        server.fetch({"status": 404}, {})
    assert server.fetch({"status": 503}, {"status": 429}, {}) == CONTENT


def test_a_wrong_file_is_not_kept_and_replaces_nothing(server, tmp_path):
    (tmp_path / "file").write_bytes(b"earlier")
    with pytest.raises(DownloadError, match="sent 14 bytes with another checksum"):
        server.fetch({"content": b"<p>Log in.</p>"})
    assert (server.starts, stored(tmp_path)) == ([0], [b"earlier"])


@pytest.mark.parametrize(
    ("left", "starts"),
    [(b"wrong", [5, 0]), (CONTENT + b"!", [10**6 + 1, 0]), (CONTENT, [10**6])],
    ids=["wrong", "too long", "whole"],
)
def test_what_an_earlier_run_left_is_used_only_if_it_is_right(server, tmp_path, left, starts):
    (tmp_path / f"file.{SHA256[:12]}.part").write_bytes(left)
    assert server.fetch({}) == CONTENT
    assert server.starts == starts
