from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_transformer.training.batching import Batches
from keras_transformer.training.pair_store import PairStore
from keras_transformer.training.variation import Variation
from keras_transformer.vocabulary import END

TARGETS = 1000  # pair n is made of the ids 10 + n and TARGETS + 10 + n


def batches_of(lengths, batch_tokens):
    pairs = (([10 + n] * k, [TARGETS + 10 + n] * (k + 1)) for n, k in enumerate(lengths))
    return Batches([PairStore(pairs, 256)], None, batch_tokens)


def rows(batch):
    (source, _), labels = batch
    return [(a[a > END].tolist(), b[b > END].tolist()) for a, b in zip(source, labels, strict=True)]


@settings(max_examples=40)
@given(st.lists(st.integers(1, 120), min_size=1, max_size=60), st.integers(1, 3))
def test_varied_rows_are_true_translations_and_the_shards_lose_nothing(lengths, shards):
    batches = batches_of(lengths, 400)
    for number in range(batches.per_epoch):
        varied = [
            sorted(row)
            for index in range(shards)
            for row in rows(batches.shard(number, index, shards, Variation(True, True)))
        ]
        for source, target in varied:
            sentences = list(dict.fromkeys(source))
            assert list(dict.fromkeys(target)) == [TARGETS + piece for piece in sentences]
            assert len(sentences) == 1 or (len(sentences) == 2 and len(target) <= 100)
        found, wanted = (
            Counter(piece for source, target in pairs for piece in source + target)
            for pairs in (varied, rows(batches[number]))
        )
        assert found == wanted


@pytest.mark.parametrize("joining", [False, True])
@pytest.mark.parametrize("reversing", [False, True])
def test_the_shares_of_joined_batches_and_of_reversed_rows(joining, reversing):
    batches = batches_of([4] * 200, 110)
    found = [rows(batches.shard(n, 0, 1, Variation(joining, reversing))) for n in range(300)]
    joined = np.mean([len(batch) < 15 for batch in found])
    turned = np.mean([source[0] > TARGETS for batch in found for source, _ in batch])
    assert joined == pytest.approx(0.6 * joining, rel=0.15)
    assert turned == pytest.approx(0.5 * reversing, rel=0.1)
