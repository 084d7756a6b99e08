"""How training text is normalised, and the rules that judge one pair on its own."""

import enum
import re
import unicodedata

from keras_transformer.corpus.settings import CleaningSettings

_SPACES = re.compile("[ \t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]+")
# Kana, Han and Hangul: one such character says about as much as three letters.
_DENSE = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]")
# Added to both lengths, because short phrases differ widely: "Go." is "Gehen Sie weiter!".
_RATIO_SLACK = 15


class Fate(enum.IntEnum):
    """What became of a pair from a training corpus."""

    KEPT = 0
    HELD_OUT = enum.auto()
    EMPTY = enum.auto()
    TOO_LONG = enum.auto()
    LENGTH_RATIO = enum.auto()
    DUPLICATE = enum.auto()
    IN_VALID = enum.auto()
    IN_GATE = enum.auto()


def clean_text(text: str) -> str:
    """NFC, stripped, with each run of spaces, tabs and line separators as one space."""
    if "  " in text or not text.isprintable():  # few lines need the slower substitution
        # Files joined with `cat` have byte-order marks in the middle.
        text = _SPACES.sub(" ", text.replace("\ufeff", ""))
    return unicodedata.normalize("NFC", text).strip()


def weighted_length(text: str) -> int:
    """Length in characters, made comparable between alphabets and Chinese, Japanese or Korean."""
    return len(text) if text.isascii() else len(text) + 2 * len(_DENSE.findall(text))


def judge(source: str, target: str, settings: CleaningSettings) -> Fate:
    """Why a normalised pair is unfit for training, or `KEPT`."""
    if not source or not target:
        return Fate.EMPTY
    short, long = weighted_length(source), weighted_length(target)
    if short > long:
        short, long = long, short
    if 0 < settings.max_length < long:
        return Fate.TOO_LONG
    if 0 < settings.max_length_ratio < (long + _RATIO_SLACK) / (short + _RATIO_SLACK):
        return Fate.LENGTH_RATIO
    return Fate.KEPT
