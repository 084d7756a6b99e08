"""What a translation may hold: valid UTF-8 on one line, some text, and only the source's slots."""

import functools
import unicodedata
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_transformer.decoding.continuations import BLOCK, HEAD
from keras_transformer.layers.base import Tensor
from keras_transformer.layers.layout import HIDDEN
from keras_transformer.vocabulary import BYTE_IDS, END, SLOT_IDS, WORD_START, Vocabulary

# A hypothesis that ends with slots unused loses this much for each, up to twice. A ban would
# make a model that cannot place a slot babble instead.
MISSING_SLOT_PENALTY = 5.0

_LONGEST_CHARACTER = 4
_BETWEEN_CHARACTERS = 0


class Progress(NamedTuple):
    """What each beam has written so far."""

    byte_state: Tensor  # int32 [batch, beams]
    has_text: Tensor  # bool [batch, beams]
    slots_left: Tensor  # int32 [batch, beams, slots]


class Constraints:
    """Turns each beam's `Progress` into biases on its next piece."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        learned = np.arange(len(vocabulary)) >= BYTE_IDS.stop
        texts = [piece.replace(WORD_START, " ") for piece in vocabulary.pieces]
        self.banned = learned & [any(map(_is_unprintable, text)) for text in texts]
        self._is_text = learned & [not text.isspace() for text in texts]
        self._is_text[BYTE_IDS] = np.arange(256) != ord(" ")

        after_byte = _byte_transitions()
        self._next_state = np.full((len(after_byte), HEAD + 1), -1, np.int32)
        self._next_state[_BETWEEN_CHARACTERS, END:] = _BETWEEN_CHARACTERS
        self._next_state[:, BYTE_IDS] = after_byte

    def start(self, source: Tensor, beams: Tensor) -> Progress:
        shape = [tf.shape(source)[0], beams]
        slots = tf.reduce_sum(_slot_counts(source), 1, keepdims=True)
        return Progress(
            tf.zeros(shape, tf.int32), tf.zeros(shape, tf.bool), tf.tile(slots, [1, beams, 1])
        )

    def bias(self, progress: Progress, room: Tensor) -> Tensor:
        """`[batch, beams, HEAD + BLOCK]`, where the last block stands for every later piece.

        Args:
            room: How many more pieces each sentence may take before it must end, `[batch]`.
        """
        # One table row for each state with each amount of room.
        room = tf.expand_dims(tf.clip_by_value(room, 0, _LONGEST_CHARACTER), 1)
        bias = tf.gather(self._bias_table, progress.byte_state * (_LONGEST_CHARACTER + 1) + room)
        missing = tf.minimum(tf.reduce_sum(progress.slots_left, -1), 2)
        ending = tf.where(
            progress.has_text | (room < 1),
            tf.cast(missing, tf.float32) * -MISSING_SLOT_PENALTY,
            HIDDEN,
        )
        own = tf.concat([ending[..., None], tf.where(progress.slots_left > 0, 0.0, HIDDEN)], -1)
        return bias + tf.pad(own, [[0, 0], [0, 0], [END, HEAD + BLOCK - SLOT_IDS.stop]])

    def advance(self, progress: Progress, parents: Tensor, ids: Tensor) -> Progress:
        """The progress of the beams that extend `parents` by `ids`, both `[batch, beams]`."""
        state, has_text, slots_left = (tf.gather(x, parents, batch_dims=1) for x in progress)
        # A beam that took a banned piece is dead, and its state does not matter.
        next_state = np.maximum(self._next_state, 0).ravel()
        return Progress(
            tf.gather(next_state, state * (HEAD + 1) + tf.minimum(ids, HEAD)),
            has_text | self.is_text(ids),
            slots_left - _slot_counts(ids),
        )

    def is_text(self, ids: Tensor) -> Tensor:
        return tf.gather(self._is_text, ids)

    @functools.cached_property
    def _bias_table(self) -> np.ndarray:
        """`[states * rooms, HEAD + BLOCK]`."""
        allowed = np.repeat((self._next_state >= 0)[:, None], _LONGEST_CHARACTER + 1, axis=1)
        # Near the limit, no character is begun that might not be finished.
        allowed[_BETWEEN_CHARACTERS, :_LONGEST_CHARACTER] &= self._next_state[0] <= 0
        allowed[:, 0, END + 1 :] = False
        table = np.where(allowed, 0, HIDDEN).astype(np.float32).reshape(-1, HEAD + 1)
        return np.pad(table, [(0, 0), (0, BLOCK - 1)], "edge")


def _slot_counts(ids: Tensor) -> Tensor:
    return tf.one_hot(ids - SLOT_IDS.start, len(SLOT_IDS), dtype=tf.int32)


def _is_unprintable(character: str) -> bool:
    """Controls, line breaks, the marks of undecodable text, and the noncharacters we reserve."""
    reserved = "\ufdd0" <= character <= "\ufdef" or character in "\ufeff\ufffd"
    return reserved or unicodedata.category(character) in ("Cc", "Zl", "Zp")


@functools.cache
def _byte_transitions() -> np.ndarray:
    """An automaton, `[states, 256]`, that accepts printable UTF-8; -1 refuses a byte."""
    refused = {
        character.encode()
        for character in map(chr, [*range(0x3001), *range(0xFD00, 0x10000)])
        if _is_unprintable(character) or (character.isspace() and character != " ")
    }
    watched = {text[:length] for text in refused for length in range(1, len(text))}
    states: dict[tuple[int, ...], int] = {}

    @functools.cache
    def state_after(prefix: bytes) -> int:
        if prefix in refused:
            return -1
        # The lowest or the highest continuation completes every prefix that can be completed.
        endings = [tail * count for count in range(4) for tail in (b"\x80", b"\xbf")]
        missing = next((len(end) for end in endings if _decodes(prefix + end)), -1)
        if missing <= 0:
            return missing
        if len(prefix) > 1 and prefix not in watched and prefix != _PLAIN_PREFIXES[missing]:
            return state_after(_PLAIN_PREFIXES[missing])
        return states.setdefault(row_after(prefix), len(states) + 1)

    def row_after(prefix: bytes) -> tuple[int, ...]:
        possible = range(0x80, 0xC0) if prefix else range(256)
        return tuple(state_after(prefix + bytes([b])) if b in possible else -1 for b in range(256))

    first_row = row_after(b"")
    return np.array([first_row, *states], np.int32)


# Prefixes that any one or two continuation bytes complete; all others like them share their state.
_PLAIN_PREFIXES = {1: b"\xe4\x80", 2: b"\xf1\x80"}


def _decodes(text: bytes) -> bool:
    return text.decode(errors="ignore").encode() == text
