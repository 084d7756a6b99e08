import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from keras_transformer.decoding.beam_search import BeamSearch
from keras_transformer.decoding.cache import DecoderCache
from keras_transformer.decoding.constraints import Constraints, _byte_transitions
from keras_transformer.decoding.continuations import BLOCK, HEAD, best_continuations
from keras_transformer.layers.layout import HIDDEN, Layout
from keras_transformer.training.batching import pad_pairs
from keras_transformer.vocabulary import END, PAD, START
from tests.models import random_batch, small_model, small_vocabulary

WORDS = [300, 350, 410]  # on both sides of HEAD
SOURCES = [[280, 300, 399, 305], [410], [333, 334]]


@pytest.mark.parametrize("changes", [{"norm": "post"}, {"positions": "learned", "d_k": 3}])
def test_cached_steps_equal_the_full_forward_pass_however_beams_move_or_die(changes):
    model, ((source, _), _) = small_model(**changes), random_batch()
    random, beams = np.random.default_rng(0), 3
    cache = DecoderCache.start(model, source, beams)
    history = np.full((len(source), beams, 1), START)
    for position in range(20):  # long enough for the cache to grow
        live = random.random(history.shape[:2]) < 0.7
        live[:, position % beams] = True
        layout = Layout(np.where(live, history[:, :, -1], PAD), model.settings.heads)
        states, cache = cache.step(model, layout, position)
        full = model((source.repeat(beams, 0), history.reshape(-1, position + 1)))
        expected = full.numpy()[live.ravel(), -1]
        np.testing.assert_allclose(model.embedding.logits(states), expected, atol=2e-5)
        parents = np.array([random.choice(np.flatnonzero(row), beams) for row in live])
        cache = cache.following(parents)
        history = np.take_along_axis(history, parents[..., None], 1)
        history = np.concatenate([history, random.integers(4, 40, (*parents.shape, 1))], -1)


@pytest.mark.parametrize("beams", [1, 4, 9])
def test_the_best_continuations_are_those_of_a_full_sort(beams):
    random, width = np.random.default_rng(beams), HEAD + 256
    logits = random.normal(0, 3, (6, beams, width)).astype("float32")
    so_far, tail = -random.random((2, 6, beams), np.float32)
    head = HIDDEN * random.integers(2, size=(6, beams, HEAD)).astype("float32")
    bias = np.concatenate([head, tail[..., None].repeat(256, -1)], -1)
    totals = (log_softmax(logits, -1) + so_far[..., None] + bias).reshape(6, -1)
    order = random.permutation(6 * beams)
    packed, rows = logits.reshape(-1, width)[order], order.argsort().astype("int32")
    best, parents, pieces = best_continuations(
        packed, rows.reshape(6, beams), so_far, bias[..., : HEAD + BLOCK]
    )
    np.testing.assert_array_equal(parents * width + pieces, np.argsort(-totals)[:, :beams])
    np.testing.assert_allclose(best, -np.sort(-totals)[:, :beams], atol=1e-5)


@pytest.fixture(scope="module")
def three_word_search():
    """A random model that can say only `WORDS`, and the search over it."""
    vocabulary = small_vocabulary()
    model, constraints = small_model(len(vocabulary)), Constraints(vocabulary)
    constraints.banned = ~np.isin(np.arange(len(vocabulary)), [*WORDS, END])
    search = BeamSearch(model, constraints)
    (source, _), _ = pad_pairs([(ids, []) for ids in SOURCES])

    @tf.function(autograph=False)
    def run(max_length, alpha, beams, wanted):
        found = search(tf.constant(source), max_length, tf.fill([3], alpha), beams, wanted)
        return found.best(3, wanted)

    return model, lambda *arguments: [x.numpy() for x in run(*map(tf.constant, arguments))]


def next_log_probs(model, source, targets):
    """From the full forward pass, `[targets, time, WORDS + END]`."""
    inputs, _ = pad_pairs([(source, target) for target in targets])
    return log_softmax(model(inputs).numpy()[..., [*WORDS, END]], -1)


@pytest.mark.parametrize("alpha", [0.0, 0.6, 3.0])
def test_a_wide_beam_equals_exhaustive_search(three_word_search, alpha):
    model, search = three_word_search
    limits = [4, 2, 3]
    ids, scores, found = search(limits, alpha, 128, 5)
    assert found.all()
    for row, (source, limit) in enumerate(zip(SOURCES, limits, strict=True)):
        targets = [t for n in range(1, limit + 1) for t in itertools.product(WORDS, repeat=n)]
        ranked = []
        for target, log_probs in zip(targets, next_log_probs(model, source, targets), strict=True):
            choices = [*map(WORDS.index, target), 3]
            total = log_probs[range(len(choices)), choices].sum()
            ranked.append((total / ((5 + len(choices)) / 6) ** alpha, list(target)))
        best = sorted(ranked, reverse=True)[:5]
        assert [each[each > 0].tolist() for each in ids[row]] == [target for _, target in best]
        np.testing.assert_allclose(scores[row], [score for score, _ in best], atol=1e-4)


def test_one_beam_is_greedy(three_word_search):
    model, search = three_word_search
    for source, found in zip(SOURCES, search([7, 7, 7], 0.6, 1, 1)[0][:, 0], strict=True):
        target = []
        while len(target) < 7:
            choice = next_log_probs(model, source, [target])[0, -1, : 4 if target else 3].argmax()
            if choice == 3:
                break
            target.append(WORDS[choice])
        assert found[found > 0].tolist() == target


def accepted(text):
    state = 0
    for byte in text:
        if (state := _byte_transitions()[state, byte]) < 0:
            return False
    return state == 0


@given(st.randoms(use_true_random=False))
def test_any_walk_through_the_byte_automaton_is_one_clean_line(random):
    state, text = 0, b""
    while len(text) < 40 or state:
        text += bytes([random.choice(np.flatnonzero(_byte_transitions()[state] >= 0))])
        state = _byte_transitions()[state, text[-1]]
    assert len(text.decode().splitlines()) == 1
    assert "\ufffd" not in text.decode()


def test_the_byte_automaton_accepts_every_printable_character_and_no_marker():
    printable = [c for c in map(chr, range(0, 0x110000, 7)) if c.isprintable() and c != "\ufffd"]
    assert accepted("".join(printable).encode())
    for marker in "\0\t\n\r\x85\u2028\ufffd\ufde0\u3000":
        assert not accepted(marker.encode())
    for broken in (b"\xc3", b"\x80", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"):
        assert not accepted(broken)
