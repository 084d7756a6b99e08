"""Cross-entropy with label smoothing (paper, section 5.4)."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from keras_transformer.layers.base import Tensor, register
from keras_transformer.vocabulary import PAD

_SMALLEST_CHANCE = 1e-37  # caps the loss shown for a token near 85; its gradient stays exact


@register
class LabelSmoothedCrossEntropy(keras.losses.Loss):
    """The mean loss per target token, from logits. Padding counts for nothing.

    The target distribution spreads `smoothing` evenly over all pieces and gives the rest to the
    right one.
    """

    def __init__(self, smoothing: float = 0.1, **kwargs: Any) -> None:
        if not 0 <= smoothing < 1:
            raise ValueError(f"smoothing must be at least 0 and below 1, not {smoothing}.")
        super().__init__(**kwargs)
        self.smoothing = smoothing

    def expected_logit(self, label_logit: Tensor, mean_logit: Tensor) -> Tensor:
        """The target distribution's mean logit. The loss is `logsumexp(logits)` minus this."""
        return (1 - self.smoothing) * label_logit + self.smoothing * mean_logit

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        labels = ops.cast(y_true, "int32")
        label_logit = tf.gather(y_pred, labels, batch_dims=len(labels.shape))
        expected = self.expected_logit(label_logit, ops.mean(y_pred, axis=-1))
        losses = ops.logsumexp(y_pred, axis=-1) - expected
        losses._keras_mask = ops.not_equal(labels, PAD)
        return losses

    def total_from_states(
        self, states: Tensor, table: Tensor, labels: Tensor, weights: Tensor, dtype: str
    ) -> Tensor:
        """The weighted sum of the losses of `states @ table^T`, never holding all those logits.

        Args:
            states: `[tokens, d_model]`.
            table: `[vocab_size, d_model]`.
            labels, weights: `[tokens]`.
            dtype: The precision of the large products.
        """
        table, labels = tf.convert_to_tensor(table), tf.convert_to_tensor(labels)
        # Logits are linear in the table's rows, so the rows can be mixed instead.
        target_rows = self.expected_logit(tf.gather(table, labels), tf.reduce_mean(table, 0))
        expected = tf.reduce_sum(weights * tf.reduce_sum(states * target_rows, -1))
        return _total_log_normaliser(states, table, labels, weights, dtype) - expected

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "smoothing": self.smoothing}


def _total_log_normaliser(
    states: Tensor, table: Tensor, labels: Tensor, weights: Tensor, dtype: str
) -> Tensor:
    """`sum(weights * logsumexp(states @ table^T))`, a chunk of tokens at a time.

    Each chunk's gradient is taken at once, while its logits are still in the cache.
    """
    chunk_size = 2 * table.shape[1]  # large enough that adding up d_table costs little

    @tf.custom_gradient
    def total(states: Tensor, table: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
        low_table = tf.cast(table, dtype)
        chunks = tf.maximum(1, -(-tf.shape(states)[0] // chunk_size))

        def add_chunk(index: Tensor, value: Tensor, d_states: Tensor, d_table: Tensor) -> Any:
            rows = slice(index * chunk_size, (index + 1) * chunk_size)
            x, weight = states[rows], weights[rows, None]
            logits = tf.matmul(tf.cast(x, dtype), low_table, transpose_b=True)
            # Small chances would vanish in float16, whose range is narrow.
            chances = tf.nn.softmax(tf.cast(logits, x.dtype) if dtype == "float16" else logits)
            # Any one piece gives the normaliser away, which saves two passes over the logits.
            logit, chance = (
                tf.cast(tf.gather(values, labels[rows, None], batch_dims=1), x.dtype)
                for values in (logits, chances)
            )
            log_normaliser = logit - tf.math.log(chance + _SMALLEST_CHANCE)
            chances = tf.cast(chances, dtype)
            d_x = tf.cast(tf.matmul(chances, low_table), x.dtype) * weight
            d_rows = tf.matmul(chances, tf.cast(x * weight, dtype), transpose_a=True)
            return (
                index + 1,
                value + tf.reduce_sum(weight * log_normaliser),
                d_states.write(index, d_x),
                d_table + tf.cast(d_rows, d_table.dtype),
            )

        parts = tf.TensorArray(
            states.dtype, chunks, infer_shape=False, element_shape=[None, table.shape[1]]
        )
        _, value, parts, d_table = tf.while_loop(
            lambda index, *_: index < chunks,
            add_chunk,
            (0, tf.zeros([], states.dtype), parts, tf.zeros_like(table)),
            parallel_iterations=1,
        )
        d_states = parts.concat()
        return value, lambda upstream: (upstream * d_states, upstream * d_table)

    return total(states, table)
