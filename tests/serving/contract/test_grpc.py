from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import tensorflow as tf
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

DEADLINE = 120


@pytest.fixture(scope="module")
def predict(channel, name):
    stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)

    def call(spec=None, output_filter=(), **inputs):
        request = predict_pb2.PredictRequest(
            model_spec={"name": name, **(spec or {})},
            inputs={key: tf.make_tensor_proto(value) for key, value in inputs.items()},
            output_filter=output_filter,
        )
        return stub.Predict(request, timeout=DEADLINE)

    return call


def translations(reply):
    return list(reply.outputs["translation"].string_val)


def refusal(call, *arguments, **keywords):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **keywords)
    return caught.value.code(), caught.value.details()


def test_predict_fills_the_typed_fields_and_names_the_model(predict, name, lines):
    reply = predict(text=[*map(str.encode, lines), b"\xff"])
    assert (reply.model_spec.name, reply.model_spec.signature_name) == (name, "serving_default")
    assert reply.outputs["status"].string_val == [b"ok"] * len(lines) + [b"invalid_utf8"]
    assert len(reply.outputs["score"].float_val) == len(lines) + 1
    assert tf.make_ndarray(reply.outputs["score"]).shape == (len(lines) + 1,)
    again = predict({"version": reply.model_spec.version}, text=lines)
    assert translations(again) == translations(reply)[:-1]


def test_both_protocols_agree(predict, rest, lines):
    over_rest = rest.predict(inputs=lines)["outputs"]
    reply = predict(text=lines)
    assert [text.decode() for text in translations(reply)] == over_rest["translation"]
    assert list(reply.outputs["score"].float_val) == pytest.approx(over_rest["score"], abs=1e-4)


def test_numeric_inputs_and_an_output_filter(predict, lines):
    reply = predict(
        {"signature_name": "nbest"},
        output_filter=["scores", "count"],
        text=lines[:2],
        beam_size=[1, 3],
        length_penalty=[0.6, 1.0],
    )
    assert set(reply.outputs) == {"scores", "count"}
    assert tf.make_ndarray(reply.outputs["scores"]).shape == (2, 16)
    assert reply.outputs["count"].int_val[0] == 1


def test_concurrent_callers_get_their_own_replies(predict, lines):
    alone = [translations(predict(text=[line])) for line in lines]
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda line: translations(predict(text=[line])), lines * 16)
        assert list(replies) == alone * 16


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ({"spec": {"name": "absent"}}, StatusCode.NOT_FOUND, "Latest(absent)"),
        ({"spec": {"name": ""}}, StatusCode.INVALID_ARGUMENT, "no name"),
        ({"spec": {"version": {"value": 987654}}}, StatusCode.NOT_FOUND, "987654)"),
        ({"spec": {"version_label": "absent"}}, StatusCode.INVALID_ARGUMENT, "label: absent"),
        ({"spec": {"signature_name": "none"}}, StatusCode.FAILED_PRECONDITION, '"none" not found'),
        ({"spec": {"signature_name": "nbest"}}, StatusCode.INVALID_ARGUMENT, "beam_size"),
        ({"extra": [1]}, StatusCode.INVALID_ARGUMENT, "Sent extra: {extra}"),
        ({"text": [1.5]}, StatusCode.INVALID_ARGUMENT, ""),
        ({"text": "a"}, StatusCode.INVALID_ARGUMENT, "at least one dimension"),
        ({"text": [""] * 1025}, StatusCode.INVALID_ARGUMENT, "maximum input batch size"),
        ({"output_filter": ["none"]}, StatusCode.INVALID_ARGUMENT, "alias not found"),
        ({"output_filter": ["score", "score"]}, StatusCode.INVALID_ARGUMENT, "duplicate"),
    ],
)
def test_refusals(predict, arguments, code, words):
    given_code, message = refusal(predict, **{"text": ["a"], **arguments})
    assert given_code == code
    assert words in message


def test_status(channel, name, predict):
    get = model_service_pb2_grpc.ModelServiceStub(channel).GetModelStatus
    request = get_model_status_pb2.GetModelStatusRequest
    states = get(request(model_spec={"name": name}), DEADLINE).model_version_status
    available = [state.version for state in states if state.state == state.AVAILABLE]
    assert max(available) == predict(text=[""]).model_spec.version.value
    assert refusal(get, request(model_spec={"name": "absent"}), DEADLINE)[0] == StatusCode.NOT_FOUND
    assert refusal(get, request(), DEADLINE) == (StatusCode.INVALID_ARGUMENT, "Missing ModelSpec")


def test_metadata(channel, name):
    get = prediction_service_pb2_grpc.PredictionServiceStub(channel).GetModelMetadata
    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": name})
    assert refusal(get, request, DEADLINE)[0] == StatusCode.INVALID_ARGUMENT
    request.metadata_field.append("signature_def")
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert get(request, DEADLINE).metadata["signature_def"].Unpack(signatures)
    assert list(signatures.signature_def["serving_default"].inputs) == ["text"]


@pytest.mark.parametrize("service", ["", "ModelService", "PredictionService"])
def test_health(channel, service):
    request = health_pb2.HealthCheckRequest(service=service)
    reply = health_pb2_grpc.HealthStub(channel).Check(request, DEADLINE)
    assert reply.status == reply.SERVING
