"""Transform: learns the vocabulary from the train split, and turns text into its ids."""

import functools
import json
from typing import Any

import pyarrow as pa
import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's ops on Beam's workers)
import tensorflow_transform as tft
from tfx import components
from tfx.components.transform import executor
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.types import BaseChannel

from keras_transformer import storage
from keras_transformer.vocabulary import Vocabulary
from keras_transformer_pipeline import shards
from keras_transformer_pipeline.beam_jobs import Artifacts, BeamExecutor
from keras_transformer_pipeline.intake import open_attempt


def vocabulary_directory(transform_graph: str) -> str:
    return storage.join(transform_graph, "vocabulary")


def preprocessing_fn(
    inputs: dict[str, tf.Tensor], custom_config: dict[str, str]
) -> dict[str, tf.RaggedTensor]:
    tokenizer = tft.make_and_track_object(
        lambda: Vocabulary.load(custom_config["vocabulary"]).graph_tokenizer(), "tokenizer"
    )
    return {
        ids: tf.cast(tokenizer.tokenize(inputs[text]), tf.int64)
        for ids, text in ((shards.SOURCE_IDS, shards.SOURCE), (shards.TARGET_IDS, shards.TARGET))
    }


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


class Executor(BeamExecutor, executor.Executor):
    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        [examples], [graph] = inputs["examples"], outputs["transform_graph"]
        attempt = open_attempt(json.loads(properties["custom_config"]))
        # The tokenizer's op needs its model when the graph is built, too early for an analyzer.
        train = shards.read_text(shards.split_directory(examples.uri, shards.TRAIN))
        attempt.vocabulary(train).save(vocabulary_directory(graph.uri))
        config = json.dumps({"vocabulary": vocabulary_directory(graph.uri)})
        # The stock executor only writes the graph: applying it there holds the corpus in memory
        # on a local runner, and loses the order of the pairs.
        super().Do(inputs, {"transform_graph": [graph]}, properties | {"custom_config": config})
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
