"""Rows of unequal length, kept flat. `tf.RaggedTensor` would add several times as many ops."""

from typing import NamedTuple

import tensorflow as tf

# Text is checked to be UTF-8, in which this byte never stands.
FENCE = b"\xff"


class Fields(NamedTuple):
    """The fields of all rows, in order."""

    text: tf.Tensor  # string [fields]
    row: tf.Tensor  # int32 [fields]
    position: tf.Tensor  # int32 [fields], within the row


def split_at(text: tf.Tensor, separator: str | bytes) -> Fields:
    """`str.split` for each of `text`: string [rows]."""
    indices, values, _ = tf.raw_ops.StringSplitV2(input=text, sep=separator)
    return Fields(values, *tf.unstack(tf.cast(indices, tf.int32), 2, axis=1))


def split_around(text: tf.Tensor, pattern: str) -> Fields:
    """Matches of `pattern` at the odd positions, and the text round them at the even ones."""
    return split_at(tf.strings.regex_replace(text, pattern, FENCE + rb"\0" + FENCE), FENCE)


def rewrite(text: tf.Tensor, *rules: tuple[str, str]) -> tf.Tensor:
    """Applies each RE2 pattern and its replacement in turn."""
    for pattern, replacement in rules:
        text = tf.strings.regex_replace(text, pattern, replacement)
    return text


def count_earlier(flags: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    """How often each column of `flags`, int32 [items, columns], is set earlier in the same row."""
    earlier = tf.cumsum(flags, exclusive=True)
    return earlier - tf.gather(earlier, tf.range(tf.size(position)) - position)


def indices_of(mask: tf.Tensor) -> tf.Tensor:
    """Where a vector is true, as int32."""
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)
