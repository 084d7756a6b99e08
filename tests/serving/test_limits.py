"""Where the embedded server is stricter than TF Serving, and shapes that our exports never have."""

import gzip
import json
import re
from pathlib import Path

import grpc
import pytest
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from keras_transformer.session import ModelSession
from keras_transformer_serving.limits import Limits
from tests.serving.support import begin_post, connect, metrics, post, translate, wait_until

LIMIT = Limits.request_bytes
GZIP = {"Content-Encoding": "gzip"}


def test_an_oversized_body_is_refused_before_it_is_sent(toy_server):
    with begin_post(toy_server.rest_url, LIMIT + 1) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_the_limit_holds_for_chunked_and_gzipped_bodies(toy_server):
    largest = b'{"instances": ["a"]}'.ljust(LIMIT)
    for body, status in [(largest, 200), (largest + b" ", 413)]:
        assert post(toy_server, iter([body])).status == status
        assert post(toy_server, gzip.compress(body, 1), headers=GZIP).status == status
    assert "not valid gzip" in post(toy_server, b"{}", headers=GZIP).json()["error"]


def test_endless_headers_are_cut_off(toy_server):
    with connect(toy_server.rest_url) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nCookie: ".ljust(64 * 1024 + 1, b"a"))
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_unfinished_uploads_share_one_budget(start):
    body = b'{"instances": ["a"]}'.ljust(600)
    with start(upload_bytes=1000) as server:
        with begin_post(server.rest_url, 900, b" " * 600):
            wait_until(lambda: post(server, body).status == 503)
        wait_until(lambda: post(server, body).status == 200)


def test_a_reply_has_a_limit(start):
    with start(reply_bytes=100) as server:
        assert "send fewer rows" in post(server, json={"instances": ["a"] * 20}).json()["error"]


@pytest.mark.parametrize(
    ("shape", "value", "code"),
    [
        ([1], b"a" * LIMIT, "RESOURCE_EXHAUSTED"),
        ([1000], b"a" * 10_000, "RESOURCE_EXHAUSTED"),  # one value stands for every row
        ([1, 10**12], b"a", "RESOURCE_EXHAUSTED"),
        ([10**12], b"a", "INVALID_ARGUMENT"),
        ([-1], b"a", "INVALID_ARGUMENT"),
    ],
    ids=["message", "repeated value", "width", "rows", "negative"],
)
def test_grpc_tensors_past_the_limits(toy_server, shape, value, code):
    tensor_shape = {"dim": [{"size": size} for size in shape]}
    text = {"dtype": "DT_STRING", "tensor_shape": tensor_shape, "string_val": [value]}
    request = predict_pb2.PredictRequest(model_spec={"name": "translator"}, inputs={"text": text})
    with grpc.insecure_channel(toy_server.grpc_address) as channel:
        reply = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict.future(request)
        assert reply.code().name == code


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"instances": [["a"]]}', "'text' has shape [1, 1]"),
        (b'{"instances": ["\\ud800"]}', "surrogates not allowed"),
        (b"[" * 100_000, "JSON Parse error"),
        (b'{"inputs": ' + b"[" * 200 + b"]" * 200 + b"}", "'text'"),
        (b'{"signature_name": "count", "instances": ["a"]}', "one row per row"),
    ],
    ids=["rank", "surrogate", "nesting", "dimensions", "scalar output"],
)
def test_requests_that_cannot_be_run(toy_server, body, words):
    response = post(toy_server, body)
    assert response.status == 400
    assert words in response.json()["error"]


def test_an_only_output_has_no_name_and_bytes_are_wrapped(toy_server):
    for key, reply_key in [("instances", "predictions"), ("inputs", "outputs")]:
        reply = post(toy_server, json={"signature_name": "echo", key: [{"b64": "/w"}]}).json()
        assert reply == {reply_key: [{"b64": "/w=="}]}


def test_raw_invalid_bytes_and_no_rows_reach_the_model(toy_server):
    reply = json.loads(post(toy_server, b'{"inputs": ["\xff", "a"]}').data)
    assert reply["outputs"]["status"] == ["invalid_utf8", "ok"]
    assert post(toy_server, json={"inputs": []}).json()["outputs"]["translation"] == []


def test_callers_text_reaches_neither_metrics_nor_logs(toy_server, monkeypatch, capfd, caplog):
    def crash(session, signature, inputs, **_):
        raise KeyError(inputs["text"][0])

    translate(toy_server.grpc_url, "secret")
    post(toy_server, json={"signature_name": "secret", "instances": ["secret"]})
    monkeypatch.setattr(ModelSession, "run", crash)
    assert post(toy_server, json={"instances": ["secret"]}).status == 500
    logged = "".join(capfd.readouterr()) + caplog.text
    assert "KeyError" in logged
    assert "secret" not in (logged + metrics(toy_server)).lower()


def test_tf_serving_is_given_the_same_limits():
    config = (Path(__file__).parents[2] / "serving/config/batching.config").read_text()
    given = {key: int(value) for key, value in re.findall(r"(\w+) \{ value: (\d+) \}", config)}
    assert given["max_batch_size"] == Limits.request_rows
    assert given["max_execution_batch_size"] == Limits.batch_rows
    assert given["max_enqueued_batches"] * Limits.batch_rows == Limits.queue_rows
