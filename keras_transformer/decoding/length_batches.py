"""Works through any number of rows inside the graph, in batches of similar length."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from keras_transformer.cores import MOST_PARTS_AT_ONCE
from keras_transformer.layers.base import Tensor

_ALIKE_UP_TO = 64.0  # longer rows share a batch only within a factor of two
_SMALLEST_SHARE = 8  # work under an eighth of the budget is not worth dividing


def in_length_batches(
    function: Callable[[Tensor], Sequence[Tensor]],
    results: Sequence[tf.TensorSpec],
    lengths: Tensor,
    kinds: Tensor,
    costs: Tensor,
    budget: int,
) -> list[Tensor]:
    """Calls `function(rows)` for each batch and concatenates its `results`, in no set order.

    Args:
        lengths, costs: int32 `[rows]`. A batch's costs add up to about `budget` at most.
        kinds: int32 `[rows]`, from 0 to 1,000. Rows of different kinds never share a batch.
    """
    relative = tf.maximum(tf.cast(lengths, tf.float32) / _ALIKE_UP_TO, 1.0)
    kinds = kinds * 32 + tf.cast(tf.math.ceil(tf.math.log(relative) / tf.math.log(2.0)), tf.int32)
    order = tf.argsort(kinds * 2**15 + tf.minimum(lengths, 2**15 - 1), stable=True)
    spent = tf.cumsum(tf.cast(tf.gather(costs, order), tf.int64), exclusive=True)
    # An even number of equal batches keeps two cores busy to the end.
    total = tf.reduce_sum(tf.cast(costs, tf.int64))
    batches = tf.where(total * _SMALLEST_SHARE > budget, -(-total // (2 * budget)) * 2, 1)
    labels = spent * batches // tf.maximum(total, 1) * 2**15 + tf.cast(
        tf.gather(kinds, order), tf.int64
    )
    sizes = tf.unique_with_counts(labels).count
    ends = tf.cumsum(sizes)
    count = tf.size(sizes)

    def run(index: Tensor, parts: list[tf.TensorArray]) -> tuple[Tensor, list[tf.TensorArray]]:
        values = function(order[ends[index] - sizes[index] : ends[index]])
        return index + 1, [part.write(index, x) for part, x in zip(parts, values, strict=True)]

    parts = [
        tf.TensorArray(spec.dtype, count, infer_shape=False, element_shape=spec.shape)
        for spec in results
    ]
    _, parts = tf.while_loop(
        lambda index, _: index < count, run, (0, parts), parallel_iterations=MOST_PARTS_AT_ONCE
    )
    return [part.concat() for part in parts]
