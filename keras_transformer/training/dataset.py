"""Batches as `tf.data` datasets."""

import itertools
from collections.abc import Callable, Iterable

import numpy as np
import tensorflow as tf

from keras_transformer.config import TrainSettings
from keras_transformer.corpus import clean_pairs
from keras_transformer.layers.base import Tensor
from keras_transformer.memory import keep_freed_memory
from keras_transformer.training.batching import Batch, Batches
from keras_transformer.training.pair_store import PairStore
from keras_transformer.training.variation import UNVARIED, Variation
from keras_transformer.vocabulary import Vocabulary

_DEFAULTS = {name: field.default for name, field in TrainSettings.model_fields.items()}


def make_dataset(
    corpus: Iterable[tuple[str, str]],
    vocabulary: Vocabulary,
    batch_tokens: int = 4096,
    *,
    training: bool = True,
    seed: int = _DEFAULTS["seed"],
    max_pieces: int = _DEFAULTS["max_pieces"],
) -> tf.data.Dataset:
    """One epoch of `((source, decoder_input), labels)` batches for `model.fit`.

    Args:
        batch_tokens: About how many tokens of each side a batch holds, over all devices.
        training: Cleans the corpus, teaches protected spans and reshuffles for each epoch.
            Pass `False` for `validation_data`: the pairs then stay as they are.
        max_pieces: Training pairs with a longer side are left out.
    """
    if not training:
        fixed = Batches([PairStore.from_text(corpus, vocabulary, 2**31)], vocabulary, batch_tokens)
        return loaded(tf.data.Dataset.range(fixed.per_epoch), fixed.__getitem__)

    store = PairStore.from_text(clean_pairs(corpus), vocabulary, max_pieces)
    batches = Batches(
        [store], vocabulary, batch_tokens, seed=seed, slot_share=_DEFAULTS["slot_share"]
    )
    epochs = itertools.count()

    def next_epoch(_: Tensor) -> tf.data.Dataset:
        first = tf.numpy_function(lambda: np.int64(next(epochs) * batches.per_epoch), [], tf.int64)
        first.set_shape([])
        return tf.data.Dataset.range(first, first + batches.per_epoch)

    numbers = tf.data.Dataset.range(1).flat_map(next_epoch)
    numbers = numbers.apply(tf.data.experimental.assert_cardinality(batches.per_epoch))
    return loaded(numbers, batches.__getitem__)


def distributed_batches(
    batches: Batches, strategy: tf.distribute.Strategy, first: int, variation: Variation = UNVARIED
) -> tf.distribute.DistributedDataset:
    """The batches from number `first` on. Each worker prepares only its own replicas' rows."""

    def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines

        def shard(position: int) -> Batch:
            number, replica = divmod(position, local)
            index = context.input_pipeline_id * local + replica
            return batches.shard(number, index, replicas, variation)

        return loaded(tf.data.Dataset.counter(first * local), shard, ahead=8 * local)

    return strategy.distribute_datasets_from_function(for_worker)


def loaded(
    numbers: tf.data.Dataset, load: Callable[[int], Batch], ahead: int = 4
) -> tf.data.Dataset:
    def as_arrays(number: np.ndarray) -> list[np.ndarray]:
        keep_freed_memory()  # here, because only this runs after the iterator has started
        return tf.nest.flatten(load(int(number)))

    def as_tensors(number: Tensor) -> Batch:
        flat = tf.numpy_function(as_arrays, [number], [tf.int32] * 3)
        source, decoder_input, labels = (tf.ensure_shape(ids, [None, None]) for ids in flat)
        return (source, decoder_input), labels

    return numbers.map(as_tensors).prefetch(ahead)
