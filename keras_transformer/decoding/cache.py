"""The decoder, one position at a time, with a key/value cache."""

from typing import NamedTuple

import tensorflow as tf

from keras_transformer.layers.attention import KeysValues
from keras_transformer.layers.base import Tensor
from keras_transformer.layers.layout import HIDDEN, Layout
from keras_transformer.model import Memory, Transformer


class DecoderCache(NamedTuple):
    """What the beams of a batch have computed so far. Every tensor has a row per sentence.

    The beams of a sentence share its encoded source, and one list of past keys and values.
    `ancestry` shows each beam only its own forebears, so reordering beams copies no keys.
    """

    memory: Memory
    past: tuple[KeysValues, ...]  # [batch, heads, steps * beams, depth]
    ancestry: Tensor  # attention bias, [batch, beams, steps * beams]

    @classmethod
    def start(cls, model: Transformer, source: Tensor, beams: Tensor) -> "DecoderCache":
        """Encodes padded ids `[batch, time]`."""
        batch, heads = tf.shape(source)[0], model.settings.heads
        nothing = KeysValues(*(tf.zeros([batch, heads, 0, d]) for d in (model.d_k, model.d_v)))
        memory, _ = model.encode(source)
        return cls(memory, (nothing,) * len(model.decoder), tf.zeros([batch, beams, 0]))

    def step(
        self, model: Transformer, layout: Layout, position: Tensor
    ) -> tuple[Tensor, "DecoderCache"]:
        """Feeds each live beam of `layout` its id; returns `[live beams, d_model]`."""
        only_itself = HIDDEN * (1 - tf.eye(layout.time, batch_shape=[layout.batch]))
        ancestry = tf.concat([self.ancestry, only_itself], -1)
        x = model.embed(layout.ids, tf.reshape(position, [1]))
        states, traces = model.decode(
            x, layout, tf.expand_dims(ancestry, 1), self.memory, self.past
        )
        return states, DecoderCache(self.memory, tuple(trace.seen for trace in traces), ancestry)

    def following(self, parents: Tensor) -> "DecoderCache":
        """The cache in which each beam continues the beam `parents[sentence, beam]`."""
        return self._replace(ancestry=tf.gather(self.ancestry, parents, batch_dims=1))
