"""The log-probability of given translations."""

import tensorflow as tf

from keras_transformer.decoding.output import OutputLayer
from keras_transformer.layers.base import Tensor
from keras_transformer.model import Transformer
from keras_transformer.vocabulary import END, PAD, START


def piece_counts(ids: Tensor) -> Tensor:
    return tf.math.count_nonzero(ids, -1, dtype=tf.int32)


def with_end(ids: Tensor) -> Tensor:
    """Padded ids `[batch, time]` with end marks, no wider than they need to be."""
    lengths = piece_counts(ids)
    width = tf.reduce_max(lengths) + 1
    marks = tf.one_hot(lengths, width, END, PAD)
    return tf.pad(ids[:, : width - 1], [[0, 0], [0, 1]]) + marks


def decoder_input(labels: Tensor) -> Tensor:
    shifted = tf.pad(labels[:, :-1], [[0, 0], [1, 0]], constant_values=START)
    return tf.where(tf.equal(labels, PAD), PAD, shifted)


def log_probabilities(
    model: Transformer, output: OutputLayer, source: Tensor, labels: Tensor
) -> Tensor:
    """`log P(labels | source)`, `[batch]`, for padded ids with end marks."""
    states, layout = model.final_states((source, decoder_input(labels)))
    logits = output.logits(states)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(layout.pack(labels), logits)
    return -tf.math.unsorted_segment_sum(losses, layout.sentences, layout.batch)
