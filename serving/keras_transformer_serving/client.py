"""A client for the embedded server and for TF Serving, over REST or gRPC."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar
from urllib.parse import urlsplit

import numpy as np
from grpc import StatusCode

from keras_transformer.errors import RunError, UserError
from keras_transformer_serving.addresses import DEFAULT_NAME, check_name
from keras_transformer_serving.status import Refusal
from keras_transformer_serving.tensors import (
    NUMPY_TYPES,
    Signature,
    Tensors,
    join_rows,
    row_sizes,
    rows_that_fit,
    take_rows,
)

_Result = TypeVar("_Result")
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 5.0


class _Transport(Protocol):
    """One protocol. Its calls raise Refusal."""

    def signatures(self, timeout: float) -> dict[str, Signature]: ...

    def predict(self, name: str, types: Signature, inputs: Tensors, timeout: float) -> Tensors: ...

    def close(self) -> None: ...


def _connect(url: str, name: str, ca_file: str | Path | None) -> _Transport:
    mistake = UserError(
        f"The server address {url!r} must look like http://HOST:PORT or grpc://HOST:PORT, "
        "or with TLS https:// or grpcs://."
    )
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise mistake from None
    if parts.username is not None:
        raise UserError("A server address cannot hold a user name or password.")
    if not parts.hostname or parts.query or parts.fragment:
        raise mistake
    if ca_file is not None and parts.scheme not in ("https", "grpcs"):
        raise UserError(f"A certificate file needs an https:// or grpcs:// address, not {url}.")
    if ca_file is not None and not Path(ca_file).is_file():
        raise UserError(f"The certificate file {ca_file} does not exist.")
    if parts.scheme in ("http", "https"):
        from keras_transformer_serving.rest_transport import RestTransport

        return RestTransport(url, name, ca_file)
    if parts.scheme in ("grpc", "grpcs") and not parts.path.strip("/"):
        from keras_transformer_serving.grpc_transport import GrpcTransport

        return GrpcTransport(parts.netloc, name, parts.scheme == "grpcs", ca_file)
    raise mistake


def _as_bytes(value: str | bytes) -> bytes:
    if isinstance(value, bytes):
        return bytes(value)
    # A lone surrogate becomes invalid UTF-8, which the model refuses for that row alone.
    return str.encode(value, errors="surrogatepass")


def _as_tensor(values: Sequence[Any] | np.ndarray, name: str, dtype: str) -> np.ndarray:
    mistake = UserError(f"The input {name!r} must be a sequence of {dtype} values, one per row.")
    try:
        if dtype == "DT_STRING":
            nested = np.array(values, dtype=object)
            strings = [_as_bytes(value) for value in nested.ravel()]
            tensor = np.array(strings, dtype=object).reshape(nested.shape)
        else:
            given = np.asarray(values)
            if given.size and not np.can_cast(given.dtype, NUMPY_TYPES[dtype], "same_kind"):
                raise mistake
            tensor = np.array(given.tolist(), dtype=NUMPY_TYPES[dtype])  # refuses an overflow
    except (TypeError, ValueError, KeyError, OverflowError):
        raise mistake from None
    if tensor.ndim == 0:
        raise mistake
    return tensor


class Client:
    """Calls a served model. One client may be shared by many threads.

    Args:
        url: `http://host:port` or `grpc://host:port`; with TLS, `https://` or `grpcs://`.
        name: the model's name on the server.
        timeout: seconds allowed for each chunk, retries included.
        retries: further tries of a chunk when the server is unreachable or overloaded.
        chunk_rows, chunk_bytes: the most to send in one request; a longer row goes alone.
        ca_file: PEM certificates to trust in place of the usual ones.

    Example:
        with Client("http://127.0.0.1:8501") as client:
            client.translate(["A dog runs."])
    """

    def __init__(
        self,
        url: str,
        name: str = DEFAULT_NAME,
        *,
        timeout: float = 120.0,
        retries: int = 6,
        chunk_rows: int = 64,
        chunk_bytes: int = 32 * 1024,
        ca_file: str | Path | None = None,
    ) -> None:
        check_name(name)
        if not timeout > 0 or retries < 0 or chunk_rows < 1 or chunk_bytes < 1:
            raise UserError(
                "timeout, chunk_rows and chunk_bytes must be positive, and retries at least 0."
            )
        self.url = url
        self.name = name
        self._timeout = timeout
        self._retries = retries
        self._chunk_rows = chunk_rows
        self._chunk_bytes = chunk_bytes
        self._transport = _connect(url, name, ca_file)
        self._signatures: dict[str, Signature] = {}

    def translate(self, lines: Sequence[str]) -> list[str]:
        """One translation per line. `Translator(client)` has options, n-best lists and scores."""
        from keras_transformer.translator import Translator

        return Translator(self).translate(lines)

    def run(self, signature: str, inputs: Mapping[str, Sequence[Any] | np.ndarray]) -> Tensors:
        """Feeds a signature by input name. Strings go in as str or bytes and come back as bytes."""
        types = self._signature(signature)
        if inputs.keys() != types.inputs.keys():
            raise UserError(
                f"The signature {signature!r} takes {', '.join(sorted(types.inputs))}, "
                f"not {', '.join(sorted(inputs)) or 'nothing'}."
            )
        tensors = {name: _as_tensor(inputs[name], name, types.inputs[name]) for name in inputs}
        if len({len(tensor) for tensor in tensors.values()}) > 1:
            raise UserError(f"The inputs of {signature!r} must have the same number of rows.")
        sizes = row_sizes(tensors)
        if not sizes:
            return {name: np.empty(0, NUMPY_TYPES[dtype]) for name, dtype in types.outputs.items()}
        parts, start = [], 0
        while start < len(sizes):
            stop = start + max(1, rows_that_fit(sizes, start, self._chunk_rows, self._chunk_bytes))
            chunk = take_rows(tensors, start, stop)
            parts.append(self._call(self._transport.predict, signature, types, chunk))
            if any(tensor.shape[:1] != (stop - start,) for tensor in parts[-1].values()):
                raise RunError(f"The server at {self.url} did not answer with one row per row.")
            start = stop
        return join_rows(parts)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _signature(self, name: str) -> Signature:
        if name not in self._signatures:
            self._signatures = self._call(self._transport.signatures)
        if name not in self._signatures:
            raise UserError(f"The model {self.name!r} at {self.url} has no signature {name!r}.")
        return self._signatures[name]

    def _call(self, method: Callable[..., _Result], *arguments: Any) -> _Result:
        """Calls with what is left of the deadline, pausing longer after each refusal."""
        deadline = time.monotonic() + self._timeout
        pause, retries = _FIRST_PAUSE_SECONDS, self._retries
        while True:
            try:
                return method(*arguments, max(deadline - time.monotonic(), 0.001))
            except Refusal as refusal:
                transient = refusal.code is StatusCode.UNAVAILABLE
                if not transient or retries == 0 or time.monotonic() + pause >= deadline:
                    raise self._explain(refusal) from refusal
            # The jitter keeps clients that were refused together from returning together.
            time.sleep(random.uniform(pause / 2, pause))
            pause, retries = min(2 * pause, _LONGEST_PAUSE_SECONDS), retries - 1

    def _explain(self, refusal: Refusal) -> Exception:
        server = f"The server at {self.url}"
        reason = " ".join(str(refusal).split()).rstrip(".")
        if refusal.code is StatusCode.NOT_FOUND:
            return UserError(f"{server} has no model named {self.name!r}.")
        if refusal.code is StatusCode.DEADLINE_EXCEEDED:
            return RunError(f"{server} did not answer in time (the limit is {self._timeout:g} s).")
        if refusal.code is StatusCode.UNAVAILABLE:
            return RunError(f"{server} is unavailable: {reason}.")
        if refusal.http_status < 500:
            return UserError(f"{server} refused the request: {reason}.")
        return RunError(f"{server} failed: {reason}.")
