"""Which words of a sentence pair translate each other, judged by how often they occur together."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keras_transformer.vocabulary import BYTE_IDS, WORD_START, Vocabulary

_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
# Over the letters of `_shape`. In a script without spaces, each piece counts as a word.
_WORD = re.compile(r"_?(?:(?P<unspaced>U|Bc*)|(?:W|w|bc*)(?:-?(?:w|bc*))*)")

_MAX_PIECES = 2_000_000  # read while learning; bounds time and memory
_MIN_SENTENCES, _MAX_SENTENCES = 3, 100  # consulted for each source word
_MAX_CANDIDATES = 8  # kept for each source word
_MIN_DICE = 0.2
_DISTANCE_COST = 0.1  # decides between repeats of a word
_COMPANION_SHARE = 0.6  # of a link's score, for a neighbour to join it: "ice cream", "Eis"


class Word(NamedTuple):
    text: str
    start: int  # in pieces
    stop: int
    unspaced: bool


class Link(NamedTuple):
    """Pieces of the source and of the target that mean the same."""

    source: range
    target: range
    score: float
    frequency: int  # of the source word


class WordAligner:
    """Links words one to one, best Dice coefficient first. Equal spellings always link."""

    def __init__(
        self, pairs: Sequence[tuple[np.ndarray, np.ndarray]], vocabulary: Vocabulary
    ) -> None:
        self._texts = [piece.lstrip(WORD_START).lower() for piece in vocabulary.pieces]
        self._shapes = [_shape(index, piece) for index, piece in enumerate(vocabulary.pieces)]
        self._dice: dict[str, dict[str, float]] = {}
        self._frequency: dict[str, int] = {}
        pieces = sum(len(source) + len(target) for source, target in pairs)
        self._learn(pairs[:: pieces // _MAX_PIECES + 1])

    def words(self, ids: list[int]) -> list[Word]:
        texts = [self._texts[piece] for piece in ids]
        return [
            Word("".join(texts[word.start() : word.end()]), *word.span(), bool(word.lastgroup))
            for word in _WORD.finditer("".join([self._shapes[piece] for piece in ids]))
        ]

    def align(self, source: list[Word], target: list[Word]) -> list[Link]:
        """Links that overlap on neither side, in source order."""
        scores = self._scores(source, target)

        def merit(cell: tuple[int, int]) -> float:
            distance = abs(cell[0] / len(source) - cell[1] / len(target))
            return scores[cell] - _DISTANCE_COST * distance

        free_source, free_target = set(range(len(source))), set(range(len(target)))
        links = []
        for i, j in sorted(scores, key=merit, reverse=True):
            if i in free_source and j in free_target:
                free_source.remove(i)
                free_target.remove(j)
                links.append((i, j))

        def widen(i: int, j: int) -> Link:
            enough = _COMPANION_SHARE * scores[i, j]
            rows = [
                n for n in (i - 1, i + 1) if n in free_source and scores.get((n, j), 0) > enough
            ]
            columns = [
                n for n in (j - 1, j + 1) if n in free_target and scores.get((i, n), 0) > enough
            ]
            free_source.difference_update(rows)
            free_target.difference_update(columns)
            frequency = self._frequency.get(source[i].text, 1)
            return Link(
                _cover(source, [i, *rows]), _cover(target, [j, *columns]), scores[i, j], frequency
            )

        return sorted((widen(i, j) for i, j in links), key=lambda link: link.source.start)

    def _scores(self, source: list[Word], target: list[Word]) -> dict[tuple[int, int], float]:
        places = defaultdict(list)
        for j, word in enumerate(target):
            places[word.text].append(j)
        scores = {}
        for i, word in enumerate(source):
            candidates = self._dice.get(word.text, {})
            for text in candidates:
                for j in places.get(text, ()):
                    scores[i, j] = candidates[text]
            # A word that is common on one side only is a false friend, like "die" or "was".
            if not candidates:
                scores.update({(i, j): 1.0 for j in places.get(word.text, ())})
        return scores

    def _learn(self, pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        sentences_with: dict[str, list[int]] = defaultdict(list)
        numbers: dict[str, int] = {}
        targets = []  # the numbers of each sentence's distinct words
        for index, (source, target) in enumerate(pairs):
            for text in {word.text for word in self.words(source.tolist())}:
                sentences_with[text].append(index)
            words = self.words(target.tolist())
            distinct = {numbers.setdefault(word.text, len(numbers)) for word in words}
            targets.append(np.fromiter(distinct, np.int32))
        if not numbers:
            return
        target_texts, target_frequency = list(numbers), np.bincount(np.concatenate(targets))

        for text, sentences in sentences_with.items():
            if len(sentences) < _MIN_SENTENCES:
                continue
            sample = sentences[:: len(sentences) // _MAX_SENTENCES + 1]
            seen, counts = np.unique(
                np.concatenate([targets[n] for n in sample]), return_counts=True
            )
            # One sighting is discounted, or any two rare words would seem to belong together.
            together = (counts - 1) * len(sentences) / len(sample)
            together = np.minimum(together, target_frequency[seen])
            dice = 2 * together / (len(sentences) + target_frequency[seen])
            best = np.argsort(-dice, kind="stable")[:_MAX_CANDIDATES]
            self._frequency[text] = len(sentences)
            self._dice[text] = {
                target_texts[seen[n]]: float(dice[n]) for n in best if dice[n] >= _MIN_DICE
            }


def _cover(words: list[Word], chosen: list[int]) -> range:
    return range(words[min(chosen)].start, words[max(chosen)].stop)


def _shape(index: int, piece: str) -> str:
    """One letter for a piece's part in a word.

    W starts a word, w continues one and U is of an unspaced script. B is the first byte of a CJK
    character, b of another letter and c any later byte. _ is a space, - a hyphen, . the rest.
    """
    if index < BYTE_IDS.start:
        return "."
    if index in BYTE_IDS:
        byte = index - BYTE_IDS.start
        if 0x80 <= byte < 0xC0:
            return "c"
        if 0xE3 <= byte <= 0xE9:
            return "B"
        return (
            "b" if 0xC3 <= byte <= 0xE1 or 0xEA <= byte <= 0xED or bytes([byte]).isalnum() else "."
        )
    text = piece.lstrip(WORD_START)
    if not text:
        return "_"
    if piece == "-":
        return "-"
    if any(unicodedata.category(character)[0] not in "LMN" for character in text):
        return "."
    if unicodedata.name(text[0], "").startswith(_UNSPACED_SCRIPTS):
        return "U"
    return "w" if text == piece else "W"
