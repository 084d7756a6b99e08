"""Teaches a model to carry slots and numbers, though its corpus holds few or none."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keras_transformer.text.slots import CLOSING_SLOT, OPENING_SLOT, VALUE_SLOTS
from keras_transformer.training.word_alignment import Link, Word, WordAligner
from keras_transformer.vocabulary import SLOT_IDS, WORD_START, Vocabulary

# Each is drawn from evenly. More than four values make the slots repeat.
_VALUE_COUNTS = (1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 5, 6)
_TAG_PAIR_COUNTS = (1, 1, 1, 2, 2, 3)
_LINKS_IN_TAG_PAIR = (1, 1, 1, 2, 2, 3, 4, 6)
_DIGIT_COUNTS = (2, 2, 3, 3, 4, 4, 4, 5, 6)
_NUMBER_SHARE = 0.25  # of the lessons with values, in which one is a number instead
_MIN_SCORE = 0.3  # of a link that a slot may replace

# The order of edits at one place.
_CLOSE, _INSERT, _OPEN, _REPLACE = range(4)


class _Edit(NamedTuple):
    """Puts `pieces` in place of `ids[start:stop]`."""

    start: int
    order: int
    stop: int
    pieces: list[int]


_EditPair = tuple[_Edit, _Edit]  # for the source and for the target


class SlotLessons:
    """Rewrites training pairs as `LineCodec.split` would hand them over if they held such spans.

        ▁A ▁dog ▁runs .   ->   ▁A ▁ VALUE ▁runs .   or   ▁A OPENING ▁dog CLOSING ▁runs .

    >>> lessons = SlotLessons.learn(pairs, vocabulary)
    >>> source_ids, target_ids = lessons.apply(*pairs[0], np.random.default_rng(0))
    """

    def __init__(self, aligner: WordAligner, vocabulary: Vocabulary) -> None:
        self._aligner = aligner
        self._starts_word = [piece.startswith(WORD_START) for piece in vocabulary.pieces]
        self._space, self._opening, self._closing, *self._values = map(
            vocabulary.pieces.index, (WORD_START, OPENING_SLOT, CLOSING_SLOT, *VALUE_SLOTS)
        )
        self._digits = [vocabulary.encode(digit)[-1] for digit in "0123456789"]

    @classmethod
    def learn(
        cls, pairs: Sequence[tuple[np.ndarray, np.ndarray]], vocabulary: Vocabulary
    ) -> "SlotLessons":
        """Learns which words translate each other from piece ids without start or end marks."""
        return cls(WordAligner(pairs, vocabulary), vocabulary)

    def apply(
        self, source_ids: np.ndarray, target_ids: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The pair with slots put in, up to 17 pieces longer, or as it is if nothing aligns."""
        source, target = source_ids.tolist(), target_ids.tolist()
        words = self._aligner.words(source), self._aligner.words(target)
        links = self._aligner.align(*words)
        if not links or not set(SLOT_IDS).isdisjoint(source + target):
            return source_ids, target_ids

        kind = rng.random()  # 45% replaced words, 10% those and tags, 30% tags, 15% an insertion
        values, tags = [], []
        if kind < 0.55:
            values = self._replace_words(source, target, links, len(words[0]), rng)
        if 0.45 <= kind < 0.85:
            tags = list(self._wrap_spans(links, rng))
        if not values and not tags:
            values = [self._insert_value((source, target), words, links, rng)]

        slotted = list(values)
        if values and rng.random() < _NUMBER_SHARE:
            digits = rng.choice(self._digits, _draw(_DIGIT_COUNTS, rng)).tolist()
            for edit in slotted.pop(0):
                edit.pieces.extend(digits)
        for number, pair in enumerate(sorted(slotted)):
            for edit in pair:
                edit.pieces.append(self._values[number % len(self._values)])
        source_edits, target_edits = zip(*values, *tags, strict=True)
        return (
            np.array(_edited(source, source_edits), source_ids.dtype),
            np.array(_edited(target, target_edits), target_ids.dtype),
        )

    def _replace_words(
        self,
        source: list[int],
        target: list[int],
        links: list[Link],
        word_count: int,
        rng: np.random.Generator,
    ) -> list[_EditPair]:
        def replace(ids: list[int], word: range) -> _Edit:
            space = [self._space] if self._starts_word[ids[word.start]] else []
            return _Edit(word.start, _REPLACE, word.stop, space)

        # Placeholders mostly stand for names, numbers and things: words that are rare, or spelled
        # alike in both languages. But any word may be drawn.
        alike_first = rng.random() < 0.5

        def commonness(link: Link) -> float:
            alike = [source[n] for n in link.source] == [target[n] for n in link.target]
            return 1 if alike and alike_first else link.frequency**0.25

        sure = [link for link in links if link.score >= _MIN_SCORE]
        sure.sort(key=lambda link: rng.exponential() * commonness(link))
        count = min(_draw(_VALUE_COUNTS, rng), word_count // 2)
        return [
            (replace(source, link.source), replace(target, link.target)) for link in sure[:count]
        ]

    def _wrap_spans(self, links: list[Link], rng: np.random.Generator) -> Iterator[_EditPair]:
        """Tag pairs, apart or nested, round runs of links that stay together in the target."""

        def tag(slot: int, order: int, source: int, target: int) -> _EditPair:
            return _Edit(source, order, source, [slot]), _Edit(target, order, target, [slot])

        wrapped: list[set[int]] = []
        for _ in range(_draw(_TAG_PAIR_COUNTS, rng)):
            first = _draw(range(len(links)), rng)
            run = links[first : first + _draw(_LINKS_IN_TAG_PAIR, rng)]
            start = min(link.target.start for link in run)
            stop = max(link.target.stop for link in run)
            if sum(start <= link.target.start < stop for link in links) > len(run):
                run = run[:1]
                start, stop = run[0].target.start, run[0].target.stop
            span = set(range(first, first + len(run)))
            if any(span & other and not (span <= other or other <= span) for other in wrapped):
                continue
            wrapped.append(span)
            # A pair that spans sentences leaves one of its tags in each.
            pair = [
                tag(self._opening, _OPEN, run[0].source.start, start),
                tag(self._closing, _CLOSE, run[-1].source.stop, stop),
            ]
            if first > 0 and rng.random() < 0.1:
                del pair[_draw((0, 1), rng)]
            yield from pair

    def _insert_value(
        self,
        sides: tuple[list[int], list[int]],
        words: tuple[list[Word], list[Word]],
        links: list[Link],
        rng: np.random.Generator,
    ) -> _EditPair:
        """A URL or emoji: first, after the last word, after the final stop or after any word."""
        link = links[_draw(range(len(links)), rng)]
        choices = (
            (0, 0),
            (words[0][-1].stop, words[1][-1].stop),
            (len(sides[0]), len(sides[1])),
            (link.source.stop, link.target.stop),
        )
        places = choices[_draw((0, 0, 1, 1, 1, 2, 3, 3, 3), rng)]
        glued = rng.random() < 0.15
        source, target = (
            _Edit(at, _INSERT, at, [] if at and (glued or side[-1].unspaced) else [self._space])
            for at, side in zip(places, words, strict=True)
        )
        return source, target


def _draw(choices: Sequence[int], rng: np.random.Generator) -> int:
    # `rng.choice` would first copy the choices to an array.
    return choices[int(rng.random() * len(choices))]


def _edited(ids: list[int], edits: Sequence[_Edit]) -> list[int]:
    result, done = [], 0
    for edit in sorted(edits):
        result += ids[done : edit.start] + edit.pieces
        done = edit.stop
    return result + ids[done:]
