"""The files of an Examples artifact.

A split is a row of numbered shards, and Beam hands whole shards to its workers. So pairs keep their
order under any runner, and no step holds more than a shard in memory.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import pyarrow as pa
import tensorflow as tf

from keras_transformer import storage
from keras_transformer.corpus import Pair
from keras_transformer.corpus.report import SetReport
from keras_transformer.errors import RunError

TRAIN, VALID, GATE = "train", "eval", "gate"
SOURCE, TARGET = "text", "reference"
SOURCE_IDS, TARGET_IDS = "source_ids", "target_ids"
TEXT_FEATURES = dict.fromkeys((SOURCE, TARGET), tf.io.FixedLenFeature([], tf.string))

_RECORDS_AT_ONCE = 4096
_QUICK_GZIP = tf.io.TFRecordOptions("GZIP", compression_level=1)

Item = TypeVar("Item")


def split_directory(artifact: str, split: str) -> str:
    return storage.join(artifact, f"Split-{split}")


def shard_paths(directory: str) -> list[str]:
    names = (name for name in storage.children(directory) if not name.endswith(storage.PARTIAL))
    return [storage.join(directory, name) for name in names]


def write_shard(path: str, batches: Iterable[pa.RecordBatch]) -> None:
    """Writes rows as gzipped tf.Examples. Each column holds a list a row."""
    from tfx_bsl.coders.example_coder import RecordBatchToExamples

    with storage.replacing_path(path) as partial, tf.io.TFRecordWriter(partial, _QUICK_GZIP) as out:
        for batch in batches:
            for record in RecordBatchToExamples(batch):
                out.write(record)


def record_batches(paths: Sequence[str]) -> Iterator[tf.Tensor]:
    """The serialised tf.Examples of some shards, in order."""
    try:
        yield from tf.data.TFRecordDataset(paths, "GZIP").batch(_RECORDS_AT_ONCE)
    except tf.errors.DataLossError as error:
        raise _damaged(paths[0].rpartition("/")[0]) from error


def read_text(directory: str) -> Iterator[Pair]:
    for records in record_batches(shard_paths(directory)):
        text = tf.io.parse_example(records, TEXT_FEATURES)
        sides = (map(bytes.decode, text[key].numpy()) for key in (SOURCE, TARGET))
        yield from zip(*sides, strict=True)


def read_ids(directory: str) -> Iterator[tuple[list[int], list[int]]]:
    features = dict.fromkeys((SOURCE_IDS, TARGET_IDS), tf.io.RaggedFeature(tf.int64))
    for records in record_batches(shard_paths(directory)):
        ids = tf.io.parse_example(records, features)
        yield from zip(_rows(ids[SOURCE_IDS]), _rows(ids[TARGET_IDS]), strict=True)


def by_corpus(
    pairs: Iterator[Item], corpora: Sequence[SetReport], directory: str
) -> Iterator[Iterator[Item]]:
    """Cuts the split in `directory` back into its corpora, which must be read in turn."""

    def take(count: int) -> Iterator[Item]:
        for pair in itertools.islice(pairs, count):
            count -= 1
            yield pair
        if count:
            raise _damaged(directory)

    return (take(corpus.pairs) for corpus in corpora)


def _rows(ragged: tf.RaggedTensor) -> list[list[int]]:
    values, bounds = ragged.values.numpy().tolist(), ragged.row_splits.numpy().tolist()
    return [values[start:end] for start, end in itertools.pairwise(bounds)]


def _damaged(directory: str) -> RunError:
    return RunError(f"{directory} is damaged; delete the pipeline folder above it and run again.")
