"""The residual connection and layer normalisation around each sub-layer (paper, section 3.1)."""

from typing import Any

import tensorflow as tf

from keras_transformer.layers.base import Block, Tensor, register
from keras_transformer.layers.dropout import Dropout
from keras_transformer.layers.kernels import layer_norm

EPSILON = 1e-6


@register
class LayerNorm(Block):
    """Normalises each row of `[tokens, d_model]`."""

    def __init__(self, d_model: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.d_model = d_model

    def build(self, input_shape: Any = None) -> None:
        self.gain = self.weight("gain", (self.d_model,), "ones")
        self.bias = self.weight("bias", (self.d_model,), "zeros")

    def call(self, x: Tensor) -> Tensor:
        return layer_norm(x, self.gain, self.bias, EPSILON)


@register
class Residual(Block):
    """Wraps a sub-layer: `residual(x, sublayer(residual.enter(x)))`.

    With `norm="post"`, as in the paper, that is `LayerNorm(x + Dropout(Sublayer(x)))`.
    With `norm="pre"` it is `x + Dropout(Sublayer(LayerNorm(x)))`.
    """

    def __init__(self, d_model: int, dropout: float, norm: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.norm_first = norm == "pre"
        self.norm = LayerNorm(d_model, **self.child("norm"))
        self.dropout = Dropout(dropout, **self.child("dropout"))

    def enter(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.norm_first else x

    def call(
        self, x: Tensor, result: Tensor, seed: Tensor | None = None, training: bool | None = None
    ) -> Tensor:
        x = x + self.dropout(tf.cast(result, x.dtype), seed=seed, training=training)
        return x if self.norm_first else self.norm(x)
