import socket
import time
from urllib.parse import urlsplit

import urllib3

from keras_transformer_serving.client import Client

PATIENCE = 60  # seconds before a test that hangs is given up
MODEL = "/v1/models/translator"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def http(method, url, **keywords):
    with urllib3.PoolManager(retries=False, timeout=PATIENCE) as pool:
        return pool.request(method, url, **keywords)


def post(server, body=None, **keywords):
    return http("POST", f"{server.rest_url}{MODEL}:predict", body=body, **keywords)


def metrics(server):
    return http("GET", f"{server.rest_url}/monitoring/prometheus/metrics").data.decode()


def metric(server, series):
    values = dict(line.rsplit(" ", 1) for line in metrics(server).splitlines())
    return float(values.get(series, 0))


def states(server):
    reply = http("GET", server.rest_url + MODEL).json()
    return {int(state["version"]): state for state in reply["model_version_status"]}


def translate(url, *lines, **options):
    """One request, with no retry to hide a failure."""
    with Client(url, **{"retries": 0, "chunk_rows": 5000, **options}) as client:
        return [
            text.decode() for text in client.run("serving_default", {"text": lines})["translation"]
        ]


def connect(url):
    address = urlsplit(url)
    return socket.create_connection((address.hostname, address.port), PATIENCE)


def begin_post(url, length, start=b""):
    """Sends the headers of a Predict request and the start of its body."""
    connection = connect(url)
    head = f"POST {MODEL}:predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode() + start)
    return connection
