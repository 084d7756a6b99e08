"""Text to text in one graph: the only translation code there is."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from keras_transformer.config import MAX_BEAM_SIZE, MAX_LENGTH_PENALTY, DecodeSettings
from keras_transformer.decoding.beam_search import EXACT, BeamSearch, Hypotheses, Shortcuts
from keras_transformer.decoding.constraints import Constraints
from keras_transformer.decoding.length_batches import in_length_batches
from keras_transformer.decoding.scoring import piece_counts, with_end
from keras_transformer.layers.base import Tensor
from keras_transformer.model import Transformer
from keras_transformer.text.lines import LineCodec
from keras_transformer.vocabulary import Vocabulary

_PIECES_PER_BATCH = 10_000  # over all beams
_SHORTEST_COUNTED = 10  # or a batch of single words would have very many logits


class Translations(NamedTuple):
    """Up to `k` alternatives for each of `n` lines, best first."""

    text: Tensor  # string [n, k]
    score: Tensor  # float32 [n, k]: the mean over the line's sentences
    found: Tensor  # bool [n, k]
    status: Tensor  # string [n]
    sentences: Tensor  # int32 [n]
    misplaced: Tensor  # int32 [n]: protected spans that the best alternative had no slot for
    source_ids: Tensor  # int32 [sum(sentences), time]
    target_ids: Tensor  # the same, of the best alternative


class TranslationGraph:
    """Checks, splits, searches and rejoins. No row can change another's result."""

    def __init__(
        self, model: Transformer, vocabulary: Vocabulary, settings: DecodeSettings
    ) -> None:
        self.model, self.vocabulary, self.settings = model, vocabulary, settings
        self.shortcuts = EXACT  # taken by default; `search_defaults` may allow more
        self.tokenizer = vocabulary.graph_tokenizer()
        self.max_pieces = model.settings.max_positions - 1
        sentence_pieces = min(vocabulary.sentence_pieces, self.max_pieces // 2)
        self.codec = LineCodec(
            vocabulary, self.tokenizer, sentence_pieces, plain=settings.plain_text
        )
        self.search = BeamSearch(model, Constraints(vocabulary))
        per_row = [tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.int32, tf.float32)]
        flag, number = (tf.TensorSpec([], dtype) for dtype in (tf.bool, tf.float32))
        # Traced once, and shared by the signatures.
        self._traced = tf.function(self._translate, [*per_row, flag, number, flag], autograph=False)

    def with_defaults(self, text: Tensor) -> Translations:
        beams = tf.fill(tf.shape(text), self.settings.beam_size)
        alpha = tf.fill(tf.shape(text), self.settings.length_penalty)
        return self._traced(text, beams, alpha, False, *self.shortcuts)

    def exactly(
        self, text: Tensor, beams: Tensor, alpha: Tensor, alternatives: bool = False
    ) -> Translations:
        return self._traced(text, beams, alpha, alternatives, *EXACT)

    def lines(self, sources: Sequence[str]) -> list[str]:
        """`with_defaults` for callers in Python."""
        best = self.with_defaults(tf.constant(sources)).text[:, 0]
        return [text.decode() for text in best.numpy()]

    def _translate(
        self, text: Tensor, beams: Tensor, alpha: Tensor, alternatives: Tensor, *shortcuts: Tensor
    ) -> Translations:
        text, status = self.codec.check(text)
        valid = (
            (beams >= 1) & (beams <= MAX_BEAM_SIZE) & (alpha >= 0) & (alpha <= MAX_LENGTH_PENALTY)
        )
        status = tf.where(valid, status, "invalid_option")
        segments = self.codec.split(tf.where(valid, text, ""))
        lines, line = tf.size(text), segments.line
        wanted = tf.where(valid & alternatives, beams, 1)

        count = tf.maximum(tf.reduce_max(wanted), 1)
        hypotheses = self._search(
            segments.ids,
            Shortcuts(*shortcuts),
            *(tf.gather(x, line) for x in (beams, alpha, wanted)),
        )
        ids, scores, found = hypotheses.best(tf.size(line), count)
        ids = self._never_blank(ids, segments.ids)
        # A sentence with fewer alternatives than its neighbours repeats its best.
        ids = tf.where(found[..., None], ids, ids[:, :1])
        scores = tf.where(found, scores, scores[:, :1])

        found = tf.math.unsorted_segment_max(tf.cast(found, tf.int32), line, lines) > 0
        rank = tf.range(count)
        return Translations(
            text=self.codec.join(segments, ids),
            score=tf.math.unsorted_segment_mean(scores, line, lines),
            found=(found & (rank < wanted[:, None])) | tf.equal(rank, 0),
            status=status,
            sentences=tf.math.unsorted_segment_sum(tf.ones_like(line), line, lines),
            misplaced=self.codec.last_resorts(segments, ids[:, :1])[:, 0],
            source_ids=segments.ids,
            target_ids=ids[:, 0],
        )

    def _search(
        self, source: Tensor, shortcuts: Shortcuts, beams: Tensor, alpha: Tensor, wanted: Tensor
    ) -> Hypotheses:
        lengths = piece_counts(source)
        expected = tf.math.ceil(tf.cast(lengths, tf.float32) * self.vocabulary.length_ratio)
        limits = tf.minimum(
            tf.cast(expected, tf.int32) + self.settings.extra_length, self.max_pieces
        )

        def search_batch(rows: Tensor) -> list[Tensor]:
            sentence, score, ids = self.search(
                with_end(tf.gather(source, rows)),
                tf.gather(limits, rows),
                tf.gather(alpha, rows),
                beams[rows[0]],
                wanted[rows[0]],
                shortcuts,
            )
            flat_ids = tf.reshape(_widened(ids, width), [-1])
            return [tf.gather(rows, sentence), score, flat_ids]

        width = tf.maximum(tf.reduce_max(limits), tf.shape(source)[1])
        results = [tf.TensorSpec([None], dtype) for dtype in (tf.int32, tf.float32, tf.int32)]
        costs = tf.maximum(beams, 2) * tf.maximum(lengths, _SHORTEST_COUNTED)
        with self.search.weights_read_once():
            sentence, score, ids = in_length_batches(
                search_batch, results, lengths, beams, costs, _PIECES_PER_BATCH
            )
        return Hypotheses(sentence, score, tf.reshape(ids, [tf.size(sentence), width]))

    def _never_blank(self, ids: Tensor, source: Tensor) -> Tensor:
        """Copies the source where a model wrote nothing but spaces up to its limit."""
        has_text = tf.reduce_any(self.search.constraints.is_text(ids), -1, keepdims=True)
        return tf.where(has_text, ids, _widened(source, tf.shape(ids)[2])[:, None])


def _widened(ids: Tensor, width: Tensor) -> Tensor:
    return tf.pad(ids, [[0, 0], [0, width - tf.shape(ids)[1]]])
