"""`translate`."""

import contextlib
import gc
import sys
import time
from collections.abc import Callable, Iterator
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

import click

from keras_transformer import console
from keras_transformer.cli.options import with_options
from keras_transformer.errors import UserError

if TYPE_CHECKING:
    from keras_transformer.translator import Translator

search_options = with_options(
    click.option("--beam", "beam_size", type=click.IntRange(1, 16), help="Default: the model's."),
    click.option("--length-penalty", type=click.FloatRange(0, 5), help="Default: the model's."),
    click.option("--exact", is_flag=True, help="Search without shortcuts."),
)


@contextlib.contextmanager
def opened(model: str) -> Iterator["Translator"]:
    """A local model, with TensorFlow kept quiet."""
    with console.framework_noise_to():
        _import_tensorflow_without_keras()
        from keras_transformer.translator import Translator

        yield Translator(model)


def _import_tensorflow_without_keras() -> None:
    """TensorFlow imports Keras if it can, which doubles the wait. An export needs none of it."""
    if "keras" not in sys.modules:
        sys.modules["keras"] = None  # type: ignore[assignment]
        gc.disable()  # the import makes millions of objects and no garbage
        try:
            import tensorflow  # noqa: F401
        finally:
            del sys.modules["keras"]
            gc.freeze()
            gc.enable()


@contextlib.contextmanager
def _connected(url: str, name: str) -> Iterator["Translator"]:
    with console.framework_noise_to():
        from keras_transformer.translator import Translator

        with entry_points(group="keras_transformer.clients")["serving"].load()(url, name) as client:
            yield Translator(client)


@contextlib.contextmanager
def _speed_shown(path: str) -> Iterator[Callable[[int], None]]:
    if sys.stdout.isatty() or (path == "-" and sys.stdin.isatty()):
        yield lambda lines: None  # a status line would run into the text
        return
    started = time.monotonic()
    with console.progress() as show:
        yield lambda lines: show(f"{lines:,} lines, {lines / (time.monotonic() - started):,.0f}/s")


@click.command()
@click.argument("paths", nargs=-1, metavar="MODEL [FILE]")
@click.option("--server", metavar="URL", help="In place of MODEL: http://... or grpc://...")
@click.option("--name", default="translator", show_default=True, help="The model on the server.")
@search_options
@click.option(
    "--nbest",
    type=click.IntRange(1, 16),
    help="Print this many alternatives, each as: line number, score, text, with tabs between.",
)
@click.option("--encoding", default="utf-8", show_default=True, help="Of the input.")
def translate(
    paths: tuple[str, ...],
    server: str | None,
    name: str,
    nbest: int | None,
    encoding: str,
    exact: bool,
    **search: Any,
) -> None:
    """Translate FILE or standard input, a line out for each line in.

    A refused line comes out empty and is named on standard error; the exit status is then 1.
    """
    from keras_transformer.cli.line_stream import available_lines
    from keras_transformer.translator import refusal

    files = paths if server else paths[1:]
    if len(files) > 1 or not (server or paths):
        raise UserError("Give MODEL or --server URL, and at most one FILE.")
    number, refused = 0, False
    with (
        available_lines(files[0] if files else "-", encoding) as batches,
        _connected(server, name) if server else opened(paths[0]) as translator,
        _speed_shown(files[0] if files else "-") as show_lines_done,
    ):
        for lines in batches:
            if nbest:
                answers = translator.nbest(lines, nbest, **search)
            else:
                answers = [[result] for result in translator.results(lines, exact=exact, **search)]
            for alternatives in answers:
                number += 1
                if alternatives[0].status != "ok":
                    refused = True
                    console.say(refusal(number, alternatives[0].status))
                for text, score, _ in alternatives:
                    line = f"{number}\t{score:.4f}\t{text}\n" if nbest else f"{text}\n"
                    sys.stdout.buffer.write(line.encode())
            sys.stdout.buffer.flush()
            show_lines_done(number)
    sys.exit(1 if refused else 0)
