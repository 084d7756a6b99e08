"""Gettext PO catalogues."""

import re
from collections.abc import Iterator
from pathlib import Path

from translate.storage.pypo import pofile

from keras_transformer.corpus.formats.columns import other_languages
from keras_transformer.corpus.languages import direction
from keras_transformer.corpus.pairs import Pair, ReadOptions
from keras_transformer.corpus.text_files import open_bytes, read_lines
from keras_transformer.errors import UserError

_DECLARED_CHARSET = re.compile(r'^("Content-Type:[^\n]*charset=)([\w-]+)', re.MULTILINE)
_HEADER_BYTES = 1 << 16


def read_po(path: Path, options: ReadOptions) -> Iterator[Pair]:
    """A fuzzy or untranslated entry gives a pair with an empty side; an obsolete one, none."""
    catalogue = _parse(path, options.encoding)
    language = catalogue.parseheader().get("Language", "").partition("@")[0]
    way = direction("", language, options.langs)
    if not way:
        raise other_languages(str(path), [f"that of its messages and {language}"], options.langs)
    for unit in catalogue.units:
        if unit.isheader() or unit.isobsolete() or not unit.source:
            continue
        messages, translations = [unit.source], [unit.target]
        if unit.hasplural():
            # With one form or three, no translation belongs to the plural message alone.
            forms = 2 if len(unit.target.strings) == 2 else 1
            messages, translations = unit.source.strings[:forms], unit.target.strings[:forms]
        for message, translation in zip(messages, translations, strict=False):
            pair = str(message), "" if unit.isfuzzy() else str(translation or "")
            yield pair if way > 0 else (pair[1], pair[0])


def _declared_encoding(path: Path) -> str:
    with open_bytes(path) as file:
        declared = _DECLARED_CHARSET.search(file.read(_HEADER_BYTES).decode("latin-1"))
    return declared[2] if declared and declared[2] != "CHARSET" else "utf-8"  # a template's blank


def _parse(path: Path, encoding: str) -> pofile:
    # A catalogue declares its own encoding; only a deliberate choice overrides that.
    encoding = _declared_encoding(path) if encoding == "utf-8" else encoding
    text = "".join(f"{line}\n" for line in read_lines(path, encoding))
    try:
        # The text is decoded already, whatever its header says.
        return pofile.parsestring(_DECLARED_CHARSET.sub(r"\1UTF-8", text, count=1).encode())
    except ValueError as error:
        raise UserError(f"{path} is not a valid PO file: {str(error).strip()}.") from error
