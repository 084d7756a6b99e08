from collections.abc import Callable
from typing import Any

import tensorflow as tf
from opennmt_model import build, features
from protocol import serve


def make(shape: dict[str, Any], pieces: int, **_: Any) -> Callable[..., None]:
    model, optimizer = build(shape, pieces), tf.keras.optimizers.legacy.Adam(1e-4)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int64)] * 3)
    def step(source: tf.Tensor, decoder_input: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        targets = features(decoder_input) | {"ids_out": labels}
        return model.train(features(source), targets, optimizer)

    def train(batches: list[Any]) -> None:
        for batch in batches:
            float(step(*(tf.constant(ids, tf.int64) for ids in batch)))

    return train


serve(make)
