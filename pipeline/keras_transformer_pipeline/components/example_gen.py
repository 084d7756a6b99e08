"""ExampleGen: the cleaned corpora as tf.Examples, in the splits train, eval and gate."""

# ruff: noqa: RUF012  (TFX wants a spec's fields as plain class attributes)

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.types import Channel, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ComponentSpec, ExecutionParameter

from keras_transformer import storage
from keras_transformer_pipeline.beam_jobs import Artifacts, BeamExecutor
from keras_transformer_pipeline.shards import GATE, TRAIN, VALID, write_shard


def text_as_examples(parquet: str, shard: str) -> None:
    table = pyarrow.parquet.ParquetFile(pa.BufferReader(storage.read_bytes(parquet)))
    write_shard(shard, map(_one_value_a_row, table.iter_batches()))


def _one_value_a_row(batch: pa.RecordBatch) -> pa.RecordBatch:
    bounds = np.arange(len(batch) + 1)
    columns = [
        pa.LargeListArray.from_arrays(bounds, column.cast(pa.large_binary()))
        for column in batch.columns
    ]
    return pa.record_batch(columns, names=batch.schema.names)


class Executor(BeamExecutor):
    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        [examples] = outputs["examples"]
        splits = (TRAIN, VALID, GATE)
        self.convert_shards(properties["prepared"], examples, splits, text_as_examples)


class Spec(ComponentSpec):
    PARAMETERS = {"prepared": ExecutionParameter(type=str)}
    INPUTS = {}
    OUTPUTS = {"examples": ChannelParameter(type=standard_artifacts.Examples)}


class ExampleGen(BaseBeamComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = BeamExecutorSpec(Executor)

    def __init__(self, prepared: str) -> None:
        examples = Channel(type=standard_artifacts.Examples)
        super().__init__(Spec(prepared=prepared, examples=examples))
