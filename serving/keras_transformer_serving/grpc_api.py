"""TF Serving's gRPC services: PredictionService and ModelService."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from tensorflow.core.framework import types_pb2
from tensorflow_serving.apis import model_service_pb2_grpc, predict_pb2, prediction_service_pb2_grpc

from keras_transformer_serving.limits import Limits
from keras_transformer_serving.proto_format import element_count, read_tensor, write_tensors
from keras_transformer_serving.service import ModelSpec, Service
from keras_transformer_serving.status import Refusal, check_row_count, invalid, too_large
from keras_transformer_serving.tensors import DEFAULT_SIGNATURE, Tensors

_Method = Callable[[Any, Any, grpc.aio.ServicerContext], Awaitable[Any]]
_BYTES_PER_ELEMENT = 8


def _with_status(method: _Method) -> _Method:
    @functools.wraps(method)
    async def answer(self: Any, request: Any, context: grpc.aio.ServicerContext) -> Any:
        try:
            return await method(self, request, context)
        except Refusal as refusal:
            code, message = refusal.code, str(refusal)
        return await context.abort(code, message)

    return answer


def _spec(request: Any) -> ModelSpec:
    if not request.HasField("model_spec"):
        raise invalid("Missing ModelSpec")
    spec = request.model_spec
    return ModelSpec(
        spec.name,
        spec.version.value if spec.HasField("version") else None,
        spec.version_label if spec.HasField("version_label") else None,
    )


def _read_inputs(request: Any, definition: Any, limits: Limits) -> Tensors:
    protos = {**definition.defaults, **request.inputs}
    if protos.keys() != set(definition.inputs):
        extra = ",".join(sorted(protos.keys() - set(definition.inputs)))
        missing = ",".join(sorted(set(definition.inputs) - protos.keys()))
        raise invalid(
            f"The inputs do not match the signature. Sent extra: {{{extra}}}. "
            f"Missing but required: {{{missing}}}."
        )
    for name, proto in protos.items():
        if proto.dtype != (wanted := definition.inputs[name].dtype):
            raise invalid(f"Input '{name}' must have type {types_pb2.DataType.Name(wanted)}.")
        # A few bytes can describe a huge tensor, so its size is checked before it is built.
        if proto.tensor_shape.dim:
            check_row_count(proto.tensor_shape.dim[0].size, limits.request_rows)
        if element_count(proto) * _BYTES_PER_ELEMENT > limits.request_bytes:
            raise too_large(limits.request_bytes)
    return {name: read_tensor(proto, name) for name, proto in protos.items()}


def _chosen_outputs(request: Any, definition: Any) -> list[str]:
    chosen: list[str] = []
    for name in request.output_filter:
        if name not in definition.outputs:
            raise invalid(
                f"output tensor alias not found in signature: {name} "
                f"Outputs expected to be in the set {{{','.join(sorted(definition.outputs))}}}."
            )
        if name in chosen:
            raise invalid(f"duplicate output tensor alias: {name}")
        chosen.append(name)
    return chosen or list(definition.outputs)


class GrpcApi:
    def __init__(self, service: Service) -> None:
        self._service = service

    def add_to(self, server: grpc.aio.Server) -> None:
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(self, server)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(self, server)

    @_with_status
    async def Predict(self, request: Any, context: grpc.aio.ServicerContext) -> Any:
        service = self._service
        with service.counting("GRPC"):
            servable = service.find(_spec(request))
            signature = request.model_spec.signature_name or DEFAULT_SIGNATURE
            if signature not in servable.signatures:
                message = f'Serving signature key "{signature}" not found.'
                raise Refusal(grpc.StatusCode.FAILED_PRECONDITION, message)
            definition = servable.signatures[signature]
            inputs = _read_inputs(request, definition, service.limits)
            chosen = _chosen_outputs(request, definition)
            timeout = context.time_remaining()
            if timeout is None:
                timeout = service.limits.request_seconds
            outputs = await service.batcher.submit(servable, signature, inputs, timeout)

            reply = predict_pb2.PredictResponse()
            reply.model_spec.name = service.name
            reply.model_spec.version.value = servable.version
            reply.model_spec.signature_name = signature
            write_tensors({name: outputs[name] for name in chosen}, reply.outputs)
            return reply

    @_with_status
    async def GetModelMetadata(self, request: Any, context: grpc.aio.ServicerContext) -> Any:
        if set(request.metadata_field) != {"signature_def"}:
            raise invalid("metadata_field must name signature_def, the only field there is.")
        return self._service.metadata(_spec(request))

    @_with_status
    async def GetModelStatus(self, request: Any, context: grpc.aio.ServicerContext) -> Any:
        return self._service.status(_spec(request))

    @_with_status
    async def Classify(self, request: Any, context: grpc.aio.ServicerContext) -> Any:
        self._service.refuse_other_method(_spec(request))

    Regress = Classify

    @_with_status
    async def MultiInference(self, request: Any, context: grpc.aio.ServicerContext) -> Any:
        if not request.tasks:
            raise invalid("The request has no tasks.")
        self._service.refuse_other_method(_spec(request.tasks[0]))

    @_with_status
    async def HandleReloadConfigRequest(
        self, request: Any, context: grpc.aio.ServicerContext
    ) -> Any:
        # It would let any caller load a graph from any path.
        raise Refusal(grpc.StatusCode.UNIMPLEMENTED, "This server takes no model configuration.")
