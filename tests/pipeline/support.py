"""Settings and probes that the pipeline's tests share."""

import contextlib
import io
import json
import re
from types import SimpleNamespace

from keras_transformer.config import load_settings
from keras_transformer.errors import GateRefusal
from tests.commands import assignments

# Building and exporting graphs takes most of each run, so the model has as few layers as can be.
TINY = {
    "model.encoder_layers": 1,
    "model.decoder_layers": 1,
    "model.d_model": 64,
    "model.d_ff": 64,
    "model.dropout": 0,
    "vocab.size": 600,
    "train.batch_tokens": 400,
    "train.warmup_steps": 50,
    "train.peak_rate": 0.01,
    "train.checkpoint_steps": 1000,
    "train.average_checkpoints": 1,
    "train.bleu_sentences": 0,
    "train.slot_share": 0,
    "train.precision": "float32",
    "decode.beam_size": 1,
    "decode.extra_length": 10,
    "gate.min_bleu": 0,
    "data.langs": "en-de",
}
DATA_STEPS = {"ExampleGen", "StatisticsGen", "SchemaGen", "ExampleValidator", "Transform"}


def tiny_settings(**changes):
    """`train_steps=5` sets `train.steps`."""
    return load_settings(None, TINY | {k.replace("_", ".", 1): v for k, v in changes.items()})


def tiny_flags(**changes):
    fixed = [part for key, value in TINY.items() for part in ("--set", f"{key}={value}")]
    return [*fixed, *assignments(**changes)]


def cached_steps(messages):
    return set(re.findall(r"^\[(\w+)\] cached$", messages, re.MULTILINE))


def watched(run, *arguments):
    """Calls `run_pipeline` or `train`, keeping its messages and any refusal."""
    seen = SimpleNamespace(release=None, refusal=None)
    with contextlib.redirect_stderr(io.StringIO()) as messages:
        try:
            seen.release = run(*arguments)
        except GateRefusal as refusal:
            seen.refusal = str(refusal)
    seen.messages = messages.getvalue()
    seen.cached = cached_steps(seen.messages)
    return seen


def weights_id(version):
    return json.loads((version / "assets.extra/model.json").read_text())["weights_id"]


def copy_corpus(prefix, destination, lines=slice(None)):
    for code in ("en", "de"):
        text = prefix.with_suffix(f".{code}").read_text().splitlines(keepends=True)
        destination.with_name(f"{destination.name}.{code}").write_text("".join(text[lines]))
    return destination
