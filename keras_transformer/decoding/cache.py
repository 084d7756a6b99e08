"""The decoder, one position at a time, with a key/value cache."""

import functools
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.layers.attention import KeysValues
from keras_transformer.layers.base import Tensor
from keras_transformer.layers.layout import HIDDEN, Layout
from keras_transformer.model import Memory, Transformer

_MORE_PLACES = 16


class DecoderCache(NamedTuple):
    """What the beams of a batch have computed so far. Every tensor has a row per sentence.

    The beams of a sentence share its encoded source, and one store of past keys and values.
    `ancestry` shows each beam only its own forebears, so reordering beams copies no keys. New
    keys overwrite those that no live beam descends from, so a step seldom copies any either.
    """

    memory: Memory
    past: tuple[KeysValues, ...]  # [batch, heads, places, depth]
    ancestry: Tensor  # attention bias, [batch, beams, places]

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
        """Feeds each live beam of `layout` its id; returns `[live beams, d_model]`.

        The new cache takes over this one's memory, so this one must not be used again.
        """
        ancestry = tf.where(tf.expand_dims(layout.present, -1), self.ancestry, HIDDEN)
        free = tf.reduce_sum(tf.cast(tf.reduce_max(ancestry, 1) < 0, tf.int32), 1)
        past, ancestry = tf.cond(
            tf.reduce_min(free) < layout.time,
            lambda: _with_more_places(self.past, ancestry),
            lambda: (self.past, ancestry),
        )
        width = tf.shape(ancestry)[2]
        places = tf.math.top_k(-tf.reduce_max(ancestry, 1), layout.time).indices
        ancestry = tf.maximum(ancestry, tf.one_hot(places, width, 0.0, HIDDEN))
        firsts = tf.reshape(tf.range(layout.batch * layout.heads) * width, [-1, layout.heads, 1])
        rows = tf.reshape(firsts + tf.expand_dims(places, 1), [-1])

        x = model.embed(layout.ids, tf.reshape(position, [1]))
        with_past = [functools.partial(_stored, each, rows) for each in past]
        states, traces = model.decode(
            x, layout, tf.expand_dims(ancestry, 1), self.memory, with_past
        )
        return states, DecoderCache(self.memory, tuple(trace.seen for trace in traces), ancestry)

    def following(self, parents: Tensor) -> "DecoderCache":
        """The cache in which each beam continues the beam `parents[sentence, beam]`."""
        return self._replace(ancestry=tf.gather(self.ancestry, parents, batch_dims=1))


def _with_more_places(
    past: tuple[KeysValues, ...], ancestry: Tensor
) -> tuple[tuple[KeysValues, ...], Tensor]:
    more = tf.maximum(_MORE_PLACES, tf.shape(ancestry)[1])

    def widened(x: Tensor, filler: float = 0.0) -> Tensor:
        shape = [*tf.unstack(tf.shape(x)[:2], 2), more, *x.shape[3:]]
        return tf.concat([x, tf.fill(shape, filler)], 2)

    return tf.nest.map_structure(widened, past), widened(ancestry, HIDDEN)


def _stored(past: KeysValues, rows: Tensor, new: KeysValues) -> KeysValues:
    def written(store: Tensor, x: Tensor) -> Tensor:
        flat, v = (tf.reshape(each, [-1, x.shape[-1]]) for each in (store, x))
        # tensor_scatter_nd_update would copy the whole store.
        return tf.reshape(tf.raw_ops.InplaceUpdate(x=flat, i=rows, v=v), tf.shape(store))

    return KeysValues(*map(written, past, new))
