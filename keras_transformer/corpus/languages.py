"""Which label in a file (`en`, `EN-us`, `eng`, `English`, `text_en`) stands for which language."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from babel import Locale, localedata
from babel.core import get_global

from keras_transformer.langs import Langs, primary_subtag

SOURCE_WORDS = frozenset({"source", "src", "original"})
TARGET_WORDS = frozenset({"target", "tgt", "trg", "translation", "translated"})
TEXT_WORDS = frozenset(
    {"text", "txt", "sentence", "string", "segment", "content", "phrase", "term"}
)
_FILLERS = SOURCE_WORDS | TARGET_WORDS | TEXT_WORDS
_JOINED_ROLE = re.compile(rf"\b(source|src|target|tgt|trg)(?=lang|{'|'.join(sorted(TEXT_WORDS))})")


def words(label: str) -> list[str]:
    """`sourceText`, `SOURCETEXT` and `source_text` all give `["source", "text"]`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", label))
    return re.findall(r"[^\W_]+", _JOINED_ROLE.sub(r"\1 ", spaced.casefold()))


@functools.cache
def _english() -> Locale:
    return Locale("en")


def _canonical(subtag: str) -> str:
    """`deu` and `ger` both give `de`."""
    return primary_subtag(get_global("language_aliases").get(subtag, subtag))


def base_language(code: str) -> str:
    return _canonical(primary_subtag(code))


@functools.lru_cache(maxsize=4096)
def is_language(label: str) -> bool:
    """Whether a label is the code or the English name of any language."""
    names, first = _english().languages, "".join(words(label)[:1])
    is_code = _canonical(first) in names and all(map(_is_subtag, words(label)[1:]))
    return is_code or label.strip().title() in names.values()


def _is_subtag(word: str) -> bool:
    # `en_id` is a row's id far more often than the English of Indonesia.
    is_region = word.upper() in _english().territories and word != "id"
    return is_region or word.title() in _english().scripts


@functools.cache
def _names(code: str, langs: Langs) -> set[str]:
    """What a language is called in English and in both languages of the pair."""
    speakers = {"en", *filter(localedata.exists, map(base_language, langs))}
    names = (Locale(speaker).languages.get(base_language(code), "") for speaker in speakers)
    return {" ".join(words(name)) for name in names if name}


@functools.lru_cache(maxsize=4096)
def closeness(label: str, code: str, langs: Langs) -> int:
    """3 if a label is the language `code`, 2 for a wider or narrower variety, 1 for a label such as
    `text_en`, and 0 for anything else, which includes `pt-PT` for `pt-BR`.
    """
    if words(label) == words(code):
        return 3
    tag = [word for word in words(label) if word not in _FILLERS]
    if " ".join(tag) in _names(code, langs):
        tag = [base_language(code)]
    if not tag or not all(map(_is_subtag, tag[1:])):
        return 0
    if _canonical(tag[0]) != base_language(code) and tag[0] not in _names(code, langs):
        return 0
    offered, wanted = tag[1:], words(code)[1:]
    # Regions are compared with regions and scripts with scripts; their lengths tell them apart.
    if any(a != b and (len(a) == 4) == (len(b) == 4) for a in offered for b in wanted):
        return 0
    if not _FILLERS.isdisjoint(words(label)):
        return 1
    return 3 if offered == wanted else 2


def candidates(labels: Sequence[str], langs: Langs) -> tuple[list[int], list[int]]:
    """The positions of the labels that fit the source best, and of those that fit the target."""

    def best(code: str, other: str) -> list[int]:
        fits = [closeness(label, code, langs) for label in labels]
        # With `en:en-GB`, the label `en-GB` fits both, but belongs to the target alone.
        fits = [
            fit if fit > closeness(label, other, langs) else 0
            for fit, label in zip(fits, labels, strict=True)
        ]
        return [at for at, fit in enumerate(fits) if fit and fit == max(fits)]

    return best(langs.source, langs.target), best(langs.target, langs.source)


@functools.lru_cache(maxsize=4096)
def direction(source_label: str, target_label: str, langs: Langs) -> int:
    """1 if declared languages are `langs`, -1 if they are `langs` reversed, otherwise 0.

    An empty label is a language that the file leaves unsaid.
    """

    def fit(source: str, target: str) -> int:
        declared = [(source_label, source), (target_label, target)]
        fits = [closeness(label, code, langs) if label else 1 for label, code in declared]
        return sum(fits) if all(fits) else 0

    forward, backward = fit(*langs), fit(*reversed(langs))
    return -1 if backward > forward else min(forward, 1)
