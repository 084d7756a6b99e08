"""The client's side of the gRPC API. TF Serving's protos bring TensorFlow with them."""

from pathlib import Path
from typing import Any

import grpc
from tensorflow_serving.apis import get_model_metadata_pb2, predict_pb2, prediction_service_pb2_grpc

from keras_transformer_serving.limits import Limits
from keras_transformer_serving.proto_format import read_tensor, signature_map_as_json, write_tensors
from keras_transformer_serving.status import Refusal
from keras_transformer_serving.tensors import Signature, Tensors, signatures_in

_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", 2 * Limits.reply_bytes),
    ("grpc.enable_http_proxy", 0),  # as over REST, text goes only where it was sent
    # The channel must reconnect as often as the client retries.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]


def _call(method: Any, request: Any, timeout: float) -> Any:
    try:
        return method(request, timeout=timeout)
    except grpc.RpcError as error:
        raise Refusal(error.code(), error.details() or error.code().name) from error


class GrpcTransport:
    def __init__(self, address: str, name: str, tls: bool, ca_file: str | Path | None) -> None:
        self._name = name
        target = f"dns:///{address}"
        if tls:
            trusted = grpc.ssl_channel_credentials(Path(ca_file).read_bytes() if ca_file else None)
            self._channel = grpc.secure_channel(target, trusted, _CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(target, _CHANNEL_OPTIONS)
        self._stub = prediction_service_pb2_grpc.PredictionServiceStub(self._channel)

    def signatures(self, timeout: float) -> dict[str, Signature]:
        request = get_model_metadata_pb2.GetModelMetadataRequest(
            model_spec={"name": self._name}, metadata_field=["signature_def"]
        )
        reply = _call(self._stub.GetModelMetadata, request, timeout)
        return signatures_in(signature_map_as_json(reply))

    def predict(self, name: str, types: Signature, inputs: Tensors, timeout: float) -> Tensors:
        request = predict_pb2.PredictRequest(
            model_spec={"name": self._name, "signature_name": name}
        )
        write_tensors(inputs, request.inputs)
        reply = _call(self._stub.Predict, request, timeout)
        return {key: read_tensor(proto, key) for key, proto in reply.outputs.items()}

    def close(self) -> None:
        self._channel.close()
