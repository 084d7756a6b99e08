"""One attempt at a model: `DIR/runs/<id>/`, where the id follows from data and settings."""

import contextlib
import functools
import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

import filelock

from keras_transformer import console, storage
from keras_transformer.config import ModelSettings, Precision, Settings
from keras_transformer.corpus import DataReport, corpus_name
from keras_transformer.errors import UserError
from keras_transformer.exporting.description import EXTRAS, read_description
from keras_transformer.runs.versions import Versions
from keras_transformer.session import find_saved_model
from keras_transformer.training.distribution import is_chief
from keras_transformer.training.hardware import best_precision
from keras_transformer.vocabulary import Vocabulary

FORMAT_VERSION = 1

# These change how long or in how many passes a model trains, not what each update does.
_FREE_TO_CHANGE = {"steps", "minutes", "device_tokens"}


def settled(settings: Settings, home: storage.Location) -> Settings:
    """Checks what can be checked before reading any corpus, and resolves `train.init_from`.

    The result names one SavedModel to start from, and has that model's shape.
    """
    served = Versions(home).live_path()
    if served and (langs := read_description(served)["langs"]) != str(settings.langs):
        raise UserError(f"{home} is the home of a model for {langs}; choose another --out.")
    if not settings.train.init_from:
        return settings
    path = find_saved_model(settings.train.init_from)
    parent = read_description(path)
    shape = ModelSettings(**parent["model"] | {"dropout": settings.model.dropout})
    train = settings.train.model_copy(update={"init_from": path})
    return settings.model_copy(update={"model": shape, "train": train})


class Attempt:
    """The folder in which one training keeps its settings, vocabulary and checkpoints.

    Args:
        settings: As `settled` returns them.
    """

    def __init__(self, home: storage.Location, settings: Settings, data: DataReport) -> None:
        self.home, self.settings, self.data = str(home), settings, data
        identity = json.dumps(self._identity(), sort_keys=True)
        self.id = hashlib.sha256(identity.encode()).hexdigest()[:12]
        self.directory = storage.join(home, "runs", self.id)

    def _identity(self) -> dict[str, Any]:
        settings = self.settings
        # Leaving out defaults keeps ids stable when a release adds a setting.
        train = settings.train.model_dump(exclude=_FREE_TO_CHANGE, exclude_defaults=True)
        if settings.train.init_from:
            train["init_from"] = read_description(settings.train.init_from)["weights_id"]
        return {
            "data": self.data.fingerprint,
            "langs": str(settings.langs),
            "weights": [corpus.weight for corpus in settings.data.train],
            "model": settings.model.model_dump(exclude_defaults=True),
            "vocab": settings.vocab.model_dump(exclude_defaults=True),
            "train": train,
        }

    def path(self, name: str) -> str:
        return storage.join(self.directory, name)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other processes off this attempt, and records its settings. Only for the chief."""
        if not is_chief():
            yield
            return
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(storage.locked(self.path("lock"), wait=False))
            except filelock.Timeout:
                raise UserError(f"Another process is already training {self.directory}.") from None
            self.write("settings", self.public_settings())
            self.write("data", self.data.model_dump())
            yield

    def public_settings(self) -> dict[str, Any]:
        """The settings, without any password that a corpus's URL holds."""
        values = self.settings.model_dump(mode="json")
        data = values["data"]
        for corpus in filter(None, [*data["train"], *data["gate"], data["valid"]]):
            corpus["path"] = corpus_name(corpus["path"])
        return values

    def write(self, name: str, record: dict[str, Any]) -> None:
        if is_chief():
            storage.write_record(self.path(f"{name}.json"), record, FORMAT_VERSION)

    def read(self, name: str) -> dict[str, Any] | None:
        path = self.path(f"{name}.json")
        return storage.read_record(path, FORMAT_VERSION) if storage.exists(path) else None

    def vocabulary(self, pairs: Iterable[tuple[str, str]]) -> Vocabulary:
        """The one stored here, else that of `train.init_from`, else one learned from `pairs`."""
        if storage.exists(self.path("vocabulary.json")):
            return Vocabulary.load(self.directory)
        settings = self.settings
        if settings.train.init_from:
            vocabulary = Vocabulary.load(storage.join(settings.train.init_from, EXTRAS))
            vocabulary.langs = settings.langs
        else:
            console.say(f"Learning a vocabulary of {settings.vocab.size:,} pieces.")
            vocabulary = Vocabulary.learn(pairs, langs=settings.langs, **dict(settings.vocab))
            if len(vocabulary) < settings.vocab.size:
                console.say(
                    f"The corpus has text for only {len(vocabulary):,} pieces; using those."
                )
        if is_chief():
            vocabulary.save(self.directory)
        return vocabulary

    @functools.cached_property
    def precision(self) -> Precision:
        """What `auto` meant when this attempt began, on whichever machine it goes on."""
        wanted = self.settings.train.precision
        choices = self.read("choices") or {
            "precision": best_precision() if wanted == "auto" else wanted
        }
        self.write("choices", choices)
        return choices["precision"]
