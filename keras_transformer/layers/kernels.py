"""Operations arranged for speed, some with gradients written by hand."""

from collections.abc import Callable

import tensorflow as tf

from keras_transformer.layers.base import Tensor

_LARGE_KERNEL, _FEW_ROWS = 2**18, 32


def cache_friendly(columns: Tensor, step: int = 16) -> Tensor:
    """A width of at least `columns` for a matrix that few rows are multiplied by.

    Rows that lie a multiple of 2 KiB apart evict each other from a CPU's cache, which can halve
    the speed of the product.
    """
    return columns + step * (1 - (columns % 512 + 511) // 512)


def product_on_two_cores(x: Tensor, kernel: Tensor) -> Tensor:
    """`x @ kernel`. With few rows the wait is for a large kernel's memory, so two ops share it."""
    kernel = tf.convert_to_tensor(kernel)
    if kernel.shape.num_elements() < _LARGE_KERNEL or kernel.shape[0] % 2:
        return tf.matmul(x, kernel)
    return tf.cond(
        tf.shape(x)[0] > _FEW_ROWS,
        lambda: tf.matmul(x, kernel),
        lambda: tf.add(*map(tf.matmul, tf.split(x, 2, 1), tf.split(kernel, 2, 0))),
    )


def move_rows(
    rows: Tensor, places: Tensor, inverse: Tensor, inverse_mask: Tensor | None = None
) -> Tensor:
    """`rows[places]`, where `inverse` undoes the move, so the gradient is a gather too."""

    @tf.custom_gradient
    def move(rows: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        def gradient(upstream: Tensor) -> Tensor:
            moved_back = tf.gather(upstream, inverse)
            return moved_back if inverse_mask is None else moved_back * inverse_mask

        return tf.gather(rows, places), gradient

    return move(rows) if _recording(rows) else tf.gather(rows, places)


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    """`gain * (x - mean) / sqrt(variance + epsilon) + bias` over the columns of a matrix."""

    def forward(x: Tensor, gain: Tensor, bias: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
        centred = x - tf.reduce_mean(x, -1, keepdims=True)
        scale = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + epsilon)
        normal = centred * scale

        def gradient(upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            aligned = upstream * normal
            mean_weights = gain[:, None] / gain.shape[0]
            along_ones = tf.matmul(upstream, mean_weights)
            along_normal = tf.matmul(aligned, mean_weights)
            d_x = (upstream * gain - along_ones - normal * along_normal) * scale
            return d_x, tf.reduce_sum(aligned, 0), tf.reduce_sum(upstream, 0)

        return tf.nn.bias_add(normal * gain, bias), gradient

    arguments = [tf.convert_to_tensor(value) for value in (x, gain, bias)]
    if _recording(*arguments):
        return tf.custom_gradient(forward)(*arguments)
    return forward(*arguments)[0]


def keep_mask(shape: Tensor, rate: float, seed: Tensor, dtype: str) -> Tensor:
    """Zeros with probability `rate`, else `1 / (1 - rate)`. Each 32-bit draw decides twice."""
    count = tf.reduce_prod(shape)
    draws = tf.random.stateless_uniform([(count + 1) // 2], seed, None, None, tf.int32)
    halves = tf.reshape(tf.bitcast(draws, tf.int16), [-1])[:count]
    dropped = min(round(rate * 2**16), 2**16 - 1)
    kept = tf.cast(halves >= dropped - 2**15, dtype)
    return tf.reshape(kept * (2**16 / (2**16 - dropped)), shape)


def _recording(*tensors: Tensor) -> bool:
    """Whether a gradient tape is watching. Exported graphs stay free of gradient markers."""
    from tensorflow.python.eager import record

    return record.should_record_backprop(tensors)
