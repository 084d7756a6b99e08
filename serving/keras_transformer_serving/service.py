"""What REST and gRPC have in common: finding the model, its status and metadata, and counting."""

import contextlib
import time
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

from grpc import StatusCode
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2

from keras_transformer.console import say
from keras_transformer_serving.batching import Batcher
from keras_transformer_serving.limits import Limits
from keras_transformer_serving.metrics import Metrics
from keras_transformer_serving.servable import Servable
from keras_transformer_serving.status import Refusal, invalid
from keras_transformer_serving.versions import Versions


class ModelSpec(NamedTuple):
    """The model that a request names."""

    name: str
    version: int | None = None
    label: str | None = None


class Service:
    def __init__(self, name: str, versions: Versions, limits: Limits) -> None:
        self.name = name
        self.versions = versions
        self.limits = limits
        self.metrics = Metrics(name)
        self.batcher = Batcher(limits, self.metrics.record_batch)
        self.metrics.watch("queued_rows", "Rows waiting.", lambda: self.batcher.queued_rows)
        self.metrics.watch("version", "The version in service.", lambda: versions.live.version)

    def find(self, spec: ModelSpec) -> Servable:
        """The version to use. Submit to it before the next `await`, or it may be unloaded."""
        if not spec.name:
            raise invalid("ModelSpec has no name specified.")
        if spec.label is not None:
            raise invalid(f"Unrecognized servable version label: {spec.label}")
        live = self.versions.live
        if spec.name == self.name and spec.version in (None, live.version):
            return live
        wanted = f"Specific({spec.name}, {spec.version})"
        if spec.version is None:
            wanted = f"Latest({spec.name})"
        raise Refusal(StatusCode.NOT_FOUND, f"Servable not found for request: {wanted}")

    def status(self, spec: ModelSpec) -> Any:
        states = [
            state
            for state in self.versions.states()
            if spec.name == self.name and spec.version in (None, state.version)
        ]
        if not states:
            which = "any versions" if spec.version is None else f"version {spec.version}"
            raise Refusal(StatusCode.NOT_FOUND, f"Could not find {which} of model {spec.name}")
        return get_model_status_pb2.GetModelStatusResponse(model_version_status=states)

    def metadata(self, spec: ModelSpec) -> Any:
        servable = self.find(spec)
        reply = get_model_metadata_pb2.GetModelMetadataResponse()
        reply.model_spec.name = self.name
        reply.model_spec.version.value = servable.version
        signature_map = get_model_metadata_pb2.SignatureDefMap(signature_def=servable.signatures)
        reply.metadata["signature_def"].Pack(signature_map)
        return reply

    def refuse_other_method(self, spec: ModelSpec) -> NoReturn:
        """Classify and Regress, for which a translation model has no signature."""
        self.find(spec)
        raise invalid("This model has no signature to classify or regress with; use Predict.")

    @contextlib.contextmanager
    def counting(self, entrypoint: str) -> Iterator[None]:
        """Counts one Predict request, and lets no failure out but as a Refusal."""
        began, code = time.monotonic(), StatusCode.CANCELLED
        try:
            yield
            code = StatusCode.OK
        except Refusal as refusal:
            code = refusal.code
            raise
        except Exception as error:
            code = StatusCode.INTERNAL
            # The place but not the message, which may quote the caller's text.
            place = traceback.extract_tb(error.__traceback__)[-1]
            say(f"A request failed with {type(error).__name__} at {place.filename}:{place.lineno}.")
            raise Refusal(code, f"The server failed with {type(error).__name__}.") from None
        finally:
            self.metrics.record_request(entrypoint, code, time.monotonic() - began)
