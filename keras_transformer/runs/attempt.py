"""One attempt at a model: `DIR/runs/<id>/`, where the id follows from data and settings."""

import contextlib
import functools
import hashlib
import json
import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import filelock

from keras_transformer import console, storage
from keras_transformer.config import ModelSettings, Precision, Settings, dotted, with_values
from keras_transformer.corpus import DataReport, corpus_name
from keras_transformer.errors import RunError, UserError
from keras_transformer.exporting.description import EXTRAS, read_description
from keras_transformer.runs.automatic import FOLLOW_THE_BUDGET, CorpusSize, choose
from keras_transformer.runs.versions import Versions
from keras_transformer.session import find_saved_model
from keras_transformer.training.distribution import is_chief, worker_count
from keras_transformer.training.hardware import best_precision, gigaflops_here
from keras_transformer.vocabulary import Vocabulary

FORMAT_VERSION = 1

# These change how long or in how many passes a model trains, or how it is exported.
_FREE_TO_CHANGE = {"steps", "minutes", "device_tokens", "gigaflops", "tune_length_penalty"}
_SECONDS_TO_WAIT_FOR_THE_CHIEF = 1800


def settled(settings: Settings, home: storage.Location) -> Settings:
    """Checks what can be checked before reading any corpus, and resolves `train.init_from`.

    The result names one SavedModel to start from, and has that model's shape.
    """
    whole_path = os.path.abspath(home) if storage.is_local(home) else str(home)
    if re.search(r"\[.+\]|\\", whole_path):  # its checkpoint reader takes a path for a pattern
        raise UserError(
            f"TensorFlow cannot load a model from a path with brackets or a backslash, such as "
            f"{whole_path}; choose another --out."
        )
    served = Versions(home).live_path()
    if served and (langs := read_description(served)["langs"]) != str(settings.langs):
        raise UserError(f"{home} is the home of a model for {langs}; choose another --out.")
    if not settings.train.init_from:
        return settings
    path = find_saved_model(settings.train.init_from)
    parent = read_description(path)
    shape = ModelSettings(**parent["model"] | {"dropout": settings.model.dropout})
    train = settings.train.model_copy(update={"init_from": path})
    return settings.model_copy(update={"preset": parent["preset"], "model": shape, "train": train})


def _directory(home: storage.Location, attempt_id: str) -> str:
    return storage.join(home, "runs", attempt_id)


class Attempt:
    """The folder in which one training keeps its settings, vocabulary and checkpoints.

    Args:
        settings: As `settled` returns them.
    """

    def __init__(
        self, home: storage.Location, settings: Settings, data: DataReport, known_id: str = ""
    ) -> None:
        self.home, self.settings, self.data = str(home), settings, data
        self.id = known_id or self._new_id()
        self.directory = _directory(home, self.id)

    @classmethod
    def reopen(cls, home: storage.Location, known_id: str) -> "Attempt":
        """An attempt as it was last claimed, perhaps by another process."""
        settings, data = (
            storage.read_record(storage.join(_directory(home, known_id), name), FORMAT_VERSION)
            for name in ("settings.json", "data.json")
        )
        return cls(home, Settings(**settings), DataReport(**data), known_id)

    def choose_settings(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Fills in `settings.automatic`: as the attempt began, else from `pairs` and minutes."""
        settings, minutes = self.settings, self.settings.train.minutes
        if not settings.automatic:
            return
        stored = self._stored_settings()
        new_minutes = bool(stored and minutes and stored["train.minutes"] != minutes)
        kept = set(stored.get("automatic", ())) - set(FOLLOW_THE_BUDGET if new_minutes else ())
        values = {key: stored[key] for key in settings.automatic if key in kept}
        if minutes and (still_open := [key for key in settings.automatic if key not in kept]):
            weighted = zip(self.data.train, settings.data.train, strict=True)
            size = CorpusSize.estimate(pairs, sum(read.pairs * x.weight for read, x in weighted))
            so_far = with_values(settings, values | {"automatic": still_open})
            values |= choose(so_far, size, gigaflops_here(worker_count()))
        self.settings = with_values(settings, values)
        if self.settings != settings:
            listed = ", ".join(f"{key}={values[key]}" for key in settings.automatic)
            console.say(f"Chosen for this corpus and budget: {listed}.")
        if new_minutes:
            console.say("Most of these stay as the attempt began; a new --out chooses anew.")

    def _stored_settings(self) -> dict[str, Any]:
        """By dotted key. Other workers wait for the chief's, since their machines may differ."""
        for _ in range(_SECONDS_TO_WAIT_FOR_THE_CHIEF):
            stored = dotted(self.read("settings") or {})
            if is_chief() or stored.get("train.minutes") == self.settings.train.minutes:
                return stored
            time.sleep(1)
        raise RunError(f"The chief has not begun {self.directory}; --out must be shared by all.")

    def _new_id(self) -> str:
        identity = json.dumps(self._identity(), sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:12]

    def _identity(self) -> dict[str, Any]:
        settings = self.settings

        def given(section: str, *others: str) -> dict[str, Any]:
            """Leaving out defaults keeps ids stable when a release adds a setting."""
            prefix = f"{section}."
            left_out = {key.removeprefix(prefix) for key in settings.automatic} | set(others)
            return getattr(settings, section).model_dump(exclude=left_out, exclude_defaults=True)

        train = given("train", *_FREE_TO_CHANGE)
        if settings.train.init_from:
            train["init_from"] = read_description(settings.train.init_from)["weights_id"]
        return {
            "data": self.data.fingerprint,
            "langs": str(settings.langs),
            "weights": [corpus.weight for corpus in settings.data.train],
            "model": given("model"),
            "vocab": given("vocab"),
            "train": train,
            "withheld": settings.withheld,
        }

    def path(self, name: str) -> str:
        return storage.join(self.directory, name)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes off this attempt."""
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(storage.locked(self.path("lock"), wait=False))
            except filelock.Timeout:
                raise UserError(f"Another process is already training {self.directory}.") from None
            yield

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Locks this attempt and records its settings. Only for the chief."""
        if not is_chief():
            yield
            return
        with self.locked():
            if not self.read("revision") or self.read("settings") != self.public_settings():
                self.write("revision", {"id": uuid.uuid4().hex})
            self.write("settings", self.public_settings())
            self.write("data", self.data.model_dump())
            yield

    def revision(self) -> str:
        """Changes whenever the attempt is claimed with other settings, such as a new budget."""
        return storage.read_record(self.path("revision.json"), FORMAT_VERSION)["id"]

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
        self.keep_vocabulary(vocabulary)
        return vocabulary

    def keep_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Stores the vocabulary that the checkpoints go with, which can never change."""
        if not is_chief():
            return
        if not storage.exists(self.path("vocabulary.json")):
            vocabulary.save(self.directory)
        elif Vocabulary.load(self.directory).model_proto != vocabulary.model_proto:
            raise RunError(f"{self.directory} was begun with another vocabulary.")

    @functools.cached_property
    def precision(self) -> Precision:
        """What `auto` meant when this attempt began, on whichever machine it goes on."""
        wanted = self.settings.train.precision
        choices = self.read("choices") or {
            "precision": best_precision() if wanted == "auto" else wanted
        }
        self.write("choices", choices)
        return choices["precision"]
