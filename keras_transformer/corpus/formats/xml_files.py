"""TMX and XLIFF, read one unit at a time, because translation memories run to gigabytes."""

import codecs
import functools
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from keras_transformer.corpus.formats.columns import Columns, other_languages
from keras_transformer.corpus.languages import candidates
from keras_transformer.corpus.pairs import Pair, ReadOptions
from keras_transformer.corpus.text_files import open_bytes
from keras_transformer.errors import UserError

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# These hold the original document's formatting codes, such as RTF, and not its words.
_FORMATTING = frozenset({"bpt", "ept", "it", "ut"})
_UNTRANSLATED_STATES = frozenset({"new", "needs-translation", "initial"})


def _units(path: Path, encoding: str, *tags: str) -> Iterator[etree._Element]:
    """Each element with one of the tags. It is freed when the next one is asked for."""
    codec = codecs.lookup(encoding).name
    with open_bytes(path) as file:
        try:
            for _, unit in etree.iterparse(
                file,
                tag=[f"{{*}}{tag}" for tag in tags],
                # XML declares its own encoding; only a deliberate choice overrides that.
                encoding=None if codec.startswith("utf") else codec.replace("iso8859", "iso-8859"),
                resolve_entities=False,
                load_dtd=False,
                no_network=True,
                remove_comments=True,
                remove_pis=True,
            ):
                yield unit
                unit.clear()
                while unit.getprevious() is not None:
                    del unit.getparent()[0]
        except etree.XMLSyntaxError as error:
            reason = error.msg.partition(", line ")[0].strip().rstrip(".")
            line = max(error.lineno, 1)
            raise UserError(f"{path}, line {line} is not valid XML: {reason}.") from error


def _text(element: etree._Element | None, path: Path) -> str:
    if element is None:
        return ""
    parts = [element.text or ""]
    for child in element:
        if child.tag is etree.Entity:
            raise UserError(
                f"{path}, line {element.sourceline} uses the entity {child.text}, which is not "
                "expanded; write its text in its place."
            )
        tag = etree.QName(child).localname
        if tag == "cp":
            parts.append(chr(int(child.get("hex"), 16)))
        elif tag not in _FORMATTING:
            parts.append(_text(child, path) or child.get("equiv-text") or child.get("equiv") or "")
        parts.append(child.tail or "")
    return "".join(parts)


def read_tmx(path: Path, options: ReadOptions) -> Iterator[Pair]:
    """A unit that lacks one of the two languages gives a pair with an empty side."""
    sides_of = functools.cache(lambda labels: candidates(labels, options.langs))
    present: set[str] = set()
    waiting: list[Pair] | None = []  # until one whole pair shows that the languages are right
    for unit in _units(path, options.encoding, "tu"):
        variants = unit.findall("{*}tuv")
        labels = tuple(tuv.get(_XML_LANG) or tuv.get("lang") or "?" for tuv in variants)
        present.update(labels)
        sides = sides_of(labels)
        for code, side in zip(options.langs, sides, strict=True):
            if len(varieties := sorted({labels[at].lower() for at in side})) > 1:
                raise UserError(
                    f"{path}, line {unit.sourceline} has both {varieties[0]} and {varieties[1]} "
                    f"for {code}; name one in --langs, like en:pt-BR."
                )
        sources, targets = (
            [_text(variants[at].find("{*}seg"), path) for at in side] or [""] for side in sides
        )
        pairs = [(source, target) for source in sources for target in targets if source or target]
        if waiting is not None:
            waiting += pairs
            if not all(sides):
                continue
            pairs, waiting = waiting, None
        yield from pairs
    if waiting is not None:
        raise other_languages(str(path), present or ["none"], options.langs)


def read_xliff(path: Path, options: ReadOptions) -> Iterator[Pair]:
    """XLIFF 1.2 and 2. A unit that awaits translation gives a pair with an empty side."""
    with_languages = Columns(positions=(0, 1, 2, 3))
    return with_languages.pairs(_xliff_rows(path, options.encoding), str(path), options.langs)


def _xliff_rows(path: Path, encoding: str) -> Iterator[tuple[str, str, str, str]]:
    for unit in _units(path, encoding, "trans-unit", "segment"):
        source, target = unit.find("{*}source"), unit.find("{*}target")
        # Tools fill an untranslated target with a copy of the source.
        if target is not None and target.get("state", unit.get("state")) in _UNTRANSLATED_STATES:
            target = None
        texts = _text(source, path), _text(target, path)
        if any(texts):
            source_label = _language(unit, source, "source-language", "srcLang")
            yield *texts, source_label, _language(unit, target, "target-language", "trgLang")


def _language(unit: etree._Element, side: etree._Element | None, *attributes: str) -> str:
    if side is not None and (own := side.get(_XML_LANG)):
        return own
    declared = (parent.get(key) for parent in unit.iterancestors() for key in attributes)
    return next(filter(None, declared), "")
