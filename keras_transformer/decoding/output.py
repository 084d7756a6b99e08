"""The pre-softmax projection in the forms that decoding wants: whole, or cut to shortlists."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_transformer.decoding.continuations import BLOCK, HEAD
from keras_transformer.decoding.shortlist import Shortlist
from keras_transformer.layers.base import Tensor
from keras_transformer.layers.kernels import cache_friendly
from keras_transformer.layers.layout import HIDDEN
from keras_transformer.model import Transformer
from keras_transformer.vocabulary import PAD, UNKNOWN

# How far the log of rare pieces' mean odds lies above their mean logit, in trained models.
_SPREAD = 0.7


class Columns(NamedTuple):
    """The pieces that a batch is scored on. The first `HEAD` are always the vocabulary's first."""

    pieces: Tensor  # int32 [width]
    kernel: Tensor  # [d_model, width]
    bias: Tensor  # [width]

    def logits(self, states: Tensor) -> Tensor:
        return tf.nn.bias_add(tf.matmul(states, self.kernel), self.bias)


class OutputLayer(keras.layers.Layer):
    """A transposed copy of the embedding, padded to whole blocks, and a shortlist.

    Multiplying a few rows by a transposed matrix is up to ten times slower on a CPU.

    Args:
        banned: Pieces that are never to be output, as booleans `[vocab_size]`.
    """

    def __init__(self, model: Transformer, banned: np.ndarray) -> None:
        super().__init__(name="output", dtype="float32")
        self.width = int(_width_for(model.vocab_size))
        bias = np.full(self.width, HIDDEN, np.float32)
        bias[: model.vocab_size][~banned] = 0
        self.bias = _stored(bias)
        self.kernel = _stored(np.zeros((model.settings.d_model, self.width), np.float32))
        self.mean_row = _stored(np.zeros((1, model.settings.d_model), np.float32))
        self.refresh(model)
        everything = Shortlist.of_everything(model.vocab_size)
        self.frequent, self.candidates = map(_stored, everything)
        self.built = True

    def refresh(self, model: Transformer) -> None:
        """Takes over the model's current weights."""
        table = model.embedding.table.value
        self.kernel.assign(tf.transpose(tf.pad(table, [[0, self.width - table.shape[0]], [0, 0]])))
        self.mean_row.assign(tf.reduce_mean(table, 0, keepdims=True))

    def use(self, shortlist: Shortlist) -> None:
        self.frequent.assign(shortlist.always_allowed())
        self.candidates.assign(shortlist.candidates)

    def logits(self, states: Tensor) -> Tensor:
        """`[tokens, d_model]` to logits `[tokens, width]`."""
        return self._all_columns().logits(states)

    def _all_columns(self) -> Columns:
        return Columns(tf.range(self.width), *map(tf.convert_to_tensor, (self.kernel, self.bias)))

    def whole(self, source: Tensor) -> tuple[Columns, Tensor]:
        """Every piece, and a bias `[batch, 1]` that hides none."""
        return self._all_columns(), tf.zeros([tf.shape(source)[0], 1])

    def shortlisted(self, source: Tensor, table: Tensor) -> tuple[Columns, Tensor]:
        """The pieces on any sentence's shortlist, and a bias `[batch, width]` that hides from each
        sentence those not on its own.
        """
        stored = (self.frequent, self.candidates, table, self.bias, self.mean_row)
        frequent, candidates, table, all_bias, mean_row = map(tf.convert_to_tensor, stored)
        size, batch = frequent.shape[0], tf.shape(source)[0]
        own = tf.concat([source, tf.reshape(tf.gather(candidates, source), [batch, -1])], 1)
        wanted = tf.math.unsorted_segment_max(tf.ones_like(own), own, size) > 0
        pieces = tf.cast(tf.where(frequent | wanted)[:, 0], tf.int32)
        count = tf.size(pieces)
        width = _width_for(count)
        pieces = tf.pad(pieces, [[0, width - count]], constant_values=PAD)

        column = tf.cumsum(tf.cast(frequent | wanted, tf.int32), exclusive=True)
        cells = tf.gather(column, own) + width * tf.range(batch)[:, None]
        listed = tf.math.unsorted_segment_max(tf.ones_like(cells), cells, batch * width) > 0
        listed = tf.reshape(listed, [batch, width]) | tf.gather(frequent, pieces)
        listed &= tf.range(width) < count

        # Label smoothing leaves some probability on the pieces left out. The unknown mark, which
        # is never output, stands in for them all, so that scores stay close to the exact ones.
        left_out = tf.cast(size - tf.math.count_nonzero(listed, 1, keepdims=True), tf.float32)
        stand_in = tf.equal(tf.range(width), UNKNOWN)
        bias = tf.where(
            stand_in, tf.math.log(left_out + 1) + _SPREAD, tf.where(listed, 0.0, HIDDEN)
        )
        rows = tf.raw_ops.InplaceUpdate(x=tf.gather(table, pieces), i=[UNKNOWN], v=mean_row)
        return Columns(pieces, tf.transpose(rows), tf.gather(all_bias, pieces)), bias


def _stored(value: np.ndarray) -> keras.Variable:
    return keras.Variable(value, dtype=value.dtype.name, trainable=False)


def _width_for(pieces: Tensor) -> Tensor:
    return cache_friendly(tf.maximum(-(-pieces // BLOCK) * BLOCK, HEAD + BLOCK), BLOCK)
