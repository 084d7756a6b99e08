"""Which target pieces are worth scoring for a source sentence."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from keras_transformer.decoding.continuations import HEAD
from keras_transformer.vocabulary import Vocabulary, sample_of

FREQUENT = 1000  # pieces that every sentence may use
CANDIDATES = 24  # for each source piece, beside itself
SAMPLE_PAIRS = 200_000

_SOURCE_PIECES_AT_ONCE = 512


class Shortlist(NamedTuple):
    """A sentence may use the frequent pieces, its own pieces, and their candidates."""

    frequent: np.ndarray  # bool [vocab_size]
    candidates: np.ndarray  # int32 [vocab_size, CANDIDATES], padded with zeros

    def always_allowed(self) -> np.ndarray:
        """The frequent pieces with the marks, slots and bytes, as booleans `[vocab_size]`."""
        return self.frequent | (np.arange(len(self.frequent)) < HEAD)

    @classmethod
    def of_everything(cls, vocab_size: int) -> "Shortlist":
        return cls(np.ones(vocab_size, bool), np.zeros((vocab_size, CANDIDATES), np.int32))

    @classmethod
    def from_text(cls, corpus: Iterable[tuple[str, str]], vocabulary: Vocabulary) -> "Shortlist":
        sides = map(vocabulary.encode_batch, zip(*sample_of(corpus, SAMPLE_PAIRS), strict=True))
        return cls.learn(list(zip(*sides, strict=True)), len(vocabulary))

    @classmethod
    def learn(
        cls, pairs: Sequence[tuple[Sequence[int] | np.ndarray, ...]], vocab_size: int
    ) -> "Shortlist":
        """Ranks each source piece's candidates by how often, and how faithfully, they meet it."""
        from scipy import sparse

        def occurrences(side: int) -> sparse.csr_array:
            ends = np.cumsum([0, *(len(pair[side]) for pair in pairs)])
            ids = np.concatenate([pair[side] for pair in pairs])
            counts = sparse.csr_array((np.ones(len(ids)), ids, ends), (len(pairs), vocab_size))
            return (counts > 0).astype(np.float32)

        by_source, targets = occurrences(0).T.tocsr(), occurrences(1)
        totals = targets.sum(0)
        frequent = np.zeros(vocab_size, bool)
        frequent[np.argsort(-totals, kind="stable")[:FREQUENT]] = True
        weights = ~frequent / np.maximum(totals, 1)

        candidates = np.zeros((vocab_size, CANDIDATES), np.int32)
        for first in range(0, vocab_size, _SOURCE_PIECES_AT_ONCE):
            rows = slice(first, first + _SOURCE_PIECES_AT_ONCE)
            merit = (by_source[rows] @ targets).toarray() ** 2 * weights
            best = np.argpartition(-merit, CANDIDATES)[:, :CANDIDATES]
            candidates[rows] = np.where(np.take_along_axis(merit, best, 1) > 0, best, 0)
        return cls(frequent, candidates)
