from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from protocol import serve

import keras_transformer as kt
from keras_transformer.training.dataset import loaded


def make(preset: str, pieces: int, **_: Any) -> Callable[..., None]:
    model = kt.Transformer.from_preset(preset, pieces)
    model.compile()
    current: list[Any] = []

    def batch(number: int) -> Any:
        source, decoder_input, labels = (np.array(ids, np.int32) for ids in current[number])
        return (source, decoder_input), labels

    def train(batches: list[Any]) -> None:
        current[:] = batches
        model.fit(loaded(tf.data.Dataset.range(len(batches)), batch), shuffle=False, verbose=0)

    return train


serve(make)
