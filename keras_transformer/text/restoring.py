"""Numbers the slots of a source, and puts its spans where a translation has those slots."""

from typing import NamedTuple

import tensorflow as tf

from keras_transformer.text.rows import count_earlier, indices_of, rewrite, split_around
from keras_transformer.text.slots import CLOSING_SLOT, OPENING_SLOT, SLOTS, VALUE_SLOTS
from keras_transformer.text.spans import ADDRESS
from keras_transformer.vocabulary import SLOT_IDS

_CYCLE = len(VALUE_SLOTS)
_OPENING, _CLOSING = SLOTS.index(OPENING_SLOT), SLOTS.index(CLOSING_SLOT)
_IS_TAG = [int(slot not in VALUE_SLOTS) for slot in SLOTS]
_WORD_CHARACTER = r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]"


class Spans(NamedTuple):
    """The protected spans of all parts, in source order. Each field is [spans]."""

    text: tf.Tensor
    part: tf.Tensor
    slot: tf.Tensor  # an index into SLOTS
    repeat: tf.Tensor  # how often the part has used that slot before


def number_slots(
    ids: tf.Tensor, part: tf.Tensor, position: tf.Tensor, span_text: tf.Tensor
) -> tuple[tf.Tensor, Spans]:
    """Gives each part's values the value slots in turn. The first three inputs are [pieces]."""
    unnumbered = [SLOT_IDS[0], SLOT_IDS[_OPENING], SLOT_IDS[_CLOSING]]
    kind = tf.cast(tf.equal(tf.expand_dims(ids, 1), unnumbered), tf.int32)  # [pieces, 3]
    values, openings, closings = tf.unstack(kind * count_earlier(kind, position), 3, axis=1)
    ids += values % _CYCLE
    places = indices_of(tf.reduce_sum(kind, 1) > 0)
    columns = tf.stack([part, ids - SLOT_IDS.start, values // _CYCLE + openings + closings])
    return ids, Spans(span_text, *tf.unstack(tf.gather(columns, places, axis=1), 3))


def find_missing(spans: Spans, span_segment: tf.Tensor, output_ids: tf.Tensor) -> tf.Tensor:
    """Which spans have no slot in `output_ids` [m, k, time]: bool [spans, k].

    `span_segment` is m for a span in a copied part, which is never missing.
    """
    is_slot = tf.equal(tf.expand_dims(output_ids, 1), [[[slot]] for slot in SLOT_IDS])
    emitted = tf.reduce_sum(tf.cast(is_slot, tf.int32), 3)  # [m, slots, k]
    emitted = tf.pad(emitted, [[0, 1], [0, 0], [0, 0]], constant_values=tf.int32.max)
    return tf.gather_nd(emitted, tf.stack([span_segment, spans.slot], 1)) <= tf.expand_dims(
        spans.repeat, 1
    )


def add_missing(text: tf.Tensor, spans: Spans, missing: tf.Tensor, parts: tf.Tensor) -> tf.Tensor:
    """The last resort for `text` [parts, k]: opening tags first, the rest before the final stop."""

    def slots_of_missing(forms: list[str]) -> tf.Tensor:
        slots = tf.where(missing, tf.expand_dims(tf.gather(forms, spans.slot), 1), "")
        return tf.strings.unsorted_segment_join(slots, spans.part, parts)

    first = slots_of_missing([slot if slot == OPENING_SLOT else "" for slot in SLOTS])
    last = slots_of_missing([*(f" {slot}" for slot in VALUE_SLOTS), "", CLOSING_SLOT])
    body = rewrite(text, (r" ?[.!?。！？]+$", ""))
    body_bytes = tf.strings.length(body)
    stop = tf.strings.substr(text, body_bytes, tf.strings.length(text) - body_bytes)
    return tf.strings.join([first, body, last, stop])


def fill_slots(text: tf.Tensor, spans: Spans, parts: tf.Tensor, k: tf.Tensor) -> tf.Tensor:
    """Puts the spans into `text` [parts, k].

    A value goes to its own slot. Tags fill the tag slots in source order, whatever the model
    made of them, so they nest as they did.
    """
    fields = split_around(tf.reshape(text, [-1]), f"[{''.join(SLOTS)}]")
    kind = tf.cast(tf.equal(tf.expand_dims(fields.text, 1), SLOTS), tf.int32)  # [fields, slots]
    earlier = count_earlier(kind, fields.position)
    is_tag = tf.reduce_sum(kind * _IS_TAG, 1)
    number = tf.where(
        is_tag > 0,
        tf.reduce_sum(earlier * _IS_TAG, 1),
        tf.reduce_sum(kind * (earlier * _CYCLE + list(range(len(SLOTS)))), 1),
    )

    # Spans are sorted into groups: the values of each part, then the tags of each part.
    span_is_tag = tf.gather(_IS_TAG, spans.slot)
    sorted_spans = tf.concat([*tf.dynamic_partition(spans.text, span_is_tag, 2), [""]], 0)
    sizes = tf.math.unsorted_segment_sum(
        tf.ones_like(spans.part), span_is_tag * parts + spans.part, 2 * parts
    )
    group = is_tag * parts + fields.row // k
    # A slot too many, which a model could spell out in bytes, takes the empty string.
    index = tf.where(
        number < tf.gather(sizes, group),
        tf.gather(tf.cumsum(sizes, exclusive=True), group) + number,
        tf.size(spans.text),
    )
    is_slot = tf.equal(fields.position % 2, 1)
    filling = tf.gather(sorted_spans, tf.where(is_slot, index, tf.size(spans.text)))
    filled = tf.where(is_slot, _set_addresses_apart(filling, fields.text), fields.text)
    return tf.reshape(tf.strings.unsorted_segment_join(filled, fields.row, parts * k), [parts, k])


def _set_addresses_apart(filling: tf.Tensor, fields: tf.Tensor) -> tf.Tensor:
    """A word that touches a URL or an e-mail address would become part of it."""
    is_address = tf.strings.regex_full_match(filling, ADDRESS)

    def space_if(neighbour: int, pattern: str) -> tf.Tensor:
        touches = tf.strings.regex_full_match(tf.roll(fields, -neighbour, 0), pattern)
        return tf.where(is_address & touches, " ", "")

    before, after = (
        space_if(-1, f"(?s).*{_WORD_CHARACTER}"),
        space_if(1, f"(?s){_WORD_CHARACTER}.*"),
    )
    return tf.strings.join([before, filling, after])
