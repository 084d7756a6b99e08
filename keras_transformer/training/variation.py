"""Makes more of a corpus that is read many times, by joining its pairs and turning them round."""

from typing import NamedTuple

import numpy as np

from keras_transformer.config import TrainSettings
from keras_transformer.training.pair_store import IdPair

_JOINED_BATCHES = 0.6  # whole batches, so that their rows stay alike in length
_LONGEST_JOINED = 100  # with a slot lesson, this still fits the fewest positions a model can have


class Variation(NamedTuple):
    """What is done to the pairs at some point of a training."""

    joining: bool = False
    reversing: bool = False

    @classmethod
    def at(cls, spent: float, recipe: TrainSettings) -> "Variation":
        """`spent` is the share of the budget that is used up."""
        return cls(spent < recipe.join_until, spent < recipe.reverse_until)

    def joined(self, pairs: list[IdPair], random: np.random.Generator) -> list[IdPair]:
        """A batch's pairs, perhaps joined two by two at random."""
        if not self.joining or random.random() >= _JOINED_BATCHES:
            return pairs
        order = random.permutation(len(pairs))
        result: list[IdPair] = []
        for first in range(0, len(pairs), 2):
            couple = [pairs[row] for row in order[first : first + 2]]
            source, target = map(np.concatenate, zip(*couple, strict=True))
            fits = max(len(source), len(target)) <= _LONGEST_JOINED
            result += [(source, target)] if fits else couple
        return result

    def turned(self, pairs: list[IdPair], random: np.random.Generator) -> list[IdPair]:
        """The pairs, perhaps half of them from target to source."""
        if not self.reversing:
            return pairs
        return [pair[::-1] if random.random() < 0.5 else pair for pair in pairs]


UNVARIED = Variation()
