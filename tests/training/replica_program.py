"""Run in processes of their own, since devices and workers are fixed when TensorFlow starts."""

import sys

import keras
import numpy as np
import tensorflow as tf

from keras_transformer.training.dataset import distributed_batches
from keras_transformer.training.distribution import is_chief, make_strategy
from tests.models import random_batch, small_model

SHALLOW = {"encoder_layers": 1, "decoder_layers": 1, "norm": "post"}


class OneBatch:
    """Gives replicas neighbouring rows, so that their token counts differ widely."""

    def shard(self, number, index, count, variation):
        rows = np.array_split(np.arange(5), count)[index]
        return tf.nest.map_structure(lambda ids: ids[rows], random_batch())


def flat(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


def gradient(strategy, through_fit=False, **compiled):
    """What one step of plain gradient descent, at a rate that hides no digits, subtracts."""
    with strategy.scope():
        model = small_model(**SHALLOW)
        model.compile(keras.optimizers.SGD(1024.0), **compiled)
        model.optimizer.build(model.trainable_weights)
    before = flat(model.get_weights())
    if through_fit:
        model.fit(*random_batch(), batch_size=5, shuffle=False, verbose=0)
    else:
        batch = next(iter(distributed_batches(OneBatch(), strategy, 0)))
        tf.function(lambda: strategy.run(model.update, (batch,)), autograph=False)()
    return (before - flat(model.get_weights())) / 1024


def gradients_of_equal_rows(strategy):
    """Each replica's gradient for the same rows, with dropout on."""
    with strategy.scope():
        model = small_model(dropout=0.5, **SHALLOW)
        model.compile()
    batch = tf.nest.map_structure(tf.constant, random_batch())
    run = tf.function(
        lambda: strategy.run(lambda: model.batch_gradients(batch)[0][0]), autograph=False
    )
    return np.array(strategy.experimental_local_results(run()))


def fit_with_an_idle_replica(strategy):
    """One row for two replicas, in float16 with loss scaling, with a metric and validation."""
    with strategy.scope():
        model = small_model(dtype="mixed_float16", **SHALLOW)
        model.compile(keras.optimizers.Adam(0.01), metrics=["sparse_categorical_accuracy"])
    batch = random_batch([(4, 4)])
    history = model.fit(*batch, validation_data=batch, epochs=12, verbose=0).history
    assert model.predict(random_batch()[0], verbose=0).shape == (5, 12, 40)
    return history["val_loss"]


if __name__ == "__main__":
    mode, path = sys.argv[1:]
    strategy = make_strategy(2 if mode == "mirrored" else None)
    assert strategy.num_replicas_in_sync == 2
    results = {"loop": gradient(strategy)}
    if mode == "mirrored":
        stock = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        results |= {
            "fit_accumulating": gradient(strategy, through_fit=True, device_tokens=10),
            "fit_stock_loss": gradient(strategy, through_fit=True, loss=stock),
            "dropout": gradients_of_equal_rows(strategy),
            "idle": fit_with_an_idle_replica(strategy),
        }
    if is_chief():
        np.savez(path, **results)
