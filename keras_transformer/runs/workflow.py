"""The whole path from corpus to pushed model in one process, without TFX."""

import itertools
import tempfile
from pathlib import Path

from keras_transformer import console, storage
from keras_transformer.config import Settings
from keras_transformer.corpus import prepare_data
from keras_transformer.runs.attempt import Attempt, settled
from keras_transformer.runs.gate import evaluate_candidate
from keras_transformer.runs.release import Release, release
from keras_transformer.runs.training import max_training_pieces, train_candidate
from keras_transformer.training.distribution import is_chief, make_strategy
from keras_transformer.training.pair_store import PairStore


def train(settings: Settings, out: storage.Location) -> Release | None:
    """Trains, evaluates and pushes into the home `out`; the same call again resumes.

    >>> train(load_settings(overrides={"data.langs": "en-de", "data.train": ["data/train"]}), "out")

    Returns:
        What became of the model, or `None` on a worker that is not the chief.

    Raises:
        GateRefusal: The model was not good enough to be pushed.
    """
    strategy = make_strategy(settings.train.cpu_devices)
    settings = settled(settings, out)
    with tempfile.TemporaryDirectory() as scratch:
        data = prepare_data(settings.data, Path(scratch, "data"))
        console.say("\n".join(data.report.lines()))
        attempt, candidate = Attempt(out, settings, data.report), Path(scratch, "candidate")
        attempt.choose_settings(itertools.chain.from_iterable(data.train))
        with attempt.claimed():
            vocabulary = attempt.vocabulary(itertools.chain.from_iterable(data.train))
            limit = max_training_pieces(attempt.settings)
            corpora = [PairStore.from_text(corpus, vocabulary, limit) for corpus in data.train]
            train_candidate(attempt, strategy, vocabulary, corpora, list(data.valid), candidate)
            if not is_chief():
                return None
            console.say("Scoring the export.")
            evaluation = evaluate_candidate(candidate, out, data.gates, settings.langs)
            result = release(attempt, candidate, evaluation)
    result.announce(out)
    return result
