"""TSV and CSV, as programs and spreadsheets write them."""

import csv
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from keras_transformer.corpus.formats.columns import Columns, ambiguous, find_columns
from keras_transformer.corpus.formats.headerless import guess_columns, usual_width
from keras_transformer.corpus.formats.tsv_quoting import is_quoted
from keras_transformer.corpus.pairs import Pair, ReadOptions
from keras_transformer.corpus.text_files import lines_with_ends, uncompressed_name
from keras_transformer.errors import UserError

_DELIMITERS = "\t;,|"  # the likelier a sign is in ordinary text, the later it is believed
_SAMPLE_LINES = 200
_MOST_TITLE_ROWS = 10
_LONGEST_CELL = 2**24


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    columns: Columns
    width: int
    skipped_lines: int
    header: list[str] | None


def read_delimited(path: Path, options: ReadOptions) -> Iterator[Pair]:
    # The default limit is 128 kB; an over-long cell is for cleaning to drop, not a reason to stop.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    table = _Table(path, options)
    if layout := table.layout():
        yield from layout.columns.pairs(table.rows(layout), str(path), options.langs)


def _cells(line: str, delimiter: str) -> list[str]:
    """One line on its own, read leniently: good enough to recognise a header."""
    return next(csv.reader([line.replace("\r", "")], delimiter=delimiter), [])


def _has_text(row: list[str]) -> bool:
    return any(map(str.strip, row))


def _is_title(line: str, delimiter: str) -> bool:
    """Whether a line has text in its first cell at most, and does not open a longer cell."""
    first, _, rest = line.partition(delimiter)
    return not _has_text(rest.split(delimiter)) and first.count('"') % 2 == 0


class _Table:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._name, self._options = path, str(path), options
        self._is_csv = uncompressed_name(path).lower().endswith(".csv")
        # A lone CR is text, unless it is the only line end that the file has.
        start = itertools.islice(lines_with_ends(path, options.encoding, ""), _SAMPLE_LINES)
        self._newline = "\n" if any(line.endswith("\n") for line in start) else "\r"
        self._head = list(itertools.islice(self._lines(), _SAMPLE_LINES))

    def _lines(self, skipped: int = 0) -> Iterator[str]:
        lines = lines_with_ends(self._path, self._options.encoding, self._newline)
        return itertools.islice(lines, skipped, None)

    def layout(self) -> _Layout | None:
        """None for a file with nothing in it."""
        if not any(line.strip().strip(_DELIMITERS) for line in self._head):
            return None
        by_number = any(map(str.isdecimal, self._options.columns or ()))
        return (None if by_number else self._layout_from_header()) or self._layout_from_rows()

    def _layout_from_header(self) -> _Layout | None:
        filled = [at for at, line in enumerate(self._head) if line.strip().strip(_DELIMITERS)]
        for rank, at in enumerate(filled[: _MOST_TITLE_ROWS + 1]):
            for delimiter in _DELIMITERS:
                header = _cells(self._head[at], delimiter)
                if not (columns := find_columns(header, self._name, self._options)):
                    continue
                below = [_cells(self._head[next_at], delimiter) for next_at in filled[rank + 1 :]]
                # `en` and `de` in every row are values, not labels.
                if below and all(
                    row[p : p + 1] == [header[p]] for row in below for p in columns.positions
                ):
                    return None
                return _Layout(delimiter, columns, len(header), at + 1, header)
        return None

    def _layout_from_rows(self) -> _Layout:
        delimiter = self._likeliest_delimiter()
        titles = itertools.takewhile(lambda line: _is_title(line, delimiter), self._head)
        skipped = len(list(titles))
        rows = self._sample(delimiter, skipped)
        if not rows or usual_width(rows) < 2:
            raise ambiguous(
                self._name, (rows or self._sample(delimiter, 0))[0], self._options.langs
            )
        columns, has_header = guess_columns(rows, self._name, self._options, self._is_csv)
        if has_header:
            return _Layout(delimiter, columns, len(rows[0]), skipped + 1, rows[0])
        return _Layout(delimiter, columns, max(usual_width(rows), len(rows[0])), skipped, None)

    def _likeliest_delimiter(self) -> str:
        def regular_rows(delimiter: str) -> float:
            rows = self._sample(delimiter, 0)
            widths = [len(row) for row in rows if len(row) > 1]
            return max(map(widths.count, set(widths)), default=0) / max(len(rows), 1)

        # Splitting any other text file at its commas would make pairs out of one language.
        return max(_DELIMITERS, key=regular_rows) if self._is_csv else "\t"

    def _sample(self, delimiter: str, skipped: int) -> list[list[str]]:
        lines = self._head[skipped:]
        width = usual_width([line.split("\t") for line in lines] or [[]])
        if delimiter == "\t" and not is_quoted(iter(lines), width):
            rows = [line.rstrip("\r\n").split("\t") for line in lines]
        else:
            rows = list(csv.reader((line.replace("\r", "") for line in lines), delimiter=delimiter))
        return list(filter(_has_text, rows))

    def rows(self, layout: _Layout) -> Iterator[list[str]]:
        """The chosen cells of each row that is not blank."""
        for line_number, row in self._parse(layout):
            # Files joined with `cat` repeat their header.
            if row == layout.header:
                continue
            if len(row) != layout.width:
                if _has_text(row[layout.width :]):
                    raise UserError(
                        f"{self._path}, line {line_number} has {len(row)} cells, not "
                        f"{layout.width}; text that holds {layout.delimiter!r} must be in quotes."
                    )
                row += [""] * (layout.width - len(row))
            cells = [row[at] for at in layout.columns.positions]
            if cells[0].strip() or cells[1].strip():
                yield cells

    def _parse(self, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
        skipped = layout.skipped_lines
        if layout.delimiter == "\t" and not is_quoted(self._lines(skipped), layout.width):
            for line_number, line in enumerate(self._lines(skipped), skipped + 1):
                yield line_number, line.removesuffix("\n").removesuffix("\r").split("\t")
            return
        # Spaces after the delimiters are layout if the first row has them throughout.
        first = layout.header or _cells(self._head[skipped], layout.delimiter)
        padded = len(first) > 1 and all(cell.startswith(" ") for cell in first[1:])
        reader = csv.reader(
            self._lines(skipped), delimiter=layout.delimiter, skipinitialspace=padded, strict=True
        )
        line_number = skipped + 1
        try:
            for row in reader:
                yield line_number, row
                line_number = skipped + reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{self._path}, line {line_number} has a quotation mark or line break out of "
                f"place ({str(error).partition(' - ')[0]})."
            ) from error
