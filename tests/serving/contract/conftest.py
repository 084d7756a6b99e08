"""What any server of an exported model must do, asked with plain HTTP and the stock stubs.

The suite starts the embedded server unless SERVING_REST_URL or SERVING_GRPC_ADDRESS is set; then
it skips a protocol that has no address. SERVING_MODEL_NAME defaults to `translator`.
"""

import json
import os
import urllib.error
import urllib.request

import grpc
import pytest


class Rest:
    def __init__(self, url, name):
        self.url = url.rstrip("/")
        self.model = f"/v1/models/{name}"
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(self, path, body=None, headers=None):
        request = urllib.request.Request(self.url + path, body, headers or {})
        try:
            response = self._opener.open(request, timeout=120)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read()

    def ask(self, path, document=None):
        status, body = self.send(path, None if document is None else json.dumps(document).encode())
        return status, json.loads(body, parse_constant=pytest.fail)  # no NaN or Infinity

    def predict(self, **document):
        status, reply = self.ask(f"{self.model}:predict", document)
        assert status == 200, reply
        return reply


@pytest.fixture(scope="session")
def name():
    return os.environ.get("SERVING_MODEL_NAME", "translator")


@pytest.fixture(scope="session")
def addresses(request, name):
    given = os.environ.get("SERVING_REST_URL"), os.environ.get("SERVING_GRPC_ADDRESS")
    if any(given):
        yield given
        return
    from keras_transformer_serving.server import Server

    with Server(request.getfixturevalue("trained_home"), name) as server:
        yield server.rest_url, server.grpc_address


@pytest.fixture(scope="session")
def rest(addresses, name):
    return Rest(addresses[0] or pytest.skip("SERVING_REST_URL is not set"), name)


@pytest.fixture(scope="session")
def grpc_address(addresses):
    return addresses[1] or pytest.skip("SERVING_GRPC_ADDRESS is not set")


@pytest.fixture(scope="session")
def channel(grpc_address):
    with grpc.insecure_channel(grpc_address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


@pytest.fixture(scope="session")
def lines():
    return ["The dog sees the cat.", "A woman buys a small book.", "The old man sleeps."]
