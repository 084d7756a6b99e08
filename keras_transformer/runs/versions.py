"""The numbered versions in `DIR/serving/`, of which servers pick the highest."""

import contextlib
import datetime
import os
import tempfile
from typing import Any

from keras_transformer import storage
from keras_transformer.errors import RunError, UserError
from keras_transformer.exporting.description import EXTRAS, read_description
from keras_transformer.session import GRAPH_FILE, version_numbers

FORMAT_VERSION = 1


class Versions:
    """A rolled-back version moves to `DIR/rolled-back/`. No number is ever used twice."""

    def __init__(self, home: storage.Location) -> None:
        self._home = home
        self._serving = storage.join(home, "serving")
        self._rolled_back = storage.join(home, "rolled-back")

    def numbers(self) -> list[int]:
        """The complete versions, oldest first."""
        return _complete(self._serving)

    def rolled_back(self) -> list[int]:
        return _complete(self._rolled_back)

    def live(self) -> int | None:
        return max(self.numbers(), default=None)

    def live_path(self) -> str | None:
        live = self.live()
        return None if live is None else self.path(live)

    def path(self, number: int) -> str:
        base = self._serving if number in self.numbers() else self._rolled_back
        return storage.join(base, str(number))

    def manifest(self, number: int) -> dict[str, Any]:
        """Empty for a version that `export` wrote, rather than a run."""
        path = storage.join(self.path(number), EXTRAS, "manifest.json")
        return storage.read_record(path, FORMAT_VERSION) if storage.exists(path) else {}

    def holds(self, number: int, candidate: storage.Location) -> bool:
        """Whether a version has the same weights and search settings as an export."""
        return read_description(self.path(number)) == read_description(candidate)

    def rolled_back_as(self, candidate: storage.Location) -> int | None:
        """The number under which this export's weights were rolled back, if they were."""
        weights = read_description(candidate)["weights_id"]
        same = (
            n for n in self.rolled_back() if read_description(self.path(n))["weights_id"] == weights
        )
        return next(same, None)

    def push(
        self, candidate: storage.Location, manifest: dict[str, Any], parent: int | None
    ) -> int:
        """Adds an export as the next version, provided that `parent` is still the live one."""
        with self._locked(), tempfile.TemporaryDirectory() as scratch:
            if self.live() != parent:
                raise RunError(
                    "The served version changed while this model was being compared with it; "
                    "run the command again."
                )
            number = (
                max([0, *version_numbers(self._serving), *version_numbers(self._rolled_back)]) + 1
            )
            created = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
            record = {"version": number, "parent": parent, "created": created, **manifest}
            staged = storage.join(scratch, "version")
            storage.copy_whole(candidate, staged, last=GRAPH_FILE)
            storage.write_record(
                storage.join(staged, EXTRAS, "manifest.json"), record, FORMAT_VERSION
            )
            storage.copy_whole(staged, storage.join(self._serving, str(number)), last=GRAPH_FILE)
        return number

    def roll_back(self) -> tuple[int, int]:
        """Withdraws the live version. Returns its number, and that of the one now live."""
        self.require_any()
        with self._locked():
            *earlier, live = self.numbers()
            if not earlier:
                raise UserError(f"{self._home} has no version before {live} to go back to.")
            self._withdraw(live, storage.join(self._rolled_back, str(live)))
        return live, earlier[-1]

    def prune(self, keep: int = 2) -> list[int]:
        """Deletes all but the newest `keep` versions, and returns the numbers deleted."""
        if keep < 2:
            raise UserError("--keep must be at least 2: the live version and the one before.")
        self.require_any()
        with self._locked():
            old = self.numbers()[:-keep]
            for number in old:
                self._withdraw(number, None)
        return old

    def require_any(self) -> None:
        if not self.numbers():
            raise UserError(f"{self._home} has no versions in serving/.")

    def _withdraw(self, number: int, destination: str | None) -> None:
        path = self.path(number)
        if storage.is_local(path):
            # One rename, so that no server sees a half-deleted version.
            os.renames(path, destination or (path := f"{path}{storage.PARTIAL}"))
        elif destination:
            storage.copy_whole(path, destination, last=GRAPH_FILE)
        storage.remove(path)

    def _locked(self) -> contextlib.AbstractContextManager[object]:
        return storage.locked(storage.join(self._home, "versions.lock"))


def _complete(base_path: str) -> list[int]:
    numbers = version_numbers(base_path)
    return [n for n in numbers if storage.exists(storage.join(base_path, str(n), GRAPH_FILE))]
