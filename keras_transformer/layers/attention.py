"""Scaled dot-product attention and its multi-head form (paper, section 3.2)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf
from keras import ops

from keras_transformer.layers.base import Block, Tensor, register
from keras_transformer.layers.layout import Layout
from keras_transformer.layers.projection import Projection


class KeysValues(NamedTuple):
    keys: Tensor  # [batch, heads, time, d_k]
    values: Tensor  # [batch, heads, time, d_v]


# Adds the keys and values of earlier tokens to those of new ones.
WithPast = Callable[[KeysValues], KeysValues]


def scaled_dot_product_attention(
    queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    """`softmax(Q K^T / sqrt(d_k)) V`, and the softmax's weights. `bias` hides keys."""
    scores = tf.cast(tf.matmul(queries, keys, transpose_b=True), tf.float32)
    weights = tf.nn.softmax(scores * keys.shape[-1] ** -0.5 + bias)
    return ops.matmul(tf.cast(weights, values.dtype), values), weights


@register
class MultiHeadAttention(Block):
    """`Concat(head_1, ..., head_h) W_O`, with `head_i = Attention(Q W_Q, K W_K, V W_V)`.

    Keys and values are projected apart from the call, so that decoding can keep them.

    >>> memory = attention.keys_values(x, layout)
    >>> output, weights = attention(x, layout=layout, memory=memory, bias=layout.padding_bias())
    """

    def __init__(self, d_model: int, heads: int, d_k: int, d_v: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.query = Projection(d_model, heads * d_k, **self.child("query"))
        self.key = Projection(d_model, heads * d_k, **self.child("key"))
        self.value = Projection(d_model, heads * d_v, **self.child("value"))
        self.combine = Projection(heads * d_v, d_model, **self.child("output"))

    def keys_values(self, x: Tensor, layout: Layout, training: bool | None = None) -> KeysValues:
        return KeysValues(
            layout.split_heads(self.key(x, training=training)),
            layout.split_heads(self.value(x, training=training)),
        )

    def call(
        self,
        x: Tensor,
        *,
        layout: Layout,
        memory: KeysValues,
        bias: Tensor,
        training: bool | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Returns `[tokens, d_model]`, and the weights as `[batch, heads, queries, keys]`."""
        queries = layout.split_heads(self.query(x, training=training))
        heads, weights = scaled_dot_product_attention(queries, *memory, bias)
        return self.combine(layout.merge_heads(heads), training=training), weights
