"""A self-contained SavedModel: the graph, its weights, and what is needed to train it further."""

import hashlib
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from keras_transformer import storage
from keras_transformer.config import DecodeSettings, validated
from keras_transformer.decoding.beam_search import Shortcuts
from keras_transformer.decoding.shortlist import Shortlist
from keras_transformer.errors import UserError
from keras_transformer.exporting.description import EXTRAS, read_description, write_description
from keras_transformer.exporting.graph import TranslationGraph
from keras_transformer.exporting.search_defaults import allow_cheap_shortcuts, described
from keras_transformer.exporting.signatures import Signatures
from keras_transformer.model import Transformer
from keras_transformer.session import GRAPH_FILE, find_saved_model
from keras_transformer.vocabulary import Vocabulary


def export(
    model: Transformer,
    vocabulary: Vocabulary,
    path: storage.Location,
    *,
    corpus: Iterable[tuple[str, str]] | None = None,
    valid: Iterable[tuple[str, str]] | None = None,
    **decoding: Any,
) -> None:
    """Writes a text-in, text-out SavedModel for stock TF Serving to a new directory.

    Args:
        corpus: The training pairs, to learn a shortlist from.
        valid: Pairs on which to measure the search's shortcuts. Without them it takes none.
        decoding: Any `decode.*` setting, such as `beam_size` or `plain_text`.
    """
    if model.vocab_size != len(vocabulary):
        raise UserError(
            f"The model has {model.vocab_size} pieces, but the vocabulary has {len(vocabulary)}."
        )
    settings = validated(DecodeSettings, decoding)
    require_empty(path)
    graph = TranslationGraph(model.decoding_copy(), vocabulary, settings)
    if valid is not None:
        shortlist = Shortlist.from_text(corpus, vocabulary) if corpus is not None else None
        allow_cheap_shortcuts(graph, shortlist, list(valid))
    write_graph(graph, path)


def export_again(
    model: storage.Location,
    path: storage.Location,
    valid: Sequence[tuple[str, str]] = (),
    **changes: Any,
) -> str:
    """Writes an export's weights with today's graph, and says which search is its default.

    The old shortcuts stay unless `changes` to the search void their measurement. `valid` measures
    them anew.
    """
    require_empty(path)
    found = find_saved_model(model)
    before, shortlist = read_description(found), load_shortlist(found)
    settings = validated(DecodeSettings, before["decode"] | changes)
    loaded, vocabulary = load_model(found)
    graph = TranslationGraph(loaded.decoding_copy(), vocabulary, settings)
    if shortlist:
        graph.search.output.use(shortlist)
    if settings == DecodeSettings(**before["decode"]):
        graph.shortcuts = Shortcuts(**before["shortcuts"])
    outcome = allow_cheap_shortcuts(graph, shortlist, valid) if valid else described(graph)
    write_graph(graph, path)
    return outcome


def require_empty(path: storage.Location) -> None:
    if storage.children(path):
        raise UserError(f"{path} is not empty; export to a new directory.")


def write_graph(graph: TranslationGraph, path: storage.Location) -> None:
    require_empty(path)
    archive = keras.export.ExportArchive()
    # Held by a plain tf.Module instead, the weights would be missing in TF Serving.
    for part in (graph.model, graph.tokenizer, graph.search.output):
        archive.track(part)
    archive.add_variable_collection("weights_by_name", _sorted_weights(graph.model))
    output = graph.search.output
    archive.add_variable_collection("shortlist", [output.frequent.value, output.candidates.value])
    for function, inputs in Signatures(graph).endpoints():
        archive.add_endpoint(function.__name__, function, inputs)

    with tempfile.TemporaryDirectory() as scratch:
        with storage.failures_named(scratch):
            archive.write_out(scratch, verbose=False)
        graph.vocabulary.save(storage.join(scratch, EXTRAS))
        write_description(scratch, _description(graph))
        _write_warm_up(Path(scratch, EXTRAS, "tf_serving_warmup_requests"))
        storage.copy_whole(scratch, path, last=GRAPH_FILE)


def load_model(model: storage.Location, dtype: Any = "float32") -> tuple[Transformer, Vocabulary]:
    """The Keras model and vocabulary inside an export, a base path or a run's directory."""
    path = find_saved_model(model)
    description, vocabulary = read_description(path), Vocabulary.load(storage.join(path, EXTRAS))
    loaded = Transformer(len(vocabulary), description["model"], description["preset"], dtype=dtype)
    weights = _sorted_weights(loaded)
    for weight, value in zip(weights, _stored(path, "weights_by_name", weights), strict=True):
        weight.assign(value[..., : weight.shape[-1]])  # without any spare columns
    return loaded, vocabulary


def load_shortlist(path: storage.Location) -> Shortlist | None:
    """The shortlist that a SavedModel holds, whether or not its search uses it."""
    shortlist = Shortlist(*_stored(path, "shortlist", Shortlist.of_everything(0)))
    return None if shortlist.frequent.all() else shortlist


def _stored(path: storage.Location, collection: str, like: Sequence[Any]) -> list[np.ndarray]:
    """The values of an export's variable collection, which have the types of `like`."""
    variables = [tf.Variable(tf.zeros([], x.dtype), shape=tf.TensorShape(None)) for x in like]
    try:
        checkpoint = tf.train.Checkpoint(**{collection: variables})
        restored = checkpoint.read(storage.join(path, "variables", "variables"))
        restored.expect_partial().assert_existing_objects_matched()
    except (tf.errors.OpError, AssertionError, ValueError) as error:
        raise UserError(f"The weights of {path} are damaged.") from error
    return [variable.numpy() for variable in variables]


def _sorted_weights(model: Transformer) -> list[tf.Variable]:
    return [weight.value for _, weight in sorted(model.named_weights().items())]


def _description(graph: TranslationGraph) -> dict[str, Any]:
    weights = graph.model.weight_values()
    description = {
        "langs": str(graph.vocabulary.langs),
        "preset": graph.model.preset,
        "model": graph.model.settings.model_dump(),
        "decode": graph.settings.model_dump(),
        "shortcuts": graph.shortcuts._asdict(),
        "parameters": sum(value.size for value in weights.values()),
    }
    digest = hashlib.sha256(graph.vocabulary.model_proto)
    for name in sorted(weights):
        digest.update(weights[name].tobytes())
    return description | {"weights_id": digest.hexdigest()[:16]}


def _write_warm_up(path: Path) -> None:
    """A server replays these on loading, so the first callers do not wait for the optimiser."""
    with tf.io.TFRecordWriter(str(path)) as writer:
        for lines in (["Warm up."], ["One, two. Three {four}!", ""]):
            record = prediction_log_pb2.PredictionLog()
            request = record.predict_log.request
            request.model_spec.signature_name = "serving_default"
            request.inputs["text"].CopyFrom(tf.make_tensor_proto(lines, tf.string))
            writer.write(record.SerializeToString())
