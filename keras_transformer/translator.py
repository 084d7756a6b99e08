"""Using an exported model from Python."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from keras_transformer.errors import UserError

Text = str | bytes

_LINES_AT_ONCE = 4096  # the graph sorts these by length and batches them itself
_BYTES_AT_ONCE = 1 << 20
_REASONS = {
    "too_long": "is too long",
    "invalid_utf8": "is not valid UTF-8",
    "invalid_option": "has a beam size outside 1 to 16, or a length penalty outside 0 to 5",
}


class Runner(Protocol):
    """Runs an export's signatures: in this process, or on a server."""

    def run(self, signature: str, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]: ...


class Translation(NamedTuple):
    text: str
    score: float  # the length-normalised log-probability
    status: str  # `ok`, or why the line was refused


class PairScore(NamedTuple):
    log_probability: float
    score: float
    pieces: int  # of the target, with its end mark
    status: str


class Attention(NamedTuple):
    """The maps are `[layers, heads, queries, keys]`, for the line's first sentence."""

    translation: str
    source_pieces: list[str]
    target_pieces: list[str]
    encoder: np.ndarray
    decoder: np.ndarray
    cross: np.ndarray


def refusal(number: int, status: str) -> str:
    return f"Line {number} {_REASONS.get(status, 'was refused')} ({status})."


class Translator:
    """Translates with a run's directory, a base path of versions, a SavedModel or a client.

    >>> Translator("out").translate(["A dog runs."])
    ['Ein Hund rennt.']
    """

    def __init__(self, model: str | os.PathLike[str] | Runner) -> None:
        self._defaults: dict[str, Any] = {"beam_size": 4, "length_penalty": 0.6}
        self.path: str | None = None  # these two are known for a local model only
        self.langs: str | None = None
        if isinstance(model, str | os.PathLike):
            from keras_transformer.exporting.description import read_description
            from keras_transformer.session import ModelSession, find_saved_model

            self.path = find_saved_model(os.fspath(model))
            description = read_description(self.path)
            self._defaults, self.langs = description["decode"], description["langs"]
            model = ModelSession(self.path)
        self._runner: Runner = model

    def translate(
        self,
        lines: Iterable[Text],
        beam_size: int | None = None,
        length_penalty: float | None = None,
        exact: bool = False,
    ) -> list[str]:
        """One translation a line. A refused line raises `UserError`; `results` does not."""
        results = self.results(lines, beam_size, length_penalty, exact)
        for number, result in enumerate(results, 1):
            if result.status != "ok":
                raise UserError(refusal(number, result.status))
        return [result.text for result in results]

    def results(
        self,
        lines: Iterable[Text],
        beam_size: int | None = None,
        length_penalty: float | None = None,
        exact: bool = False,
    ) -> list[Translation]:
        """Each line's translation with its score and status.

        `exact`, or either option, runs the search without the export's shortcuts.
        """
        plain = beam_size is None and length_penalty is None and not exact
        signature = "serving_default" if plain else "translate_with_options"
        options = {} if plain else self._options(beam_size, length_penalty)
        return [
            Translation(row["translation"].decode(), float(row["score"]), row["status"].decode())
            for row in self._rows(signature, {"text": lines}, options)
        ]

    def nbest(
        self,
        lines: Iterable[Text],
        count: int,
        beam_size: int | None = None,
        length_penalty: float | None = None,
    ) -> list[list[Translation]]:
        """Up to `count` different translations of each line, best first."""
        if count < 1 or (beam_size is not None and beam_size < count):
            raise UserError(f"The n-best count must lie between 1 and the beam size, not {count}.")
        options = self._options(
            beam_size or max(count, self._defaults["beam_size"]), length_penalty
        )
        return [
            [
                Translation(text.decode(), float(score), row["status"].decode())
                for text, score in zip(row["translations"], row["scores"], strict=True)
            ][: min(count, row["count"])]
            for row in self._rows("nbest", {"text": lines}, options)
        ]

    def score(self, sources: Iterable[Text], targets: Iterable[Text]) -> list[PairScore]:
        """How likely the model finds each target, given its source."""
        return [
            PairScore(
                float(row["log_probability"]),
                float(row["score"]),
                int(row["pieces"]),
                row["status"].decode(),
            )
            for row in self._rows("score", {"source": sources, "target": targets}, {})
        ]

    def attention(self, line: Text) -> Attention:
        [row] = self._rows("attention", {"text": [line]}, {})
        if row["status"] != b"ok":
            raise UserError(refusal(1, row["status"].decode()))
        if not row["source_pieces"]:
            raise UserError("The line holds no words, so the model attends to nothing.")
        return Attention(
            row["translation"].decode(),
            row["source_pieces"].decode().split(" "),
            row["target_pieces"].decode().split(" "),
            *(np.array(json.loads(row[kind])) for kind in ("encoder", "decoder", "cross")),
        )

    def _options(self, beam_size: int | None, length_penalty: float | None) -> dict[str, Any]:
        given = {"beam_size": beam_size, "length_penalty": length_penalty}
        return {
            key: self._defaults[key] if value is None else value for key, value in given.items()
        }

    def _rows(
        self, signature: str, texts: dict[str, Iterable[Text]], options: dict[str, Any]
    ) -> Iterator[dict[str, Any]]:
        if any(isinstance(column, str | bytes) for column in texts.values()):
            raise UserError("Pass a list of lines, not one string.")
        columns = [map(_as_bytes, column) for column in texts.values()]
        for rows in _chunks(zip(*columns, strict=True)):
            inputs: dict[str, Any] = dict(
                zip(texts, map(list, zip(*rows, strict=True)), strict=True)
            )
            inputs |= {name: [value] * len(rows) for name, value in options.items()}
            outputs = self._runner.run(signature, inputs)
            for values in zip(*outputs.values(), strict=True):
                yield dict(zip(outputs, values, strict=True))


def _chunks(rows: Iterable[Sequence[bytes]]) -> Iterator[list[Sequence[bytes]]]:
    """Groups rows so that the memory one call takes does not depend on the input's size."""
    chunk: list[Sequence[bytes]] = []
    size = 0
    for row in rows:
        chunk.append(row)
        size += sum(map(len, row))
        if len(chunk) >= _LINES_AT_ONCE or size >= _BYTES_AT_ONCE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _as_bytes(line: Text) -> bytes:
    if not isinstance(line, str | bytes):
        raise UserError(f"A line must be text, not {type(line).__name__}.")
    # A lone surrogate reaches the model as invalid UTF-8, and gets that status.
    return line.encode(errors="surrogatepass") if isinstance(line, str) else line
