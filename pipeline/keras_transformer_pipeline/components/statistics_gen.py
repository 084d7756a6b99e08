"""StatisticsGen: TensorFlow Data Validation's statistics of every split."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa
import tensorflow_data_validation as tfdv
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList
from tfx import components
from tfx.components.statistics_gen.executor import DEFAULT_FILE_NAME
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.types import artifact_utils
from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

from keras_transformer import storage
from keras_transformer_pipeline.beam_jobs import Artifacts, BeamExecutor
from keras_transformer_pipeline.shards import record_batches, shard_paths, split_directory


def read_rows(shard: str) -> Iterator[pa.RecordBatch]:
    decoder = ExamplesToRecordBatchDecoder()
    for records in record_batches([shard]):
        yield decoder.DecodeBatch(records.numpy().tolist())


def write_statistics(statistics: DatasetFeatureStatisticsList, path: str) -> None:
    storage.write_bytes(path, statistics.SerializeToString())


class Executor(BeamExecutor):
    """Differs from the stock one in using TensorFlow's file layer instead of Beam's."""

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        [examples], [statistics] = inputs["examples"], outputs["statistics"]
        statistics.split_names = examples.split_names
        # Exact counts of the most frequent values would keep every sentence in memory.
        options = tfdv.StatsOptions(use_sketch_based_topk_uniques=True)
        with self._make_beam_pipeline() as pipeline:
            for split in artifact_utils.decode_split_names(examples.split_names):
                shards = shard_paths(split_directory(examples.uri, split))
                path = storage.join(split_directory(statistics.uri, split), DEFAULT_FILE_NAME)
                (
                    pipeline
                    | f"List[{split}]" >> beam.Create(shards)
                    | f"Read[{split}]" >> beam.FlatMap(read_rows)
                    | f"Count[{split}]" >> tfdv.GenerateStatistics(options)
                    | f"Write[{split}]" >> beam.Map(write_statistics, path)
                )


class StatisticsGen(components.StatisticsGen):
    EXECUTOR_SPEC = BeamExecutorSpec(Executor)
