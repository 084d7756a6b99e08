"""sacreBLEU's corpus scores as a TensorFlow Model Analysis metric."""

import itertools
from collections.abc import Iterable

import apache_beam as beam
import numpy as np
import tensorflow_model_analysis as tfma

from keras_transformer.evaluation import score_translations

BLEU, CHRF = "corpus_bleu", "corpus_chrf"

Lines = list[tuple[str, str]]  # translation and reference


class CorpusScores(tfma.metrics.Metric):
    """BLEU and chrF of a whole slice. TFMA's own `Bleu` cannot be compared with a threshold."""

    def __init__(self, langs: str, name: str = BLEU) -> None:
        super().__init__(tfma.metrics.merge_per_key_computations(_score), langs=langs, name=name)


def _score(langs: str, name: str, model_name: str = "") -> list[tfma.metrics.MetricComputation]:
    keys = [tfma.metrics.MetricKey(score, model_name) for score in (name, CHRF)]
    return [tfma.metrics.MetricComputation(keys, None, _ScoreTogether(keys, langs))]


class _ScoreTogether(beam.CombineFn):
    """Gathers a slice's lines, because a corpus score is no mean of sentence scores."""

    def __init__(self, keys: list[tfma.metrics.MetricKey], langs: str) -> None:
        self._keys, self._langs = keys, langs

    def create_accumulator(self) -> Lines:
        return []

    def add_input(self, lines: Lines, row: tfma.metrics.StandardMetricInputs) -> Lines:
        lines.append((self._text(row.prediction), self._text(row.label)))
        return lines

    def merge_accumulators(self, parts: Iterable[Lines]) -> Lines:
        return list(itertools.chain.from_iterable(parts))

    def extract_output(self, lines: Lines) -> dict[tfma.metrics.MetricKey, float]:
        translations, references = zip(*lines, strict=True)
        scores = score_translations(translations, [references], self._langs)
        return dict(zip(self._keys, (scores.bleu, scores.chrf), strict=True))

    def _text(self, value: np.ndarray | dict[str, np.ndarray]) -> str:
        # With a baseline, TFMA gives one value for each model.
        return (
            (value[self._keys[0].model_name] if isinstance(value, dict) else value).item().decode()
        )
