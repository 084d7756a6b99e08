"""Token batches grouped by length, each a function of its number alone.

Because batch `n` depends on nothing that came before, the step count is the whole data position
of a checkpoint, and every worker can pick its own rows without talking to the others.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from keras_transformer.errors import UserError
from keras_transformer.training.pair_store import IdPair, PairStore, batch_cost
from keras_transformer.training.slot_lessons import SlotLessons
from keras_transformer.training.variation import UNVARIED, Variation
from keras_transformer.vocabulary import BYTE_IDS, END, PAD, START, UNKNOWN, Vocabulary

Batch = tuple[tuple[np.ndarray, np.ndarray], np.ndarray]

_POOL_PAIRS = 32_768  # pairs that are sorted by length together
_LENGTH_BLUR = 0.15  # batches of exactly one length learn badly
_LESSON_SAMPLE_PAIRS = 50_000


class Batches:
    """An endless sequence of shuffled batches from weighted corpora.

    An epoch holds each pair of a corpus `weight` times. It is dealt into pools; a pool is sorted
    by blurred length and cut into batches of about `batch_tokens` tokens a side.

    Args:
        slot_share: The share of pairs that are rewritten to teach protected spans.
        piece_dropout: The share of learned pieces that the model reads as the unknown mark.
    """

    def __init__(
        self,
        stores: Sequence[PairStore],
        vocabulary: Vocabulary,
        batch_tokens: int,
        *,
        weights: Sequence[float] | None = None,
        seed: int = 1,
        slot_share: float = 0.0,
        piece_dropout: float = 0.0,
    ) -> None:
        weighted = zip(stores, weights or [1.0] * len(stores), strict=True)
        self._shares = [
            (store, max(1, round(weight * len(store)))) for store, weight in weighted if len(store)
        ]
        if not self._shares:
            raise UserError("No training pair is left: all are empty or over train.max_pieces.")
        self._seed, self._slot_share, self._piece_dropout = seed, slot_share, piece_dropout
        pairs = sum(count for _, count in self._shares)
        tokens = sum(store.tokens * count / len(store) for store, count in self._shares)
        batches = min(pairs, max(1, round(tokens / batch_tokens)))
        self._pools_per_epoch = max(1, min(math.ceil(pairs / _POOL_PAIRS), batches // 16))
        self._batches_per_pool = min(
            round(batches / self._pools_per_epoch), pairs // self._pools_per_epoch
        )
        self.per_epoch = self._pools_per_epoch * self._batches_per_pool
        self._pool = functools.lru_cache(maxsize=1)(self._make_pool)
        self._lessons = (
            SlotLessons.learn(self.sample(_LESSON_SAMPLE_PAIRS), vocabulary) if slot_share else None
        )

    def __getitem__(self, number: int) -> Batch:
        return self.shard(number, 0, 1)

    def shard(self, number: int, index: int, count: int, variation: Variation = UNVARIED) -> Batch:
        """The rows of a batch that replica `index` of `count` trains on."""
        pairs = self._pairs(number, index, count, variation)
        inputs, labels = pad_pairs(variation.turned(pairs, self._random(6, number, index)))
        if self._piece_dropout:
            random = self._random(4, number, index)
            for ids in inputs:
                dropped = random.random(ids.shape) < self._piece_dropout
                ids[dropped & (ids >= BYTE_IDS.stop)] = UNKNOWN
        return inputs, labels

    def _pairs(self, number: int, index: int, count: int, variation: Variation) -> list[IdPair]:
        pool, place = divmod(number, self._batches_per_pool)
        pairs = variation.joined(self._pool(pool)[place], self._random(5, number))
        rows = range(index, len(pairs), count)
        if self._lessons is None:
            return [pairs[row] for row in rows]
        taught = self._random(1, number).random(len(pairs)) < self._slot_share
        return [
            self._lessons.apply(*pairs[row], self._random(2, number, row))
            if taught[row]
            else pairs[row]
            for row in rows
        ]

    def sample(self, most: int) -> list[IdPair]:
        """About `most` pairs, evenly spread over the corpora."""
        stores = [store for store, _ in self._shares]
        stride = math.ceil(sum(map(len, stores)) / most)
        return [pair for store in stores for pair in store.read(range(0, len(store), stride))]

    def _random(self, *keys: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *keys])

    def _make_pool(self, pool: int) -> list[list[IdPair]]:
        pairs: list[IdPair] = []
        dealt = 0
        for corpus, (store, count) in enumerate(self._shares):
            # Offsetting by the corpora before keeps the pools equal in size despite rounding.
            first, end = (
                (number * (dealt + count)) // self._pools_per_epoch
                - (number * dealt) // self._pools_per_epoch
                for number in (pool, pool + 1)
            )
            pairs += store.read(self._shuffled(corpus, len(store), first, end))
            dealt += count
        random = self._random(0, pool)
        costs = batch_cost(np.array([(len(source), len(target)) for source, target in pairs]))
        order = np.argsort(costs * random.lognormal(0, _LENGTH_BLUR, len(costs)))
        cuts = _equal_cuts(costs[order], self._batches_per_pool)
        batches = [[pairs[row] for row in rows] for rows in np.split(order, cuts)]
        return [batches[place] for place in random.permutation(len(batches))]

    def _shuffled(self, corpus: int, size: int, first: int, end: int) -> list[int]:
        """A stretch of a corpus's endless order: one fresh permutation after another."""
        laps, places = np.divmod(np.arange(first, end), size)
        for lap in np.unique(laps).tolist():
            places[laps == lap] = permuted(places[laps == lap], size, self._random(3, corpus, lap))
        return places.tolist()


def permuted(places: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """`permutation[places]` for a random permutation of `range(size)` that is never stored."""
    side = math.isqrt(size - 1) + 1
    rounds = random.integers(side, size=(6, side))
    places, outside = places.copy(), np.ones(len(places), bool)
    # A Feistel network permutes a square; places that leave the range go round again.
    while outside.any():
        row, column = np.divmod(places[outside], side)
        for shifts in rounds:
            row, column = column, (row + shifts[column]) % side
        places[outside] = row * side + column
        outside = places >= size
    return places


def _equal_cuts(costs: np.ndarray, parts: int) -> np.ndarray:
    """Where to cut so that the parts cost about the same and none is empty."""
    number = np.arange(1, parts)
    cuts = np.searchsorted(costs.cumsum(), costs.sum() * number / parts)
    return np.clip(np.maximum.accumulate(cuts - number), 0, max(0, len(costs) - parts)) + number


def pad_pairs(pairs: Sequence[IdPair]) -> Batch:
    """`((source + END, START + target), target + END)`, each padded to `[pairs, time]`."""
    source, labels = (_with_end([pair[side] for pair in pairs]) for side in (0, 1))
    decoder_input = np.roll(labels, 1, axis=1)
    decoder_input[:, 0] = START
    decoder_input[labels == PAD] = PAD
    return (source, decoder_input), labels


def _with_end(sentences: Sequence[np.ndarray]) -> np.ndarray:
    padded = np.full((len(sentences), max(map(len, sentences), default=0) + 1), PAD, np.int32)
    for row, ids in zip(padded, sentences, strict=True):
        row[: len(ids)] = ids
        row[len(ids)] = END
    return padded
