"""The position-wise feed-forward network (paper, section 3.3)."""

from typing import Any

from keras import ops

from keras_transformer.layers.base import Block, Tensor, register
from keras_transformer.layers.projection import Projection


@register
class FeedForward(Block):
    """`max(0, x W1 + b1) W2 + b2` on `[tokens, d_model]`."""

    def __init__(self, d_model: int, d_ff: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.inner = Projection(d_model, d_ff, **self.child("inner"))
        self.outer = Projection(d_ff, d_model, **self.child("outer"))

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        return self.outer(ops.relu(self.inner(x, training=training)), training=training)
