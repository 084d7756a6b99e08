import pytest

from keras_transformer.text.slots import SLOTS
from keras_transformer.vocabulary import BYTE_IDS, SLOT_IDS

VALUES = [
    "https://example.org/a_(b)?c=d&e=%20#f",
    "https://example.org/cafe\u0301",
    "https://zh.example.org/wiki/中文",
    "www.example.de/x",
    "example.com",
    "first.o'last+tag@mail.example.co.uk",
    "{name}",
    "{0:.2f}",
    "{}",
    "{{ user.name }}",
    "${HOME}",
    "%s",
    "%1$s",
    "%(count)d",
    "%.2f",
    "%@",
    "%PATH%",
    "👨‍👩‍👧",
    "👍🏽 🇩🇪",
    "1️⃣",
    "❤️",
    '<img src="a.png" alt="A dog. A cat">',
    '<x id="1"/>',
    "<name>",
    "</s>",
    "".join(SLOTS),
    "\u2581",
    "\x00",
]


@pytest.mark.parametrize("value", VALUES, ids=ascii)
def test_a_value_follows_its_slot_byte_for_byte(harness, value):
    line = f"dog {value}, cat."
    assert harness.segments(line) == ["dog ⓪, cat."]
    assert harness.answer(line, ["Katze (⓪) Hund."]) == ([f"Katze ({value}) Hund."], [0])


@pytest.mark.parametrize(
    "line",
    [
        "I am 50% sure, 100%sure, and 5%ig",
        "a < b and c > d",
        "x <y and z> w",
        "the set {1, 2, 3} costs $5 @ home",
        "it &apos;s [sic] and/or © 2020",
    ],
)
def test_ordinary_text_is_not_protected(harness, line):
    assert harness.segments(line) == [line]


@pytest.mark.parametrize(
    ("line", "segments"),
    [
        ("see (https://example.org/a).", ["see (⓪)."]),
        ("狗https://example.org/a猫", ["狗⓪猫"]),
        ("<b><i>A dog.</i></b>", ["A dog."]),
        ('<a href="x">A <b>dog</b> runs.</a>', ["A« dog» runs."]),
        ("<b>A</b> dog <i>runs</i>", ["« A» dog« runs»"]),
        ("<b>A dog. A cat.</b> A cow.", ["A dog.", "A cat.", "A cow."]),
        ("A <b>dog. A</b> cat.", ["A« dog.", "A» cat."]),
        ("<ul><li>dog</li> <li>cat<br/>cow</li></ul>", ["dog", "cat", "cow"]),
        ("[b]dog[/b] <0>cat</0>.", ["« dog»« cat»."]),
        ("😀 A dog!😀 A cat. https://example.org", ["A dog!", "A cat."]),
        ("{a} {b} {c} {d} {e} dog {f}. A {g}.", ["⓪ ① ② ③ ⓪ dog ①.", "A ⓪."]),
        ("https://example.org 😀 <b> 12 </b>", []),
    ],
)
def test_what_the_model_sees(harness, line, segments):
    assert harness.segments(line) == segments
    assert harness([line]).lines == [line]


def test_tags_do_not_change_how_words_are_cut(harness):
    tagged, bare = harness(["<i>dog</i> <b><u>cat</u> horse</b>.", "dog cat horse."]).ids
    assert [piece for piece in tagged if piece not in SLOT_IDS] == bare


def test_each_alternative_places_values_in_its_own_order(harness):
    answer = harness.answer("{a} dog {b}. A {c}.", ["① Hund ⓪.", "⓪ ①."], ["Ein ⓪.", "⓪!"])
    assert answer == (["{b} Hund {a}. Ein {c}.", "{a} {b}. {c}!"], [0, 0])


def test_a_reused_slot_takes_its_values_in_order(harness):
    answer = harness.answer("{a} {b} {c} {d} {e} dog", ["③ ⓪ ② ⓪ ①"])
    assert answer == (["{d} {a} {c} {e} {b}"], [0])


def test_tags_nest_whatever_order_the_model_gives(harness):
    [line], _ = harness.answer("a <b>dog <i>cat</i></b> cow", ["w»x«y»z«."])
    assert line == "w<b>x<i>y</i>z</b>."


@pytest.mark.parametrize(
    ("output", "expected", "last_resorts"),
    [
        ("Ein« Hund» ⓪ da.", "Ein <b>Hund</b> {n} da.", 0),
        ("Ein« Hund» da.", "Ein <b>Hund</b> da {n}.", 1),
        ("Ein Hund» ⓪ da.", "<b>Ein Hund</b> {n} da.", 1),
        ("Ein« Hund ⓪ da .", "Ein <b>Hund {n} da</b> .", 1),
        ("Ein Hund", "<b>Ein Hund</b> {n}", 3),
    ],
)
def test_missing_spans_are_placed_and_counted(harness, output, expected, last_resorts):
    assert harness.answer("A <b>dog</b> {n} runs.", [output]) == ([expected], [last_resorts])


def test_a_slot_spelt_in_bytes_does_not_repeat_a_span(harness):
    output = harness.vocabulary.encode(f"Hund {SLOTS[0]}")
    output += [BYTE_IDS[byte] for byte in (SLOTS[0] + SLOTS[4]).encode()]
    assert harness.answer("dog {a}. A {b}.", [output], ["⓪"]) == (["Hund {a} {b}"], [0])


def test_a_word_never_touches_an_address(harness):
    answer = harness.answer("dog https://example.org/a {n}", ["Hund⓪s ①s"])
    assert answer == (["Hund https://example.org/a s {n}s"], [0])
