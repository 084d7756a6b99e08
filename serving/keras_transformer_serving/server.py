"""The embedded server: both protocols on one event loop, in a thread of this process."""

import asyncio
import contextlib
import ipaddress
import math
import socket
from collections.abc import AsyncIterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Self

import grpc
import uvicorn
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from keras_transformer.storage import Location
from keras_transformer_serving import addresses
from keras_transformer_serving.grpc_api import GrpcApi
from keras_transformer_serving.http_protocol import BoundedHeadersProtocol
from keras_transformer_serving.limits import Limits
from keras_transformer_serving.rest_api import RestApi
from keras_transformer_serving.service import Service
from keras_transformer_serving.versions import Versions

_HEALTH_NAMES = ("", "ModelService", "PredictionService")
_MOST_GRPC_CALLS = 16_384
# Longer than the idle time of common load balancers, which should be the side that closes.
_KEEP_ALIVE_SECONDS = 75


class Server:
    """Serves a model for the length of a `with` block, and drains on leaving it.

    Args:
        model: a run's directory, a base path of numbered versions, or one SavedModel.
        rest_port, grpc_port: 0 picks a free port.

    Example:
        with Server("out") as server, Client(server.grpc_url) as client:
            client.translate(["A dog runs."])
    """

    rest_url: str
    grpc_address: str

    def __init__(
        self,
        model: Location,
        name: str = addresses.DEFAULT_NAME,
        host: str = addresses.LOOPBACK,
        rest_port: int = 0,
        grpc_port: int = 0,
        limits: Limits | None = None,
    ) -> None:
        addresses.check_name(name)
        self.name = name
        self._model = model
        self._host = host
        self._rest_port = rest_port
        self._grpc_port = grpc_port
        self._limits = limits or Limits()

    @property
    def grpc_url(self) -> str:
        return f"grpc://{self.grpc_address}"

    @property
    def version(self) -> int:
        """The version in service."""
        return self._service.versions.live.version

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            versions = Versions(self._model)
            stack.callback(lambda: versions.live.close())
            self._service = Service(self.name, versions, self._limits)
            listener = stack.enter_context(addresses.listen(self._host, self._rest_port, "REST"))
            ready: Future[None] = Future()
            stop: Future[None] = Future()
            thread = stack.enter_context(ThreadPoolExecutor(1, "server"))
            serving = thread.submit(self._run_loop, listener, ready, stop)
            stack.callback(serving.result)
            stack.callback(stop.set_result, None)
            wait([ready, serving], return_when=FIRST_COMPLETED)
            if not ready.done():
                serving.result()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _run_loop(self, listener: socket.socket, ready: Future[None], stop: Future[None]) -> None:
        config = uvicorn.Config(
            RestApi(self._service),
            interface="asgi3",
            http=BoundedHeadersProtocol,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=math.ceil(self._limits.request_seconds),
        )
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(self._serve(uvicorn.Server(config), listener, ready, stop))

    async def _serve(
        self, rest: uvicorn.Server, listener: socket.socket, ready: Future[None], stop: Future[None]
    ) -> None:
        service = self._service
        host, port = listener.getsockname()[:2]
        self.rest_url = f"http://{addresses.host_and_port(_reachable(host), port)}"
        async with self._serving_grpc(host):
            answering = asyncio.create_task(rest.serve([listener]))
            following = asyncio.create_task(
                service.versions.follow(self._limits.poll_seconds, service.batcher.uses)
            )
            ready.set_result(None)
            await asyncio.wrap_future(stop)
            following.cancel()
            rest.should_exit = True
        await answering
        await service.batcher.close()

    @contextlib.asynccontextmanager
    async def _serving_grpc(self, host: str) -> AsyncIterator[None]:
        server = grpc.aio.server(
            options=[
                # Or a second server could bind this port and silently take half of the calls.
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", self._limits.request_bytes),
                # By default gRPC cancels some calls of a burst of 1,000, which the queue can hold.
                ("grpc.server.max_pending_requests", _MOST_GRPC_CALLS),
                ("grpc.server.max_pending_requests_hard_limit", _MOST_GRPC_CALLS),
            ],
            maximum_concurrent_rpcs=_MOST_GRPC_CALLS,
        )
        GrpcApi(self._service).add_to(server)
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        for name in _HEALTH_NAMES:
            await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
        try:
            port = server.add_insecure_port(addresses.host_and_port(host, self._grpc_port))
        except RuntimeError as error:
            raise addresses.port_in_use(self._grpc_port, "gRPC") from error
        self.grpc_address = addresses.host_and_port(_reachable(host), port)
        await server.start()
        try:
            yield
        finally:
            await checks.enter_graceful_shutdown()
            await server.stop(self._limits.request_seconds)


def _reachable(host: str) -> str:
    """An address to connect to, given the one that is listened on."""
    if not ipaddress.ip_address(host).is_unspecified:
        return host
    return "::1" if ":" in host else addresses.LOOPBACK
