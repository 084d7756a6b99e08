"""Transform: learns the vocabulary from the train split, and turns text into its ids."""

import functools
import json
from typing import Any

import pyarrow as pa
import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's ops on Beam's workers)
import tensorflow_transform as tft
from tensorflow_metadata.proto.v0.schema_pb2 import Schema
from tensorflow_transform.impl_helper import analyze_in_place, get_type_specs_from_feature_specs
from tensorflow_transform.tf_metadata.metadata_io import write_metadata
from tensorflow_transform.tf_metadata.schema_utils import schema_as_feature_spec
from tfx import components
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.types import BaseChannel
from tfx.utils import io_utils

from keras_transformer import storage
from keras_transformer.vocabulary import Vocabulary
from keras_transformer_pipeline import shards
from keras_transformer_pipeline.beam_jobs import Artifacts, BeamExecutor
from keras_transformer_pipeline.intake import open_attempt


def vocabulary_directory(transform_graph: str) -> str:
    return storage.join(transform_graph, "vocabulary")


def preprocessing_fn(
    inputs: dict[str, tf.Tensor], vocabulary: Vocabulary
) -> dict[str, tf.RaggedTensor]:
    tokenizer = tft.make_and_track_object(vocabulary.graph_tokenizer, "tokenizer")
    return {
        ids: tf.cast(tokenizer.tokenize(inputs[text]), tf.int64)
        for ids, text in ((shards.SOURCE_IDS, shards.SOURCE), (shards.TARGET_IDS, shards.TARGET))
    }


def write_graph(vocabulary: Vocabulary, schema: Schema, transform_graph: str) -> None:
    vocabulary.save(vocabulary_directory(transform_graph))
    raw_metadata = storage.join(transform_graph, tft.TFTransformOutput.RAW_METADATA_DIR)
    write_metadata(tft.DatasetMetadata(schema), raw_metadata)
    features = schema_as_feature_spec(schema).feature_spec
    analyze_in_place(
        functools.partial(preprocessing_fn, vocabulary=vocabulary),
        force_tf_compat_v1=False,
        feature_specs=features,
        type_specs=get_type_specs_from_feature_specs(features),
        transform_output_path=transform_graph,
    )


@functools.lru_cache(maxsize=1)
def _load(transform_graph: str) -> tft.TFTransformOutput:
    return tft.TFTransformOutput(transform_graph)


def apply_graph(text_shard: str, id_shard: str, transform_graph: str) -> None:
    def transformed(records: tf.Tensor) -> pa.RecordBatch:
        text = tf.io.parse_example(records, shards.TEXT_FEATURES)
        columns = {
            name: pa.LargeListArray.from_arrays(ids.row_splits.numpy(), ids.values.numpy())
            for name, ids in _load(transform_graph).transform_raw_features(text).items()
        }
        return pa.record_batch(columns)

    shards.write_shard(id_shard, map(transformed, shards.record_batches([text_shard])))


class Executor(BeamExecutor):
    """The stock one would hold the corpus in memory on a local runner, and lose its order."""

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        [examples], [schema] = inputs["examples"], inputs["schema"]
        [graph] = outputs["transform_graph"]
        attempt = open_attempt(json.loads(properties["custom_config"]))
        # The tokenizer's op needs its model when the graph is built, too early for an analyzer.
        train = shards.read_text(shards.split_directory(examples.uri, shards.TRAIN))
        expected = io_utils.SchemaReader().read(io_utils.get_only_uri_in_dir(schema.uri))
        write_graph(attempt.vocabulary(train), expected, graph.uri)
        [transformed] = outputs["transformed_examples"]
        splits = (shards.TRAIN, shards.VALID)
        self.convert_shards(examples.uri, transformed, splits, apply_graph, graph.uri)


class Transform(components.Transform):
    EXECUTOR_SPEC = BeamExecutorSpec(Executor)

    def __init__(self, examples: BaseChannel, schema: BaseChannel, attempt: str) -> None:
        super().__init__(
            examples=examples,
            schema=schema,
            preprocessing_fn=f"{__name__}.{preprocessing_fn.__name__}",
            disable_analyzer_cache=True,
            disable_statistics=True,
        )
        self.exec_properties["custom_config"] = attempt
