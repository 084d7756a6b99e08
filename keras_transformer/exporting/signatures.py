"""The signatures of an export.

TF Serving merges the rows of different callers, so options come per row, outputs have one dense
row per input, and a bad row gets a status instead of an error.
"""

from collections.abc import Callable

import tensorflow as tf

from keras_transformer.config import MAX_BEAM_SIZE
from keras_transformer.decoding.beam_search import length_normalised
from keras_transformer.decoding.length_batches import in_length_batches
from keras_transformer.decoding.scoring import (
    decoder_input,
    log_probabilities,
    piece_counts,
    with_end,
)
from keras_transformer.exporting.graph import TranslationGraph, Translations
from keras_transformer.layers.base import Tensor

Outputs = dict[str, Tensor]

_SCORED_TOKENS_PER_BATCH = 1024


class Signatures:
    def __init__(self, graph: TranslationGraph) -> None:
        self._graph = graph

    def endpoints(self) -> list[tuple[Callable[..., Outputs], list[tf.TensorSpec]]]:
        """Each signature's function, which has its name, and its inputs."""

        def rows(name: str, dtype: tf.DType = tf.string) -> tf.TensorSpec:
            return tf.TensorSpec([None], dtype, name)

        options = [rows("text"), rows("beam_size", tf.int32), rows("length_penalty", tf.float32)]
        return [
            (self.serving_default, [rows("text")]),
            (self.translate_with_options, options),
            (self.translate_with_details, [rows("text")]),
            (self.nbest, options),
            (self.score, [rows("source"), rows("target")]),
            (self.attention, [rows("text")]),
        ]

    def serving_default(self, text: Tensor) -> Outputs:
        return _best(self._graph.with_defaults(text))

    def translate_with_options(
        self, text: Tensor, beam_size: Tensor, length_penalty: Tensor
    ) -> Outputs:
        return _best(self._graph.exactly(text, beam_size, length_penalty))

    def translate_with_details(self, text: Tensor) -> Outputs:
        result = self._graph.with_defaults(text)
        return _best(result) | {"sentences": result.sentences, "misplaced": result.misplaced}

    def nbest(self, text: Tensor, beam_size: Tensor, length_penalty: Tensor) -> Outputs:
        result = self._graph.exactly(text, beam_size, length_penalty, alternatives=True)
        # Different pieces can spell the same text.
        rank = tf.range(tf.shape(result.text)[1])
        same = tf.equal(result.text[:, :, None], result.text[:, None, :])
        kept = result.found & ~tf.reduce_any(same & (rank < rank[:, None]), -1)
        order = tf.argsort(tf.where(kept, -result.score, float("inf")), stable=True)

        def column(values: Tensor, filler: Tensor) -> Tensor:
            values = tf.gather(tf.where(kept, values, filler), order, batch_dims=1)
            padding = [[0, 0], [0, MAX_BEAM_SIZE - tf.size(rank)]]
            padded = tf.pad(values, padding, constant_values=filler)
            return tf.reshape(padded, [tf.size(text), MAX_BEAM_SIZE])

        return {
            "translations": column(result.text, ""),
            "scores": column(result.score, 0.0),
            "count": tf.math.count_nonzero(kept, 1, dtype=tf.int32),
            "status": result.status,
        }

    def score(self, source: Tensor, target: Tensor) -> Outputs:
        """Scores each pair as it stands: nothing is split or protected."""
        graph = self._graph
        (source, source_status), (target, target_status) = map(graph.codec.check, (source, target))
        status = tf.where(tf.equal(source_status, "ok"), target_status, source_status)
        source, target = (
            graph.tokenizer.tokenize(graph.codec.normalize(text)) for text in (source, target)
        )
        lengths = tf.cast(tf.maximum(source.row_lengths(), target.row_lengths()), tf.int32)
        status = tf.where(lengths > graph.max_pieces, "too_long", status)
        scored = tf.reshape(tf.where(tf.equal(status, "ok")), [-1])
        source, target = (tf.gather(ids, scored).to_tensor() for ids in (source, target))
        lengths = tf.gather(lengths, scored)

        def score_batch(rows: Tensor) -> list[Tensor]:
            pair = (with_end(tf.gather(ids, rows)) for ids in (source, target))
            return [rows, log_probabilities(graph.model, graph.search.output, *pair)]

        results = [tf.TensorSpec([None], dtype) for dtype in (tf.int32, tf.float32)]
        rows, values = in_length_batches(
            score_batch, results, lengths, 0 * lengths, lengths + 1, _SCORED_TOKENS_PER_BATCH
        )
        total = tf.math.unsorted_segment_sum(values, tf.gather(scored, rows), tf.size(status))
        pieces = tf.math.unsorted_segment_sum(piece_counts(target) + 1, scored, tf.size(status))
        return {
            "score": length_normalised(total, pieces, graph.settings.length_penalty),
            "log_probability": total,
            "pieces": pieces,
            "status": status,
        }

    def attention(self, text: Tensor) -> Outputs:
        """The attention maps of each line's first sentence.

        They are JSON text, because padded tensors would grow with other callers' sentences.
        """
        result = self._graph.with_defaults(text)
        blank = dict.fromkeys(["source_pieces", "target_pieces"], "")
        blank |= dict.fromkeys(["encoder", "decoder", "cross"], "[]")

        def maps_of(line: tuple[Tensor, Tensor]) -> Outputs:
            sentences, first = line
            ids = (x[first : first + 1] for x in (result.source_ids, result.target_ids))
            return tf.cond(
                sentences > 0,
                lambda: self._maps(*map(with_end, ids)),
                lambda: tf.nest.map_structure(tf.constant, blank),
            )

        maps = tf.map_fn(
            maps_of,
            (result.sentences, tf.cumsum(result.sentences, exclusive=True)),
            fn_output_signature=dict.fromkeys(blank, tf.TensorSpec([], tf.string)),
            parallel_iterations=1,
        )
        return maps | {"translation": result.text[:, 0], "status": result.status}

    def _maps(self, source: Tensor, labels: Tensor) -> Outputs:
        model = self._graph.model
        memory, encoder_weights = model.encode(source)
        _, _, traces = model.decode_sentences(decoder_input(labels), memory)
        pieces = tf.constant(self._graph.vocabulary.pieces)
        return {
            "source_pieces": tf.strings.reduce_join(tf.gather(pieces, source), separator=" "),
            "target_pieces": tf.strings.reduce_join(tf.gather(pieces, labels), separator=" "),
            "encoder": _as_json(encoder_weights),
            "decoder": _as_json([trace.self_weights for trace in traces]),
            "cross": _as_json([trace.cross_weights for trace in traces]),
        }


def _best(result: Translations) -> Outputs:
    return {"translation": result.text[:, 0], "score": result.score[:, 0], "status": result.status}


def _as_json(layers: list[Tensor]) -> Tensor:
    text = tf.strings.as_string(tf.concat(layers, 0), precision=4)
    for _ in range(4):
        text = "[" + tf.strings.reduce_join(text, -1, separator=",") + "]"
    return text
