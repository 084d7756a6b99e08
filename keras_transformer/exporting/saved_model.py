"""A self-contained SavedModel: the graph, its weights, and what is needed to train it further."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from keras_transformer import storage
from keras_transformer.config import DecodeSettings, validated
from keras_transformer.errors import UserError
from keras_transformer.exporting.description import EXTRAS, read_description, write_description
from keras_transformer.exporting.graph import TranslationGraph
from keras_transformer.exporting.signatures import Signatures
from keras_transformer.model import Transformer
from keras_transformer.session import GRAPH_FILE, find_saved_model
from keras_transformer.vocabulary import Vocabulary


def export(
    model: Transformer,
    vocabulary: Vocabulary,
    path: storage.Location,
    *,
    plain_text: bool = False,
    **decoding: Any,
) -> None:
    """Writes a text-in, text-out SavedModel for stock TF Serving to a new directory.

    Args:
        plain_text: Leave out sentence splitting and the protection of URLs, placeholders and tags.
        decoding: The defaults of the search: `beam_size`, `length_penalty`, `extra_length`.
    """
    if model.vocab_size != len(vocabulary):
        raise UserError(
            f"The model has {model.vocab_size} pieces, but the vocabulary has {len(vocabulary)}."
        )
    settings = validated(DecodeSettings, decoding)
    write_graph(TranslationGraph(float32_copy(model), vocabulary, settings, plain_text), path)


def float32_copy(model: Transformer) -> Transformer:
    """The same weights, without optimizer, replicas or mixed precision."""
    copy = Transformer(model.vocab_size, model.settings, model.preset, model.seed, dtype="float32")
    copy.assign_weights(model.weight_values())
    return copy


def write_graph(graph: TranslationGraph, path: storage.Location) -> None:
    if storage.children(path):
        raise UserError(f"{path} is not empty; export to a new directory.")
    archive = keras.export.ExportArchive()
    # Held by a plain tf.Module instead, the weights would be missing in TF Serving.
    for part in (graph.model, graph.tokenizer, graph.search.output):
        archive.track(part)
    archive.add_variable_collection("weights_by_name", _sorted_weights(graph.model))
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
    weights = tf.train.Checkpoint(weights_by_name=_sorted_weights(loaded))
    try:
        restored = weights.read(storage.join(path, "variables", "variables"))
        restored.expect_partial().assert_existing_objects_matched()
    except (tf.errors.OpError, AssertionError, ValueError) as error:
        raise UserError(f"The weights of {path} are damaged.") from error
    return loaded, vocabulary


def _sorted_weights(model: Transformer) -> list[tf.Variable]:
    return [weight.value for _, weight in sorted(model.named_weights().items())]


def _description(graph: TranslationGraph) -> dict[str, Any]:
    description = {
        "langs": str(graph.vocabulary.langs),
        "preset": graph.model.preset,
        "model": graph.model.settings.model_dump(),
        "decode": graph.settings.model_dump(),
        "plain_text": graph.plain_text,
        "parameters": graph.model.count_params(),
    }
    digest = hashlib.sha256(graph.vocabulary.model_proto)
    for weight in _sorted_weights(graph.model):
        digest.update(weight.numpy())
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
