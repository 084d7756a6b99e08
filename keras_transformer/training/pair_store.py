"""Encoded pairs in a scratch file, read in any order without being held in memory."""

import itertools
import os
import tempfile
from collections.abc import Iterable, Sequence

import numpy as np

from keras_transformer.vocabulary import Vocabulary

IdPair = tuple[np.ndarray, np.ndarray]
Ids = Sequence[int] | np.ndarray

_ID = np.dtype(np.int32)
_BOUND = np.dtype(np.int64)
_PAIRS_AT_ONCE = 4096


class PairStore:
    """Source and target ids without start or end marks. The files vanish with the process.

    Args:
        max_pieces: A pair with a longer side is left out, and counted in `too_long`.
    """

    def __init__(self, pairs: Iterable[tuple[Ids, Ids]], max_pieces: int) -> None:
        self._ids, self._bounds = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self._bounds.write(_BOUND.type(0).tobytes())
        self._count = self.too_long = self.tokens = end = 0
        pairs = iter(pairs)
        while chunk := list(itertools.islice(pairs, _PAIRS_AT_ONCE)):
            kept = [pair for pair in chunk if max(map(len, pair)) <= max_pieces]
            self.too_long += len(chunk) - len(kept)
            sides = [side for pair in kept for side in pair]
            lengths = np.fromiter(map(len, sides), _BOUND)
            self._ids.write(np.fromiter(itertools.chain.from_iterable(sides), _ID).tobytes())
            self._bounds.write((end + lengths.cumsum()).tobytes())
            end += int(lengths.sum())
            self._count += len(kept)
            self.tokens += int(batch_cost(lengths.reshape(-1, 2)).sum())
        self._ids.flush()
        self._bounds.flush()

    @classmethod
    def from_text(
        cls, pairs: Iterable[tuple[str, str]], vocabulary: Vocabulary, max_pieces: int
    ) -> "PairStore":
        def encoded() -> Iterable[tuple[Ids, Ids]]:
            texts = itertools.chain.from_iterable(pairs)
            while chunk := list(itertools.islice(texts, 2 * _PAIRS_AT_ONCE)):
                ids = vocabulary.encode_batch(chunk)
                yield from zip(ids[::2], ids[1::2], strict=True)

        return cls(encoded(), max_pieces)

    def __len__(self) -> int:
        return self._count

    def read(self, indices: Iterable[int]) -> list[IdPair]:
        # Plain reads, because a memory map would count every page touched against the process.
        ids_file, bounds_file, pairs = self._ids.fileno(), self._bounds.fileno(), []
        for index in indices:
            record = os.pread(bounds_file, 3 * _BOUND.itemsize, 2 * index * _BOUND.itemsize)
            start, middle, end = np.frombuffer(record, _BOUND).tolist()
            both = os.pread(ids_file, (end - start) * _ID.itemsize, start * _ID.itemsize)
            ids = np.frombuffer(both, _ID)
            pairs.append((ids[: middle - start], ids[middle - start :]))
        return pairs


def batch_cost(lengths: np.ndarray) -> np.ndarray:
    """What each pair of `[pairs, 2]` lengths counts towards a batch: its mean side, with END."""
    return lengths.mean(axis=1) + 1
