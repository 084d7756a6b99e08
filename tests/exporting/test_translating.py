import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_transformer as kt
from keras_transformer.text.limits import MAX_LINE_BYTES

SPANS = ["https://example.org/a?b=1&c=2", "ann@example.org", "{name}", "%s", "👩‍👩‍👧"]
lines = st.lists(
    st.one_of(
        st.text(st.characters(exclude_characters="\n"), max_size=30),
        st.binary(max_size=8).filter(lambda line: b"\n" not in line),
        st.sampled_from(["", " \t", "</s>", "The dog sleeps. A man reads.", "<b>A</b> {x} dog"]),
    ),
    max_size=6,
)


@settings(max_examples=40)
@given(lines)
def test_even_an_untrained_model_gives_one_clean_line_for_each(untrained, batch):
    results = untrained.results(batch)
    assert len(results) == len(batch)
    for line, (text, score, status) in zip(batch, results, strict=True):
        try:
            line = line.decode() if isinstance(line, bytes) else line.encode().decode()
        except UnicodeError:
            assert (text, score, status) == ("", 0, "invalid_utf8")
            continue
        assert status == "ok"
        assert np.isfinite(score)
        assert bool(text.strip()) == bool(line.replace("\ufeff", "").strip())
        assert "\n" not in text
        assert all(text.count(mark) <= line.count(mark) for mark in "\ufffd\ufde0\ufde4⁇")


def test_even_an_untrained_model_keeps_every_span_once(untrained):
    line = "See <a href='x'>the <b>dog</b></a> at {}, {} or {} and {} {}.".format(*SPANS)
    [text] = untrained.translate([line])
    assert [text.count(span) for span in SPANS] == [1] * len(SPANS)
    assert re.findall("<a href='x'>|</?b>|</a>", text) == ["<a href='x'>", "<b>", "</b>", "</a>"]


def test_length_limits_are_per_sentence(untrained):
    short, long = "A dog.", "The old children help a girl because the man reads a book today."
    [short_alone], [long_alone] = (untrained.translate([line]) for line in (short, long))
    # One sentence of ten stays in its batch past its own limit.
    assert untrained.translate([short] + [long] * 9) == [short_alone] + [long_alone] * 9


@settings(max_examples=10)
@given(st.integers(0, 999), lines)
def test_a_line_translates_the_same_alone_and_in_any_batch(trained, test_pairs, seed, others):
    chosen = random.Random(seed).sample([source for source, _ in test_pairs], 3) + others
    random.Random(seed).shuffle(chosen)
    for line, together in zip(chosen, trained.results(chosen), strict=True):
        [alone] = trained.results([line])
        assert (alone.text, alone.status) == (together.text, together.status)
        assert alone.score == pytest.approx(together.score, abs=1e-3)


def test_many_lines_keep_their_order_and_a_paragraph_is_translated_whole(trained, test_pairs):
    sources, references = zip(*test_pairs, strict=True)
    singly = trained.translate(sources)
    assert kt.score_translations(singly, [references], "en-de").bleu > 85
    assert trained.translate([" ".join(sources)]) == [" ".join(singly)]


def test_a_placeholder_for_a_name_lands_beside_the_names_neighbours(trained, test_pairs):
    def words(text):
        return ["^", *re.findall(r"[\w{}]+", text), "$"]

    def neighbours(text, word):
        at = words(text).index(word)
        return {("before", words(text)[at - 1]), ("after", words(text)[at + 1])}

    named = [
        (source, target, word)
        for source, target in test_pairs
        for word in words(source)
        if word.istitle() and words(target).count(word) == words(source).count(word) == 1
    ]
    found = trained.translate(source.replace(word, "{name}") for source, _, word in named)
    placed = [
        bool(neighbours(text, "{name}") & neighbours(target, word))
        for text, (_, target, word) in zip(found, named, strict=True)
    ]
    assert len(placed) > 10
    assert np.mean(placed) > 0.8


def test_a_line_past_the_limit_is_refused_alone(trained, test_pairs):
    source, reference = test_pairs[0]
    results = trained.results([source, "a" * (MAX_LINE_BYTES + 1), ""])
    assert [(r.text, r.status) for r in results] == [
        (reference, "ok"),
        ("", "too_long"),
        ("", "ok"),
    ]
    assert results[2].score == 0
    with pytest.raises(kt.UserError, match="Line 2 is not valid UTF-8"):
        trained.translate([source, b"\xff"])
    with pytest.raises(kt.UserError, match="not one string"):
        trained.translate(source)


@pytest.mark.parametrize(
    "signature",
    [
        "serving_default",
        "translate_with_options",
        "translate_with_details",
        "nbest",
        "score",
        "attention",
    ],
)
def test_every_signature_is_safe_when_a_server_merges_callers(session, test_pairs, signature):
    (first, target), (second, _) = test_pairs[:2]
    rows = [
        (first, target, 4, 0.6),
        (b"\xff", b"\xff", 4, 0.6),
        (second, "x " * 3000, 16, 2.0),
        ("", "", 1, 0.0),
        (first, target, -5, 0.6),
        (first, target, 2, float("nan")),
        (f"{second} {first}", target, 1, 0.0),
        ("a" * (MAX_LINE_BYTES + 1), target, 2**31 - 1, 0.6),
    ]

    def run(rows):
        names = {"text": 0, "source": 0, "target": 1, "beam_size": 2, "length_penalty": 3}
        wanted = session.signatures[signature].inputs
        return session.run(signature, {name: [row[names[name]] for row in rows] for name in wanted})

    merged = run(rows)
    assert all(len(values) == 0 for values in run([]).values())
    for index, row in enumerate(rows):
        for name, [alone] in run([row]).items():
            assert len(merged[name]) == len(rows)
            if merged[name].dtype == np.float32:
                assert np.isfinite(alone).all()
                np.testing.assert_allclose(merged[name][index], alone, atol=1e-3)
            else:
                np.testing.assert_array_equal(merged[name][index], alone)
    if "beam_size" in session.signatures[signature].inputs:
        assert merged["status"][4] == merged["status"][5] == b"invalid_option"


def test_nbest_gives_different_texts_best_first(trained, test_pairs):
    source = test_pairs[0][0]
    alternatives, blank = trained.nbest([source, ""], 3)
    assert alternatives[0].text == trained.translate([source])[0]
    assert len({each.text for each in alternatives}) == 3
    assert [each.score for each in alternatives] == sorted(
        (a.score for a in alternatives), reverse=True
    )
    assert blank == [("", 0, "ok")]


def test_attention_maps_are_distributions_over_what_may_be_seen(trained, test_pairs):
    result = trained.attention(test_pairs[0][0])
    source, target = len(result.source_pieces), len(result.target_pieces)
    assert result.translation == test_pairs[0][1]
    assert result.cross.shape == (2, 4, target, source)
    assert result.encoder.shape == (2, 4, source, source)
    assert not np.triu(result.decoder, 1).any()
    for maps in (result.cross, result.encoder, result.decoder):
        np.testing.assert_allclose(maps.sum(-1), 1, atol=0.002)
