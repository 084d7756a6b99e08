"""Choosing the next beams without sorting the whole vocabulary."""

import tensorflow as tf

from keras_transformer.layers.base import Tensor
from keras_transformer.vocabulary import BYTE_IDS

BLOCK = 64
# The first pieces, among them the marks, slots and bytes, are allowed or banned one by one.
HEAD = -(-BYTE_IDS.stop // BLOCK) * BLOCK
_HEAD_BLOCKS = HEAD // BLOCK


def best_continuations(
    logits: Tensor, rows: Tensor, log_probs: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The `beams` likeliest ways to extend a sentence's beams by one piece.

    Sorting all pieces costs more than computing them, so only the blocks with the highest maxima
    are sorted. The result is the same.

    Args:
        logits: `[live beams, width]`, where `width` is a multiple of `BLOCK`.
        rows: Each beam's row of `logits`, `[batch, beams]`. A dead beam may name any.
        log_probs: Of the beams so far, `[batch, beams]`.
        bias: `[batch, beams, HEAD + BLOCK]`. The last block is constant, and stands for all later.

    Returns:
        The new log-probabilities, parent beams and columns of `logits`, each `[batch, beams]`.
    """
    batch, beams = tf.unstack(tf.shape(log_probs), 2)
    blocks = tf.shape(logits)[1] // BLOCK
    blocked = tf.reshape(logits, [-1, BLOCK])
    maxima = tf.reshape(tf.reduce_max(blocked, 1), [-1, blocks])
    top = tf.reduce_max(maxima, 1, keepdims=True)
    normaliser = top + tf.math.log(tf.reduce_sum(tf.exp(logits - top), 1, keepdims=True))
    offsets = tf.expand_dims(log_probs, -1) - tf.gather(normaliser, rows)

    head = tf.gather(logits[:, :HEAD], rows) + bias[..., :HEAD]
    head_maxima = tf.reshape(tf.reduce_max(tf.reshape(head, [-1, BLOCK]), 1), [batch, beams, -1])
    tail_maxima = tf.gather(maxima[:, _HEAD_BLOCKS:], rows) + bias[..., -1:]
    maxima = tf.concat([head_maxima, tail_maxima], -1) + offsets
    chosen = tf.math.top_k(tf.reshape(maxima, [batch, -1]), beams).indices
    parent, block = chosen // blocks, chosen % blocks

    bias_block = parent * (_HEAD_BLOCKS + 1) + tf.minimum(block, _HEAD_BLOCKS)
    candidates = (
        tf.gather(blocked, tf.gather(rows, parent, batch_dims=1) * blocks + block)
        + tf.gather(tf.reshape(bias, [batch, -1, BLOCK]), bias_block, batch_dims=1)
        + tf.gather(offsets, parent, batch_dims=1)
    )
    best, places = tf.math.top_k(tf.reshape(candidates, [batch, -1]), beams)
    number = tf.gather(chosen, places // BLOCK, batch_dims=1)
    return best, number // blocks, number % blocks * BLOCK + places % BLOCK
