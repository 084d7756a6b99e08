"""Input lines in batches: as many as have arrived, so that a slow pipe never waits for more."""

import contextlib
import itertools
import os
import queue
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from keras_transformer.corpus.text_files import failures_named, require_encoding, require_file
from keras_transformer.text.limits import MAX_LINE_BYTES

_LINES_AT_ONCE = 2048
_LONG_ENOUGH_TO_REFUSE = MAX_LINE_BYTES + 4  # leaves room for a byte-order mark and CRLF


@contextlib.contextmanager
def available_lines(path: str, encoding: str) -> Iterator[Iterator[list[str]]]:
    """Opens a file, compressed or not, or standard input for `-`.

    Undecodable bytes become lone surrogates, so that the model refuses only their line.
    """
    require_encoding(encoding)
    if path != "-":
        require_file(Path(path))
    text: dict[str, Any] = {"encoding": encoding, "errors": "surrogateescape", "newline": "\n"}
    if os.path.isfile(path):
        with xopen(path, threads=0, **text) as file:
            lines = _lines(file, path)
            yield iter(lambda: list(itertools.islice(lines, _LINES_AT_ONCE)), [])
    else:
        # Left open: closing it would wait for the thread that is blocked reading it.
        stream = open(os.dup(0) if path == "-" else path, **text)  # noqa: SIM115
        yield _as_they_arrive(_lines(stream, "standard input" if path == "-" else path))


def _lines(file: IO[str], name: str) -> Iterator[str]:
    with failures_named(name):
        while line := file.readline(_LONG_ENOUGH_TO_REFUSE):
            rest = line
            while len(rest) == _LONG_ENOUGH_TO_REFUSE and not rest.endswith("\n"):
                rest = file.readline(_LONG_ENOUGH_TO_REFUSE)
            yield line.removesuffix("\n").removesuffix("\r").removeprefix("\ufeff")


def _as_they_arrive(lines: Iterable[str]) -> Iterator[list[str]]:
    arrived: queue.Queue[str | Exception | None] = queue.Queue(_LINES_AT_ONCE)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    def batches() -> Iterator[list[str]]:
        while True:
            items = [arrived.get()]
            items += [arrived.get() for _ in range(arrived.qsize())]
            if batch := [item for item in items if isinstance(item, str)]:
                yield batch
            if isinstance(items[-1], Exception):
                raise items[-1]
            if items[-1] is None:
                return

    threading.Thread(target=read, daemon=True).start()
    return batches()
