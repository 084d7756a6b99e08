import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from keras_transformer.corpus import CorpusSource, read_corpus
from keras_transformer.errors import UserError

FILES = {
    "/train.en.gz": gzip.compress(b"One.\n"),
    "/train.de.gz": gzip.compress(b"Eins.\n"),
    "/a.tsv": b"en\tde\nOne.\tEins.\n",
    "/cut.tsv": b"en\tde\n",
}
HASHES = {path: hashlib.sha256(content).hexdigest() for path, content in FILES.items()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append((self.path, self.headers["Authorization"]))
        if path not in FILES:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", len(FILES[path]) + 100 * (path == "/cut.tsv"))
        if path.endswith(".gz"):
            self.send_header("Content-Encoding", "gzip")  # as some servers label archives
        self.end_headers()
        self.wfile.write(FILES[path])

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def fetch(server, path, sha256):
    url = f"http://user:secret@127.0.0.1:{server.server_port}{path}?token=secret"
    return read_corpus(CorpusSource(path=url, sha256=sha256), "en-de")


def test_two_files_are_downloaded_once(server):
    hashes = {"en": HASHES["/train.en.gz"], "de": HASHES["/train.de.gz"], "fr": "0" * 64}
    for _ in range(2):
        assert list(fetch(server, "/train.{lang}.gz", hashes)) == [("One.", "Eins.")]
    assert len(server.requests) == 2


def test_credentials_reach_the_server_but_not_the_name(server, capsys):
    corpus = fetch(server, "/a.tsv", HASHES["/a.tsv"].upper())
    assert server.requests == [("/a.tsv?token=secret", "Basic dXNlcjpzZWNyZXQ=")]
    assert corpus.name == f"http://127.0.0.1:{server.server_port}/a.tsv"
    assert "secret" not in capsys.readouterr().err


def test_a_damaged_copy_is_fetched_again(server, tmp_path):
    fetch(server, "/a.tsv", HASHES["/a.tsv"])
    next(tmp_path.rglob("a.tsv")).write_text("en\tde\nwrong\tfalsch\n")
    assert list(fetch(server, "/a.tsv", HASHES["/a.tsv"])) == [("One.", "Eins.")]


@pytest.mark.parametrize(
    ("path", "sha256", "message"),
    [
        ("/a.tsv", None, "needs its SHA-256"),
        ("/a.tsv", "../elsewhere", "needs its SHA-256"),
        ("/a.tsv", "0" * 64, f"has SHA-256 {HASHES['/a.tsv']}"),
        ("/none.tsv", "0" * 64, "404"),
        ("/cut.tsv", HASHES["/cut.tsv"], "the connection failed"),
        ("/train.{lang}.gz", {"en": "0" * 64}, 'needs sha256 = { en = "...", de = "..." }'),
        ("/train", {"en": "0" * 64, "de": "0" * 64}, "needs {lang} in it"),
    ],
)
def test_a_failed_download_is_explained_and_leaves_nothing(server, tmp_path, path, sha256, message):
    with pytest.raises(UserError, match=message) as failure:
        fetch(server, path, sha256)
    assert "secret" not in str(failure.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
