from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from keras_transformer.errors import RunError, UserError
from keras_transformer_serving.client import Client
from tests.serving.support import PATIENCE, begin_post, metric, post, translate, wait_until


@pytest.fixture
def pool():
    with ThreadPoolExecutor(16) as pool:
        yield pool


@pytest.fixture
def occupy(gate, pool):
    """Keeps a server's only thread busy until the gate opens."""

    def occupy(server):
        held = pool.submit(translate, server.rest_url, "hold")
        assert gate.reached.wait(PATIENCE)
        return held

    return occupy


def test_queued_requests_of_both_protocols_share_one_batch(start, gate, pool, occupy):
    with start(batch_threads=1) as server:
        occupy(server)
        urls = [server.rest_url, server.grpc_url] * 3
        replies = [pool.submit(translate, url, f"a{n}", f"b{n}") for n, url in enumerate(urls)]
        gate.wait_for_queue(server, 12)
        gate.opened.set()
        assert [reply.result() for reply in replies] == [
            [f"old:A{n}", f"old:B{n}"] for n in range(6)
        ]
    assert [len(batch) for batch in gate.batches] == [1, 12]


def test_signatures_do_not_share_a_batch(start, gate, pool, occupy):
    with start(batch_threads=1) as server, Client(server.rest_url) as client:
        occupy(server)
        echoed = pool.submit(client.run, "echo", {"text": ["a"]})
        translated = pool.submit(translate, server.rest_url, "b")
        gate.wait_for_queue(server, 2)
        gate.opened.set()
        assert echoed.result()["text_bytes"].tolist() == [b"a"]
        assert translated.result() == ["old:B"]


def test_a_row_that_fails_the_graph_fails_only_its_caller(start, gate, pool, occupy):
    with start(batch_threads=1) as server:
        occupy(server)
        replies = {
            text: pool.submit(translate, server.rest_url, text) for text in ["a", "fail", "b", "c"]
        }
        gate.wait_for_queue(server, 4)
        gate.opened.set()
        with pytest.raises(UserError, match="a row said fail"):
            replies.pop("fail").result()
        assert [reply.result() for reply in replies.values()] == [["old:A"], ["old:B"], ["old:C"]]


def test_a_large_request_is_split_and_takes_turns_with_a_small_one(start, gate, pool, occupy):
    with start(batch_threads=1, batch_rows=3, batch_bytes=10) as server:
        occupy(server)
        lines = [*"abcd", "longer than a batch", *"ef"]
        large = pool.submit(translate, server.rest_url, *lines)
        gate.wait_for_queue(server, 7)
        small = pool.submit(translate, server.rest_url, "z")
        gate.wait_for_queue(server, 8)
        gate.opened.set()
        assert large.result() == [f"old:{line.upper()}" for line in lines]
        assert small.result() == ["old:Z"]
    assert gate.batches[1:] == [[*"abc"], [*"zd"], ["longer than a batch"], [*"ef"]]


def test_parts_that_finish_out_of_order_are_put_back_in_order(start, gate, pool):
    with start(batch_rows=1) as server:
        reply = pool.submit(translate, server.grpc_url, "hold", "a", "b")
        wait_until(lambda: metric(server, "keras_transformer_batch_rows_count") == 2)
        gate.opened.set()
        assert reply.result() == ["old:HOLD", "old:A", "old:B"]


def test_a_spare_thread_gathers_its_share_of_the_load(start, gate, pool, occupy):
    with start(gather_seconds=PATIENCE) as server:
        held = occupy(server)
        translate(server.rest_url, *"abcdefg")  # a load of 8 rows, so 4 for each thread
        replies = [pool.submit(translate, server.rest_url, text) for text in "wxy"]
        gate.wait_for_queue(server, 3)
        assert translate(server.rest_url, "z") == ["old:Z"]
        assert not held.done()
        gate.opened.set()
        assert [reply.result() for reply in replies] == [["old:W"], ["old:X"], ["old:Y"]]
    assert [len(batch) for batch in gate.batches] == [1, 7, 4]


def test_a_slow_request_does_not_hold_up_a_lone_one(start, gate, occupy):
    with start() as server:
        held = occupy(server)
        translate(server.rest_url, *"abcdefg")
        assert translate(server.rest_url, "z") == ["old:Z"]
        assert not held.done()
        gate.opened.set()


@pytest.mark.parametrize("limit", [{"queue_rows": 2}, {"queue_bytes": 4}], ids=str)
def test_a_full_queue_refuses_without_waiting_for_the_model(start, gate, pool, occupy, limit):
    with start(batch_threads=1, **limit) as server:
        held = occupy(server)
        queued = pool.submit(translate, server.rest_url, "aa", "bb")
        gate.wait_for_queue(server, 2)
        assert post(server, json={"instances": ["c"]}).status == 503
        with pytest.raises(RunError, match=r"unavailable.*queue.*is full"):
            translate(server.grpc_url, "c")
        assert not held.done()
        gate.opened.set()
        assert queued.result() == ["old:AA", "old:BB"]
        assert translate(server.grpc_url, "c") == ["old:C"]


def test_a_burst_of_grpc_calls_is_queued_or_unavailable(start, gate, occupy):
    request = predict_pb2.PredictRequest(
        model_spec={"name": "translator"}, inputs={"text": tf.make_tensor_proto(["a"])}
    )
    with start(batch_threads=1) as server, grpc.insecure_channel(server.grpc_address) as channel:
        occupy(server)
        predict = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict
        calls = [predict.future(request, PATIENCE) for _ in range(4000)]
        wait_until(lambda: sum(call.done() for call in calls) >= 4000 - 2048)
        gate.opened.set()
        assert Counter(call.code().name for call in calls) == {"OK": 2048, "UNAVAILABLE": 1952}


def test_the_client_retries_until_the_queue_has_room(start, gate, pool, occupy, url_of):
    refused = ':tensorflow:serving:request_count{model_name="translator",status="UNAVAILABLE"}'
    with start(batch_threads=1, queue_rows=1) as server:
        occupy(server)
        pool.submit(translate, server.rest_url, "a")
        gate.wait_for_queue(server, 1)
        patient = pool.submit(translate, url_of(server), "b", retries=20)
        wait_until(lambda: metric(server, refused) >= 2)
        gate.opened.set()
        assert patient.result() == ["old:B"]


def test_rows_of_a_caller_who_left_are_never_run(start, gate, occupy):
    with start(batch_threads=1) as server:
        occupy(server)
        body = b'{"instances": ["a", "b"]}'
        with begin_post(server.rest_url, len(body), body):
            gate.wait_for_queue(server, 2)
        gate.wait_for_queue(server, 0)
        gate.opened.set()
    assert gate.batches == [["hold"]]


def test_a_client_deadline_ends_the_wait_and_frees_the_queue(start, gate, occupy, url_of):
    with start(batch_threads=1) as server:
        held = occupy(server)
        with pytest.raises(RunError, match="did not answer in time"):
            translate(url_of(server), "a", timeout=0.3, retries=5)
        gate.wait_for_queue(server, 0)
        assert not held.done()
        gate.opened.set()


def test_the_servers_own_deadline_is_a_504(start, gate):
    with start(request_seconds=0.2) as server:
        assert post(server, json={"instances": ["hold"]}).status == 504
        gate.opened.set()


def test_leaving_the_block_finishes_accepted_requests(start, gate, pool, occupy):
    server = start(batch_threads=1).__enter__()
    held = occupy(server)
    queued = [pool.submit(translate, url, "a") for url in (server.rest_url, server.grpc_url)]
    gate.wait_for_queue(server, 2)
    stopped = pool.submit(server.__exit__)

    def refuses(url):
        with Client(url, retries=0) as client:
            return pool.submit(client.run, "echo", {"text": []}).exception() is not None

    wait_until(lambda: refuses(server.rest_url) and refuses(server.grpc_url))
    assert not stopped.done()
    gate.opened.set()
    assert [reply.result() for reply in (held, *queued)] == [["old:HOLD"], ["old:A"], ["old:A"]]
    stopped.result(PATIENCE)
