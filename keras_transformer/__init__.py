"""Transformer translation in Keras 3.

Names load on first use, so that `--help` and the corpus tools never wait for TensorFlow.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from keras_transformer.config import Settings as Settings
    from keras_transformer.config import load_settings as load_settings
    from keras_transformer.corpus import read_corpus as read_corpus
    from keras_transformer.errors import UserError as UserError
    from keras_transformer.evaluation import score_translations as score_translations
    from keras_transformer.exporting.saved_model import export as export
    from keras_transformer.exporting.saved_model import load_model as load_model
    from keras_transformer.model import Transformer as Transformer
    from keras_transformer.runs.workflow import train as train
    from keras_transformer.training.dataset import make_dataset as make_dataset
    from keras_transformer.training.loss import (
        LabelSmoothedCrossEntropy as LabelSmoothedCrossEntropy,
    )
    from keras_transformer.training.schedule import TransformerSchedule as TransformerSchedule
    from keras_transformer.translator import Translator as Translator
    from keras_transformer.vocabulary import Vocabulary as Vocabulary

_MODULES = {
    "LabelSmoothedCrossEntropy": "training.loss",
    "Settings": "config",
    "Transformer": "model",
    "TransformerSchedule": "training.schedule",
    "Translator": "translator",
    "UserError": "errors",
    "Vocabulary": "vocabulary",
    "export": "exporting.saved_model",
    "load_model": "exporting.saved_model",
    "load_settings": "config",
    "make_dataset": "training.dataset",
    "read_corpus": "corpus",
    "score_translations": "evaluation",
    "train": "runs.workflow",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


class _DeferredTransformer:
    """Lets `keras.saving.load_model` find our model before anything has imported it."""

    @staticmethod
    def from_config(config: dict[str, Any]) -> Any:
        return __getattr__("Transformer").from_config(config)


@wrapt.when_imported("keras")
def _register_with_keras(keras: Any) -> None:
    keras.saving.get_custom_objects().setdefault(f"{__name__}>Transformer", _DeferredTransformer)


def __dir__() -> list[str]:
    return sorted({*vars(sys.modules[__name__]), *__all__})
