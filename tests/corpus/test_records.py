import pyarrow
import pyarrow.parquet
import pytest

from keras_transformer.corpus import read_corpus
from keras_transformer.errors import UserError

PAIRS = [("a", "b"), ("c", "d")]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl.gz"])
@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"de": "b", "en": "a"}\r\n\r\n{"EN": "c", "DE": "d"}',
        '[\n{"id": 1, "translation": {"en": "a", "de": "b"}},\n'
        '{"translation": null},{"translation": {"en": "c", "de": "d"}}]',
        '{"version": 1, "data": [{"source": "a", "target": "b"}, {"source": "c", "target": "d"}]}',
        '{"en": ["a", "c"], "de": ["b", "d"]}',
        '[["a", "b"], ["c", "d"]]',
        '[["de", "en"], ["b", "a"], ["d", "c"]]',
    ],
)
def test_json_layouts(load, name, text):
    assert load(name, text) == PAIRS


def test_a_missing_or_null_value_is_an_empty_side_and_a_number_is_text(load):
    text = '{"en": "a"}\n{"en": null, "de": "null"}\n{"en": 7, "de": "007"}\n'
    assert load("a.jsonl", text) == [("a", ""), ("", "null"), ("7", "007")]


def test_nested_fields_can_be_named(load):
    assert load("a.jsonl", '{"pair": {"x": "a", "y": "b"}}', columns="y,pair.x") == [("b", "a")]


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        ('{"en": "c", "de": }', "line 2 is not valid JSON"),
        ('{"en": "\\ud800", "de": "d"}', "line 2 is not valid JSON"),
        ('{"en": "c", "de": ["d"]}', "line 2: de should be text, not list"),
        ('{"fr": "c"}', "line 2 has neither en nor de"),
        ('"c"', "line 2 is not a record"),
    ],
)
def test_a_bad_record_names_its_line(load, second_line, message):
    with pytest.raises(UserError, match=message):
        load("a.jsonl", f'{{"en": "a", "de": "b"}}\n{second_line}\n')


def test_other_languages_are_listed(load):
    with pytest.raises(UserError, match=r"translation\.en.*translation\.ro"):
        load("a.jsonl", '{"translation": {"en": "a", "ro": "b"}}')


def test_nested_parquet_plain_or_compressed(tmp_path, load):
    table = pyarrow.table({"id": [1, 2], "translation": [{"de": t, "en": s} for s, t in PAIRS]})
    pyarrow.parquet.write_table(table, path := tmp_path / "a.parquet", row_group_size=1)
    assert list(read_corpus(path, "en-de")) == load("b.parquet.gz", path.read_bytes()) == PAIRS


def test_a_file_that_is_not_parquet_is_named(load):
    with pytest.raises(UserError, match=r"a\.parquet is not a readable Parquet file"):
        load("a.parquet", "en,de\na,b\n")
