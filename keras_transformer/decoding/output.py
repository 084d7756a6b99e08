"""The pre-softmax projection in the form that decoding wants."""

import numpy as np
import tensorflow as tf

from keras_transformer.layers.base import Tensor
from keras_transformer.layers.layout import HIDDEN
from keras_transformer.model import Transformer
from keras_transformer.vocabulary import BYTE_IDS

BLOCK = 64
# The first pieces, among them the marks, slots and bytes, are allowed or banned one by one.
HEAD = -(-BYTE_IDS.stop // BLOCK) * BLOCK


class OutputLayer(tf.Module):
    """A transposed copy of the embedding, padded to whole blocks.

    Multiplying a few rows by a transposed matrix is up to ten times slower on a CPU.

    Args:
        banned: Pieces that are never to be output, as booleans `[vocab_size]`.
    """

    def __init__(self, model: Transformer, banned: np.ndarray) -> None:
        self.width = max(-(-model.vocab_size // BLOCK) * BLOCK, HEAD + BLOCK)
        bias = np.full(self.width, HIDDEN, np.float32)
        bias[: model.vocab_size][~banned] = 0
        self.bias = tf.Variable(bias, trainable=False)
        self.kernel = tf.Variable(self._kernel_of(model), trainable=False)

    def refresh(self, model: Transformer) -> None:
        """Takes over the model's current weights."""
        self.kernel.assign(self._kernel_of(model))

    def _kernel_of(self, model: Transformer) -> Tensor:
        padding = [[0, self.width - model.vocab_size], [0, 0]]
        return tf.transpose(tf.pad(model.embedding.table.value, padding))

    def __call__(self, states: Tensor) -> Tensor:
        """`[tokens, d_model]` to logits `[tokens, width]`."""
        return tf.nn.bias_add(tf.matmul(states, self.kernel), self.bias)


def best_continuations(
    logits: Tensor, log_probs: Tensor, head_bias: Tensor, tail_bias: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The `beams` likeliest ways to extend a sentence's beams by one piece.

    Sorting all pieces costs more than computing them, so only the blocks with the highest maxima
    are sorted. The result is the same.

    Args:
        logits: `[batch * beams, width]`.
        log_probs: Of the beams so far, `[batch, beams]`.
        head_bias: Added to the first `HEAD` pieces, `[batch, beams, HEAD]`.
        tail_bias: Added to all the others, `[batch, beams]`.

    Returns:
        The new log-probabilities, parent beams and pieces, each `[batch, beams]`.
    """
    batch, beams = tf.unstack(tf.shape(log_probs), 2)
    blocks, head_blocks = logits.shape[-1] // BLOCK, HEAD // BLOCK
    blocked = tf.reshape(logits, [batch, beams * blocks, BLOCK])
    maxima = tf.reshape(tf.reduce_max(blocked, -1), [batch, beams, blocks])
    logits = tf.reshape(logits, [batch, beams, blocks * BLOCK])
    top = tf.reduce_max(maxima, -1, keepdims=True)
    normaliser = top + tf.math.log(tf.reduce_sum(tf.exp(logits - top), -1, keepdims=True))
    offsets = tf.expand_dims(log_probs, -1) - normaliser

    tail_offsets = offsets + tf.expand_dims(tail_bias, -1)
    in_head = tf.constant([-np.inf] * head_blocks + [0] * (blocks - head_blocks), tf.float32)
    chosen = tf.math.top_k(tf.reshape(maxima + tail_offsets + in_head, [batch, -1]), beams).indices
    tail = tf.gather(blocked, chosen, batch_dims=1)
    tail += tf.gather(tail_offsets, chosen // blocks, batch_dims=1)
    head = tf.reshape(logits[:, :, :HEAD] + head_bias + offsets, [batch, -1, BLOCK])

    head_numbers = tf.reshape(
        tf.expand_dims(tf.range(beams) * blocks, 1) + tf.range(head_blocks), [1, -1]
    )
    numbers = tf.concat([tf.tile(head_numbers, [batch, 1]), chosen], 1)
    best, places = tf.math.top_k(tf.reshape(tf.concat([head, tail], 1), [batch, -1]), beams)
    number = tf.gather(numbers, places // BLOCK, batch_dims=1)
    return best, number // blocks, number % blocks * BLOCK + places % BLOCK
