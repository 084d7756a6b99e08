"""Any text that a format's own writer can store comes back from our reader unchanged."""

import csv
import io
import json
import unicodedata
from xml.sax.saxutils import escape

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from translate.storage.pypo import pofile

from keras_transformer.corpus import clean_pairs, clean_text, read_corpus

seeded = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def pair_lists(without=""):
    awkward = [c for c in '"",;|\t\n\r\u2028\x85\xa0 \\<&\'' if c not in without]
    ordinary = st.characters(exclude_categories=["Cs", "Cc", "Cn"], exclude_characters="\ufeff")
    text = st.text(st.sampled_from(awkward) | ordinary, max_size=12).filter(str.strip)
    return st.lists(st.tuples(text, text), min_size=1, max_size=5)


def delimited(delimiter):
    def write(pairs):
        csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows([("en", "de"), *pairs])
        return buffer.getvalue()

    return write


def json_lines(pairs):
    return "\n".join(json.dumps({"en": s, "de": t}, ensure_ascii=False) for s, t in pairs)


def json_array(pairs):
    return json.dumps([{"translation": {"en": s, "de": t}} for s, t in pairs], indent=1)


def parquet(pairs):
    table = pyarrow.Table.from_pylist([{"en": s, "de": t} for s, t in pairs])
    pyarrow.parquet.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


def xml(document, unit):
    def write(pairs):
        units = (unit.format(*(escape(text, {"\r": "&#13;"}) for text in pair)) for pair in pairs)
        return document.format("".join(units))

    return write


def po(pairs):
    catalogue = pofile()
    for source, target in pairs:
        catalogue.addsourceunit(source).target = target
    return bytes(catalogue)


WRITERS = {
    "comma.csv": delimited(","),
    "semicolon.csv": delimited(";"),
    "a.jsonl": json_lines,
    "a.json": json_array,
    "a.parquet": parquet,
    "a.tmx": xml(
        "<tmx><body>{}</body></tmx>",
        '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>',
    ),
    "a.xlf": xml(
        '<xliff><file source-language="en" target-language="de"><body>{}</body></file></xliff>',
        "<trans-unit><source>{}</source><target>{}</target></trans-unit>",
    ),
    "a.po": po,
}


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(pairs=pair_lists())
def test_round_trip(load, name, pairs):
    assert load(name, WRITERS[name](pairs)) == pairs


@seeded
@given(pairs=pair_lists())
def test_round_trip_through_quoted_tsv(load, pairs):
    pairs = [*pairs, ('a "b"', "c")]  # written as no raw file would have it
    assert load("a.tsv", delimited("\t")(pairs)) == pairs


@seeded
@given(pairs=pair_lists(without="\t\n\r"))
def test_round_trip_through_raw_tsv(load, pairs):
    pairs = [*pairs, ('a "b"', "c")]  # written as no quoting program would have it
    assert load("a.tsv", "".join(f"{s}\t{t}\n" for s, t in [("en", "de"), *pairs])) == pairs


@seeded
@given(pairs=pair_lists(without="\n"))
def test_aligned_files_never_shift(aligned, pairs):
    expected = [(s.removesuffix("\r"), t.removesuffix("\r")) for s, t in pairs]
    assert list(read_corpus(aligned("a", pairs), "en-de")) == expected


@seeded
@given(pairs=pair_lists())
def test_cleaning_keeps_first_copies_in_order(pairs):
    expected = dict.fromkeys((clean_text(s), clean_text(t)) for s, t in pairs)
    assert list(clean_pairs(pairs + pairs)) == list(expected)


@seeded
@given(text=st.text())
def test_clean_text_is_one_normalised_line_and_stays_so(text):
    cleaned = clean_text(text)
    assert len(cleaned.splitlines()) <= 1
    assert "\t" not in cleaned
    assert unicodedata.is_normalized("NFC", cleaned)
    assert clean_text(cleaned) == cleaned
