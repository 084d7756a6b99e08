"""Runs a SavedModel as TF Serving does: in a session, with none of our Python behind it."""

from collections.abc import Iterable, Mapping
from importlib.metadata import distribution
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.python.util import deprecation

from keras_transformer import storage
from keras_transformer.errors import UserError
from keras_transformer.memory import keep_freed_memory

GRAPH_FILE = "saved_model.pb"

# Importing tensorflow_text would register these ops too, but waits seconds for Keras.
for _library in ("_sentencepiece_tokenizer.so", "_normalize_ops.so"):
    _path = distribution("tensorflow-text").locate_file(f"tensorflow_text/python/ops/{_library}")
    tf.load_op_library(str(_path))


def version_numbers(base_path: storage.Location) -> dict[int, str]:
    """The numbered directories under a base path, lowest first, each with its path."""
    names = [name for name in storage.children(base_path) if name.isascii() and name.isdigit()]
    return {int(name): storage.join(base_path, name) for name in sorted(names, key=int)}


def base_path_of(model: storage.Location) -> str:
    """Where the numbered versions of a run's directory or a base path lie."""
    serving = storage.join(model, "serving")
    return serving if storage.exists(serving) else str(model)


def find_saved_model(model: storage.Location) -> str:
    """The SavedModel meant by a run's directory, a base path or a SavedModel's own path."""
    versions = version_numbers(base_path_of(model)).values()
    for path in [str(model), *reversed(versions)]:
        if storage.exists(storage.join(path, GRAPH_FILE)):
            return path
    if not storage.exists(model):
        raise UserError(f"The model {model} does not exist.")
    raise UserError(f"{model} holds no exported model: no {GRAPH_FILE}, and no version with one.")


class ModelSession:
    """One loaded SavedModel. `run` may be called from many threads."""

    def __init__(self, path: storage.Location) -> None:
        self.path = str(path)
        keep_freed_memory()
        # Grappler delays each signature's first answer, and finds nothing to gain in our graph.
        config = tf.compat.v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        try:
            with self._session.graph.as_default(), deprecation.silence():
                meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], self.path)
        except (OSError, ValueError, RuntimeError, DecodeError, tf.errors.OpError) as error:
            self.close()
            raise UserError(f"The model {path} is damaged and cannot be loaded.") from error
        self.signatures = dict(meta_graph.signature_def)

    def run(
        self,
        signature: str,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        timeout: float | None = None,
    ) -> dict[str, np.ndarray]:
        """Feeds a signature by input name. Strings come back as bytes; `timeout` is in seconds."""
        definition = self.signatures[signature]
        feeds = {
            # NumPy's own string types pad every row to the longest, and drop trailing NULs.
            definition.inputs[name].name: np.asarray(
                value, tf.as_dtype(definition.inputs[name].dtype).as_numpy_dtype
            )
            for name, value in inputs.items()
        }
        return self._session.run(
            {name: definition.outputs[name].name for name in outputs or definition.outputs},
            feeds,
            options=tf.compat.v1.RunOptions(timeout_in_ms=max(1, round(timeout * 1000)))
            if timeout is not None
            else None,
        )

    def close(self) -> None:
        self._session.close()
