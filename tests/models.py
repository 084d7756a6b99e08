"""Small random models and batches."""

import functools

import keras
import numpy as np

import keras_transformer as kt
from keras_transformer.corpus.synthetic import generate_pairs
from keras_transformer.training.batching import pad_pairs

SHAPE = {"encoder_layers": 2, "decoder_layers": 2, "d_model": 16, "d_ff": 24, "heads": 2}


def small_model(vocab_size=40, dtype="float32", **changes):
    """Seeded, and with no bias or gain left at its initial value."""
    keras.utils.set_random_seed(0)
    settings = {**SHAPE, "dropout": 0.0, **changes}
    model = kt.Transformer.from_preset("tiny", vocab_size, dtype=dtype, seed=1, **settings)
    random = np.random.default_rng(0)
    for weight in model.weights:
        if len(weight.shape) == 1:
            weight.assign(weight.numpy() + random.normal(0, 0.1, weight.shape))
    return model


def random_batch(lengths=((9, 11), (7, 8), (2, 1), (1, 3), (3, 2)), vocab_size=40, seed=0):
    """Long rows first, so that halves of the batch hold very unequal numbers of tokens."""
    random = np.random.default_rng(seed)
    return pad_pairs([[random.integers(4, vocab_size, n) for n in pair] for pair in lengths])


@functools.cache
def small_vocabulary():
    return kt.Vocabulary.learn(generate_pairs(300, seed=0), 420, langs="en-de")
