"""The settings that follow from a corpus and a budget in minutes."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from keras_transformer.config import PRESETS, ModelSettings, Settings, with_values
from keras_transformer.vocabulary import BYTE_IDS, sample_of

# Unlike the others, these can change in the middle of a training.
FOLLOW_THE_BUDGET = (
    "model.dropout",
    *(f"train.{key}" for key in ("piece_dropout", "join_until", "reverse_until")),
    "train.checkpoint_steps",
)

_SAMPLE_PAIRS = 20_000
_BYTES_PER_PIECE = 4.4
# A preset needs a corpus of this many pieces a side, and time for some pieces for each parameter.
_SMALLEST_CORPUS = {"small": 2e6, "base": 3e7, "big": 1e8}
_PIECES_PER_PARAMETER = 6
_PEAK_RATES = {"muon": 0.01, "adam": 0.005}  # at a width of 128
_MOST_PASSES = 200
_PASSES_TO_JOIN, _PASSES_TO_REVERSE = 10, 30
_PASSES_REMEMBERED = 3.5  # at the peak rate, weight decay forgets an update in this time
_CHECKPOINTS = 10


class CorpusSize(NamedTuple):
    pieces: float  # of one side, in one pass
    characters: int  # different ones

    @classmethod
    def estimate(cls, corpus: Iterable[tuple[str, str]], pairs: float) -> "CorpusSize":
        """`pairs` is the length of a pass, which weights may make differ from the corpus's."""
        sample = sample_of(corpus, _SAMPLE_PAIRS)
        text = "".join(source + target for source, target in sample)
        pieces_a_side = len(text.encode()) / _BYTES_PER_PIECE / (2 * len(sample)) + 1
        return cls(pieces_a_side * pairs, len(set(text)))


def choose(settings: Settings, corpus: CorpusSize, gigaflops: float) -> dict[str, Any]:
    """A value for each key of `settings.automatic`. The rules are in docs/training.md."""
    chosen: dict[str, Any] = {}

    def decide(**values: Any) -> Settings:
        dotted = {key.replace("_", ".", 1): value for key, value in values.items()}
        chosen.update({key: value for key, value in dotted.items() if key in settings.automatic})
        return with_values(settings, chosen)

    decide(train_optimizer="muon", train_schedule="linear")
    # Stopping early would lose the end of the schedule, which is where a model gains most.
    train = decide(train_patience=0, train_gigaflops=gigaflops).train
    assert train.minutes
    assert train.gigaflops
    operations = train.minutes * 60 * train.gigaflops * 1e9

    preset = _largest_preset(corpus, operations) if "preset" in settings.automatic else "tiny"
    shape = PRESETS[preset]["model"]
    model = decide(preset=preset, **{f"model_{key}": value for key, value in shape.items()}).model

    # A rare piece costs as much as a frequent one, and is learned only with time.
    most_pieces = PRESETS[preset]["vocab"]["size"]
    text = min(corpus.pieces, _pieces_in_budget(model, most_pieces, operations) / 8)
    pieces = BYTE_IDS.stop + corpus.characters + min(max(7 * math.sqrt(text), 1500), most_pieces)
    vocab = decide(vocab_size=100 * math.ceil(pieces / 100)).vocab

    seen = min(_pieces_in_budget(model, vocab.size, operations), _MOST_PASSES * corpus.pieces)
    batch = max(0.5 * math.sqrt(seen), 2 * model.d_model)
    batch = decide(train_batch_tokens=100 * math.ceil(batch / 100)).train.batch_tokens
    steps = min(seen / batch, train.steps or math.inf)
    passes = steps * batch / corpus.pieces
    dropout = max(0.035 * math.log(passes / 2), 0.0)
    rate = round(_PEAK_RATES[train.optimizer] * math.sqrt(128 / model.d_model), 4)
    rate = decide(train_peak_rate=rate).train.peak_rate or rate
    decay = batch / (rate * _PASSES_REMEMBERED * corpus.pieces)
    decide(
        model_dropout=round(dropout, 2),
        train_piece_dropout=round(dropout * 2 / 3, 2),
        train_weight_decay=round(min(max(decay, 0.05), 0.3), 2),
        train_join_until=0.85 if passes >= _PASSES_TO_JOIN else 0.0,
        train_reverse_until=0.6 if passes >= _PASSES_TO_REVERSE else 0.0,
        train_steps=max(round(_MOST_PASSES * corpus.pieces / batch), 500),
        train_warmup_steps=min(max(round(steps / 20), 10), 4000),
        train_checkpoint_steps=min(50 * math.ceil(steps / _CHECKPOINTS / 50), 5000),
    )
    return chosen


def _largest_preset(corpus: CorpusSize, operations: float) -> str:
    preset = "tiny"
    for name, smallest_corpus in _SMALLEST_CORPUS.items():
        shape, pieces = ModelSettings(**PRESETS[name]["model"]), PRESETS[name]["vocab"]["size"]
        needed = _PIECES_PER_PARAMETER * _parameters(shape, pieces)
        if (
            corpus.pieces >= smallest_corpus
            and _pieces_in_budget(shape, pieces, operations) >= needed
        ):
            preset = name
    return preset


def _parameters(shape: ModelSettings, pieces: int) -> int:
    """Of the matrices, which is where the work is."""
    attentions = shape.encoder_layers + 2 * shape.decoder_layers
    feed_forwards = shape.encoder_layers + shape.decoder_layers
    return shape.d_model * (
        4 * shape.d_model * attentions + 2 * shape.d_ff * feed_forwards + pieces
    )


def _pieces_in_budget(shape: ModelSettings, pieces: int, operations: float) -> float:
    """A piece of each side takes a product and a sum for each parameter, in three passes."""
    return operations / (6 * _parameters(shape, pieces))
