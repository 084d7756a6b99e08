import functools

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import keras_transformer as kt
from keras_transformer.corpus.synthetic import generate_pairs
from keras_transformer.vocabulary import END
from tests.models import small_vocabulary

graph_tokenizer = functools.cache(lambda: small_vocabulary().graph_tokenizer())


@given(st.text() | st.text("a ▁\ufdd0\ufdd1\ufdd2\ufde0\ufffd\n"))
@example("m² ½ ﬁ  </s> <s> <unk> <pad> <0x0A> ⁇\u00a0")
def test_any_text_survives_in_python_and_in_the_graph(text):
    vocabulary = small_vocabulary()
    ids = vocabulary.encode(text)
    assert vocabulary.decode(ids) == text
    assert all(piece > END for piece in ids)
    in_graph = graph_tokenizer().tokenize(f"x{text}")
    assert in_graph.numpy().tolist() == vocabulary.encode(f"x{text}")
    assert graph_tokenizer().detokenize(in_graph).numpy().decode() == f"x{text}"


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_a_small_corpus_gives_a_smaller_vocabulary_and_always_the_same(algorithm):
    pairs = generate_pairs(20, seed=0)
    first, second = (
        kt.Vocabulary.learn(pairs, 8000, langs="en-de", algorithm=algorithm) for _ in "12"
    )
    assert 266 < len(first) < 2000
    assert first.model_proto == second.model_proto


def test_a_size_too_small_for_the_characters_says_what_is_needed():
    with pytest.raises(kt.UserError, match=r"vocab.size is 270, but .* at least \d+ pieces"):
        kt.Vocabulary.learn(generate_pairs(20, seed=0), 270, langs="en-de")
    with pytest.raises(kt.UserError, match=r"vocab\.size is 5"):
        kt.Vocabulary.learn(generate_pairs(20, seed=0), 5, langs="en-de")


def test_a_much_longer_target_language_gets_more_room():
    pairs = [(source, f"{target} {target}") for source, target in generate_pairs(50, seed=0)]
    vocabulary = kt.Vocabulary.learn(pairs, 500, langs="en-de")
    source, target = (sum(len(vocabulary.encode(pair[n])) for pair in pairs) for n in (0, 1))
    assert vocabulary.length_ratio == pytest.approx(target / source, abs=0.01)
    assert vocabulary.length_ratio > small_vocabulary().length_ratio == 1


def test_saving_keeps_everything_and_a_newer_format_is_refused(tmp_path):
    saved = small_vocabulary()
    saved.save(tmp_path)
    loaded = kt.Vocabulary.load(tmp_path)
    for name in ("model_proto", "langs", "sentence_pieces", "length_ratio"):
        assert getattr(loaded, name) == getattr(saved, name)
    (tmp_path / "vocabulary.json").write_text('{"format_version": 99}')
    with pytest.raises(kt.UserError, match="format 99"):
        kt.Vocabulary.load(tmp_path)
