"""Dropout that is a function of its seed, so that training can be repeated and resumed."""

from typing import Any

import tensorflow as tf

from keras_transformer.layers.base import Block, Tensor, register
from keras_transformer.layers.kernels import keep_mask


def branch(seed: Tensor | None, index: int) -> Tensor | None:
    """The seed for part number `index` of whatever was given `seed`."""
    return None if seed is None else seed * tf.constant([1, 1024], tf.int64) + [0, index + 1]


@register
class Dropout(Block):
    """Zeroes a share `rate` of its input in training. Without a `seed` it draws one."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate

    def call(self, x: Tensor, seed: Tensor | None = None, training: bool | None = None) -> Tensor:
        if not training or not self.rate:
            return x
        if seed is None:
            seed = tf.random.uniform([2], maxval=tf.int64.max, dtype=tf.int64)
        return x * tf.ensure_shape(keep_mask(tf.shape(x), self.rate, seed, x.dtype), x.shape)
