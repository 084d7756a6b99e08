import re
from random import Random

import pytest

from keras_transformer.corpus import read_corpus
from keras_transformer.corpus.synthetic import generate_pairs, write_demo_corpus
from keras_transformer.corpus.synthetic.grammar import sentence


@pytest.fixture(scope="module")
def drawn():
    rng = Random(0)
    return [sentence(rng) for _ in range(20_000)]


def test_an_english_sentence_has_one_translation(drawn):
    assert len(dict(drawn)) == len(set(drawn)) < len(drawn)


@pytest.mark.parametrize(
    ("english", "german"),
    [
        (r"^An old man ", r"^Ein alter Mann "),
        (r"^A small child ", r"^Ein kleines Kind "),
        (r"^The tired women ", r"^Die müden Frauen "),
        (r"^Two young girls ", r"^Zwei junge Mädchen "),
        (r"sees? a big dog\b", r"einen großen Hund\b"),
        (r"helps? the children", r"den Kindern"),
        (r"thanks? my old sister\b", r"meiner alten Schwester\b"),
        (r"^Today Anna has read", r"^Heute hat Anna .* gelesen\.$"),
        (r"that I have bought", r", dass ich .* gekauft habe\.$"),
        (r"because we ", r", weil wir .*(en|ern)\.$"),
        (
            r"plays? in the park (tomorrow|now)",
            r"(morgen|jetzt) im Park",
        ),
    ],
)
def test_agreement_and_word_order(drawn, english, german):
    translations = [target for source, target in drawn if re.search(english, source)]
    assert translations
    assert [text for text in translations if not re.search(german, text)] == []


def test_pairs_follow_from_the_seed():
    assert generate_pairs(50, seed=1) == generate_pairs(50, seed=1) != generate_pairs(50, seed=2)


def test_the_demo_splits_share_no_sentence(tmp_path):
    write_demo_corpus(tmp_path / "demo", train=3000, valid=200, test=100)
    splits = [dict(read_corpus(tmp_path / "demo" / s, "en-de")) for s in ("train", "valid", "test")]
    assert list(map(len, splits)) == [3000, 200, 100]
    assert len(set().union(*splits)) == 3300
    assert {len(source.split()) for source in splits[0]} == set(range(4, 15))
