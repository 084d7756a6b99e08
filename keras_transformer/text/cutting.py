"""Cuts sentences that are longer than the model can take."""

import numpy as np
import tensorflow as tf

from keras_transformer.text.slots import OPENING_SLOT, SLOTS
from keras_transformer.vocabulary import BYTE_IDS, SLOT_IDS, WORD_START, Vocabulary

_MIN_PIECES = 12  # a lower limit leaves a cut too little room to step out of a character
_OPENING_ID = SLOT_IDS[SLOTS.index(OPENING_SLOT)]

# The merit of a cut is the sum of what the pieces before and after it give.
_INSIDE_CHARACTER, _WORD, _COMMA, _STRONG_MARK = -8, 2, 2, 3


def _merit_before(index: int, piece: str) -> int:
    if index in BYTE_IDS:
        return _INSIDE_CHARACTER if 0x80 <= index - BYTE_IDS.start < 0xC0 else 0
    return _WORD if piece.startswith((WORD_START, OPENING_SLOT)) else 0


def _merit_after(piece: str) -> int:
    if piece in (WORD_START, OPENING_SLOT):
        return -_WORD
    # No space follows a CJK mark, so it counts for the word start as well.
    for marks, merit in (
        (";:.!?–—؛", _STRONG_MARK),
        (",،", _COMMA),
        ("；：。！？", _STRONG_MARK + _WORD),
        ("，、", _COMMA + _WORD),
    ):
        if piece[-1] in marks:
            return merit
    return 0


class Cutter:
    """Plans equal parts, then moves each cut to the best place that keeps them short enough."""

    def __init__(self, vocabulary: Vocabulary, max_pieces: int) -> None:
        if max_pieces < _MIN_PIECES:
            raise ValueError(f"max_pieces must be at least {_MIN_PIECES}, not {max_pieces}.")
        self._max_pieces = max_pieces
        pieces = vocabulary.pieces
        self._before = np.array([_merit_before(*piece) for piece in enumerate(pieces)], np.int8)
        self._after = np.array([_merit_after(piece) for piece in pieces], np.int8)

    def cuts(
        self, ids: tf.Tensor, position: tf.Tensor, length: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Before which pieces to cut, and which pieces start a word: both bool [pieces].

        Args:
            ids: The pieces of all sentences, int32 [pieces].
            position: Each piece's place in its sentence.
            length: The length of each piece's sentence.
        """
        before = tf.cast(tf.gather(self._before, ids), tf.int32)
        # An opening tag stands before the word-start mark of its first word.
        before = tf.where(tf.equal(ids, _OPENING_ID), tf.roll(before, -1, 0), before)
        after = tf.cast(tf.gather(self._after, tf.roll(ids, 1, 0)), tf.int32)
        # A mark counts only where a word starts after it: not in "3.5" or "1,000".
        starts_word = tf.equal(before, _WORD)
        merit = before + tf.where(starts_word | (after > _STRONG_MARK), after, tf.minimum(after, 0))

        # Parts are planned at two thirds of the limit or less, which leaves the cuts room to move.
        planned = max(1, 2 * self._max_pieces // 3)
        parts = (length + (planned - 1)) // planned
        size = tf.cast(length, tf.float64) / tf.cast(parts, tf.float64)
        nearest = tf.round(tf.cast(position, tf.float64) / size)
        offset = position - tf.cast(tf.round(nearest * size), tf.int32)
        room = (self._max_pieces - tf.cast(tf.math.ceil(size), tf.int32)) // 2
        cut = tf.cast(nearest, tf.int32)
        allowed = (length > self._max_pieces) & (cut > 0) & (cut < parts) & (tf.abs(offset) <= room)

        # The best merit wins, then the least offset; the odd term leaves no ties.
        score = merit * (4 * self._max_pieces) - tf.abs(4 * offset - 1)
        contest = tf.range(tf.size(ids)) - position + tf.where(allowed, cut, 0)
        best = tf.math.unsorted_segment_max(score, contest, tf.size(ids))
        return allowed & tf.equal(score, tf.gather(best, contest)), starts_word
