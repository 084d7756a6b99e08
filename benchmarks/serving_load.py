"""What the serving benchmarks share: a `serve` process, and light clients to load it with."""

import contextlib
import re
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import aiohttp
import grpc
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from keras_transformer_serving.status import HTTP_STATUS

PROTOCOLS = ("rest", "grpc")
_DEADLINE_SECONDS = 120


class Reply(NamedTuple):
    status: int  # as in HTTP, for both protocols
    translations: list[str]


Ask = Callable[[list[str]], Awaitable[Reply]]


class Served(NamedTuple):
    pid: int
    rest_url: str
    grpc_address: str

    @property
    def model_url(self) -> str:
        return f"{self.rest_url}/v1/models/translator"


def read_lines(path: Path, most: int) -> list[str]:
    """The first distinct lines of a file that are not blank."""
    with path.open(encoding="utf-8") as file:
        return list(dict.fromkeys(filter(None, map(str.strip, file))))[:most]


@contextlib.contextmanager
def serve(model: Path) -> Iterator[Served]:
    """Runs the `serve` command on free loopback ports."""
    command = ["keras_transformer", "serve", str(model), "--rest-port", "0", "--grpc-port", "0"]
    with subprocess.Popen(
        [sys.executable, "-m", *command], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stderr
            banner = ""
            for line in process.stderr:
                banner += line
                if found := re.search(r"(http://\S+).*grpc://(\S+)", banner, re.DOTALL):
                    yield Served(process.pid, found[1], found[2])
                    return
            sys.exit(banner)
        finally:
            process.terminate()


@contextlib.asynccontextmanager
async def connect(served: Served, protocol: str) -> AsyncIterator[Ask]:
    """One client with a connection of its own. It never retries."""
    async with (_rest if protocol == "rest" else _grpc)(served) as ask:
        yield ask


@contextlib.asynccontextmanager
async def _rest(served: Served) -> AsyncIterator[Ask]:
    async def ask(lines: list[str]) -> Reply:
        async with session.post(f"{served.model_url}:predict", json={"inputs": lines}) as response:
            reply = await response.json()
        return Reply(response.status, reply["outputs"]["translation"] if response.ok else [])

    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_DEADLINE_SECONDS)) as session:
        yield ask


@contextlib.asynccontextmanager
async def _grpc(served: Served) -> AsyncIterator[Ask]:
    async def ask(lines: list[str]) -> Reply:
        request = predict_pb2.PredictRequest(model_spec={"name": "translator"})
        text = request.inputs["text"]
        text.dtype = "DT_STRING"
        text.tensor_shape.dim.add(size=len(lines))
        text.string_val.extend(line.encode() for line in lines)
        try:
            reply = await stub.Predict(request, timeout=_DEADLINE_SECONDS)
        except grpc.aio.AioRpcError as error:
            return Reply(HTTP_STATUS[error.code()], [])
        return Reply(200, [text.decode() for text in reply.outputs["translation"].string_val])

    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    async with grpc.aio.insecure_channel(served.grpc_address, options) as channel:
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        yield ask
