"""How a list of tokens maps to the `[batch, heads, time, depth]` blocks that attention needs."""

import tensorflow as tf
from keras import ops

from keras_transformer.layers.base import Tensor
from keras_transformer.layers.kernels import move_rows
from keras_transformer.vocabulary import PAD

HIDDEN = -1e9  # added to an attention score, this makes its weight exactly zero


class Layout:
    """The real tokens of padded `[batch, time]` ids, in reading order.

    In a step of the search, a sentence's beams take the place of time, and dead ones are padding.
    """

    def __init__(self, ids: Tensor, heads: int) -> None:
        ids = ops.cast(ids, "int32")
        self.heads = heads
        self.batch, self.time = ops.shape(ids)
        self.present = ops.not_equal(ids, PAD)  # [batch, time]
        self._places = ops.cast(tf.where(self.present), "int32")  # [tokens, 2]
        self.sentences, self.positions = self._places[:, 0], self._places[:, 1]
        self.ids = self.pack(ids)

        head = tf.range(heads)
        # Padding borrows the first token; its keys are hidden and its queries are dropped.
        self.tokens = self.unpack(tf.range(ops.shape(self.ids)[0]))  # [batch, time]
        self._token_rows = ops.reshape(self.tokens[:, None, :] * heads + head[:, None], [-1])
        block_rows = (self.sentences[:, None] * heads + head) * self.time + self.positions[:, None]
        self._block_rows = ops.reshape(block_rows, [-1])

    def pack(self, padded: Tensor) -> Tensor:
        """`[batch, time, ...]` to `[tokens, ...]`."""
        return tf.gather_nd(padded, self._places)

    def unpack(self, packed: Tensor) -> Tensor:
        """`[tokens, ...]` to `[batch, time, ...]`, with zeros at padding."""
        return tf.scatter_nd(self._places, packed, [self.batch, self.time, *packed.shape[1:]])

    def split_heads(self, x: Tensor) -> Tensor:
        """`[tokens, heads * depth]` to `[batch, heads, time, depth]`."""
        depth = x.shape[-1] // self.heads
        rows = move_rows(ops.reshape(x, [-1, depth]), self._token_rows, self._block_rows)
        return tf.reshape(rows, [self.batch, self.heads, self.time, depth])

    def merge_heads(self, x: Tensor) -> Tensor:
        """`[batch, heads, time, depth]` to `[tokens, heads * depth]`."""
        depth = x.shape[-1]
        real = tf.tile(ops.cast(self.present, x.dtype), [1, self.heads])
        rows = move_rows(
            ops.reshape(x, [-1, depth]),
            self._block_rows,
            self._token_rows,
            ops.reshape(real, [-1, 1]),
        )
        return ops.reshape(rows, [-1, self.heads * depth])

    def padding_bias(self) -> Tensor:
        """`[batch, 1, 1, time]`: hides padding from every query."""
        return tf.where(self.present, 0.0, HIDDEN)[:, None, None, :]

    def causal_bias(self) -> Tensor:
        """`[batch, 1, time, time]`: hides padding and later positions."""
        position = tf.range(self.time)
        return tf.where(position <= position[:, None], self.padding_bias(), HIDDEN)
