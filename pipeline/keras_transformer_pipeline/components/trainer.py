"""Trainer: from Transform's ids to an exported candidate."""

import posixpath

from tfx import components
from tfx.components.trainer.fn_args_utils import FnArgs
from tfx.types import BaseChannel

from keras_transformer.runs.training import max_training_pieces, train_candidate
from keras_transformer.training.pair_store import PairStore
from keras_transformer.vocabulary import Vocabulary
from keras_transformer_pipeline import shards
from keras_transformer_pipeline.components.transform import vocabulary_directory
from keras_transformer_pipeline.devices import process_strategy
from keras_transformer_pipeline.intake import open_attempt


def run_fn(arguments: FnArgs) -> None:
    attempt = open_attempt(arguments.custom_config)
    strategy = process_strategy(attempt.settings.train.cpu_devices)
    vocabulary = Vocabulary.load(vocabulary_directory(arguments.transform_graph_path))
    attempt.keep_vocabulary(vocabulary)
    train, valid = map(posixpath.dirname, (*arguments.train_files, *arguments.eval_files))
    limit = max_training_pieces(attempt.settings)
    corpora = [
        PairStore(pairs, limit)
        for pairs in shards.by_corpus(shards.read_ids(train), attempt.data.train, train)
    ]
    valid_text = [
        (vocabulary.decode(source), vocabulary.decode(target))
        for source, target in shards.read_ids(valid)
    ]
    train_candidate(attempt, strategy, vocabulary, corpora, valid_text, arguments.serving_model_dir)


class Trainer(components.Trainer):
    def __init__(self, examples: BaseChannel, transform_graph: BaseChannel, revision: str) -> None:
        super().__init__(
            examples=examples,
            transform_graph=transform_graph,
            run_fn=f"{__name__}.{run_fn.__name__}",
        )
        self.exec_properties["custom_config"] = revision
