import math
import random

import pytest

from keras_transformer import UserError, score_translations
from keras_transformer.evaluation import paired_bootstrap


def bleu(precisions, length=1, reference_length=1):
    brevity = min(1, math.exp(1 - reference_length / length))
    return 100 * brevity * math.prod(precisions) ** 0.25


def test_bleu_is_counted_over_the_corpus_not_averaged_over_sentences():
    scores = score_translations(["a b c d e", "f g h i"], [["a b c d x", "f g h i j k"]], "en-de")
    assert scores.bleu == pytest.approx(bleu([8 / 9, 6 / 7, 4 / 5, 2 / 3], 9, 11))
    assert "tok:13a" in scores.signature


def test_a_second_reference_counts():
    scores = score_translations(["a b c d e"], [["a b c d x"], ["x b c d e"]], "en-de")
    assert scores.bleu == pytest.approx(100)
    assert "nrefs:2" in scores.signature


@pytest.mark.parametrize("langs", ["en-zh", "en:zh-TW", "en-ja"])
def test_scripts_without_spaces_are_scored_by_character(langs):
    scores = score_translations(["我们喜欢猫"], [["我们喜欢狗"]], langs)
    assert scores.bleu == pytest.approx(bleu([4 / 5, 3 / 4, 2 / 3, 1 / 2]))


def test_the_papers_bleu_splits_compounds_and_says_so():
    lines = ["das US-Team gewinnt heute."], [["das US-Team gewinnt morgen."]]
    paper = score_translations(*lines, "en-de", "paper")
    assert paper.bleu == pytest.approx(bleu([6 / 7, 4 / 6, 3 / 5, 2 / 4]))
    assert "tok:moses+compound-split" in paper.signature


def test_tokenize_none_leaves_punctuation_attached():
    scores = score_translations(["a b c d e."], [["a b c d e!"]], "en-de", "none")
    assert scores.bleu == pytest.approx(bleu([4 / 5, 3 / 4, 2 / 3, 1 / 2]))
    assert "tok:none" in scores.signature


def test_unequal_counts_are_refused():
    with pytest.raises(UserError, match="2 lines"):
        score_translations(["a", "b"], [["a"]], "en-de")


def test_the_bootstrap_tells_a_real_difference_from_chance():
    references = [f"a b c d {n}" for n in range(400)]

    def system(share_right, seed):
        right = set(random.Random(seed).sample(references, round(400 * share_right)))
        return [line if line in right else "v w x y z" for line in references]

    systems = [system(0.5, 0), system(0.51, 1), system(0.7, 2), system(0.5, 0)]
    first, alike, better, same = paired_bootstrap(systems, [references], "en-de")
    # BLEU is here the share of right lines, so the binomial interval applies.
    assert first.bleu_interval == pytest.approx(100 * 1.96 * math.sqrt(0.25 / 400), rel=0.1)
    assert first.bleu_p_value is None
    assert better.bleu_p_value < 0.01 < 0.05 < alike.bleu_p_value
    assert same.bleu_p_value == same.chrf_p_value == 1
