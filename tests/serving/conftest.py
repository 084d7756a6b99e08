import shutil
import threading

import pytest

from keras_transformer.session import ModelSession
from keras_transformer_serving.limits import Limits
from keras_transformer_serving.server import Server
from tests.serving import toy_model
from tests.serving.support import PATIENCE, metric, wait_until


@pytest.fixture(scope="session")
def toys(tmp_path_factory):
    """A directory with two SavedModels, `old` and `new`, that tag their replies so."""
    directory = tmp_path_factory.mktemp("toys")
    for tag in ("old", "new"):
        toy_model.save(directory / tag, tag)
    return directory


@pytest.fixture(scope="session")
def toy_server(toys):
    with Server(toys / "old") as server:
        yield server


@pytest.fixture
def home(toys, tmp_path):
    shutil.copytree(toys / "old", tmp_path / "serving/1")
    return tmp_path


@pytest.fixture
def start(home):
    """Makes a server on `home` with some limits changed."""
    return lambda **limits: Server(home, limits=Limits(poll_seconds=0.02, **limits))


@pytest.fixture(params=["rest_url", "grpc_url"])
def url_of(request):
    return lambda server: getattr(server, request.param)


class Gate:
    """Stops the model on a row that says `hold`, and notes the text of every batch."""

    def __init__(self):
        self.batches = []
        self.reached = threading.Event()
        self.opened = threading.Event()

    def wait_for_queue(self, server, rows):
        assert self.reached.wait(PATIENCE)
        wait_until(lambda: metric(server, "keras_transformer_queued_rows") == rows)


@pytest.fixture
def gate(monkeypatch):
    gate, run = Gate(), ModelSession.run

    def gated(session, signature, inputs, *arguments, **keywords):
        gate.batches.append([text.decode() for text in inputs["text"]])
        if "hold" in gate.batches[-1]:
            gate.reached.set()
            gate.opened.wait(PATIENCE)
        return run(session, signature, inputs, *arguments, **keywords)

    monkeypatch.setattr(ModelSession, "run", gated)
    yield gate
    gate.opened.set()
