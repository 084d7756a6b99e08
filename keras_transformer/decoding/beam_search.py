"""Beam search with the paper's length penalty and early stop (section 6.1)."""

import functools
from typing import NamedTuple

import keras
import tensorflow as tf

from keras_transformer.decoding.cache import DecoderCache
from keras_transformer.decoding.constraints import Constraints, Progress
from keras_transformer.decoding.continuations import best_continuations
from keras_transformer.decoding.output import Columns, OutputLayer
from keras_transformer.layers.base import Tensor
from keras_transformer.layers.layout import HIDDEN, Layout
from keras_transformer.model import Transformer
from keras_transformer.vocabulary import END, PAD, START

IMPOSSIBLE = HIDDEN / 2  # a log-probability below this took a banned piece

# A pruned search drops a beam that could not beat a finished hypothesis in this many more pieces,
LOOKAHEAD = 2
# and one whose last pieces, this many, are those of a likelier beam: it would only follow that one.
SHARED_ENDING = 2
_IDLE_SHARE = 0.2  # of decided sentences, before copying the cache without them pays


class Shortcuts(NamedTuple):
    """What a search may leave out."""

    margin: float = 0.0  # if set, it prunes, and drops beams this far below their sentence's best
    shortlist: bool = False


EXACT = Shortcuts()


def length_normalised(log_probability: Tensor, length: Tensor, alpha: Tensor) -> Tensor:
    """`log P / ((5 + length) / 6)^alpha`, where `length` counts the end mark."""
    return log_probability / ((5 + tf.cast(length, tf.float32)) / 6) ** alpha


class Hypotheses(NamedTuple):
    """Finished translations, in no order."""

    sentence: Tensor  # int32 [count]
    score: Tensor  # float32 [count]
    ids: Tensor  # int32 [count, time], padded, without the end mark

    def best(self, sentences: Tensor, count: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Ids, scores and which places are filled, each `[sentences, count, ...]`, best first."""
        order = tf.argsort(self.score, direction="DESCENDING", stable=True)
        order = tf.gather(order, tf.argsort(tf.gather(self.sentence, order), stable=True))
        sentence = tf.gather(self.sentence, order)
        index = tf.range(tf.size(order))
        rank = index - tf.gather(tf.math.unsorted_segment_min(index, sentence, sentences), sentence)
        places = tf.boolean_mask(tf.stack([sentence, rank], 1), rank < count)
        chosen = tf.scatter_nd(places, tf.boolean_mask(order, rank < count) + 1, [sentences, count])
        ids = tf.gather(tf.pad(self.ids, [[1, 0], [0, 0]]), chosen)
        return ids, tf.gather(tf.pad(self.score, [[1, 0]]), chosen), chosen > 0


class _Searching(NamedTuple):
    """The sentences that are still open. Every tensor has a row for each."""

    sentence: Tensor
    max_length: Tensor
    alpha: Tensor
    column_bias: Tensor  # [batch, width or 1]
    log_probs: Tensor  # [batch, beams]; a beam that ended or died has HIDDEN
    ids: Tensor  # [batch, beams, steps + 1], from the start mark on
    best_scores: Tensor  # [batch, wanted], of finished hypotheses
    progress: Progress
    cache: DecoderCache


class BeamSearch:
    """Each step keeps a sentence's `beams` likeliest continuations; those that end are set aside.

    One beam is therefore greedy search. A beam dies once it cannot beat the finished hypotheses,
    and only live beams are computed. Nothing that a sentence sees depends on the others.
    """

    def __init__(self, model: Transformer, constraints: Constraints) -> None:
        self.model, self.constraints = model, constraints
        self.output = OutputLayer(model, constraints.banned)

    def weights_read_once(self) -> keras.StatelessScope:
        """Searches traced in this scope touch no variable, so TensorFlow runs them side by side."""
        variables = [*self.model.weights, *self.output.weights]
        return keras.StatelessScope([(each, tf.convert_to_tensor(each)) for each in variables])

    def __call__(
        self,
        source: Tensor,
        max_length: Tensor,
        alpha: Tensor,
        beams: Tensor,
        wanted: Tensor,
        shortcuts: Shortcuts = EXACT,
    ) -> Hypotheses:
        """Finds at least the `wanted` best hypotheses of each sentence that the beams can reach.

        Args:
            source: Padded ids with end marks, `[batch, time]`.
            max_length: The most pieces before the end mark, `[batch]`.
            alpha: The length penalty's exponent, at least 0, `[batch]`.
        """
        batch, width = tf.shape(source)[0], tf.reduce_max(max_length)
        margin, shortlist = map(tf.convert_to_tensor, shortcuts)
        columns, column_bias = tf.cond(
            shortlist,
            lambda: self.output.shortlisted(source, self.model.embedding.table),
            lambda: self.output.whole(source),
        )
        searching = _Searching(
            sentence=tf.range(batch),
            max_length=max_length,
            alpha=alpha,
            column_bias=column_bias,
            log_probs=tf.tile(tf.one_hot([0], beams, 0.0, HIDDEN), [batch, 1]),
            ids=tf.fill([batch, beams, 1], START),
            best_scores=tf.fill([batch, wanted], float("-inf")),
            progress=self.constraints.start(source, beams),
            cache=DecoderCache.start(self.model, source, beams),
        )
        found = Hypotheses(tf.zeros([0], tf.int32), tf.zeros([0]), tf.zeros([0, width], tf.int32))
        start = (tf.constant(0), searching, found)
        return tf.while_loop(
            lambda position, searching, found: tf.size(searching.sentence) > 0,
            functools.partial(self._step, columns, margin),
            start,
            shape_invariants=tf.nest.map_structure(_loop_shape, start),
            parallel_iterations=1,
        )[-1]

    def _step(
        self, columns: Columns, margin: Tensor, position: Tensor, old: _Searching, found: Hypotheses
    ) -> tuple[Tensor, _Searching, Hypotheses]:
        last_ids = tf.where(old.log_probs > IMPOSSIBLE, old.ids[:, :, -1], PAD)
        layout = Layout(last_ids, self.model.settings.heads)
        states, cache = old.cache.step(self.model, layout, position)
        logits = columns.logits(states) + tf.gather(old.column_bias, layout.sentences)
        bias = self.constraints.bias(old.progress, old.max_length - position)
        log_probs, parents, chosen = best_continuations(logits, layout.tokens, old.log_probs, bias)
        possible = log_probs > IMPOSSIBLE
        pieces = tf.where(possible, tf.gather(columns.pieces, chosen), END)
        history = tf.gather(old.ids, parents, batch_dims=1)

        ends = tf.equal(pieces, END)
        scores = length_normalised(log_probs, position + 1, tf.expand_dims(old.alpha, 1))
        ended = tf.where(ends & possible)
        padding = [[0, 0], [0, tf.shape(found.ids)[1] - position]]
        newly_found = Hypotheses(
            tf.gather(old.sentence, ended[:, 0]),
            tf.gather_nd(scores, ended),
            tf.pad(tf.gather_nd(history, ended)[:, 1:], padding, constant_values=PAD),
        )
        found = Hypotheses(*(tf.concat(both, 0) for both in zip(found, newly_found, strict=True)))

        all_scores = tf.concat(
            [old.best_scores, tf.where(ends & possible, scores, float("-inf"))], 1
        )
        new = old._replace(
            log_probs=tf.where(ends, HIDDEN, log_probs),
            ids=tf.concat([history, tf.expand_dims(pieces, -1)], -1),
            best_scores=tf.math.top_k(all_scores, tf.shape(old.best_scores)[1]).values,
            progress=self.constraints.advance(old.progress, parents, pieces),
            cache=cache.following(parents),
        )
        return position + 1, _without_decided(_without_hopeless(new, position, margin)), found


def _without_hopeless(searching: _Searching, position: Tensor, margin: Tensor) -> _Searching:
    # Log-probabilities only fall, so a beam's best case is to lose nothing and run to the limit.
    log_probs, longest, pruned = searching.log_probs, searching.max_length + 1, margin > 0
    longest = tf.where(pruned, tf.minimum(longest, position + 1 + LOOKAHEAD), longest)
    needed = searching.best_scores[:, -1] / length_normalised(1.0, longest, searching.alpha)
    close = tf.reduce_max(log_probs, 1) + tf.where(pruned, -margin, HIDDEN)
    hopeful = log_probs > tf.expand_dims(tf.maximum(needed, close), 1)
    hopeful &= ~(pruned & _follows_a_likelier_beam(searching.ids, log_probs))
    return searching._replace(log_probs=tf.where(hopeful, log_probs, HIDDEN))


def _follows_a_likelier_beam(ids: Tensor, log_probs: Tensor) -> Tensor:
    endings = ids[:, :, -SHARED_ENDING:]
    alike = tf.reduce_all(tf.equal(tf.expand_dims(endings, 1), tf.expand_dims(endings, 2)), -1)
    return tf.reduce_any(alike & (tf.expand_dims(log_probs, 1) > tf.expand_dims(log_probs, 2)), -1)


def _without_decided(searching: _Searching) -> _Searching:
    undecided = tf.reduce_max(searching.log_probs, 1) > IMPOSSIBLE

    def compacted() -> _Searching:
        rows = tf.reshape(tf.where(undecided), [-1])
        return tf.nest.map_structure(lambda x: tf.gather(x, rows), searching)

    busy_share = tf.reduce_mean(tf.cast(undecided, tf.float32))
    return tf.cond(busy_share > 1 - _IDLE_SHARE, lambda: searching, compacted)


def _loop_shape(x: Tensor) -> tf.TensorShape:
    """Only the depth of keys and values is the same in every step."""
    rank = x.shape.rank
    return tf.TensorShape([None] * 3 + [x.shape[3]] if rank == 4 else [None] * rank)
