"""The columns of a table that has no header we know."""

import re
from collections import Counter
from collections.abc import Sequence

from keras_transformer.corpus.formats.columns import Columns, ambiguous, require_columns
from keras_transformer.corpus.languages import (
    SOURCE_WORDS,
    TARGET_WORDS,
    TEXT_WORDS,
    closeness,
    is_language,
    words,
)
from keras_transformer.corpus.pairs import ReadOptions
from keras_transformer.langs import Langs

Row = Sequence[str]

_HEADER_WORDS = (
    SOURCE_WORDS | TARGET_WORDS | TEXT_WORDS | {"input", "output", "column", "col", "id"}
)
_LABEL = re.compile(r"\w+([ _-]\w+)?", re.ASCII)
# A number, date, identifier with digits in it, URL or Creative Commons notice.
_NOT_TEXT = re.compile(r"[\d\W]*|[A-Za-z_.:#-]*\d[\w.:#-]*|https?://\S+|CC[- ]BY.*", re.ASCII)
_BOILERPLATE_CHARACTERS = 20


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells; of equally common ones, the one that comes first."""
    return Counter(map(len, rows)).most_common(1)[0][0]


def guess_columns(
    rows: Sequence[Row], name: str, options: ReadOptions, header_is_usual: bool = False
) -> tuple[Columns, bool]:
    """Finds the columns from the first rows, and whether the very first is a header after all."""
    first, langs = rows[0], options.langs
    if options.columns:
        columns = require_columns(first, name, options)
        return columns, all(_is_known_label(first[at], langs) for at in columns.positions)

    width = usual_width(rows)
    full_rows = [row for row in rows if len(row) >= width]
    texts = [at for at in range(width) if width == 2 or _is_text([row[at] for row in full_rows])]
    if len(texts) != 2 or len(first) < width or _may_be_header(rows, texts, langs, header_is_usual):
        raise ambiguous(name, first, langs)
    return Columns(tuple(texts), order_is_known=False), False


def _is_text(cells: list[str]) -> bool:
    """False for a column that is mostly numbers, ids, links or one repeated notice."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if 2 * sum(cell.isascii() and bool(_NOT_TEXT.fullmatch(cell)) for cell in filled) >= len(
        filled
    ):
        return False
    repeats = max(Counter(cell[:_BOILERPLATE_CHARACTERS] for cell in filled).values())
    return repeats == 1 or repeats <= 0.8 * len(filled)


def _is_known_label(cell: str, langs: Langs) -> bool:
    parts = [word.rstrip("0123456789") for word in words(cell) if not word.isdecimal()]
    is_role = bool(parts) and set(parts) <= _HEADER_WORDS
    is_ours = any(closeness(cell, code, langs) for code in langs)
    return not cell.endswith((".", "!", "?")) and (is_role or is_ours or is_language(cell))


def _may_be_header(
    rows: Sequence[Row], texts: list[int], langs: Langs, header_is_usual: bool
) -> bool:
    """Whether the first row could be labels, which must not be learned as a translation."""

    def is_labels(row: Row) -> bool:
        return all(at < len(row) and _LABEL.fullmatch(row[at].strip()) for at in texts)

    first, rest = [rows[0][at].strip() for at in texts], rows[1:]
    if all(_is_known_label(cell, langs) for cell in first):
        return True
    if not is_labels(rows[0]):
        return False
    if any("_" in cell or closeness(cell, code, langs) for cell in first for code in langs):
        return True
    # Bare words above sentences; in a glossary, they are just the first entry.
    above_sentences = bool(rest) and not any(map(is_labels, rest))
    return above_sentences and (header_is_usual or all(map(str.islower, first)))
