"""Position encodings (paper, section 3.5)."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_transformer.layers.base import Block, Tensor, register


@register
class SinusoidalPositions(Block):
    """`PE(pos, 2i) = sin(pos / 10000^(2i/d_model))`, and the cosine at `2i + 1`.

    Maps integer positions `[tokens]` to `[tokens, d_model]`.
    """

    def __init__(self, d_model: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.d_model = d_model

    def call(self, positions: Tensor) -> Tensor:
        rates = 10000.0 ** -(np.arange(0, self.d_model, 2) / self.d_model)
        # Sines are slow, so each position is computed once however many tokens stand there.
        distinct, which = tf.unique(positions)
        angles = ops.cast(distinct, self.variable_dtype)[:, None] * rates.astype(
            self.variable_dtype
        )
        interleaved = ops.stack([ops.sin(angles), ops.cos(angles)], axis=-1)
        return tf.gather(ops.reshape(interleaved, [-1, self.d_model]), which)


@register
class LearnedPositions(Block):
    """A trained vector for each of `max_positions` positions (paper, table 3, row E)."""

    def __init__(self, d_model: int, max_positions: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shape = (max_positions, d_model)

    def build(self, input_shape: Any = None) -> None:
        spread = self.shape[1] ** -0.5
        self.table = self.weight("table", self.shape, keras.initializers.RandomNormal(0, spread))

    def call(self, positions: Tensor) -> Tensor:
        return tf.gather(tf.convert_to_tensor(self.table), positions) * self.shape[1] ** 0.5
