"""Each row of the table in docs/model.md builds, with the parameter count printed there."""

import re
from pathlib import Path

import pytest

import keras_transformer as kt
from keras_transformer.config import parse_assignment

PAGE = (Path(__file__).parents[2] / "docs" / "model.md").read_text()
ROWS = re.findall(r"^\| (base|[A-E]|big) \| (.*?) ?\| ([\d,]+) \| \d+M \|", PAGE, re.MULTILINE)


def test_the_table_has_all_the_papers_rows():
    assert len(ROWS) == 20


@pytest.mark.parametrize(("row", "assignments", "count"), ROWS)
def test_a_row_builds(row, assignments, count):
    overrides = dict(map(parse_assignment, re.findall("`(.*?)`", assignments)))
    preset = "big" if row == "big" else "base"
    data = {"data.langs": "en-de", "data.train": ["corpus"]}
    settings = kt.load_settings(overrides={"preset": preset, **data, **overrides})
    assert kt.Transformer(37_000, settings.model).count_params() == int(count.replace(",", ""))
