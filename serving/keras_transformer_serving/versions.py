"""Keeps the highest version that loads in service, following the directories under a base path."""

import asyncio
import contextlib
import gc
import posixpath
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis import get_model_status_pb2, status_pb2

from keras_transformer import storage
from keras_transformer.console import say
from keras_transformer.errors import UserError
from keras_transformer.session import GRAPH_FILE, base_path_of, find_saved_model, version_numbers
from keras_transformer_serving.servable import WARM_UP_FILE, Servable

_State = get_model_status_pb2.ModelVersionStatus
_Stamp = tuple[tuple[str, int, int] | bytes, ...]
_LOADED_FILES = (GRAPH_FILE, "variables/", "assets/", WARM_UP_FILE)
# Small files with checksums of the graph and of the weights.
_CHECKSUM_FILES = ("fingerprint.pb", "variables/variables.index")
_REMEMBERED_VERSIONS = 100


def _stamp(path: str) -> _Stamp:
    """Changes when the files of a version do, as when a slow copy ends or a number is reused."""
    try:
        files = {name: storage.join(path, name) for name in storage.files_under(path)}
        stats = {x: tf.io.gfile.stat(files[x]) for x in files if x.startswith(_LOADED_FILES)}
        # Models of one shape have equal sizes, and times are whole seconds, or fixed in an image.
        checksums = [storage.read_bytes(files[name]) for name in _CHECKSUM_FILES if name in files]
    except (tf.errors.OpError, UnicodeError, UserError):
        return ()  # the attempt to load it will report the fault
    return (*((name, stat.length, stat.mtime_nsec) for name, stat in stats.items()), *checksums)


def _candidates(base_path: str) -> dict[int, str]:
    """The path of each version, highest first. The protocol's numbers have 64 bits."""
    return {n: path for n, path in reversed(version_numbers(base_path).items()) if n < 2**63}


class Versions:
    """Loads the first version at once, or raises UserError. `live` is the one to send work to."""

    def __init__(self, model: storage.Location) -> None:
        self._states: dict[int, Any] = {}
        self._tried: dict[int, _Stamp] = {}
        self._base_path: str | None = None
        path = find_saved_model(model)
        if path == str(model):
            name = posixpath.basename(path.rstrip("/"))
            self.live = Servable(path, int(name) if name.isascii() and name.isdigit() else 1)
        else:
            self._base_path = base_path_of(model)
            self.live = self._load_first(self._base_path)
        self._set_state(self.live.version, _State.AVAILABLE)

    def states(self) -> list[Any]:
        """A ModelVersionStatus for each version seen, highest first."""
        return [state for _, state in sorted(self._states.copy().items(), reverse=True)]

    def _set_state(self, version: int, state: int, error: str = "") -> None:
        code = "UNKNOWN" if error else "OK"
        self._states.pop(version, None)
        self._states[version] = _State(
            version=version,
            state=state,
            status=status_pb2.StatusProto(error_code=code, error_message=error),
        )
        if len(self._states) > _REMEMBERED_VERSIONS:
            del self._states[next(n for n, old in self._states.items() if old.state == _State.END)]

    def _load_first(self, base_path: str) -> Servable:
        failures: list[UserError] = []
        for version, path in _candidates(base_path).items():
            self._tried[version] = _stamp(path)
            try:
                servable = Servable(path, version)
            except UserError as error:
                failures.append(error)
                self._set_state(version, _State.END, str(error))
                continue
            for failure in failures:
                say(f"{failure} Serving version {version} instead.")
            return servable
        raise failures[0]

    def _load_successor(self, base_path: str) -> Servable | None:
        """Tries the versions that should replace the live one, each once per state of its files."""
        candidates = _candidates(base_path)
        self._tried = {n: stamp for n, stamp in self._tried.items() if n in candidates}
        for version, path in candidates.items():
            stamp = _stamp(path)
            if self._tried.get(version) != stamp:
                self._tried[version] = stamp
                if servable := self._try_loading(path, version):
                    return servable
            if version == self.live.version:
                break
        return None

    def _try_loading(self, path: str, version: int) -> Servable | None:
        is_new = version != self.live.version
        if is_new:
            self._set_state(version, _State.LOADING)
        try:
            return Servable(path, version)
        except Exception as error:  # whatever is wrong with it, the live version goes on
            reason = str(error) if isinstance(error, UserError) else f"{path} cannot be loaded."
            say(f"{reason} Still serving version {self.live.version}.")
            if is_new:
                self._set_state(version, _State.END, reason)
        gc.collect()
        return None

    async def follow(self, poll_seconds: float, in_use: Callable[[Servable], bool]) -> None:
        """Swaps versions until cancelled. The old one is unloaded after its last request."""
        while self._base_path is not None:
            await asyncio.sleep(poll_seconds)
            # A directory can vanish while it is read; the next poll sees the outcome.
            with contextlib.suppress(tf.errors.OpError, UnicodeError):
                await self._replace_live(
                    await asyncio.to_thread(self._load_successor, self._base_path), in_use
                )

    async def _replace_live(
        self, successor: Servable | None, in_use: Callable[[Servable], bool]
    ) -> None:
        if successor is None:
            return
        retired, self.live = self.live, successor
        renumbered = retired.version != successor.version
        if renumbered:
            self._tried.pop(retired.version, None)  # a rollback may ask for it again
            self._set_state(retired.version, _State.UNLOADING)
        self._set_state(successor.version, _State.AVAILABLE)
        say(f"Serving version {successor.version}.")
        while in_use(retired):
            await asyncio.sleep(0.05)
        await asyncio.to_thread(retired.close)
        if renumbered:
            self._set_state(retired.version, _State.END)
        del retired
        await asyncio.to_thread(gc.collect)  # a graph is full of reference cycles
