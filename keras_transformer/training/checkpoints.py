"""Checkpoints. Each is one NumPy archive that appears whole or not at all."""

import json
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence

import keras
import numpy as np

from keras_transformer import storage
from keras_transformer.errors import UserError
from keras_transformer.model import Transformer
from keras_transformer.training.progress import Progress

FORMAT_VERSION = 1
Weights = dict[str, np.ndarray]


class Checkpoints:
    """`resume.npz` has all that training needs to go on; `weights-N.npz` are for averaging."""

    def __init__(self, directory: storage.Location) -> None:
        self._directory = directory
        self._resume = storage.join(directory, "resume.npz")

    def save(self, model: Transformer, progress: Progress) -> None:
        _write(self._resume, _training_state(model), progress.model_dump_json())

    def restore(self, model: Transformer) -> Progress:
        """Loads the last saved state into a compiled model, if there is one."""
        if not storage.exists(self._resume):
            return Progress()
        variables = dict(_training_state(model))
        for name, value in _read(self._resume):
            if name == "progress":
                progress = Progress.model_validate(json.loads(value.item()))
            else:
                variables[name].assign(value)
        return progress

    def save_weights(self, model: Transformer, step: int) -> None:
        _write(self._weights_path(step), model.named_weights().items())

    def weights(self, step: int) -> Weights:
        return dict(_read(self._weights_path(step)))

    def average(self, steps: Sequence[int], current: Weights) -> Weights:
        """The mean of `current` and the weights saved at `steps`."""
        sums = {name: value.copy() for name, value in current.items()}
        for step in steps:
            for name, value in _read(self._weights_path(step)):
                sums[name] += value
        return {name: total / (len(steps) + 1) for name, total in sums.items()}

    def keep_only(self, steps: Collection[int]) -> None:
        """Removes other steps' weights, and what a killed process left half written."""
        kept = {self._weights_path(step) for step in steps}
        for name in storage.children(self._directory):
            path = storage.join(self._directory, name)
            if name.endswith(storage.PARTIAL) or (name.startswith("weights-") and path not in kept):
                storage.remove(path)

    def _weights_path(self, step: int) -> str:
        return storage.join(self._directory, f"weights-{step}.npz")


def _training_state(model: Transformer) -> Iterator[tuple[str, keras.Variable]]:
    yield from model.named_weights().items()
    for variable in model.optimizer.variables:
        yield f"optimizer/{variable.name}", variable


def _write(path: str, variables: Iterable[tuple[str, keras.Variable]], progress: str = "") -> None:
    entries = [("format_version", FORMAT_VERSION), *variables]
    entries += [("progress", progress)] if progress else []
    # Unlike np.savez, this holds one array in memory at a time.
    with storage.replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, value in entries:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, np.asarray(value))


def _read(path: str) -> Iterator[tuple[str, np.ndarray]]:
    try:
        with storage.reading(path) as file, np.lib.npyio.NpzFile(file) as archive:
            storage.check_format(path, int(archive["format_version"]), FORMAT_VERSION)
            yield from ((name, archive[name]) for name in archive if name != "format_version")
    except zipfile.BadZipFile as error:
        raise UserError(f"The checkpoint {path} is damaged: {error}.") from error
