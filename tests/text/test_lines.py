import re
import unicodedata

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_transformer.corpus.cleaning import clean_text
from keras_transformer.text.lines import MAX_LINE_BYTES

seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)

SPANS = ["<b>", "</b>", "<br>", "<x/>", "{n}", "%s", "😀", "\ufde0", "\ufde4", "\ufde8", "\u2581"]
WORDS = ["dog", "A", "The", "Dr", "3", "狗", "é", "a@b.org", "https://example.org/a"]
MARKS = [*" " * 8, *'.,!?。"()<>{%\n\t\xa0', ". "]
awkward = st.lists(st.sampled_from(SPANS + WORDS + MARKS), max_size=40).map("".join)
# TensorFlow and Python may know different Unicode versions, which agree on the older characters.
old_characters = st.characters(codec="utf-8").filter(
    lambda character: unicodedata.ucd_3_2_0.category(character) != "Cn"
)
lines = awkward | st.text(old_characters, max_size=40)


def visible(text):
    return re.sub(r"[\s\ufeff]", "", unicodedata.normalize("NFD", text))


@pytest.fixture(scope="module")
def short(harness_for):
    return harness_for(max_pieces=16)


@seeded
@given(line=lines)
def test_copying_loses_and_adds_nothing_but_spaces(short, line):
    assert visible(short([line]).lines[0]) == visible(line)


@seeded
@given(
    words=st.lists(st.sampled_from([*WORDS, "{n}", "<b>cat</b>", "end.", "so,", "😀"]), max_size=40)
)
def test_well_spaced_text_comes_back_exactly(short, words):
    line = " ".join(words)
    assert short([line]).lines == [line]


@seeded
@given(batch=st.lists(lines | st.binary(max_size=20), max_size=5))
def test_rows_stay_aligned_and_independent(short, batch):
    batch = [line.encode() if isinstance(line, str) else line for line in batch]
    together, alone = short(batch), [short([line]) for line in batch]
    assert together.lines == [result.lines[0] for result in alone]
    assert together.ids == [ids for result in alone for ids in result.ids]
    assert together.segment_lines == [n for n, result in enumerate(alone) for _ in result.ids]
    assert all(0 < len(ids) <= 16 for ids in together.ids)


@seeded
@given(
    line=st.binary(max_size=12) | st.sampled_from([b"\xed\xa0\x80", b"\xc0\x80", b"\xef\xbf\xbd"])
)
def test_status_agrees_with_python_on_any_bytes(short, line):
    valid = line.decode(errors="ignore").encode() == line
    assert short([line]).status == ["ok" if valid else "invalid_utf8"]


@seeded
@given(line=lines.filter(lambda line: "\x1f" not in line))
def test_normalize_agrees_with_the_corpus_reader(harness, line):
    assert harness.codec.normalize(tf.constant([line])).numpy()[0].decode() == clean_text(line)


def test_refused_rows_are_empty_and_leave_the_others_alone(harness):
    longest = "dog " * (MAX_LINE_BYTES // 4)
    result = harness([b"a\xff", longest.encode() + b"s", longest.encode()])
    assert result.status == ["invalid_utf8", "too_long", "ok"]
    assert result.lines == ["", "", longest.strip()]


def test_blank_lines_have_no_segment(harness):
    result = harness(["", " \t", "\u3000\xa0\u2028", "\n \n", "\ufeff", "dog"])
    assert result.lines == ["", "", "", "", "", "dog"]
    assert result.segment_lines == [5]


def test_no_rows(harness):
    assert harness([]) == ([], [], [], [])


def test_plain_hands_over_each_line_whole(harness_for):
    plain = harness_for(max_pieces=16, plain=True)
    line = "A  dog. A <b>cat</b> {n}.\nhttps://example.org"
    result = plain([line, " ", "12"])
    assert result.ids == [plain.vocabulary.encode(text) for text in (clean_text(line), "12")]
    assert result.lines == [clean_text(line), "", "12"]


def test_the_graph_needs_no_python_and_no_tables(harness):
    graph = harness.copy.get_concrete_function().graph
    kinds = {operation.type for operation in graph.get_operations()}
    assert not [kind for kind in kinds if re.search("PyFunc|Table|Xla|Assert", kind)]
