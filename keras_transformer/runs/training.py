"""From encoded pairs to an exported candidate."""

from collections.abc import Sequence

import keras
import tensorflow as tf
from pydantic import BaseModel

from keras_transformer import console, storage
from keras_transformer.config import Settings
from keras_transformer.decoding.shortlist import SAMPLE_PAIRS, Shortlist
from keras_transformer.exporting.saved_model import load_model, write_graph
from keras_transformer.exporting.search_defaults import allow_cheap_shortcuts, tune_length_penalty
from keras_transformer.model import Transformer
from keras_transformer.runs.attempt import Attempt
from keras_transformer.training.batching import Batches
from keras_transformer.training.distribution import is_chief
from keras_transformer.training.hardware import policy_name
from keras_transformer.training.loop import Stop, TrainingLoop
from keras_transformer.training.loss import LabelSmoothedCrossEntropy
from keras_transformer.training.optimizer import make_optimizer
from keras_transformer.training.pair_store import PairStore
from keras_transformer.training.progress import Measurement
from keras_transformer.training.validation import Validator
from keras_transformer.vocabulary import Vocabulary

_ROOM_FOR_MARKS_AND_SLOTS = 21


class TrainingSummary(BaseModel):
    """Stored as the attempt's `training.json`."""

    steps: int
    minutes: float
    skipped_steps: int
    stopped_by: str
    exported: str
    parameters: int
    pieces: int
    precision: str
    devices: int
    pairs: int
    pairs_too_long: int
    history: list[Measurement]


def max_training_pieces(settings: Settings) -> int:
    """The longest side that a training pair may have."""
    return min(settings.train.max_pieces, settings.model.max_positions - _ROOM_FOR_MARKS_AND_SLOTS)


def train_candidate(
    attempt: Attempt,
    strategy: tf.distribute.Strategy,
    vocabulary: Vocabulary,
    corpora: Sequence[PairStore],
    valid: Sequence[tuple[str, str]],
    export_path: storage.Location,
) -> None:
    """Trains or resumes a claimed attempt up to its budget; the chief then exports the result.

    Args:
        corpora: One for each of `settings.data.train`.
    """
    settings, train = attempt.settings, attempt.settings.train
    too_long = sum(store.too_long for store in corpora)
    if too_long:
        console.say(f"Left out {too_long:,} pairs over {max_training_pieces(settings)} pieces.")
    batches = Batches(
        corpora,
        vocabulary,
        train.batch_tokens,
        weights=[corpus.weight for corpus in settings.data.train],
        seed=train.seed,
        slot_share=train.slot_share,
        piece_dropout=train.piece_dropout,
    )
    model = _compiled_model(attempt, strategy, len(vocabulary))
    devices = strategy.num_replicas_in_sync
    console.say(
        f"Training {attempt.directory}: {model.count_params():,} parameters, "
        f"{batches.per_epoch:,} steps an epoch, {attempt.precision}, "
        f"{devices} device{'s' if devices > 1 else ''}."
    )
    validator = Validator(model, vocabulary, valid, settings) if is_chief() else None
    loop = TrainingLoop(model, batches, train, attempt.directory, validator)
    stop = loop.run()
    if not validator:
        return
    progress = loop.progress
    if stop == Stop.PATIENCE:
        console.say(f"Stopping early: no better validation loss in {train.patience} checkpoints.")
    if progress.skipped_steps:
        console.say(f"Skipped {progress.skipped_steps:,} steps whose gradient was not finite.")
    exported, last = loop.choose_weights()
    console.say(f"Exporting {exported}.")
    if train.tune_length_penalty:
        console.say(tune_length_penalty(validator.graph, valid))
    # A fine-tuning corpus shows too few of the words that the model knows to list them from.
    sample = None if train.init_from else batches.sample(SAMPLE_PAIRS)
    shortlist = Shortlist.learn(sample, len(vocabulary)) if sample else None
    console.say(allow_cheap_shortcuts(validator.graph, shortlist, valid))
    write_graph(validator.graph, export_path)
    summary = TrainingSummary(
        steps=progress.step,
        minutes=progress.seconds / 60,
        skipped_steps=progress.skipped_steps,
        stopped_by=stop.name.lower(),
        exported=exported,
        parameters=model.count_params(),
        pieces=len(vocabulary),
        precision=attempt.precision,
        devices=devices,
        pairs=sum(map(len, corpora)),
        pairs_too_long=too_long,
        history=[*progress.history, *filter(None, [last])],
    )
    attempt.write("training", summary.model_dump())


def _compiled_model(attempt: Attempt, strategy: tf.distribute.Strategy, pieces: int) -> Transformer:
    settings, train = attempt.settings, attempt.settings.train
    parent = load_model(train.init_from)[0].weight_values() if train.init_from else None
    keras.utils.set_random_seed(train.seed)
    policy = policy_name(attempt.precision)
    with strategy.scope():
        model = Transformer(pieces, settings.model, settings.preset, train.seed, dtype=policy)
        model.compile(
            make_optimizer(train, settings.model.d_model),
            LabelSmoothedCrossEntropy(train.label_smoothing),
            device_tokens=train.device_tokens,
        )
        model.optimizer.build(model.trainable_weights)
    if parent:
        model.assign_weights(parent)
    return model
