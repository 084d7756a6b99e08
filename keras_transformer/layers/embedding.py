"""The one matrix that embeds both languages and gives the logits (paper, section 3.4)."""

from typing import Any

import keras
import tensorflow as tf

from keras_transformer.layers.base import Block, Tensor, register


@register
class SharedEmbedding(Block):
    """Maps ids `[tokens]` to `[tokens, d_model]`, scaled by `sqrt(d_model)`."""

    def __init__(self, vocab_size: int, d_model: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocab_size, self.d_model = vocab_size, d_model

    def build(self, input_shape: Any = None) -> None:
        initializer = keras.initializers.RandomNormal(0, self.d_model**-0.5)
        self.table = self.weight("table", (self.vocab_size, self.d_model), initializer)

    def call(self, ids: Tensor) -> Tensor:
        # Gathering from the variable itself would make every later read of it a copy.
        return tf.gather(tf.convert_to_tensor(self.table), ids) * self.d_model**0.5

    def logits(self, x: Tensor, training: bool | None = None) -> Tensor:
        """`[..., d_model]` to `[..., vocab_size]`."""
        low = (tf.cast(value, self.product_dtype(training)) for value in (x, self.table))
        return tf.cast(tf.matmul(*low, transpose_b=True), x.dtype)
