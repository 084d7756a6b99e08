"""`x W + b`."""

from typing import Any

import tensorflow as tf

from keras_transformer.layers.base import Block, Tensor, register
from keras_transformer.layers.kernels import product


@register
class Projection(Block):
    """Maps `[tokens, inputs]` to `[tokens, outputs]`."""

    def __init__(self, inputs: int, outputs: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shape = (inputs, outputs)

    def build(self, input_shape: Any = None) -> None:
        self.kernel = self.weight("kernel", self.shape, "glorot_uniform")
        self.bias = self.weight("bias", self.shape[1:], "zeros")

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        return tf.nn.bias_add(product(x, self.kernel, self.product_dtype(training)), self.bias)
