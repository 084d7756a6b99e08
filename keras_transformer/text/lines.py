"""From lines of text to the segments a model translates, and from its output back to lines."""

from typing import NamedTuple

import tensorflow as tf
import tensorflow_text

from keras_transformer.text import restoring
from keras_transformer.text.cutting import Cutter
from keras_transformer.text.languages import language_of
from keras_transformer.text.limits import MAX_LINE_BYTES
from keras_transformer.text.rows import indices_of, rewrite
from keras_transformer.text.sentences import SentenceSplitter
from keras_transformer.text.slots import CLOSING_SLOT, OPENING_SLOT
from keras_transformer.text.spans import PROTECTED, RESERVED, mask_spans
from keras_transformer.vocabulary import Vocabulary

_SPACE_BUT_NEWLINE = r"\t\x0b-\r\x1c-\x1e \x85\x{2028}\x{2029}"
_ANY_SPACE_BUT_NEWLINE = rf"{_SPACE_BUT_NEWLINE}\p{{Zs}}"
_TAG = f"[{OPENING_SLOT}{CLOSING_SLOT}]"
# The model sees tags before the space, so that the next word keeps its word-start mark.
_TAGS_BEFORE_SPACE = f"(?:^| )({_TAG}+) ?", r"\1 "
_OPENING_TAGS_AFTER_SPACE = f" *({OPENING_SLOT}+) +", r" \1"


class Segments(NamedTuple):
    """What the model is to translate, and what `LineCodec.join` needs to rebuild the lines.

    A line is a run of parts. A part is either a segment or is copied.
    """

    ids: tf.Tensor  # int32 [m, time], padded, without END
    line: tf.Tensor  # int32 [m], ascending
    line_count: tf.Tensor  # int32 []
    part_line: tf.Tensor  # int32 [parts]
    part_segment: tf.Tensor  # int32 [parts]: m if the part is copied
    part_text: tf.Tensor  # string [parts], with slots
    part_prefix: tf.Tensor  # string [parts]: a space or nothing
    spans: restoring.Spans


class LineCodec:
    """Checks, splits and rejoins lines, in ops that stock TF Serving has. Rows are independent.

    >>> text, status = codec.check(lines)
    >>> segments = codec.split(text)
    >>> translations = codec.join(segments, search(segments.ids))

    Args:
        tokenizer: `vocabulary.graph_tokenizer()`.
        max_pieces: The longest source that the model is handed; at least 12.
        plain: Hand over each line whole, however long, with no span protected. For measuring.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        tokenizer: tensorflow_text.SentencepieceTokenizer,
        max_pieces: int,
        plain: bool = False,
    ) -> None:
        self._tokenizer = tokenizer
        self._plain = plain
        self._source, self._target = map(language_of, vocabulary.langs)
        self._sentences = SentenceSplitter(self._source, self._target)
        self._cutter = Cutter(vocabulary, 4 * MAX_LINE_BYTES if plain else max_pieces)

    def check(self, lines: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The lines, string [n], with refused ones emptied, and the status of each."""
        too_long = tf.strings.length(lines) > MAX_LINE_BYTES
        lines = tf.where(too_long, "", lines)
        valid = tf.equal(tf.strings.unicode_transcode(lines, "UTF-8", "UTF-8"), lines)
        status = tf.where(too_long, "too_long", tf.where(valid, "ok", "invalid_utf8"))
        return tf.where(valid, lines, ""), status

    def normalize(self, text: tf.Tensor) -> tf.Tensor:
        """Checked text as training saw it: NFC, stripped, and with single plain spaces."""
        return _normalize_keeping_newlines(rewrite(text, (r"\n", " ")))

    def split(self, text: tf.Tensor) -> Segments:
        """The segments of checked text, string [n]."""
        parts, line, span_text = self._split_parts(text)
        has_words = self._has_words(parts)
        parts = tf.where(has_words, rewrite(parts, *[_TAGS_BEFORE_SPACE] * 2), parts)
        # The tokenizer puts a word-start mark first, but before a tag it starts no word.
        skip = tf.cast(has_words & tf.strings.regex_full_match(parts, f"{_TAG}.*"), tf.int32)
        pieces = self._tokenizer.tokenize(parts)
        ids, row, position, length = _flatten(pieces, skip)

        cuts, starts_word = self._cutter.cuts(ids, position, length)
        is_first = cuts | tf.equal(position, 0)
        first = indices_of(is_first)  # [parts], from here on the parts after cutting
        part = tf.cumsum(tf.cast(is_first, tf.int32)) - 1
        position = tf.range(tf.size(ids)) - tf.gather(first, part)
        ids, spans = restoring.number_slots(ids, part, position, span_text)

        part_text = self._detokenize(ids, tf.concat([first, [tf.size(ids)]], 0))
        translated = self._has_words(part_text)
        chosen = indices_of(translated)
        part_segment = tf.where(
            translated, tf.cumsum(tf.cast(translated, tf.int32), exclusive=True), tf.size(chosen)
        )
        # Decoding drops the space that a part starts with.
        spaced = tf.gather(starts_word, first)
        if not (self._source.spaced and self._target.spaced):
            spaced = tf.where(translated, self._target.spaced, spaced)
        row = tf.gather(row, first)
        began_spaced = tf.gather(tf.strings.regex_full_match(parts, "(?s) .*"), row)
        spaced = tf.where(tf.gather(cuts, first), spaced, began_spaced)
        part_line = tf.gather(line, row)

        # `scatter_nd` fills with zeros, which is the padding id.
        kept = indices_of(tf.gather(translated, part))
        places = tf.gather(tf.stack([tf.gather(part_segment, part), position], 1), kept)
        shape = tf.reduce_max(tf.pad(places + 1, [[0, 1], [0, 0]]), 0)
        return Segments(
            ids=tf.ensure_shape(tf.scatter_nd(places, tf.gather(ids, kept), shape), [None, None]),
            line=tf.gather(part_line, chosen),
            line_count=tf.size(text),
            part_line=part_line,
            part_segment=part_segment,
            part_text=part_text,
            part_prefix=tf.where(spaced, " ", ""),
            spans=spans,
        )

    def join(self, segments: Segments, output_ids: tf.Tensor) -> tf.Tensor:
        """k translations of each line, string [n, k], from padded `output_ids` [m, k, time]."""
        m, k, time = tf.unstack(tf.shape(output_ids), 3)
        parts = tf.size(segments.part_line)
        # Padding decodes to nothing.
        text = self._detokenize(tf.reshape(output_ids, [-1]), tf.range(m * k + 1) * time)
        text = tf.strings.strip(rewrite(text, _OPENING_TAGS_AFTER_SPACE))
        text = tf.concat([tf.reshape(text, [m, k]), tf.fill([1, k], "")], 0)
        text = tf.where(
            tf.expand_dims(segments.part_segment < m, 1),
            tf.gather(text, segments.part_segment),
            tf.expand_dims(segments.part_text, 1),
        )  # [parts, k]
        text = restoring.add_missing(text, segments.spans, _missing(segments, output_ids), parts)
        text = restoring.fill_slots(text, segments.spans, parts, k)
        text = tf.expand_dims(segments.part_prefix, 1) + text
        return tf.strings.unsorted_segment_join(text, segments.part_line, segments.line_count)

    def last_resorts(self, segments: Segments, output_ids: tf.Tensor) -> tf.Tensor:
        """How many spans `join` has to place with no slot to go by: int32 [n, k]."""
        return tf.math.unsorted_segment_sum(
            tf.cast(_missing(segments, output_ids), tf.int32),
            tf.gather(segments.part_line, segments.spans.part),
            segments.line_count,
        )

    def _split_parts(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Masked parts, the line of each, and the text of the spans."""
        masked, span_text = mask_spans(text, RESERVED if self._plain else PROTECTED)
        if self._plain:
            return self.normalize(masked), tf.range(tf.size(text)), span_text
        return *self._sentences.split(_normalize_keeping_newlines(masked)), span_text

    def _has_words(self, text: tf.Tensor) -> tf.Tensor:
        return tf.strings.regex_full_match(text, ".+" if self._plain else r"(?s).*\pL.*")

    def _detokenize(self, ids: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
        rows = tf.RaggedTensor.from_row_splits(ids, row_splits, validate=False)
        return tf.reshape(self._tokenizer.detokenize(rows), [-1])


def _normalize_keeping_newlines(text: tf.Tensor) -> tf.Tensor:
    # NFC takes quadratic time in a run of combining marks, so a byte-order mark breaks long runs.
    text = rewrite(text, (r"\pM{30}", "\\0\ufeff"))
    return rewrite(
        tf.reshape(tensorflow_text.normalize_utf8(text, "NFC"), [-1]),
        ("\ufeff", ""),
        (rf"^[\n{_ANY_SPACE_BUT_NEWLINE}]+$|^[{_ANY_SPACE_BUT_NEWLINE}]+", ""),
        (f"[{_ANY_SPACE_BUT_NEWLINE}]+$", ""),
        (f"[{_SPACE_BUT_NEWLINE}]+", " "),
        (r" ?\n ?", "\n"),
    )


def _flatten(
    pieces: tf.RaggedTensor, skip: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
    """Each piece's id, row, position and row length, without the first `skip` of each row."""
    splits = tf.cast(pieces.row_splits, tf.int32)
    index = tf.range(tf.size(pieces.values))
    row = tf.raw_ops.UpperBound(sorted_inputs=[splits], values=[index])[0] - 1
    start = tf.gather(splits, row) + tf.gather(skip, row)
    columns = tf.stack([pieces.values, row, index - start, tf.gather(splits, row + 1) - start])
    return tuple(tf.unstack(tf.gather(columns, indices_of(index >= start), axis=1), 4))


def _missing(segments: Segments, output_ids: tf.Tensor) -> tf.Tensor:
    span_segment = tf.gather(segments.part_segment, segments.spans.part)
    return restoring.find_missing(segments.spans, span_segment, output_ids)
