"""SchemaGen and ExampleValidator: what every example must hold, and the check that it does."""

from typing import Any

from tensorflow_metadata.proto.v0 import anomalies_pb2, schema_pb2
from tfx import components
from tfx.components.example_validator import executor, labels
from tfx.dsl.component.experimental.annotations import OutputArtifact
from tfx.dsl.component.experimental.decorators import component
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types.standard_artifacts import Schema

from keras_transformer import storage
from keras_transformer.errors import RunError
from keras_transformer_pipeline.shards import TEXT_FEATURES


@component  # type: ignore[call-overload]
def SchemaGen(schema: OutputArtifact[Schema]) -> None:  # type: ignore[type-arg]
    """States the schema. One inferred from the examples would agree with any fault in them."""
    expected = schema_pb2.Schema()
    for name in TEXT_FEATURES:
        always = {"min_fraction": 1.0, "min_count": 1}
        expected.feature.add(name=name, type=schema_pb2.BYTES, presence=always, shape={})
    path = storage.join(schema.uri, "schema.pbtxt")  # type: ignore[attr-defined]
    storage.write_bytes(path, str(expected).encode())


class Executor(executor.Executor):
    """Stops the run at an anomaly, which the stock executor only records."""

    def _Validate(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> anomalies_pb2.Anomalies:
        anomalies = super()._Validate(inputs, outputs)
        found = [f"{name}: {info.description}" for name, info in anomalies.anomaly_info.items()]
        if anomalies.HasField("dataset_anomaly_info"):
            found.append(anomalies.dataset_anomaly_info.description)
        if found:
            split = outputs[labels.SCHEMA_DIFF_PATH].rpartition("Split-")[2]
            raise RunError(f"The {split} examples do not fit the schema: {' '.join(sorted(found))}")
        return anomalies


class ExampleValidator(components.ExampleValidator):
    EXECUTOR_SPEC = ExecutorClassSpec(Executor)
