"""Our client, held to the same server as the stock clients."""

import pytest

from keras_transformer_serving.client import Client


@pytest.mark.parametrize("protocol", ["rest", "grpc"])
def test_translates_as_plain_http_does(request, protocol, rest, name, lines):
    url = rest.url if protocol == "rest" else f"grpc://{request.getfixturevalue('grpc_address')}"
    with Client(url, name, chunk_rows=2) as client:
        assert client.translate(lines) == rest.predict(inputs=lines)["outputs"]["translation"]
