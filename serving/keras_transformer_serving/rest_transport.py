"""The client's side of the REST API. It needs no TensorFlow."""

from pathlib import Path
from typing import Any

import numpy as np
import urllib3
from grpc import StatusCode

from keras_transformer_serving import json_format
from keras_transformer_serving.status import HTTP_STATUS, Refusal, timed_out
from keras_transformer_serving.tensors import Signature, Tensors, signatures_in

_STATUS_CODES = {
    **{status: code for code, status in reversed(HTTP_STATUS.items())},
    # What proxies say for "try again".
    429: StatusCode.UNAVAILABLE,
    502: StatusCode.UNAVAILABLE,
}
_KEPT_CONNECTIONS = 64


def _as_json_string(value: bytes) -> str | dict[str, str]:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return json_format.as_base64(value)


_each_as_json_string: Any = np.frompyfunc(_as_json_string, 1, 1)


def _foreign_reply() -> Refusal:
    return Refusal(StatusCode.UNKNOWN, "its reply does not follow TF Serving's REST API")


class RestTransport:
    def __init__(self, url: str, name: str, ca_file: str | Path | None) -> None:
        self._model_url = f"{url.rstrip('/')}/v1/models/{name}"
        self._pool = urllib3.PoolManager(
            maxsize=_KEPT_CONNECTIONS,
            retries=False,  # nor are redirects followed, so text goes only where it was sent
            headers={"Content-Type": "application/json"},
            ca_certs=str(ca_file) if ca_file else None,
        )

    def signatures(self, timeout: float) -> dict[str, Signature]:
        reply = self._request("GET", "/metadata", None, timeout)
        try:
            return signatures_in(reply["metadata"]["signature_def"])
        except (KeyError, TypeError, AttributeError):
            raise _foreign_reply() from None

    def predict(self, name: str, types: Signature, inputs: Tensors, timeout: float) -> Tensors:
        columns = {
            key: (_each_as_json_string(tensor) if tensor.dtype == object else tensor).tolist()
            for key, tensor in inputs.items()
        }
        body = json_format.dumps({"signature_name": name, "inputs": columns})
        outputs = self._request("POST", ":predict", body, timeout).get("outputs")
        named: Any = dict.fromkeys(types.outputs, outputs) if len(types.outputs) == 1 else outputs
        try:
            return {
                key: json_format.read_tensor(named[key], key, dtype)
                for key, dtype in types.outputs.items()
            }
        except (KeyError, TypeError, Refusal):
            raise _foreign_reply() from None

    def close(self) -> None:
        self._pool.clear()

    def _request(self, method: str, path: str, body: bytes | None, timeout: float) -> Any:
        try:
            response = self._pool.request(
                method, self._model_url + path, body=body, timeout=urllib3.Timeout(total=timeout)
            )
        except urllib3.exceptions.NewConnectionError as error:
            reason = getattr(error.__cause__, "strerror", None) or "cannot connect"
            raise Refusal(StatusCode.UNAVAILABLE, reason.lower()) from error
        except urllib3.exceptions.TimeoutError as error:
            raise timed_out() from error
        except urllib3.exceptions.SSLError as error:
            raise Refusal(StatusCode.UNAUTHENTICATED, f"TLS failed: {error}") from error
        except urllib3.exceptions.HTTPError as error:
            reason = "the connection broke, or the port is not a REST port"
            raise Refusal(StatusCode.UNAVAILABLE, reason) from error
        try:
            document = json_format.loads(response.data)
        except Refusal:
            document = {}
        if response.status == 200:
            return document
        if response.status == 404 and "error" not in document:
            raise _foreign_reply()
        raise Refusal(
            _STATUS_CODES.get(response.status, StatusCode.UNKNOWN),
            str(document.get("error", f"HTTP status {response.status}")),
            response.status,
        )
