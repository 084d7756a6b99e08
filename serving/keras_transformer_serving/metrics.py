"""Prometheus metrics under TF Serving's names, so one dashboard fits both servers.

No label takes its value from a request.
"""

from collections.abc import Callable

from grpc import StatusCode
from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest

PATH = "/monitoring/prometheus/metrics"
_MICROSECOND_BUCKETS = [1000 * 2**power for power in range(18)]


class Metrics:
    def __init__(self, model_name: str) -> None:
        self._model_name = model_name
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        # A Counter would get `_total` added to its name.
        self._request_count = Gauge(
            ":tensorflow:serving:request_count",
            "Predict requests so far.",
            ["model_name", "status"],
            registry=registry,
        )
        self._request_latency = Histogram(
            ":tensorflow:serving:request_latency",
            "Microseconds from request to reply.",
            ["model_name", "API", "entrypoint"],
            buckets=_MICROSECOND_BUCKETS,
            registry=registry,
        )
        self._runtime_latency = Histogram(
            ":tensorflow:serving:runtime_latency",
            "Microseconds in the model, per batch.",
            ["model_name", "API", "runtime"],
            buckets=_MICROSECOND_BUCKETS,
            registry=registry,
        ).labels(model_name, "Predict", "TF1")
        self._batch_rows = Histogram(
            "keras_transformer_batch_rows",
            "Rows per batch.",
            buckets=[2**power for power in range(9)],
            registry=registry,
        )

    def watch(self, name: str, description: str, read: Callable[[], float]) -> None:
        Gauge(f"keras_transformer_{name}", description, registry=self._registry).set_function(read)

    def record_request(self, entrypoint: str, code: StatusCode, seconds: float) -> None:
        self._request_count.labels(self._model_name, code.name).inc()
        if code is StatusCode.OK:
            latency = self._request_latency.labels(self._model_name, "Predict", entrypoint)
            latency.observe(seconds * 1e6)

    def record_batch(self, rows: int, seconds: float) -> None:
        self._batch_rows.observe(rows)
        self._runtime_latency.observe(seconds * 1e6)

    def as_text(self) -> bytes:
        return generate_latest(self._registry)
