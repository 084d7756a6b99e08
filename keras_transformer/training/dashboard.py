"""TensorBoard's view of a training."""

import html
from collections.abc import Sequence

import tensorflow as tf

from keras_transformer import storage
from keras_transformer.training.progress import Measurement

_SAMPLES_SHOWN = 5


class Dashboard:
    def __init__(self, directory: str) -> None:
        self._directory = directory
        with storage.failures_named(directory):
            self._writer = tf.summary.create_file_writer(directory)

    def write(
        self, measured: Measurement, samples: Sequence[tuple[str, str]], translations: Sequence[str]
    ) -> None:
        scalars = {
            "train/loss": measured.train_loss,
            "train/learning_rate": measured.learning_rate,
            "train/tokens_per_second": measured.tokens_per_second,
            "valid/loss": measured.valid_loss,
            "valid/perplexity": measured.perplexity,
            "valid/bleu": measured.bleu,
        }
        shown = [
            f"source:      {source}\nreference:   {reference}\ntranslation: {translation}"
            for (source, reference), translation in zip(samples, translations, strict=True)
        ][:_SAMPLES_SHOWN]
        with storage.failures_named(self._directory), self._writer.as_default(measured.step):
            for name, value in scalars.items():
                if value is not None:
                    tf.summary.scalar(name, value)
            if shown:
                # TensorBoard would read bare text as Markdown.
                tf.summary.text("valid/samples", [f"<pre>{html.escape(x)}</pre>" for x in shown])
            self._writer.flush()
