"""`x W + b`."""

from typing import Any

import tensorflow as tf

from keras_transformer.layers.base import Block, Tensor, register
from keras_transformer.layers.kernels import cache_friendly, product_on_two_cores


@register
class Projection(Block):
    """Maps `[tokens, inputs]` to `[tokens, outputs]`, which training leaves in low precision."""

    def __init__(self, inputs: int, outputs: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shape = (inputs, outputs)

    def build(self, input_shape: Any = None) -> None:
        inputs, outputs = self.shape
        self.spare_columns = cache_friendly(outputs) - outputs if self.for_decoding else 0
        stored = (inputs, outputs + self.spare_columns)
        self.kernel = self.weight("kernel", stored, "glorot_uniform")
        self.bias = self.weight("bias", (outputs,), "zeros")

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        if not self.for_decoding:
            dtype = self.product_dtype(training)
            x, kernel, bias = (tf.cast(value, dtype) for value in (x, self.kernel, self.bias))
            return tf.nn.bias_add(tf.matmul(x, kernel), bias)
        y = product_on_two_cores(x, self.kernel)
        return tf.nn.bias_add(y[:, : self.shape[1]] if self.spare_columns else y, self.bias)
