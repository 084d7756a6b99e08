from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_transformer.training.batching import Batches, permuted
from keras_transformer.training.pair_store import PairStore
from keras_transformer.vocabulary import END, START, UNKNOWN


def numbered_store(lengths, first=0):
    """Each pair's first source id is 10 plus its number."""
    pairs = (([10 + first + n] + [5] * (k - 1), [6] * k) for n, k in enumerate(lengths))
    return PairStore(pairs, max_pieces=256)


def numbers(batch):
    return (batch[0][0][:, 0] - 10).tolist()


def epoch(batches, number=0):
    return [batches[number * batches.per_epoch + n] for n in range(batches.per_epoch)]


@given(st.integers(1, 3000), st.integers(0, 99))
def test_permuted_is_a_permutation(size, seed):
    assert sorted(permuted(np.arange(size), size, np.random.default_rng(seed))) == list(range(size))


@settings(max_examples=40)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=200), st.integers(1, 900))
def test_an_epoch_holds_every_pair_once(lengths, batch_tokens):
    batches = Batches([numbered_store(lengths)], None, batch_tokens)
    for number in range(2):
        found = [numbers(batch) for batch in epoch(batches, number)]
        assert all(found)
        assert sorted(n for batch in found for n in batch) == list(range(len(lengths)))


def test_a_batch_is_the_shifted_pairs():
    store = PairStore([([7, 8], [9]), ([7], [4, 5, 6]), ([7] * 9, [4])], max_pieces=8)
    (source, target), labels = Batches([store], None, 100)[0]
    assert store.too_long == 1
    assert sorted(zip(source.tolist(), target.tolist(), labels.tolist(), strict=True)) == [
        ([7, END, 0], [START, 4, 5, 6], [4, 5, 6, END]),
        ([7, 8, END], [START, 9, 0, 0], [9, END, 0, 0]),
    ]


@pytest.fixture(scope="module")
def sorted_corpus():
    """Sorted by length within each of two domains, and larger than a pool."""
    lengths = np.sort(np.random.default_rng(0).integers(3, 40, (2, 40_000))).ravel()
    return epoch(Batches([numbered_store(lengths)], None, 4000))


def test_batches_hold_their_tokens_with_little_padding(sorted_corpus):
    tokens = np.array([(labels > 0).sum() for _, labels in sorted_corpus])
    assert np.abs(tokens / 4000 - 1).max() < 0.05
    assert tokens.sum() / sum(labels.size for _, labels in sorted_corpus) > 0.7


def test_a_corpus_sorted_by_length_and_domain_is_well_shuffled(sorted_corpus):
    assert sorted(n for batch in sorted_corpus for n in numbers(batch)) == list(range(80_000))
    first_domain = np.array([np.mean(np.array(numbers(b)) < 40_000) for b in sorted_corpus])
    assert np.abs(first_domain - 0.5).max() < 0.2
    widths = [labels.shape[1] for _, labels in sorted_corpus]
    assert abs(np.corrcoef(widths, range(len(widths)))[0, 1]) < 0.15
    assert abs(np.corrcoef(widths[1:], widths[:-1])[0, 1]) < 0.15


def test_weights_say_how_often_a_corpus_is_seen():
    stores = [numbered_store([5] * 100), numbered_store([]), numbered_store([5] * 20, first=100)]
    batches = Batches(stores, None, 120, weights=[0.5, 1, 3])
    seen = Counter(
        n for number in range(2) for batch in epoch(batches, number) for n in numbers(batch)
    )
    assert seen == {n: 1 if n < 100 else 6 for n in range(120)}


def test_a_batch_depends_on_its_number_and_seed_alone():
    store = numbered_store(range(1, 200))
    forwards, backwards, other = (Batches([store], None, 500, seed=seed) for seed in (1, 1, 2))
    expected = [numbers(forwards[n]) for n in range(90)]
    assert [numbers(backwards[n]) for n in reversed(range(90))] == expected[::-1]
    assert [numbers(other[n]) for n in range(90)] != expected
    shards = [n for index in range(3) for n in numbers(forwards.shard(7, index, 3))]
    assert sorted(shards) == sorted(expected[7])


def test_piece_dropout_hides_only_learned_pieces_and_never_a_label():
    store = PairStore([([4, 30, *range(300, 340)], [5, 31, *range(400, 440)])] * 50, 100)
    plain, noisy = (Batches([store], None, 2000, piece_dropout=share)[0] for share in (0, 0.25))
    np.testing.assert_equal(noisy[1], plain[1])
    for before, after in zip(plain[0], noisy[0], strict=True):
        changed = before != after
        assert (after[changed] == UNKNOWN).all()
        assert before[changed].min() >= 300
        assert changed[before >= 300].mean() == pytest.approx(0.25, abs=0.04)
