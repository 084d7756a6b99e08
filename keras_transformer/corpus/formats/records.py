"""JSON, JSON Lines and Parquet: records with named fields, flat or one level deep."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson

from keras_transformer.corpus.formats.columns import find_columns, require_columns
from keras_transformer.corpus.formats.headerless import guess_columns
from keras_transformer.corpus.pairs import Pair, ReadOptions
from keras_transformer.corpus.text_files import open_bytes, read_lines, uncompressed_name
from keras_transformer.errors import UserError

_SAMPLE_RECORDS = 200
_PARQUET_BATCH = 4096

Placed = tuple[str, Any]  # where a record stands, such as "line 3", and the record


def read_json(path: Path, options: ReadOptions) -> Iterator[Pair]:
    """JSON Lines stream; a single JSON document is parsed whole."""
    if _is_json_lines(path, options.encoding):
        lines = enumerate(read_lines(path, options.encoding), 1)
        records = ((f"line {n}", _parse(line, path, n)) for n, line in lines if line.strip())
    else:
        text = "\n".join(read_lines(path, options.encoding))
        found = _records_in(_parse(text, path, 1)) if text.strip() else []
        records = ((f"record {n}", record) for n, record in enumerate(found, 1))
    return _pairs(records, str(path), options)


def _is_json_lines(path: Path, encoding: str) -> bool:
    """Either kind goes by either name: JSON Lines has a whole value in its first line, and more."""
    start = list(itertools.islice(filter(str.strip, read_lines(path, encoding)), 2))
    try:
        return len(start) == 2 and orjson.loads(start[0]) is not None
    except orjson.JSONDecodeError:
        named_lines = not uncompressed_name(path).lower().endswith(".json")
        return named_lines and not start[0].lstrip().startswith("[")


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{path}, line {line} is not valid JSON: {error.msg}.") from error


def _records_in(document: Any) -> list[Any]:
    """The records of an array, of `{"data": [...]}`, or of `{"en": [...], "de": [...]}`."""
    if isinstance(document, list):
        is_one_pair = bool(document) and all(isinstance(cell, str) for cell in document)
        return [document] if is_one_pair else document
    if not isinstance(document, dict):
        return [document]
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    nested = [value for value in lists.values() if isinstance(value[0], dict | list)]
    if len(nested) == 1:
        return nested[0]
    if not nested and len(lists) > 1 and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return [document]


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Pair]:
    import pyarrow
    import pyarrow.parquet

    with open_bytes(path) as file:
        try:
            # Parquet is read from its end, which a decompressing stream cannot seek to.
            is_plain = uncompressed_name(path) == path.name
            source = file if is_plain else pyarrow.BufferReader(file.read())
            batches = pyarrow.parquet.ParquetFile(source).iter_batches(_PARQUET_BATCH)
            rows = (row for batch in batches for row in batch.to_pylist())
            yield from _pairs(((f"row {n}", r) for n, r in enumerate(rows, 1)), str(path), options)
        except (pyarrow.ArrowException, UnicodeDecodeError) as error:
            reason = str(error).rstrip(".")
            raise UserError(f"{path} is not a readable Parquet file: {reason}.") from error


def _fields(record: Any, name: str, place: str) -> dict[str, Any]:
    """`{"translation": {"en": x}}` gives `{"translation.en": x}`, and a list gives positions."""
    if isinstance(record, list):
        return {str(number): value for number, value in enumerate(record, 1)}
    if not isinstance(record, dict):
        raise UserError(f"{name}, {place} is not a record with a source and a target.")
    fields = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields.update({f"{key}.{inner}": text for inner, text in value.items()})
        else:
            fields[key] = value
    return fields


def _text(value: Any, name: str, place: str, label: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    raise UserError(f"{name}, {place}: {label} should be text, not {type(value).__name__}.")


def _pairs(records: Iterable[Placed], name: str, options: ReadOptions) -> Iterator[Pair]:
    records = (placed for placed in records if placed[1] not in (None, {}, []))
    sample = list(itertools.islice(records, _SAMPLE_RECORDS))
    if not sample:
        return
    sampled = [_fields(record, name, place) for place, record in sample]
    labels = list({label.casefold(): label for fields in sampled for label in fields}.values())
    if isinstance(sample[0][1], list):
        cells = [list(map(str, fields.values())) for fields in sampled]
        labelled = None if options.columns else find_columns(cells[0], name, options)
        columns, has_header = (labelled, True) if labelled else guess_columns(cells, name, options)
        sample = sample[has_header:]
    else:
        columns = require_columns(labels, name, options)
    wanted = [labels[at] for at in columns.positions]

    def rows() -> Iterator[list[str]]:
        for place, record in itertools.chain(sample, records):
            fields = _fields(record, name, place)
            if not all(label in fields for label in wanted):
                fields = _respelled(fields, wanted, name, place)
            row = [_text(fields.get(label), name, place, label) for label in wanted]
            if row[0].strip() or row[1].strip():
                yield row

    yield from columns.pairs(rows(), name, options.langs)


def _respelled(fields: dict[str, Any], wanted: list[str], name: str, place: str) -> dict[str, Any]:
    """The wanted fields of a record that lacks one, or spells it in another case."""
    folded = {label.casefold(): value for label, value in fields.items()}
    found = {label: folded[label.casefold()] for label in wanted if label.casefold() in folded}
    parents = {label.partition(".")[0] for label in wanted}
    if not found and not any(fields.get(parent, "") is None for parent in parents):
        raise UserError(
            f"{name}, {place} has neither {wanted[0]} nor {wanted[1]}, only {', '.join(fields)}."
        )
    return found
