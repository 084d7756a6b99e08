"""Finds the spans that must come through translation unchanged, and masks them.

Patterns are RE2. None may read far past its start and then fail while another matches inside
what it read, or a hostile line would take quadratic time.
"""

import tensorflow as tf

from keras_transformer.text.rows import indices_of, split_around
from keras_transformer.text.slots import CLOSING_SLOT, OPENING_SLOT, VALUE_SLOTS

VALUE = VALUE_SLOTS[0]  # values are numbered once the segments are known
# Two kinds of value that the sentence splitter tells apart. No model sees these marks.
EMOJI, BLOCK = "\ufde6", "\ufde7"

# Our own marks, what the vocabulary escapes, and control characters, which no search emits.
RESERVED = r"[\x{FDD0}-\x{FDEF}\x{2581}\x00-\x08\x0e-\x1b\x1f\x7f]+"

_CJK = r"\x{2E80}-\x{9FFF}\x{AC00}-\x{D7FF}"
_NEVER_IN_URL = r'\x00-\x20\x7f-\x{A0}<>"«»\x{2000}-\x{303F}\x{FDD0}-\x{FFFF}\x{1F000}-\x{1FAFF}'
_IN_URL = rf"[^{_NEVER_IN_URL}{_CJK}()\[\]]"
_ENDS_URL = rf"[^{_NEVER_IN_URL}{_CJK}()\[\].,;:!?'*]"
# Brackets belong to a URL in pairs, and CJK text only as a whole path step or value.
_URL_GROUP = rf"\({_IN_URL}*\)|\[{_IN_URL}*\]|[/=#_][\x{{3040}}-\x{{9FFF}}\x{{AC00}}-\x{{D7FF}}]+"
_URL_REST = rf"(?:{_URL_GROUP}|{_IN_URL})*(?:{_URL_GROUP}|{_ENDS_URL})"
_LABEL = r"[A-Za-z0-9À-ÖØ-öø-ɏ][A-Za-z0-9À-ÖØ-öø-ɏ-]*"
_URL = (
    rf"(?:\b[A-Za-z][A-Za-z0-9]*://|\b(?i:www\.|mailto:)){_URL_REST}"
    rf"|(?:{_LABEL}\.)+(?:com|org|net|edu|gov|io|co\.uk)\b(?:/(?:{_URL_REST})?)?"
)
_EMAIL = rf"[\wÀ-ÖØ-öø-ɏ][\wÀ-ÖØ-öø-ɏ.+'-]{{0,63}}@{_LABEL}(?:\.{_LABEL})+"
ADDRESS = f"{_EMAIL}|{_URL}"

_PRINTF = r"%(?:\d+\$|\(\w+\))?[-+#]?\d*(?:\.\d+)?(?:hh?|ll?|z)?"
_FIELD = r"[\w.\[\]À-ÖØ-öø-ɏ$-]*(?:![rsa])?(?::[^{}\s]*|, ?(?:number|date|time)[\w, :]*)?"
_PLACEHOLDER = "|".join(
    [
        r"\$?\{\{\{[^{}\n]*\}\}\}|\$?\{\{[^{}\n]*\}\}|\{%[^{}\n]*%\}",  # Mustache, Jinja
        rf"[$%#]\{{[^{{}}\n]*\}}|\{{{_FIELD}\}}",  # ${name}, {name}, {0:.2f}, {n, number}
        r"%[A-Z][A-Z0-9_]+%|\$[A-Z][A-Z0-9]*_[A-Z0-9_]+",  # %PATH%, $USER_NAME
        # "100%sure" and "5%ig" are text, but "%dth" is not.
        rf"{_PRINTF}(?:[sdiufgexXc]\b|@)|\B{_PRINTF}[sd]|\B%[1-9]\b",
    ]
)

_PICTURE = (
    r"(?:[\x{1F000}-\x{1FAFF}\x{2600}-\x{27BF}\x{231A}\x{231B}\x{23E9}-\x{23FA}\x{2B05}-\x{2B07}"
    r"\x{2B1B}\x{2B1C}\x{2B50}\x{2B55}]|[0-9#*]\x{FE0F}?\x{20E3}"
    r"|[©®\x{203C}-\x{3299}]\x{FE0F})[\x{FE0E}\x{FE0F}\x{200D}\x{E0020}-\x{E007F}]*"
)
_EMOJI = rf"{_PICTURE}(?: ?{_PICTURE})*"

# Attributes need a value or a known name, so that "x <y and z> w" is text.
_ATTRIBUTE = (
    r"""[\w:@.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+)|data-[\w-]+"""
    "|allowfullscreen|async|autofocus|autoplay|checked|controls|defer|disabled|download|hidden"
    "|loop|multiple|muted|open|readonly|required|selected"
)
_BB_CODE = "(?:b|i|u|s|url|color|size|quote|code)"
_TAG = (
    rf"</?(?:[A-Za-z][\w:.-]*|\d+)(?:\s+(?:{_ATTRIBUTE}))*\s*/?>|<[!?][^<>]*>"
    rf"|\[/?{_BB_CODE}(?:=[^\[\]\s]+)?\]"
)
_BLOCK_NAMES = (
    "article|aside|blockquote|body|br|caption|dd|div|dl|dt|figcaption|figure|footer|h[1-6]|head"
    "|header|hr|html|li|main|nav|ol|option|p|pre|section|table|tbody|td|tfoot|th|thead|title|tr|ul"
)

PROTECTED = "|".join([_TAG, ADDRESS, _PLACEHOLDER, _EMOJI, RESERVED])

# A span's mark follows from its whole text. Later rules win, and other spans are values.
_PAIRED_MARKS = (r"(?s)<\w.*[^/]>|<\w>|\[.*", OPENING_SLOT), (r"(?s)[<\[]/.*", CLOSING_SLOT)
_OTHER_MARKS = (
    (_EMOJI, EMOJI),
    (r"(?is)<(?:img|input|wbr|link|meta|source)[\s>].*", VALUE),
    (rf"(?is)</?(?:{_BLOCK_NAMES})[\s/>].*", BLOCK),
)
_FORMATTING = r"(?is)</?(?:a|b|i|u|em|strong|span|font)[\s>].*"
_LINE_WITH_PAIR = r"(?s).*[<\[]\w.*[<\[]/\w.*"


def mask_spans(text: tf.Tensor, pattern: str = PROTECTED) -> tuple[tf.Tensor, tf.Tensor]:
    """Puts a one-character mark for each match in `text`: string [n].

    Returns:
        The masked text, string [n], and the spans of all rows in order, string [spans].
    """
    fields = split_around(text, pattern)
    places = indices_of(tf.equal(fields.position % 2, 1))
    spans = tf.gather(fields.text, places)

    # A lone tag is a placeholder, as in "Hello <name>", unless it is known to format text.
    has_pair = tf.strings.regex_full_match(text, _LINE_WITH_PAIR)
    paired = tf.gather(has_pair, tf.gather(fields.row, places))
    paired |= tf.strings.regex_full_match(spans, _FORMATTING)
    marks = tf.where(paired, _marks(spans, _PAIRED_MARKS, VALUE), VALUE)
    marks = _marks(spans, _OTHER_MARKS, marks)

    masked = tf.tensor_scatter_nd_update(fields.text, tf.expand_dims(places, 1), marks)
    return tf.strings.unsorted_segment_join(masked, fields.row, tf.size(text)), spans


def _marks(
    spans: tf.Tensor, rules: tuple[tuple[str, str], ...], marks: tf.Tensor | str
) -> tf.Tensor:
    for pattern, mark in rules:
        marks = tf.where(tf.strings.regex_full_match(spans, pattern), mark, marks)
    return marks
