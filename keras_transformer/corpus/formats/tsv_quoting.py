"""Whether the quotation marks in a tab-separated file are syntax or text.

Corpora are mostly written raw, and a reader that honours their quotes swallows whole lines.
Spreadsheets and data frames do quote. So a file counts as quoted only if every mark in it stands
where a CSV writer would put it, and something in it needed the quoting.
"""

import itertools
import re
from collections.abc import Iterator

_FIELD = r'"(?:[^"]|"")*+"|[^"\t]*+'
_RECORD = re.compile(rf"(?:{_FIELD})(?:\t(?:{_FIELD}))*+")
_FIELDS = re.compile(rf"(?:^|\t)({_FIELD})")
_MOST_LINES_IN_A_RECORD = 200


def _records(lines: Iterator[str]) -> Iterator[str]:
    """Joins lines until their quotation marks pair up."""
    for record in lines:
        if record.count('"') % 2:
            for line in itertools.islice(lines, _MOST_LINES_IN_A_RECORD):
                record += line
                if line.count('"') % 2:
                    break
        yield record.rstrip("\r\n")


def is_quoted(lines: Iterator[str], width: int) -> bool:
    """Judges a table's rows, each of which should have `width` cells."""
    needed = any_quoted = False
    quotes_all_text = quotes_commas = True  # the habits of R and of Excel
    for record in _records(lines):
        if '"' not in record:
            quotes_all_text = quotes_all_text and not any(map(str.isalpha, record))
            quotes_commas = quotes_commas and "," not in record
            continue
        if not _RECORD.fullmatch(record):
            return False
        any_quoted = True
        fields = _FIELDS.findall(record)
        fits_raw = all(line.count("\t") == width - 1 for line in record.split("\n"))
        needed = needed or (len(fields) == width and not fits_raw)
        for field in fields:
            quoted = field.startswith('"')
            needed = needed or '"' in field[1:-1]
            quotes_all_text = quotes_all_text and (quoted or not any(map(str.isalpha, field)))
            quotes_commas = quotes_commas and quoted == ("," in field)
    return any_quoted and (needed or quotes_all_text or quotes_commas)
