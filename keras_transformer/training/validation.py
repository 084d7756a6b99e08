"""Measures weights on the validation set, on a copy of the model that training never sees."""

import math
from collections.abc import Sequence

import tensorflow as tf

from keras_transformer.config import Settings
from keras_transformer.decoding.scoring import log_probabilities
from keras_transformer.evaluation import score_translations
from keras_transformer.exporting.graph import TranslationGraph
from keras_transformer.model import Transformer
from keras_transformer.training.batching import Batches
from keras_transformer.training.checkpoints import Weights
from keras_transformer.training.pair_store import PairStore
from keras_transformer.vocabulary import Vocabulary

_BATCH_TOKENS = 1024


class Validator:
    def __init__(
        self,
        model: Transformer,
        vocabulary: Vocabulary,
        pairs: Sequence[tuple[str, str]],
        settings: Settings,
    ) -> None:
        self.graph = graph = TranslationGraph(model.decoding_copy(), vocabulary, settings.decode)
        store = PairStore.from_text(pairs, vocabulary, graph.max_pieces)
        batches = Batches([store], vocabulary, _BATCH_TOKENS)
        self._batches = [batches[number] for number in range(batches.per_epoch)]
        count = settings.train.bleu_sentences
        self.samples = list(pairs[:: math.ceil(len(pairs) / count)]) if count else []
        self._log_probabilities = tf.function(
            lambda source, labels: log_probabilities(
                graph.model, graph.search.output, source, labels
            ),
            [tf.TensorSpec([None, None], tf.int32)] * 2,
            autograph=False,
        )

    def load(self, weights: Weights) -> None:
        self.graph.model.assign_weights(weights)
        self.graph.search.output.refresh(self.graph.model)

    def loss(self) -> float:
        """The cross-entropy per target piece, without smoothing."""
        total = sum(
            float(tf.reduce_sum(self._log_probabilities(source, labels)))
            for (source, _), labels in self._batches
        )
        return -total / sum(int((labels > 0).sum()) for _, labels in self._batches)

    def translate_samples(self) -> tuple[list[str], float | None]:
        """The translations of `samples` and their BLEU."""
        if not self.samples:
            return [], None
        sources, references = zip(*self.samples, strict=True)
        translations = self.graph.lines(sources)
        scores = score_translations(translations, [references], self.graph.vocabulary.langs)
        return translations, scores.bleu
