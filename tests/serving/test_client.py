import contextlib
import select
import shutil
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import numpy as np
import pytest

from keras_transformer.errors import RunError, UserError
from keras_transformer.session import ModelSession
from keras_transformer_serving.client import Client
from tests.serving.support import PATIENCE, connect, translate

OPTIONS = {"text": ["a"], "beam_size": [1], "length_penalty": [0.6]}


@pytest.fixture
def client(toy_server, url_of):
    with Client(url_of(toy_server), chunk_rows=2) as client:
        yield client


@pytest.mark.parametrize("signature", ["serving_default", "nbest", "echo"])
def test_run_gives_what_a_session_gives(client, toys, signature):
    inputs = {"text": ["größe 😀", b"caf\xe9", "", 'a "\\\n\0', b"ends in nul\0"]}
    if signature == "nbest":
        inputs |= {"beam_size": np.arange(1, 6), "length_penalty": [0, 1, 0.5, 2, 3]}
    expected = ModelSession(toys / "old").run(signature, inputs)
    outputs = client.run(signature, inputs)
    assert outputs.keys() == expected.keys()
    for name, tensor in outputs.items():
        np.testing.assert_array_equal(tensor, expected[name], strict=True)


def test_chunks_are_bounded_in_rows_and_bytes(toy_server, gate):
    lines = ["a", "b", "c", "d", "over the limit", "eeeee", "ffffff"]
    replies = translate(toy_server.rest_url, *lines, chunk_rows=3, chunk_bytes=10)
    assert replies == [f"old:{line.upper()}" for line in lines]
    assert gate.batches == [lines[:3], ["d"], ["over the limit"], ["eeeee"], ["ffffff"]]


def test_no_rows_and_a_lone_surrogate(client):
    assert client.run("serving_default", {"text": []})["score"].shape == (0,)
    statuses = client.run("serving_default", {"text": ["\udce9", "a"]})["status"]
    assert statuses.tolist() == [b"invalid_utf8", b"ok"]


@pytest.mark.parametrize(
    ("signature", "inputs", "words"),
    [
        ("absent", {"text": ["a"]}, "no signature 'absent'"),
        ("echo", {"txt": ["a"]}, "takes text, not txt"),
        ("echo", {"text": "abc"}, "'text' must be a sequence"),
        ("echo", {"text": [1]}, "'text' must be a sequence of DT_STRING"),
        ("echo", {"text": ["a" * 5_000_000]}, "refused the request.*larger than"),
        ("nbest", {**OPTIONS, "beam_size": [1.5]}, "'beam_size' must be"),
        ("nbest", {**OPTIONS, "beam_size": [2**32 + 1]}, "'beam_size' must be"),
        ("nbest", {**OPTIONS, "beam_size": [1, 2]}, "same number of rows"),
    ],
)
def test_mistakes_are_named(client, signature, inputs, words):
    with pytest.raises(UserError, match=words):
        client.run(signature, inputs)


def test_an_unknown_model(toy_server, url_of):
    with pytest.raises(UserError, match="no model named 'absent'"):
        translate(url_of(toy_server), "a", name="absent")


@pytest.mark.parametrize("url", ["localhost:1", "ftp://a", "http://", "http://a:b", "grpc://a/b"])
def test_a_malformed_address(url):
    with pytest.raises(UserError, match="must look like http://HOST:PORT"):
        Client(url)


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_port_where_nothing_listens(scheme):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match=r"is unavailable: .*refused"):
            translate(f"{scheme}://127.0.0.1:{reserved.getsockname()[1]}", "a", retries=1)


def test_another_kind_of_web_server():
    class Greeter(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<p>Hello</p>")

    with HTTPServer(("127.0.0.1", 0), Greeter) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(RunError, match="does not follow TF Serving's REST API"):
            translate(f"http://127.0.0.1:{server.server_port}", "a")


def test_rest_needs_no_tensorflow(toy_server):
    program = (
        "import sys; from keras_transformer_serving.client import Client; "
        "print(Client(sys.argv[1]).translate(['a']), 'tensorflow' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, toy_server.rest_url])
    assert printed == b"['old:A'] False\n"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "certificate.pem"
    openssl = shutil.which("openssl") or pytest.skip("openssl is not on PATH")
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    subprocess.run([openssl, *options.split(), *files], check=True, capture_output=True)
    return path


@pytest.fixture
def tls_url(toy_server, url_of, certificate):
    """The address of a proxy that adds TLS, as an ingress does."""
    plain = urlsplit(url_of(toy_server))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    context.set_alpn_protocols(["h2" if plain.scheme == "grpc" else "http/1.1"])

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                contextlib.suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as outer,
                connect(plain.geturl()) as inner,
            ):
                while ready := select.select([outer, inner], [], [], PATIENCE)[0]:
                    if not (data := ready[0].recv(1 << 16)):
                        return
                    (inner if ready[0] is outer else outer).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        yield f"{plain.scheme}s://127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()


def test_tls_checks_the_certificate(tls_url, certificate):
    assert translate(tls_url, "a", ca_file=certificate) == ["old:A"]
    with pytest.raises((UserError, RunError), match="CERTIFICATE_VERIFY_FAILED"):
        translate(tls_url, "a")
