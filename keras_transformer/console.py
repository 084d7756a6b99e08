"""Messages and progress for people, kept apart from the frameworks' own logging."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import TextIO

_SECONDS_BETWEEN_LOGGED_LINES = 20.0
_real_stderr: TextIO | None = None


def _stream() -> TextIO:
    return _real_stderr or sys.stderr


def say(message: str) -> None:
    """Writes one line to the user's standard error."""
    print(message, file=_stream(), flush=True)


@contextlib.contextmanager
def framework_noise_to(path: str = os.devnull) -> Iterator[None]:
    """Appends all standard error but `say` and `progress` to a local file.

    TensorFlow logs from C++, so the descriptor itself is redirected. Enter this before importing
    TensorFlow. `KERAS_TRANSFORMER_VERBOSE=1` leaves everything on standard error.
    """
    global _real_stderr
    if os.environ.get("KERAS_TRANSFORMER_VERBOSE") == "1":
        yield
        return
    outer = _real_stderr
    sys.stderr.flush()
    with open(os.dup(2), "w", errors="backslashreplace") as before, open(path, "ab") as log:
        _real_stderr = outer or before
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(before.fileno(), 2)
            _real_stderr = outer


def duration(seconds: float) -> str:
    """Formats a time span as `42s`, `3m05s` or `2h07m`."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yields a function that shows a status line: live at a terminal, now and then in a log."""
    global _real_stderr
    if _stream().isatty():
        from rich.console import Console
        from rich.file_proxy import FileProxy
        from rich.live import Live
        from rich.text import Text

        terminal, outer = Console(file=_stream()), _real_stderr
        with Live(
            console=terminal, transient=True, redirect_stdout=False, redirect_stderr=False
        ) as live:
            _real_stderr = FileProxy(terminal, _stream())  # type: ignore[assignment]
            try:
                yield lambda status: live.update(Text(status))
            finally:
                _real_stderr = outer
        return

    shown = time.monotonic()

    def show(status: str) -> None:
        nonlocal shown
        if time.monotonic() - shown >= _SECONDS_BETWEEN_LOGGED_LINES:
            shown = time.monotonic()
            say(status)

    yield show
