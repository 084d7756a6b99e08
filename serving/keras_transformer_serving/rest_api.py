"""TF Serving's REST API, the metrics and the page, as an ASGI application."""

import asyncio
import gzip
import io
import re
import zlib
from typing import Any

from grpc import StatusCode
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from keras_transformer_serving import json_format, metrics, page
from keras_transformer_serving.proto_format import as_json, signature_map_as_json
from keras_transformer_serving.service import ModelSpec, Service
from keras_transformer_serving.status import Refusal, invalid, overloaded, timed_out, too_large
from keras_transformer_serving.tensors import DEFAULT_SIGNATURE

_MODEL_ROUTE = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>|/metadata|:predict|:classify|:regress)",
    re.IGNORECASE,
)


def _json(document: Any, status: int = 200) -> Response:
    return Response(json_format.dumps(document), status, media_type="application/json")


def _caller_left() -> Refusal:
    return Refusal(StatusCode.CANCELLED, "The caller closed the connection.")


def _inflate(body: bytes, limit: int) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise invalid("The body is not valid gzip, although Content-Encoding says so.") from None
    if len(inflated) > limit:
        raise too_large(limit)
    return inflated


class RestApi:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._page = page.responses(service.name)
        self._uploading_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._route(Request(scope, receive))
        except Refusal as refusal:
            response = _json({"error": str(refusal)}, refusal.http_status)
        await response(scope, receive, send)

    async def _route(self, request: Request) -> Response:
        path, method = request.scope["path"], request.method
        if not path.lower().startswith("/v1/"):
            if method in ("GET", "HEAD") and path in self._page:
                return self._page[path]
            if method == "GET" and path == metrics.PATH:
                return Response(self._service.metrics.as_text(), media_type=CONTENT_TYPE_LATEST)
            return PlainTextResponse("Not Found", 404)

        if query := request.scope["query_string"]:
            path += f"?{query.decode('latin-1')}"
        if not query and (route := _MODEL_ROUTE.fullmatch(path)):
            version = int(route["version"]) if route["version"] else None
            spec = ModelSpec(route["name"], version, route["label"])
            match method, route["action"].lower():
                case "POST", ":predict":
                    with self._service.counting("REST"):
                        return await self._predict(spec, request)
                case "POST", ":classify" | ":regress":
                    self._service.refuse_other_method(spec)
                case "GET", "":
                    return _json(as_json(self._service.status(spec)))
                case "GET", "/metadata":
                    reply = self._service.metadata(spec)
                    metadata = {"signature_def": signature_map_as_json(reply)}
                    return _json({"model_spec": as_json(reply.model_spec), "metadata": metadata})
        raise invalid(f"Malformed request: {method} {path}")

    async def _read_body(self, request: Request) -> bytes:
        limits = self._service.limits
        if int(request.headers.get("content-length", 0)) > limits.request_bytes:
            raise too_large(limits.request_bytes)
        body = bytearray()
        try:
            async with asyncio.timeout(limits.request_seconds):
                async for chunk in request.stream():
                    body += chunk
                    self._uploading_bytes += len(chunk)
                    if len(body) > limits.request_bytes:
                        raise too_large(limits.request_bytes)
                    if self._uploading_bytes > limits.upload_bytes:
                        raise overloaded()
        except TimeoutError:
            raise timed_out() from None
        except ClientDisconnect:
            raise _caller_left() from None
        finally:
            self._uploading_bytes -= len(body)
        if request.headers.get("content-encoding", "").lower() == "gzip":
            return _inflate(bytes(body), limits.request_bytes)
        return bytes(body)

    def _submit(self, spec: ModelSpec, body: bytes) -> tuple[asyncio.Future, bool]:
        """Returns the reply to come, and whether it is wanted by row."""
        limits = self._service.limits
        document = json_format.loads(body)
        signature = document.get("signature_name", "")
        if not isinstance(signature, str):
            raise invalid("'signature_name' key must be a string value.")
        signature = signature or DEFAULT_SIGNATURE
        servable = self._service.find(spec)
        if signature not in servable.signatures:
            raise invalid(f'Serving signature name: "{signature}" not found in signature def')
        types = servable.input_types[signature]
        inputs = json_format.read_inputs(document, types, limits.request_rows)
        reply = self._service.batcher.submit(servable, signature, inputs, limits.request_seconds)
        return reply, "instances" in document

    async def _predict(self, spec: ModelSpec, request: Request) -> Response:
        reply, by_row = self._submit(spec, await self._read_body(request))

        def abandon(_: asyncio.Future) -> None:
            if not reply.done():
                reply.set_exception(_caller_left())

        # With the body read, the only message left to receive is that the caller has gone.
        disconnect = asyncio.ensure_future(request.receive())
        disconnect.add_done_callback(abandon)
        try:
            return _json(json_format.write_outputs(await reply, by_row))
        finally:
            disconnect.cancel()
