import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from click.testing import CliRunner

from keras_transformer.cli.main import main
from keras_transformer.errors import UserError
from keras_transformer_serving.server import Server
from tests.serving.support import PATIENCE, begin_post, translate, wait_until

FREE_PORTS = ["--rest-port", "0", "--grpc-port", "0"]


def test_serves_on_loopback_and_drains_on_sigterm(home):
    command = [sys.executable, "-m", "keras_transformer", "serve", home, *FREE_PORTS]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            banner = "".join(process.stderr.readline() for _ in range(4))
            assert banner.startswith("Serving version 1 of")
            rest_url, grpc_url = re.findall(r"\w+://[\d.:]+", banner)[:2]
            assert f"curl {rest_url}/v1/models/translator:predict" in banner
            sockets = psutil.Process(process.pid).net_connections()
            assert {each.laddr.ip.removeprefix("::ffff:") for each in sockets} == {"127.0.0.1"}

            body = b'{"instances": ["late"]}'
            with begin_post(rest_url, len(body), body[:5]) as unfinished:
                assert translate(rest_url, "a") == translate(grpc_url, "a") == ["old:A"]
                process.send_signal(signal.SIGTERM)
                assert process.stderr.readline() == "Finishing the requests in progress.\n"
                wait_until(lambda: not listening(process))
                unfinished.sendall(body[5:])
                assert b"old:LATE" in unfinished.makefile("rb").read()
            assert process.wait(PATIENCE) == 0
            assert process.stderr.read() == ""
        finally:
            process.kill()


def listening(process):
    return any(each.status == "LISTEN" for each in psutil.Process(process.pid).net_connections())


@pytest.mark.parametrize("option", ["--rest-port", "--grpc-port"])
def test_a_port_in_use(home, option):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(main, ["serve", str(home), *FREE_PORTS, option, port])
    assert result.exit_code == 2
    assert result.stderr == f"Error: Port {port} is in use; choose another with {option}.\n"


def test_a_second_server_cannot_share_the_grpc_port(toy_server, home):
    port = urlsplit(toy_server.grpc_url).port
    with pytest.raises(UserError, match=f"Port {port} is in use"), Server(home, grpc_port=port):
        pass


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["absent"], "The model absent does not exist."), (["m", "--name", "a/b"], "name 'a/b'")],
)
def test_mistakes_get_one_sentence(arguments, words, monkeypatch):
    monkeypatch.setenv("KERAS_TRANSFORMER_VERBOSE", "1")  # leaves standard error to the runner
    result = CliRunner().invoke(main, ["serve", *arguments, *FREE_PORTS])
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr


def test_the_containers_probe_looks_for_an_available_version(start, home):
    def probe(name):
        script = Path(__file__).parents[2] / "serving/model-available"
        settings = {"REST_PORT": str(urlsplit(server.rest_url).port), "MODEL_NAME": name}
        return subprocess.run([script], env=os.environ | settings, timeout=PATIENCE).returncode

    (home / "serving/2").mkdir()
    with start() as server:
        assert probe("translator") == 0
        assert probe("translator/versions/2") == 1  # a 200 that reports a failed version
        assert probe("absent") == 1
