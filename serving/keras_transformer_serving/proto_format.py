"""Tensors and signatures in the protocol buffers of TF Serving's gRPC API."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from tensorflow.core.framework import types_pb2
from tensorflow_serving.apis import get_model_metadata_pb2

from keras_transformer_serving.status import invalid
from keras_transformer_serving.tensors import NUMPY_TYPES, Tensors

_TYPE_NUMBERS = {dtype: types_pb2.DataType.Value(name) for name, dtype in NUMPY_TYPES.items()}
_VALUE_FIELDS = {
    types_pb2.DT_STRING: "string_val",
    types_pb2.DT_FLOAT: "float_val",
    types_pb2.DT_DOUBLE: "double_val",
    types_pb2.DT_BOOL: "bool_val",
    types_pb2.DT_INT64: "int64_val",
    types_pb2.DT_UINT32: "uint32_val",
    types_pb2.DT_UINT64: "uint64_val",
}


def as_json(message: Message) -> dict[str, Any]:
    """A message as TF Serving's REST API prints it."""
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def signature_map_as_json(metadata_reply: Any) -> dict[str, Any]:
    signature_map = get_model_metadata_pb2.SignatureDefMap()
    metadata_reply.metadata["signature_def"].Unpack(signature_map)
    return as_json(signature_map)


def element_count(proto: Any) -> int:
    """The size that a TensorProto claims, which can be far more than the values it holds."""
    return math.prod(abs(dim.size) for dim in proto.tensor_shape.dim)


def read_tensor(proto: Any, name: str) -> np.ndarray:
    try:
        if any(dim.size < 0 for dim in proto.tensor_shape.dim):
            raise ValueError("a dimension is negative")
        return tf.make_ndarray(proto)
    except (TypeError, ValueError, KeyError, OverflowError) as error:
        raise invalid(f"tensor parsing error: {name}: {error}") from None


def write_tensors(tensors: Tensors, protos: Any) -> None:
    """Fills a map of TensorProtos through the typed fields, where TF Serving's clients look.

    `tf.make_tensor_proto` would pack numbers into `tensor_content`.
    """
    for name, tensor in tensors.items():
        proto = protos[name]
        if tensor.dtype not in _TYPE_NUMBERS:
            proto.CopyFrom(tf.make_tensor_proto(tensor))
            continue
        proto.dtype = _TYPE_NUMBERS[tensor.dtype]
        for size in tensor.shape:
            proto.tensor_shape.dim.add(size=size)
        getattr(proto, _VALUE_FIELDS.get(proto.dtype, "int_val")).extend(tensor.ravel().tolist())
