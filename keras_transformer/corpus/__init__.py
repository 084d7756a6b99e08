"""Parallel text: reading, cleaning and splitting it. Nothing here imports TensorFlow."""

from keras_transformer.corpus.cleaning import clean_text
from keras_transformer.corpus.pairs import Corpus, Pair
from keras_transformer.corpus.prepare import PreparedData, clean_pairs, prepare_data
from keras_transformer.corpus.report import DataReport
from keras_transformer.corpus.settings import CleaningSettings, CorpusSource, DataSettings
from keras_transformer.corpus.sources import corpus_name, read_corpus
from keras_transformer.corpus.text_files import read_lines

__all__ = [
    "CleaningSettings",
    "Corpus",
    "CorpusSource",
    "DataReport",
    "DataSettings",
    "Pair",
    "PreparedData",
    "clean_pairs",
    "clean_text",
    "corpus_name",
    "prepare_data",
    "read_corpus",
    "read_lines",
]
