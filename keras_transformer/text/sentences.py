"""Splits masked lines into sentences and what stands between and round them."""

import tensorflow as tf

from keras_transformer.text.languages import Language
from keras_transformer.text.rows import rewrite, split_at
from keras_transformer.text.slots import CLOSING_SLOT, OPENING_SLOT
from keras_transformer.text.spans import BLOCK, EMOJI, VALUE

_CUT = "\ufde8"
_CUT_TWICE = rf"\1{_CUT}\2{_CUT}\3"
# RE2 cannot look behind, so dots and spaces that end no sentence are swapped for these.
_INNER_DOT, _INNER_SPACE = "\ufde9", "\ufdea"

_TAGS = OPENING_SLOT + CLOSING_SLOT
_WORD_START = r"(?:^|[^\p{Latin}\p{Cyrillic}\p{Greek}\d'’])"
_CASED = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
_CLOSERS = rf"""(?:["'”’“‘»«›‹)\]]|[ \x{{A0}}\x{{202F}}]»| ?{CLOSING_SLOT})*"""
_OPENERS = rf"""(?:["'“‘„‚»«›‹(\[¿¡{OPENING_SLOT}]|[-–—«•{OPENING_SLOT}][ \x{{A0}}\x{{202F}}])*"""
_GAP = f"[ {EMOJI}]+"
_CJK_STOPS = "。｡！？"
_CJK_CLOSERS = f"”’」』）》】)\"'{CLOSING_SLOT}"
_NO_CJK_START = f"{_CJK_STOPS}{_CJK_CLOSERS}{EMOJI}{_CUT} ，、"
_FOR_EXAMPLE = rf"e\.g|i\.e|z[.{_INNER_DOT}] ?b"
# Dates keep their ordinal in any language's text.
_MONTHS = "Januar|Februar|März|Mai|Juni|Juli|Oktober|Dezember"

# Each is the end of a sentence, the gap after it, and the start of the next one.
_BOUNDARIES = (
    rf"([.!?؟।۔։።]{_CLOSERS})({_GAP})({_OPENERS}[\p{{Lu}}\p{{Lo}}\d{VALUE}]|$)",
    # Lower case may follow a stop that is a token of its own, or a word too long to be short.
    rf"([^.!?] \.|\p{{Ll}}{{4}}\.)({_GAP})(\p{{Ll}})",
    rf"([{_CJK_STOPS}]{CLOSING_SLOT}*)([ {EMOJI}]*)([^{_NO_CJK_START}])",
    # A quotation that と or って takes up, or that asks or exclaims, is part of its sentence.
    rf"(。[{_CJK_CLOSERS}]+)([ {EMOJI}]*)([^{_NO_CJK_START}とっ])",
    rf"([!?])([ {EMOJI}]*)(\p{{Han}})",
)


def _any_of(words: str) -> str:
    return "|".join(words.split())


def _missing_stop_rules(language: Language) -> list[tuple[str, str]]:
    """Captions and headlines often lack a stop: "a dog on a beach A man waves"."""
    if not language.sure_openers:
        return []
    opener, binder = f"(?:{_any_of(language.sure_openers)})", f"(?i:{_any_of(language.binders)})"
    initial = _CASED if language.capital_nouns else r"\p{Ll}"
    return [
        (rf"( {binder}) ({opener} )| ({opener} {binder}\b)", rf"\1{_INNER_SPACE}\2\3"),
        (rf"(\S \S+ {initial}[\p{{Latin}}-]+)( )({opener} {initial})", _CUT_TWICE),
        (_INNER_SPACE, " "),
    ]


def _nested_text(depth: int) -> str:
    """One character, or a whole tag pair with up to `depth` - 1 levels of pairs inside."""
    pair = f"|{OPENING_SLOT}{_nested_text(depth - 1)}*{CLOSING_SLOT}" if depth else ""
    return f"(?:[^{_TAGS}]{pair})"


# Tags whose partner is at the other end or in another sentence, opening emoji and bullets.
_WRAPPING = rf"^((?:[{_TAGS}{EMOJI} ]|[•▪◦*-] )*)({_nested_text(3)}*?)([{_TAGS} ]*)$"


class SentenceSplitter:
    """Cuts lines into parts that, put end to end, give the line with the target's spacing."""

    def __init__(self, source: Language, target: Language) -> None:
        keep = rf"\1{_INNER_DOT}\2"
        ordinal = r"|\d{1,3}|[IVX]{2,5}" if source.dotted_ordinals else ""
        may_end = rf"{_CASED}(?:\.{_CASED})*|(?i:{_any_of(source.final_abbreviations)}){ordinal}"
        self._rules = [(rf"({_WORD_START}(?:{may_end}))\.()", keep)]
        if source.openers:
            opener = rf"{_CLOSERS}{_GAP}{_OPENERS}(?:{_any_of(source.openers)})[ ,]"
            self._rules.append((rf"{_INNER_DOT}({opener})", r".\1"))
        self._rules += [
            (rf"({_WORD_START}(?i:{_any_of(source.abbreviations)}|{_FOR_EXAMPLE}) ?)\.()", keep),
            (rf"({_WORD_START}(?i:{_any_of(source.number_abbreviations)}))\.( [\d{VALUE}])", keep),
            (rf"(\d)\.( (?:{_MONTHS})\b)", keep),
            *[(boundary, _CUT_TWICE) for boundary in _BOUNDARIES],
            *_missing_stop_rules(source),
            (f"{_CUT} ?{_CUT}([^{VALUE}])", rf"{_CUT}{' ' * target.spaced}{_CUT}\1"),
            (rf" ?[\n{BLOCK}][ \n{BLOCK}]*", rf"{_CUT}\0{_CUT}"),
            (_INNER_DOT, "."),
        ]

    def split(self, masked: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The parts of `masked`, string [n], some of them empty, and the line of each."""
        sentences = split_at(rewrite(masked, *self._rules), _CUT)
        unwrap = _WRAPPING, _CUT_TWICE
        parts = split_at(rewrite(sentences.text, unwrap, (f"[{EMOJI}{BLOCK}]", VALUE)), _CUT)
        return parts.text, tf.gather(sentences.row, parts.row)
