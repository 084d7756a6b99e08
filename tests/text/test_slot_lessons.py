import re

import numpy as np
import pytest

from keras_transformer.text.slots import CLOSING_SLOT, OPENING_SLOT, VALUE_SLOTS
from keras_transformer.training.slot_lessons import SlotLessons
from keras_transformer.vocabulary import SLOT_IDS, Vocabulary

GERMAN, CHINESE = 1, 2


def encode(vocabulary, pairs):
    return [tuple(np.array(vocabulary.encode(text), np.int32) for text in pair) for pair in pairs]


@pytest.fixture(scope="module", params=[GERMAN, CHINESE], ids=["de", "zh"])
def taught(request, noun_sentences, nouns):
    """The vocabulary, the dictionary, and each pair before and after its lesson."""
    texts = [(row[0], row[request.param]) for row in noun_sentences]
    # Learning from single words keeps BPE from merging Chinese words that meet by chance.
    dictionary = {noun: words[request.param - 1] for noun, words in nouns.items()}
    spaced = [*dictionary.items(), (".", "。")] * 20
    vocabulary = Vocabulary.learn(spaced if request.param == CHINESE else texts, 500, langs="en-de")
    pairs = encode(vocabulary, texts)
    lessons, rng = SlotLessons.learn(pairs, vocabulary), np.random.default_rng(0)
    return vocabulary, dictionary, [(pair, lessons.apply(*pair, rng)) for pair in pairs]


def slots_in(ids):
    return [piece for piece in ids.tolist() if piece in SLOT_IDS]


def numbers_in(vocabulary, ids):
    return re.findall(r"\d+", vocabulary.decode(ids))


def test_both_sides_get_the_same_number_though_the_corpus_has_no_digit(taught):
    vocabulary, _, examples = taught
    numbers = [[numbers_in(vocabulary, ids) for ids in after] for _, after in examples]
    assert all(source == target for source, target in numbers)
    assert len({number for source, _ in numbers for number in source}) > 50


def test_both_sides_get_the_same_slots_and_every_slot_is_taught(taught):
    vocabulary, _, examples = taught
    sources = [slots_in(source) for _, (source, _) in examples]
    assert list(map(sorted, sources)) == [sorted(slots_in(target)) for _, (_, target) in examples]
    assert all(slots_in(ids) or numbers_in(vocabulary, ids) for _, (ids, _) in examples)
    assert {slot for slots in sources for slot in slots} == set(SLOT_IDS)
    assert any(slots.count(SLOT_IDS[0]) > 1 for slots in sources)


def test_a_value_replaces_a_word_and_its_translation(taught):
    vocabulary, dictionary, examples = taught
    checked = 0
    for before, after in examples:
        old, source, target = map(vocabulary.decode, (before[0], *after))
        lost = set(re.findall("[a-z]+", old)) - set(re.findall("[a-z]+", source))
        kept = re.findall("|".join(dictionary.values()), target)
        assert kept == [dictionary[word] for word in re.findall("[a-z]+", source)][::-1]
        checked += bool(lost)
    assert checked > 200


def test_a_tag_pair_wraps_words_and_their_translation(taught):
    vocabulary, dictionary, examples = taught
    checked = 0
    for _, after in examples:
        if slots_in(after[0]) == list(SLOT_IDS[-2:]) == slots_in(after[1]):
            source, target = (
                re.split(f"[{OPENING_SLOT}{CLOSING_SLOT}]", vocabulary.decode(ids))[1]
                for ids in after
            )
            expected = "".join(dictionary[word] for word in re.findall("[a-z]+", source)[::-1])
            assert re.sub(r"[ \d]", "", target) == expected
            checked += 1
    assert checked > 50


def test_lessons_have_the_pieces_that_splitting_gives(harness, noun_sentences, rng):
    vocabulary = harness.vocabulary
    pairs = encode(vocabulary, [row[:2] for row in noun_sentences])
    lessons = SlotLessons.learn(pairs, vocabulary)
    sources = [lessons.apply(*pair, rng)[0].tolist() for pair in pairs]
    markup = str.maketrans(
        {OPENING_SLOT: "<b>", CLOSING_SLOT: "</b>"} | dict.fromkeys(VALUE_SLOTS, "{n}")
    )
    lines = [
        re.sub("((?:<b>)+) ", r" \1", vocabulary.decode(ids).translate(markup)) for ids in sources
    ]
    # Splitting takes off what stands round the whole sentence, so those lines cannot match.
    inner = [
        n
        for n, line in enumerate(lines)
        if line.endswith(".") and line.count("<b>") == line.count("</b>")
    ]
    assert len(inner) > 500
    assert harness([lines[n] for n in inner]).ids == [sources[n] for n in inner]


def test_a_pair_with_no_known_words_is_unchanged(harness, rng):
    [pair] = encode(harness.vocabulary, [("dog cat.", "Hund Katze.")])
    source, target = SlotLessons.learn([], harness.vocabulary).apply(*pair, rng)
    assert source is pair[0]
    assert target is pair[1]


def test_equal_seeds_give_equal_lessons(harness, noun_sentences):
    pairs = encode(harness.vocabulary, [row[:2] for row in noun_sentences[:100]])

    def run():
        lessons, rng = SlotLessons.learn(pairs, harness.vocabulary), np.random.default_rng(1)
        return [ids.tolist() for pair in pairs for ids in lessons.apply(*pair, rng)]

    assert run() == run()
