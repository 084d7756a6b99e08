"""One loaded and warmed-up version of a model."""

import textwrap

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow.core.framework import types_pb2
from tensorflow.python.util import deprecation
from tensorflow_serving.apis import prediction_log_pb2

from keras_transformer import storage
from keras_transformer.errors import UserError
from keras_transformer.session import ModelSession
from keras_transformer_serving.proto_format import read_tensor
from keras_transformer_serving.status import Refusal, invalid
from keras_transformer_serving.tensors import DEFAULT_SIGNATURE, Tensors

WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
_MOST_WARM_UP_RECORDS = 1000
_STATUS_CODES = {code.value[0]: code for code in StatusCode}


class Servable:
    """Loads the SavedModel at `path` and replays its warm-up requests, or raises UserError."""

    def __init__(self, path: str, version: int) -> None:
        self.version = version
        self._session = ModelSession(path)
        self.signatures = self._session.signatures
        self.input_types = {
            signature: {
                name: types_pb2.DataType.Name(tensor.dtype)
                for name, tensor in definition.inputs.items()
            }
            for signature, definition in self.signatures.items()
        }
        self._input_shapes = {
            signature: {
                name: [dim.size for dim in tensor.tensor_shape.dim]
                for name, tensor in definition.inputs.items()
                if not tensor.tensor_shape.unknown_rank
            }
            for signature, definition in self.signatures.items()
        }
        try:
            self._warm_up(storage.join(path, WARM_UP_FILE))
        except Exception as error:
            self.close()
            reason = textwrap.shorten(str(error), 200).rstrip(".")
            raise UserError(f"The model {path} failed its warm-up requests: {reason}.") from error

    def _warm_up(self, path: str) -> None:
        if not storage.exists(path):
            return
        with deprecation.silence():
            records = tf.compat.v1.io.tf_record_iterator(path)
        for count, record in enumerate(records, start=1):
            if count > _MOST_WARM_UP_RECORDS:
                raise ValueError(f"there are more than {_MOST_WARM_UP_RECORDS}")
            log = prediction_log_pb2.PredictionLog.FromString(record)
            if not log.HasField("predict_log"):
                raise ValueError("one is not a Predict request")
            request = log.predict_log.request
            self.run(
                request.model_spec.signature_name or DEFAULT_SIGNATURE,
                {name: read_tensor(proto, name) for name, proto in request.inputs.items()},
            )

    def count_rows(self, signature: str, inputs: Tensors) -> int:
        """Checks that the inputs can share a batch with other callers' and counts their rows."""
        if not inputs or any(tensor.ndim == 0 for tensor in inputs.values()):
            raise invalid("Batching session Run() input tensors must have at least one dimension")
        counts = {len(tensor) for tensor in inputs.values()}
        if len(counts) > 1:
            raise invalid("Batching session Run() input tensors must have equal 0th-dimension size")
        for name, wanted in self._input_shapes[signature].items():
            shape = inputs[name].shape
            if len(shape) != len(wanted) or any(
                size not in (-1, given) for size, given in zip(wanted[1:], shape[1:], strict=True)
            ):
                raise invalid(f"Input '{name}' has shape {list(shape)}, but must have {wanted}.")
        return counts.pop()

    def run(self, signature: str, inputs: Tensors, timeout: float | None = None) -> Tensors:
        """Fetches every output: any other choice would have the session optimise a new graph."""
        try:
            outputs = self._session.run(signature, inputs, timeout=timeout)
        except tf.errors.OpError as error:
            raise Refusal(_STATUS_CODES[error.error_code], error.message) from None
        return {name: np.asarray(value) for name, value in outputs.items()}

    def close(self) -> None:
        self._session.close()
