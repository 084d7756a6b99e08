from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from keras_transformer import read_corpus
from keras_transformer.config import DecodeSettings
from keras_transformer.decoding import shortlist as shortlists
from keras_transformer.decoding.beam_search import _follows_a_likelier_beam
from keras_transformer.decoding.continuations import HEAD
from keras_transformer.decoding.output import OutputLayer
from keras_transformer.decoding.shortlist import Shortlist
from keras_transformer.exporting.graph import TranslationGraph
from keras_transformer.exporting.saved_model import load_model
from keras_transformer.exporting.search_defaults import allow_cheap_shortcuts, tune_length_penalty
from keras_transformer.layers.layout import HIDDEN
from keras_transformer.vocabulary import UNKNOWN
from tests.models import small_model, small_vocabulary


def test_a_shortlist_learns_each_words_translation_among_chance_companions(monkeypatch):
    monkeypatch.setattr(shortlists, "FREQUENT", 1)
    random, article = np.random.default_rng(0), 999
    sources = random.integers(4, 400, (3000, 12))
    shortlist = Shortlist.learn([(ids, [article, *(ids + 400)]) for ids in sources], 1000)
    assert np.flatnonzero(shortlist.frequent).tolist() == [article]
    assert all(word + 400 in shortlist.candidates[word] for word in range(4, 400))
    assert not shortlist.candidates[400:].any()


@pytest.mark.parametrize("seed", range(3))
def test_a_sentence_sees_its_own_shortlist_whatever_shares_its_batch(seed):
    random, size = np.random.default_rng(seed), 1500
    model, banned = small_model(size), np.arange(size) % 100 == 99
    frequent = random.random(size) < 0.05
    candidates = random.integers(size, size=(size, shortlists.CANDIDATES), dtype=np.int32)
    output = OutputLayer(model, banned)
    output.use(Shortlist(frequent, candidates))
    source, states = random.integers(size, size=(4, 5), dtype=np.int32), random.normal(size=(4, 16))

    columns, bias = output.shortlisted(tf.constant(source), model.embedding.table.value)
    logits = (columns.logits(tf.constant(states, tf.float32)) + bias).numpy()
    for ids, state, row in zip(source, states, logits, strict=True):
        seen = (row > -1e6) & (columns.pieces.numpy() != UNKNOWN)
        pieces = columns.pieces.numpy()[seen]
        listed = {*range(HEAD), *np.flatnonzero(frequent), *ids, *candidates[ids].ravel()}
        assert pieces.tolist() == sorted(listed - {UNKNOWN, *np.flatnonzero(banned)})
        np.testing.assert_allclose(
            row[seen], (model.embedding.table.numpy() @ state)[pieces], atol=1e-4
        )


def test_a_beam_is_dropped_only_for_a_likelier_one_with_the_same_ending():
    ids = tf.constant([[[1, 7, 8], [2, 7, 8], [3, 6, 8], [4, 6, 8]]] * 2)
    log_probs = tf.constant([[-1.0, -2, -3, -4], [HIDDEN, -2, -3, HIDDEN]])
    dropped = _follows_a_likelier_beam(ids, log_probs).numpy()
    assert dropped[0].tolist() == [False, True, False, True]
    assert dropped[1, 1:3].tolist() == [False, False]


def test_the_length_penalty_with_the_best_validation_bleu_is_kept():
    def lines(sources):
        return [text if graph.settings.length_penalty == 1 else text[:-4] for text in sources]

    graph = SimpleNamespace(settings=DecodeSettings(), vocabulary=small_vocabulary(), lines=lines)
    valid = [("one two three four five six",) * 2] * 100
    assert tune_length_penalty(graph, valid[:99]) == "The length penalty is 0.6."
    assert tune_length_penalty(graph, valid) == "The length penalty is 1."


def test_only_shortcuts_that_cost_little_become_the_default(trained_home, demo_corpus):
    model, vocabulary = load_model(trained_home)
    graph = TranslationGraph(model, vocabulary, DecodeSettings())
    valid = list(read_corpus(demo_corpus / "valid", "en-de"))
    good = Shortlist.from_text(read_corpus(demo_corpus / "train", "en-de"), vocabulary)
    useless = Shortlist(np.zeros_like(good.frequent), np.zeros_like(good.candidates))
    for shortlist in (good, useless):
        allow_cheap_shortcuts(graph, shortlist, valid)
        assert graph.shortcuts.margin
        assert graph.shortcuts.shortlist == (shortlist is good)
    graph.settings = DecodeSettings(exact=True)
    assert allow_cheap_shortcuts(graph, good, valid) == "The default search is exact."
